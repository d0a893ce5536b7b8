"""A prefix sum takes every 32 threads for a warp.

A HeCBench compressor scans each run of 32 threads by shuffles that span the whole warp. It could
not run on AMD GPUs with 64 lanes, where the shuffles cross from one run to the next.

https://github.com/ORNL/HeCBench/issues/180
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, i32


@wt.kernel
def broken(warp: Warp, lengths: Buffer[i32], ends: Buffer[i32]) -> None:
    end = lengths[warp.grid.thread]
    for distance in (1, 2, 4, 8, 16):
        below = warp.shuffle_up(end, distance)
        end += wt.where(warp.lane >= distance, below, 0)
    ends[warp.grid.thread] = end  # the bug


@wt.kernel
def fixed(warp: Warp, lengths: Buffer[i32], ends: Buffer[i32]) -> None:
    ends[warp.grid.thread] = warp.tile(32).inclusive_sum(lengths[warp.grid.thread])


def check(kernel: wt.Kernel[...]) -> None:
    lengths, ends = np.arange(128, dtype=i32) % 7, np.zeros(128, i32)
    wt.check(kernel[1, 128], lengths, wt.output(ends))
    kernel[1, 128](lengths, ends)
    np.testing.assert_array_equal(ends, lengths.reshape(-1, 32).cumsum(axis=1).ravel())


if __name__ == "__main__":
    show(check, broken, fixed)
