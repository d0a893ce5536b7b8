"""What a launch asks of the simulator, beside its arguments."""

from __future__ import annotations

from typing import NamedTuple

DEFAULT_MAX_STEPS = 1_000_000


class Settings(NamedTuple):
    max_steps: int = DEFAULT_MAX_STEPS  # for a `while` loop with no end in sight
    schedule: int | None = None  # a seed; None is the default order
    outputs: frozenset[int] = frozenset()  # the places in `args` of arrays that hold nothing yet
    budget: int | None = None  # the steps that the whole launch may take, in any kind of loop
    arch: str = "sm_90"  # the chip whose tensor cores are modelled
