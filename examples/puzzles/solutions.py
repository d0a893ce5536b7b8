"""One answer to each of the puzzles. Look when yours passes, or when you are stuck."""

import warptypes as wt
from warptypes import Buffer, Warp, i32, u64


@wt.kernel
def squares(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    out[warp.lane] = v * v


@wt.kernel
def add_one(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if i < x.size:
        out[i] = x[i] + 1


@wt.kernel
def mirror(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    v = warp.shuffle(v, warp.width - 1 - warp.lane)
    out[warp.lane] = v


@wt.kernel
def differences(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    below = warp.shuffle_up(v, 1)  # outside the `if`, so that lane 0 is there to be read
    if warp.lane > 0:
        v -= below
    out[warp.lane] = v


@wt.kernel
def butterfly(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    distance = 1
    while distance < warp.width:  # plain ints, so the loop is unrolled
        v += warp.shuffle_xor(v, distance)
        distance *= 2
    out[warp.lane] = v


@wt.kernel
def total(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    v = x.load(i, where=i < x.size, other=0)  # guard the load, not the collective
    out.atomic_add(0, warp.reduce_sum(v))


@wt.kernel
def below_the_peak(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    out[warp.lane] = warp.tile(8).max(v) - v


@wt.kernel
def odd_ones_together(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    with warp.only(v % 2 == 1) as odd:
        v = odd.sum(v)
    out[warp.lane] = v


@wt.kernel
def running_sum(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    for step in range(warp.width.bit_length() - 1):
        below = warp.shuffle_up(v, 1 << step)
        if warp.lane >= 1 << step:  # the lanes under that got their own value back
            v += below
    out[warp.lane] = v


@wt.kernel
def keep_odd(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    keepers = warp.ballot(v % 2 == 1)
    if v % 2 == 1:
        out[warp.rank_in(keepers)] = v


@wt.kernel
def mirror_block(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    block = warp.block
    staged = block.shared(i32, block.threads)
    staged[block.thread] = x[block.thread]
    block.sync()  # `warp.sync()` would not wait for the other warps
    out[block.thread] = staged[block.threads - 1 - block.thread]


@wt.kernel
def run_lengths(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.lane]
    below = warp.shuffle_up(v, 1)
    starts = warp.ballot(warp.lane == 0 or v != below)
    up_to_me = (u64(2) << warp.lane) - 1  # in lane 63 this wraps to all ones, as it should
    first = wt.last_set(starts & up_to_me)
    following = wt.first_set(starts & ~up_to_me)
    out[warp.lane] = wt.where(following < 0, warp.width, following) - first
