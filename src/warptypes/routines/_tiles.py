"""How a block reads and writes its stretch of an array.

A block's tile is split among subwarps of 32 lanes, whatever the warp's width, so that floats are
added in one order everywhere. A subwarp's share is a few rows. In a row each lane has one vector of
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
SUBWARP = 32
SUBWARPS = THREADS // SUBWARP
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
        return row * SUBWARP * self.vector


def tiling_for(*dtypes: np.dtype[Any], held_as: np.dtype[Any] | None = None) -> Tiling:
    """For arrays that are read side by side, and whose elements may then be widened."""
    itemsize = max(dtype.itemsize for dtype in dtypes)
    vector = VECTOR_BYTES // itemsize
    items = min(_MOST_ITEMS, _MOST_BYTES // (itemsize if held_as is None else held_as.itemsize))
    return Tiling(vector, items // vector)


@wt.device
def first_index(block: Block, tile: Uniform[i32], tiling: Tiling) -> PerLane[i32]:
    """Where this thread's first vector starts."""
    subwarp, lane = block.thread // SUBWARP, block.thread % SUBWARP
    return tile * tiling.size + subwarp * (SUBWARP * tiling.items) + lane * tiling.vector


@wt.device
def load_rows(
    x: Buffer[T], first: PerLane[i32], tiling: Tiling, whole: bool, filler: T | None = None
) -> list[tuple[PerLane[T], ...]]:
    """This thread's vector of each row. Past the end of a tile that is not `whole` is `filler`.

    Callers branch on `whole` and reduce the rows inside each branch. Elements that are still live
    where the branches join take a register each, however narrow they are.
    """
    starts = [first + tiling.step(row) for row in range(tiling.rows)]
    if whole:
        return [x.load_vector(i, tiling.vector) for i in starts]
    other, left = x.dtype.type(0) if filler is None else filler, x.size - first
    return [
        tuple(
            [
                x.load(i + k, where=tiling.step(row) + k < left, other=other)
                for k in range(tiling.vector)
            ]
        )
        for row, i in enumerate(starts)
    ]


@wt.device
def store_rows(
    out: Buffer[T],
    first: PerLane[i32],
    tiling: Tiling,
    whole: bool,
    rows: Sequence[Sequence[PerLane[T]]],
) -> None:
    """Store this thread's vector of each row, as far as the array goes."""
    for row, vector in enumerate(rows):
        if whole:
            out.store_vector(first + tiling.step(row), vector)
        else:
            for k, value in enumerate(vector):
                if tiling.step(row) + k < out.size - first:
                    out[first + (tiling.step(row) + k)] = value
