"""Operations on the bits of integers, and logic on bools."""

from __future__ import annotations

import numpy as np

from ..._core.scalars import I32
from ..forms import Form
from ..operand_types import BITS, BOOLS, INTEGER_WORDS, INTEGERS
from .declaration import BINARY, SAME, Elementwise, Meaning, Values, bits_of


def _bitwise(symbol: str, numpy: Meaning, on_bools: str) -> Elementwise:
    text = f"$0 {symbol} $1"
    cpp = {BOOLS: f"$0 {on_bools} $1", INTEGER_WORDS: text, INTEGERS: f"$T({text})"}
    return Elementwise(BITS, numpy, cpp, BINARY, symbol=symbol)


def _shift(name: str, symbol: str, numpy: Meaning) -> Elementwise:
    return Elementwise(
        INTEGERS,
        lambda x, count: numpy(x, count.astype(x.dtype, copy=False)),
        f"wt::{name}($0, $1)",
        (SAME, INTEGERS),
        symbol=symbol,
        may_fault=True,
    )


def _popcount(x: Values) -> Values:
    count: Values = np.bitwise_count(bits_of(x)).astype(np.int32)
    return count


def _first_set(x: Values) -> Values:
    return np.where(x == 0, np.int32(-1), _popcount(~x & (x - 1)))


def _last_set(x: Values) -> Values:
    x = bits_of(x)
    for step in range((8 * x.itemsize - 1).bit_length()):
        x = x | x >> (1 << step)
    return _popcount(x) - 1


def _nth_set(mask: Values, n: Values) -> Values:
    """Where the mask's n-th set bit is."""
    position = np.zeros_like(mask)
    for size in (32, 16, 8, 4, 2, 1):
        below = _popcount(mask >> position & (1 << size) - 1)
        above = n >= below
        position = np.where(above, position + np.uint64(size), position)
        n = np.where(above, n - below, n)
    return position.astype(np.int32)


def _gather_bits(bits: Values, mask: Values) -> Values:
    """The bits under the mask, packed."""
    packed = np.zeros_like(mask)
    for position in reversed(range(int(mask.max()).bit_length())):
        member = mask >> position & 1
        packed = packed << member | bits >> position & member
    return packed


DECLARED = {
    "and": _bitwise("&", np.bitwise_and, "&&"),
    "or": _bitwise("|", np.bitwise_or, "||"),
    "xor": _bitwise("^", np.bitwise_xor, "!="),
    "invert": Elementwise(
        BITS, np.invert, {BOOLS: "!$0", INTEGER_WORDS: "~$0", INTEGERS: "$T(~$0)"}, symbol="~"
    ),
    "left_shift": _shift("left_shift", "<<", np.left_shift),
    "right_shift": _shift("right_shift", ">>", np.right_shift),
    "popcount": Elementwise(INTEGERS, _popcount, "wt::popcount($0)", gives=I32, form=Form.SHARE),
    "first_set": Elementwise(INTEGERS, _first_set, "wt::first_set($0)", gives=I32),
    "last_set": Elementwise(INTEGERS, _last_set, "wt::last_set($0)", gives=I32),
    "nth_set": Elementwise(INTEGERS, _nth_set, "wt::nth_set($0, $1)", (SAME, INTEGERS), I32),
    "gather_bits": Elementwise(INTEGERS, _gather_bits, "wt::gather_bits($0, $1)", BINARY),
}
