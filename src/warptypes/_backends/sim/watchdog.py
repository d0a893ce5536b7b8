"""Tells a `while` loop that will never end from one that is merely long."""

from __future__ import annotations

from typing import NamedTuple

from ..._ir.nodes import Array, Assign, Exit, Op, Region, Statement, walk
from ..._ir.operations import OPS, Kind
from ..._ir.scaffolding import is_scaffolding
from .chunk import Mask, Values
from .dependences import Dependences, is_read

GRACE = 100  # times as many, for a loop that is seen to close on its bound

_STEPS = {Kind.ACCESS: 20, Kind.COLLECTIVE: 5}  # about what each costs, beside an addition


def steps_of(statement: Statement) -> int:
    if is_scaffolding(statement):
        return 0
    return _STEPS.get(OPS[statement.name].kind, 1) if isinstance(statement, Op) else 1


def is_comparison(op: Op) -> bool:
    return op.name in ("lt", "le", "gt", "ge", "eq", "ne")


def gap(a: Values, b: Values, mask: Mask) -> float:
    """How far apart the sides of a comparison are, in the thread where they are farthest."""
    return float(mask.pick(abs(a.astype(float) - b.astype(float))).max())


class Patience(NamedTuple):
    """Past the step limit, a loop goes on only while one of its tests is on course to end it."""

    max_steps: int
    start: int
    sampled: int  # the step count at the last sample, or at the start
    gaps: dict[Op, float] | None = None

    def wants_sample(self, now: int) -> bool:
        return now > self.sampled + self.max_steps // 2

    def after(self, gaps: dict[Op, float], now: int) -> Patience | None:
        """What is left of it, given the gaps of one iteration's comparisons."""
        if self.gaps is not None:
            end = self.start + GRACE * self.max_steps
            intervals_left = (end - now) / max(1, now - self.sampled)
            gaps = {
                op: new
                for op, new in gaps.items()
                if op in self.gaps and 0 < new <= (self.gaps[op] - new) * intervals_left
            }
            if not gaps or now >= end:
                return None
        return self._replace(gaps=gaps, sampled=now)


class Deciders:
    """All that decides whether threads leave a loop. If none of it changes, they never will."""

    def __init__(self, loop: Region) -> None:
        inside = list(walk(loop.body))
        regions = {s for s in inside if isinstance(s, Region)}
        exits = [s for s in inside if isinstance(s, Exit) and s.region not in regions]
        self._dependences = Dependences(loop.body)
        kept = self._dependences.slice(exits)
        ops = [s for s in inside if s in kept and isinstance(s, Op)]
        self.variables = {s.target for s in kept if isinstance(s, Assign)}
        self.others = {s.target for s in inside if isinstance(s, Assign)} - self.variables
        self.comparisons = [op for op in ops if is_comparison(op)]
        self.reads = [op for op in ops if is_read(op)]
        self.arrays = list(dict.fromkeys(op.array for op in self.reads))
        self.other_writes = {
            s.array
            for s in inside
            if isinstance(s, Op) and OPS[s.name].writes and s not in self.reads
        }
        self.may_wait = any(OPS[op.name].atomic for op in self.reads)

    def add_signals(self, polled: set[Array]) -> list[Op]:
        """What the loop stores for other waits matters too. Gives the reads that decide it."""
        stores = self._dependences.stores
        kept = self._dependences.slice(op for array in polled for op in stores.get(array, ()))
        self.others -= {s.target for s in kept if isinstance(s, Assign)}
        return [s for s in kept if isinstance(s, Op) and is_read(s)]
