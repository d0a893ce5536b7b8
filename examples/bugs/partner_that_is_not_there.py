"""A reduction in eleven lanes reads from lanes that do not take part.

TVM's sub-warp reduction used what `__shfl_down_sync` returned from inactive lanes. That was 0 in
the reporter's runs, so the tests of `sum` passed, while `max` of negative numbers was wrong.

https://github.com/apache/tvm/issues/12274
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, f32


@wt.kernel
def broken(warp: Warp, x: Buffer[f32], maxima: Buffer[f32]) -> None:
    row = warp.block.index
    with warp.only(warp.block.thread < x.shape[1]) as team:
        best = x[row, team.rank]
        for distance in (8, 4, 2, 1):
            best = wt.maximum(best, team.shuffle(best, team.rank + distance))  # the bug
        if team.rank == 0:
            maxima[row] = best


@wt.kernel
def fixed(warp: Warp, x: Buffer[f32], maxima: Buffer[f32]) -> None:
    row = warp.block.index
    with warp.only(warp.block.thread < x.shape[1]) as team:
        maxima[row] = team.max(x[row, team.rank])


def check(kernel: wt.Kernel[...]) -> None:
    x, maxima = -np.random.default_rng(0).random((5, 11), dtype=f32), np.zeros(5, f32)
    kernel[5, 64](x, maxima)
    np.testing.assert_array_equal(maxima, x.max(axis=1))


if __name__ == "__main__":
    show(check, broken, fixed)
