# %% [markdown]
# # 11. Warps of 32 and 64 lanes
#
# The number of lanes in a warp is its **width**. NVIDIA's GPUs have 32, and AMD's have 32 or 64. A
# kernel that takes 32 for granted may run on a wider warp without any error, and give wrong
# answers. The simulator can run either width, so you can find that out without owning both.

# %%
from typing import TypeVar

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp, course, f32, i32, u8, u32

# %% [markdown]
# ## A hidden 32
#
# The number 32 is nowhere in this kernel, but its list of distances is made for that width.


# %%
@wt.kernel
def sum_for_32(warp: Warp, x: Buffer[i32], total: Buffer[i32]) -> None:
    v = x[warp.grid.thread]
    for distance in (16, 8, 4, 2, 1):
        v += warp.shuffle_down(v, distance)
    if warp.lane == 0:
        total.atomic_add(0, v)


ones = np.ones(256, i32)
with course.expect_error("width-dependent"):
    wt.check(sum_for_32[2, 128], ones, np.zeros(1, i32))

# %% [markdown]
# `wt.check` tries both widths, and here they disagree: with 64 lanes, the upper half of each warp
# is never added. The opposite mistake can be caught before anything runs, since a warp of 32 has no
# lane 63:


# %%
@wt.kernel
def reverse_for_64(warp: Warp, x: Buffer[i32]) -> None:
    x[warp.lane] = warp.shuffle_xor(x[warp.lane], 63)


line = np.arange(64, dtype=i32)
reverse_for_64.using(width=64)[1, 64](line)
print(line[:5], "\n")
with course.expect_error("warp-range"):
    reverse_for_64.using(width=32)[1, 32](line)

# %% [markdown]
# Three habits keep a kernel right at both widths:
#
# - Write `warp.width` wherever you would write 32, and work out distances from it.
# - Use `warp.lane`, `warp.index` and `warp.grid.warp`, and not `thread % 32` or `thread // 32`.
# - Keep a ballot in the `u64` that it comes in. A `u32` loses the upper 32 lanes.
#
# This kernel follows them. It finds the first negative value in each row. `wt.first_set` gives the
# place of a ballot's lowest set bit.


# %%
@wt.kernel
def first_negative(warp: Warp, x: Buffer[f32], found: Buffer[i32]) -> None:
    for row in wt.range(warp.grid.warp, x.shape[0], warp.grid.warps):
        place = Uniform.from_const(-1)
        for start in wt.range(0, x.shape[1], warp.width):
            column = start + warp.lane
            votes = warp.ballot(x.load((row, column), where=column < x.shape[1], other=0) < 0)
            if votes != 0:
                place = start + wt.first_set(votes)
                break
        found[row] = place


table = np.ones((4, 150), f32)
table[0, 3] = table[1, 40] = table[1, 41] = table[2, 149] = -1
for width in (32, 64):
    found = np.zeros(4, i32)
    first_negative.using(width=width)[1, 128](table, found)
    assert found.tolist() == [3, 40, 149, -1]
    print(f"{width} lanes: {found}")

# %% [markdown]
# ## A sort for any width
#
# `warp.width` is a Python int, so loops over it are unrolled to suit each width. A **bitonic sort**
# merges sorted runs of 2 lanes into runs of 4, then 8, and so on. Neighbouring runs are sorted in
# opposite directions, which lets a butterfly merge them. In each exchange both partners shuffle,
# and then one keeps the lesser value and the other the greater.
#
# The `TypeVar` lets the same text serve every element type too. `warp.sort` is the built-in form.

# %%
T = TypeVar("T", bound=wt.Scalar)


