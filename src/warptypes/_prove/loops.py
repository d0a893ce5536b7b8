"""Loops. The body is run once, for an iteration k, with a placeholder for each variable it carries.

Afterwards each placeholder is defined: by a closed form in k if it has one, or else as an unknown
with guessed invariants. The user gives none.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import partial

from .._core.errors import Code
from .._core.scalars import is_integer
from .._ir.nodes import Assign, Op, Region, Var, walk
from .barriers import Barriers, Counter
from .invariants import Carried, Iteration, guess_invariants, only_grows
from .terms import (
    TRUE,
    ZERO,
    Rewriting,
    Term,
    all_of,
    any_of,
    as_truth,
    choose,
    constant,
    divide,
    equal,
    implies,
    maximum,
    substitution,
    table,
    unwrapped,
)
from .thread import Loop, NotModelledError, Path, State, Thread
from .unknowns import (
    TRUTH,
    UNBOUNDED,
    Fact,
    Resolution,
    Sort,
    Use,
    context_of,
    inputs,
    is_pending,
    learn,
    relate,
    sort_of,
)
from .unrolling import MOST_ITERATIONS

_LONGEST_SEQUENCE = 70  # values of a variable that doubles, halves or cycles
_COUNTER = Sort(-UNBOUNDED, UNBOUNDED)


class OpenLoop:
    """Making one moves the thread to the top of iteration k. `bounds` are those of `wt.range`."""

    def __init__(
        self, thread: Thread, region: Region, bounds: Sequence[Term], barriers: Barriers
    ) -> None:
        self._thread, self._entry, self._bounds = thread, thread.path, list(bounds)
        self._outer_context = thread.context
        assigned = dict.fromkeys(s.target for s in walk(region.body) if isinstance(s, Assign))
        if bounds:
            head = region.body[0]
            assert isinstance(head, Op)
            if any(bound in assigned for bound in head.args):
                raise NotModelledError("a loop that changes its own bounds", region.span)
            thread.demand(Code.BAD_ARITHMETIC, head, ~equal(bounds[2], 0))
            if head.attrs["falls"]:
                self._bounds[2] = -bounds[2]
        self._k = thread.own_variable("iteration", self._most_iterations())
        self._loop = Loop(region, self._k)
        self._peaks: set[int] = set()  # the iterations after which a sequence wraps
        thread.loops += (self._loop,)
        self._runs = thread.unknown("runs", TRUTH)
        entry = self._entry.knowing(self._entry.progress).knowing(self._runs)
        thread.path = self._top = Path(entry.control, entry.known)
        self._first: dict[Hashable, Term] = {
            name: thread.variables[name]
            for name in (*assigned, *barriers.carried_by(region))
            if name in thread.variables
        }
        self._placeholders = {
            name: thread.names.pending(
                getattr(name, "name", "") or "carried",
                sort_of(name.dtype) if isinstance(name, Var) else _COUNTER,
                thread.context,
            )
            for name in self._first
        }
        thread.variables = thread.variables | self._placeholders

    def _most_iterations(self) -> int:
        if not self._bounds:
            return UNBOUNDED
        start, stop, step = self._bounds
        rising = -(-(stop - start).hi // max(step.lo, 1)) if step.hi > 0 else 0
        falling = -(-(start - stop).hi // max(-step.hi, 1)) if step.lo < 0 else 0
        return max(1, rising, falling)

    def _has_iteration(self, k: Term) -> Term:
        if not self._bounds:
            return TRUE
        start, stop, step = self._bounds
        index = start + k * step
        return choose(step > 0, index < stop, (step < 0) & (index > stop))

    def iterate(self, op: Op, args: Sequence[Term]) -> tuple[Term, Term]:
        """The counter never wraps, so it is `start + k * step`."""
        thread, (start, stop, step), k = self._thread, self._bounds, self._k
        more, index = self._has_iteration(k), start + k * step
        lo = start.lo if step.lo >= 0 else min(start.lo, stop.lo + 1)
        hi = start.hi if step.hi <= 0 else max(start.hi if step.lo < 0 else lo, stop.hi - 1)
        limits = sort_of(op.results[1].dtype)
        if index.lo < limits.lo or index.hi > limits.hi:  # as it can be, once the loop is over
            narrow = thread.names.unknown("index", Sort(lo, max(lo, hi)), [index], thread.context)
            learn(narrow, thread.here(implies(more, equal(narrow, index))))
            index = narrow
        self._loop.index = index
        return more, index

    def close(self, end: State | None, exits: Sequence[State]) -> tuple[Rewriting, list[State]]:
        """`end` is the state at the bottom of the body. Gives what puts the last iteration in the
        place of k, and the exits as they are then."""
        thread, k = self._thread, self._k
        self._define(end)
        resolve = Resolution()
        leaves = resolve(any_of(all_of(state.path.since(self._top).control) for state in exits))
        last = self._last(leaves, len(exits)) if end else ZERO
        self._loop.last, thread.loops = last, thread.loops[:-1]
        in_last_iteration = substitution({k: last})

        def finally_(value: Term) -> Term:
            return in_last_iteration(resolve(value))

        def leaving(state: State) -> State:
            entry, way = self._entry, state.path.since(self._entry)
            control, known = tuple(map(finally_, way.control)), tuple(map(finally_, way.known))
            path = Path(entry.control + control, entry.known + known, entry.progress)
            path = path.knowing(finally_(state.path.progress))
            return State(path, {name: finally_(v) for name, v in state.variables.items()})

        if end is None:
            learn(self._runs, implies(self._runs, equal(k, 0)))
        else:
            went_round = implies(self._runs & (k > 0), self._previous(end.path.reached))
            learn(self._runs, Fact(went_round, Use.ON_RETRY))
            stays = all_of(end.path.since(self._top).control)
            for peak in self._peaks:  # a stride that doubles gets no further than its loop's test
                passed = substitution({k: constant(peak)})(stays)
                learn(self._runs, Fact(implies(self._runs & (k > peak), passed), Use.IF_NEEDED))
        return in_last_iteration, [leaving(state) for state in exits]

    def _previous(self, value: Term) -> Term:
        return substitution({self._k: maximum(self._k - 1, ZERO)})(value)

    def _last(self, leaves: Term, exits: int) -> Term:
        """The first iteration in which the thread leaves."""
        thread, k = self._thread, self._k
        if self._bounds and exits == 1 and self._bounds[2].is_constant:
            start, stop, step = self._bounds
            distance = stop - start if step.lo > 0 else start - stop
            return maximum(-divide(-distance, abs(step.lo) or 1)[0], ZERO)
        key = [value for value in self._inputs([leaves]) if value is not k]
        last = thread.names.unknown("last", Sort(0, k.hi), key, self._outer_context)
        started = equal(last, 0) | self._has_iteration(last - 1)
        learn(last, implies(self._entry.reached, started))
        is_last = implies(self._runs, (k <= last) & equal(equal(k, last), leaves))

        def bounds_iterations(runs: Term, others: Sequence[Term]) -> Iterator[Fact]:
            if any(other.detail is last.detail for other in others):
                yield Fact(substitution(context_of(runs))(is_last))

        relate(self._runs, bounds_iterations)
        return last

    def _inputs(self, values: Iterable[Term]) -> list[Term]:
        thread = self._thread
        varying = sum(variable.free for variable in thread.context)
        return [v for v in inputs(values, thread.lane) if is_pending(v) or v.free & varying]

    def _define(self, end: State | None) -> None:
        first, k = self._first, self._k
        left = {name: p for name, p in self._placeholders.items() if p.op == "unknown"}
        if end is None:
            for name, placeholder in left.items():
                placeholder.detail.definition = first[name]
            return
        sums: dict[Hashable, Term] = {}
        while True:
            resolve = Resolution()
            following = {name: resolve(end.variables[name]) for name in left}
            needs = {name: self._inputs([value]) for name, value in following.items()}
            closed = self._sequences(left, following, needs)
            for name in left.keys() - closed.keys():
                step = self._step(name, following[name], left)
                if step is ZERO or (step is not None and isinstance(name, Counter)):
                    closed[name] = first[name] if step is ZERO else first[name] + k * step
                elif step is not None:
                    sums[name] = step
                elif isinstance(name, Counter) and set(left.values()).isdisjoint(needs[name]):
                    closed[name] = choose(k > 0, self._previous(following[name]), first[name])
            if not closed:
                break
            for name, value in closed.items():
                left.pop(name).detail.definition = value
        for name, placeholder in left.items():
            key = self._key(name, left, needs)
            sort = Sort(0, UNBOUNDED) if _only_grows(name) else sort_of(placeholder)
            value = self._thread.names.unknown(
                placeholder.detail.name, sort, key, self._thread.context
            )
            placeholder.detail.definition = value
        self._describe(left, following, sums, end)

    def _step(self, name: Hashable, following: Term, left: dict[Hashable, Term]) -> Term | None:
        """What each iteration adds to the variable, but for wrapping, if it is always the same."""
        placeholder = left[name]
        if following is placeholder:
            return ZERO
        if isinstance(name, Var):
            if not is_integer(name.dtype):
                return None
            following = unwrapped(following, placeholder.hi - placeholder.lo + 1)
        step = following - placeholder
        changing = {self._k, *left.values()}
        return step if changing.isdisjoint(self._inputs([step])) else None

    def _sequences(
        self,
        left: dict[Hashable, Term],
        following: dict[Hashable, Term],
        needs: dict[Hashable, list[Term]],
    ) -> dict[Hashable, Term]:
        """Variables that start at constants and depend on one another alone, such as a stride that
        doubles or the number of a buffer, go through a short sequence and then repeat."""
        names = {placeholder: name for name, placeholder in left.items()}
        for name in left:
            family = [name]
            for member in family:
                family += [
                    names.get(v) for v in needs.get(member, ()) if names.get(v) not in family
                ]
            if not all(isinstance(n, Var) and self._first[n].is_constant for n in family):
                continue
            rows = [tuple(self._first[n] for n in family)]
            while len(rows) <= _LONGEST_SEQUENCE:
                now = {left[n]: value for n, value in zip(family, rows[-1], strict=True)}
                evaluate = Rewriting(1, now)
                row = tuple(evaluate(following[n]) for n in family)
                if not all(value.is_constant for value in row):
                    break
                if row in rows:
                    return self._tabulated(family, rows, rows.index(row))
                rows.append(row)
        return {}

    def _tabulated(
        self, family: Sequence[Hashable], rows: Sequence[Sequence[Term]], repeats_from: int
    ) -> dict[Hashable, Term]:
        k, period = self._k, len(rows) - repeats_from
        place = k
        if period > 1:
            place = choose(k < repeats_from, k, divide(k - repeats_from, period)[1] + repeats_from)
        numbers = [[value.lo for value in column] for column in zip(*rows, strict=True)]
        peaks = (column.index(max(column)) for column in numbers)
        self._peaks.update(peak for peak in peaks if MOST_ITERATIONS < peak < k.hi)
        columns = (table(place, column) for column in numbers)
        return {
            name: as_truth(column) if start.boolean else column
            for name, column, start in zip(family, columns, rows[0], strict=True)
        }

    def _key(
        self, name: Hashable, left: dict[Hashable, Term], needs: dict[Hashable, list[Term]]
    ) -> list[Term]:
        """By induction, a variable is a function of k and of what its recurrence reads."""
        names = {placeholder: name for name, placeholder in left.items()}
        family, key = [name], dict.fromkeys([self._k])
        for member in family:
            for value in (*self._inputs([Resolution()(self._first[member])]), *needs[member]):
                if value not in names:
                    key[value] = None
                elif names[value] not in family:
                    family.append(names[value])
        return list(key)

    def _describe(
        self,
        left: dict[Hashable, Term],
        following: dict[Hashable, Term],
        sums: dict[Hashable, Term],
        end: State,
    ) -> None:
        k, runs = self._k, self._runs
        more = self._has_iteration(k), self._has_iteration(k + 1)
        iteration = Iteration(k, runs, self._entry.reached, end.path.reached, *more)
        integers = []
        for name, placeholder in left.items():
            now, first, then = placeholder.detail.definition, self._first[name], following[name]
            learn(now, implies(runs & equal(k, 0), equal(now, first)))
            recurrence = partial(self._recurrence, now, then)
            learn(now, Fact(recurrence, Use.ON_RETRY))
            if _only_grows(name):
                learn(now, implies(runs, now >= first))
                relate(now, only_grows(iteration, now, then, 1, None))
            elif isinstance(name, Var) and is_integer(name.dtype):
                integers.append(Carried(now, first, then, placeholder, sums.get(name)))
        self._loop.strided = tuple(v.now for v in integers if v.step is not None)
        guess_invariants(self._thread, iteration, integers, self._bounds[:2])

    def _recurrence(self, now: Term, following: Term) -> Term:
        return implies(self._runs & (self._k > 0), equal(now, self._previous(following)))


def _only_grows(name: Hashable) -> bool:
    return isinstance(name, Counter) and name.only_grows
