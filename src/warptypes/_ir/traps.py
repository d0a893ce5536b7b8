"""The steps of the `trap` operation, and which operations can make a trap.

A value that may carry a trap has a *taint* beside it: an i64 that is 0 in the lanes where the
value is good, and that elsewhere tells what made it bad. Of two taints, the greater is kept.
"""

from __future__ import annotations

from enum import StrEnum

from .._core.scalars import is_float, is_signed
from .nodes import Op


class TrapStep(StrEnum):
    """A `trap` has one as its attribute `name`, and the operation that it serves as `op`."""

    MERGE = "merge"  # (*taints) -> the taint that is kept
    PASS_ON = "pass on"  # (taint, result) -> what the result keeps of its operands' taint
    KEEP = "keep"  # (taint) -> the same, but it lasts even if the float becomes finite
    SELECT = "select"  # (condition, taint, taint) -> the chosen one
    LOGIC = "logic"  # (a, b, their taints) -> the taint of `a & b` or `a | b` on bools
    ARITHMETIC = "arithmetic"  # (taint, result, *operands) -> as PASS_ON, with any new trap
    NARROW_MASK = "narrow mask"  # (taint, result, mask) -> the same, for a mask's conversion
    SUMMARIZE = "summarize"  # (*operands) -> what a collective's members add up for COLLECTIVE
    COLLECTIVE = "collective"  # (taint, result, sum of summaries) -> as ARITHMETIC
    WARN = "warn"  # (taint) of a thread's own running sum, which `1 / sum` would hide
    REPORT = "report"  # (taint), with the attribute `what`: the use that the value has reached


# The signed operations that can wrap. Shifts and conversions wrap in silence.
WRAPPING = frozenset(("add", "subtract", "multiply", "negative", "abs", "floor_divide", "ceil_div"))

# A result of these is NaN or infinite only if an operand is. Any other float result is tested.
KEEPS_FINITE = frozenset(
    (
        *("copy", "view", "where", "negative", "abs", "copysign", "minimum", "maximum"),
        *("floor", "ceil", "rint", "trunc", "min", "max", "sort", "sort_pairs"),
    )
)

SUMS = frozenset(("sum", "inclusive_sum", "exclusive_sum", "mma"))


def may_trap(op: Op) -> bool:
    """Whether a pure operation or a collective can make a trap from good operands."""
    dtype = op.results[0].dtype
    if not is_float(dtype):
        return is_signed(dtype) and (op.name in WRAPPING or op.name in SUMS)
    # An intrinsic on integers may be unpacking floats, whose NaNs we cannot see.
    sees_operands = op.name == "astype" or any(is_float(arg.dtype) for arg in op.args)
    return sees_operands and op.name not in KEEPS_FINITE
