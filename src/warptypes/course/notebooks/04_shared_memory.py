# %% [markdown]
# # 4. Shared memory and its banks
#
# To transpose a matrix, you read its rows and write them as columns. Whichever way you arrange the
# threads, either the load or the store runs down a column, and is not coalesced. This notebook gets
# around that with a second kind of memory.

# %%
import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, course, f32


@wt.kernel
def transpose_directly(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    column, row, _ = warp.grid.thread_xyz
    if row < x.shape[0] and column < x.shape[1]:
        out[column, row] = x[row, column]


x = np.arange(64 * 96, dtype=f32).reshape(64, 96)
out = np.zeros((96, 64), f32)
direct = wt.simulate(transpose_directly[(3, 2), (32, 32)], x, out)
direct

# %% [markdown]
# ## Shared memory
#
# Each processor of a GPU has a small, fast memory on the chip. A block can ask for some with
# `warp.block.shared(dtype, shape)`. All threads of that block see the same array, and no other
# block sees it. It starts as garbage, and is gone when the block ends.
#
# **Shared memory** has no sectors, so it is a good place to turn data around. Each block will:
#
# 1. load a square of 32 by 32 elements, called a **tile**, along its rows;
# 2. wait until the whole tile is there;
# 3. read the tile down its columns, and store those as rows of the result.
#
# Step 2 is needed because a thread reads what a thread of another warp wrote, and warps run at
# their own pace. `warp.block.sync()` is a **barrier**: no thread goes past it until every thread of
# the block has reached it. For that reason it must stand outside the guards.


# %%
@wt.kernel
def transpose(warp: Warp, x: Buffer[f32], out: Buffer[f32], padding: int, barrier: bool) -> None:
    across, down, _ = warp.block.thread_xyz
    left, top = 32 * warp.block.index_xyz[0], 32 * warp.block.index_xyz[1]
    tile = warp.block.shared(f32, (32, 32 + padding))

    if top + down < x.shape[0] and left + across < x.shape[1]:
        tile[down, across] = x[top + down, left + across]
    if barrier:
        warp.block.sync()
    if left + down < out.shape[0] and top + across < out.shape[1]:
        out[left + down, top + across] = tile[across, down]


launch = transpose[(3, 2), (32, 32)]
tiled = wt.simulate(launch, x, out, padding=0, barrier=True)
assert np.array_equal(out, x.T)
wt.compare(direct=direct, tiled=tiled)

# %% [markdown]
# Notice that `across`, which differs between the lanes of a warp, is in the last index of both `x`
# and `out`. Both accesses are now coalesced.
#
# Without the barrier, a thread might read its element before the other thread has written it. That
# is called a **race**. A GPU may well give the right answer many times before it gives a wrong one.
# The simulator reports the race on every run:

# %%
with course.expect_error("race"):
    launch(x, out, padding=0, barrier=False)

# %% [markdown]
# ## Banks
#
# The tiled kernel moves fewer sectors, but it has gained thousands of **bank conflicts**.
#
# Shared memory is made of 32 **banks**. Its 4-byte words are dealt out to them like cards: word 0
# lies in bank 0, word 1 in bank 1, and word 32 in bank 0 again. In one pass, each bank can serve
# one word. If the lanes of a request want different words from one bank, they must take turns, and
# each extra pass counts as a conflict. Lanes that want the very same word share a pass.
#
# A row of the tile has 32 words, so a whole column lies in one bank. In this picture, the store
# along a row uses every bank once, and the load down a column sends all the lanes to the same bank:

# %%
wt.trace(launch, x, out, padding=0, barrier=True).memory("tile")

# %% [markdown]
# The cure is **padding**: make each row one element longer, and never use that element. Each row
# then starts one bank further on than the row before it, so a column is spread over all 32 banks.

# %%
wt.trace(launch, x, out, padding=1, barrier=True).memory("tile")

# %%
padded = wt.simulate(launch, x, out, padding=1, barrier=True)
wt.compare(direct=direct, tiled=tiled, padded=padded)

# %% [markdown]
# Not every padding works. The **ways** of an access are the passes that its worst request takes.
# Can you see the rule?

# %%
for padding in (0, 1, 2, 3, 8):
    report = wt.simulate(launch, x, out, padding=padding, barrier=True)
    ways = max(access.ways for access in report.accesses)
    print(f"rows of {32 + padding} words: {ways:>2}-way")

# %% [markdown]
# The ways are the greatest common divisor of the row's length and 32, so any odd length will do.
#
# ## Exercises
#
# ### Exercise 1: `row_totals`
#
# `x` has 32 columns, and each block of 32 threads adds up 32 of its rows. The block loads them into
# a tile, so that the loads are coalesced, and then each thread adds up one row of the tile. Find
# the bank conflicts, and remove them.


# %%
@wt.kernel
def row_totals(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    t, top = warp.block.thread, 32 * warp.block.index
    tile = warp.block.shared(f32, (32, 32))
    for row in wt.range(32):
        tile[row, t] = x[top + row, t]
    warp.block.sync()
    total = PerLane(0.0)
    for column in wt.range(32):
        total += tile[t, column]
    out[top + t] = total


course.check(row_totals)

# %% [markdown]
# ### Exercise 2: `rotate`
#
# This kernel turns a matrix a quarter turn to the left, as `np.rot90` does. Its store is not
# coalesced. Rewrite it with a tile, and leave no bank conflicts. The blocks have 32 by 32 threads
# and cover `x`, which can have any shape.


# %%
@wt.kernel
def rotate(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    column, row, _ = warp.grid.thread_xyz
    rows, columns = x.shape
    if row < rows and column < columns:
        out[columns - 1 - column, row] = x[row, column]


course.check(rotate)
