"""A loop over the items leaves the last warp partly outside, and its body shuffles.

CMSSW's prefix scan called warp shuffles from incomplete warps, and with alpaka 1.1 the kernel hung.
The fix rounded the loop's size up to whole warps.

https://github.com/cms-sw/cmssw/pull/43811
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, i32


@wt.kernel
def broken(warp: Warp, hits: Buffer[i32], offsets: Buffer[i32]) -> None:
    for i in wt.range(warp.block.thread, hits.size, warp.block.threads):
        offsets[i] = warp.tile(32).inclusive_sum(hits[i])  # the bug


@wt.kernel
def fixed(warp: Warp, hits: Buffer[i32], offsets: Buffer[i32]) -> None:
    for start in wt.range(0, hits.size, warp.block.threads):
        i = start + warp.block.thread
        running = warp.tile(32).inclusive_sum(hits.load(i, where=i < hits.size, other=0))
        if i < hits.size:
            offsets[i] = running


def check(kernel: wt.Kernel[...]) -> None:
    hits = np.arange(150, dtype=i32) % 7
    offsets = np.zeros_like(hits)
    kernel[1, 64](hits, offsets)
    for start in range(0, hits.size, 32):
        part = slice(start, start + 32)
        np.testing.assert_array_equal(offsets[part], np.cumsum(hits[part]))


if __name__ == "__main__":
    show(check, broken, fixed)
