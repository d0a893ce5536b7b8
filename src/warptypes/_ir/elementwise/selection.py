"""Comparisons, tests, and the operations that pick one of their operands."""

from __future__ import annotations

import numpy as np

from ..._core.scalars import BOOL, is_float
from ..forms import Form
from ..operand_types import ANY, BITS, BOOLS, NOT_FP8, WIDE_FLOATS
from .declaration import BINARY, SAME, Elementwise, Meaning, Values, bits_of


def _comparison(symbol: str, numpy: Meaning) -> Elementwise:
    return Elementwise(ANY, numpy, f"$0 {symbol} $1", BINARY, BOOL, symbol)


def _extreme(name: str, pick: Meaning, combine_zeros: Meaning) -> Elementwise:
    """NaN wins, and -0.0 is below 0.0."""

    def numpy(a: Values, b: Values) -> Values:
        if not is_float(a.dtype):
            return pick(a, b)
        return np.where(a == b, combine_zeros(bits_of(a), bits_of(b)).view(a.dtype), pick(a, b))

    cpp, packed = {NOT_FP8: f"wt::{name}($0, $1)"}, f"wt::Narrow<$T>::{name}($0, $1)"
    return Elementwise(NOT_FP8, numpy, cpp, BINARY, packed=packed)


DECLARED = {
    "eq": _comparison("==", np.equal),
    "ne": _comparison("!=", np.not_equal),
    "lt": _comparison("<", np.less),
    "le": _comparison("<=", np.less_equal),
    "gt": _comparison(">", np.greater),
    "ge": _comparison(">=", np.greater_equal),
    "isnan": Elementwise(ANY, np.isnan, {BITS: "false", WIDE_FLOATS: "$0 != $0"}, gives=BOOL),
    "isinf": Elementwise(
        ANY, np.isinf, {BITS: "false", WIDE_FLOATS: "wt::is_infinite($0)"}, gives=BOOL
    ),
    "isfinite": Elementwise(
        ANY, np.isfinite, {BITS: "true", WIDE_FLOATS: "wt::is_finite($0)"}, gives=BOOL
    ),
    "minimum": _extreme("minimum", np.minimum, np.bitwise_or),
    "maximum": _extreme("maximum", np.maximum, np.bitwise_and),
    "where": Elementwise(ANY, np.where, {ANY: "$0 ? $1 : $2"}, (BOOLS, SAME, SAME)),
    "copy": Elementwise(ANY, lambda x: x, {ANY: "$0"}, form=Form.COPY),
}
