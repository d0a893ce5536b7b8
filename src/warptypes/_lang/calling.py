"""Calls of the `wt.` functions: values run an operation, and numbers are computed at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.errors import Code, WarpError
from .._ir.elementwise import ELEMENTWISE
from .._ir.nodes import Attrs, Const
from .._ir.operand_types import FLOATS
from .context import CURRENT_KERNEL, compile_error
from .operands import describe
from .values import AnyValue, Uniform, compute

# Python's ints have no width, so they get Python's result at any size.
_ON_INTS: dict[str, Callable[..., int]] = {
    "abs": abs,
    "minimum": min,
    "maximum": max,
    "ceil_div": lambda a, b: -(-a // b),
    "popcount": int.bit_count,
    "first_set": lambda n: (n & -n).bit_length() - 1,
    "last_set": lambda n: n.bit_length() - 1,
    "isnan": lambda n: False,
    "isinf": lambda n: False,
    "isfinite": lambda n: True,
}


def call(name: str, *operands: Any, fast: bool = False) -> Any:
    if not isinstance(fast, bool | np.bool_):
        raise compile_error(
            Code.TYPE,
            f"`fast` of `wt.{name}` is {describe(fast)}, not a compile-time bool",
            "pass True or False, or a kernel parameter annotated `bool`",
        )
    attrs: Attrs = {"fast": True} if fast else {}
    if any(isinstance(operand, AnyValue) for operand in operands):
        return compute(name, operands, attrs)
    if name == "where":
        return operands[1] if operands[0] else operands[2]
    if name in _ON_INTS and all(type(operand) is int for operand in operands):
        if name != "ceil_div" or operands[1]:  # a zero divisor is the usual fault, below
            return _on_ints(name, *operands)
    return _on_numbers(name, operands, attrs)


def _on_ints(name: str, *numbers: int) -> int:
    if name in ("popcount", "last_set") and numbers[0] < 0:
        raise compile_error(
            Code.TYPE,
            f"the bits of a negative Python int depend on a width, which `wt.{name}` is not given",
            f"give it a type, as in `wt.{name}(i32(n))` or `wt.{name}(i64(n))`",
        )
    return _ON_INTS[name](*numbers)


def _on_numbers(name: str, numbers: tuple[Any, ...], attrs: Attrs) -> Any:
    """NumPy scalars keep their dtype. Python's floats are computed in f64."""
    typed = any(isinstance(number, np.generic) for number in numbers)
    floats = ELEMENTWISE[name].takes is FLOATS or any(type(n) is float for n in numbers)
    context, token = CURRENT_KERNEL.get(), CURRENT_KERNEL.set(None)
    try:
        if floats and not typed:
            numbers = tuple(
                Uniform(n, np.float64) if isinstance(n, int | float) else n for n in numbers
            )
        result: Uniform[Any] = compute(name, numbers, attrs)
    except WarpError as error:
        error._span = context.builder.span if context else error._span
        raise
    finally:
        CURRENT_KERNEL.reset(token)
    assert isinstance(result._payload, Const)
    return result._payload.value if typed else result._payload.value.item()
