# %% [markdown]
# # 7. Reductions
#
# A **reduction** turns many values into one: their sum, say, or the greatest of them. So far each
# thread has had a result of its own. Now they must work together on a single one.

# %%
import numpy as np

import warptypes as wt
from warptypes import Buffer, LaneId, PerLane, Warp, course, f32, i32

# %% [markdown]
# ## A tree in shared memory
#
# Adding 256 numbers one after another takes 255 steps. But you can add them in pairs, then add the
# results in pairs, and so on. That takes only 8 steps, since the additions within a step can all
# happen at once.
#
# In this kernel, the lower half of the threads adds the upper half's values to its own, until one
# value is left. The threads that still work are neighbours, so most warps are either busy or idle
# as a whole.
#
# Each block then adds its sum to the total. Many blocks may do that at the same moment, so it takes
# `atomic_add`, which makes them take turns. Notebook 9 says more about it.


# %%
@wt.kernel
def sum_by_tree(warp: Warp, x: Buffer[i32], total: Buffer[i32]) -> None:
    i, t = warp.grid.thread, warp.block.thread
    partial = warp.block.shared(i32, warp.block.threads)
    partial[t] = x.load(i, where=i < x.size, other=0)
    half = warp.block.threads // 2
    while half > 0:  # `half` is a Python int, so this loop is unrolled
        warp.block.sync()
        if t < half:
            partial[t] += partial[t + half]
        half //= 2
    if t == 0:
        total.atomic_add(0, partial[0])


eight = np.array([3, 1, 4, 1, 5, 9, 2, 6], i32)
wt.trace(sum_by_tree.using(width=8)[1, 8], eight, np.zeros(1, i32))

# %% [markdown]
# ## Shuffles
#
# The lanes of one warp have a quicker way to talk. A **shuffle** lets each lane read a value
# straight from another lane, with no memory and no barrier.
#
# You can try shuffles outside a kernel. `Warp(8)` makes a small warp, and `PerLane` takes a value
# for each of its lanes.

# %%
warp = Warp(8)
v = PerLane(eight)
print("v                   ", v.get())
print("shuffle(v, 7 - lane)", warp.shuffle(v, 7 - warp.lane).get())  # from any lane that you choose
print("shuffle_up(v, 1)    ", warp.shuffle_up(v, 1).get())  # from lane - 1; lane 0 keeps its own
print("shuffle_down(v, 1)  ", warp.shuffle_down(v, 1).get())  # from lane + 1
print("shuffle_xor(v, 1)   ", warp.shuffle_xor(v, 1).get())  # from lane ^ 1, so pairs swap

# %% [markdown]
# With `shuffle_xor`, each lane has a partner, and both add the same two numbers. Halve the distance
# to the partner each time, and every lane ends with the total. The pattern is called a
# **butterfly**.
#
# `@wt.device` marks a helper that kernels can call. A shuffle is a collective, so the threads past
# the end must not leave. They stay, and bring a zero.


# %%
@wt.device
def butterfly_sum(warp: Warp, v: PerLane[i32]) -> PerLane[i32]:
    distance = warp.width // 2
    while distance > 0:
        v += warp.shuffle_xor(v, distance)
        distance //= 2
    return v


@wt.kernel
def sum_by_shuffles(warp: Warp, x: Buffer[i32], total: Buffer[i32]) -> None:
    i = warp.grid.thread
    part = butterfly_sum(warp, x.load(i, where=i < x.size, other=0))
    if warp.lane == 0:
        total.atomic_add(0, part)


wt.trace(sum_by_shuffles.using(width=8)[1, 8], eight, np.zeros(1, i32))

# %% [markdown]
# ## Three kinds of value
#
# You need not write the butterfly yourself, because `warp.sum` is built in. The type of a result
# says which lanes have it:
#
# | Type | Which lanes have it | Example |
# |---|---|---|
# | `PerLane` | Each lane has its own | `x[warp.lane]` |
# | `Uniform` | All lanes have the same one | `warp.sum(v)`, `x.size` |
# | `SingleLane` | One lane has it, and the others have nothing | `warp.reduce_sum(v)` |
#
# A branch on a `Uniform` never splits a warp, so a collective may stand inside it. A `SingleLane`
# is stored, or added atomically, by its own lane alone, so it needs no `if warp.lane == 0`.

