"""The variables that a run-time loop carries from one iteration to the next."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from .._core.aggregates import is_aggregate
from .._core.errors import Code, Span
from .._ir.nodes import Operand, Var
from .._lang.apply import operand
from .._lang.operands import payload_as
from .._lang.values import AnyValue
from .bindings import Carried, Failed, Poison, peek
from .checkpoints import Rows
from .compatibility import (
    NUMBERS,
    are_alike,
    are_lists_or_tuples,
    changed_length,
    constant_changed,
    parts_of,
    unify,
    with_parts,
)
from .conditions import Case, Conditional
from .lists import AtLoopHead, KernelList, binding_at, bindings_in, differences
from .objects import ATOMS, Reach
from .state import State

_PART_COST = 20  # in items of a list


class _Moves(NamedTuple):
    values: dict[Var, Operand]
    lists: dict[int, KernelList]  # for a list at the head, the one whose items it takes
    taken: set[int]  # those others


class LoopHead:
    """The body is compiled once, so each value that it may change first becomes a variable."""

    def __init__(self, state: State, assigned: Iterable[str]) -> None:
        self._state, self._ahead, self._span = state, state.b.body, state.b.span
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
        self._lists: dict[int, tuple[KernelList, AtLoopHead]] = {}  # that the loop has used
        self._roots = state.roots()
        self._rebinds = False  # whether some name or item ends an iteration with another list

    @contextmanager
    def entered(self) -> Iterator[None]:
        with self._state.budget.nested(), self._state.lists.loop(self._carry) as entry:
            self._lists = entry.heads
            yield

    def _carry(self, value: Any, name: str = "") -> Any:
        state = self._state
        if isinstance(value, AnyValue):
            payload, span = operand(value._payload), state.b.span
            with state.b.inside(self._ahead):
                state.b.span = self._span
                variable = state.b.variable(payload, name or getattr(payload, "name", ""))
            state.b.span = span
            self.variables.add(variable)
            return value._of(variable, value._owner)
        if isinstance(value, Conditional):
            values = [self._carry(case.value, name) for case in value.cases]
            cases = [
                Case(case.facts, partial(values.__getitem__, n))
                for n, case in enumerate(value.cases)
            ]
            return Conditional(value.unconditional(), cases, state.conditions, values)
        parts = parts_of(value)
        if not parts or ATOMS.issuperset(map(type, parts)):
            return value
        state.budget.count_items(_PART_COST * len(parts))
        return with_parts(value, [self._carry(part, name) for part in parts])

    def close(self, start: Rows, exits: Sequence[Rows]) -> None:
        """The loop has ended, so its stand-ins give way to the items that they stand for."""
        for key, (made, head) in self._lists.items():
            made.restore(head.filled_in(made.snapshot()))
            if key in start:
                start[key] = made, head.filled_in(start[key][1])
            for rows in exits:
                contents = rows[key][1] if key in rows else head.before
                is_unused = contents is head.before  # at this exit, but not in earlier iterations
                rows[key] = made, head.filled_in(head.contents if is_unused else contents)

    def repeat(self) -> None:
        """End an iteration: move the bindings into the loop's variables."""
        state, frame = self._state, self._state.frame
        moves = _Moves({}, {}, set())
        rebound = {name: c for name, c in self._names.items() if frame.names[name] is not c}
        changes = [(carried.value, peek(frame.names[name])) for name, carried in rebound.items()]
        for made, head in self._lists.values():
            now = made.contents
            changes += [(head.item(n), now[n]) for n in differences(now, head.contents)]
        # A list that takes the place of a tuple must not have another name either.
        replaced = [old for old, _ in changes] + [new for old, new in changes if is_aggregate(old)]
        self._rebinds = bool(_lists_in(replaced))
        # What keeps its lists goes first, so that a clash is blamed on a name that does not.
        if self._rebinds:
            moving = set(map(id, rebound.values()))
            for made in _lists_in([root for root in self._roots if id(root) not in moving]):
                self._keep(made, moves)
        for name, carried in sorted(rebound.items(), key=lambda entry: not entry[1].read):
            binding, read = frame.names[name], carried.read
            if read and isinstance(binding, Carried):
                binding.mark_read()
            trial = _Moves({}, dict(moves.lists), set(moves.taken))
            span = frame.assigned_at[name]
            problem = self._match(carried.value, peek(binding), f"`{name}`", span, trial)
            if problem is None:
                moves.values.update(trial.values)
                moves = trial._replace(values=moves.values)
            elif read and not isinstance(problem, Failed):
                raise problem.error()
            else:
                carried.value = problem
        for key, (made, _) in list(self._lists.items()):
            if key not in moves.lists and key not in moves.taken:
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

    def _keep(self, made: KernelList, moves: _Moves) -> None:
        if problem := self._match(made, made, "a list", None, moves):
            raise problem.error()

    def _match(
        self, head: Any, value: Any, what: str, span: Span | None, moves: _Moves
    ) -> Poison | None:
        known = self._state.conditions.known
        if isinstance(head, Conditional):
            return self._match_cases(head, value, what, span, moves)
        if isinstance(head, Poison):
            return None  # it cannot be read in any iteration
        if isinstance(value, Conditional):
            value = value.under(known)
        if isinstance(value, Poison):
            return value
        if isinstance(head, KernelList) and isinstance(value, KernelList):
            return self._match_lists(head, value, what, span, moves)
        if are_alike(head, value):
            pairs = zip(parts_of(head) or (), parts_of(value) or (), strict=True)
            return self._match_all(pairs, what, span, moves)
        if are_lists_or_tuples([head, value]) and len(head) == len(value):
            return self._match_mixed(head, value, what, span, moves)
        if all(is_aggregate(side) or isinstance(side, KernelList) for side in (head, value)):
            return changed_length(what, span)
        if self._state.identities.merge([head, value]):
            for made in _lists_in([head]) if self._rebinds else ():
                self._keep(made, moves)
            return None
        if not isinstance(head, AnyValue) or not isinstance(value, (AnyValue, *NUMBERS)):
            return constant_changed(what, head, value, span)
        dtype = unify([head, value], what, span)
        if isinstance(dtype, Poison):
            return dtype
        assert isinstance(head._payload, Var)
        moves.values[head._payload] = operand(payload_as(value, dtype))
        return None

    def _match_cases(
        self, head: Conditional, value: Any, what: str, span: Span | None, moves: _Moves
    ) -> Poison | None:
        """The facts of a case were settled ahead of the loop, so they hold in all iterations."""
        known = self._state.conditions.known
        for case in head.cases:
            new = value.under(case.facts | known) if isinstance(value, Conditional) else value
            if problem := self._match(case.value, new, what, span, moves):
                return problem
        return None

    def _match_all(
        self, pairs: Iterable[tuple[Any, Any]], what: str, span: Span | None, moves: _Moves
    ) -> Poison | None:
        problems = (self._match(a, b, f"an item of {what}", span, moves) for a, b in pairs)
        return next(filter(None, problems), None)

    def _match_mixed(
        self, head: Any, value: Any, what: str, span: Span | None, moves: _Moves
    ) -> Poison | None:
        """One is a list and the other a tuple, as when `mma` updates a list of zeros."""
        state = self._state
        if type(value) is tuple:
            problem = self._match_lists(head, state.new_list(value), what, span, moves)
            items = bindings_in(self._lists[head.moment][1].contents)
        elif value.moment in moves.taken or state.has_twin(value):
            return _aliased(what, span)
        else:
            moves.taken.add(value.moment)
            pairs = zip(head, bindings_in(value.contents), strict=True)
            problem, items = self._match_all(pairs, what, span, moves), head
        return problem or state.identities.mix(items, what, span)

    def _had_twin(self, made: KernelList) -> bool:
        items = [head.before for _, head in self._lists.values()] if made.origins else []
        return self._state.has_twin(made, self._roots + items)

    def _match_lists(
        self, made: KernelList, value: KernelList, what: str, span: Span | None, moves: _Moves
    ) -> Poison | None:
        """Each list at the head takes the items of exactly one, so aliases stay as they are."""
        key, state = made.moment, self._state
        if moves.lists.get(key) is value:
            return None
        state.lists.enter_loops(made)
        if (
            key in moves.lists
            or value.moment in moves.taken
            or (value is not made and (state.has_twin(value) or self._had_twin(made)))
        ):
            return _aliased(what, span)
        moves.lists[key] = value
        moves.taken.add(value.moment)
        head, contents = self._lists[key][1], value.contents
        if value is made:
            what, span = "this list", value.written_at
        if len(contents) != len(head.before):
            return changed_length(what, span)
        places: Iterable[int] = differences(contents, head.contents)
        if self._rebinds and (value is not made or _lists_in(head.before)):
            places = range(len(contents))
        pairs = ((head.item(n), binding_at(contents, n)) for n in places)
        return self._match_all(pairs, what, span, moves)


def _aliased(what: str, span: Span | None) -> Poison:
    return Poison(
        Code.UNSUPPORTED,
        f"this loop rebinds {what}, and the list also has another name or is held by an "
        "iterator or a function, which cannot be followed from one iteration to the next",
        "give each a copy of its own, as in `list(a)`, or use tuples",
        span,
    )


def _lists_in(roots: Sequence[Any]) -> list[KernelList]:
    """Those that are not only inside other lists."""
    return Reach(roots, holders=True, into_lists=False).lists
