"""The race detector: a few records an element, held against each new access.

Of each kind of access that no later one has replaced, it keeps those of the lowest and the highest
thread. Tiles, warps and blocks are runs of threads, so a sync that orders both of those orders all
between them. A Group's sync, or a release, can leave out a thread in between: for kernels that have
those, a log of limited length holds the accesses in between.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from ..._core.scalars import DType
from ..._ir.nodes import Op
from ..._ir.operations import OPS
from .chunk import Values
from .clocks import Clocks
from .handoffs import Handoffs
from .race_log import Log
from .tables import Table


class Use(StrEnum):
    READ = "reads"
    WRITE = "writes"
    ATOMIC_READ = "atomically reads"
    ATOMIC_WRITE = "atomically updates"

    @property
    def writes(self) -> bool:
        return self in (Use.WRITE, Use.ATOMIC_WRITE)


_CONFLICTS = {
    Use.READ: (Use.WRITE, Use.ATOMIC_WRITE),
    Use.WRITE: (Use.WRITE, Use.READ, Use.ATOMIC_WRITE, Use.ATOMIC_READ),
    Use.ATOMIC_READ: (Use.WRITE,),
    Use.ATOMIC_WRITE: (Use.WRITE, Use.READ),
}


def uses_of(op: Op) -> tuple[Use, ...]:
    row = OPS[op.name]
    if op.name == "atomic_cas":  # one that fails only reads
        return Use.ATOMIC_WRITE, Use.ATOMIC_READ
    if row.atomic:
        return (Use.ATOMIC_WRITE if row.writes else Use.ATOMIC_READ,)
    return (Use.WRITE if row.writes else Use.READ,)


def worth_recording(uses: set[Use]) -> frozenset[Use]:
    """Those of an array's uses that another of them can race with."""
    return frozenset(use for use in uses if not uses.isdisjoint(_CONFLICTS[use]))


class Access(NamedTuple):
    """One event's accesses of one kind, a thread each."""

    use: Use
    elements: Values
    threads: Values
    records: Values


class UnderWay(NamedTuple):
    """An asynchronous copy, at some point before its end."""

    closed: int  # the batches closed since it started, with its own
    wait: Op | None = None  # the point, if it is a wait that left the copy out


class Race(NamedTuple):
    position: int  # in the access
    record: int  # of the earlier access
    use: Use  # of the earlier access
    threads: int  # how many have such a race
    copy: UnderWay | None = None  # if the earlier access is a copy that has not ended
    distance: int = 0  # 1 for threads of different warps, 2 for those of different blocks
    # The earlier record and the later thread of the race that is farthest from a block's first
    # thread. As that thread usually hands data over, this one shows which sync a handoff lacks.
    outermost: tuple[int, int] | None = None
    rank: int = 0  # how far that is: the sum of the two threads' numbers in their blocks


