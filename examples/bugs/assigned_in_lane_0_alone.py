"""Only lane 0 assigns the variable that all lanes hand to a shuffle.

A sparse matrix kernel drew its next rows by an atomic in lane 0, and shuffled the result to the
other lanes. Clang dropped the `if` around the atomic, where nvcc kept it. LLVM's tracker labels the
report as undefined behaviour.

https://github.com/llvm/llvm-project/issues/155682
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, i32


@wt.kernel
def broken(warp: Warp, cursor: Buffer[i32], visits: Buffer[i32]) -> None:
    if warp.lane == 0:
        first = cursor.atomic_add(0, warp.width)
    visits[warp.broadcast(first, 0) + warp.lane] += 1  # the bug


@wt.kernel
def fixed(warp: Warp, cursor: Buffer[i32], visits: Buffer[i32]) -> None:
    first = PerLane(0)
    if warp.lane == 0:
        first = cursor.atomic_add(0, warp.width)
    visits[warp.broadcast(first, 0) + warp.lane] += 1


def check(kernel: wt.Kernel[...]) -> None:
    visits = np.zeros(256, i32)
    kernel[2, 128](np.zeros(1, i32), visits)
    np.testing.assert_array_equal(visits, np.ones(256))


if __name__ == "__main__":
    show(check, broken, fixed)
