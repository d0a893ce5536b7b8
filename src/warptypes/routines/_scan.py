"""`scan`: running sums, with each element read once and written once."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp, i32, u64

from .._core.errors import user_facing
from .._core.scalars import BOOL, U64, DType
from .._passes.collectives import identity
from ._place import Array, Place, dtype_of, flat, pieces
from ._prefix import levels_for, sum_before_subwarp, tree_shape
from ._reduce import check_summable, widened
from ._tiles import SUBWARP, T, first_index, load_rows, store_rows, tiling_for


def _summed_as(dtype: DType) -> DType:
    return U64 if dtype == BOOL else widened(dtype)  # a count of bools must never wrap to false


@wt.kernel
def scan_tiles(
    warp: Warp,
    x: Buffer[T],
    out: Buffer[T],
    tree: Buffer[u64],
    tiles_done: Uniform[i32],
    levels: int,
    exclusive: bool,
) -> None:
    block, subwarp, wide = warp.block, warp.tile(SUBWARP), _summed_as(x.dtype)
    tiling = tiling_for(x.dtype, held_as=wide)
    tiles = wt.ceil_div(x.size, tiling.size)
    wt.require(
        out.size >= x.size and tree.shape[0] >= levels and 4 * tree.shape[1] >= wide.itemsize
    )
    wt.require(tiles_done >= 0 and tiles_done + tiles <= tree.shape[2] <= 2**30)
    if block.index >= tiles:
        return
    # -0.0 changes no sum, but an exclusive scan starts at +0.0.
    zero = wide.type(0) if exclusive else identity("sum", wide).value

    total = PerLane(zero)
    rows: list[list[PerLane[Any]]] = []
    first = first_index(block, block.index, tiling)
    if block.index < x.size // tiling.size:
        loaded = load_rows(x, first, tiling, whole=True)
    else:
        loaded = load_rows(x, first, tiling, whole=False)
    for vector in loaded:
        sums = list(accumulate([value.astype(wide) for value in vector]))
        through = subwarp.inclusive_sum(sums[-1])
        start = total + wt.where(subwarp.lane == 0, zero, subwarp.shuffle_up(through, 1))
        running = [start, *[start + value for value in sums]]
        rows = [*rows, running[:-1] if exclusive else running[1:]]
        total += subwarp.broadcast(through, SUBWARP - 1)

    before = sum_before_subwarp(warp, tree, levels, tiles_done + block.index, total, zero)
    results = [[(before + value).astype(out.dtype) for value in row] for row in rows]
    if block.index < x.size // tiling.size:
        store_rows(out, first, tiling, True, results)
    else:
        store_rows(out, first, tiling, False, results)


@user_facing
def scan(x: Array, exclusive: bool = False, *, width: int | None = None) -> Array:
    """Running sums in x's dtype, flattened as by `cumsum`. `exclusive` ones start at 0."""
    with Place(width) as place:
        values = flat(place.take(x, "x"))
        dtype = dtype_of(values)
        check_summable(dtype)
        wide = _summed_as(dtype)
        tile = tiling_for(dtype, held_as=wide).size
        tiles = -(-values.size // tile)
        levels = levels_for(tiles)
        out = place.empty(values.size, dtype)
        tree = place.zeros(tree_shape(tiles, wide, levels), U64)
        for piece in pieces(values.size):
            done = piece.start // tile
            launch = place.launch(scan_tiles, -(-piece.stop // tile) - done)
            launch(values[piece], out[piece], tree, done, levels, bool(exclusive))
        return out
