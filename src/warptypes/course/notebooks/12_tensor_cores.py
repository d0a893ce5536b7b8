# %% [markdown]
# # 12. Tensor cores
#
# Matrix products matter so much that GPUs have hardware for them alone. A **tensor core**
# multiplies two small matrices, and adds a third, in a single instruction. It is called `mma`, for
# matrix multiply and accumulate. This notebook uses the form that NVIDIA's GPUs have had since the
# A100, which needs warps of 32 lanes.

# %%
import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, course, f16, f32, f64

# %% [markdown]
# ## Fragments
#
# `warp.mma(a, b, c)` gives `a @ b + c`, for these shapes:
#
# | Matrix | Shape | Type | Elements in each lane |
# |---|---|---|---|
# | `a` | 16 by 16 | `f16` | 8 |
# | `b` | 16 by 8 | `f16` | 4 |
# | `c` and the result | 16 by 8 | `f32` | 4 |
#
# It is a collective. No lane holds a whole matrix: each holds a few elements, called its
# **fragment**. The hardware fixes which ones. With `r = lane // 4` and `k = lane % 4 * 2`, a lane
# holds these pairs, in this order:
#
# | Matrix | First pair | Second | Third | Fourth |
# |---|---|---|---|---|
# | `a` | `[r, k:k+2]` | `[r+8, k:k+2]` | `[r, k+8:k+10]` | `[r+8, k+8:k+10]` |
# | `b` | `[k:k+2, r]` | `[k+8:k+10, r]` | | |
# | `c` | `[r, k:k+2]` | `[r+8, k:k+2]` | | |
#
# This kernel loads the fragments, multiplies them, and stores the result. The picture shows which
# lane holds each element. Find the eight elements of `a` that lane 5 holds, and check them against
# the table.


# %%
@wt.kernel
def multiply(warp: Warp, a: Buffer[f16], b: Buffer[f16], c: Buffer[f32]) -> None:
    r, k = warp.lane // 4, warp.lane % 4 * 2
    a_part = [a[r + i, k + j + n] for j in (0, 8) for i in (0, 8) for n in (0, 1)]
    b_part = [b[k + i + n, r] for i in (0, 8) for n in (0, 1)]
    result = warp.mma(a_part, b_part, [0.0] * 4)
    c.store_vector((r, k), result[:2])
    c.store_vector((r + 8, k), result[2:])


rng = np.random.default_rng(12)
a, b = rng.integers(-9, 10, (16, 16)).astype(f16), rng.integers(-9, 10, (16, 8)).astype(f16)
c = np.zeros((16, 8), f32)
trace = wt.trace(multiply[1, 32], a, b, c)
assert np.array_equal(c, a.astype(f32) @ b.astype(f32))
trace.fragments()

# %% [markdown]
# ## A whole product
#
# Larger matrices are cut into pieces of these shapes. Each warp takes one 16 by 8 piece of the
# result, and works along `k` in steps of 16. The result of one `mma` has the same layout as its
# `c`, so it goes straight into the next.
#
# We compare that with the first kernel of notebook 5, which has a thread for each element.


# %%
@wt.kernel
def matmul_by_threads(warp: Warp, a: Buffer[f16], b: Buffer[f16], c: Buffer[f32]) -> None:
    column, row, _ = warp.grid.thread_xyz
    total = PerLane(0.0)
    for k in wt.range(a.shape[1]):
        total += a[row, k].astype(f32) * b[k, column].astype(f32)
    c[row, column] = total


@wt.kernel
def matmul_by_mma(warp: Warp, a: Buffer[f16], b: Buffer[f16], c: Buffer[f32]) -> None:
    """Each block is one warp. All sizes must be multiples of 16."""
    left, top = 8 * warp.block.index_xyz[0], 16 * warp.block.index_xyz[1]
    r, k = warp.lane // 4, warp.lane % 4 * 2
    total: tuple[PerLane[f32], ...] = (PerLane(0.0),) * 4
    for start in wt.range(0, a.shape[1], 16):
        a_part = [a[top + r + i, start + k + j + n] for j in (0, 8) for i in (0, 8) for n in (0, 1)]
        b_part = [b[start + k + i + n, left + r] for i in (0, 8) for n in (0, 1)]
        total = warp.mma(a_part, b_part, total)
    c.store_vector((top + r, left + k), total[:2])
    c.store_vector((top + r + 8, left + k), total[2:])


a, b = rng.standard_normal((2, 64, 64)).astype(f16)
c = np.zeros((64, 64), f32)
by_threads = wt.simulate(matmul_by_threads[(4, 4), (16, 16)], a, b, c)
by_mma = wt.simulate(matmul_by_mma[(8, 4), 32], a, b, c)
assert np.allclose(c, a.astype(f32) @ b.astype(f32), atol=1e-4)
wt.compare(by_threads=by_threads, by_mma=by_mma)

