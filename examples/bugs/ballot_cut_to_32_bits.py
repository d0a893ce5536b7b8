"""A 64-lane ballot meets a mask that was built in 32 bits.

A HeCBench program kept ballots in an `int`, and built its masks of lower lanes in 32 bits. With
that and other uses of 32, it printed errors and then hung on AMD GPUs with 64 lanes.

https://github.com/ORNL/HeCBench/issues/177
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, i32, u32


@wt.kernel
def broken(warp: Warp, degrees: Buffer[i32], leaves_before: Buffer[i32]) -> None:
    leaves = warp.ballot(degrees[warp.lane] == 1)
    lower_lanes = (u32(1) << warp.lane) - 1
    leaves_before[warp.lane] = wt.popcount(leaves & lower_lanes)  # the bug


@wt.kernel
def fixed(warp: Warp, degrees: Buffer[i32], leaves_before: Buffer[i32]) -> None:
    leaves = warp.ballot(degrees[warp.lane] == 1)
    leaves_before[warp.lane] = warp.rank_in(leaves)


def check(kernel: wt.Kernel[...]) -> None:
    degrees, leaves_before = np.arange(64, dtype=i32) % 3, np.zeros(64, i32)
    kernel.using(width=64)[1, 64](degrees, leaves_before)
    np.testing.assert_array_equal(leaves_before, np.cumsum(degrees == 1) - (degrees == 1))


if __name__ == "__main__":
    show(check, broken, fixed)