class Shadow:
    """The records of one array."""

    def __init__(
        self,
        table: Callable[[DType], Table],
        shared: bool,
        uses: frozenset[Use],
        clocks: Clocks,
        handoffs: Handoffs | None,
        syncs_nest: bool,
    ) -> None:
        self.uses = uses
        self._table, self._shared = table, shared
        self._clocks, self._handoffs = clocks, handoffs
        # The second array appears only once two unordered threads use one element alike.
        self._slots: dict[Use, list[Table]] = {use: [] for use in uses}
        # A store whose bits were replaced: a later store is not excused by equalling the new bits.
        self._replaced: list[Table] = []
        self._logs = {} if syncs_nest else {use: Log(table) for use in uses}
        self._latest: dict[Use, int] = {}  # the time after each use's last event

    def _live(self, use: Use) -> list[Table]:
        """The slots of a use, or none if every block has synced since, as it often has."""
        settled = self._shared and self._latest.get(use, 0) <= self._clocks.all_synced
        return [] if settled else self._slots.get(use, [])

    def may_race_with_stores(self) -> bool:
        return bool(self._live(Use.WRITE))

    def _fitting(self, slots: list[Table], records: Values) -> list[Table]:
        if not slots:
            slots.append(self._table(records.dtype))
        elif slots[0].dtype != records.dtype:
            slots[:] = [slot.astype(records.dtype) for slot in slots]
        return slots

    def _races(self, earlier: Values, at: Values, use: Use, threads: Values) -> Iterator[Race]:
        """Of the positions that no sync orders, those that no release and acquire order either."""
        handoffs, chunk = self._handoffs, self._clocks.chunk
        if not len(at) or (handoffs and not len(handoffs.unordered(earlier[at], threads[at]))):
            return
        mine, others = threads[at] + chunk.first_thread, self._clocks.grid_threads(earlier[at])
        apart = [mine // size != others // size for size in (chunk.width, chunk.block_threads)]
        distances = np.sum(apart, axis=0)
        ranks = mine % chunk.block_threads + others % chunk.block_threads
        if handoffs:  # it may give only the first race and the last
            kept = np.lexsort((ranks, distances))
            kept = np.sort(kept[handoffs.unordered(earlier[at[kept]], threads[at[kept]])])
            at, mine, distances, ranks = at[kept], mine[kept], distances[kept], ranks[kept]
        # The farthest pair shows which scope has to sync.
        farthest, distance = at[distances.argmax()], int(distances.max())
        last = np.where(distances == distance, ranks, -1).argmax()
        outermost = int(earlier[at[last]]), int(mine[last])
        yield Race(
            int(farthest),
            int(earlier[farthest]),
            use,
            len(at),
            distance=distance,
            outermost=outermost,
            rank=int(ranks[last]),
        )

    def check(self, access: Access, changes: Values | None = None) -> Iterator[Race]:
        """An access's races with earlier events. For a store, `changes` tells where bits change."""
        _, elements, threads, _ = access
        for use in _CONFLICTS[access.use]:
            for slot in self._live(use):
                earlier = slot.take(elements)
                at = self._clocks.unordered(earlier, threads, self._shared)
                if changes is not None and use is Use.WRITE:
                    if len(at) and self._replaced:
                        replaced = self._replaced[0].take(elements)
                        hidden = self._clocks.unordered(replaced, threads, self._shared)
                        yield from self._races(replaced, hidden, use, threads)
                    at = at[changes[at]]
                yield from self._races(earlier, at, use, threads)
            if self._logs.get(use) and len(self._live(use)) > 1:
                yield from self._logged_races(use, access, changes if use is Use.WRITE else None)

    def _logged_races(self, use: Use, access: Access, changes: Values | None) -> Iterator[Race]:
        overwrites = access.use is Use.WRITE and use is not Use.WRITE
        earlier, places = self._logs[use].on(access.elements, overwrites)
        threads = access.threads[places]
        at = self._clocks.unordered(earlier, threads, self._shared)
        at = at if changes is None else at[changes[places[at]]]
        for race in self._races(earlier, at, use, threads):
            yield race._replace(position=int(places[race.position]))

    def replace_bits(self, access: Access, changes: Values) -> None:
        """Remember the stores whose bits this one is about to change."""
        for slot in self._live(Use.WRITE)[:1]:
            earlier = slot.take(access.elements)
            at = (changes & (earlier != 0)).nonzero()[0]
            if len(at):
                self._fitting(self._replaced, access.records)[0][access.elements[at]] = earlier[at]

    def note(self, access: Access) -> bool:
        """Record an access. True unless it is certain that its threads' elements all differ."""
        use, elements, threads, records = access
        settled, self._latest[use] = not self._live(use), self._clocks.now
        if settled:
            del self._slots[use][1:]
            if use in self._logs:
                self._logs[use].clear()
        slots = self._fitting(self._slots[use], records)
        if len(slots) == 1:
            if settled or not len(self._maybe_unordered(slots[0].take(elements), threads)):
                slots[0][elements] = records
                ascending = not np.count_nonzero(elements[1:] <= elements[:-1])  # the usual case
                if ascending or not np.count_nonzero(slots[0].take(elements) != records):
                    return False
            slots.append(slots[0].copy())
        log, ousted = use in self._logs, []
        for slot, lowest in zip(slots, (True, False), strict=True):
            earlier = slot.take(elements)
            at = self._maybe_unordered(earlier, threads)
            taken = np.ones(len(elements), bool)
            taken[at] = self._clocks.is_lower(earlier[at], threads[at]) != lowest
            direction = -1 if lowest else 1
            slot[elements[taken][::direction]] = records[taken][::direction]
            if log and len(at):
                displaced = at[slot.take(elements[at]) == records[at]]
                ousted.append((elements[displaced], earlier[displaced]))
        for places, kept in [*ousted, (elements, records)] if log else ():
            left_out = (slots[0].take(places) != kept) & (slots[1].take(places) != kept)
            self._logs[use].add(places[left_out], kept[left_out])
        return True

    def _maybe_unordered(self, earlier: Values, threads: Values) -> Values:
        at = self._clocks.unordered(earlier, threads, self._shared)
        if len(at) and self._handoffs:
            return at[self._handoffs.not_direct(earlier[at], threads[at])]
        return at

    def other_stores(self, access: Access) -> Iterator[Race]:
        """After a store was noted: those of other threads to its elements, in no order with it."""
        for slot in self._live(Use.WRITE):
            others = slot.take(access.elements)
            at = self._clocks.unordered(others, access.threads, self._shared)
            yield from self._races(others, at, Use.WRITE, access.threads)
