"""Plain Python values: folded where the text gives them, and else kept as symbols."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core.lanes import LaneId, Role, WarpId
from .._core.scopes import BLOCK, WARP
from ._declared import fullname
from ._values import GREATEST_TILE, Plain, Value, known

# Python's operator, and its row of the table.
OPERATORS: dict[str, tuple[Callable[..., Any], str]] = {
    "+": (operator.add, "add"),
    "-": (operator.sub, "subtract"),
    "*": (operator.mul, "multiply"),
    "/": (operator.truediv, "divide"),
    "//": (operator.floordiv, "floor_divide"),
    "%": (operator.mod, "remainder"),
    "**": (operator.pow, "power"),
    "&": (operator.and_, "and"),
    "|": (operator.or_, "or"),
    "^": (operator.xor, "xor"),
    "<<": (operator.lshift, "left_shift"),
    ">>": (operator.rshift, "right_shift"),
    "==": (operator.eq, "eq"),
    "!=": (operator.ne, "ne"),
    "<": (operator.lt, "lt"),
    "<=": (operator.le, "le"),
    ">": (operator.gt, "gt"),
    ">=": (operator.ge, "ge"),
    "unary -": (operator.neg, "negative"),
    "unary +": (operator.pos, "copy"),
    "unary ~": (operator.invert, "invert"),
}

# What names lanes and warps. Each raises ValueError for a number out of range.
NAMERS: dict[str, Callable[..., Any]] = {
    fullname(namer): namer
    for namer in (
        *(LaneId, WarpId, Role, Role.lanes, Role.lane, Role.from_mask),
        *(Role.even, Role.odd, Role.low_half, Role.high_half),
    )
}
_FOLDED = (int, float, np.generic, np.dtype, LaneId, WarpId, Role)
_LARGEST = 1 << 128


def all_known(values: Sequence[Value]) -> list[Any] | None:
    found = [value.value for value in values if isinstance(value, Plain) and value.known]
    return found if len(found) == len(values) else None


def evaluated(function: Callable[..., Any], args: Sequence[Any]) -> Plain:
    """The result of a function of Python's, NumPy's or ours. A launch reports its errors."""
    try:
        with np.errstate(all="ignore"):
            result = function(*args)
    except (ArithmeticError, TypeError, ValueError):
        return Plain()
    too_large = type(result) is int and abs(result) > _LARGEST
    return known(result) if isinstance(result, _FOLDED) and not too_large else Plain()


def operate(symbol: str, operands: Sequence[Plain]) -> Plain:
    args = all_known(operands)
    if args is not None and all(isinstance(arg, _FOLDED) for arg in args):
        if symbol in ("**", "<<") and isinstance(args[1], int) and args[1] > 128:
            return Plain()
        return evaluated(OPERATORS[symbol][0], args)
    return Plain(
        symbol=(symbol, *(operand.symbol for operand in operands)),
        multiple=_multiple(symbol, operands[0], operands[-1]),
    )


def _multiple(symbol: str, a: Plain, b: Plain) -> int:
    """So that `warp.width // 2` sizes a tile, and `2 * warp.width` no more than warps."""
    if symbol in ("//", ">>") and b.known and a.multiple <= WARP:
        return a.multiple if b.value == (symbol == "//") else min(a.multiple, GREATEST_TILE)
    if symbol in ("+", "-") and not a.known and not b.known:
        return max(a.multiple, b.multiple)
    return BLOCK


def attribute(owner: Plain, name: str) -> Plain:
    if isinstance(owner.value, np.dtype) and name in ("itemsize", "kind", "type"):
        return known(getattr(owner.value, name))
    if isinstance(owner.value, Role) and name == "mask":
        return known(owner.value.mask)
    return Plain(
        symbol=(owner.symbol, name), fullname=owner.fullname and f"{owner.fullname}.{name}"
    )
