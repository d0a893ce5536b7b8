"""Threads that are at one place in the program, with their registers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .chunk import Mask, Values, union


@dataclass(slots=True, eq=False)
class Task:
    """A register has a value for every thread of the chunk, but only the mask's mean anything."""

    pc: int  # the number of the node that it runs next
    mask: Mask
    registers: list[Any]
    steps: int = 0

    def split(self, condition: Values) -> tuple[Task | None, Task | None]:
        """Those where the condition holds, and the others. This task becomes one of the two."""
        chosen = self.mask.where(condition)
        if chosen is None or chosen is self.mask:
            return (self, None) if chosen else (None, self)
        others = Task(self.pc, self.mask.without(chosen), self.registers.copy(), self.steps)
        self.mask = chosen
        return self, others

    def absorb(self, other: Task, live: tuple[int, ...], whole: Mask | None = None) -> None:
        """Take in a task that is at the same node. `whole` is the two masks' union, if known."""
        if other.steps > self.steps:  # a loop's watch goes with the step count that it refers to
            self.mask, other.mask = other.mask, self.mask
            self.registers, other.registers = other.registers, self.registers
            self.steps = other.steps
        ours, theirs, lanes = self.registers, other.registers, self.mask.lanes
        assert lanes is not None
        for slot in live:
            a, b = ours[slot], theirs[slot]
            if a is None:
                ours[slot] = b
            elif a is not b and isinstance(b, np.ndarray):
                ours[slot] = np.where(lanes, a, b)
        self.mask = whole or union(self.mask, other.mask)
