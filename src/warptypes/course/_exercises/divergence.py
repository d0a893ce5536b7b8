"""The exercises of the notebook on divergence."""

from collections.abc import Iterator

import numpy as np

import warptypes as wt
from warptypes import Buffer, Warp, f32

from .._exercise import Case, Exercise, Result
from ._inputs import blocks_for, digits


@wt.kernel
def two_recipes(warp: Warp, x: Buffer[f32]) -> None:
    i = 2 * warp.grid.thread
    if i < x.size:
        v = x[i]
        for _ in range(10):
            v = wt.sqrt(v + 1)
        x[i] = v
    if i + 1 < x.size:
        v = x[i + 1]
        for _ in range(10):
            v = v * 0.5 + 1
        x[i + 1] = v


def two_recipes_cases(width: int) -> Iterator[Case]:
    for size in 7, 201, 512:
        x = 1000 * digits(f32, size, low=0)
        out = x.copy()
        for _ in range(10):
            out[::2], out[1::2] = np.sqrt(out[::2] + 1), out[1::2] * 0.5 + 1
        yield Case(blocks_for(size, 128), 128, Result(out, start=x, tolerance=1e-6))


@wt.kernel
def share_of_positives(warp: Warp, x: Buffer[f32]) -> None:
    i = warp.grid.thread
    v = x.load(i, where=i < x.size, other=0)
    total = warp.sum(max(v, 0))
    if v > 0:
        x[i] = v / total


def share_of_positives_cases(width: int) -> Iterator[Case]:
    for x in digits(f32, 20), digits(f32, 70, high=0), digits(f32, 300):
        totals = np.add.reduceat(np.maximum(x, 0), range(0, x.size, width)).repeat(width)
        out = np.divide(x, totals[: x.size], out=x.copy(), where=x > 0)
        yield Case(blocks_for(x.size, 128), 128, Result(out, start=x))


EXERCISES = [
    Exercise(
        two_recipes,
        two_recipes_cases,
        {"warp_instructions": 1.3},
        "A warp should run each recipe once for every 64 elements, with all of its lanes busy.",
    ),
    Exercise(
        share_of_positives,
        share_of_positives_cases,
        {"warp_instructions": 3},
        "One `sum` adds up the whole warp, so the kernel needs no loop.",
    ),
]