@wt.kernel
def sort_each_warp(warp: Warp, x: Buffer[T]) -> None:
    v = x[warp.grid.thread]
    run = 2
    while run <= warp.width:
        ascending = warp.lane & run == 0
        distance = run // 2
        while distance > 0:
            partner = warp.shuffle_xor(v, distance)
            is_lower = warp.lane & distance == 0
            v = wt.where(is_lower == ascending, wt.minimum(v, partner), wt.maximum(v, partner))
            distance //= 2
        run *= 2
    x[warp.grid.thread] = v


rng = np.random.default_rng(11)
for width, numbers in ((32, rng.random(128, f32)), (64, rng.integers(0, 99, 128, u8))):
    in_order = np.sort(numbers.reshape(-1, width)).ravel()
    sort_each_warp.using(width=width)[1, 128](numbers)
    assert np.array_equal(numbers, in_order)

wt.trace(sort_each_warp.using(width=4)[1, 4], np.array([7, 9, 4, 1], i32))

# %% [markdown]
# ## Choosing your own width
#
# A warp for each row wastes most of its lanes if the rows are short, and a wider warp wastes more.
# `warp.tile(n)` cuts a warp into runs of `n` lanes, where `n` is a power of two. Each such **Tile**
# acts as a small warp, with its own `lane` and its own collectives. (It has nothing to do with the
# tiles of a matrix in shared memory.)
#
# Here is a **sparse** matrix times a vector. Nearly all of the matrix is zero, so only the other
# entries are stored, row after row, each with its column. Those of a row go from `starts[row]` up
# to `starts[row + 1]`. This format is called CSR, for compressed sparse rows.


# %%
@wt.kernel
def matvec(
    warp: Warp,
    starts: Buffer[i32],
    columns: Buffer[i32],
    values: Buffer[f32],
    x: Buffer[f32],
    y: Buffer[f32],
    lanes: int,
) -> None:
    tile = warp.tile(lanes)
    row = tile.grid_index
    if row < y.size:  # this may split a warp, but never a tile
        part = PerLane(0.0)
        for k in wt.range(starts[row] + tile.lane, starts[row + 1], tile.width):
            part += values[k] * x[columns[k]]
        total = tile.sum(part)
        if tile.lane == 0:
            y[row] = total


dense = rng.random((203, 300), f32) * (rng.random((203, 300)) < 0.02)
rows, columns = np.nonzero(dense)
starts = np.searchsorted(rows, np.arange(204)).astype(i32)
x, y = rng.random(300, f32), np.zeros(203, f32)

reports = {}
for lanes in (64, 32, 8):
    launch = matvec.using(width=64).forall(y.size * lanes)
    report = wt.simulate(launch, starts, columns.astype(i32), dense[rows, columns], x, y, lanes)
    assert np.allclose(y, dense @ x)
    busy = next(n.active_share for n in report.lines if n.text.startswith("part +="))
    print(f"{lanes:>2} lanes for a row: {busy:.0%} of the lanes are busy in the inner loop")
    reports[f"tiles_of_{lanes}"] = report
wt.compare(**reports)

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: `count_zeros`
#
# This kernel counts the zeros in `x`. It was written for 32 lanes, and it takes that for granted in
# two places. Make it right at both widths.


# %%
@wt.kernel
def count_zeros(warp: Warp, x: Buffer[i32], count: Buffer[i32]) -> None:
    i = warp.grid.thread
    votes = warp.ballot(x.load(i, where=i < x.size, other=1) == 0).astype(u32)
    if i % 32 == 0:
        count.atomic_add(0, wt.popcount(votes))


course.check(count_zeros)

# %% [markdown]
# ### Exercise 2: `short_row_sums`
#
# Every row of `x` has 8 elements, so a warp for each row leaves most lanes idle. Keep them all
# busy, at either width, and keep the loads coalesced. There may be more rows than tiles.


# %%
@wt.kernel
def short_row_sums(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    for row in wt.range(warp.grid.warp, x.shape[0], warp.grid.warps):
        out[row] = warp.reduce_sum(x.load((row, warp.lane), where=warp.lane < 8, other=0))


course.check(short_row_sums)
