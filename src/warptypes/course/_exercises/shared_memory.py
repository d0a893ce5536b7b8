"""The exercises of the notebook on shared memory."""

from collections.abc import Iterator

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, f32

from .._exercise import Case, Exercise, Result
from ._inputs import digits, grid_for


@wt.kernel
def row_totals(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    t, top = warp.block.thread, 32 * warp.block.index
    tile = warp.block.shared(f32, (32, 33))
    for row in wt.range(32):
        tile[row, t] = x[top + row, t]
    warp.block.sync()
    total = PerLane(0.0)
    for column in wt.range(32):
        total += tile[t, column]
    out[top + t] = total


def row_totals_cases(width: int) -> Iterator[Case]:
    for blocks in 1, 3:
        x = digits(f32, 32 * blocks, 32)
        yield Case(blocks, 32, x, Result(x.sum(axis=1)))


@wt.kernel
def rotate(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    across, down, _ = warp.block.thread_xyz
    left, top = 32 * warp.block.index_xyz[0], 32 * warp.block.index_xyz[1]
    rows, columns = x.shape
    tile = warp.block.shared(f32, (32, 33))
    if top + down < rows and left + across < columns:
        tile[down, across] = x[top + down, left + across]
    warp.block.sync()
    if top + across < rows and left + down < columns:
        out[columns - 1 - (left + down), top + across] = tile[across, down]


def rotate_cases(width: int) -> Iterator[Case]:
    for shape in (3, 5), (40, 70), (64, 64):
        x = digits(f32, *shape)
        yield Case(grid_for(*shape, (32, 32)), (32, 32), x, Result(np.rot90(x)))


EXERCISES = [
    Exercise(
        row_totals,
        row_totals_cases,
        {"sectors": 1.2, "bank_conflicts": 1},
        "Keep loading `x` along its rows, and put the lanes that read the tile in different banks.",
    ),
    Exercise(
        rotate,
        rotate_cases,
        {"sectors": 1.2, "bank_conflicts": 1},
        "Both the load and the store should run along a row. Turn the data in a padded tile.",
    ),
]
