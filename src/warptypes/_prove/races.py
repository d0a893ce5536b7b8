"""Races: two accesses to one element, by two copies of the symbolic thread, that nothing orders."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import combinations_with_replacement, groupby
from itertools import product as cartesian
from typing import TypeAlias

from .._core.errors import Code
from .._core.scalars import I32, limits
from .._core.scopes import BLOCK, LANE
from .._ir.nodes import Array, Space
from .barriers import COMMITTED, COMPLETED, Barriers, Counter, in_program_order
from .events import Event
from .handoffs import Handoffs
from .locks import Locks
from .memory import Memory
from .solver import Deadline
from .terms import (
    FALSE,
    TRUE,
    Rewriting,
    Term,
    all_equal,
    all_of,
    any_of,
    as_number,
    equal,
    linear,
    substitution,
    unwrapped,
    within,
    wrap,
)
from .thread import Obligation, Path, Thread
from .unknowns import Sort

_Events: TypeAlias = tuple[Event, ...]
_WORTH_MERGING = 3  # accesses at constant distances, as from an unrolled loop
_MOST_CASES = 16**2
_ANY_NUMBER = Sort(-(2**80), 2**80)


def races(
    thread: Thread, barriers: Barriers, memory: Memory, deadline: Deadline
) -> Iterator[Obligation]:
    by_array: dict[Array, list[Event]] = defaultdict(list)
    for event in memory.events:
        by_array[event.array].append(event)
    handoffs = Handoffs(thread, barriers, memory)
    locks = Locks(thread, memory, handoffs)
    for array, events in by_array.items():
        on_array = _Races(thread, barriers, handoffs, locks, array)
        groups = _grouped(events, partial(_kind_and_time, exact=bool(memory.acquired)))
        for first, second in combinations_with_replacement(groups, 2):
            deadline.left()
            yield from on_array.between(first, second)


def _kind_and_time(event: Event, exact: bool) -> Hashable:
    """Accesses that agree in this are ordered alike, and go into one query."""
    moment = event.moment
    when = moment.position if exact or (COMMITTED in moment.counters and event.is_copy) else None
    return event.writes, event.atomic, when, moment.loops, *moment.counters.values()


def _grouped(events: Sequence[Event], key: Callable[[Event], Hashable]) -> list[_Events]:
    groups: dict[Hashable, list[Event]] = defaultdict(list)
    for event in events:
        groups[key(event)].append(event)
    return [tuple(group) for group in groups.values()]


def _pairs(these: _Events, those: _Events) -> Iterable[tuple[Event, Event]]:
    """None, if there are too many to try one by one."""
    if len(these) * len(those) > _MOST_CASES:
        return ()
    return combinations_with_replacement(these, 2) if these is those else cartesian(these, those)


def _line(event: Event) -> Hashable:
    return event.op.span[:2]


class _Races:
    def __init__(
        self, thread: Thread, barriers: Barriers, handoffs: Handoffs, locks: Locks, array: Array
    ) -> None:
        self._thread, self._barriers, self._locks = thread, barriers, locks
        self._handoffs, self._array = handoffs, array
        self._element = [
            thread.names.variable(f"element.{n}", _ANY_NUMBER) for n in range(array.rank)
        ]
        self._bits = thread.own_variable("bits", _ANY_NUMBER.hi, _ANY_NUMBER.lo)
        self._offset = thread.own_variable("offset", 2**31, -(2**31))
        self._mine = substitution({})
        self._theirs = thread.second(same_block=array.space is Space.SHARED)
        self._touch = cache(self._touches)

    def between(self, first: _Events, second: _Events) -> Iterator[Obligation]:
        a, b = first[0], second[0]
        if not (a.writes or b.writes) or (a.atomic and b.atomic):
            return
        if self._array.space is Space.SHARED and not (a.is_copy or b.is_copy):
            passed = [e.moment.counters.get(Counter("passed", BLOCK)) for e in (a, b)]
            if all(n is not None and n.is_constant for n in passed) and passed[0] is not passed[1]:
                return
        # In the whole group, a copy's order against another access is not one formula.
        whole = (a.is_copy and len(second) > 1) or (b.is_copy and len(first) > 1)
        together = [cache(partial(self._race, first, second, merged)) for merged in (True, False)]
        key = id if whole else _line
        lines = _grouped(first, key)
        other_lines = lines if first is second else _grouped(second, key)
        for n, these in enumerate(lines):
            for those in other_lines[n:] if first is second else other_lines:
                spans = these[0].op.span, those[0].op.span
                quick: list[Callable[[], Term]] = [] if whole else [*together]
                quick += [partial(self._race, these, those, merged) for merged in (True, False)]
                exact = partial(self._race, with_values=bool(a.stored and b.stored))
                cases = [partial(exact, (x,), (y,)) for x, y in _pairs(these, those)]
                violation = partial(exact, these, those)
                yield Obligation(Code.RACE, spans, violation, quick, self._array.name, cases)

    def _race(
        self, first: _Events, second: _Events, merged: bool = False, with_values: bool = False
    ) -> Term:
        """Two stores of equal bits are no race, but the values are seldom needed."""
        unordered = self._unordered(first[0], second[0])
        if unordered is FALSE:
            return FALSE
        shape = self._thread.launches.shape(self._array)
        race = all_of(
            [
                unordered,
                *(within(i, 0, n - 1) for i, n in zip(self._element, shape, strict=True)),
                self._touch(first, merged, with_values),
                self._theirs(self._touch(second, merged, with_values)),
                ~equal(self._bits, self._theirs(self._bits)) if with_values else TRUE,
            ]
        )
        return race & self._thread.comparisons(race)

    def _unordered(self, a: Event, b: Event) -> Term:
        mine, theirs, thread = self._mine, self._theirs, self._thread
        same_thread = thread.together(LANE, theirs)
        if not (a.is_copy or b.is_copy):
            conflict = ~same_thread & ~self._locks.orders(a, b, mine, theirs)
        elif a is b:
            iterations = [loop.iteration for loop in a.moment.loops]
            conflict = ~(same_thread & all_equal(iterations, map(theirs, iterations)))
        else:
            conflict = TRUE
        return conflict & ~self._precedes(a, b, mine, theirs) & ~self._precedes(b, a, theirs, mine)

    def _precedes(self, a: Event, b: Event, first: Rewriting, second: Rewriting) -> Term:
        """Whether `a` of the first thread is over before `b` of the second begins."""
        thread = self._thread
        same_thread = thread.together(LANE, self._theirs)
        if not a.is_copy:
            ordered = self._barriers.separates(a.moment, b.moment, first, second)
            if b.is_copy:
                return ordered | (same_thread & in_program_order(a.moment, b.moment, first, second))
            return ordered | self._handoffs.orders(a, b, first, second)
        batch = first(a.moment.counters[COMMITTED])
        ways = [same_thread & (second(b.moment.counters[COMPLETED]) > batch)]
        # The copier passed the same barriers, in the iterations that the other thread is in.
        copier = {part: first(part) for part in thread.ids}
        copier |= {loop.iteration: second(loop.iteration) for loop in b.moment.loops}
        for level in self._barriers.levels:
            published = substitution(copier)(b.moment.counters[Counter("published", level)])
            ways.append(thread.together(level, self._theirs) & (published > batch))
        return any_of(ways)

    def _touches(self, events: _Events, merged: bool, with_values: bool) -> Term:
        """That the thread makes one of these accesses, and it covers the element."""
        ways = []
        for event in self._merged(events) if merged else events:
            covers = all_equal(event.index[:-1], self._element[:-1])
            if event.index:
                offset = self._element[-1] - event.index[-1]
                covers &= (
                    equal(offset, 0) if event.length == 1 else within(offset, 0, event.length - 1)
                )
            for n, value in enumerate(event.stored if with_values else ()):
                there = all_equal(event.element(n), self._element)
                covers &= ~there | equal(self._bits, as_number(value))
            ways.append(event.path.reached & covers)
        common = [
            part for part in events[0].path.known if all(part in e.path.known for e in events)
        ]
        return all_of([*common, any_of(ways)])

    def _merged(self, events: _Events) -> Iterator[Event]:
        """Accesses at constant distances become one, with what their paths have in common."""
        lo, hi = limits(I32)

        def split(event: Event) -> tuple[Term, int] | None:
            if not event.index or event.index[-1].lo < lo or event.index[-1].hi > hi:
                return None
            index = unwrapped(event.index[-1], hi - lo + 1)
            offset = linear(index)[0]
            return (index - offset, offset) if abs(offset) <= hi else None

        def key(event: Event) -> Hashable:
            parts = split(event)
            return event if parts is None else (parts[0], event.length, *event.index[:-1])

        for alike in _grouped(events, key):
            parts = [part for event in alike if (part := split(event))]
            if len(parts) < _WORTH_MERGING:
                yield from alike
                continue
            offsets = sorted({offset for _, offset in parts})
            runs = [
                [n for _, n in run] for _, run in groupby(enumerate(offsets), lambda x: x[1] - x[0])
            ]
            among = within(self._offset, offsets[0], offsets[-1])
            among &= any_of(within(self._offset, run[0], run[-1]) for run in runs)
            first, paths = alike[0], [(*e.path.control, *e.path.known) for e in alike]
            shared = tuple(test for test in paths[0] if all(test in path for path in paths))
            start = wrap(parts[0][0] + self._offset, lo, hi)
            path = Path((*shared, among), progress=first.path.progress)
            yield replace(first, index=(*first.index[:-1], start), path=path)
