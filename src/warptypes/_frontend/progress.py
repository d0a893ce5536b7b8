"""Stops an unrolled `while` that repeats itself, long before the limit on steps would."""

from __future__ import annotations

import ast
import reprlib
from collections.abc import Iterator
from itertools import count
from typing import Any

from .._core.aggregates import is_aggregate
from .._core.errors import Code, CompileError, Span
from .._lang.values import AnyValue
from .bindings import peek
from .constants import fingerprint
from .lists import KernelList
from .objects import Reach
from .state import State
from .syntax import assigned_names

_PERIOD = 120  # iterations between two looks, so that cycles of most short lengths are seen


def iterations(state: State, loop: ast.While, span: Span) -> Iterator[int]:
    """Counts for ever, unless all that is known when compiling comes back to an earlier state."""
    earlier = None
    for n in count(1):
        if n % _PERIOD == 0:
            now = _compile_time_state(state, assigned_names([loop]))
            if now == earlier:
                raise _endless(state, loop, span)
            earlier = now
        yield n


def _compile_time_state(state: State, names: list[str]) -> Any:
    values = tuple(peek(state.frame.names.get(name)) for name in names)
    lists = Reach(state.roots(), holders=True).lists
    return state.effects.last_change, _outline((values, *(made.snapshot() for made in lists)))


def _outline(value: Any) -> Any:
    """What Python can tell of a value while compiling."""
    if isinstance(value, AnyValue):
        return type(value), value.dtype, value._owner
    if is_aggregate(value):
        return type(value), *map(_outline, value)
    return value.moment if isinstance(value, KernelList) else fingerprint(value)


def _endless(state: State, loop: ast.While, span: Span) -> CompileError:
    tested = dict.fromkeys(n.id for n in ast.walk(loop.test) if isinstance(n, ast.Name))
    values = {name: peek(state.frame.names.get(name)) for name in tested}
    shown = [f"{k} = {reprlib.repr(v)}" for k, v in values.items() if isinstance(v, int | float)]
    return CompileError(
        Code.UNSUPPORTED,
        "this loop is unrolled when compiling, and never ends"
        + (f": it keeps coming back to {', '.join(shown)}" if shown else ""),
        "change what its test reads; or, to loop at run time until a `break`, write `while True`",
        span,
    )
