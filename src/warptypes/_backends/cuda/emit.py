"""Makes a program into one C++ function, with the launch that it needs."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..._core.errors import LaunchError, Span
from ..._core.lanes import WIDTHS
from ..._ir.layouts import Layout
from ..._ir.nodes import Array, Program, ops_in
from ..._ir.targets import least_sm
from ..._passes.pipeline import for_gpu, for_layouts
from .arguments import Slot
from .library import prelude
from .names import Names, comment
from .parameters import Parameters
from .printer import Printer

_SIMDS_IN_A_COMPUTE_UNIT = 4


class Target(NamedTuple):
    language: str  # "cuda" or "hip"
    lanes: int  # of the hardware's warp


@dataclass(frozen=True)
class EmittedKernel:
    title: str
    kernel: str
    entry: str
    language: str
    width: int  # of the warp that the code is written for
    options: tuple[str, ...]  # for the compiler
    slots: list[Slot]
    threads: int  # of the hardware's block
    shared_bytes: int  # to ask for at the launch
    needs: dict[str, tuple[int, Span]]  # for an operation: the least sm number, and its first use

    @cached_property
    def text(self) -> str:
        helpers = prelude(self.kernel, self.language, self.width)
        return f"{self.title}\n// Compile with {' '.join(self.options)}\n{helpers}\n{self.kernel}\n"


def for_hardware(program: Program, target: Target) -> Program:
    if program.width not in WIDTHS:
        raise LaunchError(
            f"no GPU has warps of {program.width} lanes",
            "use NumPy arrays to simulate this width, or take `warp.tile(n)` in a warp of 32",
        )
    return for_gpu(program, target.lanes, nvidia=target.language == "cuda")


def _options(language: str, fast_math: bool) -> tuple[str, ...]:
    if language == "cuda":
        return "-std=c++17", "--use_fast_math" if fast_math else "--fmad=false"
    return "-std=c++17", "-O3", "-ffp-contract=fast" if fast_math else "-ffp-contract=off"


def _title(written: Program, threads: int, shared_bytes: int, flat_grid: bool) -> str:
    """With the launch that the code is made for, as any other would give wrong results."""
    span, block = written.span, " x ".join(map(str, written.block))
    lines = (
        f"{written.name}, from {os.path.basename(span.filename)}:{span.lineno}",
        f"Made for blocks of {block} threads, in warps of {written.width}",
        f"Launch {'a 1-D' if flat_grid else 'any'} grid with blockDim ({threads}, 1, 1) and "
        f"{shared_bytes} bytes of dynamic shared memory",
    )
    return "\n".join(map(comment, lines))


def _launch_bounds(program: Program, target: Target) -> str:
    least = program.min_blocks
    if least and target.language == "hip":  # there it counts the warps of one SIMD
        least = -(-least * program.threads // (target.lanes * _SIMDS_IN_A_COMPUTE_UNIT))
    return f"{program.threads}, {least}" if least else f"{program.threads}"


def _needs(program: Program) -> dict[str, tuple[int, Span]]:
    needs: dict[str, tuple[int, Span]] = {}
    for op in ops_in(program.body):
        if sm := least_sm(op):
            needs.setdefault(op.name, (sm, op.span))
    return needs


def emit(
    written: Program,
    program: Program,
    target: Target,
    layouts: Mapping[Array, Layout],
    flat_grid: bool,
) -> EmittedKernel:
    """`program` is what `for_hardware` made of `written`."""
    program, names = for_layouts(program, layouts), Names()
    entry = names.fresh(f"{program.name}_kernel")
    parameters = Parameters(program, names)
    body = Printer(program, parameters, names, flat_grid).lines
    slots, declared = parameters.signature()
    shared, shared_bytes = parameters.shared_memory()
    lines = [
        f'extern "C" __global__ void __launch_bounds__({_launch_bounds(program, target)}) {entry}(',
        "    " + ",\n    ".join(declared) + ") {",
        *(f"  {line}" for line in (*parameters.tables(), *shared, *parameters.local_arrays())),
        *body,
        "}",
    ]
    return EmittedKernel(
        _title(written, program.threads, shared_bytes, flat_grid),
        "\n".join(lines),
        entry,
        target.language,
        program.width,
        _options(target.language, program.fast_math),
        slots,
        program.threads,
        shared_bytes,
        _needs(program),
    )
