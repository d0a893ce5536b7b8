"""Order by locks, and by counters that pass a turn from one thread to the next.

A thread opens a section by an acquire, and closes it by a release of the same element. A lock is
taken when a swap finds 0, and given back by storing 0. Turn t is taken by loading t, and passed on
by storing t + 1; no two threads may have the same turn. If every write to the element keeps to one
of these protocols, its sections form one chain, and so any two of them are ordered.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import combinations_with_replacement
from itertools import product as cartesian
from typing import NamedTuple

from .._core.scalars import is_integer
from .._ir.nodes import Space
from .._ir.operations import RELEASING
from .barriers import in_program_order
from .events import Event, may_meet
from .handoffs import Handoffs
from .memory import Memory, Polled, acquires
from .terms import (
    FALSE,
    ZERO,
    Term,
    Transform,
    all_equal,
    all_of,
    any_of,
    equal,
    implies,
    substitution,
    wrap,
)
from .thread import Thread
from .unknowns import TRUTH, Conjecture, Depth, Fact, learn


class _Section(NamedTuple):
    """`holder` turns a term of `take` into that of the thread which made it, at that time."""

    take: Polled
    holder: Transform
    is_open: Term


class Locks:
    def __init__(self, thread: Thread, memory: Memory, handoffs: Handoffs) -> None:
        self._thread, self._memory, self._handoffs = thread, memory, handoffs
        self._gives, self._is_kept = cache(self._releases_of), cache(self._protocol_holds)
        self._around = cache(self._sections_around)

    def orders(self, a: Event, b: Event, first: Transform, second: Transform) -> Term:
        """Whether the accesses are in two holders' sections. Like a handoff, it must be negated."""
        ways = []
        for one, other in cartesian(self._around(a, first), self._around(b, second)):
            take, rival = one.take.event, other.take.event
            if take.array is rival.array and take.writes == rival.writes:
                apart = self._two_threads(take, rival, one.holder, other.holder)
                if not take.writes:
                    apart &= ~equal(one.holder(one.take.value), other.holder(other.take.value))
                ways.append(one.is_open & other.is_open & apart & self._is_kept(one.take))
        return any_of(ways)

    def _releases_of(self, take: Polled) -> list[Event]:
        """Those that may close its sections. There are none if any write is of another form."""
        read, acquired = take.event, [polled.event.moment for polled in self._memory.acquired]
        if not is_integer(read.array.dtype) or (read.writes and not _takes_a_lock(read)):
            return []

        def sets_up(write: Event) -> bool:
            """A plain store ahead of all acquires comes before all atomics, or is in a race."""
            when = write.moment
            return bool(write.stored) and all(
                when.position < later.position and set(when.loops).isdisjoint(later.loops)
                for later in acquired
            )

        writes = [
            write
            for write in self._handoffs.writes_to(read)
            if may_meet(write.op, read.op) and not sets_up(write)
        ]
        gives = [write for write in writes if not (read.writes and _takes_a_lock(write))]
        return gives if all(map(_releases, gives)) and "dtype" not in read.op.attrs else []

    def _takes_before(self, event: Event, who: Transform) -> Iterator[_Section]:
        """The acquires that the event may rely on, and whether each came first and succeeded."""
        handoffs = self._handoffs
        for take in handoffs.acquires_before(event):
            read = take.event
            for holder in handoffs.readers(read, event, who) if self._gives(take) else ():
                taken = holder(read.path.reached) & handoffs.before(read, event, holder, who)
                if read.writes:
                    taken &= equal(holder(take.value), 0)
                kept_up = handoffs.kept_up(read, event, holder, who)
                yield _Section(take, holder, implies(kept_up, taken))

    def _later_gives(self, section: _Section) -> Iterator[tuple[Event, Transform, Term]]:
        """Each release by the holder at any time, and whether that is made after the acquire."""
        read, holder = section.take.event, section.holder
        for give in self._gives(section.take):
            sometime = self._handoffs.any_of_these([loop.iteration for loop in give.moment.loops])

            def giver(value: Term, sometime: Transform = sometime) -> Term:
                return holder(sometime(value))

            made = giver(give.path.reached) & self._same_element(give, read, giver, holder)
            yield give, giver, made & in_program_order(read.moment, give.moment, holder, giver)

    def _sections_around(self, access: Event, who: Transform) -> list[_Section]:
        found = []
        for section in self._takes_before(access, who):
            take, holder, is_open = section
            for give, giver, made in self._later_gives(section):
                is_open &= implies(made, self._handoffs.before(access, give, who, giver))
            for give in () if take.event.writes else self._gives(take):
                loops = (loop.iteration for loop in give.moment.loops)
                other = self._handoffs.any_of_these([*self._thread.ids, *loops])
                passes_on = equal(other(give.operands[-1]), holder(_given_back(take)))
                rivals = self._two_threads(give, take.event, other, holder)
                is_open &= ~(other(give.path.reached) & rivals & passes_on)
            if is_open is not FALSE:
                found.append(_Section(take, holder, is_open))
        return found

    def _protocol_holds(self, take: Polled) -> Term:
        """An unknown that is true if only a holder ever releases the element, and does so once."""
        thread, gives, me = self._thread, self._gives(take), substitution({})
        violations = [give.path.reached & ~self._is_by_holder(give, take) for give in gives]
        other = thread.second()
        for one, two in () if take.event.writes else combinations_with_replacement(gives, 2):
            both = one.path.reached & other(two.path.reached)
            both &= equal(one.operands[-1], other(two.operands[-1]))
            violations.append(both & self._two_threads(one, two, me, other))
        holds = thread.names.unknown("protocol", TRUTH, ())
        learn(holds, Fact(holds, given=Conjecture(violations, depth=Depth.THOROUGH)))
        return holds

    def _is_by_holder(self, give: Event, like: Polled) -> Term:
        ids, me, ways = self._thread.ids, substitution({}), []
        for section in self._takes_before(give, me):
            take, holder, is_open = section
            if take.event.array is give.array and take.event.writes == like.event.writes:
                is_open &= all_equal(ids, map(holder, ids))
                is_open &= self._same_element(give, take.event, me, holder)
                is_open &= equal(give.operands[-1], holder(_given_back(take)))
                ways.append(
                    is_open
                    & all_of(
                        ~(made & in_program_order(earlier.moment, give.moment, giver, me))
                        for earlier, giver, made in self._later_gives(section)
                    )
                )
        return any_of(ways)

    def _same_element(self, a: Event, b: Event, first: Transform, second: Transform) -> Term:
        home = self._thread.block_xyz if a.array.space is Space.SHARED else ()
        return all_equal(map(first, (*home, *a.index)), map(second, (*home, *b.index)))

    def _two_threads(self, a: Event, b: Event, first: Transform, second: Transform) -> Term:
        """Whether different threads make the two accesses, to one element."""
        ids = self._thread.ids
        differ = ~all_equal(map(first, ids), map(second, ids))
        return differ & self._same_element(a, b, first, second)


def _takes_a_lock(write: Event) -> bool:
    """Whether it leaves a number other than 0 there, and acquires."""
    op = write.op
    if op.name not in ("atomic_cas", "atomic_exchange") or "dtype" in op.attrs:
        return False
    *expected, new = write.operands
    return acquires(op) and equal(new, 0) is FALSE and all(n is ZERO for n in expected)


def _releases(write: Event) -> bool:
    op = write.op
    stores = op.name in ("atomic_store", "atomic_exchange") and "dtype" not in op.attrs
    return stores and op.attrs["order"] in RELEASING


def _given_back(take: Polled) -> Term:
    """What the holder must store to close the section."""
    return ZERO if take.event.writes else wrap(take.value + 1, take.value.lo, take.value.hi)
