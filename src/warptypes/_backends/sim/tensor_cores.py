"""`mma`, to the bit.

A tensor core takes the products several at a time, with the running sum. It aligns them all to the
largest exponent, cuts each toward zero, adds exactly, and rounds the sum toward zero. A product's
exponent is the sum of its factors', as products are not normalized. This follows the measurements
of Khattak and Mikaitis, which do not cover NaN, infinities and overflow.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.scalars import DType, float_info
from ..._ir.targets import sm_number
from .chunk import Values

_WARPS_AT_ONCE = 256  # so that the working arrays stay in the cache
_NO_EXPONENT = -1000  # of a zero, which does not take part in the alignment
_F32_SAFE_EXPONENT = 50  # the product of two factors in this range is exact in an f32


class _Adder(NamedTuple):
    products: int  # that it takes at a time
    fraction_bits: int  # that it keeps below the largest exponent


def _adder(arch: str) -> _Adder:
    return _Adder(8, 24) if (sm_number(arch) or 0) < 90 else _Adder(16, 25)


def _exponents(x: Values, dtype: DType) -> Values:
    """`x` holds values of `dtype` as f32."""
    exponents = (x.view(np.int32) >> 23 & 0xFF).astype(np.int16) - np.int16(127)
    exponents = np.maximum(exponents, np.int16(float_info(dtype).minexp))
    return np.where(x == 0, np.int16(_NO_EXPONENT), exponents)


def _toward_zero(exact: Values) -> Values:
    nearest = exact.astype(np.float32)
    too_far = (np.abs(nearest) > np.abs(exact)) & (np.abs(exact) < 2.0**128)
    rounded: Values = (nearest.view(np.int32) - too_far).view(np.float32)
    return rounded


def _accumulate(a: Values, b: Values, c: Values, dtype: DType, fraction_bits: int) -> Values:
    """One step of the adder, on a[k, row, warp], b[k, column, warp] and c[row, column, warp]."""
    a_exponents, b_exponents = _exponents(a, dtype), _exponents(b, dtype)
    largest = _exponents(c, c.dtype)
    for row, column in zip(a_exponents, b_exponents, strict=True):
        np.maximum(largest, row[:, None] + column, out=largest)
    shift = np.minimum(fraction_bits - largest.astype(np.int32), 300)
    scale = np.ldexp(1.0, shift)
    moderate = all(
        ((np.abs(e) <= _F32_SAFE_EXPONENT) | (e == _NO_EXPONENT)).all()
        for e in (a_exponents, b_exponents)
    )
    if moderate:  # a larger scale than f32 can hold meets only products of 0
        product_scale: Values = np.minimum(scale, 2.0**127).astype(np.float32)
    else:
        a, b, product_scale = a.astype(np.float64), b.astype(np.float64), scale
    total = np.zeros(c.shape, np.int32)  # 16 products, each under 2**27
    for row, column in zip(a, b, strict=True):
        products = row[:, None] * column
        products *= product_scale
        total += products.astype(np.int32)
    result = _toward_zero((total + np.trunc(c * scale)) / scale)
    if not all(np.isfinite(x).all() for x in (a, b, c)):
        ieee = (a[:, :, None].astype(np.float64) * b[:, None]).sum(axis=0) + c
        result = np.where(np.isfinite(ieee), result, ieee.astype(np.float32))
    return result


def mma(arch: str, values: list[Values]) -> list[Values]:
    """From the 8, 4 and 4 values that each lane has of a, b and c, its 4 of the result."""
    dtype, adder = values[0].dtype, _adder(arch)
    shape = np.broadcast_shapes((1, 1, 32), *(value.shape for value in values))
    lanes = np.empty((16, *shape), np.float32)
    for n, value in enumerate(values):
        lanes[n] = value
    # Lane 4g + t holds columns 2t and 2t + 1 of row g, in each 8 by 8 part of a matrix.
    lanes = lanes.reshape(16, -1, 8, 4)
    result = np.empty_like(lanes[:4])
    for first in range(0, lanes.shape[1], _WARPS_AT_ONCE):
        part = lanes[:, first : first + _WARPS_AT_ONCE]
        a = part[:8].reshape(2, 2, 2, -1, 8, 4).transpose(0, 5, 2, 1, 4, 3).reshape(16, 16, -1)
        b = part[8:12].reshape(2, 2, -1, 8, 4).transpose(0, 4, 1, 3, 2).reshape(16, 8, -1)
        c = part[12:].reshape(2, 2, -1, 8, 4).transpose(0, 3, 4, 1, 2).reshape(16, 8, -1)
        a, b, c = map(np.ascontiguousarray, (a, b, c))
        for k in range(0, 16, adder.products):
            step = slice(k, k + adder.products)
            c = _accumulate(a[step], b[step], c, dtype, adder.fraction_bits)
        fragments = c.reshape(2, 8, 4, 2, -1).transpose(0, 3, 4, 1, 2)
        result[:, first : first + _WARPS_AT_ONCE] = fragments.reshape(4, -1, 8, 4)
    return list(result.reshape(4, *shape))
