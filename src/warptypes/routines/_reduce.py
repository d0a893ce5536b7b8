"""`reduce`: each block folds a fixed span, and the blocks' results are folded the same way."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal

import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp, f16, i32, u8, u16

from .._core.errors import user_facing
from .._core.scalars import (
    BOOL,
    F8E4M3,
    F8E5M2,
    F32,
    I32,
    U32,
    DType,
    float_info,
    is_float,
    is_fp8,
    is_signed,
    name_of,
)
from .._passes.collectives import identity
from ._place import Array, Place, RoutineError, dtype_of, flat, pieces
from ._tiles import SUBWARP, SUBWARPS, first_index, load_rows, tiling_for

TILES_A_BLOCK = 4

_COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    "sum": operator.add,
    "min": wt.minimum,
    "max": wt.maximum,
}


def widened(dtype: DType) -> DType:
    """What narrow types are combined in. A narrow float is rounded once, at the end."""
    if dtype.itemsize >= 4:
        return dtype
    return F32 if is_float(dtype) else I32 if is_signed(dtype) else U32


def check_summable(dtype: DType) -> None:
    if is_fp8(dtype):
        raise RoutineError(
            f"a sum in {name_of(dtype)} would soon saturate, as that type is for storage",
            "convert the array to f32 or bf16 first",
        )


def _narrowed(value: PerLane[Any], dtype: DType) -> PerLane[Any]:
    if dtype == F8E5M2:  # it is the upper byte of an f16, and `astype` would saturate an infinity
        return (value.astype(f16).view(u16) >> 8).astype(u8).view(dtype)
    return value.astype(dtype)


def _neutral(op: str, dtype: DType) -> Any:
    if dtype == F8E4M3:  # which has no infinities
        return float_info(dtype).max if op == "min" else float_info(dtype).min
    return dtype.type(identity(op, widened(dtype) if is_float(dtype) else dtype).value)


def _pairwise(op: str, values: Sequence[PerLane[Any]]) -> Any:
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    return _COMBINE[op](_pairwise(op, values[:half]), _pairwise(op, values[half:]))


@wt.kernel
def reduce_spans(warp: Warp, x: Buffer[Any], out: Buffer[Any], op: str) -> None:
    block, subwarp = warp.block, warp.tile(SUBWARP)
    if block.index >= out.size:
        return
    tiling, wide = tiling_for(x.dtype), widened(x.dtype)
    neutral = _neutral(op, x.dtype)

    def fold(tile: Uniform[i32], whole: bool) -> Any:
        rows = load_rows(x, first_index(block, tile, tiling), tiling, whole, neutral)
        return _pairwise(op, [value.astype(wide) for row in rows for value in row])

    first, whole_tiles = block.index * TILES_A_BLOCK, x.size // tiling.size
    mine = PerLane(neutral).astype(wide)
    for tile in wt.range(first, wt.minimum(first + TILES_A_BLOCK, whole_tiles)):
        mine = _COMBINE[op](mine, fold(tile, whole=True))
    if whole_tiles < first + TILES_A_BLOCK and x.size % tiling.size != 0:
        mine = _COMBINE[op](mine, fold(whole_tiles, whole=False))

    ours = (
        subwarp.sum(mine)
        if op == "sum"
        else subwarp.min(mine)
        if op == "min"
        else subwarp.max(mine)
    )
    subwarps = block.shared(wide, SUBWARPS)
    if subwarp.lane == 0:
        subwarps[block.thread // SUBWARP] = ours
    block.sync()
    if block.thread == 0:
        out[block.index] = _narrowed(_pairwise(op, subwarps.load_vector(0, SUBWARPS)), out.dtype)


@user_facing
def reduce(x: Array, op: Literal["sum", "min", "max"] = "sum", *, width: int | None = None) -> Any:
    """The sum, least or greatest of all elements, in x's dtype. Integers wrap, and NaN wins.

    It is a NumPy scalar, or for a GPU array a CuPy array of no dimensions.
    """
    if not isinstance(op, str) or op not in _COMBINE:
        raise RoutineError(f"{op!r} is no reduction", 'use "sum", "min" or "max"')
    with Place(width) as place:
        values = flat(place.take(x, "x"))
        dtype = dtype_of(values)
        if op == "sum":
            check_summable(dtype)
        if not values.size:
            if op != "sum":
                raise RoutineError(f"an empty array has no {op}imum", "test `x.size` first")
            return place.zeros(1, dtype)[0]
        if dtype == BOOL and op == "sum":
            op = "max"
        while True:
            span = tiling_for(values.dtype).size * TILES_A_BLOCK
            blocks = -(-values.size // span)
            partials = place.empty(blocks, dtype if blocks == 1 else widened(dtype))
            for piece in pieces(values.size):
                out = partials[piece.start // span : -(-piece.stop // span)]
                place.launch(reduce_spans, out.size)(values[piece], out, op)
            if blocks == 1:
                return partials[0]
            values = partials
