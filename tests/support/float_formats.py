"""The narrow floats by their definitions in the PTX manual, with no code of ours or of ml_dtypes.

"Alternate Floating-Point Data Formats" gives the layouts. `cvt` gives the rules: `.rn` rounds to
the nearest value and a tie to the even one, and `.satfinite` turns anything past the largest finite
value, an infinity too, into that value with its sign. NaN stays NaN.
"""

import bisect
import math
from fractions import Fraction
from functools import cache

import numpy as np

import warptypes as wt

# The bits of the exponent and of the fraction.
LAYOUTS = {
    np.dtype(wt.f16): (5, 10),
    np.dtype(wt.bf16): (8, 7),
    np.dtype(wt.f8e4m3): (4, 3),
    np.dtype(wt.f8e5m2): (5, 2),
}


def bits_of(array):
    return array.view(f"u{array.itemsize}")


def every_pattern(dtype):
    return np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)


def _magnitudes(dtype, patterns):
    """As if the greatest exponent were an ordinary one."""
    exponent_bits, fraction_bits = LAYOUTS[dtype]
    exponent, fraction = np.divmod(patterns.astype(np.int64), 2**fraction_bits)
    significand = fraction + np.where(exponent > 0, 2**fraction_bits, 0)
    bias = 2 ** (exponent_bits - 1) - 1
    return significand * 2.0 ** (np.maximum(exponent, 1) - bias - fraction_bits)


def _first_special(dtype):
    """The pattern of infinity. e4m3 has none, and its one NaN is the last pattern."""
    exponent_bits, fraction_bits = LAYOUTS[dtype]
    return 0x7F if dtype == wt.f8e4m3 else (2**exponent_bits - 1) << fraction_bits


def decode(array):
    """As f64, which is exact."""
    negative, size = np.divmod(bits_of(array).astype(np.int64), 2 ** (8 * array.itemsize - 1))
    special = _first_special(array.dtype)
    values = np.where(size < special, _magnitudes(array.dtype, size), np.nan)
    values[(size == special) & (array.dtype != wt.f8e4m3)] = np.inf
    return np.where(negative, -values, values)


@cache
def ties(dtype):
    """Halfway from each finite magnitude to the next. The last is where overflow starts."""
    values = _magnitudes(dtype, np.arange(_first_special(dtype) + 1))
    return (values[:-1] + values[1:]) / 2


def _encode(dtype, below, is_tie, negative, is_nan):
    """`below` counts the ties under each magnitude, so it is the nearest one's pattern."""
    size = below + (is_tie & (below % 2 == 1))
    if dtype.itemsize == 1:
        size = np.minimum(size, _first_special(dtype) - 1)
    top = 2 ** (8 * dtype.itemsize - 1)
    patterns = np.where(is_nan, top - 1, size + top * negative)
    return patterns.astype(f"u{dtype.itemsize}").view(dtype)


def round_floats(values, dtype):
    points, size = ties(dtype), abs(values.astype(np.float64))
    below = np.searchsorted(points, size)
    is_tie = points[np.minimum(below, len(points) - 1)] == size
    return _encode(dtype, below, is_tie, np.signbit(values), np.isnan(values))


def round_exactly(numbers, dtype):
    """Python's ints or Fractions, which it compares with floats exactly."""
    points = ties(dtype).tolist()
    below = [bisect.bisect_left(points, abs(n)) for n in numbers]
    is_tie = [points[i : i + 1] == [abs(n)] for i, n in zip(below, numbers, strict=True)]
    negative = np.array([n < 0 for n in numbers])
    return _encode(dtype, np.array(below), np.array(is_tie), negative, False)


def fused(a, b, c):
    """`a * b + c` with one rounding. Where that is zero or not finite, f64 has it exactly."""
    x, y, z = decode(a), decode(b), decode(c)
    with np.errstate(invalid="ignore"):
        near = x * y + z
    ordinary = [i for i, n in enumerate(near.tolist()) if n and math.isfinite(n)]
    result = round_floats(near, a.dtype)
    exact = [Fraction(x[i]) * Fraction(y[i]) + Fraction(z[i]) for i in ordinary]
    result[ordinary] = round_exactly(exact, a.dtype)
    return result


def assert_same_values(got, want, what=""):
    """Zeros must have the same sign. Any NaN equals any other."""
    assert got.dtype == want.dtype
    with np.errstate(invalid="ignore"):  # from signalling NaNs
        got, want = (decode(x) if x.dtype in LAYOUTS else x.astype(np.float64) for x in (got, want))
    np.testing.assert_array_equal(got, want, what)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(want[got == 0]), what)
