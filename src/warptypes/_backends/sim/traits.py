"""What a program's text tells the simulator before anything runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from ..._ir.nodes import Array, Op, Program, Region, Space, Statement, arrays_in, ops_in, walk
from ..._ir.operations import OPS, RELEASING, Kind
from .dependences import Dependences, is_read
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
        self.narrowing = self._narrowing() if self.polls else set()
        # Those of loops in which threads compete, as for a lock or by compare-and-swap.
        self.competing: set[Op] = set()
        self.looks: set[Op] = set()  # the polls, with the first looks that come before their loops
        for loop, d in deciders.items():
            if d.may_wait and not loop.counted:
                looks = {
                    op
                    for op in _atomic_reads(self.dependences.slice([loop]))
                    if op.array in d.arrays
                }
                self.looks |= looks | _atomic_reads(d.reads)
                if any(OPS[op.name].writes for op in d.reads):
                    self.competing |= looks | set(d.reads)
        # The atomics that may be meant to read what another atomic has handed over.
        stored = {op.array for op in accesses if op.name == "atomic_store"}
        self.receivers = {
            op
            for op in accesses
            if OPS[op.name].atomic and OPS[op.name].reads and op not in self.looks
            if (is_read(op) and Use.ATOMIC_WRITE in uses[op.array]) or op.array in stored
            if self.awaited_by(op) - {op}
        }
        for op in self.receivers:
            self.recorded[op.array] |= {Use.ATOMIC_WRITE}
        may_race = any(self.recorded.values())
        # The arrays through which a handoff may be meant to go.
        self.signals = {op.array for op in _atomic_reads(accesses if may_race else ())}

    def _narrowing(self) -> set[Op]:
        """The reads of arrays in which a wait both polls and writes, as when it counts its turns.

        Only the elements that they read can end a wait.
        """
        waits = [d for d in self.deciders.values() if d.may_wait]
        polled = {op.array for op in self.polls}
        busy = polled & {array for d in waits for array in d.other_writes}
        reads = [op for d in self.deciders.values() for op in (*d.reads, *d.add_signals(polled))]
        return {op for op in reads if op.array in busy}

    def awaited_by(self, access: Op) -> set[Op]:
        """The atomics whose values may decide whether or when the access is made."""
        return _atomic_reads(self.dependences.controlling(access)) | self.polls

    @cached_property
    def dependences(self) -> Dependences:
        return Dependences(self.program.body)

    @cached_property
    def updates(self) -> Updates:
        return Updates(self.dependences)


def _atomic_reads(statements: Iterable[Statement]) -> set[Op]:
    return {s for s in statements if isinstance(s, Op) and OPS[s.name].atomic and is_read(s)}
