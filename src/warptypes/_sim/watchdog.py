"""Tells a `while` loop that will never end from one that is merely long."""

from __future__ import annotations

import hashlib

from .._ir.nodes import Assign, Op, Region, Statement, ops_in
from .._ir.prune import essentials
from .._ir.table import OPS, Kind
from .chunk import Values

DEFAULT_MAX_STEPS = 3_000_000
FIRST_LOOK = 32  # the round; later looks come at twice the round before
LOOK_ROUNDS = 6  # so a cycle of up to half as many rounds is seen

_STEPS = {Kind.ACCESS: 20, Kind.COLLECTIVE: 5}  # about what each costs, beside an addition


def steps_of(statement: Statement) -> int:
    return _STEPS.get(OPS[statement.name].kind, 1) if isinstance(statement, Op) else 1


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
        self.arrays = list({op.array for op in writes})
        self.may_wait = any(OPS[op.name].atomic for op in read)


def digest(arrays: list[Values | None]) -> bytes:
    hasher = hashlib.blake2b()
    for array in arrays:
        hasher.update(b"|" if array is None else repr(array.shape).encode() + array.tobytes())
    return hasher.digest()
