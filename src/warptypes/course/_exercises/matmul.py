"""The exercises of the notebook on matrix products."""

from collections.abc import Iterator

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, f32

from .._exercise import Case, Exercise, Result
from ._inputs import digits, grid_for


@wt.kernel
def times_transposed(warp: Warp, a: Buffer[f32], b: Buffer[f32], c: Buffer[f32]) -> None:
    across, down, _ = warp.block.thread_xyz
    left, top = 16 * warp.block.index_xyz[0], 16 * warp.block.index_xyz[1]
    a_tile, b_tile = warp.block.shared(f32, (16, 16)), warp.block.shared(f32, (16, 17))
    total = PerLane(0.0)
    for start in wt.range(0, a.shape[1], 16):
        k = start + across
        a_inside = top + down < a.shape[0] and k < a.shape[1]
        b_inside = left + down < b.shape[0] and k < b.shape[1]
        a_tile[down, across] = a.load((top + down, k), where=a_inside, other=0)
        b_tile[down, across] = b.load((left + down, k), where=b_inside, other=0)
        warp.block.sync()
        for j in wt.range(16):
            total += a_tile[down, j] * b_tile[across, j]
        warp.block.sync()
    if top + down < c.shape[0] and left + across < c.shape[1]:
        c[top + down, left + across] = total


def times_transposed_cases(width: int) -> Iterator[Case]:
    for rows, columns, depth in (3, 5, 4), (20, 37, 17), (32, 32, 32):
        a, b = digits(f32, rows, depth), digits(f32, columns, depth, seed=1)
        yield Case(grid_for(rows, columns, (16, 16)), (16, 16), a, b, Result(a @ b.T))


@wt.kernel
def two_columns(warp: Warp, a: Buffer[f32], b: Buffer[f32], c: Buffer[f32]) -> None:
    across, down, _ = warp.block.thread_xyz
    column, row = 32 * warp.block.index_xyz[0] + across, 16 * warp.block.index_xyz[1] + down
    a_tile, b_tile = warp.block.shared(f32, (16, 16)), warp.block.shared(f32, (16, 32))
    first, second = PerLane(0.0), PerLane(0.0)
    for start in wt.range(0, a.shape[1], 16):
        a_tile[down, across] = a[row, start + across]
        b_tile[down, across] = b[start + down, column]
        b_tile[down, across + 16] = b[start + down, column + 16]
        warp.block.sync()
        for k in wt.range(16):
            from_a = a_tile[down, k]
            first += from_a * b_tile[k, across]
            second += from_a * b_tile[k, across + 16]
        warp.block.sync()
    c[row, column] = first
    c[row, column + 16] = second


def two_columns_cases(width: int) -> Iterator[Case]:
    for rows, columns, depth in (16, 32, 16), (32, 64, 48):
        a, b = digits(f32, rows, depth), digits(f32, depth, columns, seed=1)
        yield Case(grid_for(rows, columns, (32, 16)), (16, 16), a, b, Result(a @ b))


EXERCISES = [
    Exercise(
        times_transposed,
        times_transposed_cases,
        {"sectors": 1.3},
        "Load a tile of each matrix into shared memory, with `across` running along their rows.",
    ),
    Exercise(
        two_columns,
        two_columns_cases,
        {"sectors": 1.05},
        "Load each tile of `a` once, and use it for both of the thread's sums.",
    ),
]
