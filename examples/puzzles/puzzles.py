"""Twelve warp puzzles. Replace each `...` with your answer, then run check.py.

Every answer must work with 32 lanes and with 64, so write `warp.width`, never 32.
"""

# ruff: noqa: F401, F841
import warptypes as wt
from warptypes import Buffer, PerLane, Warp, i32, u64


@wt.kernel
def squares(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    """One warp runs this text, all its lanes at once. Each lane squares its own element of x.

    Hint: `warp.lane` is 0 in the first lane, 1 in the second, and so on. You need no loop.
    """
    ...


@wt.kernel
def add_one(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    """Now there are several blocks, and more threads than elements. Make out[i] = x[i] + 1.

    Hint: `warp.grid.thread` numbers all the threads. Those from `x.size` on must sit still.
    """
    ...


@wt.kernel
def mirror(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    """Reverse the warp's values without reading x again.

    Hint: `warp.shuffle(v, n)` gives the v of lane n, and each lane may choose its own n.
    """
    v = x[warp.lane]
    ...
    out[warp.lane] = v


@wt.kernel
def differences(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    """Subtract from each value the one in the lane below. Lane 0 keeps its value.

    Hint: `warp.shuffle_up(v, 1)`. Every lane must call it, even the one that ignores the result.
    """
    v = x[warp.lane]
    ...
    out[warp.lane] = v


@wt.kernel
def butterfly(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    """Leave the sum of all the values in every lane, by `shuffle_xor` alone.

    Hint: after swapping with the lane 1 away, each pair knows its sum. Which distance is next?
    """
    v = x[warp.lane]
    ...
    out[warp.lane] = v


@wt.kernel
def total(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    """This should add all of x to out[0], with one atomic a warp. The compiler refuses it. Mend it.

    Hint: a lane with no element must still take part in the sum. What could it bring?
    """
    i = warp.grid.thread
    if i >= x.size:
        return
    out.atomic_add(0, warp.reduce_sum(x[i]))


@wt.kernel
def below_the_peak(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    """x holds rows of 8 values. How far is each value below the greatest of its row?

    Hint: `warp.tile(8)` is a small warp, with collectives of its own.
    """
    v = x[warp.lane]
    ...


@wt.kernel
def odd_ones_together(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    """Replace each odd value with the sum of all the odd values. Even values stay.

    Hint: `with warp.only(condition) as g:` makes a Group of the lanes that pass.
    """
    v = x[warp.lane]
    ...
    out[warp.lane] = v


@wt.kernel
def running_sum(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    """Give each lane the sum of its value and all below it, by `shuffle_up` alone.

    Hint: reach down by 1, 2, 4 and so on. What does a lane get when it reaches past lane 0?
    """
    v = x[warp.lane]
    ...
    out[warp.lane] = v


@wt.kernel
def keep_odd(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    """Pack the odd values at the front of out, in order, and leave the rest of out alone.

    Hint: `warp.ballot` tells every lane who has one; `warp.rank_in` counts those below a lane.
    """
    v = x[warp.lane]
    ...


@wt.kernel
def mirror_block(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    """This should reverse a block's 128 values through shared memory. It has a race. Mend it.

    Hint: a thread reads what a thread of another warp wrote. Who must wait for whom?
    """
    block = warp.block
    staged = block.shared(i32, block.threads)
    staged[block.thread] = x[block.thread]
    out[block.thread] = staged[block.threads - 1 - block.thread]


@wt.kernel
def run_lengths(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    """Give each lane the length of its run of equal neighbours: 7 7 7 2 7 7 becomes 3 3 3 1 2 2.

    Hint: take a ballot of the lanes that start a run. Cut it in two at this lane, with a mask
    such as `(u64(1) << warp.lane) - 1`, and search the halves by `wt.last_set` and `wt.first_set`.
    """
    v = x[warp.lane]
    ...
