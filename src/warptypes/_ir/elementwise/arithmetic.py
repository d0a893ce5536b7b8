"""The arithmetic operators. Integers wrap, and `//` and `%` round down, as in Python."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..forms import Form
from ..nodes import Const, Op
from ..operand_types import FLOATS, HALVES, INTEGERS, NUMBERS, WIDE_FLOATS
from .declaration import BINARY, SAME, Elementwise, Meaning, Values
from .fma import fma


def _ring(name: str, symbol: str, numpy: Meaning, form: Form) -> Elementwise:
    packed = f"wt::Narrow<$T>::{name}($0, $1)"
    cpp = {WIDE_FLOATS: f"$0 {symbol} $1", HALVES: packed, INTEGERS: f"wt::{name}($0, $1)"}
    return Elementwise(NUMBERS, numpy, cpp, BINARY, symbol=symbol, form=form, packed=packed)


def _division(
    name: str, symbol: str, numpy: Meaning, form: Form, by_power_of_two: Callable[[int], str]
) -> Elementwise:
    general = f"wt::{name}($0, $1)"

    def on_integers(op: Op) -> str:
        divisor = op.args[1].value.item() if isinstance(op.args[1], Const) else 0
        # Rounding down makes a shift or a mask exact at any sign.
        return by_power_of_two(divisor) if divisor > 0 and divisor.bit_count() == 1 else general

    return Elementwise(
        NUMBERS,
        numpy,
        {WIDE_FLOATS: general, INTEGERS: on_integers},
        BINARY,
        symbol=symbol,
        form=form,
        may_fault=True,
    )


def _ceil_div(a: Values, b: Values) -> Values:
    quotient, rest = np.divmod(a, b)
    rounded: Values = quotient + (rest != 0)
    return rounded


def _power(x: Values, y: Values) -> Values:
    """NumPy takes `sqrt` for a lone 0.5, which differs from C's `pow` at -0.0 and -inf."""
    if (y == 0.5).any():
        x = np.where((y == 0.5) & ((x == 0) | np.isinf(x)), abs(x), x)
    raised: Values = np.power(x, y)
    return raised


DECLARED = {
    "add": _ring("add", "+", np.add, Form.ADD),
    "subtract": _ring("subtract", "-", np.subtract, Form.SUBTRACT),
    "multiply": _ring("multiply", "*", np.multiply, Form.MULTIPLY),
    "divide": Elementwise(FLOATS, np.divide, "$0 / $1", BINARY, symbol="/"),
    "floor_divide": _division(
        "floor_divide",
        "//",
        np.floor_divide,
        Form.DIVIDE,
        lambda n: f"$T($0 >> {n.bit_length() - 1})",
    ),
    "remainder": _division(
        "remainder", "%", np.remainder, Form.REMAINDER, lambda n: f"$T($0 & {n - 1})"
    ),
    "ceil_div": Elementwise(INTEGERS, _ceil_div, "wt::ceil_div($0, $1)", BINARY, may_fault=True),
    "power": Elementwise(FLOATS, _power, "::pow$f($0, $1)", BINARY, symbol="**"),
    "negative": Elementwise(
        NUMBERS,
        np.negative,
        {WIDE_FLOATS: "-$0", HALVES: "wt::Narrow<$T>::negative($0)", INTEGERS: "wt::negative($0)"},
        symbol="-",
        packed="wt::Narrow<$T>::negative($0)",
    ),
    "abs": Elementwise(
        NUMBERS,
        np.abs,
        {
            WIDE_FLOATS: "::fabs$f($0)",
            HALVES: "wt::Narrow<$T>::magnitude($0)",
            INTEGERS: "wt::magnitude($0)",
        },
        packed="wt::Narrow<$T>::magnitude($0)",
    ),
    "fma": Elementwise(
        FLOATS,
        fma,
        {WIDE_FLOATS: "::fma$f($0, $1, $2)", HALVES: "wt::Narrow<$T>::fma($0, $1, $2)"},
        (SAME, SAME, SAME),
        packed="wt::Narrow<$T>::fma($0, $1, $2)",
    ),
}
