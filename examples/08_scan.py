"""Scans: each lane gets the sum of itself and all the lanes before it.

Each step adds the value from `distance` lanes below, and then doubles the distance. The shuffle
stands outside the `if`: the low lanes add nothing, but the others read from them.
"""

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp, i32


@wt.device
def running_sum(warp: Warp, v: PerLane[i32]) -> PerLane[i32]:
    """What `warp.inclusive_sum` does."""
    distance = 1
    while distance < warp.width:
        below = warp.shuffle_up(v, distance)
        if warp.lane >= distance:
            v += below
        distance *= 2
    return v


@wt.kernel
def cumsum(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    """One warp scans any length: the last lane's sum is carried into the next turn."""
    carry = Uniform.from_const(0)
    for start in wt.range(0, x.size, warp.width):
        i = start + warp.lane
        sums = carry + running_sum(warp, x.load(i, where=i < x.size, other=0))
        if i < x.size:
            out[i] = sums
        carry = warp.broadcast(sums, warp.width - 1)


x = np.random.default_rng(8).integers(0, 10, 100, dtype=i32)
out = np.zeros_like(x)
cumsum[1, 32](x, out)
np.testing.assert_array_equal(out, np.cumsum(x))
print("x             ", x[:10])
print("running sum   ", out[:10])

# `scan` takes any associative operator.
highest = Warp(32).scan(PerLane(x[:32]), lambda a, b: wt.maximum(a, b)).get()
np.testing.assert_array_equal(highest, np.maximum.accumulate(x[:32]))
print("running max   ", highest[:10])