# %% [markdown]
# The flops are the same, and they take far fewer instructions. Nearly all that remain are loads and
# the arithmetic of their indices. So the art of using tensor cores is to keep them fed.
#
# ## Feeding a tensor core
#
# `warp.load_matrix` loads a whole fragment from shared memory in one instruction. Each lane names
# the start of one row of 8 elements, and the hardware deals the elements out to the right lanes.
# That lets the warp copy its pieces from global memory in any way that is coalesced, here with 8
# elements in each load.
#
# The rows of `a_tile` are padded, as in notebook 4, to keep them in different banks.


# %%
@wt.kernel
def matmul_staged(warp: Warp, a: Buffer[f16], b: Buffer[f16], c: Buffer[f32]) -> None:
    left, top = 8 * warp.block.index_xyz[0], 16 * warp.block.index_xyz[1]
    a_tile, b_tile = warp.block.shared(f16, (16, 24)), warp.block.shared(f16, (16, 8))
    row, half = warp.lane % 16, warp.lane // 16 * 8
    total: tuple[PerLane[f32], ...] = (PerLane(0.0),) * 4
    for start in wt.range(0, a.shape[1], 16):
        a_tile.store_vector((row, half), a.load_vector((top + row, start + half), 8))
        if half == 0:
            b_tile.store_vector((row, 0), b.load_vector((start + row, left), 8))
        warp.sync()
        a_part = warp.load_matrix(a_tile, (row, half), 4)
        b_part = warp.load_matrix(b_tile, (row, 0), 2, transpose=True)
        total = warp.mma(a_part, b_part, total)
        warp.sync()
    r, k = warp.lane // 4, warp.lane % 4 * 2
    c.store_vector((top + r, left + k), total[:2])
    c.store_vector((top + r + 8, left + k), total[2:])


again = np.zeros_like(c)
staged = wt.simulate(matmul_staged[(8, 4), 32], a, b, again)
assert np.array_equal(again, c)
wt.compare(by_threads=by_threads, by_mma=by_mma, staged=staged)

# %% [markdown]
# A library's matrix product goes on in the same way. The warps of a block share large tiles, each
# warp uses a fragment for many `mma`, and the next tiles are copied while the present ones are
# multiplied.
#
# ## What 16 bits cost
#
# An `f16` has about three decimal digits, and none is greater than 65,504. The sums are kept in
# `f32`, so nearly all the error comes from rounding the inputs:

# %%
exact_a, exact_b = rng.standard_normal((2, 64, 64))
a, b = exact_a.astype(f16), exact_b.astype(f16)
matmul_staged[(8, 4), 32](a, b, c)
of_rounded = a.astype(f64) @ b.astype(f64)
print(f"error from rounding the inputs: {abs(of_rounded - exact_a @ exact_b).max():.1e}")
print(f"error from the tensor core:     {abs(c - of_rounded).max():.1e}")

# %% [markdown]
# ## Exercises
#
# Both are launched with one warp of 32 lanes.
#
# ### Exercise 1: `query_times_keys`
#
# Attention, in a transformer, starts with `q @ keys.T`. Here `q` has 16 rows and `keys` has 8, and
# the length of their rows is a multiple of 16. Rewrite the kernel with `mma`. Element `[k, r]` of
# `keys.T` is `keys[r, k]`.


# %%
@wt.kernel
def query_times_keys(warp: Warp, q: Buffer[f16], keys: Buffer[f16], out: Buffer[f32]) -> None:
    for i in wt.range(warp.lane, 16 * 8, 32):
        row, column = i // 8, i % 8
        total = PerLane(0.0)
        for k in wt.range(q.shape[1]):
            total += q[row, k].astype(f32) * keys[column, k].astype(f32)
        out[row, column] = total


course.check(query_times_keys)

# %% [markdown]
# ### Exercise 2: `wide_product`
#
# `a` is 16 by 16, and `b` has 16 rows and a multiple of 8 columns. This kernel already uses the
# tensor core, but it loads more than it needs to. Cut the loads.


# %%
@wt.kernel
def wide_product(warp: Warp, a: Buffer[f16], b: Buffer[f16], c: Buffer[f32]) -> None:
    r, k = warp.lane // 4, warp.lane % 4 * 2
    for left in wt.range(0, b.shape[1], 8):
        a_part = [a[r + i, k + j + n] for j in (0, 8) for i in (0, 8) for n in (0, 1)]
        b_part = [b[k + i + n, left + r] for i in (0, 8) for n in (0, 1)]
        result = warp.mma(a_part, b_part, [0.0] * 4)
        c.store_vector((r, left + k), result[:2])
        c.store_vector((r + 8, left + k), result[2:])


course.check(wide_product)
