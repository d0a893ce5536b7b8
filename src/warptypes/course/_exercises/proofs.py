"""The exercises of the notebook on proofs."""

from collections.abc import Iterator

import numpy as np

import warptypes as wt
from warptypes import Buffer, Warp, f32, i32

from .._exercise import Case, Exercise, Result
from ._inputs import blocks_for, digits

# An answer must guard its accesses, and not promise that the bad launches never come.
PROMISES = ("require", "assume")


@wt.kernel
def pair_sums(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if i < out.size and i < x.size // 2:
        out[i] = x[2 * i] + x[2 * i + 1]


def pair_sums_cases(width: int) -> Iterator[Case]:
    for pairs in 5, 200:
        x = digits(i32, 2 * pairs)
        yield Case(blocks_for(pairs, 128), 128, x, Result(x[::2] + x[1::2]))


@wt.kernel
def look_up(warp: Warp, table: Buffer[f32], keys: Buffer[i32], out: Buffer[f32]) -> None:
    i = warp.grid.thread
    if i < keys.size and i < out.size:
        key = keys[i]
        out[i] = table.load(key, where=0 <= key < table.size, other=0)


def look_up_cases(width: int) -> Iterator[Case]:
    for size, low, high in (9, 0, 7), (40, -3, 12), (200, 0, 7):
        table, keys = digits(f32, 8, low=1), digits(i32, size, low=low, high=high)
        out = np.where((keys >= 0) & (keys < 8), table[keys % 8], 0)
        yield Case(blocks_for(size, 128), 128, table, keys, Result(out))


EXERCISES = [
    Exercise(
        pair_sums,
        pair_sums_cases,
        {"warp_instructions": 3},
        "One guard is enough, and the kernel needs no loop.",
        bans=PROMISES,
        proved=True,
    ),
    Exercise(
        look_up,
        look_up_cases,
        {"warp_instructions": 3},
        "Use the key as an index, rather than searching the table for it.",
        bans=PROMISES,
        proved=True,
    ),
]
