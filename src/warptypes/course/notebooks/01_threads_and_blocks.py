# %% [markdown]
# # 1. Threads and blocks
#
# A CPU has a few fast cores. A GPU has thousands of slower ones, so it wins only when a job is
# split into thousands of small pieces that can run at the same time. This course teaches you to
# split jobs that way, and to tell whether you have done it well.
#
# You need Python and a little NumPy, but no GPU. Everything here runs on a simulator, which finds
# your mistakes and counts what a GPU would have to do. Run the cells in order, and change them
# freely.

# %%
import numpy as np

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, course, f32, i32

# %% [markdown]
# ## A first kernel
#
# To add two arrays in Python, you would write a loop:
#
#     for i in range(len(out)):
#         out[i] = a[i] + b[i]
#
# No iteration needs the result of another, so they could all run at once. On a GPU you write only
# the body of the loop. That function is called a **kernel**, and the GPU runs it in many
# **threads**. Every thread runs the same text, but each has its own number, which takes the place
# of `i`.


# %%
@wt.kernel
def add(warp: Warp, a: Buffer[f32], b: Buffer[f32], out: Buffer[f32]) -> None:
    i = warp.grid.thread
    out[i] = a[i] + b[i]


a = np.arange(10, dtype=f32)
b = np.full(10, 100, dtype=f32)
out = np.zeros(10, dtype=f32)
add[1, 10](a, b, out)
print(out)

# %% [markdown]
# - The first parameter, `warp`, is how a thread finds out where it is. You do not pass it.
# - `Buffer[f32]` is an array of 32-bit floats, and `f32` is NumPy's `float32`. A kernel says the
#   type of each parameter.
# - A kernel returns nothing. It writes its results into an array that you give it.
# - `add[1, 10](...)` **launches** the kernel, here with one block of 10 threads.
#
# ## Blocks
#
# Threads come in **blocks** of up to 1,024, and all the blocks of a launch make up its **grid**.
# The GPU hands each block to one of its processors, in any order. A launch is written
# `kernel[blocks, threads]`, where `threads` is the number in each block. This kernel has each
# thread write down where it is:


# %%
@wt.kernel
def where_am_i(warp: Warp, table: Buffer[i32]) -> None:
    i = warp.grid.thread
    table[0, i] = warp.block.index
    table[1, i] = warp.block.thread
    table[2, i] = i


table = np.zeros((3, 12), dtype=i32)
where_am_i[3, 4](table)
print("block.index ", table[0])
print("block.thread", table[1])
print("grid.thread ", table[2])

# %% [markdown]
# So `grid.thread` is `block.index * block.threads + block.thread`. In CUDA C++, the same number is
# written `blockIdx.x * blockDim.x + threadIdx.x`.
#
# ## The threads past the end
#
# All blocks have the same size. To cover 10 elements with blocks of 4, you need 3 blocks, and so
# you get 12 threads. What do the last two do?

# %%
with course.expect_error("out-of-bounds"):
    add[3, 4](a, b, out)

# %% [markdown]
# A real GPU would say nothing, and those threads would overwrite whatever lies after `out` in
# memory. The simulator stops, and names the line and the thread. (`course.expect_error` only prints
# the message, so that the notebook can go on.)
#
# The fix is a **guard**: an `if` that keeps the spare threads away from memory. Nearly every kernel
# has one. `forall(n)` works out how many blocks it takes to get at least `n` threads.


# %%
@wt.kernel
def add_guarded(warp: Warp, a: Buffer[f32], b: Buffer[f32], out: Buffer[f32]) -> None:
    i = warp.grid.thread
    if i < out.size:
        out[i] = a[i] + b[i]


add_guarded.forall(out.size)(a, b, out)
assert np.array_equal(out, a + b)

# %% [markdown]
# ## Warps and lanes
#
# The GPU does not run the threads of a block one by one. It cuts the block into **warps** of 32
# threads, and a warp carries out each instruction for all its threads at once. A thread's place in
# its warp is its **lane**.
#
# `wt.trace` draws one warp, with a column for each lane and a row for each step. To keep the
# pictures small, we often ask the simulator for warps of 8 lanes. This is the second warp, which
# holds threads 8 to 15. Only two of them pass the guard, and the others sit idle.

# %%
wt.trace(add_guarded.using(width=8)[1, 16], a, b, out, warp=1)

# %% [markdown]
# ## What a launch costs
#
# The next kernel works with any number of threads. Each thread starts at its own number, and then
# steps by the number of threads in the grid. This is called a **grid-stride loop**.
#
# Two things in it are new. `wt.range` is a loop that runs on the GPU, where each thread may have
# its own bounds. `Uniform[f32]` is a single number, which all threads share.


# %%
@wt.kernel
def add_scaled(warp: Warp, scale: Uniform[f32], x: Buffer[f32], y: Buffer[f32]) -> None:
    for i in wt.range(warp.grid.thread, x.size, warp.grid.threads):
        y[i] += scale * x[i]


x, y = np.ones(512, dtype=f32), np.zeros(512, dtype=f32)
one_thread = wt.simulate(add_scaled[1, 1], 3.0, x, y)
many_threads = wt.simulate(add_scaled[2, 64], 3.0, x, y)
wt.compare(one_thread=one_thread, many_threads=many_threads)

# %% [markdown]
# `wt.simulate` runs a launch and counts what it asks of the hardware, and `wt.compare` sets the
# counts side by side. They are counts, and not times, but they are what a GPU's time is made of.
# You will meet the rows one by one. For now, look at **warp instructions**.
#
# An instruction costs a warp the same whether one lane is active or all 32 are. The single thread
# leaves 31 lanes idle, so it needs far more instructions for the same work. On a GPU it would be
# worse still, because many warps can run at the same time.
#
# ## Exercises
#
# `course.check` tries your kernel on several inputs. If it is right, it then compares its cost with
# that of a model solution. Run the cell as often as you like. If you are stuck,
# `course.solution("distance")` prints the solution.
#
# ### Exercise 1: `distance`
#
# Make `out[i]` the distance between `a[i]` and `b[i]`, which is `abs(a[i] - b[i])`. The launch has
# a thread for each element, and may have some to spare.


# %%
@wt.kernel
def distance(warp: Warp, a: Buffer[f32], b: Buffer[f32], out: Buffer[f32]) -> None:
    # Write your answer here.
    ...


course.check(distance)

# %% [markdown]
# ### Exercise 2: `cap`
#
# This kernel lowers every element that is above `limit` to `limit`. It is right, but one thread
# does all the work. Share the work among all the threads. There may be more elements than threads,
# or fewer.


# %%
@wt.kernel
def cap(warp: Warp, x: Buffer[f32], limit: Uniform[f32]) -> None:
    if warp.grid.thread == 0:
        for i in wt.range(x.size):
            if x[i] > limit:
                x[i] = limit


course.check(cap)
