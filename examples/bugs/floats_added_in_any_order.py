"""A histogram of floats comes out differently on each run.

XGBoost added gradients to bins by float atomics, whose rounding follows the order of the threads,
so training could not be repeated. The fix rounds each gradient first, so that every sum is exact.

https://github.com/dmlc/xgboost/pull/5361
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, f32

STEP = 2.0**-14  # an f32 holds every multiple of this up to 1,024, which no bin can pass


@wt.kernel
def broken(warp: Warp, gradients: Buffer[f32], bins: Buffer[f32]) -> None:
    i = warp.grid.thread
    bins.atomic_add(i % bins.size, gradients[i])  # the bug


@wt.kernel
def fixed(warp: Warp, gradients: Buffer[f32], bins: Buffer[f32]) -> None:
    i = warp.grid.thread
    bins.atomic_add(i % bins.size, wt.rint(gradients[i] / STEP) * STEP)


def check(kernel: wt.Kernel[...]) -> None:
    gradients, bins = np.sin(np.arange(1024, dtype=f32) ** 2), np.zeros(4, f32)
    wt.check(kernel[8, 128], gradients, bins)
    kernel[8, 128](gradients, bins)
    np.testing.assert_allclose(bins, gradients.reshape(-1, 4).sum(axis=0), atol=128 * STEP)


if __name__ == "__main__":
    show(check, broken, fixed)
