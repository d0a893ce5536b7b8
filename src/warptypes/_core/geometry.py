"""The shape of a launch, and its limits."""

from __future__ import annotations

import math
import operator
import reprlib
from typing import Any, TypeAlias

from .errors import LaunchError

Dims: TypeAlias = tuple[int, int, int]

MAX_COUNT = 2**31 - 1  # of threads in a launch, and of elements in an array: ids and sizes are i32
MAX_BLOCK_THREADS = 1024
MAX_GRID_YZ = 65535


def count(value: Any, what: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        shown, fix = reprlib.repr(value), "give an int"
        if getattr(value, "ndim", 0) or isinstance(value, tuple | list):
            shown = f"a whole {type(value).__name__}"
            fix = "give the count first and then the arguments, as in `kernel.forall(x.size)(x, y)`"
        elif what == "blocks":
            fix = "round it up with `-(-n // threads)`, or use `kernel.forall(n)`"
        raise LaunchError(f"{what} must be counted in whole numbers, not {shown}", fix) from None
    if number < 0:
        raise LaunchError(f"{what} cannot be negative, but is {number}")
    return number


def dims(value: Any, what: str) -> Dims:
    extents = value if isinstance(value, tuple | list) else (value,)
    if not 1 <= len(extents) <= 3:
        raise LaunchError(f"{what} takes one to three extents, not {len(extents)}")
    x, y, z, *_ = (*(count(extent, what) for extent in extents), 1, 1)
    return x, y, z


def check_geometry(grid: Dims, block: Dims, width: int) -> None:
    threads = math.prod(block)
    if threads == 0:
        raise LaunchError(
            "threads=0, but a block needs at least one thread",
            "for no work, launch no blocks: the order is `kernel[blocks, threads]`",
        )
    if threads > MAX_BLOCK_THREADS:
        raise LaunchError(
            f"threads={threads} is more than the {MAX_BLOCK_THREADS} that a block can have",
            "use more blocks instead: the order is `kernel[blocks, threads]`",
        )
    if math.prod(grid) * -(-threads // width) * width > MAX_COUNT:
        raise LaunchError(
            f"blocks={math.prod(grid)} of {threads} threads make 2**31 threads or more",
            "launch fewer, and let each loop: `for i in wt.range(warp.grid.thread, n, "
            "warp.grid.threads)`",
        )
    if max(grid[1:]) > MAX_GRID_YZ:
        raise LaunchError(
            f"blocks={grid} is over {MAX_GRID_YZ} in y or z", "put the long dimension first"
        )
