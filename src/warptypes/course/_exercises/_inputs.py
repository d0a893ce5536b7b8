"""Seeded inputs. Small whole numbers are easy to read in a picture, and add up exactly."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def digits(
    dtype: DTypeLike, *shape: int, low: int = -9, high: int = 9, seed: int = 0
) -> NDArray[Any]:
    """Whole numbers from `low` to `high`, both included."""
    return np.random.default_rng([seed, *shape]).integers(low, high + 1, shape).astype(dtype)


def blocks_for(work: int, per_block: int) -> int:
    return -(-work // per_block)


def grid_for(rows: int, columns: int, block: tuple[int, int]) -> tuple[int, int]:
    """Enough blocks to cover a matrix, with x along its rows."""
    return blocks_for(columns, block[0]), blocks_for(rows, block[1])
