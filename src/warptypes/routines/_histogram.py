"""`byte_histogram`, and its body as a helper for other kernels."""

from __future__ import annotations

import operator
from mmap import mmap
from typing import TypeVar

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp, i32, u8, u32

from .._core.errors import user_facing
from .._core.scalars import U8, U32, name_of
from ._place import Array, Place, RoutineError, dtype_of, pieces
from ._tiles import VECTOR_BYTES

Word = TypeVar("Word", bound=u8 | u32)

BINS = 256
_BANKS = 32
_MOST_COUNTED = 2**32 - 1
_LEAST_A_BLOCK = 2**15  # elements, to repay clearing and summing the block's bins
_MOST_BLOCKS = 4096


@wt.device
def count_bytes(warp: Warp, x: Buffer[Word], count: Uniform[i32] | int, bins: Buffer[u32]) -> None:
    """Add the low bytes of the first `count` elements of `x` to 256 `bins`.

    Every thread of the launch calls it, and they share the work whatever their number. `count` is
    cut to `x.size`. It takes 32 KiB of shared memory.
    """
    block, grid = warp.block, warp.grid
    # A column for each bank of shared memory, so lanes never collide, even on one repeated byte.
    private, column = block.shared(u32, (BINS, _BANKS)), warp.lane % _BANKS
    for quad in wt.range(block.thread, BINS * _BANKS // 4, block.threads):
        private.store_vector((quad // (_BANKS // 4), quad % (_BANKS // 4) * 4), [0, 0, 0, 0])
    block.sync()

    # Each iteration takes one vector from each half, to keep two loads in flight.
    limit, n = wt.maximum(wt.minimum(x.size, count), 0), VECTOR_BYTES // x.dtype.itemsize
    half = limit // (2 * n)
    for v in wt.range(grid.thread, half, grid.threads):
        for value in (*x.load_vector(v * n, n), *x.load_vector((half + v) * n, n)):
            private.atomic_add((value.astype(u8), column), 1)
    if grid.thread < limit % (2 * n):
        private.atomic_add((x[2 * n * half + grid.thread].astype(u8), column), 1)
    block.sync()

    for byte in wt.range(block.thread, BINS, block.threads):
        total = PerLane(u32(0))
        for k in wt.range(0, _BANKS, 4):
            a, b, c, d = private.load_vector((byte, (k + 4 * byte) % _BANKS), 4)
            total += a + b + c + d
        if total != 0:
            bins.atomic_add(byte, total)
    block.sync()  # a caller's loop may clear these bins next


@wt.kernel
def histogram(warp: Warp, x: Buffer[Word], bins: Buffer[u32]) -> None:
    wt.require(bins.size >= BINS)
    count_bytes(warp, x, x.size, bins)


def _checked_count(count: int | None, size: int) -> int:
    try:
        number = size if count is None else operator.index(count)
    except TypeError:
        raise RoutineError(f"count={count!r} is no whole number", "pass an int") from None
    if number > _MOST_COUNTED:
        raise RoutineError(
            f"{number} elements could overflow a u32 bin",
            "count fewer than 2**32 at a time, and add the results as u64",
        )
    if not 0 <= number <= size:
        raise RoutineError(f"count={number}, but `x` has {size} elements", f"pass 0 to {size}")
    return number


@user_facing
def byte_histogram(x: Array, count: int | None = None, *, width: int | None = None) -> Array:
    """256 u32 counts of `bytes`, of a u8 array, or of the low bytes of a u32 array.

    With `count`, only that many elements are read.
    """
    with Place(width) as place:
        array = place.take(np.frombuffer(x, U8) if isinstance(x, bytes | mmap) else x, "x")
        if dtype_of(array) not in (U8, U32):
            raise RoutineError(
                f"`x` must hold u8 or u32, but holds {name_of(array.dtype)}",
                "pass `x.view(np.uint8)` for every byte, or `x.astype(np.uint8)` for the low ones",
            )
        size = _checked_count(count, array.size)
        values, bins = array.reshape(-1), place.zeros(BINS, U32)
        for piece in pieces(size):
            blocks = min(-(-(piece.stop - piece.start) // _LEAST_A_BLOCK), _MOST_BLOCKS)
            place.launch(histogram, blocks)(values[piece], bins)
        return bins
