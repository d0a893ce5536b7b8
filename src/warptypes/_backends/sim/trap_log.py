"""What a taint stands for, and the fault that it becomes."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from ..._core.errors import Code, KernelFault, Note, Span
from ..._core.formatting import show_number
from ..._core.scalars import is_float, name_of
from ..._ir.nodes import Op
from ..._ir.operations import OPS, Kind
from .chunk import Chunk, Mask, Values
from .faults import Found, warning

# A taint's bits, from the top: WRONG, its age, the thread that made it, and the site's number.
WRONG = 1 << 62  # it lasts even in a finite float. Without it, the value is NaN or infinite
_FIELD_BITS = 20
_FIELD = (1 << _FIELD_BITS) - 1

# A kernel may make harmless traps without end, so the operands of only the latest are kept.
_KEPT_EVENTS = 16
_KEPT_LANES = 4096


class Cause(Enum):
    NAN = auto()
    TOO_LARGE = auto()
    WRAPS = auto()
    LOST_BITS = auto()


class _Event(NamedTuple):
    age: int
    threads: Values
    values: list[Values]  # the result, and then the operands


class _Site(NamedTuple):
    op: Op
    cause: Cause
    events: deque[_Event]


class TrapLog:
    """The traps of one chunk. None outlives it, as a store reports its trap."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[Op, Cause], int] = {}
        self._sites: list[_Site] = []
        self._age = 0  # it counts down, so that the first trap is kept over its consequences

    def taint(self, op: Op, cause: Cause, lanes: Mask, values: Sequence[Values]) -> Values:
        """The taint of a trap that `op` has just made in these lanes."""
        number = self._numbers.setdefault((op, cause), len(self._sites))
        if number == len(self._sites):
            self._sites.append(_Site(op, cause, deque(maxlen=_KEPT_EVENTS)))
        self._age = (self._age - 2) % _FIELD + 1
        kept, shape = lanes.threads[:_KEPT_LANES].copy(), lanes.chunk.shape
        at = np.unravel_index(kept, shape)
        event = _Event(self._age, kept, [np.broadcast_to(v, shape)[at] for v in values])
        self._sites[number].events.append(event)
        wrong = WRONG if cause in (Cause.WRAPS, Cause.LOST_BITS) else 0
        threads = lanes.threads.astype(np.int64)
        return lanes.place(threads << _FIELD_BITS | wrong | self._age << 2 * _FIELD_BITS | number)

    def fault(self, taint: Values, use: Op, lanes: Mask) -> Found:
        """`use` is the report that the taint has reached in these lanes."""
        chunk, first = lanes.chunk, int(lanes.pick(taint)[0])
        age, thread = (first >> n * _FIELD_BITS & _FIELD for n in (2, 1))
        op, cause, events = self._sites[first & _FIELD]
        values = _values_in(events, age, thread)
        text = f"{_what_happened(op, cause, values)}, in {_who(chunk, thread)}"
        notes, what, span = [], use.attrs["what"], Span(*use.span)
        if what and span[:2] == op.span[:2] and span.caller == op.span.caller:
            text += f", and the value reaches {what}"
        elif what:
            notes.append(Note(f"the value reaches {what} here", span))
        code = Code.NAN if cause is Cause.NAN else Code.OVERFLOW
        error = KernelFault(code, text, _fix(op, cause, what), op.span, notes)
        return Found(error, chunk.first_thread + thread, len(lanes.threads))

    def warning(self, taint: Values, lanes: Mask) -> str:
        """For a running sum that holds the taint, if that is an overflow's."""
        op, cause, _ = self._sites[int(lanes.pick(taint)[0]) & _FIELD]
        if cause is not Cause.TOO_LARGE:
            return ""
        text = (
            f"{_what_happened(op, cause, [])}, and makes a thread's sum infinite. A finite result "
            "that comes from that sum, such as `1 / sum`, is probably wrong"
        )
        return warning(op.span, text, Code.OVERFLOW, _fix(op, cause, ""))


