"""The observer that collects a Report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..._core.errors import Span
from ..._core.scalars import is_float
from ..._ir.accesses import accesses_of
from ..._ir.nodes import Array, If, Op, Program, Space, Statement, ops_in, writes
from ..._ir.operations import COMBINERS, OPS, Kind
from ..._ir.scaffolding import is_scaffolding
from ..._ir.traps import KEEPS_FINITE
from ..._passes.prune import essentials, matters_on_gpu
from . import cost_rules
from .chunk import Mask, Values
from .faults import Found
from .observer import Observer
from .report import AccessKind, AccessStats, Fault, LineStats, Report, Totals
from .storage import Storage

_FREE = ("copy", "view")
_UNMODELLED = (Space.LOCAL, Space.CONSTANT)  # the compiler may keep these in registers
_MMA_FLOPS_A_LANE = 2 * 16 * 8 * 16 // 32
_BARRIERS_IN_FROM_WARP = 2


class _Price(NamedTuple):
    """Of a statement, apart from its requests to memory."""

    instructions: int = 0  # for each warp
    flops: float = 0  # for each active lane
    barriers: int = 0  # for each block


def _price_of(op: Op) -> _Price:
    row = OPS[op.name]
    floats = bool(op.results) and is_float(op.results[0].dtype)
    if op.name == "mma":
        return _Price(1, _MMA_FLOPS_A_LANE)
    if row.kind is Kind.ACCESS:
        return _Price(0, int(op.name == "atomic_add" and is_float(op.args[-1].dtype)))
    if op.name in COMBINERS or op.name == "inclusive_sum":  # a shuffle and an operation a step
        size = op.attrs["size"]
        adds = floats and op.name.endswith("sum")
        return _Price(2 * (size.bit_length() - 1), adds * (size - 1) / size)
    if op.name == "from_warp":  # a store and a load, with a barrier after each
        return _Price(2 + _BARRIERS_IN_FROM_WARP, 0, _BARRIERS_IN_FROM_WARP)
    if row.kind is Kind.COLLECTIVE:
        return _Price(1, 0, int("block" in op.attrs))
    if row.kind is Kind.PURE and op.name not in _FREE:
        computes = floats and op.name != "astype" and op.name not in KEEPS_FINITE
        return _Price(1, computes * (2 if op.name == "fma" else 1))
    return _Price(int(op.name in ("commit_copies", "wait_copies")))


class _Occupancy(NamedTuple):
    mask: Mask
    lanes: int
    warps: int
    first_warps: int  # of their blocks


def _occupancy_of(mask: Mask) -> _Occupancy:
    chunk = mask.chunk
    if mask.lanes is None:
        return _Occupancy(mask, chunk.size, chunk.size // chunk.width, chunk.blocks)
    warps = np.broadcast_to(mask.lanes.any(axis=2), chunk.shape[:2])
    lanes = int(np.count_nonzero(mask.lanes)) * chunk.size // mask.lanes.size
    return _Occupancy(mask, lanes, int(np.count_nonzero(warps)), int(np.count_nonzero(warps[:, 0])))


@dataclass
class _Line:
    text: str
    active: int = 0
    lanes: int = 0


@dataclass
class _Access:
    span: Span
    array: Array
    kind: AccessKind
    ways: int = 1
    requests: float = 0
    counts: Counter[str] = field(default_factory=Counter)  # under the names of AccessStats' fields

    def stats(self) -> AccessStats:
        span, array, counts = self.span, self.array, self.counts
        return AccessStats(
            span.filename,
            span.lineno,
            span.snippet,
            array.name,
            array.space.value,
            self.kind,
            round(self.requests),
            counts["sectors"],
            counts["useful_bytes"],
            self.ways,
            counts["bank_conflicts"],
            counts["atomic_collisions"],
        )


def _kind_of(op: Op, writes: bool) -> AccessKind:
    return "atomic" if OPS[op.name].atomic else "store" if writes else "load"


class Reporter(Observer):
    def __init__(self, program: Program) -> None:
        """`program` is expanded. The simulator runs a version of it, with the same spans."""
        self._faults: dict[tuple[str, str, int], Fault] = {}
        self._heading = program.span  # of the statements that turn away a partial warp's padding
        self._warnings: dict[str, None] = {}  # an unrolled loop repeats them
        self._outside = {"load": 0, "store": 0, "atomic": 0}
        self._lines: dict[tuple[str, int], _Line] = {}
        self._accesses: dict[tuple[object, ...], _Access] = {}
        self._matrices: dict[Span, int] = {}  # the simulator loads them one by one
        for op in ops_in(program.body):
            for access in accesses_of(op):
                self._access(op.span, access.array, _kind_of(op, access.writes))
            if op.name == "load_matrix":
                self._matrices[op.span] = len(op.results) // 2
        # Checks and traps cost a GPU nothing, and neither does what only they need.
        run = essentials(program.body, lambda op: matters_on_gpu(op) or OPS[op.name].reads)
        self._computed = {variable for statement in run for variable in writes(statement)}
        self._prices: dict[Statement, _Price] = {}
        self._occupancy: _Occupancy | None = None
        self._instructions = self._flops = 0.0
        self._barriers = 0

    def note_fault(self, found: Found) -> None:
        error = found.error
        key = error.code, error.filename, error.lineno
        known = self._faults.get(key, Fault(error, 0))
        self._faults[key] = Fault(known.error, known.count + found.count)
        if found.access:
            self._outside[found.access] += found.count

    def warning(self, text: str) -> None:
        self._warnings[text] = None

    def _access(self, span: Span, array: Array, kind: AccessKind) -> _Access:
        """The iterations of an unrolled loop share a row, and so do the calls of a helper."""
        key = *span[:5], array.name, array.space, kind
        if key not in self._accesses:
            self._accesses[key] = _Access(span, array, kind)
        return self._accesses[key]

    def _price(self, statement: Op | If) -> _Price:
        if isinstance(statement, If):
            return _Price(1)
        unused = statement.results and self._computed.isdisjoint(statement.results)
        return _Price() if unused else _price_of(statement)

    def statement(self, statement: Statement, mask: Mask, operands: list[Values]) -> None:
        if not isinstance(statement, Op | If) or is_scaffolding(statement):
            return
        if self._occupancy is None or self._occupancy.mask is not mask:
            self._occupancy = _occupancy_of(mask)
        _, lanes, warps, first_warps = self._occupancy
        if (price := self._prices.get(statement)) is None:
            price = self._prices[statement] = self._price(statement)
        self._instructions += price.instructions * warps
        self._flops += price.flops * lanes
        self._barriers += price.barriers * first_warps
        if isinstance(statement, Op) and statement.span != self._heading:
            span = statement.span
            if (line := self._lines.get(span[:2])) is None:
                line = self._lines[span.filename, span.lineno] = _Line(span.text.strip())
            line.active += lanes
            line.lanes += warps * mask.chunk.width
            row = OPS[statement.name]
            if row.kind is Kind.ACCESS and statement.array.space in _UNMODELLED:
                self._access(
                    span, statement.array, _kind_of(statement, row.writes)
                ).requests += warps
                self._instructions += warps

    def access(self, op: Op, storage: Storage, mask: Mask, elements: Values, run: int) -> None:
        row, chunk, space = OPS[op.name], mask.chunk, op.array.space
        access = self._access(op.span, op.array, _kind_of(op, row.writes))
        counts, updates = access.counts, row.reads and row.writes
        lanes = np.ones((1, 1, 1), bool) if mask.lanes is None else mask.lanes
        # Where all blocks do the same, as they mostly do in shared memory, one stands for all.
        blocks = max(len(elements), len(lanes))
        times, shape = chunk.blocks // blocks, (blocks, *chunk.shape[1:])
        warps = np.broadcast_to(lanes.any(axis=2), shape[:2])
        elements, active = (np.broadcast_to(x, shape)[warps] for x in (elements, lanes))
        for requests in cost_rules.requests_of(storage.data, elements, active, run):
            issued = times * len(requests.active) / self._matrices.get(op.span, 1)
            access.requests += issued
            if not (row.reads and op.attrs.get("asynchronous")):  # a copy is one instruction
                self._instructions += issued
            if space is Space.GLOBAL:
                sectors, useful_bytes = cost_rules.traffic_of(requests)
                counts.update(sectors=times * sectors, useful_bytes=times * useful_bytes)
            if space is Space.SHARED:
                passes = cost_rules.bank_passes(requests, updates)
                _count_turns(access, "bank_conflicts", passes, times)
            if updates:
                _count_turns(access, "atomic_collisions", cost_rules.collisions(requests), times)

    def report(self) -> Report:
        accesses = [access.stats() for access in self._accesses.values()]
        by_line: dict[tuple[str, int], list[AccessStats]] = {}
        for access in accesses:
            by_line.setdefault((access.filename, access.lineno), []).append(access)
        lines = [
            _line_stats(place, line, by_line.get(place, ()))
            for place, line in sorted(self._lines.items())
        ]
        totals = Totals(
            warp_instructions=round(self._instructions),
            sectors=sum(access.sectors for access in accesses),
            useful_bytes=sum(access.useful_bytes for access in accesses),
            flops=round(self._flops),
            bank_conflicts=sum(access.bank_conflicts for access in accesses),
            atomic_collisions=sum(access.atomic_collisions for access in accesses),
            barriers=self._barriers,
        )
        loads, stores, atomics = self._outside.values()
        faults, warnings = list(self._faults.values()), list(self._warnings)
        return Report(faults, loads, stores, atomics, lines, accesses, totals, warnings)


def _count_turns(access: _Access, name: str, turns: Values, times: int) -> None:
    """Every turn but the first is a cost."""
    access.ways = max(access.ways, int(turns.max()))
    access.counts[name] += times * (int(turns.sum()) - int(np.count_nonzero(turns)))


def _line_stats(place: tuple[str, int], line: _Line, accesses: Sequence[AccessStats]) -> LineStats:
    return LineStats(
        *place,
        line.text,
        line.active / line.lanes,
        sum(access.requests for access in accesses if access.space == "global"),
        sum(access.sectors for access in accesses),
        sum(access.requests for access in accesses if access.space == "shared"),
        sum(access.bank_conflicts for access in accesses),
    )
