"""`compare`, `compact` and `select`."""

from __future__ import annotations

from typing import Any

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Tile, Uniform, Warp, bool_, i32, u8, u32, u64

from .._core.errors import user_facing
from .._core.scalars import BOOL, I32, U8, U64, DType, name_of
from ._comparison import (
    OPERATORS,
    Condition,
    Operator,
    Relation,
    beside,
    condition_for,
    logical_dtype,
    stored,
)
from ._place import Array, Place, RoutineError, dtype_of, pieces
from ._prefix import LEVELS, sum_before_subwarp, tree_shape
from ._tiles import SUBWARP, SUBWARPS, Tiling, first_index, load_rows, store_rows, tiling_for

_COPY_BELOW = 1 / 8  # a result with a smaller share of its buffer is copied out, to free the rest

Rows = list[tuple[PerLane[Any], ...]]


def _tiling(*arguments: Any) -> Tiling:
    return tiling_for(*[a.dtype for a in arguments if not isinstance(a, np.generic | Uniform)])


def _holds(key: PerLane[Any], other: PerLane[Any] | Uniform[Any], relation: Relation) -> Any:
    a = key.astype(relation.keys_mean).astype(relation.common)
    b = other.astype(relation.other_means).astype(relation.common)
    return OPERATORS[relation.op](a, b)


@wt.device
def _test_rows(
    rows: Rows,
    other: Buffer[Any] | Uniform[Any],
    relation: Relation,
    first: PerLane[i32],
    tiling: Tiling,
    whole: bool,
) -> list[list[PerLane[bool_]]]:
    if isinstance(other, Buffer):
        others = load_rows(other, first, tiling, whole)
    else:
        others = [(other,) * tiling.vector] * tiling.rows
    return [
        [_holds(a, b, relation) for a, b in zip(ours, theirs, strict=True)]
        for ours, theirs in zip(rows, others, strict=True)
    ]


@wt.kernel
def compare_tiles(
    warp: Warp,
    mask: Buffer[u8],
    keys: Buffer[Any],
    other: Buffer[Any] | Uniform[Any],
    relation: Relation,
) -> None:
    wt.require(
        mask.size >= keys.size and (not isinstance(other, Buffer) or other.size >= keys.size)
    )
    block, tiling = warp.block, _tiling(keys, other)
    if block.index >= wt.ceil_div(keys.size, tiling.size):
        return
    first = first_index(block, block.index, tiling)

    def compare_tile(whole: bool) -> None:
        rows = load_rows(keys, first, tiling, whole)
        passed = _test_rows(rows, other, relation, first, tiling, whole)
        store_rows(mask, first, tiling, whole, [[p.astype(u8) for p in row] for row in passed])

    if block.index < keys.size // tiling.size:
        compare_tile(whole=True)
    else:
        compare_tile(whole=False)


def _as_bits(rows: list[list[PerLane[bool_]]]) -> PerLane[u32]:
    word = PerLane(u32(0))
    for n, passes in enumerate([passes for row in rows for passes in row]):
        word |= wt.where(passes, u32(1 << n), u32(0))
    return word


@wt.device
def _count_rows(
    subwarp: Tile, keep: PerLane[u32], tiling: Tiling
) -> list[tuple[PerLane[i32], PerLane[i32]]]:
    """For each row, how many elements the lower lanes keep, and how many the whole subwarp does.

    Several rows' counts share a word, so one scan does for them all.
    """
    bits = 8 if SUBWARP * tiling.vector < 2**8 else 16
    per_word, row_mask = 32 // bits, 2**tiling.vector - 1
    found: list[tuple[PerLane[i32], PerLane[i32]]] = []
    for start in range(0, tiling.rows, per_word):
        rows = range(start, min(start + per_word, tiling.rows))
        word = PerLane(u32(0))
        for row in rows:
            count = wt.popcount(keep & row_mask << row * tiling.vector)
            word += count.astype(u32) << (row - start) * bits
        through = subwarp.inclusive_sum(word)
        lower, total = through - word, subwarp.broadcast(through, SUBWARP - 1)
        for row in rows:
            a, b = [(w >> (row - start) * bits & 2**bits - 1).astype(i32) for w in (lower, total)]
            found = [*found, (a, b)]
    return found


