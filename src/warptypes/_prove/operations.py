"""The meaning of ids and pure operations. Integers wrap, and floats are opaque bits."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.errors import Code
from .._core.geometry import MAX_COUNT
from .._core.scalars import BOOL, DType, is_float, unsigned
from .._ir.nodes import Const, Op
from .._ir.operations import OPS
from .._ir.requirements import COMPARISONS
from . import bits
from .launches import UNBOUNDED_ARITHMETIC
from .terms import (
    FALSE,
    ZERO,
    Term,
    as_number,
    as_truth,
    choose,
    constant,
    equal,
    implies,
    truth,
    within,
    wrap,
)
from .thread import NotModelledError, Thread
from .unknowns import Sort, learn, sort_of

_ON_BITS = {"popcount": bits.popcount, "first_set": bits.first_set, "last_set": bits.last_set}
_DIVISIONS = ("floor_divide", "remainder", "ceil_div")
_SHIFTS = ("left_shift", "right_shift")


def literal(operand: Const) -> Term:
    value, dtype = operand.value, operand.dtype
    if dtype == BOOL:
        return truth(bool(value))
    return constant(int(value.view(unsigned(dtype)) if is_float(dtype) else value))


def from_bits(number: int, dtype: DType) -> Any:
    """The NumPy scalar that a constant stands for."""
    return np.array(number, unsigned(dtype) if is_float(dtype) else dtype).view(dtype)[()]


def as_dtype(value: Term, dtype: DType) -> Term:
    lo, hi, boolean = sort_of(dtype)
    return as_truth(value) if boolean else wrap(as_number(value), lo, hi)


def identity(thread: Thread, op: Op) -> Term:
    launches, axis = thread.launches, op.attrs.get("axis")
    if op.name == "extent":
        extent = launches.size(op.array) if axis is None else launches.shape(op.array)[axis]
        return _narrowed(thread, op, extent)
    if op.name in ("block_along", "blocks_along") and axis is not None:
        return (thread.block_xyz if op.name == "block_along" else launches.grid)[axis]
    if op.name == "blocks":
        return _narrowed(thread, op, launches.blocks, MAX_COUNT // thread.program.threads)
    if op.name in ("stride", "address_bits"):
        return thread.names.function(
            (op.name, op.array, axis), op.name, sort_of(op.results[0].dtype)
        )
    ids = {
        "lane": thread.lane,
        "thread": thread.thread,
        "grid_thread": thread.grid_thread,
        "warp": thread.warp,
        "block": thread.block,
    }
    if op.name not in ids:
        raise NotModelledError(f"the operation `{op.name}`", op.span)
    return ids[op.name]


def _narrowed(thread: Thread, op: Op, count: Term, most: int | None = None) -> Term:
    """A product of extents that is known to fit, though its interval does not show that."""
    most = sort_of(op.results[0].dtype).hi if most is None else most
    if count.hi <= most:
        return count
    narrow = thread.names.function(count, "size", Sort(0, most))
    if narrow.op == "unknown" and not narrow.detail.facts:
        learn(narrow, implies(count <= most, equal(narrow, count)))
    return narrow


def pure(thread: Thread, op: Op, args: Sequence[Term]) -> list[Term]:
    name, dtype = op.name, op.results[0].dtype
    if name in ("copy", "where"):
        return [args[0] if name == "copy" else choose(*args)]
    if name == "view" and BOOL not in (dtype, op.args[0].dtype):
        return [as_dtype(args[0], dtype)]
    if not any(is_float(operand.dtype) for operand in (*op.args, *op.results)):
        result = _on_integers(thread, op, [as_number(arg) for arg in args], args)
        if result is not None:
            return [as_dtype(result, dtype)]
        if OPS[name].may_fault:
            raise NotModelledError(f"the operation `{name}`", op.span)
    elif OPS[name].may_fault and name not in _DIVISIONS:
        raise NotModelledError(f"the operation `{name}`", op.span)
    elif not thread.program.fast_math and (result := _with_constant(thread, op, args)) is not None:
        return [result]
    return [_opaque(thread, op, args, n) for n in range(len(op.results))]


def _with_constant(thread: Thread, op: Op, args: Sequence[Term]) -> Term | None:
    """A float operation on a guarded load, as in `x.load(i, where=p, other=0) > 0`."""
    for n, arg in enumerate(args):
        if arg.op == "choose":
            test, *sides = arg.args
            cases = [[*args[:n], side, *args[n + 1 :]] for side in sides]
            known = [_evaluated(op, case) for case in cases]
            if any(value is not None for value in known):
                pairs = zip(cases, known, strict=True)
                results = (_opaque(thread, op, c, 0) if v is None else v for c, v in pairs)
                return choose(test, *results)
    return _evaluated(op, args)


def _evaluated(op: Op, args: Sequence[Term]) -> Term | None:
    """The result, if constants decide it and it involves no rounding."""
    if op.name in ("astype", "abs") and args[0] is ZERO:
        return as_dtype(ZERO, op.results[0].dtype)
    if op.name not in COMPARISONS:
        return None
    a, b = (float(from_bits(x.lo, op.args[0].dtype)) if x.is_constant else None for x in args)
    if a is not None and b is not None:
        return truth(getattr(operator, op.name)(a, b))
    lesser, greater = (a, b) if op.name == "lt" else (b, a) if op.name == "gt" else (None, None)
    return FALSE if lesser == math.inf or greater == -math.inf else None


def _on_integers(
    thread: Thread, op: Op, numbers: Sequence[Term], args: Sequence[Term]
) -> Term | None:
    name, a, b = op.name, numbers[0], numbers[-1]
    if name == "astype":
        return args[0]
    if args[0].boolean and name in ("invert", "and", "or", "xor", "eq", "ne"):
        p, q = args[0], args[-1]
        if name in ("invert", "and", "or"):
            return ~p if name == "invert" else p & q if name == "and" else p | q
        return equal(p, q) if name == "eq" else ~equal(p, q)
    if name in _DIVISIONS:
        thread.demand(Code.BAD_ARITHMETIC, op, ~equal(b, 0))
    if name in _SHIFTS:
        width = 8 * op.args[0].dtype.itemsize
        thread.demand(Code.BAD_ARITHMETIC, op, within(b, 0, width - 1))
        power = bits.power_of_two(b, width - 1)
        return a * power if name == "left_shift" else bits.floor_divide(a, power)
    if name in _ON_BITS:
        return _ON_BITS[name](as_dtype(a, unsigned(op.args[0].dtype)))
    return UNBOUNDED_ARITHMETIC[name](a, b) if name in UNBOUNDED_ARITHMETIC else None


def _opaque(thread: Thread, op: Op, args: Sequence[Term], n: int) -> Term:
    """Equal operands give equal bits, unless the compiler or the user's PTX decides."""
    sort = sort_of(op.results[n].dtype)
    if op.attrs.keys() - {"fast"}:
        return thread.unknown(op.name, sort)
    site = op if thread.program.fast_math or op.attrs else None
    which = op.name, site, n, *(operand.dtype for operand in (*op.args, *op.results))
    return thread.names.function(which, op.name, sort, *args)
