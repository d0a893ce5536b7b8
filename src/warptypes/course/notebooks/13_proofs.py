# %% [markdown]
# # 13. Proofs
#
# A test tells you about the inputs that you tried. `wt.prove` tells you about all of them: it shows
# that no launch of a kernel can go out of bounds or race, whatever the sizes, the data and the
# schedule. If there is such a launch, it tries to find one for you.
#
# This notebook needs the solver Z3, which `pip install z3-solver` installs.

# %%
import numpy as np

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, course, f32, i32

# %% [markdown]
# ## A bug that the tests miss
#
# This kernel takes the difference between each element and the next. Its guard is off by one. But
# the test has exactly as many threads as results, so the thread that would go wrong does not exist,
# and `wt.check` passes.


# %%
@wt.kernel
def slopes(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    wt.require(out.size == x.size - 1)
    i = warp.grid.thread
    if i < x.size:
        out[i] = x[i + 1] - x[i]


x, out = np.arange(17, dtype=f32) ** 2, np.zeros(16, f32)
report = wt.check(slopes[2, 8], x, out)
print("faults:", report.faults)

# %% [markdown]
# `wt.require` says what the kernel expects of its arguments. Every launch checks it before anything
# runs, and so a proof may rely on it.
#
# `wt.prove` takes a launch as an example. It keeps the size of the block and the types of the
# arguments, and lets the number of blocks, the sizes of the arrays and their contents be anything.

# %%
proof = wt.prove(slopes.using(width=8)[2, 8], x, out)
proof

# %% [markdown]
# A proof has one of three verdicts:
#
# | Verdict | Meaning |
# |---|---|
# | proved | No launch like this one can have these faults. |
# | refuted | Here is a launch that has one, and the simulator has confirmed it. |
# | unknown | The prover could not decide. The kernel may be right or wrong. |
#
# The launch that refutes a kernel is called a **counterexample**. You can draw it like any other:

# %%
assert proof.counterexample is not None
failing, arguments = proof.counterexample
wt.trace(failing, **arguments)

# %% [markdown]
# The prover turns each index and each guard into a formula, with the thread's number and the sizes
# as unknowns. Then it asks the solver for values that pass the guards and put an index out of
# bounds. With the right guard, there are none:


# %%
@wt.kernel
def slopes_fixed(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    wt.require(out.size == x.size - 1)
    i = warp.grid.thread
    if i < out.size:
        out[i] = x[i + 1] - x[i]


proof = wt.prove(slopes_fixed[2, 8], x, out)
assert proof.verdict == "proved"
proof

# %% [markdown]
# Read the last line of that. A proof says that a kernel is safe, and not that it computes what you
# meant. You still need tests.
#
# ## Races
#
# For races, the prover asks whether two different threads can reach the same element with no
# barrier between them. This kernel has one barrier in its loop, and needs two. A test with a single
# iteration could never show that.


# %%
@wt.kernel
def pass_along(warp: Warp, x: Buffer[i32], steps: Uniform[i32], second_barrier: bool) -> None:
    t, n = warp.block.thread, warp.block.threads
    wt.require(x.size == warp.grid.threads)
    ring = warp.block.shared(i32, n)
    v = x[warp.grid.thread]
    for _ in wt.range(steps):
        ring[t] = v
        warp.block.sync()
        v = ring[(t + 1) % n]
        if second_barrier:
            warp.block.sync()
    x[warp.grid.thread] = v


numbers = np.arange(64, dtype=i32)
print("with both barriers:", wt.prove(pass_along[1, 64], numbers, 1, True).verdict)
wt.prove(pass_along[1, 64], numbers, 1, False)

# %% [markdown]
# ## Dropping guards safely
#
# Guards cost instructions. If you know that your sizes are always whole numbers of blocks, you can
# leave the guards out, and say so with `wt.require`. That is checked once for a launch, rather than
# once in every thread.
#
# If you are not sure what to require, ask. When a proof fails, it looks for requirements that would
# make it go through:


# %%
@wt.kernel
def add_bare(warp: Warp, a: Buffer[f32], b: Buffer[f32], out: Buffer[f32]) -> None:
    i = warp.grid.thread
    out[i] = a[i] + b[i]


a, b, out = np.ones(1024, f32), np.ones(1024, f32), np.zeros(1024, f32)
print(*wt.prove(add_bare[4, 256], a, b, out).suggestions, sep="\n")

# %% [markdown]
# Both of these kernels are proved safe. One tests every access, and the other refuses a launch that
# does not fit.


# %%
@wt.kernel
def add_guarded(warp: Warp, a: Buffer[f32], b: Buffer[f32], out: Buffer[f32]) -> None:
    i = warp.grid.thread
    if i < a.size and i < b.size and i < out.size:
        out[i] = a[i] + b[i]


@wt.kernel
def add_required(warp: Warp, a: Buffer[f32], b: Buffer[f32], out: Buffer[f32]) -> None:
    wt.require(a.size == b.size == out.size == warp.grid.threads)
    i = warp.grid.thread
    out[i] = a[i] + b[i]


assert wt.prove(add_guarded[4, 256], a, b, out) and wt.prove(add_required[4, 256], a, b, out)
with course.expect_error("launch"):
    add_required[5, 256](a, b, out)

guarded = wt.simulate(add_guarded[4, 256], a, b, out)
required = wt.simulate(add_required[4, 256], a, b, out)
wt.compare(guarded=guarded, required=required)

# %% [markdown]
# An index that is loaded from memory could be anything, and no requirement on sizes can change
# that. Either guard it, or promise that it is in range with `wt.assume(0 <= j < x.size)`. The
# simulator checks such a promise, and a proof lists it as something that it took on trust.
#
# ## Exercises
#
# Here the checker also asks for a proof. Use guards, and neither `wt.require` nor `wt.assume`.
#
# ### Exercise 1: `pair_sums`
#
# This kernel adds up neighbouring pairs, and it passes every test in which `x` is twice as long as
# `out`. Make it safe for all sizes: a thread that has no whole pair, or no place for its sum,
# should do nothing. Beware that an `i32` wraps around to a negative number after 2,147,483,647.


# %%
@wt.kernel
def pair_sums(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if 2 * i < x.size:
        out[i] = x[2 * i] + x[2 * i + 1]


course.check(pair_sums)

# %% [markdown]
# ### Exercise 2: `look_up`
#
# Make `out[i]` equal to `table[keys[i]]`, or 0 if the table has no such element. The kernel must be
# safe whatever the keys and the three sizes are.


# %%
@wt.kernel
def look_up(warp: Warp, table: Buffer[f32], keys: Buffer[i32], out: Buffer[f32]) -> None:
    # Write your answer here.
    ...


course.check(look_up)