def _who(chunk: Chunk, thread: int) -> str:
    return chunk.name(chunk.first_thread + thread)


def _values_in(events: deque[_Event], age: int, thread: int) -> list[Any]:
    for event in events:
        if event.age == age and len(at := np.flatnonzero(event.threads == thread)):
            return [values[at[0]] for values in event.values]
    return []


def _expression(op: Op, operands: Sequence[Any]) -> str:
    row, shown = OPS[op.name], [show_number(operand) for operand in operands]
    if row.kind is Kind.COLLECTIVE:
        return op.attrs["what"]
    if op.name == "astype":
        return shown[0] if shown else "the value"
    if not shown:
        return f"`{row.symbol or op.name}`"
    if not row.symbol:
        return f"{op.name}({', '.join(shown)})"
    if len(shown) == 1:
        return f"{row.symbol}({shown[0]})"
    return f" {row.symbol} ".join(shown)


def _what_happened(op: Op, cause: Cause, values: Sequence[Any]) -> str:
    dtype, expression = name_of(op.results[0].dtype), _expression(op, values[1:])
    if cause is Cause.NAN:
        return f"{expression} gives NaN"
    if cause is Cause.TOO_LARGE:
        return f"{expression} is too large for {dtype}"
    if cause is Cause.WRAPS:
        return f"{expression} does not fit {dtype}" + (
            f" and wraps to {values[0]}" if values else ""
        )
    mask = f"the mask {int(values[1]):#x}" if values else "a mask of lanes"
    return f"{mask} loses set bits as {dtype}"


_NAN_FIXES = {
    "subtract": "an infinity minus itself is NaN: test for it first, as a softmax must for a row "
    "or a chunk whose maximum is -inf",
    "multiply": "0 times an infinity is NaN: mask a value by `wt.where(keep, x, 0.0)`, not by "
    "multiplying it",
    "divide": "decide what 0 / 0 and inf / inf should give, as in `wt.where(b != 0, a / b, 0.0)`",
    **dict.fromkeys(
        ("sqrt", "rsqrt", "log", "log2"),
        "find why the operand is negative. If rounding alone made it so, as in a variance, clamp "
        "it by `wt.maximum(x, 0.0)`",
    ),
}


def _fix(op: Op, cause: Cause, use: str) -> str:
    dtype = op.results[0].dtype
    if cause is Cause.NAN:
        return _NAN_FIXES.get(
            op.name, "test the operands first, or choose another value for them by `wt.where`"
        )
    if cause is Cause.LOST_BITS:
        return (
            "keep the mask as the u64 that it is: a warp may have 64 lanes. `wt.popcount` and "
            "`warp.rank_in` take it as it is. To split it on purpose, clear the other bits first, "
            "as in `mask & 0xFFFFFFFF`"
        )
    if op.name in ("exp", "exp2"):
        return (
            f"in a softmax, subtract the largest operand first: `wt.{op.name}(x - top)`. "
            "Elsewhere, choose the formula's limit for large operands by `wt.where`"
        )
    if op.name == "astype":
        return f"keep it in a wider type, or scale it into the range of {name_of(dtype)} first"
    if dtype.itemsize == 8:
        fix = "no type is wider, so scale the operands down or reorder the arithmetic"
    else:
        wider = ("f" if is_float(dtype) else "i") + ("64" if dtype.itemsize == 4 else "32")
        fix = f"compute in {wider}: convert the operands first, by `.astype({wider})`"
    if "atomic" in op.attrs.get("what", "") and dtype.itemsize < 8:
        fix = f"give the array a wider type, such as {wider}"
    if cause is Cause.WRAPS and op.name == "add" and use == "a condition":
        fix += ". A loop can count with `wt.range`, which never wraps"
    elif cause is Cause.WRAPS and op.name in ("add", "multiply") and "what" not in op.attrs:
        fix += f". Arithmetic that should wrap, as in a hash, belongs in u{8 * dtype.itemsize}"
    return fix
