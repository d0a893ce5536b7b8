"""The variables that a run-time loop carries from one round to the next."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from .._core.errors import Code, Span
from .._ir.nodes import Operand, Var
from .._lang.apply import operand
from .._lang.operands import payload_as
from .._lang.values import AnyValue
from .bindings import Carried, Failed, KernelList, Poison, peek
from .merging import NUMBERS, changed_length, plain_changed, same, unify
from .state import State


class _Moves(NamedTuple):
    values: dict[Var, Operand]
    lists: dict[int, KernelList]  # for a list at the head, the one whose items it takes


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
        self._roots = state.roots() if self._lists else []
        self._twinned = {key for key, (made, _) in self._lists.items() if state.has_twin(made)}

    def _carry(self, value: Any, name: str) -> Any:
        if isinstance(value, AnyValue):
            payload = operand(value._payload)
            variable = self._state.b.variable(payload, name or getattr(payload, "name", ""))
            self.variables.add(variable)
            return value._of(variable, value._owner)
        if isinstance(value, tuple) and any(isinstance(item, AnyValue | tuple) for item in value):
            return getattr(value, "_make", tuple)([self._carry(item, name) for item in value])
        return value

    def repeat(self) -> None:
        """End an iteration: move the bindings into the loop's variables."""
        state, frame = self._state, self._state.frame
        moves = _Moves({}, {})
        rebound = {name: c for name, c in self._names.items() if frame.names[name] is not c}
        # Names that keep their lists go first, so that a clash is blamed on a name that does not.
        for binding in self._roots:
            if not any(binding is carried for carried in rebound.values()):
                self._keep(peek(binding), moves)
        for name, carried in sorted(rebound.items(), key=lambda entry: not entry[1].read):
            binding, trial = frame.names[name], _Moves(dict(moves.values), dict(moves.lists))
            if carried.read and isinstance(binding, Carried):
                binding.mark_read()
            span = frame.assigned_at[name]
            problem = self._match(carried.value, peek(binding), f"`{name}`", span, trial)
            if problem is None:
                moves = trial
            elif carried.read and not isinstance(problem, Failed):
                raise problem.error()
            else:
                carried.value = problem
        for key, (made, _) in self._lists.items():
            if key not in moves.lists and not any(made is fed for fed in moves.lists.values()):
                self._keep(made, moves)
        b = state.b
        updates = {
            target: source for target, source in moves.values.items() if source is not target
        }
        # All move at once, so a source that is also a target is copied first.
        sources = [
            b("copy", source) if source in updates else source for source in updates.values()
        ]
        for target, source in zip(updates, sources, strict=True):
            b.assign(target, source)

    def _keep(self, value: Any, moves: _Moves) -> None:
        if problem := self._match(value, value, "a list", None, moves):
            raise problem.error()

    def _match(
        self, head: Any, value: Any, what: str, span: Span | None, moves: _Moves
    ) -> Poison | None:
        if isinstance(head, Poison):
            return None  # it cannot be read in any round
        if isinstance(value, Poison):
            return value
        if isinstance(head, KernelList) and isinstance(value, KernelList):
            return self._match_lists(head, value, what, span, moves)
        if isinstance(head, tuple) and isinstance(value, tuple):
            return self._match_items(head, value, what, span, moves)
        if same(head, value):
            return None
        if not isinstance(head, AnyValue) or not isinstance(value, (AnyValue, *NUMBERS)):
            return plain_changed(what, head, span)
        dtype = unify([head, value], what, span)
        if isinstance(dtype, Poison):
            return dtype
        assert isinstance(head._payload, Var)
        moves.values[head._payload] = operand(payload_as(value, dtype))
        return None

    def _match_items(
        self,
        heads: tuple[Any, ...],
        items: tuple[Any, ...],
        what: str,
        span: Span | None,
        moves: _Moves,
    ) -> Poison | None:
        if len(heads) != len(items):
            return changed_length(what, span)
        pairs = zip(heads, items, strict=True)
        problems = (self._match(a, b, f"an item of {what}", span, moves) for a, b in pairs)
        return next(filter(None, problems), None)

    def _match_lists(
        self, head: KernelList, value: KernelList, what: str, span: Span | None, moves: _Moves
    ) -> Poison | None:
        """Each list at the head takes the items of exactly one, so aliases stay as they are."""
        if moves.lists.get(id(head)) is value:
            return None
        taken = id(head) in moves.lists or any(value is fed for fed in moves.lists.values())
        if taken or (
            value is not head and (self._state.has_twin(value) or id(head) in self._twinned)
        ):
            return Poison(
                Code.UNSUPPORTED,
                f"this loop rebinds {what}, and the list also has another name, which cannot be "
                "followed from round to round",
                "give each name a copy of its own, as in `list(a)`, or use tuples",
                span,
            )
        moves.lists[id(head)] = value
        if value is head:
            what, span = "this list", value.written_at
        return self._match_items(self._lists[id(head)][1], value.raw(), what, span, moves)
