"""The index of a grid-stride loop wraps after its last element.

Many of cuDF's kernels kept that index in 32 bits. With a column of over a billion rows, one more
stride made it negative, and so less than the length again.

https://github.com/NVIDIA/cudf/issues/10368
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, bool_, i32


@wt.kernel
def broken(warp: Warp, valid: Buffer[bool_], stride: Uniform[i32], nulls: Buffer[i32]) -> None:
    row = warp.grid.thread
    while row < valid.size:
        if not valid[row]:
            nulls.atomic_add(0, 1)
        row += stride  # the bug


@wt.kernel
def fixed(warp: Warp, valid: Buffer[bool_], stride: Uniform[i32], nulls: Buffer[i32]) -> None:
    for row in wt.range(warp.grid.thread, valid.size, stride):
        if not valid[row]:
            nulls.atomic_add(0, 1)


def check(kernel: wt.Kernel[...]) -> None:
    """One block stands for the first of a huge grid, and one byte for the whole column."""
    valid, stride, nulls = np.broadcast_to(False, 1_800_000_000), 2**30, np.zeros(1, i32)
    kernel.using(traps=True)[1, 64](valid, stride, nulls)
    assert nulls[0] == sum(np.count_nonzero(~valid[thread::stride]) for thread in range(64))


if __name__ == "__main__":
    show(check, broken, fixed)
