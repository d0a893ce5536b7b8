"""One warp's steps in plain ASCII, folded to a terminal's width."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from . import wording
from .lines import Heading, sequence
from .steps import Look, Picture, Step
from .wording import FLOAT_CHARACTERS, LONGEST_LABEL

_RANGE = len("32-63 ")


def as_text(picture: Picture, columns: int) -> str:
    lines = [f"{picture.kernel}: {picture.place}", *_steps_of(picture, columns)]
    if picture.rival:
        lines += ["", wording.rival_heading(picture.rival), *_steps_of(picture.rival, columns)]
    if picture.elsewhere:
        lines += ["", picture.elsewhere]
    return "\n".join(line.rstrip() for line in lines)


def source_line(heading: Heading) -> str:
    return f"{heading.lineno:>4} | {heading.code}" + f"  ({heading.remark})" * bool(heading.remark)


def _steps_of(picture: Picture, columns: int) -> Iterator[str]:
    table = Table(picture.steps, picture.width, columns)
    if picture.steps:
        yield from table.legend()
    for above, item in pairwise([None, *sequence(picture)]):
        if isinstance(item, Heading):
            yield from [""] * (not isinstance(above, Heading))
            yield source_line(item)
        elif isinstance(item, Step):
            yield from table.step(item)
        else:
            yield from ("", f"  ... {item}")


def _cells(step: Step) -> list[str]:
    return [wording.brief(step, lane) if on else "." for lane, on in enumerate(step.active)]


def _is_gridded(step: Step) -> bool:
    """The others are put in words."""
    alike = step.agreed or step.look in (Look.PRESENT, Look.SYNC)
    return step.owner is None and not (alike and len(wording.runs(step.active)) <= 2)


class Table:
    """Lays out steps in columns of one size."""

    def __init__(self, steps: list[Step], width: int, columns: int) -> None:
        labels = [len(text) for step in steps for text in (step.label, step.via)]
        self._steps, self._width, self._columns = steps, width, columns
        self._margin = min(LONGEST_LABEL, max([4, *labels])) + 2
        sizes = [max(map(len, _cells(step))) for step in steps if _is_gridded(step)]
        sizes += [len("<31") for step in steps if step.sources is not None]
        self._cell = 1 + max([2, *(size for size in sizes if size <= FLOAT_CHARACTERS)])

    def legend(self) -> Iterator[str]:
        steps = self._steps
        keys = ["`.` is an idle lane"] * any(not step.active.all() for step in steps)
        keys += ["`<n` reads from lane n"] * any(step.sources is not None for step in steps)
        yield from ["; ".join(keys)] * bool(keys)
        ruler = list(self._grid("lane", [str(lane) for lane in range(self._width)]))
        if len(ruler) == 1:  # folded rows name their own lanes
            yield from ("", *ruler)

    def step(self, step: Step) -> Iterator[str]:
        if step.sources is not None and len(set(step.sources[step.active])) > 1:
            arrows = [
                f"<{n}" if on else "." for n, on in zip(step.sources, step.active, strict=True)
            ]
            yield from self._grid(step.via, arrows)
        elif step.sources is not None:
            yield from self._words(step.via, f"from lane {step.sources[step.active][0]}")
        elif step.via:
            yield from self._words(step.via, "of the row above")
        lanes, first = wording.lanes_in_words(step.active), int(np.argmax(step.active))
        if _is_gridded(step):
            yield from self._grid(step.label, _cells(step), step)
        elif step.owner is not None:
            value = wording.exact(step, first) if step.active.any() else ""
            yield from self._words(step.label, f"{value} {wording.owner_in_words(step)}".strip())
        elif step.look in (Look.NUMBER, Look.MASK):
            yield from self._words(step.label, f"{wording.exact(step, first)} in {lanes}")
        else:
            yield from self._words(step.label, lanes)
        if step.rival is not None:
            yield from self._words("!", wording.rival_in_words(step))
        if step.error:
            yield from self._words("!!!", wording.blame_in_words(step))
            yield from ("", *map(wording.printable, str(step.error).split("\n")))

    def _label(self, label: str) -> str:
        return f"{wording.shortened(label, LONGEST_LABEL):>{self._margin - 1}} "

    def _words(self, label: str, text: str) -> Iterator[str]:
        for line in textwrap.wrap(text, max(20, self._columns - self._margin - 1)):
            yield f"{self._label(label)} {line}"
            label = ""

    def _grid(self, label: str, cells: list[str], step: Step | None = None) -> Iterator[str]:
        size, count = max(self._cell, 1 + max(map(len, cells))), len(cells)
        while count > 1 and self._margin + _RANGE + count * size > self._columns:
            count //= 2
        for start in range(0, len(cells), count):
            part = slice(start, start + count)
            if set(cells[part]) == {"."}:
                continue
            lanes = f"{start}-{start + count - 1}:" if count < len(cells) else ""
            margin = f"{self._label(label)}{lanes:>{_RANGE}}"
            yield margin + "".join(cell.rjust(size) for cell in cells[part])
            if step and step.faulty is not None and step.faulty[part].any():
                marks = ("^" * (size - 1) * bad for bad in step.faulty[part].tolist())
                yield " " * len(margin) + "".join(mark.rjust(size) for mark in marks)
            label = ""
