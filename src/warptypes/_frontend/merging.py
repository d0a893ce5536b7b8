"""One binding from the several that paths bring to a join."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from .._core.aggregates import is_aggregate
from .._core.errors import Code, Span
from .._core.scalars import F32, F64, DType
from .._ir.nodes import Assign, Const, Exit, Operand, Statement, Var
from .._lang.apply import operand
from .._lang.buffer import Buffer
from .._lang.context import Choice
from .._lang.operands import choice_of, describe, payload_as
from .._lang.values import AnyValue, PerLane, category_of
from .bindings import Carried, Failed, Poison, peek, unassigned
from .checkpoints import Checkpoint, Rows
from .compatibility import (
    NUMBERS,
    are_alike,
    are_lists_or_tuples,
    changed_length,
    constant_changed,
    numbers_in,
    parts_of,
    unify,
    wide_enough,
    with_parts,
)
from .conditions import Case, Conditional, Facts, deciding, excludes
from .lists import Contents, KernelList, bindings_in
from .objects import ATOMS, Reach
from .state import State

UNSET = object()
_EXCLUDED = object()  # the binding on a path that cannot have been taken
_MAX_CASES = 8  # for one variable; and paths into a join that is searched for them
_MAX_CASE_DEPTH = 32
_READ_UNDER_THE_CONDITION = (
    "assign it earlier, ahead of the branch, as in `v = PerLane(0)` or `v = PerLane(0.0)`; or keep "
    "the test in a variable, and read it only under that same condition"
)
_SCANNED = 256  # operations at the end of a path, for a result that may be a condition
_COLUMN_COST = 20  # in items of a list


@dataclass(eq=False)
class Path:
    """One way into a join, with the bindings that it brings."""

    body: list[Statement]  # where its assignments go
    span: Span
    known: Facts
    names: dict[str, Any]
    lists: Rows  # those that were changed or made on the way
    result: Any = None
    from_loop: bool = False

    def append(self, statements: list[Statement]) -> None:
        end = len(self.body) - bool(self.body and isinstance(self.body[-1], Exit))
        self.body[end:end] = statements


@dataclass(eq=False)
class Start:
    """The bindings ahead of a split."""

    known: Facts
    names: dict[str, Any]
    bound: int  # the length of the frame's journal
    checkpoint: Checkpoint


@contextmanager
def starting(state: State) -> Iterator[Start]:
    with state.lists.checkpoint() as checkpoint:
        frame = state.frame
        yield Start(state.conditions.known, dict(frame.names), len(frame.journal), checkpoint)


def rewind(state: State, start: Start) -> None:
    state.frame.names, state.conditions.known = dict(start.names), start.known
    state.lists.rewind(start.checkpoint)


def here(state: State, start: Start, result: Any = None) -> Path:
    names, lists = dict(state.frame.names), state.lists.since(start.checkpoint)
    return Path(state.b.body, state.b.span, state.conditions.known, names, lists, result)


class Merger:
    """`made_in_loop` is what a loop on the way computes: lanes bring it from any iteration."""

    def __init__(
        self,
        state: State,
        start: Start | None,
        paths: list[Path],
        made_in_loop: set[Var],
        stays: bool = True,
    ) -> None:
        self._state, self.paths, self._made_in_loop = state, paths, made_in_loop
        self._start = start  # None once the join is past
        self.new_lists: list[KernelList] = []
        self.stays = stays  # the paths' bodies stay in the program, and can be added to later

    def variable(self, bindings: list[Any], before: Any, what: str, span: Span | None) -> Any:
        """A name or a list's item, which held `before` ahead of the split."""
        if all(binding is before for binding in bindings):
            return before
        merged = self._bindings(bindings, before, what, span)
        if not isinstance(merged, Poison) or isinstance(merged, Failed | Conditional):
            return merged
        cases = self._cases(bindings, what, span)
        if not cases:
            return merged
        parts = [part for part in _held(bindings) if type(part) not in ATOMS]
        if merged.code == Code.UNBOUND:
            merged = unassigned(what, _READ_UNDER_THE_CONDITION)
        return Conditional(merged, cases, self._state.conditions, parts)

    def _bindings(self, bindings: list[Any], before: Any, what: str, span: Span | None) -> Any:
        merged = self._merge([*map(peek, bindings)], peek(before), what, span, False)
        if not isinstance(merged, Poison) or isinstance(merged, Conditional):
            for binding in bindings:
                if isinstance(binding, Carried):
                    binding.mark_read()
        return merged

    def result(self, what: str) -> Any:
        """Of a conditional expression or a helper: Python numbers may differ."""
        merged = self._merge([path.result for path in self.paths], UNSET, what, None, True)
        if isinstance(merged, Poison):
            raise merged.error()
        return merged

    def _cases(self, bindings: list[Any], what: str, span: Span | None) -> list[Case]:
        """The conditions under which only paths that have a value can have been taken."""
        if not self.stays or len(bindings) > _MAX_CASES:
            return []
        knowns = [path.known for path in self.paths]
        older: list[Facts] = []
        newer: list[Facts] = []
        for value, known in zip(map(peek, bindings), knowns, strict=True):
            own = deciding(known, knowns)
            if isinstance(value, Conditional):
                older += [case.facts for case in value.cases]
                newer += [case.facts | own for case in value.cases]
            elif value is not UNSET and not isinstance(value, Poison):
                newer += [own] if own else []
        light = [replace(path, names={}, lists={}, result=None) for path in self.paths]
        merger, cases = Merger(self._state, None, light, self._made_in_loop), list[Case]()
        for facts in dict.fromkeys(older + newer):
            if not any(case.facts <= facts for case in cases) and not excludes(facts, facts):
                depth = merger._depth(bindings, facts)
                if depth <= _MAX_CASE_DEPTH:
                    cases.append(
                        Case(facts, partial(merger._case, bindings, facts, what, span), depth)
                    )
        half = _MAX_CASES // 2
        return cases if len(cases) <= _MAX_CASES else cases[:half] + cases[-half:]

    def _depth(self, bindings: list[Any], facts: Facts) -> float:
        """How many unread cases a case with these facts rests on. Infinite if it has no value."""
        depth = 0.0
        for value, path in zip(map(peek, bindings), self.paths, strict=True):
            if excludes(facts, path.known):
                continue
            if isinstance(value, Conditional):
                fitting = [c.depth for c in value.cases if c.facts <= facts | path.known]
                depth = max(depth, 1 + max(fitting, default=float("inf")))
            elif value is UNSET or isinstance(value, Poison):
                return float("inf")
        return depth

    def _case(self, bindings: list[Any], facts: Facts, what: str, span: Span | None) -> Any:
        values = []
        for binding, path in zip(bindings, self.paths, strict=True):
            value = _EXCLUDED if excludes(facts, path.known) else peek(binding)
            if isinstance(value, Conditional):
                value = value.under(facts | path.known)
            values.append(value)
        merged = self._merge(values, UNSET, what, span, False)
        for binding, value in zip(bindings, values, strict=True):
            if isinstance(binding, Carried) and value is not _EXCLUDED:
                if not isinstance(merged, Poison):
                    binding.mark_read()
        return merged

    def _merge(
        self, brought: list[Any], before: Any, what: str, span: Span | None, result: bool
    ) -> Any:
        brought = self._without_conditions(brought)
        values = [value for value in brought if value is not _EXCLUDED]
        if not values:
            return unassigned(what)
        first, on_some_paths = values[0], len(values) < len(brought)
        if failed := next((value for value in values if isinstance(value, Failed)), None):
            return failed
        nones = sum(value is None for value in values)
        if any(value is UNSET for value in values) or 0 < nones < len(values):
            return unassigned(what, "give a value on every path" if result else "")
        if self._state.identities.merge(values) and self._can_keep(first, before, on_some_paths):
            return first
        if poison := next((value for value in values if isinstance(value, Poison)), None):
            return poison.unconditional()
        if all(are_alike(first, value) for value in values):
            return self._aggregate(brought, before, what, span, result)
        if are_lists_or_tuples(values) and self._start:
            return self._list(values, before, what, span, result)
        if all(is_aggregate(value) or isinstance(value, KernelList) for value in values):
            return changed_length(what, span)
        return self._scalar(brought, before, what, span, result)

    def _without_conditions(self, values: list[Any]) -> list[Any]:
        """Each path may know enough to read a binding that has a value only under a condition."""
        pairs = [(v, path.known) for v, path in zip(values, self.paths, strict=True)]
        if not any(isinstance(value, Conditional) for value in values) or not all(
            any(case.facts <= known for case in value.cases)
            if isinstance(value, Conditional)
            else value is not UNSET
            for value, known in pairs
        ):
            return values
        return [v.under(known) if isinstance(v, Conditional) else v for v, known in pairs]

    def _can_keep(self, value: Any, before: Any, on_some_paths: bool) -> bool:
        """Whether it holds no value that needs a variable. A list's items get theirs in place."""
        if isinstance(value, Conditional):
            return not self._made_in_loop and not on_some_paths
        if not on_some_paths and (not self._made_in_loop or value is before):
            return True
        variables = Reach([value], holders=True, into_lists=False).variables
        return not variables if on_some_paths else self._made_in_loop.isdisjoint(variables)

    def _scalar(
        self, brought: list[Any], before: Any, what: str, span: Span | None, result: bool
    ) -> Any:
        values = [value for value in brought if value is not _EXCLUDED]
        typed = [value for value in values if isinstance(value, AnyValue)]
        constants = [value for value in values if not isinstance(value, AnyValue)]
        for other in constants:
            if not isinstance(other, NUMBERS):
                return constant_changed(f"{what}, {describe(other)},", other, None, span)
        if not result and constants and (not typed or any(c is before for c in constants)):
            old = before if isinstance(before, NUMBERS) else constants[0]
            new = next((value for value in typed + constants if value is not old), old)
            return constant_changed(what, old, new, span)
        untyped = all(type(value) in (int, float) or choice_of(value) for value in values)
        numbers = numbers_in(values) if untyped and result else []
        wide = wide_enough(numbers) if numbers else None
        dtype = unify(values, what, span) if wide is None else wide
        if isinstance(dtype, Poison):
            return dtype
        name = what.strip("`") if what.strip("`").isidentifier() else ""
        variable = self._variable(brought, dtype, name, result)
        if numbers:
            exact = self._variable(brought, F64, "", result) if dtype == F32 else variable
            self._state.context.choices[variable] = Choice(tuple(numbers), exact)
        owner = typed[0]._owner if typed else None
        return category_of(values, owner)._of(variable, owner)

    def _variable(self, values: list[Any], dtype: DType, name: str, result: bool) -> Var:
        variable, state = Var(dtype, name, mutable=True), self._state
        sources: list[tuple[Facts, Operand]] = []
        for path, value in zip(self.paths, values, strict=True):
            steps: list[Statement] = []
            with state.b.inside(steps):
                source = (
                    Const(dtype.type(0))
                    if value is _EXCLUDED
                    else operand(payload_as(value, dtype))
                )
            if result:
                state.conditions.scan([s for s in path.body[-_SCANNED:] if type(s) is not Exit])
            if value is not _EXCLUDED:
                sources.append((path.known, source))
            path.append([*steps, Assign(variable, source, path.span)])
        if all(source is sources[0][1] for _, source in sources):
            state.conditions.copied(variable, sources[0][1])
        elif result:
            state.conditions.merged(variable, sources)
        return variable

    def _columns(
        self, rows: list[Any], older: Any, what: str, span: Span | None, result: bool
    ) -> list[Any] | Poison:
        self._state.budget.count_items(_COLUMN_COST * len(older))
        items = [
            self._merge(
                [_EXCLUDED if r is _EXCLUDED else r[n] for r in rows], old, what, span, result
            )
            for n, old in enumerate(older)
        ]
        poison = next((item for item in items if isinstance(item, Poison)), None)
        return poison.unconditional() if poison else items

    def _aggregate(
        self, brought: list[Any], before: Any, what: str, span: Span | None, result: bool
    ) -> Any:
        values = [value for value in brought if value is not _EXCLUDED]
        rows = [value if value is _EXCLUDED else parts_of(value) for value in brought]
        kept = any(value is before for value in values)
        older = parts_of(before) if kept else [UNSET] * len(parts_of(values[0]) or ())
        part = "the row" if isinstance(values[0], Buffer) else "an item"
        items = self._columns(rows, older, f"{part} of {what}", span, result)
        if isinstance(items, Poison):
            return items
        # Of a Buffer, the class says whether a load may vary.
        varying = (v for v in values if any(type(p) is PerLane for p in parts_of(v) or ()))
        return with_parts(next(varying, values[0]), items)

    def contents_on(self, path: Path, made: KernelList) -> Contents:
        assert self._start
        row = path.lists.get(made.moment) or self._start.checkpoint.rows.get(made.moment)
        return row[1] if row else made.contents

    def _list(
        self, values: list[Any], before: Any, what: str, span: Span | None, result: bool
    ) -> Any:
        pairs = zip(self.paths, values, strict=True)
        rows = [v if type(v) is tuple else bindings_in(self.contents_on(p, v)) for p, v in pairs]
        if len({len(row) for row in rows}) > 1:
            return changed_length(what, span)
        older = next(
            (row for row, value in zip(rows, values, strict=True) if value is before),
            [UNSET] * len(rows[0]),
        )
        items = self._columns(rows, older, f"an item of {what}", span, result)
        if isinstance(items, Poison):
            return items
        lists = [value for value in values if type(value) is not tuple]
        if len(lists) < len(values) and (problem := self._state.identities.mix(items, what, span)):
            return problem
        merged = self._state.new_list(items)
        self.new_lists.append(merged)
        for source in lists:
            source.origins = source.origins or frozenset([object()])
            merged.origins |= source.origins
        return merged


def _held(bindings: list[Any]) -> list[Any]:
    """What may hold a list, among the values of a conditional binding."""
    found = {}
    for value in map(peek, bindings):
        for part in value.held() if isinstance(value, Conditional) else [value]:
            if not isinstance(part, AnyValue | Poison):
                found[id(part)] = part
    return list(found.values())
