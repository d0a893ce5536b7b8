"""A first kernel, and the threads past the end.

A launch is made of blocks, a block of warps, and a warp of lanes. Each lane is one thread. There
are only whole blocks, so 1000 elements get 1024 threads, and the last 24 must keep away from
memory.
"""

import numpy as np

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, f32


@wt.kernel
def add_scaled(warp: Warp, a: Uniform[f32], x: Buffer[f32], y: Buffer[f32]) -> None:
    i = warp.grid.thread
    if i < x.size:
        y[i] += a * x[i]


@wt.kernel
def add_scaled_in_turns(warp: Warp, a: Uniform[f32], x: Buffer[f32], y: Buffer[f32]) -> None:
    """Right for a launch of any size: each thread steps over the whole grid."""
    for i in wt.range(warp.grid.thread, x.size, warp.grid.threads):
        y[i] += a * x[i]


@wt.kernel
def unguarded(warp: Warp, a: Uniform[f32], x: Buffer[f32], y: Buffer[f32]) -> None:
    i = warp.grid.thread
    y[i] += a * x[i]


x = np.linspace(0, 1, 1000, dtype=f32)

y = np.ones_like(x)
add_scaled.forall(x.size)(3.0, x, y)  # as many blocks as it takes
np.testing.assert_array_equal(y, 1 + 3 * x)

y = np.ones_like(x)
add_scaled_in_turns[2, 64](3.0, x, y)  # 2 blocks of 64 threads
np.testing.assert_array_equal(y, 1 + 3 * x)
print("Both kernels agree with NumPy. Without the guard:\n")

try:
    unguarded.forall(x.size)(3.0, x, y)
except wt.KernelFault as fault:
    print(fault)
else:
    raise SystemExit("the bug was not caught")
