"""Brings what users pass, our values and plain numbers alike, to one dtype, or says why not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.errors import Code
from .._core.lanes import LaneId
from .._core.scalars import ALL_NAMES, BOOL, F32, I32, U64, DType, canonical, default_dtype, name_of
from .._ir.nodes import Var
from . import lanewise
from .apply import Payload, apply, constant_of
from .context import CURRENT_KERNEL, Choice, compile_error


class Typed:
    """A PerLane, Uniform or SingleLane, as far as its dtype goes."""

    __slots__ = ("_payload",)
    _payload: Payload


def lane_number(lane: object) -> int:
    if isinstance(lane, LaneId | int | np.integer):
        lanewise.check_lane(int(lane), None, "lane")
        return int(lane)
    raise compile_error(
        Code.TYPE, f"a lane is named by a plain int or a LaneId, not by {describe(lane)}"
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


def _how_to_convert(first: DType, second: DType, fixed: bool, operands: Sequence[Any]) -> str:
    """`fixed`: the first is not the user's to change, as with a Buffer's."""
    typed = {operand._payload.dtype for operand in operands if isinstance(operand, Typed)}
    if first.kind == second.kind == "f" and not (second in typed and (fixed or first in typed)):
        kept = second if second in typed else first
        return f"a NumPy number keeps its own dtype: write `{name_of(kept)}(...)` round it"
    if not fixed and (second.kind == "f", second.itemsize) > (first.kind == "f", first.itemsize):
        first, second = second, first
    fix = (
        f"nothing is converted silently: write `.astype({name_of(first)})` on the "
        f"{name_of(second)} side"
    )
    if first == U64 and second.kind != "f":
        return f"{fix}. Build a lane mask in 64 bits from the start, as in `u64(1) << warp.lane`"
    return (
        f"{fix}, or start a sum as `PerLane(0.0)`"
        if (first, second, fixed) == (F32, I32, False)
        else fix
    )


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
                Code.TYPE, f"{what} takes numbers and warptypes values, not {describe(operand)}"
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


def payloads(operands: Sequence[Any], what: str, dtype: DType | None = None) -> list[Payload]:
    """Operands brought to one dtype."""
    dtype = common_dtype(operands, what, dtype)
    return [payload_as(operand, dtype) for operand in operands]
