"""How a block reads and writes its stretch of an array.

A block's tile is split among teams of 32 lanes, whatever the warp's width, so that floats are added
in one order everywhere. A team's share is a few rows. In a row each lane has one vector of
neighbours, and the lanes' vectors lie side by side, so every access is wide and coalesced.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

import warptypes as wt
from warptypes import Block, Buffer, PerLane, Uniform, i32

T = TypeVar("T", bound=wt.Scalar)

THREADS = 256
TEAM = 32
TEAMS = THREADS // TEAM
VECTOR_BYTES = 16
_MOST_ITEMS = 32
_MOST_BYTES = 128  # of one array, in a thread's registers


class Tiling(NamedTuple):
    vector: int
    rows: int

    @property
    def items(self) -> int:
        """Elements a thread."""
        return self.vector * self.rows

    @property
    def size(self) -> int:
        """Elements a tile: a power of two, so no index in the last tile passes 2**31 - 1."""
        return self.items * THREADS

    def step(self, row: int) -> int:
        """How far a thread's vector in this row is from its first."""
        return row * TEAM * self.vector


def tiling_for(*dtypes: np.dtype[Any], held_as: np.dtype[Any] | None = None) -> Tiling:
    """For arrays that are read side by side, and whose elements may then be widened."""
    itemsize = max(dtype.itemsize for dtype in dtypes)
    vector = VECTOR_BYTES // itemsize
    items = min(_MOST_ITEMS, _MOST_BYTES // (itemsize if held_as is None else held_as.itemsize))
    return Tiling(vector, items // vector)


@wt.device
def first_index(block: Block, tile: Uniform[i32], tiling: Tiling) -> PerLane[i32]:
    """Where this thread's first vector starts."""
    team, lane = block.thread // TEAM, block.thread % TEAM
    return tile * tiling.size + team * (TEAM * tiling.items) + lane * tiling.vector


@wt.device
def load_tile(
    block: Block, x: Buffer[T], tile: Uniform[i32], tiling: Tiling, filler: T
) -> list[tuple[PerLane[T], ...]]:
    """This thread's vector of each row, with `filler` past the array's end."""
    first = first_index(block, tile, tiling)
    starts = [first + tiling.step(row) for row in range(tiling.rows)]
    if tile < x.size // tiling.size:
        return [x.load_vector(i, tiling.vector) for i in starts]
    return [
        tuple([x.load(i + k, where=i < x.size - k, other=filler) for k in range(tiling.vector)])
        for i in starts
    ]


@wt.device
def store_tile(
    block: Block,
    out: Buffer[T],
    tile: Uniform[i32],
    tiling: Tiling,
    rows: Sequence[Sequence[PerLane[T]]],
) -> None:
    """The reverse of `load_tile`."""
    first = first_index(block, tile, tiling)
    if tile < out.size // tiling.size:
        for row, vector in enumerate(rows):
            out.store_vector(first + tiling.step(row), vector)
    else:
        for row, vector in enumerate(rows):
            for k, value in enumerate(vector):
                i = first + (tiling.step(row) + k)
                if i < out.size:
                    out[i] = value
