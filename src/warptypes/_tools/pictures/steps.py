"""What a picture shows, whatever it is drawn with."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from ..._backends.sim.chunk import Values
from ..._core.errors import KernelFault, Span


class Look(Enum):
    NUMBER = auto()  # a bool too
    MASK = auto()  # in hexadecimal
    BIT = auto()  # a ballot's
    TEST = auto()  # of a branch or a loop
    PRESENT = auto()  # no value: these lanes do what the label says
    SYNC = auto()


class Step(NamedTuple):
    """One row of a picture. Each array has one element a lane."""

    span: Span
    label: str
    values: Values
    active: Values
    look: Look = Look.NUMBER
    named: bool = False  # the label is a variable of the user's
    passing: bool = False  # a result, which the same line may go on to name
    owner: int | None = None  # of a SingleLane
    via: str = ""  # the collective that made this row from the one above
    sources: Values | None = None  # the lane that each value came from
    teams: Values | None = None  # lanes with one number share one result; -1 takes no part
    unknown: Values | None = None  # active lanes that got no value
    faulty: Values | None = None
    rival: int | None = None  # the lane that makes the other access of a race
    error: KernelFault | None = None
    # The unrolled loops that start an iteration here, each with its counters, such as `d = 16`.
    iterations: tuple[tuple[Span, str], ...] = ()

    @property
    def agreed(self) -> bool:
        """Whether several lanes are here, all with one value."""
        held = self.values[self.active]
        is_value = self.look in (Look.NUMBER, Look.MASK) and self.faulty is None
        return is_value and len(held) > 1 and held.tobytes() == held[:1].tobytes() * len(held)

    def repeats(self, other: Step) -> bool:
        """Whether the same lanes of the same line hold the same values."""
        return (
            line_of(self.span) == line_of(other.span)
            and self.values.dtype == other.values.dtype
            and np.array_equal(self.active, other.active)
            and self.values[self.active].tobytes() == other.values[other.active].tobytes()
        )


class Picture(NamedTuple):
    kernel: str
    place: str  # the block and the warp, in words
    width: int
    steps: list[Step]
    cut_at: int  # the place in `steps` where some were left out
    left_out: int
    elsewhere: str  # about a fault that is not this warp's
    folds: bool = False  # whether the middle iterations of its loops may be left out
    rival: Picture | None = None  # the other warp of a race


def line_of(span: Span) -> tuple[object, ...]:
    return span.filename, span.lineno, span.caller


def owned(step: Step, owner: int | None) -> Step:
    """A SingleLane has a value in every lane of the simulator, but only one counts."""
    if owner is None:
        return step
    return step._replace(owner=owner, active=step.active & (np.arange(len(step.active)) == owner))
