# %% [markdown]
# # 5. Multiplying matrices in tiles
#
# In the product `c = a @ b`, the element `c[row, column]` is the sum of `a[row, k] * b[k, column]`
# over all `k`. Most of the work of a neural network is this one operation. The simplest kernel
# gives each element of `c` to one thread.

# %%
import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, course, f32


@wt.kernel
def matmul_naive(warp: Warp, a: Buffer[f32], b: Buffer[f32], c: Buffer[f32]) -> None:
    column, row, _ = warp.grid.thread_xyz
    if row < c.shape[0] and column < c.shape[1]:
        total = PerLane(0.0)
        for k in wt.range(a.shape[1]):
            total += a[row, k] * b[k, column]
        c[row, column] = total


rng = np.random.default_rng(5)
a, b = rng.random((64, 64), f32), rng.random((64, 64), f32)
c = np.zeros((64, 64), f32)
naive = wt.simulate(matmul_naive[(4, 4), (16, 16)], a, b, c)
assert np.allclose(c, a @ b)
naive

# %% [markdown]
# Each request touches only two sectors, so coalescing is not the trouble here. The trouble is the
# number of requests. Every element of `a` is needed by a whole row of threads, and every element of
# `b` by a whole column, and they keep loading them again.
#
# The report's **flops per byte** divides the floating-point operations by the bytes moved. It is
# also called **arithmetic intensity**. A modern GPU can do tens of operations in the time that its
# memory takes to deliver one byte. At this intensity, its arithmetic would stand idle most of the
# time.
#
# ## Tiles
#
# A block of 16 by 16 threads computes a 16 by 16 square of `c`. For that it needs 16 rows of `a`
# and 16 columns of `b`. They may be too long for shared memory, so the block works through them in
# **phases**. In each phase:
#
# 1. Each thread loads one element of `a` and one of `b`, so that the block has a tile of each.
# 2. The block waits until both tiles are complete.
# 3. Each thread multiplies a row of one tile by a column of the other, and adds that to its total.
# 4. The block waits again, so that nobody overwrites a tile that another thread is still reading.
#
# This picture shows what the block in the second row and third column of the grid uses in its
# second phase, in white, and over all its phases, in grey:

# %%
of_a, of_b, of_c = np.zeros((3, 64, 64))
of_a[16:32, :], of_a[16:32, 16:32] = 1, 2
of_b[:, 32:48], of_b[16:32, 32:48] = 1, 2
of_c[16:32, 32:48] = 2
course.images(a=of_a, b=of_b, c=of_c)

# %% [markdown]
# A matrix need not be a whole number of tiles. A thread that lies outside `c` cannot simply leave,
# because it must still load its share of the tiles and come to the barriers. So only the loads and
# the store are guarded. `a.load(index, where=test, other=0)` gives 0 to the lanes that fail the
# test, and zeros add nothing to a sum.


# %%
@wt.kernel
def matmul_tiled(warp: Warp, a: Buffer[f32], b: Buffer[f32], c: Buffer[f32]) -> None:
    side = warp.block.threads_xyz[0]
    across, down, _ = warp.block.thread_xyz
    column, row, _ = warp.grid.thread_xyz
    (rows, depth), columns = a.shape, b.shape[1]
    a_tile = warp.block.shared(f32, (side, side))
    b_tile = warp.block.shared(f32, (side, side))

    total = PerLane(0.0)
    for start in wt.range(0, depth, side):
        a_inside = row < rows and start + across < depth
        b_inside = start + down < depth and column < columns
        a_tile[down, across] = a.load((row, start + across), where=a_inside, other=0)
        b_tile[down, across] = b.load((start + down, column), where=b_inside, other=0)
        warp.block.sync()
        for k in wt.range(side):
            total += a_tile[down, k] * b_tile[k, across]
        warp.block.sync()

    if row < rows and column < columns:
        c[row, column] = total


odd = np.zeros((20, 37), f32)  # always test a size that is no multiple of the tile
matmul_tiled[(3, 2), (16, 16)](a[:20, :19], b[:19, :37], odd)
assert np.allclose(odd, a[:20, :19] @ b[:19, :37])

# %% [markdown]
# `trace.warps()` draws a whole block, with a column for each warp. Here is a tiny launch, with
# tiles of 4 by 4 and warps of 8 lanes. Find the two barriers of each phase.

# %%
tiny = matmul_tiled.using(width=8)[(1, 1), (4, 4)]
wt.trace(tiny, a[:4, :8], b[:8, :4], np.zeros((4, 4), f32)).warps()

# %% [markdown]
# ## What it saves
#
# Each element that a block loads is now used by a whole row or column of its threads. So doubling
# the side of the tile halves the loads.

# %%
reports = {"naive": naive}
for side in (8, 16, 32):
    launch = matmul_tiled[(64 // side, 64 // side), (side, side)]
    reports[f"tiles_of_{side}"] = wt.simulate(launch, a, b, c)
    assert np.allclose(c, a @ b)
wt.compare(**reports)

# %% [markdown]
# The flops are the same in every column, while the sectors fall. The price is more instructions and
# some barriers, which is a good trade for a kernel that was waiting for memory.
#
# Tiles cannot grow for ever, as a block has at most 1,024 threads and little shared memory. To go
# further, each thread computes several elements of `c`. That is called **thread coarsening**, and
# it is the second exercise.
#
# ## Exercises
#
# ### Exercise 1: `times_transposed`
#
# This kernel computes `a @ b.T`, so it multiplies rows of `a` by *rows* of `b`. Make it work in
# tiles. The blocks have 16 by 16 threads, and the matrices can have any shape. Take care that the
# loads of both tiles are coalesced.


# %%
@wt.kernel
def times_transposed(warp: Warp, a: Buffer[f32], b: Buffer[f32], c: Buffer[f32]) -> None:
    column, row, _ = warp.grid.thread_xyz
    if row < c.shape[0] and column < c.shape[1]:
        total = PerLane(0.0)
        for k in wt.range(a.shape[1]):
            total += a[row, k] * b[column, k]
        c[row, column] = total


course.check(times_transposed)

# %% [markdown]
# ### Exercise 2: `two_columns`
#
# Here a block of 16 by 16 threads computes 16 rows and 32 columns of `a @ b`, so each thread has
# two elements. The kernel does one after the other, and so it loads every tile of `a` twice. Keep
# two totals, and load each tile once. All sizes are whole numbers of tiles, so you need no guards.


# %%
@wt.kernel
def two_columns(warp: Warp, a: Buffer[f32], b: Buffer[f32], c: Buffer[f32]) -> None:
    across, down, _ = warp.block.thread_xyz
    row = 16 * warp.block.index_xyz[1] + down
    a_tile, b_tile = warp.block.shared(f32, (16, 16)), warp.block.shared(f32, (16, 16))
    for half in (0, 16):
        column = 32 * warp.block.index_xyz[0] + half + across
        total = PerLane(0.0)
        for start in wt.range(0, a.shape[1], 16):
            a_tile[down, across] = a[row, start + across]
            b_tile[down, across] = b[start + down, column]
            warp.block.sync()
            for k in wt.range(16):
                total += a_tile[down, k] * b_tile[k, across]
            warp.block.sync()
        c[row, column] = total


course.check(two_columns)