@wt.kernel
def select_tiles(
    warp: Warp,
    x: Buffer[Any],
    out: Buffer[Any],
    count: Buffer[i32],
    tree: Buffer[u64],
    keys: Buffer[Any],
    other: Buffer[Any] | Uniform[Any],
    relation: Relation,
) -> None:
    block, subwarp, tiling = warp.block, warp.tile(SUBWARP), _tiling(x, keys, other)
    tiles = wt.ceil_div(x.size, tiling.size)
    wt.require(keys.size >= x.size and (not isinstance(other, Buffer) or other.size >= x.size))
    wt.require(out.size >= x.size and count.size >= 1)
    wt.require(tree.shape[0] >= LEVELS and tree.shape[1] >= 1 and tree.shape[2] >= tiles)
    if block.index >= tiles:
        return
    # Each subwarp closes its gaps in shared memory, so that its stores to `out` are coalesced.
    staged = block.shared(x.dtype, SUBWARPS * SUBWARP * tiling.items)
    ours, kept = block.thread // SUBWARP * (SUBWARP * tiling.items), PerLane(0)
    if block.index < x.size // tiling.size:
        first = first_index(block, block.index, tiling)
        rows = load_rows(x, first, tiling, whole=True)
        tested = rows if keys is x else load_rows(keys, first, tiling, whole=True)
        keep = _as_bits(_test_rows(tested, other, relation, first, tiling, whole=True))
        for row, (lower, total) in enumerate(_count_rows(subwarp, keep, tiling)):
            slot = ours + kept + lower
            for k, value in enumerate(rows[row]):
                if keep & 1 << row * tiling.vector + k != 0:
                    staged[slot] = value
                    slot += 1
            kept += total
    else:  # an element a lane, so that the last tile does not set the number of registers
        for step in wt.range(tiling.items, unroll=1):
            i, passes = (
                block.index * tiling.size + ours + step * SUBWARP + subwarp.lane,
                PerLane(False),
            )
            if i < x.size:
                passes = _holds(keys[i], other[i] if isinstance(other, Buffer) else other, relation)
            through = subwarp.inclusive_sum(passes.astype(i32))
            if passes:
                staged[ours + kept + through - 1] = x[i]
            kept += subwarp.broadcast(through, SUBWARP - 1)

    before = sum_before_subwarp(warp, tree, LEVELS, block.index, kept, i32(0))
    for i in wt.range(subwarp.lane, kept, SUBWARP):
        out[before + i] = staged[ours + i]
    if block.index == tiles - 1 and block.thread == block.threads - 1:
        count[0] = before + kept


def _keep(place: Place, values: Array, condition: Condition, dtype: DType) -> Array:
    out, count, kept = place.empty(values.size, dtype_of(values)), place.empty(1, I32), 0
    tile = _tiling(values, condition.keys, condition.other).size
    for piece in pieces(values.size):
        part = values[piece]
        tiles = -(-part.size // tile)
        tree = place.zeros(tree_shape(tiles, I32), U64)
        launch = place.launch(select_tiles, tiles)
        launch(part, out[kept : kept + part.size], count, tree, *condition.arguments(piece))
        kept += count.item()
    if kept < _COPY_BELOW * out.size:
        return place.copy(out[:kept], dtype)
    return out[:kept].view(dtype)


@user_facing
def compare(
    x: Array, op: Operator, other: Any, *, kind: str | None = None, width: int | None = None
) -> Array:
    """The bool mask of `x op other`, as NumPy gives it. `other` is a number, or has x's shape.

    `kind` says what the column holds: one of `wire.scalar(x.dtype).columns`.
    """
    with Place(width) as place:
        array = place.take(x, "x")
        condition, mask = condition_for(place, array, op, other, kind), place.empty(array.size, U8)
        tile = _tiling(condition.keys, condition.other).size
        for piece in pieces(array.size):
            tiles = -(-(piece.stop - piece.start) // tile)
            place.launch(compare_tiles, tiles)(mask[piece], *condition.arguments(piece))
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
        condition = Condition(stored(flags), np.uint8(0), Relation("!=", U8, U8, U8))
        return _keep(place, stored(array), condition, dtype_of(array))


@user_facing
def select(
    x: Array, op: Operator, other: Any, *, kind: str | None = None, width: int | None = None
) -> Array:
    """`compact(x, compare(x, op, other))` in one pass, with no mask in memory."""
    with Place(width) as place:
        array = place.take(x, "x")
        condition = condition_for(place, array, op, other, kind)
        return _keep(place, condition.keys, condition, dtype_of(array))
