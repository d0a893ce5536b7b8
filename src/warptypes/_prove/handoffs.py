"""Order by release and acquire: flags, and counters that tell a block that it came last.

It follows one handoff, with barriers on either side. Longer chains are in `locks.py`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product as cartesian

from .._core.scopes import LANE
from .._ir.nodes import Space
from .._ir.operations import RELEASING
from .barriers import Barriers, in_program_order
from .events import Event
from .forwarding import pinned
from .memory import Memory, Polled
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
    maximum,
    substitution,
)
from .thread import Thread
from .unknowns import sort_of

_MOST_ACQUIRES = 6  # the last ones before an access
_WRITES_ITS_OPERAND = ("atomic_store", "atomic_exchange", "atomic_cas", "store")


class Handoffs:
    def __init__(self, thread: Thread, barriers: Barriers, memory: Memory) -> None:
        self._thread, self._barriers, self._memory = thread, barriers, memory

    def orders(self, a: Event, b: Event, first: Transform, second: Transform) -> Term:
        """Whether `a` of the first thread comes before a release that `b` of the second acquired.

        It has variables of its own, and stands for "whatever they are", so it must be negated.
        """
        ways = []
        for polled in self.acquires_before(b):
            read = polled.event
            for reader in self.readers(read, b, second):
                acquired = reader(read.path.reached) & self.before(read, b, reader, second)
                told = self._by_flag(a, first, polled, reader)
                told |= self._by_count(a, first, read, reader)
                ways.append(implies(self.kept_up(read, b, reader, second), acquired & told))
        return any_of(ways)

    def acquires_before(self, b: Event) -> list[Polled]:
        earlier = [p for p in self._memory.acquired if p.event.moment.position < b.moment.position]
        return earlier[-_MOST_ACQUIRES:]

    def any_of_these(self, parts: Sequence[Term]) -> Transform:
        """Puts new variables in the place of some ids and iteration numbers."""
        names = self._thread.names
        return substitution({part: names.variable("any", sort_of(part)) for part in parts})

    def before(self, a: Event, b: Event, first: Transform, second: Transform) -> Term:
        ids = self._thread.instance(LANE)
        same_thread = all_equal(map(first, ids), map(second, ids))
        in_order = same_thread & in_program_order(a.moment, b.moment, first, second)
        return in_order | self._barriers.separates(a.moment, b.moment, first, second)

    def _doers(self, event: Event, beside: Transform) -> Iterator[Transform]:
        """This thread, and the one of its block that a test such as `thread == 0` leaves."""
        yield beside
        if chosen := pinned(self._thread, event.path.control):
            yield lambda value: beside(substitution(chosen)(value))

    def readers(self, read: Event, b: Event, second: Transform) -> Iterator[Transform]:
        """Likely times and threads of the acquire that `b` relies on. A wait sees what it waits
        for at the top of its last iteration, or at the bottom of the one before."""
        over = [loop for loop in read.moment.loops if loop not in b.moment.loops]
        for doer, back in cartesian(self._doers(read, second), (0, 1) if over else (0,)):

            def reader(value: Term, doer: Transform = doer, back: int = back) -> Term:
                for loop in reversed(over):
                    assert loop.last is not None
                    last = maximum(loop.last - back * (loop is over[-1]), ZERO)
                    value = substitution({loop.iteration: last})(value)
                return doer(value)

            yield reader

    def kept_up(self, read: Event, b: Event, reader: Transform, second: Transform) -> Term:
        """A truth: at each barrier on the way to `b`, the reader was there too."""
        exists = reader(self._thread.thread) < self._thread.program.threads
        return all_of(
            implies(
                second(path.reached)
                & exists
                & all_equal(map(reader, instance), map(second, instance)),
                reader(path.reached),
            )
            for moment, path, instance in self._barriers.passed
            if read.moment.position < moment.position < b.moment.position
            and moment.loops == b.moment.loops[: len(moment.loops)]
        )

    def writes_to(self, read: Event) -> list[Event]:
        return [e for e in self._memory.events if e.array is read.array and e.writes]

    def _by_flag(self, a: Event, first: Transform, polled: Polled, reader: Transform) -> Term:
        """Whether each write that could have given the value is a release that follows `a`."""
        thread, read, value = self._thread, polled.event, reader(polled.value)
        sources = [reader(polled.may_be_initial)]
        for write in self.writes_to(read):
            if write.length > 1 or "dtype" in write.op.attrs or "dtype" in read.op.attrs:
                return FALSE
            own = (*thread.ids, *(loop.iteration for loop in write.moment.loops))
            someone = {part: thread.names.variable("writer", sort_of(part)) for part in own}
            if read.array.space is Space.SHARED:
                someone |= {part: reader(part) for part in thread.block_xyz}
            writer = substitution(someone)
            source = writer(write.path.reached)
            source &= all_equal(map(writer, write.index), map(reader, read.index))
            if write.op.name in _WRITES_ITS_OPERAND:
                source &= equal(writer(write.operands[-1]), value)
            if write.op.attrs.get("order") in RELEASING:
                source &= ~self.before(a, write, first, writer)
            sources.append(source)
        return ~any_of(sources)

    def _by_count(self, a: Event, first: Transform, read: Event, reader: Transform) -> Term:
        """Whether the counter shows that all have added to it, one of them after `a`."""
        thread, ways = self._thread, []
        is_complete, additions = self._memory.tickets.completion(read)
        home = thread.block_xyz if read.array.space is Space.SHARED else ()
        for addition in additions:
            if addition.op.attrs["order"] in RELEASING:
                for adder in self._doers(addition, first):
                    adds = adder(all_of(addition.path.control))
                    adds &= adder(thread.thread) < thread.program.threads
                    adds &= all_equal(map(adder, addition.index), map(reader, read.index))
                    adds &= all_equal(map(adder, home), map(reader, home))
                    follows = self.before(a, addition, first, adder)
                    ways.append(adds & implies(adder(addition.path.reached), follows))
        return reader(is_complete) & any_of(ways)
