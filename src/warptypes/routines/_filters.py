"""`compare`, `compact` and `select`."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

import numpy as np

import warptypes as wt
from warptypes import Block, Buffer, PerLane, Uniform, Warp, bool_, i32, u8, u64

from .._core.errors import user_facing
from .._core.scalars import BOOL, I32, U8, U64, name_of
from ._comparison import OPERATORS, Comparison, Operator, beside, comparison, logical_dtype, stored
from ._place import Array, Place, RoutineError, dtype_of, pieces
from ._prefix import LEVELS, sum_before_team, tree_shape
from ._tiles import TEAM, TEAMS, T, Tiling, first_index, load_tile, store_tile, tiling_for

_COPY_BELOW = 1 / 8  # a result with a smaller share of its buffer is copied out, to free the rest


def _holds(a: PerLane[Any], op: str, b: PerLane[Any], logical: bool) -> Any:
    return OPERATORS[op](a != 0, b != 0) if logical else OPERATORS[op](a, b)


@wt.device
def _test_tile(
    block: Block,
    rows: list[tuple[PerLane[T], ...]],
    op: str,
    other: Buffer[T] | Uniform[T],
    logical: bool,
    tiling: Tiling,
) -> list[list[PerLane[bool_]]]:
    if isinstance(other, Buffer):
        others = load_tile(block, other, block.index, tiling, other.dtype.type(0))
    else:
        others = [(other,) * tiling.vector] * tiling.rows
    return [
        [_holds(a, op, b, logical) for a, b in zip(ours, theirs, strict=True)]
        for ours, theirs in zip(rows, others, strict=True)
    ]


@wt.kernel
def compare_tiles(
    warp: Warp,
    mask: Buffer[u8],
    keys: Buffer[T],
    op: str,
    other: Buffer[T] | Uniform[T],
    logical: bool,
) -> None:
    block, tiling = warp.block, tiling_for(keys.dtype)
    if block.index >= wt.ceil_div(keys.size, tiling.size):
        return
    rows = load_tile(block, keys, block.index, tiling, keys.dtype.type(0))
    passed = _test_tile(block, rows, op, other, logical, tiling)
    store_tile(block, mask, block.index, tiling, [[p.astype(u8) for p in row] for row in passed])


@wt.kernel
def select_tiles(
    warp: Warp,
    x: Buffer[Any],
    out: Buffer[Any],
    count: Buffer[i32],
    tree: Buffer[u64],
    keys: Buffer[T],
    op: str,
    other: Buffer[T] | Uniform[T],
    logical: bool,
) -> None:
    block, team, tiling = warp.block, warp.tile(TEAM), tiling_for(x.dtype, keys.dtype)
    tiles = wt.ceil_div(x.size, tiling.size)
    if block.index >= tiles:
        return
    rows = load_tile(block, x, block.index, tiling, x.dtype.type(0))
    tested = rows if keys is x else load_tile(block, keys, block.index, tiling, keys.dtype.type(0))
    passed = _test_tile(block, tested, op, other, logical, tiling)

    # Each team closes its gaps in shared memory, so that its stores to `out` are coalesced.
    staged = block.shared(x.dtype, TEAMS * TEAM * tiling.items)
    ours = block.thread // TEAM * (TEAM * tiling.items)
    left, kept = x.size - first_index(block, block.index, tiling), PerLane(0)
    for row, vector in enumerate(rows):
        keep = [p & (tiling.step(row) + k < left) for k, p in enumerate(passed[row])]
        ranks = [PerLane(0), *accumulate([p.astype(i32) for p in keep])]
        through = team.inclusive_sum(ranks[-1])
        start = ours + kept + through - ranks[-1]
        for k, value in enumerate(vector):
            if keep[k]:
                staged[start + ranks[k]] = value
        kept += team.broadcast(through, TEAM - 1)

    before = sum_before_team(warp, tree, LEVELS, block.index, kept, i32(0))
    for i in wt.range(team.lane, kept, TEAM):
        out[before + i] = staged[ours + i]
    if block.index == tiles - 1 and block.thread == block.threads - 1:
        count[0] = before + kept


def _keep(place: Place, x: Array, test: Comparison) -> Array:
    values, kept = stored(x), 0
    out, count = place.empty(values.size, dtype_of(values)), place.empty(1, I32)
    for piece in pieces(values.size):
        part = values[piece]
        tiles = -(-part.size // tiling_for(values.dtype, test.keys.dtype).size)
        tree = place.zeros(tree_shape(tiles, I32), U64)
        launch = place.launch(select_tiles, tiles)
        launch(part, out[kept : kept + part.size], count, tree, *test.arguments(piece))
        kept += count.item()
    result = out[:kept].view(dtype_of(x))
    return result.copy() if kept < _COPY_BELOW * out.size else result


@user_facing
def compare(
    x: Array, op: Operator, other: Any, *, kind: str | None = None, width: int | None = None
) -> Array:
    """The bool mask of `x op other`, as NumPy gives it. `other` is a number, or has x's shape.

    `kind` says what the column holds: one of `wire.scalar(x.dtype).columns`.
    """
    with Place(width) as place:
        array = place.take(x, "x")
        test, mask = comparison(place, array, op, other, kind), place.empty(array.size, U8)
        for piece in pieces(array.size):
            tiles = -(-(piece.stop - piece.start) // tiling_for(test.keys.dtype).size)
            place.launch(compare_tiles, tiles)(mask[piece], *test.arguments(piece))
        return mask.view(BOOL).reshape(array.shape)


@user_facing
def compact(x: Array, mask: Array, *, kind: str | None = None, width: int | None = None) -> Array:
    """`x[mask]`: the elements where the mask, of bools or bytes, is not zero, in their order."""
    with Place(width) as place:
        array = place.take(x, "x")
        logical_dtype(array, kind)
        flags = beside(place, array, mask, "mask")
        if flags.size and flags.dtype not in (BOOL, U8):
            raise RoutineError(
                f"`mask` must hold bool_ or u8, but holds {name_of(flags.dtype)}",
                "pass `mask != 0`",
            )
        return _keep(place, array, Comparison(stored(flags), "!=", np.uint8(0), False))


@user_facing
def select(
    x: Array, op: Operator, other: Any, *, kind: str | None = None, width: int | None = None
) -> Array:
    """`compact(x, compare(x, op, other))` in one pass, with no mask in memory."""
    with Place(width) as place:
        array = place.take(x, "x")
        return _keep(place, array, comparison(place, array, op, other, kind))
