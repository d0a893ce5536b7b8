"""Faults in words, and what becomes of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.errors import Code, KernelFault, Note, Span
from ..._core.formatting import show_number
from ..._core.geometry import Dims
from ..._core.scalars import DType
from ..._ir.accesses import MATRIX_ROW
from ..._ir.nodes import Array, Op, Program, Space
from ..._ir.operations import OPS
from .advice import Advice, Party, Sync
from .chunk import Chunk, Mask, Values, thread_name
from .storage import Storage


@dataclass
class Found:
    """A fault, as met by `count` threads in one step."""

    error: KernelFault
    thread: int  # the first of them, in the grid
    count: int
    access: str = ""  # for an index out of bounds: "load", "store" or "atomic"
    other: int = -1  # for a race: the thread of the earlier access
    sync: Sync | None = None  # for a race: the one that its fix adds


# Raises the error, or else notes it so that the run goes on.
Handler = Callable[[Found], None]


def raise_it(found: Found) -> None:
    raise found.error


def ignore(found: Found) -> None:
    pass


def who(program: Program, grid: Dims, grid_thread: int, count: int) -> str:
    """The first of `count` threads."""
    others = f" (and {count - 1} more)" if count > 1 else ""
    return thread_name(program, grid, grid_thread) + others


def _who(chunk: Chunk, thread: int, count: int) -> str:
    return who(chunk.program, chunk.grid, chunk.first_thread + thread, count)


def check_error(op: Op, who: str, values: Sequence[Any]) -> KernelFault:
    cause = f"{op.attrs['cause'].format(*map(show_number, values))}, in {who}"
    return KernelFault(op.attrs["code"], cause, op.attrs["fix"], op.span)


def failed_check(op: Op, chunk: Chunk, thread: int, count: int, values: list[Any]) -> Found:
    error = check_error(op, _who(chunk, thread, count), values)
    return Found(error, chunk.first_thread + thread, count)


def _kind_of(op: Op) -> str:
    row = OPS[op.name]
    return "atomic" if row.atomic else "store" if row.writes else "load"


def _wrapped(index: int, dtype: DType, extent: int) -> str:
    """Advice for an index that is too far out to come from a missing guard."""
    bits = 8 * dtype.itemsize
    if bits >= 32 and index > 2**bits - 2**16:
        return (
            f"the index is unsigned, and has wrapped around from {index - 2**bits}: test before "
            "you subtract, or compute it in a signed type"
        )
    if bits == 64 and index >= -(2**31):  # widened too late
        bits = 32
    if -index <= 2 ** (5 * bits // 8) or (-index <= extent <= index + 2**bits):
        return ""
    wider = "i64" if bits >= 32 else "i32"
    return (
        f"the index has probably wrapped around in {bits} bits. Widen its operands before you "
        f"multiply or add them, as in `row.astype({wider}) * n.astype({wider})`, and count in "
        f"`{wider}` in a loop that goes so far. `using(traps=True)` finds the line that wraps"
    )


def bounds_error(
    op: Op, array: Array, shape: Sequence[int], who: str, index: list[int], length: int
) -> KernelFault:
    """`index` is that of the first of `length` elements."""
    name = array.name
    if 0 <= index[-1] < shape[-1] < index[-1] + length:
        index = [*index[:-1], index[-1] + length - 1]
    verb = {"atomic": "does an atomic on", "store": "writes", "load": "reads"}[_kind_of(op)]
    extent = f"{shape[0]} elements" if len(index) == 1 else f"shape {tuple(shape)}"
    cause = f"{who} {verb} {name}[{', '.join(map(str, index))}], but {name} has {extent}"
    axis = next(k for k, i in enumerate(index) if not 0 <= i < shape[k])
    bound = f"{name}.size" if len(index) == 1 else f"{name}.shape[{axis}]"
    if wrapped := _wrapped(index[axis], op.args[axis].dtype, shape[axis]):
        return KernelFault(Code.OUT_OF_BOUNDS, cause, wrapped, op.span)
    test = "is at least 0" if index[axis] < 0 else f"is below `{bound}`"
    which = (
        "its last element's index"
        if length > 1 and axis == len(index) - 1 and index[axis] >= 0
        else "the index"
    )
    fix = f"put the access under an `if` that tests that {which} {test}"
    if op.name == "load_matrix" or "matrix" in op.attrs:  # a collective, which no `if` may split
        fix = (
            f"each lane names a row of {length} elements: clamp its index, or pad `{name}`, so "
            f"that {which} {test}"
        )
    elif array.space is Space.GLOBAL and "asynchronous" in op.attrs:
        fix += ", or give that test to the copy as `where=`, which then fills in zeros"
    elif op.name == "load":
        fix += f", or give that test to `{name}.load(index, where=test, other=0)`"
    if index[axis] < 0:
        fix += ". A negative index does not count from the end"
    if "where(" in op.span.text:
        fix += ". `wt.where` guards nothing: every lane computes both sides"
    return KernelFault(Code.OUT_OF_BOUNDS, cause, fix, op.span)


def out_of_bounds(
    op: Op, storage: Storage, outside: Mask, indices: list[Values], length: int
) -> Found:
    chunk, threads = outside.chunk, outside.threads
    index = [int(chunk.at(i, int(threads[0]))) for i in indices]
    if "matrix" in op.attrs:  # four lanes read the row that another lane has named
        lanes, length = threads % chunk.width, MATRIX_ROW
        index[-1] -= 2 * int(lanes[0] % 4)
        threads = np.unique(threads - lanes + MATRIX_ROW * op.attrs["matrix"] + lanes // 4)
    thread, count = int(threads[0]), len(threads)
    error = bounds_error(op, op.array, storage.shape, _who(chunk, thread, count), index, length)
    return Found(error, chunk.first_thread + thread, count, _kind_of(op))


_GARBAGE = {
    Space.SHARED: "shared memory starts out as garbage: write every element that is read, then "
    "`sync()`",
    Space.LOCAL: "a local array starts out as garbage: write each element before it is read",
    Space.GLOBAL: "`wt.output` says that the array holds nothing yet: write each element before it "
    "is read, or else fill the array and pass it without `wt.output`",
}


def unwritten(storage: Storage, count: int, first: int, span: Span) -> Found:
    name = storage.array.name
    cause = (
        f"the launch leaves {count} of the {storage.size} elements of the output `{name}` "
        f"unwritten; the first is {storage.name_of(first)}"
    )
    fix = (
        "launch enough threads, and check the guards and loop bounds of the stores. If some "
        "elements are meant to stay as they are, fill the array and pass it without `wt.output`"
    )
    return Found(KernelFault(Code.UNWRITTEN, cause, fix, span), 0, count)


def naming_seed(handler: Handler, seed: int) -> Handler:
    def named(found: Found) -> None:
        found.error._cause += f", under `schedule={seed}`"
        found.error.args = (found.error._cause,)
        handler(found)

    return named


def uninitialized(op: Op, element: str, chunk: Chunk, thread: int, count: int) -> Found:
    cause = f"{_who(chunk, thread, count)} reads {element}, which nothing has written yet"
    fix = _GARBAGE[op.array.space]
    if op.array.space is Space.GLOBAL and OPS[op.name].atomic:
        fix = (
            f"atomics need a value to start from: fill `{op.array.name}`, and drop its `wt.output`"
        )
    return Found(
        KernelFault(Code.UNINITIALIZED, cause, fix, op.span), chunk.first_thread + thread, count
    )


def _deed(party: Party, chunk: Chunk, element: str) -> str:
    value = "" if party.value is None else f"{show_number(party.value)} to "
    verb = party.use.value
    if "asynchronous" in party.op.attrs:
        verb, value = "copies to" if party.use.writes else "copies from", ""
    return f"{chunk.name(party.thread)} {verb} {value}{element}"


def set_too_late(store: Party, read: Party, element: str, chunk: Chunk, count: int) -> Found:
    cause = (
        f"{_deed(read, chunk, element)}, which may still be garbage: {chunk.name(store.thread)} "
        f"first sets it at line {store.op.span.lineno}, with nothing to order the two"
    )
    fix = "set the element, then call `warp.block.sync()`, before any other thread uses it"
    notes = [Note("the first store", store.op.span)]
    error = KernelFault(Code.UNINITIALIZED, cause, fix, read.op.span, notes)
    return Found(error, read.thread, count, other=store.thread)


def race(
    earlier: Party, later: Party, element: str, chunk: Chunk, count: int, advice: Advice
) -> Found:
    when = " in an earlier iteration" if advice.earlier_iteration else ""
    cause = (
        f"{_deed(later, chunk, element)}, and {_deed(earlier, chunk, 'it')} "
        f"at line {earlier.op.span.lineno}{when}, with nothing to order the two"
    )
    notes = [] if earlier.op.span == later.op.span else [Note("the other access", earlier.op.span)]
    caller = earlier.op.span.caller
    if caller and caller != later.op.span.caller:
        notes.append(Note("which is called from here", caller))
    error = KernelFault(Code.RACE, cause, advice.fix, later.op.span, [*notes, *advice.notes])
    return Found(error, later.thread, count, other=earlier.thread, sync=advice.sync)


def warning(span: Span, cause: str, code: str, fix: str) -> str:
    return f"{span.filename}:{span.lineno}: warning: {cause} [{code}]\n{span.show()}\n  fix: {fix}"


def lost_update(store: Op, element: str, threads: str, advice: str) -> str:
    cause = (
        f"{threads} both store a value that they computed from {element}. Their bits are equal, "
        "so this is no race, but only one of the updates counts"
    )
    return warning(store.span, cause, "lost-update", advice)


def stale_read(write: Party, read: Party, element: str, chunk: Chunk, advice: Advice) -> str:
    cause = (
        f"{_deed(read, chunk, element)}, but may miss that {_deed(write, chunk, 'it')} at line "
        f"{write.op.span.lineno}. Atomics do not race, but a GPU may show those on different "
        "elements in either order"
    )
    return warning(read.op.span, cause, "stale-read", advice.fix)
