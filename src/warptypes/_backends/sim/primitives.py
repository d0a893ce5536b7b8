"""The NumPy meaning of the primitive collectives. Inactive lanes take part, and are ignored."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from ..._core.scalars import is_float
from ..._ir.nodes import Op
from ..._ir.operations import COMBINERS
from .chunk import Values
from .elementwise import by_name

_INTEGER_REDUCTIONS = {
    "sum": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "bit_and": np.bitwise_and,
    "bit_or": np.bitwise_or,
    "bit_xor": np.bitwise_xor,
}


def _take(x: Values, places: Values) -> Values:
    return x.ravel().take(places)


class Tiles:
    """A warp of `width` lanes, cut into runs of `size`."""

    def __init__(self, size: int, width: int) -> None:
        self._size, self._width = size, width
        self._lane = np.arange(width, dtype=np.int32).reshape(1, 1, width)
        self._rank = self._lane & size - 1
        self._start = self._lane - self._rank

    def _widen(self, x: Values) -> Values:
        return x if x.shape[2] == self._width else x.repeat(self._width, axis=2)

    def _own_bits(self, mask: Values) -> Values:
        if self._size == self._width:
            return mask
        return mask >> self._start.astype(np.uint64) & (1 << self._size) - 1

    def _pack(self, p: Values) -> Values:
        if self._width < 8:  # each warp needs a byte to itself
            return np.packbits(p, axis=-1, bitorder="little").astype(np.uint64)
        packed = np.packbits(p.reshape(-1), bitorder="little").view(f"<u{self._width // 8}")
        return packed.astype(np.uint64)

    def ballot(self, p: Values) -> Values:
        return self._own_bits(self._pack(self._widen(p)).reshape(*p.shape[:2], 1))

    def match_any(self, x: Values) -> Values:
        x = self._widen(x)
        return self._own_bits(self._pack(x[..., None] == x[:, :, None, :]).reshape(x.shape))

    def reduce(self, name: str, x: Values) -> Values:
        tiles = self._widen(x).reshape(-1, self._size)
        if not is_float(x.dtype):
            totals = _INTEGER_REDUCTIONS[name].reduce(tiles, axis=1, dtype=x.dtype)
        else:  # the butterfly's order; lanes go first so that each step is one long loop
            totals, combine = tiles.T.copy(), by_name(COMBINERS[name])
            while half := len(totals) // 2:
                totals = combine(totals[:half], totals[half:])
        result: Values = totals.reshape(*x.shape[:2], -1)
        return result if self._size == self._width else result.repeat(self._size, axis=2)

    def inclusive_sum(self, x: Values) -> Values:
        x = self._widen(x)
        tiles = x.reshape(-1, self._size)
        if not is_float(x.dtype):
            return tiles.cumsum(axis=1, dtype=x.dtype).reshape(x.shape)
        sums = tiles.T.copy()
        for step in range(self._size.bit_length() - 1):
            sums[1 << step :] = sums[1 << step :] + sums[: -(1 << step)]
        return sums.T.reshape(x.shape)

    def _gather(self, x: Values, source: Values) -> Values:
        if x.shape[2] == 1:
            return x
        if source.shape[:2] == (1, 1):
            return x.take(source.reshape(-1), axis=2)
        rows = np.arange(0, x.size, self._width).reshape(*x.shape[:2], 1)
        return _take(x, rows + source)

    def shuffle(self, x: Values, lane: Values) -> Values:
        lane = lane & self._size - 1
        return self._gather(x, lane if self._size == self._width else self._start + lane)

    def _from_rank(self, x: Values, rank: Values) -> Values:
        inside = rank.view(np.uint32) < self._size
        return self._gather(x, np.where(inside, self._start + rank, self._lane))

    def shuffle_up(self, x: Values, distance: Values) -> Values:
        return self._from_rank(x, self._rank - distance)

    def shuffle_down(self, x: Values, distance: Values) -> Values:
        return self._from_rank(x, self._rank + distance)

    def shuffle_xor(self, x: Values, mask: Values) -> Values:
        return self._gather(x, self._lane ^ mask & self._size - 1)


tiles_of = cache(Tiles)


def _from_warp(x: Values, lane: Values, warp: Values) -> Values:
    blocks, warps, lanes = x.shape
    rows = warp % warps
    if blocks > 1:
        rows = rows + np.arange(0, blocks * warps, warps).reshape(-1, 1, 1)
    return _take(x, rows * lanes + lane[:, :1, :1] % lanes)


def function_of(op: Op, width: int) -> Callable[..., Values]:
    if op.name == "from_warp":
        return _from_warp
    tiles = tiles_of(op.attrs["size"], width)
    return partial(tiles.reduce, op.name) if op.name in COMBINERS else getattr(tiles, op.name)
