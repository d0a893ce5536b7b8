# %% [markdown]
# # 3. Coalescing
#
# The arrays that you pass to a kernel lie in the GPU's **global memory**. It is large, but it is
# slow beside the arithmetic, and most kernels spend most of their time waiting for it. So the first
# question to ask of a kernel is how much memory it moves.

# %%
import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp, course, f32, i32

# %% [markdown]
# ## Requests and sectors
#
# When a warp reaches a load or a store, its 32 lanes send their addresses together, as one
# **request**. Memory does not deliver single numbers. It delivers **sectors** of 32 bytes, each of
# which holds eight `f32`. A request moves every sector that any of its lanes touches.
#
# If neighbouring lanes ask for neighbouring elements, the warp needs only four sectors, and uses
# every byte of them. Such an access is called **coalesced**. Here is one, with a line from each
# lane to its sector:


# %%
@wt.kernel
def gather(warp: Warp, x: Buffer[f32], out: Buffer[f32], stride: Uniform[i32]) -> None:
    i = warp.grid.thread
    out[i] = x[i * stride]


x, out = np.arange(512, dtype=f32), np.zeros(32, f32)
wt.trace(gather[1, 32], x, out, 1).memory("x")

# %% [markdown]
# If the lanes take every fourth element, the warp still gets 32 numbers, but it moves four times as
# much memory to get them:

# %%
wt.trace(gather[1, 32], x, out, 4).memory("x")

# %% [markdown]
# A report has a row for each load and store in the kernel. What do you expect for a stride of 16?
# Decide before you run the cell.

# %%
for stride in (0, 1, 2, 4, 8, 16):
    load = wt.simulate(gather[1, 32], x, out, stride).accesses[0]
    print(f"stride {stride:>2}: {load.sectors:>2} sectors, for {load.useful_bytes:>3} useful bytes")

# %% [markdown]
# ## Rows and columns
#
# NumPy keeps a matrix row by row, so `m[row, column]` lies next to `m[row, column + 1]`, and far
# from `m[row + 1, column]`. The lanes of a warp should therefore differ in the **last** index.
#
# Both kernels below add up lines of a square matrix, with a thread for each line. In the first,
# each thread walks along a row. That is the right way on a CPU. But what counts on a GPU is where
# the 32 lanes are *at one moment*, and then they are in 32 different rows.


# %%
@wt.kernel
def sum_rows(warp: Warp, m: Buffer[f32], out: Buffer[f32]) -> None:
    row, total = warp.grid.thread, PerLane(0.0)
    for column in wt.range(m.shape[1]):
        total += m[row, column]
    out[row] = total


@wt.kernel
def sum_columns(warp: Warp, m: Buffer[f32], out: Buffer[f32]) -> None:
    column, total = warp.grid.thread, PerLane(0.0)
    for row in wt.range(m.shape[0]):
        total += m[row, column]
    out[column] = total


m, sums = np.ones((64, 64), f32), np.zeros(64, f32)
along_rows = wt.simulate(sum_rows[1, 64], m, sums)
along_columns = wt.simulate(sum_columns[1, 64], m, sums)
wt.compare(along_rows=along_rows, along_columns=along_columns)

# %% [markdown]
# The instructions and the useful bytes are the same, and the sectors are not. This is also what
# happened in the second pass of the blur, whose transposed arrays put a warp's lanes in different
# rows.
#
# The whole report shows which access is to blame. Look for the one with the most sectors:

# %%
along_rows

# %% [markdown]
# A real GPU has caches, and may still hold a sector from an earlier request. The simulator counts
# it again, so `sectors` is what a kernel asks for. Asking for less is the safe way to be fast.
#
# ## Records
#
# Suppose that each particle has a position and a mass. If you keep each particle's four numbers
# together, then the masses lie 16 bytes apart. If you keep one array for each field, they lie side
# by side. These layouts are called an **array of structures** and a **structure of arrays**.


# %%
@wt.kernel
def double(warp: Warp, masses: Buffer[f32]) -> None:
    masses[warp.grid.thread] *= 2


by_particle, by_field = np.ones((256, 4), f32), np.ones((4, 256), f32)
wt.compare(
    array_of_structures=wt.simulate(double[2, 128], by_particle[:, 3]),
    structure_of_arrays=wt.simulate(double[2, 128], by_field[3]),
)

# %% [markdown]
# If a thread needs all four numbers, there is another way. `x.load_vector(index, 4)` loads four
# neighbours in one request, and gives them as a tuple. Then no byte of a sector is wasted.


# %%
@wt.kernel
def moments(warp: Warp, particles: Buffer[f32], out: Buffer[f32]) -> None:
    i = warp.grid.thread
    x, y, z, mass = particles.load_vector((i, 0), 4)
    out[i] = mass * (x * x + y * y + z * z)


report = wt.simulate(moments[2, 128], by_particle, np.zeros(256, f32))
print(f"{report.totals.useful_share:.0%} of the bytes that it moves are useful")

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: `add_bias`
#
# This kernel adds the vector `bias` to every row of `x`. It numbers the elements from 0 up, and
# shares them out with a grid-stride loop. It is right, but its accesses are not coalesced. Make
# them so.


# %%
@wt.kernel
def add_bias(warp: Warp, x: Buffer[f32], bias: Buffer[f32], out: Buffer[f32]) -> None:
    rows, columns = x.shape
    for i in wt.range(warp.grid.thread, rows * columns, warp.grid.threads):
        row, column = i % rows, i // rows
        out[row, column] = x[row, column] + bias[column]


course.check(add_bias)

# %% [markdown]
# ### Exercise 2: `box_areas`
#
# Each row of `boxes` holds the left, top, right and bottom of a rectangle. You cannot change that
# layout. Make the kernel move each sector only once.


# %%
@wt.kernel
def box_areas(warp: Warp, boxes: Buffer[f32], out: Buffer[f32]) -> None:
    i = warp.grid.thread
    if i < out.size:
        out[i] = (boxes[i, 2] - boxes[i, 0]) * (boxes[i, 3] - boxes[i, 1])


course.check(box_areas)
