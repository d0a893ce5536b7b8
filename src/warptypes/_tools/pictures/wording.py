"""Values, lanes and source lines as short text."""

from __future__ import annotations

import re

import numpy as np

from ..._backends.sim.chunk import Values
from ..._core.formatting import show_number
from ..._core.scalars import is_float
from .steps import Look, Picture, Step

FLOAT_CHARACTERS = 5  # in a cell; floats are rounded to fit
LONGEST_LABEL = 22


def printable(text: str) -> str:
    """XML cannot hold control characters, and a terminal would obey them."""
    return "".join(c if c.isprintable() else "?" for c in text.expandtabs(4))


def shortened(text: str, most: int) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 3] + "..."


def exact(step: Step, lane: int) -> str:
    value = step.values[lane]
    if step.unknown is not None and step.unknown[lane]:
        return "?"
    if step.look is Look.MASK:
        return f"{int(value):#x}"
    return str(int(value)) if step.look is Look.BIT else show_number(value)


def brief(step: Step, lane: int) -> str:
    """What fits a cell."""
    text = exact(step, lane)
    if step.look in (Look.PRESENT, Look.SYNC):
        return "*"
    if text in ("True", "False"):
        return text[0]
    if not is_float(step.values.dtype) or text == "?":
        return text
    return rounded(float(step.values[lane]))


def rounded(value: float) -> str:
    forms = [f"{float(value):.{digits}g}" for digits in (5, 4, 3, 2, 1)]
    forms = [re.sub(r"e\+?(-?)0?", r"e\1", form) for form in (*forms, f"{float(value):.0e}")]
    return next((form for form in forms if len(form) <= FLOAT_CHARACTERS), forms[-1])


def runs(lanes: Values) -> list[range]:
    """The stretches of neighbours among these lanes."""
    edges = np.flatnonzero(np.diff(lanes, prepend=False, append=False)).tolist()
    return list(map(range, edges[::2], edges[1::2]))


def lanes_in_words(lanes: Values) -> str:
    if lanes.all():
        return f"all {len(lanes)} lanes"
    parts = [f"{r[0]}-{r[-1]}" if len(r) > 1 else str(r[0]) for r in runs(lanes)]
    return f"lane{'s' * int(lanes.sum() > 1)} {', '.join(parts)}"


def owner_in_words(step: Step) -> str:
    held = "alone" if step.active.any() else "alone, which is not here"
    return f"in lane {step.owner} {held} (a SingleLane)"


def blame_in_words(step: Step) -> str:
    assert step.faulty is not None
    return f"at fault: {lanes_in_words(step.faulty)}"


def rival_heading(rival: Picture) -> str:
    return f"The other warp of the race: {rival.place}"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + ("" if n == 1 else "es" if noun.endswith("s") else "s")


def rival_in_words(step: Step) -> str:
    return f"lane {step.rival} makes the other access of the race"
