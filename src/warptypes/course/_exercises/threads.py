"""The exercises of the notebook on threads and blocks."""

from collections.abc import Iterator

import numpy as np

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, f32

from .._exercise import Case, Exercise, Result
from ._inputs import blocks_for, digits


@wt.kernel
def distance(warp: Warp, a: Buffer[f32], b: Buffer[f32], out: Buffer[f32]) -> None:
    i = warp.grid.thread
    if i < out.size:
        out[i] = abs(a[i] - b[i])


def distance_cases(width: int) -> Iterator[Case]:
    for size, threads in (7, 10), (150, 100), (1000, 100):
        a, b = digits(f32, size), digits(f32, size, seed=1)
        yield Case(blocks_for(size, threads), threads, a, b, Result(abs(a - b)))


@wt.kernel
def cap(warp: Warp, x: Buffer[f32], limit: Uniform[f32]) -> None:
    for i in wt.range(warp.grid.thread, x.size, warp.grid.threads):
        if x[i] > limit:
            x[i] = limit


def cap_cases(width: int) -> Iterator[Case]:
    for size, blocks, limit in (20, 1, 0.0), (333, 3, -2.5), (512, 2, 5.0):
        x = digits(f32, size)
        x[[0, -1]] = 9
        yield Case(blocks, 64, Result(np.minimum(x, limit), start=x), limit)


EXERCISES = [
    Exercise(
        distance,
        distance_cases,
        {"warp_instructions": 4},
        "Each thread should handle one element, so the kernel needs no loop.",
    ),
    Exercise(
        cap,
        cap_cases,
        {"warp_instructions": 3},
        "Let every thread start at its own number, and step by the number of threads in the grid.",
    ),
]
