"""What a compiled kernel takes of an SM, and how many of its blocks fit on one."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from ..._core.errors import LaunchError
from ..._ir.targets import sm_number
from .emit import EmittedKernel
from .toolchain import compiler_for, target_of

Limit: TypeAlias = Literal["registers", "shared", "threads", "blocks"]

_WARP = 32
_REGISTERS = 65536
_PARTITIONS = 4  # of an SM; a warp's registers all come from one
_REGISTER_UNIT = 256  # a warp gets a multiple of this many


class Multiprocessor(NamedTuple):
    threads: int
    blocks: int
    shared_kib: int


# By sm number, from `cuda::arch_traits` in NVIDIA's CCCL.
MULTIPROCESSORS = {
    70: Multiprocessor(2048, 32, 96),
    75: Multiprocessor(1024, 16, 64),
    80: Multiprocessor(2048, 32, 164),
    **dict.fromkeys((86, 88), Multiprocessor(1536, 16, 100)),
    87: Multiprocessor(1536, 16, 164),
    **dict.fromkeys((89, 120, 121), Multiprocessor(1536, 24, 100)),
    **dict.fromkeys((90, 100, 103), Multiprocessor(2048, 32, 228)),
    **dict.fromkeys((101, 110), Multiprocessor(1536, 24, 228)),  # CUDA 13 renamed sm_101
}


@dataclass(frozen=True)
class Resources:
    """What `resources` gives. The counts are the compiler's; the rest follows from them."""

    __module__ = "warptypes"

    arch: str
    registers: int  # of a thread
    spill_bytes: int  # that a thread stores because its registers ran out
    local_bytes: int  # of a thread: its spills, and local arrays that are not in registers
    shared_bytes: int  # of a block
    blocks_per_sm: int  # 0 if a block does not fit
    occupancy: float  # the share of an SM's warps that can be resident, from 0 to 1
    limited_by: Limit

    def __str__(self) -> str:
        return (
            f"{self.arch}: {self.registers} registers, {self.spill_bytes} bytes spilled, "
            f"{self.shared_bytes} bytes shared; {self.blocks_per_sm} blocks per SM, "
            f"occupancy {self.occupancy:.0%}, limited by {self.limited_by}"
        )


def known_sm(arch: str) -> int:
    target_of(arch)
    sm = sm_number(arch)
    if sm is None or sm not in MULTIPROCESSORS:
        raise LaunchError(
            f"`resources` does not know the multiprocessor of {arch}",
            "use one of " + " ".join(f"sm_{number}" for number in sorted(MULTIPROCESSORS)),
        )
    return sm


def _rounded_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def block_limits(sm: int, threads: int, registers: int, shared_bytes: int) -> dict[Limit, int]:
    """The blocks that each resource has room for. Those that tuning cannot change come first."""
    multiprocessor, warps = MULTIPROCESSORS[sm], -(-threads // _WARP)
    warp_registers = _rounded_up(max(registers, 1) * _WARP, _REGISTER_UNIT)
    reserved, unit = (1024, 128) if sm >= 80 else (0, 256)
    return {
        "threads": multiprocessor.threads // _WARP // warps,
        "blocks": multiprocessor.blocks,
        "registers": _REGISTERS // _PARTITIONS // warp_registers * _PARTITIONS // warps,
        "shared": 1024
        * multiprocessor.shared_kib
        // _rounded_up(shared_bytes + reserved or 1, unit),
    }


def resources_of(source: EmittedKernel, arch: str) -> Resources:
    compiler = compiler_for("cuda")
    # From 12.9 on, NVRTC has a cache of its own, and a hit in it would skip ptxas and its report.
    options = ["--ptxas-options=-v", *["--no-cache"] * (compiler.version >= (12, 9))]
    _, report = compiler.build(source, arch, "CUBIN", *options)

    def counts(words: str) -> list[int]:
        return [int(number) for number in re.findall(rf"(\d+) {words}", report)]

    (registers,) = counts("registers")
    shared_bytes = sum(counts("bytes smem")) + source.shared_bytes
    sm = known_sm(arch)
    limits = block_limits(sm, source.threads, registers, shared_bytes)
    limit = min(limits, key=limits.__getitem__)
    return Resources(
        arch,
        registers,
        sum(counts("bytes spill stores")),
        max(counts("bytes stack frame") + counts("bytes cumulative stack size")),
        shared_bytes,
        limits[limit],
        limits[limit] * _rounded_up(source.threads, _WARP) / MULTIPROCESSORS[sm].threads,
        limit,
    )
