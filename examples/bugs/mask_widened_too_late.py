"""A mask is shifted in 32 bits, and only then widened to 64.

HIPRT built the mask of each four lanes that way. At 32 lanes the shift never reaches 32, so nothing
showed. At 64 lanes the upper half was wrong, and building a BVH hung.

https://github.com/GPUOpen-LibrariesAndSDKs/HIPRT/issues/68
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, i32, u32, u64


@wt.kernel
def broken(warp: Warp, children: Buffer[i32], present: Buffer[i32]) -> None:
    node = warp.tile(4)
    ours = (u32(0b1111) << 4 * node.index).astype(u64)  # the bug
    votes = warp.ballot(children[node.grid_index, node.lane] >= 0)
    present[node.grid_index] = wt.popcount(votes & ours)


@wt.kernel
def fixed(warp: Warp, children: Buffer[i32], present: Buffer[i32]) -> None:
    node = warp.tile(4)
    present[node.grid_index] = node.count(children[node.grid_index, node.lane] >= 0)


def check(kernel: wt.Kernel[...]) -> None:
    children = np.random.default_rng(0).integers(-5, 5, (32, 4), dtype=i32)
    present = np.zeros(32, i32)
    kernel[1, 128](children, present)
    np.testing.assert_array_equal(present, (children >= 0).sum(axis=1))


if __name__ == "__main__":
    show(check, broken.using(width=64), fixed.using(width=64))
