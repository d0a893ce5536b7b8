"""A picture as HTML, with no script and nothing to fetch."""

from __future__ import annotations

from .canvas import safe
from .steps import Picture
from .svg import as_svg

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
:root{{color-scheme:light dark}}
body{{margin:20px;font:14px/1.5 system-ui,sans-serif;background:#f6f8fa;color:#5a6676}}
@media (prefers-color-scheme:dark){{body{{background:#090c11;color:#9aa7b8}}}}
main{{width:fit-content;margin:auto}}
p{{max-width:52em}}
</style>
</head>
<body>
<main>
{svg}<p>Each column is a lane, and time runs down. A dot is a lane that sits the line out. Greater
values have stronger shades, and a long bar is one value that its lanes share. Arrows run from the
lane that gives to the lane that gets. Floats are rounded: point at a cell for its exact value.</p>
</main>
</body>
</html>
"""


def as_page(picture: Picture) -> str:
    return _PAGE.format(title=safe(f"{picture.kernel}: {picture.place}"), svg=as_svg(picture))


def as_fragment(picture: Picture) -> str:
    """For a notebook's cell. The classes keep MathJax away from the user's source."""
    box = 'class="tex2jax_ignore mathjax_ignore" style="overflow:auto;max-height:48em"'
    return f'<div {box}><div style="width:max-content">{as_svg(picture)}</div></div>'
