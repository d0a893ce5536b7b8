"""A picture that can be printed, shown in a notebook, or saved."""

from __future__ import annotations

import os
import shutil
from abc import ABC, abstractmethod
from pathlib import Path

from .canvas import safe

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
{svg}<p>{caption}</p>
</main>
</body>
</html>
"""


class Figure(ABC):
    """A picture of a simulated launch. Print it, show it in a notebook, or save it."""

    __module__ = "warptypes"
    _caption: str

    @property
    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def _text(self, columns: int) -> str: ...

    @abstractmethod
    def svg(self) -> str:
        """An SVG image, which follows the viewer's light or dark theme."""

    def text(self, columns: int | None = None) -> str:
        """Plain text, with the lanes folded to fit `columns`; by default, the terminal's width."""
        return self._text(columns or shutil.get_terminal_size((100, 24)).columns)

    def html(self) -> str:
        """One HTML page that has no script, and needs no other file."""
        return _PAGE.format(title=safe(self._title), svg=self.svg(), caption=safe(self._caption))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a `.html`, `.svg` or `.txt` file, and give its path."""
        file = Path(path)
        forms = {".html": self.html, ".htm": self.html, ".svg": self.svg, ".txt": self.text}
        if file.suffix.lower() not in forms:
            raise ValueError(f"a picture is saved as .html, .svg or .txt, not as {file.name!r}")
        file.write_text(forms[file.suffix.lower()](), encoding="utf-8", newline="\n")
        return file

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        """The classes keep MathJax away from the user's source."""
        box = 'class="tex2jax_ignore mathjax_ignore" style="overflow:auto;max-height:48em"'
        return f'<div {box}><div style="width:max-content">{self.svg()}</div></div>'
