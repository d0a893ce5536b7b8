"""Tells a `while` loop that will never end from one that is merely long."""

from __future__ import annotations

import hashlib

from ..._ir.nodes import Assign, Op, Region, Statement, ops_in
from ..._ir.operations import OPS, Kind
from ..._passes.prune import essentials
from .chunk import Mask, Values

GRACE = 100  # times as many, for a loop that is seen to close on its bound
FIRST_LOOK = 32  # the round; later looks come at twice the round before
LOOK_ROUNDS = 6  # so a cycle of up to half as many rounds is seen

_STEPS = {Kind.ACCESS: 20, Kind.COLLECTIVE: 5}  # about what each costs, beside an addition


def steps_of(statement: Statement) -> int:
    return _STEPS.get(OPS[statement.name].kind, 1) if isinstance(statement, Op) else 1


def is_comparison(op: Op) -> bool:
    return op.name in ("lt", "le", "gt", "ge", "eq", "ne")


def gap(a: Values, b: Values, mask: Mask) -> float:
    """How far apart the sides of a comparison are, in the thread where they are farthest."""
    return float(mask.pick(abs(a.astype(float) - b.astype(float))).max())


class Patience:
    """Past the step limit, a loop goes on only while one of its tests is on course to end it."""

    def __init__(self, start: int, max_steps: int) -> None:
        self._interval = max_steps // 2 + 1
        self._end = start + GRACE * max_steps
        self._gaps: dict[Op, float] | None = None
        self._sampled = start
        self.next_sample = start + self._interval

    def goes_on(self, gaps: dict[Op, float], now: int) -> bool:
        if self._gaps is not None:
            intervals_left = (self._end - now) / (now - self._sampled)
            gaps = {
                op: new
                for op, new in gaps.items()
                if op in self._gaps
                and 0 < new <= (self._gaps[op] - new) * intervals_left
                and now < self._end
            }
            if not gaps:
                return False
        self._gaps, self._sampled, self.next_sample = gaps, now, now + self._interval
        return True


class Deciders:
    """All that decides whether threads leave a loop. If none of it changes, they never will."""

    def __init__(self, loop: Region) -> None:
        accesses = [op for op in ops_in(loop.body) if OPS[op.name].kind is Kind.ACCESS]
        read: list[Op] = []
        while True:
            arrays = {op.array for op in read}
            writes = {op for op in accesses if OPS[op.name].writes and op.array in arrays}
            kept = essentials(loop.body, writes.__contains__)
            known, read = len(read), [op for op in accesses if op in kept and OPS[op.name].reads]
            if len(read) == known:
                break
        self.variables = [s.target for s in kept if isinstance(s, Assign)]
        self.comparisons = [s for s in kept if isinstance(s, Op) and is_comparison(s)]
        self.arrays = list({op.array for op in writes})
        self.may_wait = any(OPS[op.name].atomic for op in read)


def digest(arrays: list[Values | None]) -> bytes:
    hasher = hashlib.blake2b()
    for array in arrays:
        hasher.update(b"|" if array is None else repr(array.shape).encode() + array.tobytes())
    return hasher.digest()
