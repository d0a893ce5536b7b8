"""The exercises of the notebook on reductions."""

from collections.abc import Iterator

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, f32

from .._exercise import Case, Exercise, Result
from ._inputs import digits


@wt.kernel
def dot(warp: Warp, a: Buffer[f32], b: Buffer[f32], total: Buffer[f32]) -> None:
    mine = PerLane(0.0)
    for i in wt.range(warp.grid.thread, a.size, warp.grid.threads):
        mine += a[i] * b[i]
    total.atomic_add(0, warp.reduce_sum(mine))


def dot_cases(width: int) -> Iterator[Case]:
    for size, blocks in (5, 1), (333, 1), (2048, 2):
        a, b = digits(f32, size), digits(f32, size, seed=1)
        yield Case(blocks, 128, a, b, Result(a @ b, start=0))


@wt.kernel
def row_spread(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    for row in wt.range(warp.grid.warp, x.shape[0], warp.grid.warps):
        least, greatest = PerLane(np.inf), PerLane(-np.inf)
        for column in wt.range(warp.lane, x.shape[1], warp.width):
            v = x[row, column]
            least, greatest = min(least, v), max(greatest, v)
        out[row] = warp.reduce_max(greatest) - warp.reduce_min(least)


def row_spread_cases(width: int) -> Iterator[Case]:
    for rows, columns, low in (2, 5, 1), (9, 70, -999), (16, 96, -400):
        x = digits(f32, rows, columns, low=low, high=low + 800)
        x[0, 0], x[-1, -1] = low, low + 801
        yield Case(2, 128, x, Result(np.ptp(x, axis=1)))


EXERCISES = [
    Exercise(
        dot,
        dot_cases,
        {"atomic_collisions": 1, "sectors": 1.2},
        "Add up each thread's products, then the warp's, and let one lane do the atomic.",
    ),
    Exercise(
        row_spread,
        row_spread_cases,
        {"sectors": 2.2},
        "Give each row to one warp, whose lanes read neighbouring columns.",
    ),
]
