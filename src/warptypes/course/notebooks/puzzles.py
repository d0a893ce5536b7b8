# %% [markdown]
# # Warp puzzles
#
# These twelve short puzzles go from a first kernel to bit tricks on ballots. The first two need
# only notebook 1. For the rest, read up to notebook 8, and the hints will tell you what else you
# need.
#
# Replace each `...` with your answer, and run the cell. The checker tries five inputs, with 32
# lanes and with 64, so write `warp.width` and never 32. If an answer is wrong, it draws what each
# lane did. `course.solution("squares")` prints a solution.

# %%
import warptypes as wt
from warptypes import Buffer, PerLane, Warp, course, i32, u64  # noqa: F401

# %% [markdown]
# ## Puzzle 1: `squares`
#
# One warp runs this text, all its lanes at once. Each lane squares its own element of x.
#
# *Hint:* `warp.lane` is 0 in the first lane, 1 in the second, and so on. You need no loop.


# %%
@wt.kernel
def squares(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    # Write your answer here.
    ...


course.check(squares)

# %% [markdown]
# ## Puzzle 2: `add_one`
#
# Now there are several blocks, and more threads than elements. Make `out[i] = x[i] + 1`.
#
# *Hint:* `warp.grid.thread` numbers all the threads. Those from `x.size` on must sit still.


# %%
@wt.kernel
def add_one(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    # Write your answer here.
    ...


course.check(add_one)

# %% [markdown]
# ## Puzzle 3: `mirror`
#
# Reverse the warp's values without reading `x` again.
#
# *Hint:* `warp.shuffle(v, n)` gives the v of lane n, and each lane may choose its own n.


# %%
@wt.kernel
def mirror(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    ...
    out[warp.lane] = v


course.check(mirror)

# %% [markdown]
# ## Puzzle 4: `differences`
#
# Subtract from each value the one in the lane below. Lane 0 keeps its value.
#
# *Hint:* `warp.shuffle_up(v, 1)`. Every lane must call it, even the one that ignores the result.


# %%
@wt.kernel
def differences(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    ...
    out[warp.lane] = v


course.check(differences)

# %% [markdown]
# ## Puzzle 5: `butterfly`
#
# Leave the sum of all the values in every lane, by `shuffle_xor` alone.
#
# *Hint:* after swapping with the lane 1 away, each pair knows its sum. Which distance is next?


# %%
@wt.kernel
def butterfly(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    ...
    out[warp.lane] = v


course.check(butterfly)

# %% [markdown]
# ## Puzzle 6: `total`
#
# This should add all of `x` to `out[0]`, with one atomic a warp. It does not compile. Fix it.
#
# *Hint:* a lane with no element must still take part in the sum. What could it bring?


# %%
@wt.kernel
def total(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if i >= x.size:
        return
    out.atomic_add(0, warp.reduce_sum(x[i]))  # type: ignore[warp-divergent]


course.check(total)

# %% [markdown]
# ## Puzzle 7: `below_the_peak`
#
# `x` holds rows of 8 values. Store how far each value is below the greatest of its row.
#
# *Hint:* `warp.tile(8)` is a small warp, with collectives of its own.


# %%
@wt.kernel
def below_the_peak(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    ...


course.check(below_the_peak)

# %% [markdown]
# ## Puzzle 8: `odd_ones_together`
#
# Replace each odd value with the sum of all the odd values. Even values stay.
#
# *Hint:* `with warp.only(condition) as g:` makes a Group of the lanes that pass.


# %%
@wt.kernel
def odd_ones_together(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    ...
    out[warp.lane] = v


course.check(odd_ones_together)

# %% [markdown]
# ## Puzzle 9: `running_sum`
#
# Give each lane the sum of its value and all below it, by `shuffle_up` alone.
#
# *Hint:* reach down by 1, 2, 4 and so on. What does a lane get when it reaches past lane 0?


# %%
@wt.kernel
def running_sum(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    ...
    out[warp.lane] = v


course.check(running_sum)

# %% [markdown]
# ## Puzzle 10: `keep_odd`
#
# Pack the odd values at the front of `out`, in order, and leave the rest of `out` alone.
#
# *Hint:* `warp.ballot` tells every lane who has one; `warp.rank_in` counts those below a lane.


# %%
@wt.kernel
def keep_odd(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    ...


course.check(keep_odd)

# %% [markdown]
# ## Puzzle 11: `mirror_block`
#
# This should reverse a block's 128 values through shared memory. It has a race. Fix it.
#
# *Hint:* a thread reads what a thread of another warp wrote. Who must wait for whom?


# %%
@wt.kernel
def mirror_block(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    block = warp.block
    staged = block.shared(i32, block.threads)
    staged[block.thread] = x[block.thread]
    out[block.thread] = staged[block.threads - 1 - block.thread]


course.check(mirror_block)

# %% [markdown]
# ## Puzzle 12: `run_lengths`
#
# Give each lane the length of its run of equal neighbours: 7 7 7 2 7 7 becomes 3 3 3 1 2 2.
#
# *Hint:* take a ballot of the lanes that start a run. Cut it in two at this lane, with a mask such
# as `(u64(1) << warp.lane) - 1`, and search the halves by `wt.last_set` and `wt.first_set`.


# %%
@wt.kernel
def run_lengths(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    ...


course.check(run_lengths)
