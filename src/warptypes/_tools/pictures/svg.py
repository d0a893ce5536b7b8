"""A picture as SVG: a column a lane, a row a step."""

from __future__ import annotations

import math
import re
import textwrap
from importlib.resources import files
from itertools import pairwise

import numpy as np

from ..._backends.sim.chunk import Values
from ..._core.scalars import BOOL
from . import wording
from .canvas import CHARACTER, Canvas, safe
from .lines import Heading, sequence
from .steps import Look, Picture, Step
from .wires import Wires
from .wording import LONGEST_LABEL

_PAD, _ROW, _GAP = 14, 20, 3
_RULER_EVERY = 560  # pixels
# A column's width, by the warp's width and the characters of a value. Longer values stand upright.
_PITCHES = {32: {2: 22, 3: 25, 4: 31, 5: 37}, 64: {2: 18}}
_KEYWORDS = re.compile(
    r"\b(and|as|assert|break|continue|def|elif|else|for|if|in|not|or|return|while|with)\b"
)


def as_svg(picture: Picture) -> str:
    return _Drawing(picture).finished()


def _cells(step: Step) -> list[tuple[range, str]]:
    """Lanes that share a result share a cell, if they are neighbours."""
    spans = [range(lane, lane + 1) for lane in np.flatnonzero(step.active).tolist()]
    if step.teams is not None and step.owner is None:
        teams = [wording.runs(step.teams == n) for n in np.unique(step.teams[step.active])]
    else:
        teams = [wording.runs(step.active)] * step.agreed
    if teams and all(len(runs) == 1 for runs in teams):
        spans = [runs[0] for runs in teams]
    return [(span, wording.brief(step, span[0])) for span in spans]


def _shades(step: Step) -> Values:
    """Greater values are darker."""
    ranks = np.zeros(len(step.active))
    ranks[step.active] = np.unique(step.values[step.active], return_inverse=True)[1]
    shades: Values = 0.09 + 0.41 * ranks / max(1, ranks.max())
    return shades


