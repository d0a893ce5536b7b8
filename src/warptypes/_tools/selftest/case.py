"""One thing to check, and how two results are compared."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._core.scalars import is_float

Values: TypeAlias = np.ndarray[Any, Any]

ROUNDING = 1e-5  # how far a float sum may be from NumPy's, which has another order


class Case(NamedTuple):
    """Recordings hold the id, so what an id computes from its inputs must never change."""

    id: str  # the row of the table, a slash, and the kind of data
    inputs: tuple[Values, ...]
    run: Callable[[Sequence[Any], int, int], Any]  # given arrays, a width and surplus blocks
    expected: Callable[[int], Values]  # given a width
    is_float_sum: bool = False
    needs_tensor_cores: bool = False  # and so a warp of 32 lanes


def difference(got: Values, want: Values, source: str, tolerance: float = 0) -> str:
    """Empty if the bits agree, but for NaN payloads. `source` says whose result `want` is."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"gives {got.dtype}{list(got.shape)}, but {source} {want.dtype}{list(want.shape)}"
    bits = f"u{got.itemsize}"
    same = got.view(bits) == want.view(bits)
    if is_float(got.dtype):
        with np.errstate(invalid="ignore"):
            same |= np.isnan(got) & np.isnan(want)
        if tolerance:
            same |= np.isclose(got, want, rtol=tolerance, atol=0)
    if same.all():
        return ""
    at = np.unravel_index(np.argmin(same), got.shape)
    return (
        f"gives {got[at]!s} at {list(map(int, at))}, but {source} {want[at]!s}; "
        f"{same.size - np.count_nonzero(same)} of {same.size} differ"
    )
