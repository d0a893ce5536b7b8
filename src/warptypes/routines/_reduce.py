"""`reduce`: each block folds a fixed span, and the blocks' results are folded the same way."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal

import warptypes as wt
from warptypes import Buffer, PerLane, Warp

from .._core.errors import user_facing
from .._core.scalars import BOOL, F32, I32, U32, DType
from .._passes.collectives import identity
from ._place import Array, Place, RoutineError, dtype_of, pieces
from ._tiles import TEAM, TEAMS, load_tile, tiling_for

TILES_A_BLOCK = 4

_COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    "sum": operator.add,
    "min": wt.minimum,
    "max": wt.maximum,
}


def widened(dtype: DType) -> DType:
    """What narrow types are combined in. f16 is rounded once, at the end."""
    if dtype.itemsize >= 4:
        return dtype
    return F32 if dtype.kind == "f" else I32 if dtype.kind == "i" else U32


def _pairwise(op: str, values: Sequence[PerLane[Any]]) -> Any:
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    return _COMBINE[op](_pairwise(op, values[:half]), _pairwise(op, values[half:]))


@wt.kernel
def reduce_spans(warp: Warp, x: Buffer[Any], out: Buffer[Any], op: str) -> None:
    block, team = warp.block, warp.tile(TEAM)
    if block.index >= out.size:
        return
    tiling, wide = tiling_for(x.dtype), widened(x.dtype)
    neutral = x.dtype.type(identity(op, x.dtype).value)
    first = block.index * TILES_A_BLOCK
    last = wt.minimum(first + TILES_A_BLOCK, wt.ceil_div(x.size, tiling.size))
    mine = PerLane(neutral).astype(wide)
    for tile in wt.range(first, last):
        rows = load_tile(block, x, tile, tiling, neutral)
        mine = _COMBINE[op](mine, _pairwise(op, [v.astype(wide) for row in rows for v in row]))

    ours = team.sum(mine) if op == "sum" else team.min(mine) if op == "min" else team.max(mine)
    teams = block.shared(wide, TEAMS)
    if team.lane == 0:
        teams[block.thread // TEAM] = ours
    block.sync()
    if block.thread == 0:
        out[block.index] = _pairwise(op, teams.load_vector(0, TEAMS)).astype(out.dtype)


@user_facing
def reduce(x: Array, op: Literal["sum", "min", "max"] = "sum", *, width: int | None = None) -> Any:
    """The sum, least or greatest of all elements, in x's dtype. Integers wrap, and NaN wins.

    It is a NumPy scalar, or for a GPU array a CuPy array of no dimensions.
    """
    if not isinstance(op, str) or op not in _COMBINE:
        raise RoutineError(f"{op!r} is no reduction", 'use "sum", "min" or "max"')
    with Place(width) as place:
        values = place.take(x, "x").reshape(-1)
        dtype = dtype_of(values)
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
