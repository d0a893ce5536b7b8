"""The scopes above the warp. They exist only inside kernels."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.errors import Code
from .._core.lanes import WarpId
from .._core.scalars import I32, i32
from .._core.scopes import BLOCK, WARP
from .._ir.nodes import Array, Space
from .apply import Payload, apply
from .buffer import Buffer
from .collectives import UniformScope
from .context import compile_error, in_kernel
from .operands import describe, dtype_from
from .values import PerLane, Uniform

if TYPE_CHECKING:
    from .signatures import T

MAX_SHARED_BYTES = 226 * 1024


def identity(name: str, scope: int = BLOCK, **attrs: Any) -> Payload:
    in_kernel("a block, a grid, or a warp's place in them,")
    return apply(name, (), (I32,), scope=scope, **attrs)[0]


def _xyz(name: str) -> tuple[Uniform[i32], Uniform[i32], Uniform[i32]]:
    x, y, z = (Uniform[i32]._of(identity(name, axis=axis)) for axis in range(3))
    return x, y, z


@dataclass(frozen=True, repr=False)
class Block(UniformScope):
    """The threads that share memory and barriers: `warp.block`."""

    _warp_width: int
    _xyz: tuple[int, int, int]
    _noun = "block"
    _scope = BLOCK

    @property
    def _limit(self) -> int:
        return self.threads

    @property
    def thread(self) -> PerLane[i32]:
        """This thread's number in the block; x counts fastest."""
        return PerLane._of(identity("thread"))

    @property
    def threads(self) -> int:
        """How many threads a block has."""
        return math.prod(self._xyz)

    @property
    def warps(self) -> int:
        """How many warps a block has."""
        return self.threads // self._warp_width

    @property
    def index(self) -> Uniform[i32]:
        """This block's number in the grid; x counts fastest."""
        return Uniform._of(identity("block"))

    @property
    def thread_xyz(self) -> tuple[PerLane[i32], PerLane[i32], PerLane[i32]]:
        """This thread's place along each axis of the block."""

        def along(axis: int) -> PerLane[i32]:
            extent, step = self._xyz[axis], math.prod(self._xyz[:axis])
            if extent == 1:
                return PerLane(0)
            place = self.thread if step == 1 else self.thread // step
            return place if step * extent == self.threads else place % extent

        return along(0), along(1), along(2)

    @property
    def threads_xyz(self) -> tuple[int, int, int]:
        """The block's extents."""
        return self._xyz

    @property
    def index_xyz(self) -> tuple[Uniform[i32], Uniform[i32], Uniform[i32]]:
        """This block's place along each axis of the grid."""
        return _xyz("block_along")

    def shared(self, dtype: type[T] | np.dtype[T], shape: int | tuple[int, ...]) -> Buffer[T]:
        """Memory that this block's threads share. It holds garbage until it is written."""
        context = in_kernel("shared memory")
        extents = shape if isinstance(shape, tuple | list) else (shape,)
        if isinstance(dtype, int | tuple):
            raise compile_error(
                Code.TYPE, "`shared` takes the dtype first", "write `shared(f32, shape)`"
            )
        for extent in extents:
            if not isinstance(extent, int | np.integer):
                raise compile_error(
                    Code.TYPE,
                    "the shape of shared memory must be known when compiling, but has "
                    f"{describe(extent)}",
                    "use plain ints, such as `warp.block.threads` or a parameter annotated `int`",
                )
            if extent < 1:
                raise compile_error(
                    Code.RANGE,
                    f"shared memory cannot have an extent of {extent}",
                    "make it at least 1",
                )
        array = Array(
            "shared", dtype_from(dtype), len(extents), Space.SHARED, tuple(map(int, extents))
        )
        context.shared_bytes += array.nbytes
        if context.shared_bytes > MAX_SHARED_BYTES:
            raise compile_error(
                Code.RANGE,
                f"this makes {context.shared_bytes} bytes of shared memory; the most is "
                f"{MAX_SHARED_BYTES}",
                "make it smaller, or allocate it once outside helpers and unrolled loops",
            )
        return Buffer._of(array)

    def __repr__(self) -> str:
        return f"<Block of {self.threads} threads>"


@dataclass(frozen=True, repr=False)
class Grid:
    """All the threads of a launch: `warp.grid`. It has ids, and no collectives."""

    _block: Block

    @property
    def thread(self) -> PerLane[i32]:
        """This thread's number in the launch."""
        return PerLane._of(identity("grid_thread"))

    @property
    def threads(self) -> Uniform[i32]:
        """How many threads the launch has."""
        return self.blocks * self._block.threads

    @property
    def warp(self) -> Uniform[i32]:
        """This warp's number in the launch."""
        number = self._block.index * self._block.warps + Uniform[i32]._of(identity("warp", WARP))
        return Uniform._of(number._payload, names=WarpId)

    @property
    def warps(self) -> Uniform[i32]:
        """How many warps the launch has."""
        return self.blocks * self._block.warps

    @property
    def blocks(self) -> Uniform[i32]:
        """How many blocks the launch has."""
        return Uniform._of(identity("blocks"))

    @property
    def blocks_xyz(self) -> tuple[Uniform[i32], Uniform[i32], Uniform[i32]]:
        """The grid's extents, in blocks."""
        return _xyz("blocks_along")

    def __repr__(self) -> str:
        return "<Grid>"
