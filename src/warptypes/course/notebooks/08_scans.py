# %% [markdown]
# # 8. Scans
#
# A **scan**, or prefix sum, gives each element the sum of itself and everything before it, as
# `np.cumsum` does. It looks like a job that must be done in order, since each result builds on the
# last. It is not, and scans are the key to many other jobs that look that way, such as filtering
# and sorting.

# %%
import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp, course, i32, u8

warp = Warp(8)
eight = np.array([3, 1, 4, 1, 5, 9, 2, 6], i32)
v = PerLane(eight)
print("v        ", v.get())
print("inclusive", warp.inclusive_sum(v).get())  # with the lane's own value
print("exclusive", warp.exclusive_sum(v).get())  # without it

# %% [markdown]
# ## A scan of one warp
#
# First, each lane adds the value from one lane below, and so it holds the sum of two elements. Then
# it adds the value from two lanes below, and holds the sum of four. The distance doubles each time,
# so 32 lanes need five steps. This is the **Kogge-Stone** scan.
#
# The shuffle stands outside the `if`. The low lanes have nothing to add, but the others read from
# them.


# %%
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
def scan_one_warp(warp: Warp, x: Buffer[i32]) -> None:
    x[warp.lane] = running_sum(warp, x[warp.lane])


wt.trace(scan_one_warp.using(width=8)[1, 8], eight.copy())

# %% [markdown]
# Count the additions: there are more than the seven that a loop would make. A parallel algorithm
# often does extra work to finish in fewer steps. Here the extra work is free, because those lanes
# would have been idle.
#
# ## Longer arrays
#
# One warp can scan any length, a piece at a time. The last lane's result is the sum of everything
# so far, and it is **carried** into the next piece. `warp.broadcast(v, lane)` gives one lane's
# value to all.
#
# Look at the loop. Its bounds are the same in all lanes, so they all make the same number of
# iterations, and collectives may stand inside. The carry is the same in all lanes too, so it starts
# as a `Uniform`.


# %%
@wt.kernel
def cumsum_by_a_thread(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    total = PerLane(0)
    for i in wt.range(x.size):
        total += x[i]
        out[i] = total


@wt.kernel
def cumsum_by_a_warp(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    carry = Uniform.from_const(0)
    for start in wt.range(0, x.size, warp.width):
        i = start + warp.lane
        sums = carry + running_sum(warp, x.load(i, where=i < x.size, other=0))
        if i < x.size:
            out[i] = sums
        carry = warp.broadcast(sums, warp.width - 1)


x = np.random.default_rng(8).integers(0, 10, 500, dtype=i32)
first, second = np.zeros_like(x), np.zeros_like(x)
a_thread = wt.simulate(cumsum_by_a_thread[1, 1], x, first)
a_warp = wt.simulate(cumsum_by_a_warp[1, 32], x, second)
assert np.array_equal(first, np.cumsum(x)) and np.array_equal(second, first)
wt.compare(a_thread=a_thread, a_warp=a_warp)

# %% [markdown]
# To use the whole GPU, split the array among blocks and make three launches. The first finds each
# block's total. The second scans those totals, which are few. In the third, each block scans its
# own part, and adds the total of the blocks before it.


# %%
@wt.kernel
def block_totals(warp: Warp, x: Buffer[i32], totals: Buffer[i32]) -> None:
    i = warp.grid.thread
    total = warp.block.sum(x.load(i, where=i < x.size, other=0))
    if warp.block.thread == 0:
        totals[warp.block.index] = total


@wt.kernel
def finish(warp: Warp, x: Buffer[i32], scanned: Buffer[i32], out: Buffer[i32]) -> None:
    i, block = warp.grid.thread, warp.block
    before = scanned.load(block.index - 1, where=block.index > 0, other=0)
    sums = before + block.inclusive_sum(x.load(i, where=i < x.size, other=0))
    if i < x.size:
        out[i] = sums


totals, scanned, out = np.zeros(4, i32), np.zeros(4, i32), np.zeros_like(x)
block_totals[4, 128](x, totals)
cumsum_by_a_warp[1, 32](totals, scanned)
finish[4, 128](x, scanned, out)
assert np.array_equal(out, np.cumsum(x))
print("totals", totals, "scanned", scanned)

# %% [markdown]
# A scan works with any operator for which the grouping does not matter, such as the maximum:

# %%
print(warp.scan(v, wt.maximum).get())

# %% [markdown]
# ## Packing the values that pass a test
#
# Suppose that you want to keep only some elements, in order and with no gaps. This is called
# **stream compaction**. Where does a kept element go? Its place is the number of kept elements
# before it, which is an exclusive scan of ones and zeros.
#
# For ones and zeros there is a shortcut. A **ballot** gathers one bool from each lane into the bits
# of one integer, which all lanes share. Lane 0 has the lowest bit. `wt.popcount` counts the bits
# that are set, and `warp.rank_in` counts those below the lane's own.

# %%
votes = warp.ballot(v % 2 == 1)
print("v                   ", *v.get())
print("ballot, lane 0 first", *f"{int(votes.get()):08b}"[::-1])
print("rank_in             ", *warp.rank_in(votes).get())
print("popcount            ", wt.popcount(votes).get())


# %%
@wt.kernel
def keep_multiples(
    warp: Warp, x: Buffer[i32], of: Uniform[i32], out: Buffer[i32], counts: Buffer[i32]
) -> None:
    """Each warp packs one row."""
    row = warp.grid.warp
    if row >= x.shape[0]:
        return  # `row` is Uniform, so whole warps leave, and the ballot below is safe
    filled = Uniform.from_const(0)
    for start in wt.range(0, x.shape[1], warp.width):
        column = start + warp.lane
        inside = column < x.shape[1]
        v = x.load((row, column), where=inside, other=0)
        keep = inside and v % of == 0
        votes = warp.ballot(keep)
        if keep:
            out[row, filled + warp.rank_in(votes)] = v
        filled += wt.popcount(votes)
    if warp.lane == 0:
        counts[row] = filled


table = np.random.default_rng(8).integers(0, 1000, (3, 100), dtype=i32)
packed, counts = np.zeros_like(table), np.zeros(3, i32)
keep_multiples[1, 256](table, 3, packed, counts)
for row, kept, count in zip(table, packed, counts, strict=True):
    assert np.array_equal(kept[:count], row[row % 3 == 0])
print("multiples of 3 in each row:", counts)

# %% [markdown]
# ## Exercises
#
# Both are launched with a single warp, which may have 32 or 64 lanes.
#
# ### Exercise 1: `record_highs`
#
# Make `out[i]` the greatest of `x[0]` to `x[i]`. No value is negative, and `x` can have any length.


# %%
@wt.kernel
def record_highs(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    # Write your answer here.
    ...


course.check(record_highs)

# %% [markdown]
# ### Exercise 2: `drop_spaces`
#
# This kernel copies a text without its spaces, and stores the new length. One lane does it all. Put
# the whole warp to work.


# %%
@wt.kernel
def drop_spaces(warp: Warp, text: Buffer[u8], out: Buffer[u8], length: Buffer[i32]) -> None:
    if warp.lane == 0:
        filled = PerLane(0)
        for i in wt.range(text.size):
            if text[i] != ord(" "):
                out[filled] = text[i]
                filled += 1
        length[0] = filled


course.check(drop_spaces)
