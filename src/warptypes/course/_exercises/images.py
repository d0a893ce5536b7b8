"""The exercises of the notebook on images."""

from collections.abc import Iterator

import numpy as np

import warptypes as wt
from warptypes import Buffer, Warp, f32

from .._exercise import Case, Exercise, Result
from ._inputs import digits, grid_for

BLOCK = (32, 8)
SHAPES = (3, 5), (19, 45), (40, 64)


@wt.kernel
def to_grey(warp: Warp, rgb: Buffer[f32], grey: Buffer[f32]) -> None:
    column, row, _ = warp.grid.thread_xyz
    if row < grey.shape[0] and column < grey.shape[1]:
        red, green, blue = rgb[0, row, column], rgb[1, row, column], rgb[2, row, column]
        grey[row, column] = 0.3 * red + 0.6 * green + 0.1 * blue


def to_grey_cases(width: int) -> Iterator[Case]:
    for shape in SHAPES:
        rgb = digits(f32, 3, *shape, low=0)
        grey = 0.3 * rgb[0] + 0.6 * rgb[1] + 0.1 * rgb[2]
        yield Case(grid_for(*shape, BLOCK), BLOCK, rgb, Result(grey))


@wt.kernel
def edges(warp: Warp, image: Buffer[f32], out: Buffer[f32]) -> None:
    column, row, _ = warp.grid.thread_xyz
    rows, columns = image.shape
    if row < rows and column < columns:
        across = image[row, min(column + 1, columns - 1)] - image[row, max(column - 1, 0)]
        down = image[min(row + 1, rows - 1), column] - image[max(row - 1, 0), column]
        out[row, column] = abs(across) + abs(down)


def edges_cases(width: int) -> Iterator[Case]:
    for shape in SHAPES:
        image = digits(f32, *shape, low=0)
        p = np.pad(image, 1, mode="edge")
        out = abs(p[1:-1, 2:] - p[1:-1, :-2]) + abs(p[2:, 1:-1] - p[:-2, 1:-1])
        yield Case(grid_for(*shape, BLOCK), BLOCK, image, Result(out))


EXERCISES = [
    Exercise(
        to_grey,
        to_grey_cases,
        {"sectors": 1.5},
        "Each thread should load the three colours of one pixel, with x as its column.",
    ),
    Exercise(
        edges,
        edges_cases,
        {"sectors": 1.5},
        "A pixel needs only four neighbours. Load each of them once.",
    ),
]
