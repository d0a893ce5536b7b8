"""Part of an output is left as the allocator gave it.

FBGEMM cuts sequences to a greatest length. Its backward pass wrote no gradient for the items that
had been cut, in a tensor that nobody had cleared, and the garbage became NaNs in training.

https://github.com/pytorch/FBGEMM/pull/5754
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, f32


@wt.kernel
def broken(warp: Warp, kept: Buffer[f32], gradient: Buffer[f32]) -> None:
    sequence, item = warp.block.index, warp.block.thread
    if item < kept.shape[1]:
        gradient[sequence, item] = kept[sequence, item]  # the bug


@wt.kernel
def fixed(warp: Warp, kept: Buffer[f32], gradient: Buffer[f32]) -> None:
    sequence, item = warp.block.index, warp.block.thread
    gradient[sequence, item] = kept.load((sequence, item), where=item < kept.shape[1], other=0)


def check(kernel: wt.Kernel[...]) -> None:
    kept, gradient = np.ones((3, 50), f32), np.empty((3, 64), f32)
    kernel[3, 64](kept, wt.output(gradient))
    np.testing.assert_array_equal(gradient, np.pad(kept, ((0, 0), (0, 14))))


if __name__ == "__main__":
    show(check, broken, fixed)
