"""What a program's text tells the simulator before anything runs."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property

from ..._ir.nodes import Array, Program, Region, Space, arrays_in, ops_in, walk
from ..._ir.operations import OPS, RELEASING, Kind
from .dependences import Dependences
from .races import Use, uses_of, worth_recording
from .schedule import ignores_order
from .updates import Updates
from .watchdog import Deciders


class Traits:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.shared, self.local, self.tables = (
            arrays_in(program, space) for space in (Space.SHARED, Space.LOCAL, Space.CONSTANT)
        )
        ops = list(ops_in(program.body))
        accesses = [op for op in ops if OPS[op.name].kind is Kind.ACCESS]
        uses: dict[Array, set[Use]] = defaultdict(set)
        for op in accesses:
            if op.array.space is not Space.LOCAL:
                uses[op.array].update(uses_of(op))
        self.recorded = {array: worth_recording(used) for array, used in uses.items()}
        self.releasing = {op.array for op in accesses if op.attrs.get("order") in RELEASING}
        self.first_write = {op.array: op for op in reversed(accesses) if OPS[op.name].writes}
        self.order_free = ignores_order(ops)

        syncs = [op for op in ops if op.name == "sync"]
        self.syncs_nest = not (any(op.args for op in syncs) or self.releasing)
        self.lanes_sync = any(
            op.args or op.attrs.get("size", program.width) < program.width for op in syncs
        )

        atomic = any(OPS[op.name].atomic for op in accesses)
        loops = [s for s in walk(program.body) if isinstance(s, Region) and s.loop]
        deciders = {loop: Deciders(loop) for loop in loops if atomic or not loop.counted}
        # The loops that need watching: a counted one is sure to end, but may still be a wait.
        self.deciders = {loop: d for loop, d in deciders.items() if d.may_wait or not loop.counted}
        self.may_not_end = not all(loop.counted for loop in loops)
        # The reads that a `while` loop tests: the ordinary ones, and the atomics.
        tested = {op for loop, d in deciders.items() if not loop.counted for op in d.reads}
        self.spins = {op for op in tested if not OPS[op.name].atomic}
        self.polls = tested - self.spins
        # The arrays through which a handoff may be meant to go.
        self.signals = {
            op.array
            for op in accesses
            if OPS[op.name].atomic
            and op.results
            and "unread" not in op.attrs
            and any(self.recorded.values())
        }

    @cached_property
    def dependences(self) -> Dependences:
        return Dependences(self.program.body)

    @cached_property
    def updates(self) -> Updates:
        return Updates(self.dependences)
