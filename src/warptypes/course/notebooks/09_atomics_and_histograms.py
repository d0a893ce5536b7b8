# %% [markdown]
# # 9. Atomics and histograms
#
# A **histogram** counts how often each value occurs. Until now, you always knew which thread would
# write to which element. Here the data decides, and many threads may want the same counter at once.
#
# We will count the bytes of a text. To count a file of your own, use
# `data = np.fromfile("name", u8)`.

# %%
import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Role, Warp, course, i32, u8

text = b"Many threads want the same counter, and they must take turns to change it. " * 200
data = np.frombuffer(text, u8)
expected = np.bincount(data, minlength=256)

# %% [markdown]
# ## A lost update
#
# `counts[byte] += 1` is three steps: load the counter, add one, and store it. If two threads both
# load 7, they both store 8, and one of the two counts is lost.


# %%
@wt.kernel
def count_carelessly(warp: Warp, data: Buffer[u8], counts: Buffer[i32]) -> None:
    for i in wt.range(warp.grid.thread, data.size, warp.grid.threads):
        counts[data[i]] += 1


with course.expect_error("race"):
    count_carelessly[4, 256](data, np.zeros(256, i32))

# %% [markdown]
# An **atomic** operation does all three steps as one, so no other thread can come between them.
# `x.atomic_add(index, value)` also gives back what the element held before. There are others, such
# as `atomic_min`, `atomic_max` and `atomic_exchange`.


# %%
@wt.kernel
def count_globally(warp: Warp, data: Buffer[u8], counts: Buffer[i32]) -> None:
    for i in wt.range(warp.grid.thread, data.size, warp.grid.threads):
        counts.atomic_add(data[i], 1)


counts = np.zeros(256, i32)
in_global = wt.simulate(count_globally[4, 256], data, counts)
assert np.array_equal(counts, expected)
for byte in np.argsort(counts)[::-1][:4]:
    print(f"{counts[byte]:>6}  {bytes([byte])!r}")

# %% [markdown]
# That is right, but atomics on one address take turns. The report counts the extra turns within
# each request as **atomic collisions**. Here a small warp counts the letters of one word, and
# several lanes meet at one counter:

# %%
word = np.frombuffer(b"abacabad", u8) - ord("a")
wt.trace(count_globally.using(width=8)[1, 8], word, np.zeros(4, i32)).memory("counts")

# %% [markdown]
# ## A private histogram for each block
#
# On a GPU, the warps of the whole grid also queue for the same few counters, and each turn is a
# trip to global memory. The cure is **privatization**. Each block counts in shared memory of its
# own, and adds its counts to the result once, at the end. The three phases need two barriers
# between them.


# %%
@wt.kernel
def count_privately(warp: Warp, data: Buffer[u8], counts: Buffer[i32]) -> None:
    block = warp.block
    private = block.shared(i32, 256)
    for byte in wt.range(block.thread, 256, block.threads):
        private[byte] = 0  # shared memory starts as garbage
    block.sync()

    for i in wt.range(warp.grid.thread, data.size, warp.grid.threads):
        private.atomic_add(data[i], 1)
    block.sync()

    for byte in wt.range(block.thread, 256, block.threads):
        if private[byte] > 0:
            counts.atomic_add(byte, private[byte])


counts = np.zeros(256, i32)
in_shared = wt.simulate(count_privately[4, 256], data, counts)
assert np.array_equal(counts, expected)
wt.compare(in_global=in_global, in_shared=in_shared)

# %% [markdown]
# The sectors are down to little more than the text itself. The collisions are still there, but they
# now happen in shared memory, where a turn is much shorter. Each of those turns is a pass through a
# bank, so they show among the bank conflicts too.
#
# ## One atomic for lanes that agree
#
# If a few values make up most of the data, the lanes can settle it among themselves first.
# `warp.partition(key)` splits a warp into Groups, one for each key. In a Group, `rank` numbers the
# members from 0, and `size` counts them. So the first member can add the whole Group's count. This
# is called **aggregation**.


# %%
@wt.kernel
def count_together(warp: Warp, data: Buffer[u8], counts: Buffer[i32]) -> None:
    for i in wt.range(warp.grid.thread, data.size, warp.grid.threads):
        byte = data[i]
        with warp.partition(byte) as alike:
            if alike.rank == 0:
                counts.atomic_add(byte, alike.size)


mostly_zeros = np.where(np.arange(data.size) % 20 == 0, data, 0)
counts = np.zeros(256, i32)
together = wt.simulate(count_together[4, 256], mostly_zeros, counts)
assert np.array_equal(counts, np.bincount(mostly_zeros, minlength=256))
wt.compare(each_lane=wt.simulate(count_globally[4, 256], mostly_zeros, counts), together=together)

# %% [markdown]
# It trades collisions for instructions, so it pays only when the lanes often agree.
#
# ## A queue of jobs
#
# Since `atomic_add` gives back the old value, every caller gets a different number, like a ticket
# at a counter. Warps can use that to share out jobs: whichever warp is free draws the next one.
#
# A **Role** is a set of lanes with a name. Here one lane is the coordinator, which draws the
# ticket, and the others are the workers, which add up that row.

# %%
COORDINATOR = Role.lane(0, "coordinator")


@wt.kernel
def work_off(warp: Warp, jobs: Buffer[i32], next_job: Buffer[i32], totals: Buffer[i32]) -> None:
    workers = COORDINATOR.complement(warp.width)
    while True:
        ticket = PerLane(0)  # every lane hands a value to `broadcast`, so every lane needs one
        with warp.only(COORDINATOR):
            ticket = next_job.atomic_add(0, 1)
        job = warp.broadcast(ticket, 0)
        if job >= jobs.shape[0]:
            break  # `job` is Uniform, so the lanes leave together

        with warp.only(workers) as group:
            part = PerLane(0)
            for column in wt.range(group.rank, jobs.shape[1], group.size):
                part += jobs[job, column]
            total = group.sum(part)
            if group.rank == 0:  # this is lane 1
                totals[job] = total


jobs = np.random.default_rng(9).integers(0, 10, (11, 200), dtype=i32)
totals = np.zeros(11, i32)
work_off[2, 64](jobs, np.zeros(1, i32), totals)
assert np.array_equal(totals, jobs.sum(axis=1))
print("Four warps did 11 jobs:", totals)

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: `count_grades`
#
# Marks go from 0 to 100, and a mark's grade is `mark // 10`, so there are 11 grades. Give each
# block a private histogram. The blocks have 128 threads.


# %%
@wt.kernel
def count_grades(warp: Warp, marks: Buffer[i32], counts: Buffer[i32]) -> None:
    for i in wt.range(warp.grid.thread, marks.size, warp.grid.threads):
        counts.atomic_add(marks[i] // 10, 1)


course.check(count_grades)

# %% [markdown]
# ### Exercise 2: `spending`
#
# Customer `who[i]` spent `amounts[i]`, and this kernel adds up what each customer spent. A few
# customers make most of the purchases. Get rid of all the atomic collisions. A Group has a `sum`,
# as a warp does.


# %%
@wt.kernel
def spending(warp: Warp, who: Buffer[i32], amounts: Buffer[i32], totals: Buffer[i32]) -> None:
    i = warp.grid.thread
    if i < who.size:
        totals.atomic_add(who[i], amounts[i])


course.check(spending)
