"""Surplus threads run off the end of one row, and into the next.

A GPUMD kernel had no bounds test, though its launch was rounded up to whole blocks. The three
components of the forces lay one after another, so the surplus threads could overwrite good values.

https://github.com/brucefan1983/GPUMD/issues/1740
"""

import numpy as np
from gallery import show

import warptypes as wt
from warptypes import Buffer, Warp, f64


@wt.kernel
def broken(warp: Warp, forces: Buffer[f64], extra: Buffer[f64]) -> None:
    atom = warp.grid.thread
    for axis in range(3):
        forces[axis, atom] += extra[axis, atom]  # the bug


@wt.kernel
def fixed(warp: Warp, forces: Buffer[f64], extra: Buffer[f64]) -> None:
    atom = warp.grid.thread
    if atom < forces.shape[1]:
        for axis in range(3):
            forces[axis, atom] += extra[axis, atom]


def check(kernel: wt.Kernel[...]) -> None:
    forces, extra = np.ones((3, 300)), np.random.default_rng(0).random((3, 300))
    kernel.forall(300)(forces, extra)
    np.testing.assert_array_equal(forces, 1 + extra)


if __name__ == "__main__":
    show(check, broken, fixed)
