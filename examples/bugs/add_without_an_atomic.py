"""Threads add to one element without an atomic.

A Numba user had two threads add 1 to a shared counter, with barriers before and after, and got 1.
The answer on the tracker was to use an atomic.

https://github.com/numba/numba/issues/4907
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, i32


@wt.kernel
def broken(warp: Warp, ages: Buffer[i32], adults: Buffer[i32]) -> None:
    if ages[warp.grid.thread] >= 18:
        adults[0] += 1  # the bug


@wt.kernel
def fixed(warp: Warp, ages: Buffer[i32], adults: Buffer[i32]) -> None:
    if ages[warp.grid.thread] >= 18:
        adults.atomic_add(0, 1)


def check(kernel: wt.Kernel[...]) -> None:
    ages, adults = np.arange(64, dtype=i32), np.zeros(1, i32)
    kernel[1, 64](ages, adults)
    assert adults[0] == np.count_nonzero(ages >= 18)


if __name__ == "__main__":
    show(check, broken, fixed)
