"""The exercises of the notebook on 32 and 64 lanes."""

from collections.abc import Iterator

import warptypes as wt
from warptypes import Buffer, Warp, i32

from .._exercise import Case, Exercise, Result
from ._inputs import blocks_for, digits


@wt.kernel
def count_zeros(warp: Warp, x: Buffer[i32], count: Buffer[i32]) -> None:
    i = warp.grid.thread
    votes = warp.ballot(x.load(i, where=i < x.size, other=1) == 0)
    if warp.lane == 0:
        count.atomic_add(0, wt.popcount(votes))


def count_zeros_cases(width: int) -> Iterator[Case]:
    for size in 50, 333:
        x = digits(i32, size, low=0, high=2)
        yield Case(blocks_for(size, 128), 128, x, Result((x == 0).sum(), i32, start=0))


@wt.kernel
def short_row_sums(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    tile = warp.tile(8)
    for row in wt.range(tile.grid_index, x.shape[0], warp.grid.threads // 8):
        total = tile.sum(x[row, tile.lane])
        if tile.lane == 0:
            out[row] = total


def short_row_sums_cases(width: int) -> Iterator[Case]:
    for rows in 3, 37, 64:
        x = digits(i32, rows, 8)
        yield Case(1, 128, x, Result(x.sum(axis=1), i32))


EXERCISES = [
    Exercise(
        count_zeros,
        count_zeros_cases,
        {"atomic_collisions": 1, "warp_instructions": 3},
        "Keep the ballot, and one atomic for each warp.",
    ),
    Exercise(
        short_row_sums,
        short_row_sums_cases,
        {"warp_instructions": 1.6, "sectors": 1.6},
        "Give each row to a tile of 8 lanes, so that a warp does several rows at once.",
    ),
]