class _Drawing(Canvas):
    def __init__(self, picture: Picture) -> None:
        super().__init__()
        self._picture, steps = picture, picture.steps
        labels = [len(text) for step in steps for text in (step.label, step.via)]
        self._left = _PAD + 10 + math.ceil(7.3 * min(LONGEST_LABEL, max([6, *labels])))
        sizes = [
            max((len(text) for span, text in _cells(step) if len(span) == 1), default=0)
            for step in steps
            if step.owner is None
        ]
        pitches = _PITCHES[picture.width]
        self._pitch = pitches[max([2, *(size for size in sizes if size in pitches)])]
        self._right = self._left + picture.width * self._pitch
        self._ruled = 0.0

    def finished(self) -> str:
        picture = self._picture
        place = f'<tspan class="soft" font-size="12" font-weight="400">  {picture.place}</tspan>'
        self.markup(_PAD, 22, safe(picture.kernel) + place, "title")
        self.y = 40
        self._ruler()
        for above, item in pairwise([None, *sequence(picture)]):
            if isinstance(item, Heading):
                self._heading(item, joined=isinstance(above, Heading))
            elif isinstance(item, Step):
                self._step(item)
            elif item:
                self.text(self._x(picture.width / 2 - 0.5), self.y + 22, f"⋮  {item}", "mid code")
                self.y += 40
        if picture.elsewhere:
            self._notice(picture.elsewhere)
        width, height = self._right + _PAD, math.ceil(self.y + _PAD - _GAP)
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" class="wt" role="img" width="{width}" '
                f'height="{height}" viewBox="0 0 {width} {height}" xml:space="preserve">',
                f"<desc>The lanes of {safe(picture.kernel)}: {picture.place}</desc>",
                f"<style>{files(__package__).joinpath('picture.css').read_text('utf-8')}</style>",
                f'<rect class="paper" x=".5" y=".5" width="{width - 1}" height="{height - 1}"'
                ' rx="8"/>',
                *self.parts,
                "</svg>\n",
            ]
        )

    def _x(self, lane: float) -> float:
        """The middle of a lane's column."""
        return self._left + (lane + 0.5) * self._pitch

    def _box(self, span: range, height: float, style: str, shade: float = 0) -> None:
        x = self._left + span[0] * self._pitch + 1
        self.rect(x, self.y, len(span) * self._pitch - 2, height, style, shade)

    def _label(self, text: str, middle: float, style: str = "soft") -> None:
        self.text(self._left - 8, middle, wording.shortened(text, LONGEST_LABEL), f"end {style}")

    def _ruler(self) -> None:
        self._label("lane", self.y + 7)
        for lane in range(self._picture.width):
            self.text(
                self._x(lane), self.y + 7, str(lane), "mid lane" + " strong" * (lane % 8 == 0)
            )
        self._ruled = self.y = self.y + 13

    def _heading(self, heading: Heading, joined: bool) -> None:
        if not joined and self.y - self._ruled > _RULER_EVERY:
            self.y += 5
            self._ruler()
        self.y += -9 if joined else 5
        self.rect(_PAD - 6, self.y, self._right - _PAD + 11, 22, "band")
        self.text(_PAD + 24, self.y + 11, str(heading.lineno), "end soft")
        room = self._right - _PAD - 50 - CHARACTER * len(heading.remark)
        code = safe(wording.shortened(heading.code, max(20, int(room / 7.85))))
        code = _KEYWORDS.sub(r'<tspan class="word">\1</tspan>', code)
        self.markup(_PAD + 36, self.y + 11, code, "code")
        if heading.remark:
            self.text(self._right - 2, self.y + 11, heading.remark, "end soft")
        self.y += 27

    def _step(self, step: Step) -> None:
        cells = _cells(step)
        if step.via:
            wires = Wires(step, self._x, self.y - _GAP + 1)
            wires.draw(self)
            self._label(step.via, (self.y + wires.bottom) / 2 - 1)
            self.y = wires.bottom + 1
        upright = [
            len(text) * CHARACTER + 8
            for span, text in cells
            if len(text) * CHARACTER + 3 > len(span) * self._pitch
        ]
        height = _ROW if step.owner is not None else math.ceil(max([_ROW, *upright]))
        middle = self.y + height / 2
        self._label(step.label, middle, "name" if step.named else "soft")
        if step.owner is not None:
            self._single(step, step.owner)
        else:
            idle = np.flatnonzero(~step.active).tolist()
            self.path([f"M{self._x(lane):g} {middle:g}h.01" for lane in idle], "idle")
            shades = _shades(step)
            for span, text in cells if step.look is not Look.SYNC else []:
                self._cell(step, span, text, height, shades[span[0]])
        if step.look is Look.SYNC:
            for run in wording.runs(step.active):
                x, length = self._left + run[0] * self._pitch + 1, len(run) * self._pitch - 2
                self.path([f"M{x} {middle + dy:g}h{length}" for dy in (-2, 2)], "fence")
        if step.rival is not None:
            self._box(range(step.rival, step.rival + 1), height, "rival")
            self._beside(step.rival, self.y + height + 9, wording.rival_in_words(step), "bad", -4)
            self.y += 16
        self.y += height + _GAP
        if step.error:
            assert step.faulty is not None
            marks = np.flatnonzero(step.faulty).tolist()
            self.path([f"M{self._x(lane):g} {self.y:g}l-5 8h10z" for lane in marks], "bad")
            self.y += 8
            self._notice(f"{wording.blame_in_words(step)}\n{step.error}")

    def _cell(self, step: Step, span: range, text: str, height: float, shade: float) -> None:
        lane, ink, room = span[0], "mid", len(span) * self._pitch - 3
        lanes = wording.lanes_in_words(np.isin(np.arange(len(step.active)), span))
        exact, is_flag = wording.exact(step, lane), step.values.dtype == BOOL
        source = (
            "" if step.sources is None or len(span) > 1 else f", from lane {step.sources[lane]}"
        )
        self.open_tip(lanes if step.look is Look.PRESENT else f"{lanes}: {exact}{source}")
        if step.faulty is not None and step.faulty[lane]:
            self._box(span, height, "blame")
            ink += " bad"
        elif len(span) > 1:
            self._box(span, height, "shared")
            forms = (f"{exact} in {lanes}", exact, text)
            text = next((form for form in forms if len(form) * CHARACTER <= room), text)
            ink += " strong"
        elif is_flag:
            self._box(span, height, "yes" if step.values[lane] else "no")
            ink += " on" if step.values[lane] else " soft"
        else:
            self._box(span, height, "hold", shade)
        text = "●" if step.look is Look.PRESENT else text
        x = self._x((span[0] + span[-1]) / 2)
        self.text(x, self.y + height / 2, text, ink, upright=height > _ROW and len(text) > 1)
        self.close_tip()

    def _single(self, step: Step, owner: int) -> None:
        """The value stands beside the owner's cell, where there is room for all its digits."""
        blamed = step.faulty is not None and step.faulty[owner]
        style = "blame" if blamed else "owner" if step.active.any() else "no"
        self._box(range(owner, owner + 1), _ROW, style)
        value = wording.exact(step, owner) if step.active.any() else ""
        fits = len(value) * CHARACTER + 3 <= self._pitch
        self.text(self._x(owner), self.y + _ROW / 2, value if fits else "◆", "mid strong")
        words = wording.owner_in_words(step)
        if not fits:
            words = f'<tspan class="strong">{value}</tspan> {words}'
        self._beside(owner, self.y + _ROW / 2, words, "soft", self._pitch / 2 + 6)

    def _beside(self, lane: int, middle: float, words: str, style: str, gap: float) -> None:
        """On the side of a lane that has more room."""
        if lane < self._picture.width / 2:
            self.markup(self._x(lane) + gap, middle, words, style)
        else:
            self.markup(self._x(lane) - gap, middle, words, f"{style} end")

    def _notice(self, message: str) -> None:
        """The first line is the headline."""
        columns = int((self._right - _PAD - 20) / CHARACTER)
        lines = [
            (part, "bad" if n == 0 else "")
            for n, line in enumerate(message.split("\n"))
            for part in textwrap.wrap(line, columns, subsequent_indent="    ")
        ]
        self.y += 6
        self.rect(_PAD - 6, self.y, self._right - _PAD + 11, 16 * len(lines) + 14, "notice")
        for n, (line, style) in enumerate(lines):
            self.text(_PAD + 4, self.y + 15 + 16 * n, line, style)
        self.y += 16 * len(lines) + 14 + _GAP
