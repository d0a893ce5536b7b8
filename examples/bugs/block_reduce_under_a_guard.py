"""The bounds test encloses a reduction of the whole block.

NVIDIA Warp computed a scene's bounds with CUB's BlockReduce and a barrier, both inside a test of
the thread's index. The report points out that the last block's surplus threads reach neither.

https://github.com/NVIDIA/warp/issues/1601
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, f32


@wt.kernel
def broken(warp: Warp, heights: Buffer[f32], ceiling: Buffer[f32]) -> None:
    i = warp.grid.thread
    if i < heights.size:
        highest = warp.block.max(heights[i])  # the bug
        if warp.block.thread == 0:
            ceiling.atomic_max(0, highest)


@wt.kernel
def fixed(warp: Warp, heights: Buffer[f32], ceiling: Buffer[f32]) -> None:
    i = warp.grid.thread
    highest = warp.block.max(heights.load(i, where=i < heights.size, other=-np.inf))
    if warp.block.thread == 0:
        ceiling.atomic_max(0, highest)


def check(kernel: wt.Kernel[...]) -> None:
    heights = -1 - np.random.default_rng(0).random(700, dtype=f32)
    ceiling = np.full(1, -np.inf, f32)
    kernel.forall(heights.size)(heights, ceiling)
    assert ceiling[0] == heights.max()


if __name__ == "__main__":
    show(check, broken, fixed)
