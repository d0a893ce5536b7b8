"""One warp's steps as SVG: a column a lane, a row a step."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from ..._backends.sim.chunk import Values
from ..._core.scalars import BOOL, compute_type
from . import wording
from .canvas import CHARACTER
from .lines import Heading, sequence
from .sheet import GAP, PAD, ROW, Sheet
from .steps import Look, Picture, Step
from .wires import Wires
from .wording import LONGEST_LABEL

_RULER_EVERY = 560  # pixels
# A column's width, by the warp's width and the characters of a value. Longer values stand upright.
_PITCHES = {32: {2: 22, 3: 25, 4: 31, 5: 37}, 64: {2: 18}}
_NARROW_WARP_PITCHES = {2: 44}
_LEAST_WIDTH = 620  # pixels, for the source lines


def as_svg(picture: Picture) -> str:
    return _Drawing(picture).svg()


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
    ranks, held = np.zeros(len(step.active)), step.values[step.active]
    ranks[step.active] = np.unique(held.astype(compute_type(held.dtype)), return_inverse=True)[1]
    shades: Values = 0.09 + 0.41 * ranks / max(1, ranks.max())
    return shades


class _Drawing(Sheet):
    def __init__(self, picture: Picture) -> None:
        self._width = picture.width
        steps = [*picture.steps, *(picture.rival.steps if picture.rival else ())]
        labels = [len(text) for step in steps for text in (step.label, step.via)]
        self._left = PAD + 10 + math.ceil(7.3 * min(LONGEST_LABEL, max([6, *labels])))
        sizes = [
            max((len(text) for span, text in _cells(step) if len(span) == 1), default=0)
            for step in steps
            if step.owner is None
        ]
        pitches = _PITCHES.get(picture.width, _NARROW_WARP_PITCHES)
        self._pitch = pitches[max([2, *(size for size in sizes if size in pitches)])]
        right = max(self._left + picture.width * self._pitch, _LEAST_WIDTH)
        super().__init__(picture.kernel, picture.place, right)
        self._ruled = 0.0
        self._steps_of(picture)
        if picture.rival:
            self.y += 12
            self.paragraph(wording.rival_heading(picture.rival), "name")
            self.y += 6
            self._steps_of(picture.rival)
        if picture.elsewhere:
            self.notice(picture.elsewhere)

    def _steps_of(self, picture: Picture) -> None:
        self._ruler()
        for above, item in pairwise([None, *sequence(picture)]):
            if isinstance(item, Heading):
                joined = isinstance(above, Heading)
                if not joined and self.y - self._ruled > _RULER_EVERY:
                    self.y += 5
                    self._ruler()
                self.heading(item, joined)
            elif isinstance(item, Step):
                self._step(item)
            elif item:
                self.omission(item)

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
        for lane in range(self._width):
            self.text(
                self._x(lane), self.y + 7, str(lane), "mid lane" + " strong" * (lane % 8 == 0)
            )
        self._ruled = self.y = self.y + 13

    def _step(self, step: Step) -> None:
        cells = _cells(step)
        if step.via:
            wires = Wires(step, self._x, self.y - GAP + 1)
            wires.draw(self)
            self._label(step.via, (self.y + wires.bottom) / 2 - 1)
            self.y = wires.bottom + 1
        upright = [
            len(text) * CHARACTER + 8
            for span, text in cells
            if len(text) * CHARACTER + 3 > len(span) * self._pitch
        ]
        height = ROW if step.owner is not None else math.ceil(max([ROW, *upright]))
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
        self.y += height + GAP
        if step.error:
            assert step.faulty is not None
            marks = np.flatnonzero(step.faulty).tolist()
            self.path([f"M{self._x(lane):g} {self.y:g}l-5 8h10z" for lane in marks], "bad")
            self.y += 8
            self.notice(f"{wording.blame_in_words(step)}\n{step.error}")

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
        self.text(x, self.y + height / 2, text, ink, upright=height > ROW and len(text) > 1)
        self.close_tip()

    def _single(self, step: Step, owner: int) -> None:
        """The value stands beside the owner's cell, where there is room for all its digits."""
        blamed = step.faulty is not None and step.faulty[owner]
        style = "blame" if blamed else "owner" if step.active.any() else "no"
        self._box(range(owner, owner + 1), ROW, style)
        value = wording.exact(step, owner) if step.active.any() else ""
        fits = len(value) * CHARACTER + 3 <= self._pitch
        self.text(self._x(owner), self.y + ROW / 2, value if fits else "◆", "mid strong")
        words = wording.owner_in_words(step)
        if not fits:
            words = f'<tspan class="strong">{value}</tspan> {words}'
        self._beside(owner, self.y + ROW / 2, words, "soft", self._pitch / 2 + 6)

    def _beside(self, lane: int, middle: float, words: str, style: str, gap: float) -> None:
        """On the side of a lane that has more room."""
        if lane < self._width / 2:
            self.markup(self._x(lane) + gap, middle, words, style)
        else:
            self.markup(self._x(lane) - gap, middle, words, f"{style} end")
