"""What `wt.simulate` and `wt.check` give back."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Literal, TypeAlias

from ..._core.errors import KernelFault
from .cost_rules import SECTOR_BYTES
from .report_tables import Table, as_html, as_text

AccessKind: TypeAlias = Literal["load", "store", "atomic"]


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


@dataclass(frozen=True)
class AccessStats:
    """What one load, store or atomic in the kernel's text cost, over all the times that it ran."""

    filename: str
    lineno: int
    text: str
    array: str
    space: str  # "global", "shared", "local" or "constant"
    kind: AccessKind
    requests: int  # one for each warp and instruction
    sectors: int  # 32-byte pieces of global memory, summed over the requests
    useful_bytes: int  # of those pieces, the bytes that a lane asked for
    ways: int  # the worst bank conflict or atomic collision in any request; 1 is none
    bank_conflicts: int  # extra passes through shared memory
    atomic_collisions: int  # extra turns, taken by atomics of one request on one address

    @property
    def sectors_per_request(self) -> float:
        """4 for a warp of 32 that reads neighbouring f32; 32 if each lane is far from the next."""
        return self.sectors / self.requests if self.requests else 0.0


@dataclass(frozen=True)
class Totals:
    """What a whole launch cost. These are counts from a model of the hardware, and not times."""

    warp_instructions: int = 0  # one for each operation and warp, however few lanes are active
    sectors: int = 0  # 32-byte pieces of global memory, summed over the requests
    useful_bytes: int = 0  # of those pieces, the bytes that a lane asked for
    flops: int = 0  # float operations in active lanes; a fused multiply-add is two
    bank_conflicts: int = 0  # extra passes through shared memory
    atomic_collisions: int = 0  # extra turns, taken by atomics of one request on one address
    barriers: int = 0  # the times that a block waited for all its warps

    @property
    def useful_share(self) -> float:
        """Of the bytes that global memory moved, the share that a lane asked for."""
        return self.useful_bytes / (self.sectors * SECTOR_BYTES) if self.sectors else 1.0

    @property
    def flops_per_byte(self) -> float:
        """The arithmetic intensity: flops for each byte that global memory moved."""
        return self.flops / (self.sectors * SECTOR_BYTES) if self.sectors else 0.0


def counts_of(totals: Totals) -> dict[str, int]:
    """Each count under its name in words."""
    return {f.name.replace("_", " "): getattr(totals, f.name) for f in fields(totals)}


def ratios_of(totals: Totals) -> dict[str, str]:
    shown = f"{totals.useful_share:.0%}", f"{totals.flops_per_byte:.2f}"
    names = "useful share of bytes", "flops per byte"
    return {name: text if totals.sectors else "" for name, text in zip(names, shown, strict=True)}


@dataclass(frozen=True, repr=False)
class Report:
    """The faults of one simulated launch, in the order met, and what the launch cost."""

    faults: list[Fault]
    out_of_bounds_loads: int
    out_of_bounds_stores: int
    out_of_bounds_atomics: int
    lines: list[LineStats]  # those that ran
    accesses: list[AccessStats] = field(default_factory=list)
    totals: Totals = Totals()
    warnings: list[str] = field(default_factory=list)  # likely bugs that are no faults
    runs: list[str] = field(default_factory=list)  # from `wt.check`: the calls that it made

    def __setstate__(self, state: dict[str, object]) -> None:
        """A pickle from version 0.1 has only the first five fields."""
        vars(self).update({"accesses": [], "warnings": [], "runs": []} | state)

    def _parts(self) -> list[str | Table]:
        parts: list[str | Table] = [str(fault) for fault in self.faults] or ["no faults"]
        if len(self.runs) > 1:
            parts = [f"no faults in {len(self.runs)} runs"]
        outside = (self.out_of_bounds_loads, self.out_of_bounds_stores, self.out_of_bounds_atomics)
        if any(outside):
            parts.append("out of bounds: {} loads, {} stores, {} atomics".format(*outside))
        parts += self.warnings
        counts = [(name, f"{count:,}") for name, count in counts_of(self.totals).items()]
        ratios = [(name, text) for name, text in ratios_of(self.totals).items() if text]
        parts.append(Table(("totals", ""), "<>", counts + ratios))
        if accesses := [_access_row(access) for access in self.accesses]:
            head = "line", "access", "array", "requests", "sectors", "sectors/request", "ways", ""
            parts.append(Table(head, "><<>>>><", accesses))
        if lines := [(str(n.lineno), f"{n.active_share:.0%}", n.text) for n in self.lines]:
            parts.append(Table(("line", "active", ""), ">><", lines))
        return parts

    def __repr__(self) -> str:
        return as_text(self._parts())

    def html(self) -> str:
        """The report as a fragment of HTML, which is how a notebook shows it."""
        return as_html(self._parts())

    _repr_html_ = html


def _access_row(access: AccessStats) -> tuple[str, ...]:
    is_global = access.space == "global"
    return (
        str(access.lineno),
        access.kind,
        access.array if is_global else f"{access.array} ({access.space})",
        f"{access.requests:,}",
        f"{access.sectors:,}" if is_global else "",
        f"{access.sectors_per_request:.1f}" if access.sectors else "",
        str(access.ways) if access.space == "shared" or access.kind == "atomic" else "",
        access.text,
    )
