"""The NumPy meaning of each pure operation."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._core.scalars import DType, limits
from ..._ir.nodes import Op
from .chunk import Values, bits_of
from .fma import fma


def minimum(a: Values, b: Values) -> Values:
    least: Values = np.minimum(a, b)
    if a.dtype.kind != "f":
        return least
    return np.where(a == b, (bits_of(a) | bits_of(b)).view(a.dtype), least)  # -0.0 is below 0.0


def maximum(a: Values, b: Values) -> Values:
    greatest: Values = np.maximum(a, b)
    if a.dtype.kind != "f":
        return greatest
    return np.where(a == b, (bits_of(a) & bits_of(b)).view(a.dtype), greatest)


def _saturate(x: Values, dtype: DType) -> Values:
    low, high = limits(dtype)
    wide = x.astype(np.float64)
    too_high = wide >= float(high + 1)
    whole = np.where(too_high | np.isnan(wide), 0, np.maximum(wide, low)).astype(dtype)
    return np.where(too_high, dtype.type(high), whole)


def _popcount(x: Values) -> Values:
    count: Values = np.bitwise_count(bits_of(x)).astype(np.int32)
    return count


def _first_set(x: Values) -> Values:
    return np.where(x == 0, np.int32(-1), _popcount(~x & (x - 1)))


def _last_set(x: Values) -> Values:
    x = bits_of(x)
    for step in range((8 * x.itemsize - 1).bit_length()):
        x = x | x >> (1 << step)
    return _popcount(x) - 1


def _nth_set(mask: Values, n: Values) -> Values:
    position = np.zeros_like(mask)
    for size in (32, 16, 8, 4, 2, 1):
        below = _popcount(mask >> position & (1 << size) - 1)
        above = n >= below
        position = np.where(above, position + np.uint64(size), position)
        n = np.where(above, n - below, n)
    return position.astype(np.int32)


def _gather_bits(bits: Values, mask: Values) -> Values:
    packed = np.zeros_like(mask)
    for position in reversed(range(int(mask.max()).bit_length())):
        member = mask >> position & 1
        packed = packed << member | bits >> position & member
    return packed


def _rsqrt(x: Values) -> Values:
    inverse: Values = 1 / np.sqrt(x, dtype=np.promote_types(x.dtype, np.float32))
    return inverse.astype(x.dtype, copy=False)


def _ceil_div(a: Values, b: Values) -> Values:
    quotient, rest = np.divmod(a, b)
    rounded: Values = quotient + (rest != 0)
    return rounded


_NUMPY_NAMES = {
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
_OURS: dict[str, Callable[..., Values]] = {
    "minimum": minimum,
    "maximum": maximum,
    "copy": lambda x: x,
    "left_shift": lambda x, n: x << n.astype(x.dtype, copy=False),
    "right_shift": lambda x, n: x >> n.astype(x.dtype, copy=False),
    "rsqrt": _rsqrt,
    "fma": fma,
    "ceil_div": _ceil_div,
    "popcount": _popcount,
    "first_set": _first_set,
    "last_set": _last_set,
    "nth_set": _nth_set,
    "gather_bits": _gather_bits,
}


def by_name(name: str) -> Callable[..., Values]:
    """An operation whose result's dtype follows from its operands."""
    return _OURS.get(name) or getattr(np, _NUMPY_NAMES.get(name, name))


def function_of(op: Op) -> Callable[..., Values]:
    dtype = op.results[0].dtype
    if op.name == "view":
        return lambda x: x.view(dtype)
    if op.name != "astype":
        return by_name(op.name)
    if op.args[0].dtype.kind == "f" and dtype.kind in "iu":
        return partial(_saturate, dtype=dtype)
    return lambda x: x.astype(dtype)
