"""The GPU's checked mode: checks and bounds become code that writes a fault record.

A thread keeps its first fault in registers, skips the bad access and goes on, so that collectives
still have all their members. It writes the fault to the record once, when it ends.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from .._core.scalars import BOOL, U32, U64, unsigned
from .._ir.accesses import Access, accesses_of
from .._ir.builder import constant
from .._ir.nodes import (
    Array,
    Const,
    Exit,
    Op,
    Operand,
    Program,
    Region,
    Space,
    Statement,
    Var,
    bodies,
    walk,
)
from .._ir.rewriter import Rewriter
from .bounds import in_bounds, is_made, misalignment

# The record is an array of u64 that starts as zeros. It holds these two words; then a rank and a
# count of threads for each site; then the log, whose entries are a site, a rank and the values.
# A rank is the complement of (iterations << 32 | thread), so the earliest fault has the largest.
_ANY_FAULT, LOG_LENGTH, HEADER = 0, 1, 2  # the first is a flag that `while` loops poll
LOG_ENTRIES = 1024
_RANKED_LOOPS = 4  # the outermost loops around a site, whose iterations share 32 bits
_POLL_EVERY = 2**16  # iterations of a `while` loop


class Site(NamedTuple):
    """A place that can fault."""

    op: Op
    access: Access | None  # None for a `check`
    loops: tuple[Region, ...]  # around it, outermost first

    @property
    def values(self) -> Sequence[Operand]:
        """What its message shows."""
        return self.access.index if self.access else self.op.args[1:]

    @property
    def ranked_loops(self) -> list[tuple[Region, int, int]]:
        """With the shift and the mask of each one's field in a rank's iterations."""
        loops = self.loops[:_RANKED_LOOPS]
        bits = 32 // max(1, len(loops))
        return [(loop, 32 - bits * n, 2**bits - 1) for n, loop in enumerate(loops, 1)]


class FaultRecord:
    """The sites of a program, and where the record keeps what."""

    def __init__(self, program: Program) -> None:
        self.sites = list(_sites(program.body, ()))
        self.values = max((len(site.values) for site in self.sites), default=0)
        self.log = HEADER + 2 * len(self.sites)
        self.entry = 2 + self.values
        self.size = self.log + LOG_ENTRIES * self.entry


def _sites(body: list[Statement], loops: tuple[Region, ...]) -> Iterator[Site]:
    for statement in body:
        if isinstance(statement, Op):
            if statement.name == "check":
                yield Site(statement, None, loops)
            for access in accesses_of(statement):
                if not _is_surely_in_bounds(access):
                    yield Site(statement, access, loops)
        else:
            around = (statement,) if isinstance(statement, Region) and statement.loop else ()
            for inner in bodies(statement):
                yield from _sites(inner, loops + around)


def _is_surely_in_bounds(access: Access) -> bool:
    array, index = access.array, access.index
    if array.space is Space.GLOBAL or not index:
        return not index
    limits = *array.shape[:-1], array.shape[-1] - access.length + 1
    return all(
        isinstance(i, Const) and 0 <= i.value.item() < limit
        for i, limit in zip(index, limits, strict=True)
    )


def insert_checks(program: Program) -> Program:
    """With `program.checked`, the result takes the record as one more parameter, the last."""
    return _Checking(program).run() if program.checked else program


class _Checking(Rewriter):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._layout, self._record = FaultRecord(program), Array("faults", U64, 1)
        self._sites: dict[Op, list[tuple[int, Site]]] = {}
        for number, site in enumerate(self._layout.sites):
            self._sites.setdefault(site.op, []).append((number, site))
        b = self.b
        self._site = b.variable(constant(-1), "fault_site")
        self._when = b.variable(constant(0, U32), "fault_iteration")
        self._values = [
            b.variable(constant(0, U64), "fault_value") for _ in range(self._layout.values)
        ]
        self._iterations: dict[Region, Var] = {}
        self._whole = Region([], program.span)
        self._polls = any(
            isinstance(s, Region) and s.loop and not s.counted for s in walk(program.body)
        )

    def run(self) -> Program:
        b, program = self.b, self.program
        self._checked_body(program.body)
        return replace(program, body=b.body, params=[*program.params, self._record])

    def _checked_body(self, body: list[Statement]) -> None:
        b = self.b
        b.body.append(self._whole)
        with b.inside(self._whole.body):
            self.body(body)
        b.span = self.program.span
        with b.when(b("ge", self._site, 0)):
            self._write_record()

    def region(self, region: Region) -> None:
        if not region.loop:
            return super().region(region)
        b = self.b
        iteration = self._iterations[region] = b.variable(constant(0, U32), "iteration")
        with self.copy_of(region):
            self.body(region.body)
            b.span = region.span
            b.assign(iteration, b("add", iteration, 1))
            if not region.counted:
                self._give_up_after_a_fault(iteration)

    def _give_up_after_a_fault(self, iteration: Var) -> None:
        """A skipped access may be the one that this loop needs in order to end."""
        b = self.b
        with b.when(b("eq", b("and", iteration, _POLL_EVERY - 1), 0)):
            with b.when(b("ne", self._atomic("or", constant(_ANY_FAULT), constant(0, U64)), 0)):
                b.body.append(Exit(self._whole, "return", b.span))

    def op(self, op: Op) -> None:
        b, passed = self.b, []
        for number, site in self._sites.get(op, ()):
            ok = self._test(site)
            with b.when(b("and", b("invert", ok), b("lt", self._site, 0))):
                self._note(number, site)
            passed.append(ok)
        if op.name == "check":
            return
        # A `check` has reported any misalignment; running the access would end the CUDA context.
        for access in accesses_of(op):
            if access.alignment:
                access = self._renamed(access)
                passed.append(self._if_made(access, b("eq", misalignment(b, access), 0)))
        op = self.with_new_operands(op)
        if not passed:
            return b.body.append(op)
        safe = reduce(partial(b, "and"), passed)
        if op.name == "load_matrix":  # a collective, which no lane may skip
            index = tuple(b("where", safe, i, 0) for i in op.args)
            return b.body.append(replace(op, args=index))
        dtypes = tuple(result.dtype for result in op.results)
        zeros = [constant(0, dtype) for dtype in dtypes]
        results = b.guarded(safe, lambda: b.emit(op.name, op.args, dtypes, op.attrs), zeros)
        self.rename(op, results)

    def _renamed(self, access: Access) -> Access:
        guard = access.guard and self.value(access.guard)
        return replace(access, index=tuple(map(self.value, access.index)), guard=guard)

    def _if_made(self, access: Access, condition: Operand) -> Operand:
        if access.guard is None and access.lanes is None:
            return condition
        return self.b("or", condition, self.b("invert", is_made(self.b, access)))

    def _test(self, site: Site) -> Operand:
        if site.access is None:
            return self.value(site.op.args[0])
        access = self._renamed(site.access)
        return self._if_made(access, in_bounds(self.b, access))

    def _note(self, number: int, site: Site) -> None:
        b = self.b
        b.assign(self._site, constant(number))
        fields = [
            b("left_shift", b("minimum", self._iterations[loop], mask), shift)
            for loop, shift, mask in site.ranked_loops
        ]
        if fields:
            b.assign(self._when, reduce(partial(b, "or"), fields))
        for slot, value in zip(self._values, map(self.value, site.values), strict=False):
            bits = value if value.dtype == BOOL else b("view", value, to=unsigned(value.dtype))
            b.assign(slot, b.cast(bits, U64))
        if self._polls:
            self._atomic("or", constant(_ANY_FAULT), constant(1, U64))

    def _atomic(self, name: str, index: Operand, value: Operand) -> Operand:
        return self.b(f"atomic_{name}", index, value, to=U64, array=self._record, order="relaxed")

    def _write_record(self) -> None:
        """Only the earliest fault so far at a site is logged, which keeps the log short."""
        b, layout, one = self.b, self._layout, constant(1, U64)
        thread = b("add", b("multiply", b("block"), self.program.threads), b("thread"))
        when = b("left_shift", b.cast(self._when, U64), 32)
        rank = b("invert", b("or", when, b.cast(thread, U64)))
        counters = b("add", b("multiply", self._site, 2), HEADER)
        self._atomic("add", b("add", counters, 1), one)
        with b.when(b("lt", self._atomic("max", counters, rank), rank)):
            position = self._atomic("add", constant(LOG_LENGTH), one)
            with b.when(b("lt", position, LOG_ENTRIES)):
                start = b("add", b("multiply", position, layout.entry), layout.log)
                for n, word in enumerate((b.cast(self._site, U64), rank, *self._values)):
                    b.note("store", b("add", start, n), word, array=self._record)
