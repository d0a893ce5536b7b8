"""What `wt.simulate` gives back, and the observer that collects it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..._core.errors import KernelFault
from ..._ir.nodes import Op, Statement
from ..._ir.operations import OPS
from .chunk import Mask, Values
from .faults import Found
from .observer import Observer
from .storage import Storage

SECTOR_BYTES = 32
BANKS = 32
BANK_BYTES = 4


@dataclass(frozen=True)
class Fault:
    """All faults of one code at one line. `error` is the first; `count` counts threads' steps."""

    error: KernelFault
    count: int

    @property
    def code(self) -> str:
        """The kind of fault."""
        return self.error.code

    @property
    def filename(self) -> str:
        """The file of the line at fault."""
        return self.error.filename

    @property
    def lineno(self) -> int:
        """The number of the line at fault."""
        return self.error.lineno

    def __str__(self) -> str:
        return str(self.error) + (f"\n  {self.count} times in all" if self.count > 1 else "")


@dataclass(frozen=True)
class LineStats:
    """How one line used the hardware. A request is one warp's load, store or atomic."""

    filename: str
    lineno: int
    text: str
    active_share: float  # of the lanes of the warps that ran the line
    global_requests: int
    sectors: int  # 32-byte pieces of global memory, summed over the requests
    shared_requests: int
    bank_conflicts: int  # extra passes through shared memory, summed over the requests

    @property
    def sectors_per_request(self) -> float:
        """4 for a warp of 32 that reads neighbouring f32; 32 if each lane is far from the next."""
        return self.sectors / self.global_requests if self.global_requests else 0.0


@dataclass(frozen=True, repr=False)
class Report:
    """The faults of one simulated launch, in the order met, and figures for each line that ran."""

    faults: list[Fault]
    out_of_bounds_loads: int
    out_of_bounds_stores: int
    out_of_bounds_atomics: int
    lines: list[LineStats]

    def __repr__(self) -> str:
        parts = [str(fault) for fault in self.faults] or ["no faults"]
        outside = (self.out_of_bounds_loads, self.out_of_bounds_stores, self.out_of_bounds_atomics)
        if any(outside):
            parts.append("out of bounds: {} loads, {} stores, {} atomics".format(*outside))
        table = [" line  active  sectors/request  bank conflicts"]
        for line in self.lines:
            sectors = f"{line.sectors_per_request:.1f}" if line.global_requests else ""
            conflicts = line.bank_conflicts if line.shared_requests else ""
            table.append(
                f"{line.lineno:>5}  {line.active_share:>6.0%}  {sectors:>15}  {conflicts:>14}  "
                f"{line.text}"
            )
        return "\n\n".join([*parts, "\n".join(table)])


@dataclass
class _Tally:
    text: str
    active: int = 0
    lanes: int = 0
    traffic: list[int] = field(default_factory=lambda: [0, 0, 0, 0])  # LineStats' last four


class Reporter(Observer):
    def __init__(self) -> None:
        self._faults: dict[tuple[str, str, int], Fault] = {}
        self._outside = {"load": 0, "store": 0, "atomic": 0}
        self._lines: dict[tuple[str, int], _Tally] = {}
        self._occupancy: tuple[Mask | None, int, int] = (None, 0, 0)

    def note_fault(self, found: Found) -> None:
        error = found.error
        key = error.code, error.filename, error.lineno
        known = self._faults.get(key, Fault(error, 0))
        self._faults[key] = Fault(known.error, known.count + found.count)
        if found.access:
            self._outside[found.access] += found.count

    def _line(self, statement: Statement) -> _Tally:
        span = statement.span
        if span[:2] not in self._lines:
            self._lines[span.filename, span.lineno] = _Tally(span.text.strip())
        return self._lines[span.filename, span.lineno]

    def statement(self, statement: Statement, mask: Mask, operands: list[Values]) -> None:
        if not isinstance(statement, Op):
            return
        if self._occupancy[0] is not mask:
            width = mask.chunk.width
            self._occupancy = mask, len(mask.threads), _distinct(mask.threads // width) * width
        line = self._line(statement)
        line.active += self._occupancy[1]
        line.lanes += self._occupancy[2]

    def access(self, op: Op, storage: Storage, mask: Mask, elements: Values, run: int) -> None:
        size, threads = storage.array.dtype.itemsize, mask.threads
        warps = threads // mask.chunk.width
        addresses = _addresses(storage, mask.pick(elements)[:, None] + np.arange(run))
        traffic = self._line(op).traffic
        if storage.shared:
            traffic[2] += _distinct(warps)
            # A pass serves 128 bytes, so wide accesses are served a part of the warp at a time.
            lanes_a_pass = BANKS * BANK_BYTES // min(16, max(BANK_BYTES, size * run))
            words = (addresses[..., None] + np.arange(0, size, BANK_BYTES)) // BANK_BYTES
            traffic[3] += _extra_passes(
                threads // lanes_a_pass, words.reshape(len(threads), -1), op
            )
        else:
            sectors = addresses // SECTOR_BYTES
            traffic[0] += _distinct(warps)
            traffic[1] += _distinct(
                np.sort(warps[:, None] << 40 | sectors - sectors.min(), axis=None)
            )

    def report(self) -> Report:
        lines = [
            LineStats(*place, line.text, line.active / line.lanes, *line.traffic)
            for place, line in sorted(self._lines.items())
        ]
        loads, stores, atomics = self._outside.values()
        return Report(list(self._faults.values()), loads, stores, atomics, lines)


def _distinct(ascending: Values) -> int:
    return 1 + int(np.count_nonzero(ascending[1:] != ascending[:-1]))


def _addresses(storage: Storage, elements: Values) -> Values:
    """Bytes from the array's first element, which is taken to be aligned."""
    data = storage.data
    index = np.unravel_index(elements, data.shape)
    addresses: Values = np.sum(
        [i * stride for i, stride in zip(index, data.strides, strict=True)], axis=0
    )
    return addresses


def _extra_passes(parts: Values, words: Values, op: Op) -> int:
    """Lanes that want one word share a pass, unless they update it atomically."""
    wanted = (parts[:, None] << 32 | words).reshape(-1)
    if not (OPS[op.name].atomic and OPS[op.name].writes):
        wanted = np.unique(wanted)
    slots = (wanted >> 32) * BANKS + wanted % BANKS
    by_bank = np.bincount(slots, minlength=(int(parts[-1]) + 1) * BANKS).reshape(-1, BANKS)
    fewest = -(-by_bank.sum(axis=1) // BANKS)
    return int((by_bank.max(axis=1) - fewest).sum())
