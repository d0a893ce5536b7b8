"""The math functions."""

from __future__ import annotations

import math

import numpy as np

from ..operand_types import FLOATS, HALVES, WIDE_FLOATS
from .declaration import BINARY, Approximation, Elementwise, Meaning, Values, bits_of


def _function(numpy: Meaning, cpp: str, fast: Approximation | None = None) -> Elementwise:
    return Elementwise(FLOATS, numpy, cpp, fast=fast)


def _erf(x: Values) -> Values:
    wide = np.fromiter(map(math.erf, x.ravel().tolist()), np.float64, x.size)
    return wide.reshape(x.shape).astype(x.dtype)


def _copysign(x: Values, sign: Values) -> Values:
    """On the bits, as a conversion may drop the sign of a NaN."""
    top = 1 << 8 * x.itemsize - 1
    signed: Values = (bits_of(x) & top - 1 | bits_of(sign) & top).view(x.dtype)
    return signed


DECLARED = {
    "sqrt": _function(np.sqrt, "::sqrt$f($0)"),
    "rsqrt": _function(
        lambda x: 1 / np.sqrt(x), "1 / ::sqrt$f($0)", Approximation("wt::fast_rsqrt($0)")
    ),
    "exp": _function(np.exp, "::exp$f($0)", Approximation("wt::fast_exp2($0 * 1.442695f)")),
    "exp2": _function(np.exp2, "::exp2$f($0)", Approximation("wt::fast_exp2($0)")),
    "expm1": _function(np.expm1, "::expm1$f($0)"),
    "log": _function(np.log, "::log$f($0)", Approximation("wt::fast_log2($0) * 0.6931472f")),
    "log2": _function(np.log2, "::log2$f($0)", Approximation("wt::fast_log2($0)")),
    "log1p": _function(np.log1p, "::log1p$f($0)"),
    "sin": _function(np.sin, "::sin$f($0)", Approximation("wt::fast_sin($0)")),
    "cos": _function(np.cos, "::cos$f($0)", Approximation("wt::fast_cos($0)")),
    "tanh": _function(np.tanh, "::tanh$f($0)", Approximation("wt::fast_tanh($0)", flushes=False)),
    "erf": _function(_erf, "::erf$f($0)"),
    "floor": _function(np.floor, "::floor$f($0)"),
    "ceil": _function(np.ceil, "::ceil$f($0)"),
    "trunc": _function(np.trunc, "::trunc$f($0)"),
    "rint": _function(np.rint, "::rint$f($0)"),
    "copysign": Elementwise(
        FLOATS,
        _copysign,
        {WIDE_FLOATS: "::copysign$f($0, $1)", HALVES: "wt::Narrow<$T>::copysign($0, $1)"},
        BINARY,
        packed="wt::Narrow<$T>::copysign($0, $1)",
    ),
}
