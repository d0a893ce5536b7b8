"""One binding from the several that paths bring to a join."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from .._core.errors import Code, CompileError, Span
from .._core.scalars import F32, F64, I32, I64, U64, DType, fit, name_of
from .._ir.nodes import Assign, Exit, Statement, Var
from .._lang.apply import constant_of, operand
from .._lang.buffer import Buffer
from .._lang.context import Choice
from .._lang.group import GroupContext
from .._lang.operands import choice_of, common_dtype, describe, payload_as
from .._lang.ranges import Range
from .._lang.values import AnyValue, category_of
from .bindings import Carried, Failed, KernelList, Poison, peek, unassigned
from .constants import fingerprint
from .helpers import Closure
from .output import Text
from .state import State

UNSET = object()
NUMBERS = (int, float, np.generic)
# These may hold kernel values where a join cannot get at them.
_CONTAINERS = (Iterator, Range, GroupContext, Closure, Text, MethodType, partial)


@dataclass(eq=False)
class Path:
    """One way into a join, with the bindings that it brings."""

    body: list[Statement]  # where its assignments go
    span: Span
    names: dict[str, Any]
    lists: dict[int, tuple[KernelList, tuple[Any, ...]]]
    result: Any = None
    from_loop: bool = False

    def items(self, of: tuple[Any, ...] | KernelList) -> tuple[Any, ...]:
        return self.lists[id(of)][1] if isinstance(of, KernelList) else of

    def append(self, statements: list[Statement]) -> None:
        end = len(self.body) - bool(self.body and isinstance(self.body[-1], Exit))
        self.body[end:end] = statements


def here(state: State, result: Any = None) -> Path:
    lists = {key: (made, made.raw()) for key, made in state.lists.items()}
    return Path(state.b.body, state.b.span, dict(state.frame.names), lists, result)


def resume(state: State, path: Path) -> None:
    state.frame.names = dict(path.names)
    for made, items in path.lists.values():
        made[:] = items


def same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if type(a) is not type(b) or isinstance(a, tuple | list):
        return False
    if isinstance(a, AnyValue):
        return a._payload is b._payload and a._owner == b._owner
    return bool(fingerprint(a) == fingerprint(b))


def plain_changed(what: str, old: Any, span: Span | None) -> Poison:
    if isinstance(old, NUMBERS):
        zero = f"{name_of(old.dtype)}({old!s})" if isinstance(old, np.generic) else repr(old)
        fix = (
            f"start it as `PerLane({zero})`, or as `Uniform.from_const({zero})` if the whole warp "
            "agrees on it"
        )
    elif isinstance(old, Buffer):
        fix = (
            "put its use inside each branch; or, to swap two buffers, make one of shape `(2, n)` "
            "and choose its row by a Uniform"
        )
    else:
        fix = (
            "only PerLane, Uniform and SingleLane values can change at run time; put its use "
            "inside each branch"
        )
    cause = (
        f"{what} is a plain Python value, fixed when compiling, but run-time control flow would "
        "change it"
    )
    return Poison(Code.UNSUPPORTED, cause, fix, span)


def _numbers_in(values: Sequence[Any]) -> list[Any]:
    choices = [choice for choice in map(choice_of, values) if choice]
    plain = [value for value in values if isinstance(value, NUMBERS)]
    return plain + [number for choice in choices for number in choice.numbers]


def _wide_enough(numbers: Sequence[Any]) -> DType | None:
    """The narrowest dtype that holds a choice of ints until it meets a typed value."""
    holding = (d for d in (I32, I64, U64) if all(fit(n, d) is not None for n in numbers))
    return next(holding, None)


def unify(values: Sequence[Any], what: str, span: Span | None) -> DType | Poison:
    """The dtype of a variable that is to hold these numbers and values."""
    owners = {value._owner for value in values if isinstance(value, AnyValue)}
    if len(owners) > 1:
        return Poison(
            Code.SINGLE_LANE,
            f"{what} is a SingleLane on one path, and on another is not, or is in another lane",
            "make it one kind: start it as `SingleLane(0, 0)`, or `.broadcast()` the SingleLane",
            span,
        )
    try:
        dtype = common_dtype(values, what)
        for number in _numbers_in(values):
            constant_of(number, dtype)
        return dtype
    except CompileError as error:
        return Poison(error.code, error._cause, error._fix, span)


class Merger:
    """`made_in_loop` is what a loop on the way computes: lanes bring it from any round."""

    def __init__(self, state: State, paths: list[Path], made_in_loop: set[Var]) -> None:
        self._state, self._paths, self._made_in_loop = state, paths, made_in_loop

    def variable(self, bindings: list[Any], before: Any, what: str, span: Span | None) -> Any:
        """A name or a list's item, which held `before` ahead of the split."""
        if all(binding is before for binding in bindings):
            return before
        merged = self._merge(
            [peek(binding) for binding in bindings], peek(before), what, span, False
        )
        if not isinstance(merged, Poison):
            for binding in bindings:
                if isinstance(binding, Carried):
                    binding.mark_read()
        return merged

    def result(self, what: str) -> Any:
        """Of a conditional expression or a helper: plain numbers may differ."""
        merged = self._merge([path.result for path in self._paths], UNSET, what, None, True)
        if isinstance(merged, Poison):
            raise merged.error()
        return merged

    def _merge(
        self, values: list[Any], before: Any, what: str, span: Span | None, result: bool
    ) -> Any:
        first = values[0]
        if failed := next((value for value in values if isinstance(value, Failed)), None):
            return failed
        nones = sum(value is None for value in values)
        if any(value is UNSET for value in values) or 0 < nones < len(values):
            return unassigned(what, "give a value on every path" if result else "")
        if poison := next((value for value in values if isinstance(value, Poison)), None):
            return poison
        if all(same(value, first) for value in values) and not self._from_loop(first, before):
            return first
        if all(isinstance(value, tuple | KernelList) for value in values):
            return self._sequence(values, before, what, span, result)
        plain = [value for value in values if not isinstance(value, AnyValue)]
        if not all(isinstance(value, NUMBERS) for value in plain):
            other = next(value for value in plain if not isinstance(value, NUMBERS))
            return plain_changed(f"{what}, {describe(other)},", other, span)
        if (
            not result
            and plain
            and (len(plain) == len(values) or any(value is before for value in plain))
        ):
            return plain_changed(what, before if isinstance(before, NUMBERS) else plain[0], span)
        untyped = all(type(value) in (int, float) or choice_of(value) for value in values)
        numbers = _numbers_in(values) if untyped and result else []
        wide = _wide_enough(numbers) if numbers else None
        dtype = unify(values, what, span) if wide is None else wide
        if isinstance(dtype, Poison):
            return dtype
        name = what.strip("`") if what.strip("`").isidentifier() else ""
        variable = self._variable(values, dtype, name)
        if numbers:
            exact = self._variable(values, F64, "") if dtype == F32 else variable
            self._state.context.choices[variable] = Choice(tuple(numbers), exact)
        owner = next((value._owner for value in values if isinstance(value, AnyValue)), None)
        return category_of(values, owner)._of(variable, owner)

    def _variable(self, values: list[Any], dtype: DType, name: str) -> Var:
        variable, b = Var(dtype, name, mutable=True), self._state.b
        for path, value in zip(self._paths, values, strict=True):
            steps: list[Statement] = []
            with b.inside(steps):
                source = operand(payload_as(value, dtype))
            path.append([*steps, Assign(variable, source, path.span)])
        return variable

    def _from_loop(self, value: Any, before: Any) -> bool:
        if not self._made_in_loop or value is before:
            return False
        if isinstance(value, tuple):
            return any(self._from_loop(item, UNSET) for item in value)
        if isinstance(value, AnyValue):
            return value._payload in self._made_in_loop
        return isinstance(value, _CONTAINERS)

    def _sequence(
        self, values: list[Any], before: Any, what: str, span: Span | None, result: bool
    ) -> Any:
        rows = [path.items(value) for path, value in zip(self._paths, values, strict=True)]
        if len({len(row) for row in rows}) > 1 or len({type(value) for value in values}) > 1:
            return changed_length(what, span)
        older = next(
            (row for row, value in zip(rows, values, strict=True) if value is before),
            [UNSET] * len(rows[0]),
        )
        items = [
            self._merge(list(column), old, f"an item of {what}", span, result)
            for old, column in zip(older, zip(*rows, strict=True), strict=True)
        ]
        if poison := next((item for item in items if isinstance(item, Poison)), None):
            return poison
        if isinstance(values[0], tuple):
            return getattr(values[0], "_make", tuple)(items)
        merged = self._state.new_list(items)
        for source in values:
            source.origins = source.origins or frozenset([object()])
            merged.origins |= source.origins
        return merged


def changed_length(what: str, span: Span | None) -> Poison:
    return Poison(
        Code.UNSUPPORTED,
        f"run-time control flow would change the length or type of {what}, which is fixed when "
        "compiling",
        "give it all its items first, as in `[PerLane(0)] * n`, and assign to them",
        span,
    )
