"""Rounding to odd, which makes a second rounding to a narrower float exact.

An inexact value goes to whichever neighbour has its last bit set. That is never a tie, or a value,
of a format with at least two bits fewer, so rounding again gives what one rounding would (Boldo and
Melquiond, "Emulation of FMA and correctly rounded sums", 2008).
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def integer_to_odd(number: int) -> int:
    """A Python int of any size, cut to the 53 bits that an f64 holds."""
    cut = max(number.bit_length() - 53, 0)
    return (number >> cut | bool(number % (1 << cut))) << cut


def f64_to_odd(integers: NDArray[Any]) -> NDArray[np.float64]:
    """Integers as f64. Those that it cannot hold keep at least 42 bits."""
    wide = integers.astype(np.float64)
    if integers.itemsize < 8:
        return wide
    cut = (integers >> 11 | (integers & 0x7FF != 0)).astype(np.float64) * 2048
    return np.where(abs(wide) < 2.0**53, wide, cut)


def f32_to_odd(wide: NDArray[np.float64]) -> NDArray[np.float32]:
    nearest = wide.astype(np.float32)
    towards_zero = nearest.view(np.uint32) - (abs(nearest) > abs(wide))
    odd: NDArray[np.float32] = np.asarray(towards_zero | (nearest != wide)).view(np.float32)
    return odd
