"""Functions on values. Each keeps its arguments' category, and plain numbers give a plain one."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.errors import WarpError, user_facing
from .._core.scalars import U64, fit
from .._ir.nodes import Const
from .._ir.operand_types import FLOATS
from .._ir.operations import OPS
from .context import CURRENT_KERNEL
from .values import AnyValue, Uniform, compute

if TYPE_CHECKING:
    from . import function_signatures as sig


def _widest(number: Any, floats: bool) -> Any:
    """Python's numbers are wider than their default dtypes."""
    if isinstance(number, float) or (floats and isinstance(number, int)):
        return np.float64(number)
    if type(number) is int and number >= 2**63:
        return fit(number, U64) or number
    return np.int64(number) if type(number) is int and number >= -(2**63) else number


def _on_plain(name: str, args: tuple[Any, ...]) -> Any:
    typed = any(isinstance(arg, np.generic) for arg in args)
    if not typed:
        floats = name in _ON_FLOATS or any(isinstance(arg, float) for arg in args)
        args = tuple(_widest(arg, floats) for arg in args)
    context, token = CURRENT_KERNEL.get(), CURRENT_KERNEL.set(None)
    try:
        result: Uniform[Any] = compute(name, args)
    except WarpError as error:
        error._span = context.builder.span if context else error._span
        raise
    finally:
        CURRENT_KERNEL.reset(token)
    assert isinstance(result._payload, Const)
    return result._payload.value if typed else result._payload.value.item()


def _function(name: str, call: Callable[..., tuple[Any, ...]], doc: str) -> Any:
    """`call` gives the function its parameters."""

    @user_facing
    @wraps(call)
    def function(*args: Any, **kwargs: Any) -> Any:
        operands = call(*args, **kwargs)
        if any(isinstance(operand, AnyValue) for operand in operands):
            return compute(name, operands)
        if name == "where":
            return operands[1] if operands[0] else operands[2]
        return _on_plain(name, operands)

    function.__name__ = function.__qualname__ = call.__qualname__ = name
    function.__doc__ = doc
    return function


def _unary(name: str, doc: str) -> Any:
    return _function(name, lambda x: (x,), doc)


def _binary(name: str, doc: str) -> Any:
    return _function(name, lambda a, b: (a, b), doc)


_ON_FLOATS = {name for name, row in OPS.items() if row.takes is FLOATS}

where: sig.Where = _function(
    "where",
    lambda condition, a, b: (condition, a, b),
    "`a` in the lanes where the condition holds, else `b`. Every lane computes both.",
)
fma: sig.Fma = _function("fma", lambda a, b, c: (a, b, c), "`a * b + c`, rounded once.")
minimum: sig.Extreme = _binary("minimum", "The lesser. NaN wins, and -0.0 is below 0.0.")
maximum: sig.Extreme = _binary("maximum", "The greater. NaN wins, and 0.0 is above -0.0.")
ceil_div: sig.CeilDiv = _binary("ceil_div", "The quotient of two integers, rounded up.")
abs: sig.Abs = _unary("abs", "The magnitude. The least integer wraps to itself.")
sqrt: sig.OnFloats = _unary("sqrt", "The square root, correctly rounded.")
rsqrt: sig.OnFloats = _unary("rsqrt", "`1 / sqrt(x)`.")
exp: sig.OnFloats = _unary("exp", "e to the power of `x`.")
log: sig.OnFloats = _unary("log", "The natural logarithm.")
sin: sig.OnFloats = _unary("sin", "The sine of an angle in radians.")
cos: sig.OnFloats = _unary("cos", "The cosine of an angle in radians.")
tanh: sig.OnFloats = _unary("tanh", "The hyperbolic tangent.")
floor: sig.OnFloats = _unary("floor", "The nearest whole number at or below `x`, as a float.")
ceil: sig.OnFloats = _unary("ceil", "The nearest whole number at or above `x`, as a float.")
isnan: sig.IsNan = _unary("isnan", "Whether `x` is not a number.")
popcount: sig.OnBits = _unary("popcount", "How many bits are set, as an i32.")
first_set: sig.OnBits = _unary(
    "first_set", "The place of the lowest set bit, or -1 if there is none."
)
last_set: sig.OnBits = _unary(
    "last_set", "The place of the highest set bit, or -1 if there is none."
)
