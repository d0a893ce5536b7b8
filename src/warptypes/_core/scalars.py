"""The scalar table: the closed set of element types, and how Python numbers enter it.

Ask the predicates here, never NumPy's `kind`: it is "V" for bfloat16 and "f" for float8_e5m2.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, Self, SupportsFloat, TypeAlias

import ml_dtypes
import numpy as np

from .rounding import f32_to_odd, integer_to_odd

bool_: TypeAlias = np.bool_
"""True or false."""
i8: TypeAlias = np.int8
"""A signed integer of 8 bits, which wraps."""
i16: TypeAlias = np.int16
"""A signed integer of 16 bits, which wraps."""
i32: TypeAlias = np.int32
"""A signed integer of 32 bits, which wraps."""
i64: TypeAlias = np.int64
"""A signed integer of 64 bits, which wraps."""
u8: TypeAlias = np.uint8
"""An unsigned integer of 8 bits, which wraps."""
u16: TypeAlias = np.uint16
"""An unsigned integer of 16 bits, which wraps."""
u32: TypeAlias = np.uint32
"""An unsigned integer of 32 bits, which wraps."""
u64: TypeAlias = np.uint64
"""An unsigned integer of 64 bits, which wraps."""
f16: TypeAlias = np.float16
"""An IEEE half: 11 significant bits, up to 65,504."""
f32: TypeAlias = np.float32
"""An IEEE single: 24 significant bits."""
f64: TypeAlias = np.float64
"""An IEEE double: 53 significant bits."""

if TYPE_CHECKING:  # ml_dtypes' types are Any to type checkers, which would turn every bound off

    class _NarrowFloat(np.generic):
        def __new__(cls, value: SupportsFloat = 0, /) -> Self: ...
        def __init__(self, value: SupportsFloat = 0, /) -> None: ...
        def __float__(self) -> float: ...
        def __int__(self) -> int: ...

    class bf16(_NarrowFloat):
        """bfloat16: the range of f32, with 8 significant bits."""

    class f8e4m3(_NarrowFloat):
        """An 8-bit float for storage: 4 significant bits, up to 448, with no infinities."""

    class f8e5m2(_NarrowFloat):
        """An 8-bit float for storage: 3 significant bits, up to 57,344."""

else:
    bf16, f8e4m3, f8e5m2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2

Integer: TypeAlias = i8 | i16 | i32 | i64 | u8 | u16 | u32 | u64
"""Any integer type, as a bound for a TypeVar."""
Float: TypeAlias = f16 | bf16 | f32 | f64
"""Any float type that has arithmetic, as a bound for a TypeVar."""
Number: TypeAlias = Integer | Float
"""Any type that has arithmetic, as a bound for a TypeVar."""
Scalar: TypeAlias = bool_ | Number | f8e4m3 | f8e5m2
"""Any element type, as a bound for a TypeVar."""

DType: TypeAlias = np.dtype[Any]


class Family(Enum):
    BOOL = auto()
    SIGNED = auto()
    UNSIGNED = auto()
    FLOAT = auto()


class ScalarType(NamedTuple):
    dtype: DType
    name: str  # how users spell it
    family: Family
    bits: int
    storage: DType  # the unsigned type that holds its bits
    compute: DType  # a type that holds all its values, and in which C++ and NumPy compute
    c_name: str
    wire_byte: int


def _row(scalar: type[np.generic], name: str, family: Family, wire_byte: int) -> ScalarType:
    dtype = np.dtype(scalar)
    is_narrow = family is Family.FLOAT and dtype.itemsize < 4
    storage, compute = np.dtype(f"u{dtype.itemsize}"), np.dtype(f32) if is_narrow else dtype
    c_name = name.removesuffix("_")
    return ScalarType(dtype, name, family, 8 * dtype.itemsize, storage, compute, c_name, wire_byte)


TABLE: dict[DType, ScalarType] = {
    row.dtype: row
    for row in (
        _row(bool_, "bool_", Family.BOOL, 0),
        _row(i8, "i8", Family.SIGNED, 1),
        _row(i16, "i16", Family.SIGNED, 2),
        _row(i32, "i32", Family.SIGNED, 3),
        _row(i64, "i64", Family.SIGNED, 4),
        _row(u8, "u8", Family.UNSIGNED, 5),
        _row(u16, "u16", Family.UNSIGNED, 6),
        _row(u32, "u32", Family.UNSIGNED, 7),
        _row(u64, "u64", Family.UNSIGNED, 8),
        _row(f16, "f16", Family.FLOAT, 9),
        _row(f32, "f32", Family.FLOAT, 10),
        _row(f64, "f64", Family.FLOAT, 11),
        _row(bf16, "bf16", Family.FLOAT, 13),  # wire byte 12 is complex128, which kernels lack
        _row(f8e4m3, "f8e4m3", Family.FLOAT, 14),
        _row(f8e5m2, "f8e5m2", Family.FLOAT, 15),
    )
}
DTYPES: tuple[DType, ...] = tuple(TABLE)
BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, BF16, F8E4M3, F8E5M2 = DTYPES
BY_NAME: dict[str, DType] = {row.name: row.dtype for row in TABLE.values()}
ALL_NAMES = " ".join(BY_NAME)
_CONCRETE = {*np.sctypeDict.values(), *(dtype.type for dtype in DTYPES)}


def canonical(dtype: object) -> DType | None:
    """Our native-order twin of a dtype or NumPy scalar type; None if it is outside the set."""
    if isinstance(dtype, type) and issubclass(dtype, np.generic):
        if dtype not in _CONCRETE:  # NumPy 2.0 would take the abstract np.integer for i64
            return None
        dtype = np.dtype(dtype)
    if not isinstance(dtype, np.dtype):
        return None
    row = TABLE.get(dtype if dtype.isnative else dtype.newbyteorder("="))
    return row.dtype if row else None


def name_of(dtype: DType) -> str:
    """How users spell a dtype: `i32` for ours, NumPy's name for any other."""
    found = canonical(dtype)
    return str(dtype) if found is None else TABLE[found].name


