"""The style sheet of every image.

Colours are written out, first for the light theme and then for the dark one, because cairosvg,
librsvg and resvg know no CSS variables. They skip the `@media` rules, and draw the light theme.
"""

from __future__ import annotations

from string import Template

_NAMES = "paper band rule ink soft hold up down yes one bad".split()
_LIGHT = "#fff #f1f4f8 #cfd7e1 #1b2430 #5a6676 #2f7df6 #d9650d #1f66d6 #17803d #8144db #cf222e"
_DARK = "#0f141b #1a222d #364252 #e8eef6 #9aa7b8 #3b86f7 #ffa552 #6cb2ff #4ac26b #bd93ff #ff7b72"

_SHAPES = """
.wt text{white-space:pre}
.wt .title{font-size:15px;font-weight:700}
.wt .code{font-size:13px}
.wt .name{font-size:12px}
.wt .lane{font-size:9.5px}
.wt .tiny{font-size:8px}
.wt .name,.wt .strong,.wt .on,.wt .bad{font-weight:700}
.wt .mid{text-anchor:middle}
.wt .end{text-anchor:end}
.wt .no,.wt .outline,.wt .wire,.wt .fence,.wt .rival{fill:none}
.wt .shared,.wt .owner{fill-opacity:.2}
.wt .owner,.wt .fence,.wt .blame,.wt .rival{stroke-width:2}
.wt .idle{stroke-width:2.5;stroke-linecap:round;opacity:.55}
.wt .wire{stroke-width:1.15;opacity:.75}
.wt .joint{stroke-width:5;stroke-linecap:round}
.wt .rival{stroke-dasharray:3 2}
.wt .notice{fill-opacity:.07}
@media screen{.wt{font-family:ui-monospace,Menlo,Consolas,"DejaVu Sans Mono",monospace}}
"""
_COLOURS = Template("""\
.wt text{fill:$ink}
.wt .paper{fill:$paper;stroke:$rule}
.wt .band{fill:$band}
.wt .word,.wt .part3{fill:$one}
.wt .soft,.wt .lane,.wt .head.same{fill:$soft}
.wt .strong{fill:$ink}
.wt .hold,.wt .part0{fill:$hold}
.wt .shared{fill:$hold;stroke:$hold}
.wt .owner{fill:$one;stroke:$one}
.wt .yes,.wt .part2{fill:$yes}
.wt .on{fill:$paper}
.wt .no{stroke:$rule}
.wt .idle,.wt .outline,.wt .wire.same{stroke:$soft}
.wt .wire.up{stroke:$up}
.wt .head.up,.wt .part1{fill:$up}
.wt .wire.down,.wt .joint{stroke:$down}
.wt .head.down{fill:$down}
.wt .fence{stroke:$ink}
.wt .bad{fill:$bad}
.wt .blame{fill:$paper;stroke:$bad}
.wt .rival{stroke:$bad}
.wt .notice{fill:$bad;stroke:$bad}
""")


def _themed(colours: str) -> str:
    return _COLOURS.substitute(dict(zip(_NAMES, colours.split(), strict=True)))


STYLE = f"{_SHAPES}{_themed(_LIGHT)}@media (prefers-color-scheme:dark){{\n{_themed(_DARK)}}}\n"