# %%
print(v, "has", v.get(LaneId(5)), "in lane 5")
print(warp.sum(v))
print(warp.sum(v) - v)  # a Uniform mixed with a PerLane is a PerLane
largest = warp.reduce_max(v)
print(largest)

# %% [markdown]
# In CUDA C++, the other lanes would hold a partial result, and nothing would stop you from using
# it. Here that is an error, and `.broadcast()` hands the value to all the lanes.

# %%
with course.expect_error("warp-single-lane"):
    print(largest - v)  # type: ignore[arg-type]
print(largest.broadcast() - v)

# %% [markdown]
# ## Reduce late
#
# Even a butterfly is work that a simple loop would not need. So a fast reduction launches fewer
# threads, lets each add up many elements by itself, and combines the threads only once, at the end.


# %%
@wt.kernel
def sum_late(warp: Warp, x: Buffer[i32], total: Buffer[i32]) -> None:
    mine = PerLane(0)
    for i in wt.range(warp.grid.thread, x.size, warp.grid.threads):
        mine += x[i]
    total.atomic_add(0, warp.reduce_sum(mine))


x = np.random.default_rng(7).integers(-100, 100, 8000, dtype=i32)
launches = {
    "tree": sum_by_tree.forall(x.size),
    "shuffles": sum_by_shuffles.forall(x.size),
    "late": sum_late[2, 256],
}
reports = {}
for name, launch in launches.items():
    total = np.zeros(1, i32)
    reports[name] = wt.simulate(launch, x, total)
    assert total[0] == x.sum()
wt.compare(**reports)

# %% [markdown]
# A block has such collectives too: `warp.block.sum(mine)` adds up all its threads, and brings its
# own shared memory and barriers.
#
# ## A warp for each row
#
# In notebook 3, a thread for each row of a matrix made loads that were not coalesced. Now we can
# give each row to a whole warp, whose lanes read neighbouring columns and then combine what they
# found.
#
# **Softmax** turns a row of scores into probabilities: it takes `exp` of each, and divides by the
# sum. It needs two reductions, because the row's greatest score must be subtracted first, or `exp`
# would overflow. The lanes may make different numbers of iterations, which does no harm, since the
# collectives come after the loops.


# %%
@wt.kernel
def softmax(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    rows, columns = x.shape
    for row in wt.range(warp.grid.warp, rows, warp.grid.warps):
        highest = PerLane(-np.inf)
        for column in wt.range(warp.lane, columns, warp.width):
            highest = max(highest, x[row, column])
        peak = warp.max(highest)

        part = PerLane(0.0)
        for column in wt.range(warp.lane, columns, warp.width):
            part += wt.exp(x[row, column] - peak)
        total = warp.sum(part)

        for column in wt.range(warp.lane, columns, warp.width):
            out[row, column] = wt.exp(x[row, column] - peak) / total


scores = 1000 + np.random.default_rng(7).standard_normal((37, 101), f32)
chances = np.zeros_like(scores)
softmax[4, 128](scores, chances)
powers = np.exp(scores - scores.max(axis=1, keepdims=True))
assert np.allclose(chances, powers / powers.sum(axis=1, keepdims=True))
print("The first rows add up to", chances.sum(axis=1)[:4])

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: `dot`
#
# This kernel adds the dot product of `a` and `b` to `total[0]`, with an atomic for every element.
# Make it do one atomic for each warp, or for each block.


# %%
@wt.kernel
def dot(warp: Warp, a: Buffer[f32], b: Buffer[f32], total: Buffer[f32]) -> None:
    for i in wt.range(warp.grid.thread, a.size, warp.grid.threads):
        total.atomic_add(0, a[i] * b[i])


course.check(dot)

# %% [markdown]
# ### Exercise 2: `row_spread`
#
# Make `out[row]` the greatest value of that row minus its least. Keep the loads coalesced. There
# may be more rows than warps. Write `warp.width` rather than 32, as the checker also tries warps of
# 64 lanes.


# %%
@wt.kernel
def row_spread(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    # Write your answer here.
    ...


course.check(row_spread)