def _among(test: Callable[[ScalarType], bool]) -> Callable[[DType], bool]:
    """A predicate that takes any dtype, in either byte order."""
    chosen = [row.dtype for row in TABLE.values() if test(row)]
    return frozenset([*chosen, *(dtype.newbyteorder() for dtype in chosen)]).__contains__


is_signed = _among(lambda row: row.family is Family.SIGNED)  # integers alone
is_unsigned = _among(lambda row: row.family is Family.UNSIGNED)
is_integer = _among(lambda row: row.family in (Family.SIGNED, Family.UNSIGNED))
is_float = _among(lambda row: row.family is Family.FLOAT)  # fp8 included
is_narrow_float = _among(lambda row: row.compute != row.dtype)  # f16, bf16 and fp8
is_fp8 = _among(lambda row: row.family is Family.FLOAT and row.bits == 8)


def unsigned(dtype: DType) -> DType:
    """The unsigned type of the same size, which holds the bits."""
    return TABLE[dtype].storage


def compute_type(dtype: DType) -> DType:
    """f32 for the narrow floats, and any other type itself."""
    return TABLE[dtype].compute


_RANGES = {d: (int(np.iinfo(d).min), int(np.iinfo(d).max)) for d in DTYPES if is_integer(d)}
_RANGES[BOOL] = (0, 1)


def limits(dtype: DType) -> tuple[int, int]:
    """The least and greatest value of an integer or bool type."""
    return _RANGES[dtype]


def float_info(dtype: DType) -> np.finfo[Any]:
    """`np.finfo`, for every float type."""
    finfo: Callable[[DType], np.finfo[Any]] = ml_dtypes.finfo
    return finfo(dtype)


def default_dtype(number: float) -> DType:
    """The dtype of a Python number that stands alone."""
    return BOOL if isinstance(number, bool) else I32 if isinstance(number, int) else F32


def fit(number: float, dtype: DType) -> np.generic | None:
    """A Python number as a `dtype` scalar; None if it does not fit. A float rounds once."""
    scalar: Callable[[object], np.generic] = dtype.type
    if not is_float(dtype):
        low, high = _RANGES[dtype]
        if not isinstance(number, int) or not low <= number <= high:
            return None
        return scalar(number)
    try:
        wide = float(integer_to_odd(number) if isinstance(number, int) and dtype != F64 else number)
    except OverflowError:
        return None
    with np.errstate(all="ignore"):
        value = scalar(f32_to_odd(np.array(wide))[()] if is_narrow_float(dtype) else wide)
    rounded = float(value)
    return value if math.isfinite(rounded) or rounded == wide or math.isnan(wide) else None
