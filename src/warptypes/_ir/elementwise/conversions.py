"""Conversions between types."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..._core.rounding import f32_to_odd, f64_to_odd
from ..._core.scalars import (
    BOOL,
    F16,
    F32,
    F64,
    DType,
    compute_type,
    float_info,
    is_float,
    is_fp8,
    is_integer,
    is_narrow_float,
    limits,
)
from ..nodes import Op
from ..operand_types import ANY
from .declaration import Elementwise, PerOp, Values


def convert(x: Values, dtype: DType) -> Values:
    """`astype` as kernels have it: floats round once, to nearest even, and integers wrap.

    A float saturates when it becomes an integer or an fp8 type.
    """
    if x.dtype == dtype:
        return x
    x = x.astype(compute_type(x.dtype), copy=False)
    if is_float(x.dtype) and is_integer(dtype):
        return _saturate(x, dtype)
    if is_narrow_float(dtype) and dtype != F16:  # ml_dtypes would round to f32 first
        x = _rounded_to_odd(x)
    if is_fp8(dtype):
        largest = np.float32(float_info(dtype).max)
        x = np.clip(x, -largest, largest)
    return x.astype(dtype, copy=False)


def _rounded_to_odd(x: Values) -> Values:
    if x.dtype == F32 or x.itemsize < 4:
        return x.astype(F32, copy=False)
    return f32_to_odd(x if x.dtype == F64 else f64_to_odd(x))


def _saturate(x: Values, dtype: DType) -> Values:
    low, high = limits(dtype)
    wide = x.astype(np.float64)
    too_high = wide >= float(high + 1)
    whole = np.where(too_high | np.isnan(wide), 0, np.maximum(wide, low)).astype(dtype)
    return np.where(too_high, dtype.type(high), whole)


def _cast(op: Op) -> str:
    source, target = op.args[0].dtype, op.results[0].dtype
    if source == target:
        return "$0"
    x = "wt::widen($0)" if is_narrow_float(source) else "$0"
    if target == compute_type(source):
        return x
    if is_narrow_float(target):
        return f"wt::narrow<$T>({x})"
    if target == BOOL:
        return f"{x} != 0"
    return f"wt::saturate<$T>({x})" if is_float(source) and is_integer(target) else f"$T({x})"


DECLARED = {
    "astype": Elementwise(
        ANY,
        PerOp(lambda op: partial(convert, dtype=op.results[0].dtype)),
        {ANY: _cast},
        packed="wt::narrow_two<$T>($0, $1)",
    ),
    "view": Elementwise(
        ANY, PerOp(lambda op: lambda x: x.view(op.results[0].dtype)), {ANY: "wt::view<$T>($0)"}
    ),
}
