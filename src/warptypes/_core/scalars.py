"""The closed set of element types, and how Python numbers enter it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

bool_: TypeAlias = np.bool_
i8: TypeAlias = np.int8
i16: TypeAlias = np.int16
i32: TypeAlias = np.int32
i64: TypeAlias = np.int64
u8: TypeAlias = np.uint8
u16: TypeAlias = np.uint16
u32: TypeAlias = np.uint32
u64: TypeAlias = np.uint64
f16: TypeAlias = np.float16
f32: TypeAlias = np.float32
f64: TypeAlias = np.float64

Integer: TypeAlias = i8 | i16 | i32 | i64 | u8 | u16 | u32 | u64
Float: TypeAlias = f16 | f32 | f64
Scalar: TypeAlias = bool_ | Integer | Float

DType: TypeAlias = np.dtype[Any]

# The order is part of the wire format.
DTYPES: tuple[DType, ...] = tuple(
    np.dtype(t) for t in (bool_, i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64)
)
BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64 = DTYPES

_BY_LAYOUT = {(dtype.kind, dtype.itemsize): dtype for dtype in DTYPES}
_RANGES = {d: (int(np.iinfo(d).min), int(np.iinfo(d).max)) for d in DTYPES if d.kind in "iu"}
_RANGES[BOOL] = (0, 1)


def name_of(dtype: DType) -> str:
    """How users spell a dtype: `i32` for ours, NumPy's name for any other."""
    if canonical(dtype) is None:
        return str(dtype)
    return "bool_" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"


def canonical(dtype: object) -> DType | None:
    """Our native-order twin of a dtype or NumPy scalar type; None if it is outside the set."""
    if isinstance(dtype, type) and issubclass(dtype, np.generic):
        try:
            dtype = np.dtype(dtype)
        except TypeError:  # an abstract type, such as np.integer
            return None
    return _BY_LAYOUT.get((dtype.kind, dtype.itemsize)) if isinstance(dtype, np.dtype) else None


def unsigned(dtype: DType) -> DType:
    """The unsigned type of the same size, which holds the bits."""
    return _BY_LAYOUT["u", dtype.itemsize]


def limits(dtype: DType) -> tuple[int, int]:
    """The least and greatest value of an integer or bool type."""
    return _RANGES[dtype]


def default_dtype(number: float) -> DType:
    """The dtype of a Python number that stands alone."""
    return BOOL if isinstance(number, bool) else I32 if isinstance(number, int) else F32


def fit(number: float, dtype: DType) -> np.generic | None:
    """A Python number as a `dtype` scalar; None if it does not fit. Floats may round."""
    scalar: Callable[[float], np.generic] = dtype.type
    if dtype.kind != "f":
        low, high = _RANGES[dtype]
        if not isinstance(number, int) or not low <= number <= high:
            return None
        return scalar(number)
    try:
        with np.errstate(over="ignore"):
            value = scalar(number)
    except OverflowError:
        return None
    return None if np.isinf(value) and not math.isinf(number) else value


ALL_NAMES = " ".join(name_of(dtype) for dtype in DTYPES)
