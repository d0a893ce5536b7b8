"""Finding a race.

This transpose goes through shared memory, so that both its loads and its stores touch neighbouring
addresses. A thread reads a cell that another one wrote. Without a barrier between the two, a GPU
may well give the right answer, until the day it does not. The simulator reports it on every run.
"""

import numpy as np

import warptypes as wt
from warptypes import Buffer, Warp, f32

SIDE = 16


@wt.kernel
def transpose(warp: Warp, x: Buffer[f32], out: Buffer[f32], barrier: bool) -> None:
    across, down, _ = warp.block.thread_xyz
    left, top, _ = (SIDE * index for index in warp.block.index_xyz)
    patch = warp.block.shared(f32, (SIDE, SIDE))

    if top + down < x.shape[0] and left + across < x.shape[1]:
        patch[down, across] = x[top + down, left + across]
    if barrier:
        warp.block.sync()
    if left + down < out.shape[0] and top + across < out.shape[1]:
        out[left + down, top + across] = patch[across, down]


x = np.arange(40 * 50, dtype=f32).reshape(40, 50)
out = np.zeros((50, 40), f32)
launch = transpose[(4, 3), (SIDE, SIDE)]

# A launch stops at the first fault. `wt.simulate` goes on, and lists them all.
report = wt.simulate(launch, x, out, barrier=False)
assert [fault.code for fault in report.faults] == ["race"]
print(report.faults[0])
print("\nYet the answer came out", "right." if np.array_equal(out, x.T) else "wrong.")

out[:] = 0
launch(x, out, barrier=True)
np.testing.assert_array_equal(out, x.T)
print("With the barrier there is no race, and it agrees with NumPy.")
