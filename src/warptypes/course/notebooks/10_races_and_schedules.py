# %% [markdown]
# # 10. Races and schedules
#
# A GPU makes almost no promises about the order in which threads run. One warp may be far ahead of
# another, and one block may finish before another starts. The order that a launch happens to take
# is its **schedule**. A kernel is right only if it is right under every schedule, so one good run
# tells you little.

# %%
from typing import Literal

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp, course, f32, i32

# %% [markdown]
# ## A race that gives the right answer
#
# Two threads **race** if they use the same element, at least one of them writes it, and nothing
# makes one of them go first. Two atomics never race with each other.
#
# This kernel reverses an array through shared memory, and its barrier is missing. A launch would
# stop at the first fault. `wt.simulate` goes on to the end, so we can see the result too.


# %%
@wt.kernel
def reverse(warp: Warp, x: Buffer[i32], out: Buffer[i32], barrier: bool) -> None:
    t, n = warp.block.thread, warp.block.threads
    staged = warp.block.shared(i32, n)
    staged[t] = x[t]
    if barrier:
        warp.block.sync()
    out[t] = staged[n - 1 - t]


x, out = np.arange(1, 129, dtype=i32), np.zeros(128, i32)
report = wt.simulate(reverse[1, 128], x, out, barrier=False)
print(report.faults[0])
print("\nThe answer is", "right." if np.array_equal(out, x[::-1]) else "wrong.")

# %% [markdown]
# The simulator runs all the warps in step unless you say otherwise, and in that order the stores
# come first. It finds the race all the same, because it asks what *could* happen. Here are the two
# warps, in a smaller launch:

# %%
wt.trace(reverse.using(width=8)[1, 16], x[:16], out[:16], barrier=False)

# %% [markdown]
# `using(schedule=n)` makes the simulator take another order that a GPU might take. Under some of
# them, the race does harm:

# %%
for schedule in range(5):
    wrong = []
    for barrier in (False, True):
        wt.simulate(reverse.using(schedule=schedule)[1, 128], x, out, barrier)
        wrong.append((out != x[::-1]).sum())
    print(f"schedule {schedule}: {wrong[0]:>3} wrong without the barrier, {wrong[1]} with it")

# %% [markdown]
# A barrier puts everything before it, in all threads of the block, ahead of everything after it:

# %%
wt.trace(reverse.using(width=8)[1, 32], x[:32], out[:32], barrier=True).warps()

# %% [markdown]
# Even the lanes of one warp may drift apart. To pass data between them through memory, put
# `warp.sync()` between the store and the load.
#
# ## No race, and still not the same twice
#
# `wt.check` runs a launch under several schedules, and compares the results. Use it to test your
# own kernels. It is also what `course.check` uses.
#
# This sum has no race, since it uses atomics. But floats round at every addition, so the result
# depends on the order in which the blocks arrive:


# %%
@wt.kernel
def sum_in_any_order(warp: Warp, x: Buffer[f32], total: Buffer[f32]) -> None:
    mine = PerLane(0.0)
    for i in wt.range(warp.grid.thread, x.size, warp.grid.threads):
        mine += x[i]
    part = warp.block.sum(mine)
    if warp.block.thread == 0:
        total.atomic_add(0, part)


values = np.random.default_rng(10).standard_normal(4000, f32)
with course.expect_error("schedule-dependent"):
    wt.check(sum_in_any_order[16, 128], values, np.zeros(1, f32))

# %% [markdown]
# Often that is good enough. But if you want the same bits every time, the parts must be added in a
# fixed order.
#
# ## Handing data between blocks
#
# There is no barrier between blocks. The simple way to wait for all of them is to end the kernel
# and launch another.
#
# There is also a way to do it in one launch. Each block stores its part, and then draws a ticket.
# The block that draws the last ticket knows that all the others have stored theirs, and it adds up
# the parts.
#
# But a GPU may let other threads see a thread's stores late, or out of order. An ordinary atomic is
# **relaxed**: it promises nothing about other memory. With `order="acq_rel"`, it **releases** all
# that its thread wrote before, and **acquires** all that was released by those who came earlier.


# %%
@wt.kernel
def sum_in_fixed_order(
    warp: Warp,
    x: Buffer[f32],
    parts: Buffer[f32],
    tickets: Buffer[i32],
    total: Buffer[f32],
    order: Literal["relaxed", "acq_rel"],
) -> None:
    block = warp.block
    mine = PerLane(0.0)
    for i in wt.range(warp.grid.thread, x.size, warp.grid.threads):
        mine += x[i]
    part = block.sum(mine)

    ticket = PerLane(0)
    if block.thread == 0:
        parts[block.index] = part
        ticket = tickets.atomic_add(0, 1, order=order)
    block.sync()  # passes on to the other threads what thread 0 has acquired

    if block.broadcast(ticket, 0) == warp.grid.blocks - 1:
        mine = PerLane(0.0)
        for i in wt.range(block.thread, parts.size, block.threads):
            mine += parts[i]
        total[0] = block.sum(mine)  # all threads store the same bits, which is no race


launch, parts, total = sum_in_fixed_order[16, 128], np.zeros(16, f32), np.zeros(1, f32)
with course.expect_error("race"):
    launch(values, parts, np.zeros(1, i32), total, "relaxed")

# %% [markdown]
# With the right order, every schedule gives the same bits. The comparison shows the price.

# %%
launch(values, parts, np.zeros(1, i32), total, "acq_rel")
assert np.isclose(total[0], values.sum(), atol=1e-3)
fixed_order = wt.check(launch, values, parts, np.zeros(1, i32), total, "acq_rel", schedules=3)
print(f"No fault and no difference in {len(fixed_order.runs)} runs.")
any_order = wt.simulate(sum_in_any_order[16, 128], values, np.zeros(1, f32))
wt.compare(any_order=any_order, fixed_order=fixed_order)

# %% [markdown]
# ## Exercises
#
# Both are launched with one block, which has a thread for each element.
#
# ### Exercise 1: `shift_left`
#
# This kernel should move every element one place to the left, and the first one to the end. It has
# a race. Fix it with as few barriers as you can. You need no shared memory, since a barrier orders
# global memory too.


# %%
@wt.kernel
def shift_left(warp: Warp, x: Buffer[i32]) -> None:
    t = warp.block.thread
    x[t] = x[(t + 1) % x.size]


course.check(shift_left)

# %% [markdown]
# ### Exercise 2: `spread_heat`
#
# In each step, every place on a ring takes the mean of its two neighbours. The kernel has two
# barriers in each step. Remove each in turn, and read what goes wrong. Then find a way to need only
# one: what if the even steps and the odd steps used different memory? That is called **double
# buffering**.


# %%
@wt.kernel
def spread_heat(warp: Warp, heat: Buffer[f32], steps: Uniform[i32]) -> None:
    t, n = warp.block.thread, warp.block.threads
    ring = warp.block.shared(f32, n)
    v = heat[t]
    for _ in wt.range(steps):
        ring[t] = v
        warp.block.sync()
        v = (ring[(t + n - 1) % n] + ring[(t + 1) % n]) / 2
        warp.block.sync()
    heat[t] = v


course.check(spread_heat)
