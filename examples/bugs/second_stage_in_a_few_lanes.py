"""A block sum's second stage runs in a few lanes, but shuffles across the whole warp.

In a reduction in NVIDIA's CUDA samples, one thread for each warp enters the last stage, whose
shuffles still reach 16 lanes up. The report asks whether that is safe, since the CUDA guide leaves
the value from an inactive lane undefined. It shows no wrong result.

https://github.com/NVIDIA/cuda-samples/issues/398
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, i32


@wt.device
def first_stage(warp: Warp, x: Buffer[i32]) -> Buffer[i32]:
    partials = warp.block.shared(i32, warp.block.warps)
    partials[warp.index] = warp.reduce_sum(x[warp.grid.thread])
    warp.block.sync()
    return partials


@wt.kernel
def broken(warp: Warp, x: Buffer[i32], sums: Buffer[i32]) -> None:
    partials, thread = first_stage(warp, x), warp.block.thread
    if thread < partials.size:
        sums[warp.block.index] = warp.reduce_sum(partials[thread])  # the bug


@wt.kernel
def fixed(warp: Warp, x: Buffer[i32], sums: Buffer[i32]) -> None:
    partials, thread = first_stage(warp, x), warp.block.thread
    with warp.only(thread < partials.size) as few:
        sums[warp.block.index] = few.sum(partials[thread])


def check(kernel: wt.Kernel[...]) -> None:
    x, sums = np.arange(3 * 192, dtype=i32), np.zeros(3, i32)
    kernel[3, 192](x, sums)
    np.testing.assert_array_equal(sums, x.reshape(3, 192).sum(axis=1))


if __name__ == "__main__":
    show(check, broken, fixed)
