# %% [markdown]
# # 6. Divergence
#
# A warp carries out one instruction at a time, for all its lanes. So what happens at an `if` on
# which the lanes disagree? The warp runs both sides, one after the other. On each side, the lanes
# that did not choose it sit idle. This is called **divergence**.

# %%
import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, course, f32, i32


@wt.kernel
def collatz_step(warp: Warp, x: Buffer[i32]) -> None:
    n = x[warp.lane]
    if n % 2 == 0:
        n = n // 2
    else:
        n = 3 * n + 1
    x[warp.lane] = n


wt.trace(collatz_step.using(width=8)[1, 8], np.array([6, 7, 8, 10, 3, 4, 9, 2], i32))

# %% [markdown]
# The dots are idle lanes. After the `if`, the lanes rejoin and go on together.
#
# ## What it costs
#
# A warp whose lanes all agree skips the side that none of them takes. So a branch is cheap if it
# splits the threads *between* warps, and costly if it splits them *inside* a warp.
#
# In this kernel, each element gets one of two long treatments, chosen by its sign. We run it twice
# on the same numbers: first mixed, and then sorted.


# %%
@wt.kernel
def treat(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    i = warp.grid.thread
    v = x[i]
    if v < 0:
        for _ in range(10):
            v = wt.sin(v) - 1
    else:
        for _ in range(10):
            v = wt.sqrt(v) + 1
    out[i] = v


rng = np.random.default_rng(6)
x, out = rng.standard_normal(1024, f32), np.zeros(1024, f32)
mixed = wt.simulate(treat[4, 256], x, out)
in_order = wt.simulate(treat[4, 256], np.sort(x), out)
wt.compare(mixed=mixed, in_order=in_order)

# %% [markdown]
# The flops, which count the work of active lanes, are the same. The warp instructions are not. A
# report also says, for each line, what share of the lanes was active when it ran:

# %%
print("mixed  in order")
for before, after in zip(mixed.lines, in_order.lines, strict=True):
    print(f"{before.active_share:>5.0%}  {after.active_share:>8.0%}  {before.text}")

# %% [markdown]
# The guard `if i < x.size` is a branch too, but it splits at most one warp of the whole grid. Do
# not worry about it.
#
# ## Loops diverge too
#
# If the lanes of a warp need different numbers of iterations, the warp runs until its slowest lane
# is done. The others wait.


# %%
@wt.kernel
def count_halvings(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    n, steps = x[warp.lane], PerLane(0)
    while n > 1:
        n //= 2
        steps += 1
    out[warp.lane] = steps


numbers = np.array([2, 1, 3, 20, 2, 1, 5, 2], i32)
wt.trace(count_halvings.using(width=8)[1, 8], numbers, np.zeros(8, i32))

# %% [markdown]
# ## Operations that need every lane
#
# Divergence can also make a kernel wrong. Some operations are done by several threads together, and
# they are called **collectives**. You know one already: every thread of a block must reach
# `warp.block.sync()`. A warp has collectives too. For example, `warp.min(v)` gives every lane the
# least `v` in the warp, and `warp.max` and `warp.sum` work in the same way.
#
# A collective cannot stand in a branch that only some of the lanes take. In CUDA C++ that compiles,
# and then hangs or gives wrong numbers. Here it is an error before anything runs. This kernel tries
# to subtract, from each positive value, the least positive value in its warp:


# %%
@wt.kernel
def divergent(warp: Warp, x: Buffer[f32]) -> None:
    i = warp.grid.thread
    if x[i] > 0:
        x[i] -= warp.min(x[i])  # type: ignore[warp-divergent]


with course.expect_error("warp-divergent"):
    divergent[1, 128](x.copy())

# %% [markdown]
# There are two ways to fix it. The usual one is to **move the collective out** of the branch. The
# lanes that have nothing to add still take part, and bring a value that cannot change the result:
# infinity for a minimum, or 0 for a sum. `wt.where(test, a, b)` chooses between two values in each
# lane.
#
# The other way is to name the lanes that are left. `with warp.only(test) as group:` runs its body
# in the lanes that pass the test. They form a **Group**, which has collectives of its own.


# %%
@wt.kernel
def moved_out(warp: Warp, x: Buffer[f32]) -> None:
    i = warp.grid.thread
    least = warp.min(wt.where(x[i] > 0, x[i], np.inf))
    if x[i] > 0:
        x[i] -= least


@wt.kernel
def with_a_group(warp: Warp, x: Buffer[f32]) -> None:
    i = warp.grid.thread
    with warp.only(x[i] > 0) as positive:
        x[i] -= positive.min(x[i])


by_warp = x[:128].reshape(4, 32)
least = np.where(by_warp > 0, by_warp, np.inf).min(axis=1, keepdims=True)
for kernel in (moved_out, with_a_group):
    result = by_warp.flatten()
    kernel[1, 128](result)
    assert np.array_equal(result, np.where(by_warp > 0, by_warp - least, by_warp).ravel())

# %% [markdown]
# An early `return` splits a warp just as an `if` does. So does a loop with bounds that differ
# between the lanes, but only until the loop ends.
#
# ## Exercises
#
# ### Exercise 1: `two_recipes`
#
# The elements at even places get one recipe, and those at odd places get another. In this kernel
# every warp runs both recipes with half of its lanes idle. Share out the elements in another way,
# so that the lanes are busy. The launch has blocks of 128 threads, and at least one thread for each
# element. You need not use them all.


# %%
@wt.kernel
def two_recipes(warp: Warp, x: Buffer[f32]) -> None:
    i = warp.grid.thread
    if i < x.size:
        v = x[i]
        if i % 2 == 0:
            for _ in range(10):
                v = wt.sqrt(v + 1)
        else:
            for _ in range(10):
                v = v * 0.5 + 1
        x[i] = v


course.check(two_recipes)

# %% [markdown]
# ### Exercise 2: `share_of_positives`
#
# This kernel should divide each positive value by the sum of the positive values in its warp, and
# leave the other values alone. It does not compile. Fix it, and remember the threads past the end.


# %%
@wt.kernel
def share_of_positives(warp: Warp, x: Buffer[f32]) -> None:
    i = warp.grid.thread
    if i < x.size and x[i] > 0:
        x[i] = x[i] / warp.sum(x[i])  # type: ignore[warp-divergent]


course.check(share_of_positives)
