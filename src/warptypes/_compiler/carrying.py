"""The variables that a run-time loop carries from one round to the next."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._errors import Span
from .._ir.nodes import Operand, Var
from .._lang.apply import operand
from .._lang.values import AnyValue
from .bindings import Carried, KernelList, Poison, peek, references
from .merging import NUMBERS, changed_length, plain_changed, same, unify
from .state import State


class LoopHead:
    """The body is compiled once, so each value that it may change first becomes a variable."""

    def __init__(self, state: State, assigned: Iterable[str]) -> None:
        self._state = state
        self.variables: set[Var] = set()
        self._names: dict[str, Carried] = {}
        names = state.frame.names
        for name in assigned:
            if name in names:
                outer = names[name] if isinstance(names[name], Carried) else None
                names[name] = self._names[name] = Carried(
                    self._carry(peek(names[name]), name), outer
                )
                state.frame.journal.append(name)
        self._lists = {
            key: (made, tuple(self._carry(item, "") for item in made.raw()))
            for key, made in state.lists.items()
        }
        for made, items in self._lists.values():
            made[:] = items
        roots = state.roots() if self._lists else []
        self._aliased = {
            id(value)
            for carried in self._names.values()
            if isinstance(value := carried.value, KernelList) and references(value, roots) > 1
        }

    def _carry(self, value: Any, name: str) -> Any:
        if isinstance(value, AnyValue):
            payload = operand(value._payload)
            variable = self._state.b.variable(payload, name or getattr(payload, "name", ""))
            self.variables.add(variable)
            return value._of(variable, value._owner)
        if isinstance(value, tuple) and any(isinstance(item, AnyValue | tuple) for item in value):
            return getattr(value, "_make", tuple)([self._carry(item, name) for item in value])
        return value

    def repeat(self, updates: dict[Var, Operand]) -> None:
        """End a round: move the bindings, and these `updates`, into the loop's variables."""
        state, frame = self._state, self._state.frame
        feeding = {key: made for key, (made, _) in self._lists.items()}
        for name, carried in self._names.items():
            binding = frame.names[name]
            if binding is carried:
                continue
            if carried.read and isinstance(binding, Carried):
                binding.mark_read()
            problem = self._match(
                carried.value, peek(binding), f"`{name}`", frame.assigned_at[name], updates, feeding
            )
            if problem and carried.read:
                raise problem.error()
            if problem:
                carried.value = problem
        if len({id(made) for made in feeding.values()}) < len(feeding):
            raise _shared_list("a list", None).error()
        for key, (_, items) in self._lists.items():
            self._repeat_list(items, feeding[key], updates)
        b = state.b
        updates = {target: source for target, source in updates.items() if source is not target}
        # All move at once, so a source that is also a target is copied first.
        sources = [
            b("copy", source) if source in updates else source for source in updates.values()
        ]
        for target, source in zip(updates, sources, strict=True):
            b.assign(target, source)

    def _repeat_list(
        self, heads: tuple[Any, ...], now: KernelList, updates: dict[Var, Operand]
    ) -> None:
        if len(heads) != len(now):
            raise changed_length("this list", now.written_at).error()
        for head, item in zip(heads, now.raw(), strict=True):
            problem = self._match(head, item, "an item of this list", now.written_at, updates, None)
            if problem and not isinstance(head, Poison):
                raise problem.error()

    def _match(
        self,
        head: Any,
        value: Any,
        what: str,
        span: Span | None,
        updates: dict[Var, Operand],
        feeding: dict[int, KernelList] | None,
    ) -> Poison | None:
        if same(head, value):
            return None
        if isinstance(value, Poison) or isinstance(head, Poison):
            return head if isinstance(head, Poison) else value
        if isinstance(head, KernelList) and isinstance(value, KernelList):
            if feeding is None:  # a row of a nested list
                return self._match(self._lists[id(head)][1], value.raw(), what, span, updates, None)
            if id(head) in self._aliased:
                return _shared_list(what, span)
            feeding[id(head)] = value
            value.written_at = span
            return None
        if isinstance(head, tuple) and isinstance(value, tuple):
            if len(head) != len(value):
                return changed_length(what, span)
            problems = [
                self._match(a, b, f"an item of {what}", span, updates, None)
                for a, b in zip(head, value, strict=True)
            ]
            return next(filter(None, problems), None)
        if not isinstance(head, AnyValue) or not isinstance(value, (AnyValue, *NUMBERS)):
            return plain_changed(what, head, span)
        payloads = unify([head, value], what, span)
        if isinstance(payloads, Poison):
            return payloads
        updates[payloads[0]] = operand(payloads[1])
        return None


def _shared_list(what: str, span: Span | None) -> Poison:
    return Poison(
        "warp-unsupported",
        f"this loop rebinds {what}, and the list also has another name, which cannot be followed "
        "from round to round",
        "give each name a copy of its own, as in `list(a)`, or use tuples",
        span,
    )
