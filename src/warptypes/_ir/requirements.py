"""What `wt.require` states: formulas over a launch's sizes, scalars and grid.

They are no part of the body. Their integers are unbounded, and every operation means what it does
in Python.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from .._core.errors import Span

COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}

# Each operation in Python. `bounded` refuses a count that would make a number too large to hold.
SPELLINGS = {
    **{name: f"({{0}} {symbol} {{1}})" for name, symbol in COMPARISONS.items()},
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "({0} / {1})",
    "floor_divide": "({0} // {1})",
    "remainder": "({0} % {1})",
    "ceil_div": "(-(-{0} // {1}))",
    "power": "({0} ** bounded({1}))",
    "left_shift": "({0} << bounded({1}))",
    "right_shift": "({0} >> {1})",
    "and": "({0} & {1})",
    "or": "({0} | {1})",
    "xor": "({0} ^ {1})",
    "invert": "(~{0})",
    "negative": "(-{0})",
    "abs": "abs({0})",
    "minimum": "min({0}, {1})",
    "maximum": "max({0}, {1})",
    "where": "({1} if {0} else {2})",
    "not": "(not {0})",
    "and_then": "({0} and {1})",
    "or_else": "({0} or {1})",
}


@dataclass(frozen=True)
class Term:
    """An operation of `SPELLINGS`, or a leaf with its `detail`.

    The leaves are `constant` (the number), `scalar` (the parameter's position), `extent` (the
    position, and the axis or None for the size) and `blocks` (the axis, or None for all).
    """

    name: str
    type: type  # bool, int or float
    args: tuple[Term, ...] = ()
    detail: Any = None


class Requirement(NamedTuple):
    condition: Term
    text: str
    shown: tuple[tuple[str, Term], ...]  # the values that the text names
    span: Span
    # It only says that a `.size` or `.shape[k]` which the user's text reads fits its i32.
    implied: bool = False
