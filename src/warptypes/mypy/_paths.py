"""Control flow: splitting paths, and joining their bindings again."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from mypy.nodes import Context, SymbolNode

from .._analysis.skeleton import Exit, If, Region, Statement
from ._carrying import Widening, carried, changed, moves, named
from ._merging import Merger, Path
from ._state import Bindings, State
from ._values import NONE, UNKNOWN, Computed, Plain, Value, key_of

_MAX_READINGS = 8  # of one loop's body; each makes a binding less exact, so few are needed


@dataclass(eq=False)
class ExitTarget:
    """An open region, and the exits to its end so far."""

    region: Region
    choices: int  # how many were open outside it
    paths: list[Path] = field(default_factory=list)
    result: Value = NONE


class Paths:
    def __init__(self, state: State) -> None:
        self._state = state
        self._open: list[ExitTarget] = []
        self._changing: dict[Context, set[Hashable]] = {}  # what each loop is known to change

    def branch(
        self,
        test: Value,
        place: Context,
        then: Callable[[], Value | None],
        otherwise: Callable[[], Value | None],
        what: str = "",
    ) -> Value:
        """With a `what`, the arms are expressions, and this gives the chosen one's value."""
        if isinstance(test, Plain) and test.known:
            return (then if test.value else otherwise)() or NONE
        state, run_time = self._state, isinstance(test, Computed)
        before, branch, ends = state.bindings, If(key_of(test), [], [], place), []
        state.choices += run_time
        state.guesses += not run_time
        for body, arm in ((branch.then, then), (branch.otherwise, otherwise)):
            state.bindings, state.alive = dict(before), True
            with state.inside(body):
                result = arm() or NONE
            if state.alive:
                ends.append(Path(body, state.bindings, result, run_time))
        state.choices -= run_time
        state.guesses -= not run_time
        state.body.append(branch)
        return self._join(before, ends, place, what)

    def leave(self, target: ExitTarget, word: str, place: Context, result: Value = NONE) -> Exit:
        state, leaving = self._state, Exit(target.region, word, place)
        chosen = state.choices > target.choices
        target.paths.append(Path(state.body, dict(state.bindings), result, chosen))
        state.body.append(leaving)
        state.alive = False
        return leaving

    @contextmanager
    def region(self, place: Context, what: str = "") -> Iterator[ExitTarget]:
        """With a `what`, the exits bring a result. A region that nothing leaves dissolves."""
        state = self._state
        before, target = dict(state.bindings), ExitTarget(Region(), state.choices)
        self._open.append(target)
        with state.inside(target.region.body):
            yield target
        self._open.pop()
        if not target.paths:
            state.body += target.region.body
            return
        ends = [Path(target.region.body, state.bindings)] if state.alive else []
        state.body.append(target.region)
        target.result = self._join(before, target.paths + ends, place, what)

    def loop(self, place: Context, run_time: bool, one_round: Callable[[ExitTarget], None]) -> None:
        """Unless it runs at `run_time`, this stands for an unrolled loop of unknown length."""
        state = self._state
        entry, findings = state.bindings, len(state.findings)
        exits = [len(target.paths) for target in self._open]
        changing = self._changing.setdefault(place, set())
        for _ in range(_MAX_READINGS):
            del state.findings[findings:]
            for outer, count in zip(self._open, exits, strict=True):
                del outer.paths[count:]
            copies: list[Statement] = []
            heads = {
                name: carried(entry[name], copies, place) for name in entry if name in changing
            }
            start = entry | heads
            target = self._read_round(start, place, run_time, one_round)
            if not state.alive:
                break
            with state.inside(target.region.body):
                state.body += moves(state, heads, place)
            end, state.bindings = state.bindings, entry
            missed = changed(start, end) - changing
            changing |= missed
            if not Widening(state, entry, end, place, run_time).run() and not missed:
                break
        state.body += [*copies, target.region]
        self._join(start, target.paths, place, "")

    def _read_round(
        self,
        start: Bindings,
        place: Context,
        run_time: bool,
        one_round: Callable[[ExitTarget], None],
    ) -> ExitTarget:
        state = self._state
        target = ExitTarget(Region(loop=True), state.choices)
        state.bindings, state.alive = dict(start), True
        counts = state.choices, state.guesses, state.loops
        state.choices += run_time
        state.guesses += not run_time
        state.loops += 1
        self._open.append(target)
        with state.inside(target.region.body):
            one_round(target)
        self._open.pop()
        state.choices, state.guesses, state.loops = counts
        return target

    def _join(self, before: Bindings, ends: list[Path], place: Context, what: str) -> Value:
        state = self._state
        state.alive = bool(ends)
        if len(ends) < 2:
            state.bindings = ends[0].bindings if ends else before
            return ends[0].result if ends else UNKNOWN
        run_time = all(path.chosen for path in ends[:-1])
        joined = state.bindings = {}
        for path in ends:
            joined.update(path.bindings)
        for name, last in list(joined.items()):
            found = [path.bindings.get(name) for path in ends]
            # No name brings a list that was made on one path any further.
            if found.count(last) < len(found) and (
                isinstance(name, SymbolNode) or None not in found
            ):
                blamed = state.assigned_at.get(name)
                merger = Merger(state, ends, place, run_time, named(name), blamed)
                merged = merger.merge(found, before.get(name))
                # A list's length is wrong at once; a name is wrong only when it is read.
                joined[name] = (
                    merged if isinstance(name, SymbolNode) else state.usable(merged, place)
                )
        if not what:
            return NONE
        run_time = any(path.chosen for path in ends)
        merger = Merger(state, ends, place, run_time, what, result=True)
        return state.usable(merger.merge([path.result for path in ends], None), place)
