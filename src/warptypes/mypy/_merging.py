"""One binding from the several that paths bring to a join."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from mypy.nodes import Context

from .._analysis.skeleton import Assign, Exit, Statement
from .._core.scalars import default_dtype, fit
from .._frontend import merging
from .._frontend.bindings import Poison, unassigned
from .._ir.operations import Form
from .._lang.buffer import Buffer
from ._state import Bindings, State, either
from ._values import (
    ANY_LANE,
    NONE,
    UNKNOWN,
    Computed,
    Items,
    ListOf,
    Memory,
    Plain,
    Spoilt,
    Value,
    is_none,
    key_of,
    same,
)


@dataclass(eq=False)
class Path:
    """One way into a join. `chosen`: a run-time test decides which lanes take it."""

    body: list[Statement]
    bindings: Bindings
    result: Value = NONE
    chosen: bool = False

    def add(self, statements: list[Statement]) -> None:
        end = len(self.body) - bool(self.body and isinstance(self.body[-1], Exit))
        self.body[end:end] = statements


def spoilt(poison: Poison, place: Context | None) -> Spoilt:
    """The compiler's own words."""
    return Spoilt(poison.code, poison.cause, poison.fix, place)


def plain_changed(what: str, old: Value, new: Value, place: Context | None) -> Spoilt:
    """The fix starts the variable with the dtype that it comes to have."""
    shown: Any = object.__new__(Buffer) if isinstance(old, Memory) else None
    if isinstance(old, Plain) and isinstance(old.sample, int | float | np.generic):
        shown = old.value if old.known else type(old.sample)(0)
        dtype = new.dtype if isinstance(new, Computed) else None
        if dtype is not None and not isinstance(shown, np.generic):
            typed = fit(shown, dtype) if dtype != default_dtype(shown) else None
            shown = shown if typed is None else typed
    return spoilt(merging.plain_changed(what, shown, None), place)


def unbound(what: str, result: bool = False) -> Spoilt:
    return spoilt(unassigned(what, "give a value on every path" if result else ""), None)


def mixed_owners(values: Sequence[Value], what: str, place: Context | None) -> Spoilt | None:
    owners = {value.owner for value in values if isinstance(value, Computed)}
    if len(owners - {ANY_LANE}) < 2 and not {None, ANY_LANE} <= owners:
        return None
    return Spoilt(
        "warp-single-lane",
        f"{what} is a SingleLane on one path, and on another is not, or is in another lane",
        "make it one kind: start it as `SingleLane(0, 0)`, or `.broadcast()` the SingleLane",
        place,
    )


@dataclass
class Merger:
    """Unless the choice is made at `run_time`, a launch compiles one path, so nothing clashes."""

    state: State
    paths: Sequence[Path]
    place: Context
    run_time: bool
    what: str = ""
    blamed: Context | None = None
    result: bool = False  # of a conditional expression or a function: plain numbers may differ

    def merge(self, found: Sequence[Value | None], before: Value | None) -> Value:
        """`found` has each path's value, or None."""
        values = [value for value in found if value is not None]
        first = values[0]
        if len(values) < len(found):
            if self.run_time:
                return unbound(self.what)
            paths = [path for path, v in zip(self.paths, found, strict=True) if v is not None]
            return replace(self, paths=paths).merge(values, before)
        if all(same(first, value) for value in values):
            return first
        if bad := next((value for value in values if isinstance(value, Spoilt)), None):
            return bad
        if any(map(is_none, values)):
            if self.run_time and UNKNOWN not in values:
                return unbound(self.what, self.result)
            rest = [None if is_none(value) else value for value in values]
            merged = replace(self, run_time=False).merge(rest, before)
            return either(values) if isinstance(merged, Plain) else merged
        if all(isinstance(value, Items | ListOf) for value in values):
            return self._sequences(values, before)
        if not all(isinstance(value, Plain | Computed) or value is UNKNOWN for value in values):
            if self.run_time and all(isinstance(value, Memory) for value in values):
                return plain_changed(f"{self.what}, a Buffer,", first, first, self.blamed)
            return either(values)
        return self._numbers(values, before)

    def _numbers(self, values: list[Value], before: Value | None) -> Value:
        plain = [value for value in values if isinstance(value, Plain)]
        computed = [value for value in values if isinstance(value, Computed)]
        if self.run_time:
            if not self.result and (len(plain) == len(values) or before in plain):
                old = before if isinstance(before, Plain) else plain[0]
                return plain_changed(self.what, old, computed[0] if computed else old, self.blamed)
            if clash := mixed_owners(computed, self.what, self.blamed):
                return clash
        elif not computed:
            return either(values) if len(plain) == len(values) else UNKNOWN
        variable = object()
        for path, value in zip(self.paths, values, strict=True):
            path.add([Assign(variable, [key_of(value)], self.place, Form.COPY)])
        dtypes = {value.dtype for value in computed}
        owners = {value.owner for value in computed}
        if not owners or None in owners:
            owner = None
        else:
            owner = owners.pop() if len(owners) == 1 else ANY_LANE
        return Computed(variable, dtypes.pop() if len(dtypes) == 1 else None, owner)

    def _on(self, path: Path, value: Value, summarise: bool = False) -> Items | None:
        """A sequence's items, as that path has them."""
        state = self.state
        added: list[Statement] = []
        outer, state.bindings = state.bindings, path.bindings
        with state.inside(added):
            row = state.contents(value, self.place)
            if row and summarise:
                row = state.summary(row.items, self.place)
        state.bindings = outer
        path.add(added)
        return row

    def _sequences(self, values: list[Value], before: Value | None) -> Value:
        self.state.step()  # a list may hold itself
        pairs = list(zip(self.paths, values, strict=True))
        rows = [row for path, value in pairs if (row := self._on(path, value))]
        if len(rows) < len(values):
            return UNKNOWN
        inner = replace(self, what=f"an item of {self.what}")
        exact = all(row.exact for row in rows)
        if exact and len({len(row.items) for row in rows}) == 1:
            older = next((r.items for r, v in zip(rows, values, strict=True) if v is before), None)
            columns = enumerate(zip(*(row.items for row in rows), strict=True))
            items = tuple(inner.merge(c, older[n] if older else None) for n, c in columns)
            merged = Items(items, fields=rows[0].fields)
        elif exact and self.run_time:
            return spoilt(merging.changed_length(self.what, None), self.blamed)
        else:
            short = [self._on(path, row, True) for path, row in zip(self.paths, rows, strict=True)]
            column = [row.items[0] if row and row.items else None for row in short]
            inner.run_time = False
            merged = Items((inner.merge(column, None),) if any(column) else (), exact=False)
        return self.state.new_list(merged) if isinstance(values[0], ListOf) else merged
