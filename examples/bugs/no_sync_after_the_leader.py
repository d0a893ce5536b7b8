"""Lanes read what their leader stored, with no barrier between.

In a HeCBench program, lane 0 put the address of its warp's scratch space in shared memory, and the
other lanes read it on the next line. The `__syncwarp()` between them had been commented out.

https://github.com/ORNL/HeCBench/pull/221
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, i32


@wt.kernel
def broken(warp: Warp, used: Buffer[i32], heap: Buffer[i32]) -> None:
    scratch = warp.block.shared(i32, warp.block.warps)
    if warp.lane == 0:
        scratch[warp.index] = used.atomic_add(0, warp.width)
    heap[scratch[warp.index] + warp.lane] = 1  # the bug


@wt.kernel
def fixed(warp: Warp, used: Buffer[i32], heap: Buffer[i32]) -> None:
    scratch = warp.block.shared(i32, warp.block.warps)
    if warp.lane == 0:
        scratch[warp.index] = used.atomic_add(0, warp.width)
    warp.sync()
    heap[scratch[warp.index] + warp.lane] = 1


def check(kernel: wt.Kernel[...]) -> None:
    heap = np.zeros(256, i32)
    kernel[2, 128](np.zeros(1, i32), heap)
    np.testing.assert_array_equal(heap, np.ones(256))


if __name__ == "__main__":
    show(check, broken, fixed)
