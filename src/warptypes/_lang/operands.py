"""Brings what users pass, our values and Python numbers alike, to one dtype, or says why not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.errors import Code
from .._core.lanes import WIDTHS, LaneId
from .._core.scalars import (
    ALL_NAMES,
    BOOL,
    F32,
    I32,
    U64,
    DType,
    canonical,
    default_dtype,
    is_float,
    is_fp8,
    is_integer,
    is_narrow_float,
    name_of,
)
from .._ir.nodes import Var
from . import lanewise
from .apply import Payload, apply, constant_of
from .context import CURRENT_KERNEL, Choice, compile_error
from .data import Data


class Typed:
    """A PerLane, Uniform or SingleLane, as far as its dtype goes."""

    __slots__ = ("_payload",)
    _payload: Payload


def lane_number(lane: object) -> int:
    if isinstance(lane, LaneId | int | np.integer):
        lanewise.check_lane(int(lane), None, "lane")
        return int(lane)
    raise compile_error(
        Code.TYPE, f"a lane is named by a Python int or a LaneId, not by {describe(lane)}"
    )


def describe(thing: object) -> str:
    if isinstance(thing, Typed):
        return f"a {type(thing).__name__}[{name_of(thing._payload.dtype)}]"
    return "None" if thing is None else f"a value of type {type(thing).__name__}"


def dtype_from(dtype: object) -> DType:
    found = canonical(dtype)
    if found is None:
        raise compile_error(
            Code.TYPE,
            f"{getattr(dtype, '__name__', dtype)!r} is not an element type",
            f"use one of {ALL_NAMES}",
        )
    return found


def _reach(dtype: DType) -> tuple[bool, int]:
    """Of two dtypes, the advice is to convert to the one of greater reach."""
    return is_float(dtype), dtype.itemsize


def _how_to_convert(first: DType, second: DType, fixed: bool, operands: Sequence[Any]) -> str:
    """`fixed`: the first is not the user's to change, as with a Buffer's."""
    typed = {operand._payload.dtype for operand in operands if isinstance(operand, Typed)}
    both_typed = second in typed and (fixed or first in typed)
    if is_float(first) and is_float(second) and not both_typed:
        kept = second if second in typed else first
        return f"a NumPy number keeps its own dtype: wrap it in `{name_of(kept)}(...)`"
    if not fixed and _reach(second) > _reach(first):
        first, second = second, first
    if (
        not fixed
        and is_narrow_float(first)
        and (is_fp8(first) or first.itemsize == second.itemsize)
    ):
        return "nothing is converted silently: write `.astype(f32)` on both sides"
    if second == U64 and is_integer(first) and first.itemsize < U64.itemsize:
        return (
            f"make the {name_of(first)} side u64 too: a ballot or a match has a bit for each of up "
            "to 64 lanes. Narrow by `.astype` only a number that is no mask of lanes"
        )
    fix = (
        f"nothing is converted silently: write `.astype({name_of(first)})` on the "
        f"{name_of(second)} side"
    )
    if first == U64 and not is_float(second):
        return f"{fix}. Build a lane mask in 64 bits from the start, as in `u64(1) << warp.lane`"
    return (
        f"{fix}, or start a sum as `PerLane(0.0)`"
        if (first, second, fixed) == (F32, I32, False)
        else fix
    )


def _how_to_make_a_value(operand: Any) -> str:
    if CURRENT_KERNEL.get() is None:
        is_lanes = isinstance(operand, list | range | np.ndarray)
        return "wrap it in `PerLane(...)`, which gives each lane one element" if is_lanes else ""
    is_array = hasattr(type(operand), "ndim")
    return "let each thread load one element, as in `x[i]`" if is_array else ""


def choice_of(operand: Any) -> Choice | None:
    context = CURRENT_KERNEL.get()
    if context and isinstance(operand, Typed) and isinstance(operand._payload, Var):
        return context.choices.get(operand._payload)
    return None


def common_dtype(operands: Sequence[Any], what: str, dtype: DType | None = None) -> DType:
    """`dtype`, or that of the typed operands, or else the default."""
    fixed, defaults = dtype is not None, set()
    for operand in operands:
        if isinstance(operand, Typed | np.generic):
            found = (
                operand._payload.dtype if isinstance(operand, Typed) else dtype_from(operand.dtype)
            )
            if choice_of(operand):
                defaults.add(found)
            elif dtype is None:
                dtype = found
            elif found != dtype:
                cause = f"{what} needs one dtype, but {name_of(dtype)} meets {name_of(found)}"
                raise compile_error(
                    Code.TYPE, cause, _how_to_convert(dtype, found, fixed, operands)
                )
        elif isinstance(operand, int | float):
            defaults.add(default_dtype(operand))
        else:
            raise compile_error(
                Code.TYPE,
                f"{what} takes numbers and warptypes values, not {describe(operand)}",
                _how_to_make_a_value(operand),
            )
    if dtype is None:
        if F32 in defaults:
            return F32
        return I32 if defaults - {BOOL} else BOOL
    return dtype


def payload_as(operand: Any, dtype: DType) -> Payload:
    """`dtype` comes from `common_dtype`."""
    if not isinstance(operand, Typed):
        return constant_of(operand, dtype)
    if operand._payload.dtype == dtype:
        return operand._payload
    choice = choice_of(operand)
    assert choice
    for number in choice.numbers:
        constant_of(number, dtype)  # refuses one that does not fit
    return apply("astype", [choice.exact], (dtype,))[0]


def lanes_from(numbers: Sequence[Any], dtype: DType | None) -> Data:
    """From a list with a number for each lane, or a list of such lists."""
    batched = bool(numbers) and all(isinstance(row, list | tuple | range) for row in numbers)
    rows = numbers if batched else [numbers]
    if any(row[max(WIDTHS) :] or len(row) != len(rows[0]) for row in rows):
        raise compile_error(
            Code.RANGE,
            "this list is not one number for each lane of a warp",
            f"give every warp the same number of lanes, {max(WIDTHS)} at most",
        )
    flat = [number for row in rows for number in row]
    if any(isinstance(number, Typed) for number in flat):
        raise compile_error(
            Code.TYPE, "a list of lanes holds numbers, not values", "read each by `.get()`"
        )
    dtype = common_dtype(flat, "a list of lanes", dtype)
    array = np.array([constant_of(number, dtype).value for number in flat], dtype)
    return Data.of(array.reshape(len(rows), -1) if batched else array)._replace(portable=True)


def payloads(operands: Sequence[Any], what: str, dtype: DType | None = None) -> list[Payload]:
    """Operands brought to one dtype."""
    dtype = common_dtype(operands, what, dtype)
    return [payload_as(operand, dtype) for operand in operands]
