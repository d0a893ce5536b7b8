"""The butterfly: a sum of 32 values in five steps, with no memory.

A shuffle lets a lane read another lane's value. In each step, lane n adds what lane `n ^ distance`
has. Partners add the same two numbers, so every lane ends with the total.
"""

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, i32


@wt.device
def butterfly_sum(warp: Warp, v: PerLane[i32]) -> PerLane[i32]:
    distance = warp.width // 2
    while distance > 0:  # plain Python values, so this loop is unrolled when compiling
        v += warp.shuffle_xor(v, distance)
        distance //= 2
    return v


@wt.kernel
def sum_by_hand(warp: Warp, x: Buffer[i32], total: Buffer[i32]) -> None:
    i = warp.grid.thread
    # A shuffle needs every lane. So those past the end stay, and bring a zero.
    part = butterfly_sum(warp, x.load(i, where=i < x.size, other=0))
    if warp.lane == 0:
        total.atomic_add(0, part)


@wt.kernel
def sum_built_in(warp: Warp, x: Buffer[i32], total: Buffer[i32]) -> None:
    i = warp.grid.thread
    part = warp.reduce_sum(x.load(i, where=i < x.size, other=0))
    total.atomic_add(0, part)  # a SingleLane, so only its lane does the atomic


# Watch the steps at the prompt, on eight lanes.
eight = Warp(32).tile(8)
v = eight.lane + 1
print("start       ", v.get()[:8])
for distance in (4, 2, 1):
    v += eight.shuffle_xor(v, distance)
    print(f"distance {distance}  ", v.get()[:8])

x = np.random.default_rng(3).integers(-100, 100, 5000, dtype=i32)
for kernel in (sum_by_hand, sum_built_in):
    total = np.zeros(1, i32)
    kernel.forall(x.size)(x, total)
    assert total[0] == x.sum()
    print(f"{kernel.__name__}: {total[0]}, as NumPy has it")

# A trace draws what each lane of one warp does. `.save("sum.html")` makes a page of it.
print()
print(wt.trace(sum_by_hand[1, 32], np.arange(1, 11, dtype=i32), np.zeros(1, i32)))
