"""The scopes above the warp. They exist only inside kernels."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.lanes import WarpId
from .._core.scalars import I32, i32
from .._core.scopes import BLOCK, WARP
from . import allocation, custom
from .apply import Payload, apply, constant_of
from .buffer import Buffer
from .collectives import UniformScope
from .context import in_kernel
from .functions import minimum
from .values import PerLane, Uniform

if TYPE_CHECKING:
    from .signatures import T


def identity(name: str, scope: int = BLOCK, **attrs: Any) -> Payload:
    in_kernel("a block, a grid, or a warp's place in them,")
    return apply(name, (), (I32,), scope=scope, **attrs)[0]


def _xyz(name: str) -> tuple[Uniform[i32], Uniform[i32], Uniform[i32]]:
    x, y, z = (Uniform[i32]._of(identity(name, axis=axis)) for axis in range(3))
    return x, y, z


@dataclass(frozen=True, repr=False)
class Block(UniformScope):
    """The threads that share memory and barriers: `warp.block`.

    It exists only inside a kernel. Its collectives cover all its threads, in the order of `thread`,
    and bring their own shared memory and barriers. A result that all threads share is a `Uniform`.

    >>> @wt.kernel
    ... def totals(warp, out):
    ...     out[warp.block.index] = warp.block.sum(warp.grid.thread)
    >>> out = np.zeros(2, i32)
    >>> totals[2, 100](out)
    >>> print(out)
    [ 4950 14950]
    """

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
        """How many warps a block has. The last may be partial."""
        return -(-self.threads // self._warp_width)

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
        """Make an array that this block's threads share. It holds garbage until it is written.

        The shape must be known when compiling. Call `sync()` between one thread's store and another
        thread's load.
        """
        return allocation.shared(dtype, shape)

    def _reduce(self, running: custom.Operands, what: str) -> None:
        """First within each warp, and then across the warps' results in the first warp."""
        thread, width = self.thread, self._warp_width
        running.fold(
            WARP,
            width,
            min(width, self.threads),
            thread,
            self.threads if self.threads % width else None,
        )
        totals, warps = running.values, self.warps
        combined: list[PerLane[Any]] = []
        for first in range(0, warps if warps > 1 else 0, width):
            count = min(width, warps - first)
            source = (minimum(thread, count - 1) + first)._payload
            running.values = [
                PerLane._of(
                    apply(
                        "from_warp",
                        [v._payload, constant_of(0, I32), source],
                        (v.dtype,),
                        scope=BLOCK,
                        what=what,
                    )[0]
                )
                for v in totals
            ]
            running.fold(WARP, width, count, thread, count)
            if combined:
                running.combine(thread == 0, combined, running.values)
            combined = running.values

    def __repr__(self) -> str:
        return f"<Block of {self.threads} threads>"


@dataclass(frozen=True, repr=False)
class Grid:
    """All the threads of a launch: `warp.grid`. It has ids, and no collectives.

    >>> @wt.kernel
    ... def number(warp, out):
    ...     out[warp.grid.thread] = 10 * warp.block.index + warp.block.thread
    >>> out = np.zeros(6, i32)
    >>> number[2, 3](out)
    >>> print(out)
    [ 0  1  2 10 11 12]
    """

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
    def thread_xyz(self) -> tuple[PerLane[i32], PerLane[i32], PerLane[i32]]:
        """This thread's place along each axis of the launch."""
        block = self._block
        x, y, z = (
            index * extent + thread
            for index, extent, thread in zip(
                block.index_xyz, block.threads_xyz, block.thread_xyz, strict=True
            )
        )
        return x, y, z

    @property
    def threads_xyz(self) -> tuple[Uniform[i32], Uniform[i32], Uniform[i32]]:
        """How many threads the launch has along each axis."""
        x, y, z = (
            n * extent for n, extent in zip(self.blocks_xyz, self._block.threads_xyz, strict=True)
        )
        return x, y, z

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
