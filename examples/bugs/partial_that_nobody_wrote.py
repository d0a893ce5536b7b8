"""A warp with no data writes no partial sum, and its slot is read all the same.

nvFuser's warp reduction stored each warp's result only under a predicate. Where that was false, the
next stage used whatever an earlier reduction had left in shared memory.

https://github.com/csarofeen/pytorch/issues/1579
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, i32


@wt.kernel
def broken(warp: Warp, x: Buffer[i32], total: Buffer[i32]) -> None:
    i, slots = warp.block.thread, warp.block.shared(i32, warp.block.warps)
    partial = warp.sum(x.load(i, where=i < x.size, other=0))
    if warp.lane == 0 and i < x.size:
        slots[warp.index] = partial
    warp.block.sync()
    if i == 0:
        for slot in range(warp.block.warps):
            total[0] += slots[slot]  # the bug


@wt.kernel
def fixed(warp: Warp, x: Buffer[i32], total: Buffer[i32]) -> None:
    i, slots = warp.block.thread, warp.block.shared(i32, warp.block.warps)
    slots[warp.index] = warp.reduce_sum(x.load(i, where=i < x.size, other=0))
    warp.block.sync()
    if i == 0:
        for slot in range(warp.block.warps):
            total[0] += slots[slot]


def check(kernel: wt.Kernel[...]) -> None:
    x, total = np.arange(50, dtype=i32), np.zeros(1, i32)
    kernel[1, 256](x, total)
    assert total[0] == x.sum()


if __name__ == "__main__":
    show(check, broken, fixed)
