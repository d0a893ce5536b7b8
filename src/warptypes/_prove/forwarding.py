"""Carries the value of a store to a load, as when one thread tells its block where to write."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from .._core.scopes import ScopeId
from .._ir.nodes import Array, Space
from .events import Event
from .terms import (
    FALSE,
    TRUE,
    Rewriting,
    Term,
    all_equal,
    all_of,
    any_of,
    constant,
    divide,
    equal,
    implies,
    linear,
    substitution,
    subterms,
)
from .thread import Thread
from .unknowns import Fact, Use

_MOST_KEPT = 16


@dataclass
class _Store:
    event: Event
    # For each level: whether this thread has passed a barrier of that level since.
    synced: dict[int, Term] = field(default_factory=dict)


class RecentStores:
    """The stores that no later write in the text can have replaced.

    A write that is earlier in the text, or later than the load, either is ordered that way too or
    is in a race, unless an acquire comes before the load. The caller rules that out.
    """

    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._stores: dict[Array, list[_Store]] = defaultdict(list)

    def forget(self, array: Array) -> None:
        self._stores.pop(array, None)

    def wrote(self, event: Event) -> None:
        stores = self._stores[event.array]
        stores[:] = [store for store in stores if _apart(store.event, event)]
        if event.stored:
            self.add(event)

    def add(self, store: Event) -> None:
        self._stores[store.array] = [*self._stores[store.array], _Store(store)][-_MOST_KEPT:]

    def synced(self, level: ScopeId) -> None:
        thread = self._thread
        for store in (store for stores in self._stores.values() for store in stores):
            if isinstance(level, int) and store.event.moment.loops == thread.loops:
                store.synced[level] = store.synced.get(level, FALSE) | all_of(thread.path.control)

    def facts(self, array: Array, index: Sequence[Term], value: Term) -> list[Fact]:
        """That `value`, which the thread reads here, is what a recent store put there."""
        reached = self._thread.path.reached

        def forwarded(store: _Store) -> Term:
            return all_of(
                implies(
                    reached & hit, writer(store.event.path.reached) & equal(value, writer(stored))
                )
                for hit, writer, stored in self._hits(store, index)
            )

        stores = (_Store(store.event, dict(store.synced)) for store in self._stores[array])
        return [Fact(partial(forwarded, store), Use.IF_NEEDED) for store in stores]

    def covers(self, array: Array, index: Sequence[Term]) -> Term:
        """Whether one of the stores has set the element before the thread gets here."""
        return any_of(
            hit for store in self._stores[array] for hit, _, _ in self._hits(store, index)
        )

    def _hits(self, store: _Store, index: Sequence[Term]) -> Iterator[tuple[Term, Rewriting, Term]]:
        """Whether a thread stored to the element earlier, that thread, and the value as its own."""
        thread, event = self._thread, store.event
        writers = [(substitution({}), TRUE)]
        if store.synced and event.array.space is not Space.LOCAL:
            writer = self._likely_writer(event, index)
            ordered = any_of(
                thread.together(n, writer) & since for n, since in store.synced.items()
            )
            writers.append((writer, ordered & (writer(thread.thread) < thread.program.threads)))
        for writer, ordered in writers:
            made = ordered & writer(all_of(event.path.control))
            for n, stored in enumerate(event.stored):
                yield made & all_equal(map(writer, event.element(n)), index), writer, stored

    def _likely_writer(self, store: Event, index: Sequence[Term]) -> Rewriting:
        """Guess the thread of this block that wrote the element. A wrong guess yields no fact."""
        thread = self._thread
        warp, lane, width = thread.warp, thread.lane, thread.program.width
        chosen = pinned(thread, store.path.control)
        for written, read in zip(store.index, index, strict=True):
            steps = {atom: n for n, atom in linear(written)[1] if atom is warp or atom is lane}
            free = [part for part in (warp, lane) if part in steps and part not in chosen]
            if not free:
                continue
            origin = substitution(chosen | dict.fromkeys(free, constant(0)))(written)
            step = steps[free[-1]]
            number = divide((read - origin) * (1 if step > 0 else -1), abs(step))[0]
            places = divide(number, width) if len(free) == 2 else (number,)
            chosen |= {v: divide(n, v.hi + 1)[1] for v, n in zip(free, places, strict=True)}
        return substitution(chosen)


def pinned(thread: Thread, control: Sequence[Term]) -> dict[Term, Term]:
    """The warp and the lane, where a test such as `thread == 0` leaves only one."""
    chosen: dict[Term, Term] = {}
    warp, lane = thread.warp, thread.lane
    for test in subterms([all_of(control)], children=lambda t: t.args if t.op == "and" else ()):
        if test.op != "is_zero":
            continue
        offset, parts = linear(test.args[0])
        steps = {atom: n for n, atom in parts}
        if len(steps) == 1 and (lane in steps or warp in steps):
            ((variable, _),) = steps.items()
            chosen[variable] = constant(min(max(-offset, 0), variable.hi))
        elif steps.keys() == {warp, lane} and steps[warp] == steps[lane] * thread.program.width:
            number = min(max(-offset * steps[lane], 0), thread.program.threads - 1)
            chosen[warp], chosen[lane] = map(constant, divmod(number, thread.program.width))
    return chosen


def threads_passing(thread: Thread, control: Sequence[Term]) -> int:
    """The most threads of one block that can pass these tests."""
    chosen = pinned(thread, control)
    free = math.prod(part.hi + 1 for part in (thread.warp, thread.lane) if part not in chosen)
    return min(free, thread.program.threads)


def _apart(a: Event, b: Event) -> bool:
    """Whether no two threads' accesses can meet, going by the intervals of the indices."""
    ends = zip(a.index, a.element(a.length - 1), b.index, b.element(b.length - 1), strict=True)
    return any(
        a_last.hi < b_first.lo or b_last.hi < a_first.lo
        for a_first, a_last, b_first, b_last in ends
    )
