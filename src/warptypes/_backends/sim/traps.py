"""The NumPy meaning of each step of `trap`.

Most runs make no trap. A taint is then one shared zero, and each step ends at its first test.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from numpy import count_nonzero

from ..._core.scalars import BOOL, float_info, is_float, is_integer, limits, unsigned
from ..._ir.nodes import Const, Op, Operand
from ..._ir.operations import OPS
from ..._ir.traps import SUMS, TrapStep
from .chunk import Chunk, Mask, Values
from .trap_log import WRONG, Cause, TrapLog

if TYPE_CHECKING:
    from .machine import Machine, Step

_CLEAN = np.zeros((1, 1, 1), np.int64)
_NOTHING_TO_SUM = np.zeros((1, 1, 1), np.int32)
_SUMMARY_BITS = 12  # the top ones of an integer: 1,024 members' rounding errors stay below half
_NAN = 1 << _SUMMARY_BITS  # a float's summary; an infinity's is 1

_logs: WeakKeyDictionary[Chunk, TrapLog] = WeakKeyDictionary()


def step_of(trap: Op, slot: Callable[[Operand], int]) -> Step:
    args = [slot(arg) for arg in trap.args]

    def report(machine: Machine, mask: Mask) -> None:
        taint = machine.registers[args[0]]
        if _any(taint) and (lanes := mask.where(taint != 0)):
            machine.on_fault(_logs[mask.chunk].fault(taint, trap, lanes))

    def warn(machine: Machine, mask: Mask) -> None:
        taint = machine.registers[args[0]]
        if machine.observer and _any(taint) and (lanes := mask.where(taint != 0)):
            if text := _logs[mask.chunk].warning(taint, lanes):
                machine.observer.warning(text)

    if not trap.results:
        return warn if trap.attrs["name"] == TrapStep.WARN else report
    op, function, out = trap.attrs["op"], _STEPS[trap.attrs["name"]], slot(trap.results[0])

    def general(machine: Machine, mask: Mask) -> None:
        registers = machine.registers
        registers[out] = function(op, mask, *[registers[arg] for arg in args])

    if function is not _arithmetic:
        return general
    taint, value, starts_clean = args[0], args[1], isinstance(trap.args[0], Const)
    first, last = args[2], args[-1]
    is_bad = _quick_test(op)

    def arithmetic(machine: Machine, mask: Mask) -> None:
        """It follows most operations of a kernel, so the usual case takes the fewest calls."""
        registers = machine.registers
        if (starts_clean or registers[taint] is _CLEAN) and not is_bad(
            registers[value], registers[first], registers[last]
        ):
            registers[out] = _CLEAN
        else:
            general(machine, mask)

    return arithmetic


def _quick_test(op: Op) -> Callable[[Values, Values, Values], object]:
    """Of the result and the first and last operands: whether any lane may have made a trap."""
    if is_float(op.results[0].dtype):
        return lambda result, a, b: count_nonzero(np.isfinite(result)) < result.size
    if op.name == "add" and isinstance(op.args[1], Const) and op.args[1].value.item() >= 0:
        return lambda result, a, b: count_nonzero(result < a)
    wraps = _WRAPS[op.name]
    return lambda result, a, b: count_nonzero(wraps(result, a, b))


def cannot_overflow(op: Op, memory: Values, addend: Values, mask: Mask) -> bool:
    """A quick test of an `atomic_add`. If it holds, the trap can be given zeros as old values."""
    threads, dtype = len(mask.threads), addend.dtype
    if "dtype" in op.attrs or not 0 < memory.size <= 16 * threads:
        return False
    room = (float(float_info(dtype).max) if is_float(dtype) else limits(dtype)[1]) / 2
    return _magnitude(memory) + threads * _magnitude(addend) < room


def _magnitude(values: Values) -> float:
    return abs(float(values.min())) + abs(float(values.max()))


def _any(taint: Values) -> bool:
    return taint is not _CLEAN and bool(count_nonzero(taint))


def _made(
    op: Op, cause: Cause, mask: Mask, bad: Values, taint: Values, values: Sequence[Values]
) -> Values:
    """The taint, with a new trap in the lanes that are `bad` and have none yet."""
    lanes = mask.where(bad & (taint == 0)) if count_nonzero(bad) else None
    if lanes is None:
        return taint
    made: Values = taint | _logs.setdefault(mask.chunk, TrapLog()).taint(op, cause, lanes, values)
    return made


def _merge(op: Op, mask: Mask, *taints: Values) -> Values:
    live = [taint for taint in taints if _any(taint)]
    return reduce(np.maximum, live) if live else _CLEAN


def _select(op: Op, mask: Mask, condition: Values, chosen: Values, other: Values) -> Values:
    return np.where(condition, chosen, other) if _any(chosen) or _any(other) else _CLEAN


def _logic(op: Op, mask: Mask, a: Values, b: Values, taint_a: Values, taint_b: Values) -> Values:
    """A good operand that settles the result hides the other, as in `i < n and x[i] > 0`."""
    if not (_any(taint_a) or _any(taint_b)):
        return _CLEAN
    settles = op.name == "or"
    settled = ((a == settles) & (taint_a == 0)) | ((b == settles) & (taint_b == 0))
    return np.where(settled, 0, np.maximum(taint_a, taint_b))


def _classifies(op: Op) -> bool:
    """`isnan(x)`, `x != x` and their like give the right answer for a NaN or an infinity."""
    row = OPS[op.name]
    return row.gives == BOOL and not row.convergent and len(set(op.args)) == 1


def _pass_on(op: Op, mask: Mask, taint: Values, result: Values) -> Values:
    if not _any(taint):
        return _CLEAN
    if is_float(result.dtype):
        return np.where((taint >= WRONG) | ~np.isfinite(result), taint, 0)
    if _classifies(op):
        return np.where(taint >= WRONG, taint, 0)
    return _keep(op, mask, taint)


def _keep(op: Op, mask: Mask, taint: Values) -> Values:
    return np.where(taint != 0, taint | WRONG, 0) if _any(taint) else _CLEAN


def _product_wraps(result: Values, a: Values, b: Values) -> Values:
    wraps: Values
    if result.itemsize < 8:
        wraps = np.multiply(a, b, dtype=np.int64) != result
    else:  # a wrap moves it by 2**64 or more, which no rounding hides
        wraps = abs(np.multiply(a, b, dtype=np.float64) - result) > 2.0**63
    return wraps


def _quotient_wraps(result: Values, a: Values, b: Values) -> Values:
    wraps: Values = (a == limits(a.dtype)[0]) & (b == -1)
    return wraps


# Of the result, and the first and last operands.
_WRAPS: dict[str, Callable[[Values, Values, Values], Values]] = {
    "add": lambda result, a, b: (result < a) != (b < 0),
    "subtract": lambda result, a, b: (result > a) != (b < 0),
    "multiply": _product_wraps,
    "negative": lambda result, a, _: (result & a) < 0,
    "abs": lambda result, a, _: result < 0,
    "floor_divide": _quotient_wraps,
    "ceil_div": _quotient_wraps,
}

# The operand that gives an exact infinity. For all other operations it is 0, as in `log(0)`.
_POLES = {"log1p": -1, "fma": np.nan}


def _arithmetic(op: Op, mask: Mask, taint: Values, result: Values, *operands: Values) -> Values:
    if not is_float(result.dtype):
        wraps = _WRAPS[op.name](result, operands[0], operands[-1])
        taint = taint if _any(taint) else _CLEAN
        return _made(op, Cause.WRAPS, mask, wraps, taint, (result, *operands))
    if count_nonzero(np.isfinite(result)) == result.size:
        return _pass_on(op, mask, taint, result)
    taint, pole = _pass_on(op, mask, taint, result), _POLES.get(op.name, 0)
    made_nan, too_large = np.isnan(result), np.isinf(result)
    for operand in operands:
        if is_float(operand.dtype):
            made_nan = made_nan & ~np.isnan(operand)
            too_large = too_large & np.isfinite(operand) & (operand != pole)
    taint = _made(op, Cause.NAN, mask, made_nan, taint, (result, *operands))
    return _made(op, Cause.TOO_LARGE, mask, too_large, taint, (result, *operands))


def _narrow_mask(op: Op, mask: Mask, taint: Values, result: Values, bits: Values) -> Values:
    def as_u64(x: Values) -> Values:
        return (x.view(unsigned(x.dtype)) if is_integer(x.dtype) else x).astype(np.uint64)

    # `~ballot` has bits above the warp's width too, which stand for no lane.
    lost = as_u64(bits) & ~as_u64(result) & np.uint64((1 << mask.chunk.width) - 1)
    return _made(op, Cause.LOST_BITS, mask, lost != 0, taint, (result, as_u64(bits)))


def _dropped_bits(x: Values) -> int:
    return max(0, 8 * x.itemsize - _SUMMARY_BITS)


def _summarize(op: Op, mask: Mask, *operands: Values) -> Values:
    """Of an integer, its top bits, give or take 1. Of floats, whether any is NaN or infinite."""
    if not is_float(op.results[0].dtype):
        (x,) = operands
        unit = 1 << _dropped_bits(x)
        if -unit < x.min() and x.max() < unit:
            return _NOTHING_TO_SUM
        top: Values = (x >> _dropped_bits(x)).astype(np.int32)
        return top
    special = [x for x in operands if count_nonzero(np.isfinite(x)) < x.size]
    kinds = [np.where(np.isnan(x), np.int32(_NAN), np.isinf(x)) for x in special]
    return reduce(np.maximum, kinds, _NOTHING_TO_SUM)


def _collective(op: Op, mask: Mask, taint: Values, result: Values, summary: Values) -> Values:
    if not is_float(result.dtype):
        # A sum that wraps and comes back is right, so only the result counts.
        dropped = _dropped_bits(result)
        wraps = abs(summary - (result >> dropped)) >= 1 << 8 * result.itemsize - dropped - 1
        return _made(op, Cause.WRAPS, mask, wraps, taint, (result,))
    taint = _pass_on(op, mask, taint, result)
    if count_nonzero(finite := np.isfinite(result)) == result.size:
        return taint
    # Finite values add up to NaN only by way of an overflow in each direction.
    too_large = (~finite if op.name in SUMS else np.isinf(result)) & (summary == 0)
    taint = _made(op, Cause.TOO_LARGE, mask, too_large, taint, ())
    return _made(op, Cause.NAN, mask, np.isnan(result) & (summary < _NAN), taint, ())


_STEPS: dict[str, Callable[..., Values]] = {
    TrapStep.MERGE: _merge,
    TrapStep.PASS_ON: _pass_on,
    TrapStep.KEEP: _keep,
    TrapStep.SELECT: _select,
    TrapStep.LOGIC: _logic,
    TrapStep.ARITHMETIC: _arithmetic,
    TrapStep.NARROW_MASK: _narrow_mask,
    TrapStep.SUMMARIZE: _summarize,
    TrapStep.COLLECTIVE: _collective,
}
