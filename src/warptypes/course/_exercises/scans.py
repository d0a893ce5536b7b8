"""The exercises of the notebook on scans."""

from collections.abc import Iterator

import numpy as np

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, i32, u8

from .._exercise import Case, Exercise, Result
from ._inputs import digits


@wt.kernel
def record_highs(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    carry = Uniform.from_const(0)
    for start in wt.range(0, x.size, warp.width):
        i = start + warp.lane
        highs = max(carry, warp.scan(x.load(i, where=i < x.size, other=0), wt.maximum))
        if i < x.size:
            out[i] = highs
        carry = warp.broadcast(highs, warp.width - 1)


def record_highs_cases(width: int) -> Iterator[Case]:
    for size in 9, 129, 256:
        x = digits(i32, size, low=0, high=99) + np.arange(size, dtype=i32) // 4
        x[-1] = 999
        yield Case(1, width, x, Result(np.maximum.accumulate(x)))


@wt.kernel
def drop_spaces(warp: Warp, text: Buffer[u8], out: Buffer[u8], length: Buffer[i32]) -> None:
    filled = Uniform.from_const(0)
    for start in wt.range(0, text.size, warp.width):
        i = start + warp.lane
        letter = text.load(i, where=i < text.size, other=ord(" "))
        votes = warp.ballot(letter != ord(" "))
        if letter != ord(" "):
            out[filled + warp.rank_in(votes)] = letter
        filled += wt.popcount(votes)
    length[0] = filled


def drop_spaces_cases(width: int) -> Iterator[Case]:
    for words in b"a warp  scans", b" " * 61 + b"late", b"each lane finds its own place " * 8:
        kept = words.replace(b" ", b"")
        out = Result(list(kept.ljust(len(words), b"\0")), u8, start=0)
        yield Case(1, width, np.array(list(words), u8), out, Result(len(kept), i32))


EXERCISES = [
    Exercise(
        record_highs,
        record_highs_cases,
        {"warp_instructions": 3},
        "Scan a warp's worth of elements at a time, and carry the last lane's result on.",
    ),
    Exercise(
        drop_spaces,
        drop_spaces_cases,
        {"warp_instructions": 3},
        "Take a warp's worth of letters at a time. A ballot or a scan gives each one its place.",
    ),
]
