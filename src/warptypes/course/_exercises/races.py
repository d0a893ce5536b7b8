"""The exercises of the notebook on races."""

from collections.abc import Iterator

import numpy as np

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, f32, i32

from .._exercise import Case, Exercise, Result
from ._inputs import digits


@wt.kernel
def shift_left(warp: Warp, x: Buffer[i32]) -> None:
    t = warp.block.thread
    neighbour = x[(t + 1) % x.size]
    warp.block.sync()
    x[t] = neighbour


def shift_left_cases(width: int) -> Iterator[Case]:
    for size in 8, 96:
        x = np.arange(size, dtype=i32) * 10
        yield Case(1, size, Result(np.roll(x, -1), start=x))


@wt.kernel
def spread_heat(warp: Warp, heat: Buffer[f32], steps: Uniform[i32]) -> None:
    t, n = warp.block.thread, warp.block.threads
    ring = warp.block.shared(f32, (2, n))
    v = heat[t]
    for step in wt.range(steps):
        ring[step % 2, t] = v
        warp.block.sync()
        v = (ring[step % 2, (t + n - 1) % n] + ring[step % 2, (t + 1) % n]) / 2
    heat[t] = v


def spread_heat_cases(width: int) -> Iterator[Case]:
    for steps in 3, 0, 8:
        heat = start = 8 * digits(f32, 128, low=0)
        for _ in range(steps):
            heat = (np.roll(heat, 1) + np.roll(heat, -1)) / 2
        yield Case(1, 128, Result(heat, start=start), steps)


EXERCISES = [
    Exercise(
        shift_left,
        shift_left_cases,
        {"barriers": 1, "warp_instructions": 3},
        "One barrier is enough, if every thread loads before it and stores after it.",
    ),
    Exercise(
        spread_heat,
        spread_heat_cases,
        {"barriers": 1.25},
        "With two copies of the ring, used in turn, each step needs only one barrier.",
    ),
]
