"""Run-time control flow: splitting paths, and joining their bindings again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from .._core.errors import Span
from .._ir.nodes import Exit, If, Operand, Region, Statement, Var, walk, writes
from .merging import UNSET, Merger, Path, changed_length, here, resume
from .state import State


@dataclass(eq=False)
class ExitTarget:
    """An open region, and the exits to its end so far."""

    region: Region
    loops: int  # how many run-time loops were open outside it
    paths: list[Path] = field(default_factory=list)
    heads: set[Var] = field(default_factory=set)  # a loop's own variables, which outlast it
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
    ) -> Any:
        """With a `what`, the arms are expressions, and this gives the chosen one's value."""
        state, b = self._state, self._state.b
        before, since = here(state), len(state.frame.journal)
        branch, ends = If(condition, [], [], span), []
        with state.nested():
            for body, arm in ((branch.then, then), (branch.otherwise, otherwise)):
                resume(state, before)
                state.alive = True
                with b.inside(body), state.in_arm(body):
                    result = arm()
                    if state.alive:
                        ends.append(here(state, result))
        b.body.append(branch)
        b.span = span
        result = self._join(before, since, ends, set(), what)
        if what:
            b.flatten(branch)
        return result

    def leave(self, target: ExitTarget, word: str, result: Any = None) -> None:
        state = self._state
        path = here(state, result)
        path.from_loop = self._loops > target.loops
        target.paths.append(path)
        state.b.body.append(Exit(target.region, word, state.b.span))
        state.alive = False

    @contextmanager
    def region(self, span: Span, loop: bool = False, what: str = "") -> Iterator[ExitTarget]:
        """With a `what`, the exits bring a result. A region that nothing leaves early dissolves."""
        state, b = self._state, self._state.b
        since, before = len(state.frame.journal), here(state)
        target = ExitTarget(Region([], span, loop), self._loops)
        body = target.region.body
        self.open.append(target)
        try:
            with b.inside(body), state.in_arm(body if loop else state.arm):
                yield target
                ends = [here(state)] if state.alive and not loop else []
        finally:
            self.open.pop()
        ends_in_exit = target.paths and target.paths[-1].body is body
        if ends_in_exit and not loop:
            body.pop()
            ends = [target.paths.pop()]
        if target.paths or loop:
            b.body.append(target.region)
            ends = target.paths + ends
            made = _made_in(body) - target.heads if any(path.from_loop for path in ends) else set()
            target.result = self._join(before, since, ends, made, what)
        else:
            b.body += body
            state.alive = bool(ends)
            target.result = ends[0].result if ends else None

    def _join(
        self, before: Path, since: int, ends: list[Path], made_in_loop: set[Var], what: str
    ) -> Any:
        state, frame = self._state, self._state.frame
        state.alive = bool(ends)
        if not ends:
            return None
        merger = Merger(state, ends, made_in_loop)
        names = dict(before.names)
        for name in dict.fromkeys(frame.journal[since:]):
            bindings = [end.names.get(name, UNSET) for end in ends]
            merged = merger.variable(
                bindings, before.names.get(name, UNSET), f"`{name}`", frame.assigned_at[name]
            )
            if merged is not UNSET:
                names[name] = merged
        result = merger.result(what) if what else None
        for key, (made, _) in ends[0].lists.items():
            rows = [end.lists[key][1] for end in ends if key in end.lists]
            if len(rows) < len(ends):
                continue  # made on one path, so no name brings it further
            older = before.lists[key][1] if key in before.lists else ()
            if len({len(row) for row in rows}) > 1:
                raise changed_length("this list", made.written_at).error()
            made[:] = [
                merger.variable(
                    list(column),
                    older[n] if n < len(older) else UNSET,
                    "an item of this list",
                    made.written_at,
                )
                for n, column in enumerate(zip(*rows, strict=True))
            ]
        frame.names = names
        return result


def _made_in(body: list[Statement]) -> set[Var]:
    return {variable for statement in walk(body) for variable in writes(statement)}
