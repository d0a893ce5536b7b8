"""A helper that needs one address for all lanes is given one for each.

PIConGPU's `atomicAllInc` requires that all its callers pass the same address. A plugin used it on
counters that could differ between threads, and so miscounted particles. The fix was a plain atomic.

https://github.com/ComputationalRadiationPhysics/picongpu/pull/3239
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, i32


@wt.device
def increment_together(warp: Warp, counters: Buffer[i32], which: Uniform[i32]) -> None:
    if warp.lane == 0:
        counters.atomic_add(which, warp.width)


@wt.kernel
def broken(warp: Warp, cell_of: Buffer[i32], population: Buffer[i32]) -> None:
    increment_together(warp, population, cell_of[warp.grid.thread])  # the bug


@wt.kernel
def fixed(warp: Warp, cell_of: Buffer[i32], population: Buffer[i32]) -> None:
    population.atomic_add(cell_of[warp.grid.thread], 1)


def check(kernel: wt.Kernel[...]) -> None:
    cell_of, population = np.arange(256, dtype=i32) // 50, np.zeros(6, i32)
    kernel[2, 128](cell_of, population)
    np.testing.assert_array_equal(population, np.bincount(cell_of))


if __name__ == "__main__":
    show(check, broken, fixed)
