# %% [markdown]
# # 2. Two dimensions, and blurring an image
#
# An image is a 2-D array of pixels, and most things that you do to one can be done to every pixel
# at once. In this notebook each thread takes one pixel.

# %%
import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, course, f32, i32

rows, columns = np.mgrid[:44, :70]
disc = np.hypot(rows - 22, columns - 22) < 14
stripes = (columns > 44) & (columns // 4 % 2 == 0)
image = (disc | stripes).astype(f32)
course.images(image=image)

# %% [markdown]
# ## Blocks and grids with two dimensions
#
# A block and a grid may each have up to three dimensions, called x, y and z.
# `kernel[(5, 6), (16, 8)]` launches 5 by 6 blocks, each of 16 by 8 threads. `warp.grid.thread_xyz`
# then gives a thread's three coordinates in the whole grid.
#
# **Mind the order.** A launch names x first, and x runs across the image. An array's index names
# the row first. So the thread at `(x, y)` takes the pixel `image[y, x]`.
#
# This kernel paints each pixel with the number of the block that took it. The guard has two parts,
# since the grid can stick out past the right edge and past the bottom.


# %%
@wt.kernel
def paint(warp: Warp, by_block: Buffer[i32], by_thread: Buffer[i32]) -> None:
    column, row, _ = warp.grid.thread_xyz
    if row < by_block.shape[0] and column < by_block.shape[1]:
        by_block[row, column] = warp.block.index
        by_thread[row, column] = warp.block.thread


by_block, by_thread = np.zeros(image.shape, i32), np.zeros(image.shape, i32)
paint[(5, 6), (16, 8)](by_block, by_thread)
course.images(block=by_block, thread_in_its_block=by_thread)

# %% [markdown]
# The blocks at the right and at the bottom are cut short. Inside a block, the threads are numbered
# along x first, and every 32 of them in that order make a warp.
#
# ## Blur
#
# To blur an image, replace each pixel with the mean of the square around it. A pixel at the edge
# has fewer neighbours, so each neighbour needs a guard of its own.
#
# - A variable that changes while the kernel runs starts as `PerLane(0.0)`, which says that each
#   lane has its own. `PerLane(0)` would be an integer.
# - `radius: int` is a **compile-time** parameter. The kernel is compiled once for each value that
#   you pass. A loop over Python's own `range` is unrolled: its body is written out once for each
#   iteration.
# - The result goes to a second array. If it went back into `image`, a thread could read a neighbour
#   that another thread had already blurred.


# %%
@wt.kernel
def blur(warp: Warp, image: Buffer[f32], out: Buffer[f32], radius: int) -> None:
    column, row, _ = warp.grid.thread_xyz
    rows, columns = image.shape
    if row < rows and column < columns:
        total, count = PerLane(0.0), PerLane(0.0)
        for down in range(-radius, radius + 1):
            for across in range(-radius, radius + 1):
                if 0 <= row + down < rows and 0 <= column + across < columns:
                    total += image[row + down, column + across]
                    count += 1
        out[row, column] = total / count


launch = blur.forall((70, 44))  # enough blocks for 70 threads along x and 44 along y
blurred = np.zeros_like(image)
square = wt.simulate(launch, image, blurred, 3)
course.images(before=image, after=blurred)

# %% [markdown]
# ## Doing less work
#
# With a radius of 3, each thread loads 7 times 7 pixels. But the mean of a square is the mean of
# its rows' means. So we can blur along the rows, and then blur that result along the columns, with
# 7 loads each time.
#
# That takes two launches. The second starts only when every thread of the first has finished, so it
# can safely read what the first one wrote. We can even use one kernel for both, if we give it
# transposed arrays the second time.


# %%
@wt.kernel
def blur_rows(warp: Warp, image: Buffer[f32], out: Buffer[f32], radius: int) -> None:
    column, row, _ = warp.grid.thread_xyz
    rows, columns = image.shape
    if row < rows and column < columns:
        total, count = PerLane(0.0), PerLane(0.0)
        for across in range(-radius, radius + 1):
            if 0 <= column + across < columns:
                total += image[row, column + across]
                count += 1
        out[row, column] = total / count


halfway, again = np.zeros_like(image), np.zeros_like(image)
first_pass = wt.simulate(blur_rows.forall((70, 44)), image, halfway, 3)
second_pass = wt.simulate(blur_rows.forall((44, 70)), halfway.T, again.T, 3)
assert np.allclose(again, blurred, atol=1e-6)
course.images(after_one_pass=halfway, after_both=again)

# %%
wt.compare(square=square, first_pass=first_pass, second_pass=second_pass)

# %% [markdown]
# Even added together, the two passes take far fewer warp instructions than the square does. A
# better algorithm is the first thing to look for, on a GPU as anywhere.
#
# Now look at the row of **sectors**, which counts the pieces of memory that were moved. The two
# passes load the same number of pixels, and yet the second moves much more. The next notebook
# explains why.
#
# ## Exercises
#
# ### Exercise 1: `to_grey`
#
# `rgb[0]`, `rgb[1]` and `rgb[2]` are the red, green and blue planes of an image. Make each pixel of
# `grey` 0.3 times its red, plus 0.6 times its green, plus 0.1 times its blue. The grid has at least
# one thread for each pixel, with x running across.


# %%
@wt.kernel
def to_grey(warp: Warp, rgb: Buffer[f32], grey: Buffer[f32]) -> None:
    # Write your answer here.
    ...


course.check(to_grey)

# %% [markdown]
# ### Exercise 2: `edges`
#
# An edge is where an image changes quickly. Make each pixel of `out` equal to
# `abs(right - left) + abs(below - above)`, where those are its four neighbours in `image`. Where a
# neighbour would lie outside the image, use the pixel itself. Python's `min` and `max` work in a
# kernel, and can keep an index inside.
#
# When it passes, try it on the image above.


# %%
@wt.kernel
def edges(warp: Warp, image: Buffer[f32], out: Buffer[f32]) -> None:
    # Write your answer here.
    ...


course.check(edges)
