"""The exercises of the notebook on coalescing."""

from collections.abc import Iterator

import warptypes as wt
from warptypes import Buffer, Warp, f32

from .._exercise import Case, Exercise, Result
from ._inputs import blocks_for, digits


@wt.kernel
def add_bias(warp: Warp, x: Buffer[f32], bias: Buffer[f32], out: Buffer[f32]) -> None:
    rows, columns = x.shape
    for i in wt.range(warp.grid.thread, rows * columns, warp.grid.threads):
        row, column = i // columns, i % columns
        out[row, column] = x[row, column] + bias[column]


def add_bias_cases(width: int) -> Iterator[Case]:
    for rows, columns, blocks in (3, 5, 1), (70, 9, 1), (64, 64, 4):
        x, bias = digits(f32, rows, columns), digits(f32, columns)
        yield Case(blocks, 64, x, bias, Result(x + bias))


@wt.kernel
def box_areas(warp: Warp, boxes: Buffer[f32], out: Buffer[f32]) -> None:
    i = warp.grid.thread
    if i < out.size:
        left, top, right, bottom = boxes.load_vector((i, 0), 4)
        out[i] = (right - left) * (bottom - top)


def box_areas_cases(width: int) -> Iterator[Case]:
    for size in 5, 100, 512:
        boxes = digits(f32, size, 4, low=0).cumsum(axis=1, dtype=f32)
        left, top, right, bottom = boxes.T
        yield Case(blocks_for(size, 64), 64, boxes, Result((right - left) * (bottom - top)))


EXERCISES = [
    Exercise(
        add_bias,
        add_bias_cases,
        {"sectors": 1.3},
        "Neighbouring threads should take neighbouring columns of one row.",
    ),
    Exercise(
        box_areas,
        box_areas_cases,
        {"sectors": 1.3},
        "Each of four separate loads moves the same sectors again. Use one `load_vector`.",
    ),
]
