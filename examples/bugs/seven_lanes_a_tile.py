"""Seven lanes do not divide a warp.

CUB's WarpReduce gave the expected sums for logical warps of 8 or 16 threads, and unexpected ones
for a block cut into logical warps of 7. Here a row gets 8 lanes, and the last one brings a zero.

https://github.com/NVIDIA/cccl/issues/858
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, i32


@wt.kernel
def broken(warp: Warp, days: Buffer[i32], weeks: Buffer[i32]) -> None:
    tile = warp.tile(7)  # the bug
    if tile.grid_index < weeks.size:
        weeks[tile.grid_index] = tile.sum(days[tile.grid_index, tile.lane])


@wt.kernel
def fixed(warp: Warp, days: Buffer[i32], weeks: Buffer[i32]) -> None:
    tile = warp.tile(8)
    if tile.grid_index < weeks.size:
        day = days.load((tile.grid_index, tile.lane), where=tile.lane < 7, other=0)
        weeks[tile.grid_index] = tile.sum(day)


def check(kernel: wt.Kernel[...]) -> None:
    days, weeks = np.arange(52 * 7, dtype=i32).reshape(52, 7), np.zeros(52, i32)
    kernel.forall(52 * 8)(days, weeks)
    np.testing.assert_array_equal(weeks, days.sum(axis=1))


if __name__ == "__main__":
    show(check, broken, fixed)
