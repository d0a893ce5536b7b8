"""Several lanes use a sum that only lane 0 has.

TCLB summed forces on particles with `__shfl_down`, which leaves the total in thread 0, and then
used it in other threads too. The totals were sometimes wrong, mostly by little. The fix was
`__shfl_xor`.

https://github.com/CFD-GO/TCLB/pull/287
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, f64


@wt.kernel
def broken(warp: Warp, forces: Buffer[f64], net: Buffer[f64]) -> None:
    for axis in range(3):
        total = warp.reduce_sum(forces[warp.grid.thread, axis])
        if warp.lane == axis:
            net.atomic_add(warp.lane, total)  # the bug


@wt.kernel
def fixed(warp: Warp, forces: Buffer[f64], net: Buffer[f64]) -> None:
    for axis in range(3):
        total = warp.sum(forces[warp.grid.thread, axis])
        if warp.lane == axis:
            net.atomic_add(warp.lane, total)


def check(kernel: wt.Kernel[...]) -> None:
    forces, net = np.random.default_rng(0).random((256, 3)), np.zeros(3)
    kernel[2, 128](forces, net)
    np.testing.assert_allclose(net, forces.sum(axis=0))


if __name__ == "__main__":
    show(check, broken, fixed)
