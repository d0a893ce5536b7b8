"""Bitonic sort: 32 values in order after 15 exchanges.

Sorted runs of 2 lanes are merged into runs of 4, then 8, and so on. Neighbouring runs go opposite
ways, which lets a butterfly merge them. In each exchange both partners shuffle, and only then does
one keep the lesser value and the other the greater.
"""

from typing import TypeVar

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, f32, u8

T = TypeVar("T", bound=wt.Scalar)


@wt.device
def bitonic(warp: Warp, v: PerLane[T]) -> PerLane[T]:
    run = 2
    while run <= warp.width:
        ascending = warp.lane & run == 0
        distance = run // 2
        while distance > 0:
            partner = warp.shuffle_xor(v, distance)
            lower_lane = warp.lane & distance == 0
            v = wt.where(lower_lane == ascending, wt.minimum(v, partner), wt.maximum(v, partner))
            distance //= 2
        run *= 2
    return v


@wt.kernel
def sort_rows(warp: Warp, x: Buffer[T]) -> None:
    """The TypeVar makes one text serve every dtype. `warp.sort` is the built-in form."""
    row = warp.grid.warp
    x[row, warp.lane] = bitonic(warp, x[row, warp.lane])


data = np.random.default_rng(9).uniform(0, 99, (8, 32))
floats, small = data.astype(f32), data.astype(u8)
print("before", *small[0])
sort_rows[2, 128](floats)
sort_rows[2, 128](small)
print("after ", *small[0])
np.testing.assert_array_equal(floats, np.sort(data.astype(f32)))
np.testing.assert_array_equal(small, np.sort(data.astype(u8)))
