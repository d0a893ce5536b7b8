"""Run-time control flow: splitting paths, and joining their bindings again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from .._core.errors import Span
from .._ir.nodes import Exit, If, Operand, Region, Statement, Var, walk, writes
from .._lang.values import AnyValue
from .carrying import LoopHead
from .compatibility import changed_length
from .lists import Contents, KernelList, binding_at, differences
from .merging import UNSET, Merger, Path, Start, here, rewind, starting
from .objects import ATOMS, Reach
from .state import State


@dataclass(eq=False)
class ExitTarget:
    """An open region, and the exits to its end so far."""

    region: Region
    start: Start
    loops: int  # how many run-time loops were open outside it
    paths: list[Path] = field(default_factory=list)
    left_at: int = 0  # the moment of the first exit
    result: Any = None


class Paths:
    def __init__(self, state: State) -> None:
        self._state = state
        self.open: list[ExitTarget] = []

    @property
    def _loops(self) -> int:
        return sum(target.region.loop for target in self.open)

    def branch(
        self,
        condition: Operand,
        span: Span,
        then: Callable[[], Any],
        otherwise: Callable[[], Any],
        what: str = "",
        chained: bool = False,
    ) -> Any:
        """With a `what`, the arms are expressions, and this gives the chosen one's value.

        A branch is `chained` if only lanes that took its working arm take that of the next.
        """
        state, b, conditions = self._state, self._state.b, self._state.conditions
        state.budget.branch()
        conditions.scan(b.body)
        branch, ends = If(condition, [], [], span), []
        with state.budget.nested(), starting(state) as before:
            for holds, body, arm in (True, branch.then, then), (False, branch.otherwise, otherwise):
                rewind(state, before)
                conditions.known = conditions.assuming(before.known, condition, holds)
                state.alive, began = True, state.effects.now()
                with b.inside(body), state.in_arm(body):
                    result = arm()
                    if state.alive:
                        ends.append(here(state, before, result))
                if not chained:
                    state.effects.undecided_since(began)
        b.body.append(branch)
        b.span = span
        result = self._join(before, Merger(state, before, ends, set(), stays=not what), what)
        if what:
            self._number(result, condition, ends)
            b.flatten(branch)
        return result

    def _number(self, result: Any, condition: Operand, ends: list[Path]) -> None:
        values = [result, *(end.result for end in ends)]
        if len(ends) == 2 and all(isinstance(value, AnyValue) for value in values):
            merged, then, otherwise = (value._payload for value in values)
            if merged is not then and then.dtype == otherwise.dtype == merged.dtype:
                self._state.conditions.chosen(merged, condition, then, otherwise)

    def leave(self, target: ExitTarget, word: str, result: Any = None) -> None:
        state = self._state
        path = here(state, target.start, result)
        path.from_loop = self._loops > target.loops
        target.paths.append(path)
        target.left_at = target.left_at or state.effects.now()
        state.b.body.append(Exit(target.region, word, state.b.span))
        state.alive = False

    @contextmanager
    def _opened(self, region: Region) -> Iterator[ExitTarget]:
        state, arm = self._state, region if region.loop else self._state.arm
        with starting(state) as start, state.b.inside(region.body), state.in_arm(arm):
            self.open.append(ExitTarget(region, start, self._loops))
            try:
                yield self.open[-1]
            finally:
                self.open.pop()

    @contextmanager
    def region(self, span: Span, what: str = "", joins: bool = True) -> Iterator[ExitTarget]:
        """With a `what`, the exits bring a result. A region that nothing leaves early dissolves."""
        state, b = self._state, self._state.b
        with self._opened(Region([], span)) as target:
            yield target
            before, body = target.start, target.region.body
            ends = [here(state, before)] if state.alive and target.paths else []
        if target.paths and target.paths[-1].body is body:  # the last statement is an exit
            body.pop()
            ends = [target.paths.pop()]
        if not target.paths:
            b.body += body
            state.alive = state.alive or bool(ends)
            target.result = ends[0].result if ends else None
            return
        b.body.append(target.region)
        state.effects.undecided_since(target.left_at)
        if joins:
            ends = target.paths + ends
            made = _made_in(body) if any(path.from_loop for path in ends) else set()
            target.result = self._join(before, Merger(state, before, ends, made), what, bool(what))

    @contextmanager
    def loop(self, span: Span, head: LoopHead) -> Iterator[ExitTarget]:
        state, effects = self._state, self._state.effects
        earlier = [(target.paths, len(target.paths)) for target in self.open]
        outer, began = effects.loop_began, effects.now()
        effects.loop_began = began
        try:
            with head.entered(), self._opened(Region([], span, loop=True)) as target:
                yield target
        finally:
            effects.loop_began = outer
        effects.undecided_since(began)
        before, exits = target.start, [p for paths, n in earlier for p in paths[n:]]
        head.close(before.checkpoint.rows, [path.lists for path in target.paths + exits])
        state.b.body.append(target.region)
        made = _made_in(target.region.body) - head.variables
        self._join(before, Merger(state, before, target.paths, made), "")

    def _join(self, before: Start, merger: Merger, what: str, returning: bool = False) -> Any:
        state, frame, ends = self._state, self._state.frame, merger.paths
        state.alive = bool(ends)
        if not ends:
            return None
        names = dict(before.names)
        for name in dict.fromkeys(frame.journal[before.bound :]):
            bindings = [end.names.get(name, UNSET) for end in ends]
            merged = merger.variable(
                bindings, before.names.get(name, UNSET), f"`{name}`", frame.assigned_at[name]
            )
            if merged is not UNSET:
                names[name] = merged
        result = merger.result(what) if what else None
        frame.names = names
        checkpoint = before.checkpoint
        for made, older in list(checkpoint.rows.values()):
            self._join_list(made, older, merger, result, returning)
        younger = {k: m for end in ends for k, (m, _) in end.lists.items() if k > checkpoint.moment}
        kept = [m for m in younger.values() if self._join_list(m, None, merger, result, returning)]
        state.lists.keep_only(checkpoint, kept + merger.new_lists)
        state.conditions.join(before.known, [end.known for end in ends])
        return result

    def _join_list(
        self, made: KernelList, older: Contents | None, merger: Merger, result: Any, returning: bool
    ) -> bool:
        """False for a list of a helper's that nothing can use after the call."""
        rows = [end.lists.get(made.moment, (made, older))[1] for end in merger.paths]
        if len({len(row) for row in rows if row is not None}) == 1:
            made.restore(_joined(made, rows, older, merger))
            return True
        if not returning or self._outlives_the_call(made, result):
            raise changed_length("this list", made.written_at).error()
        return False

    def _outlives_the_call(self, made: KernelList, result: Any) -> bool:
        state = self._state
        state.frame.running = False  # so that a closure which is returned holds the frame's names
        callers = [v for frame in state.frames[:-1] for v in (frame, *frame.names.values())]
        found = Reach([result, *callers, *state.operands], holders=True).lists
        state.frame.running = True
        return any(made is other for other in found)


def _joined(
    made: KernelList, rows: list[Contents | None], older: Contents | None, merger: Merger
) -> Contents:
    """A list's items after a join. A row is None for a path on which the list was never made."""
    present = [row for row in rows if row is not None]
    if len(present) < len(rows) and not merger.stays:
        return present[0]
    if older is not None and len(older) == len(present[0]):
        items, places = list(older), sorted({n for r in present for n in differences(r, older)})
    else:
        items, places = list(present[0]), list(range(len(present[0])))
    for n in places:
        column = [UNSET if row is None else binding_at(row, n) for row in rows]
        brought = [binding_at(row, n) for row in present]
        if len(present) < len(rows) and type(items[n]) in ATOMS:
            if all(item is items[n] for item in brought):
                continue
        old = binding_at(older, n) if older and n < len(older) else UNSET
        items[n] = merger.variable(column, old, "an item of this list", made.written_at)
    return tuple(items)


def _made_in(body: list[Statement]) -> set[Var]:
    return {variable for statement in walk(body) for variable in writes(statement)}
