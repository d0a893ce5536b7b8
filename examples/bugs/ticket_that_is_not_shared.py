"""One lane does an atomic, and all lanes use its result.

In Triton 3.3.1, an `atomic_add` on one element gave its old value to thread 0 alone. The other
threads got 0, and so wrote their part of a row to row 0.

https://github.com/triton-lang/triton/issues/7402
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, SingleLane, Warp, i32


@wt.kernel
def broken(warp: Warp, rows_used: Buffer[i32], log: Buffer[i32]) -> None:
    row = rows_used.atomic_add(0, SingleLane(1, 0))
    if warp.lane < log.shape[1]:
        log[row, warp.lane] = warp.lane  # the bug


@wt.kernel
def fixed(warp: Warp, rows_used: Buffer[i32], log: Buffer[i32]) -> None:
    row = rows_used.atomic_add(0, SingleLane(1, 0)).broadcast()
    if warp.lane < log.shape[1]:
        log[row, warp.lane] = warp.lane


def check(kernel: wt.Kernel[...]) -> None:
    rows_used, log = np.zeros(1, i32), np.zeros((8, 10), i32)
    kernel[2, 128](rows_used, log)
    used = int(rows_used[0])
    assert used >= 2
    np.testing.assert_array_equal(log[:used], np.tile(np.arange(10), (used, 1)))


if __name__ == "__main__":
    show(check, broken, fixed)
