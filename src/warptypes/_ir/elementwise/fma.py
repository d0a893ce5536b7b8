"""A fused multiply-add with one rounding, which NumPy lacks.

An inner sum is rounded to odd, which makes the rounding that follows it exact.
"""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from .conversions import convert
from .declaration import Values

_SAFE = 2.0**400  # within this range, and above its inverse, no partial product loses a bit


def _two_sum(a: Values, b: Values) -> tuple[Values, Values]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _sum_to_odd(a: Values, b: Values) -> Values:
    total, error = _two_sum(a, b)
    nudge = (error != 0) & np.isfinite(error) & (total.view(np.int64) & 1 == 0)
    return np.where(nudge, np.nextafter(total, np.copysign(np.inf, error)), total)


def _halves(x: Values) -> tuple[Values, Values]:
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def _exactly(a: float, b: float, c: float) -> float:
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def fma(a: Values, b: Values, c: Values) -> Values:
    if a.dtype != np.float64:  # the product is exact in f64
        x, y, z = (operand.astype(np.float64) for operand in (a, b, c))
        return convert(_sum_to_odd(x * y, z), a.dtype)
    a, b, c = np.broadcast_arrays(a, b, c)
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    lost = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    high, low = _two_sum(c, product)
    finite = np.isfinite(a) & np.isfinite(b)
    ordinary = finite & np.isfinite(c) & (a != 0) & (b != 0) & (c != 0)
    special = np.where(
        finite & np.isinf(c), c, np.where((c == 0) & (a != 0) & (b != 0), product, product + c)
    )
    result = np.where(ordinary, high + _sum_to_odd(low, lost), special)
    extreme = np.zeros(result.shape, bool)
    for x in (a, b, c):
        extreme |= (abs(x) > _SAFE) | (abs(x) < 1 / _SAFE)
    extreme &= ordinary
    result[extreme] = list(map(_exactly, *(x[extreme].tolist() for x in (a, b, c))))
    return result
