"""A filter's arguments, and the dtype in which a kernel compares them to answer as NumPy would."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from .. import wire
from .._core.cupy import is_cupy_array
from .._core.scalars import (
    BOOL,
    F16,
    U8,
    DType,
    canonical,
    compute_type,
    is_float,
    limits,
    name_of,
)
from ._place import Array, Place, RoutineError, dtype_of, flat

Operator: TypeAlias = Literal["==", "!=", "<", "<=", ">", ">="]

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Relation(NamedTuple):
    """The kernel converts both sides itself, as CuPy's `astype` flushes subnormals to zero."""

    op: str
    keys_mean: DType  # bool if any byte but 0 is true, and else the dtype that they are stored in
    other_means: DType
    common: DType


class Condition(NamedTuple):
    """Which elements a filter keeps."""

    keys: Array  # flat
    other: Any  # a flat array or a NumPy scalar
    relation: Relation

    def arguments(self, piece: slice) -> tuple[Any, ...]:
        other = self.other if isinstance(self.other, np.generic) else self.other[piece]
        return self.keys[piece], other, self.relation


def logical_dtype(array: Array, kind: str | None) -> DType:
    """What the elements mean, given the kind of column that the caller says they are."""
    dtype = dtype_of(array)
    if kind is None:
        return dtype
    kinds = wire.scalar(dtype).columns
    if not isinstance(kind, str) or kind not in kinds:
        raise RoutineError(
            f"an array of {name_of(dtype)} cannot hold a column of kind {kind!r}",
            f"use kind={' or '.join(map(repr, kinds))}, or convert the array",
        )
    return BOOL if kind == "bool" else dtype


def stored(array: Array) -> Array:
    """Flat, with bools as the bytes that they are stored in."""
    return flat(array.view(U8) if array.dtype == BOOL else array)


def beside(place: Place, x: Array, value: object, name: str) -> Array:
    column = place.take(value, name)
    if column.shape != x.shape:
        raise RoutineError(
            f"`x` has shape {x.shape}, but `{name}` has shape {column.shape}",
            "give one element for each of x's",
        )
    return column


def condition_for(place: Place, x: Array, op: str, other: Any, kind: str | None) -> Condition:
    if not isinstance(op, str) or op not in OPERATORS:
        raise RoutineError(f"{op!r} is no comparison", f"use one of {' '.join(OPERATORS)}")
    dtype = logical_dtype(x, kind)
    if is_cupy_array(other) and not other.ndim:
        other = other.get()
    if type(other) is np.ndarray and not other.ndim:
        other = other[()]
    if isinstance(other, np.generic) and (known := canonical(other.dtype)) is not None:
        other = other.astype(_promotable(known))
    if isinstance(other, int | float | np.bool_ | np.integer | np.floating):
        common, op, other = _against_number(_promotable(dtype), op, other)
        theirs = common
    elif other is None or isinstance(other, str | bytes | complex | np.generic):
        raise RoutineError(
            f"`other` is {other!r}, which is no real number", "pass a number or an array"
        )
    else:
        column = beside(place, x, other, "other")
        theirs = dtype if dtype_of(column) == dtype_of(x) else dtype_of(column)
        common, other = _common(_promotable(dtype), _promotable(theirs)), stored(column)
    return Condition(stored(x), other, Relation(op, dtype, theirs, common))


def _promotable(dtype: DType) -> DType:
    """bf16 and fp8 count as f32, since NumPy has no rules to promote them by."""
    return dtype if dtype == F16 else compute_type(dtype)


def _common(ours: DType, theirs: DType) -> DType:
    common = np.promote_types(ours, theirs)
    if is_float(common) and not (is_float(ours) or is_float(theirs)):
        raise RoutineError(
            f"no dtype holds both {name_of(ours)} and {name_of(theirs)} exactly",
            "convert one side by `.astype`",
        )
    return common


def _against_number(dtype: DType, op: str, number: Any) -> tuple[DType, str, np.generic]:
    if not is_float(dtype) and not isinstance(number, float | np.floating):
        (low, high), number = limits(dtype), int(number)
        if not low <= number <= high:  # so every element gives the answer that the least does
            op, number = ">=" if OPERATORS[op](low, number) else "<", low
        return dtype, op, (U8 if dtype == BOOL else dtype).type(number)
    common = np.result_type(dtype, number)
    if common.itemsize > 8:
        raise RoutineError(f"`other` is a {common}, which kernels do not have", "pass a float")
    try:
        with np.errstate(over="ignore"):  # too large a number is an infinity, as in NumPy
            return common, op, common.type(number)
    except OverflowError:
        raise RoutineError("`other` is too large for any float", "pass `math.inf`") from None
