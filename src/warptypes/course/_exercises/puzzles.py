"""The puzzles. Each takes `x` and `out`, and most are for a single warp."""

from collections.abc import Callable, Iterator
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike, NDArray

import warptypes as wt
from warptypes import Buffer, Warp, i32, u64

from .._exercise import Case, Exercise, Result
from ._inputs import blocks_for, digits

Array = NDArray[np.int32]

UNTOUCHED = -1  # what `out` holds before a launch
READY_MADE = ("sum", "reduce_sum", "reduce", "all_reduce", "inclusive_sum", "exclusive_sum", "scan")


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
    while distance < warp.width:  # these are Python ints, so the loop is unrolled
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


def puzzle(
    solution: wt.Kernel[...],
    answer: Callable[[Array], ArrayLike],
    size: int | None = None,  # of x; None: one element for each lane of one warp
    threads: int | None = None,  # of a block; None: one warp
    start: int = UNTOUCHED,
    needs: tuple[str, ...] = (),
    bans: tuple[str, ...] = (),
) -> Exercise:
    def cases(width: int) -> Iterator[Case]:
        n, block = size or width, threads or width
        runs = digits(i32, n, low=1, high=3).repeat(digits(i32, n, low=1, high=5))[:n]
        # Small digits come first, as they make the clearest picture.
        drawn = digits(i32, n, low=1), runs, digits(i32, n, low=-99, high=99)
        for x in (*drawn[:2], np.full(n, 3, i32), np.full(n, 4, i32), drawn[2]):
            yield Case(blocks_for(n, block), block, x, Result(answer(x), i32, start=start))

    advice = "Let all the lanes work at once. No puzzle needs a loop over the elements."
    return Exercise(solution, cases, {"warp_instructions": 7}, advice, needs=needs, bans=bans)


def odd_first(x: Array) -> ArrayLike:
    odd = x[x % 2 == 1]
    return np.pad(odd, (0, x.size - odd.size), constant_values=UNTOUCHED)


def lengths_of_runs(x: Array) -> ArrayLike:
    lengths = [len(list(run)) for _, run in groupby(x)]
    return np.repeat(lengths, lengths)


EXERCISES = [
    puzzle(squares, lambda x: x * x),
    puzzle(add_one, lambda x: x + 1, size=150, threads=64),
    puzzle(mirror, lambda x: x[::-1], needs=("shuffle", "shuffle_xor")),
    puzzle(differences, lambda x: np.diff(x, prepend=0), needs=("shuffle_up", "shuffle")),
    puzzle(butterfly, lambda x: np.full(x.size, x.sum()), needs=("shuffle_xor",), bans=READY_MADE),
    puzzle(total, lambda x: x.sum(), size=150, threads=64, start=0, needs=("reduce_sum", "sum")),
    puzzle(below_the_peak, lambda x: x.reshape(-1, 8).max(axis=1).repeat(8) - x),
    puzzle(
        odd_ones_together,
        lambda x: np.where(x % 2, x[x % 2 == 1].sum(), x),
        needs=("only", "active", "partition"),
    ),
    puzzle(running_sum, np.cumsum, needs=("shuffle_up",), bans=READY_MADE),
    puzzle(keep_odd, odd_first),
    puzzle(mirror_block, lambda x: x[::-1], size=128, threads=128, needs=("shared",)),
    puzzle(run_lengths, lengths_of_runs),
]
