"""Which accesses come before which, by release and acquire.

A vector clock a thread would be far too large. What a thread knows is instead one node of a graph:
a release adds a node for the releaser's past, and an acquire joins two nodes. The graph is searched
only when an access meets another that no sync has ordered.
"""

from __future__ import annotations

from heapq import heappop, heappush

import numpy as np

from .atomics import Queues
from .chunk import Values
from .clocks import Clocks, SyncSets
from .tables import Table

# A node's columns: two parents; when it was made; and, for a release, its thread in the grid and
# the last syncs of that thread's block and warp. Node 0 knows nothing.
_OLDER, _NEWER, _MADE, _THREAD, _BLOCK_SYNC, _WARP_SYNC = range(6)
_DIRECT_STEPS = 3
_KEPT_SEARCHES = 8


class Handoffs:
    def __init__(self, clocks: Clocks) -> None:
        self._clocks = clocks
        self._nodes = np.zeros((1024, 6), np.int64)
        self._count = 1
        self._lane_syncs: dict[int, Values] = {}
        self._searches: dict[int, _Search] = {}

    def begin(self) -> None:
        self._known = np.zeros(self._clocks.chunk.size, np.int64)

    def _add(self, older: Values, newer: Values, threads: Values | None = None) -> Values:
        first, self._count = self._count, self._count + len(older)
        if self._count > len(self._nodes):
            self._nodes = np.pad(self._nodes, ((0, self._count), (0, 0)))
        rows, clocks = self._nodes[first : self._count], self._clocks
        rows[:, _OLDER] = older
        rows[:, _NEWER] = newer
        rows[:, _MADE] = clocks.now
        rows[:, _THREAD] = -1
        if threads is not None:
            rows[:, _THREAD] = threads + clocks.chunk.first_thread
            rows[:, _BLOCK_SYNC] = clocks.block[threads // clocks.chunk.block_threads]
            rows[:, _WARP_SYNC] = clocks.warp[threads // clocks.chunk.width]
            if clocks.lane is not None:
                self._lane_syncs.update(enumerate(clocks.lane[threads], first))
        return np.arange(first, self._count)

    def _join(self, older: Values, newer: Values) -> Values:
        # A release that already holds the older node replaces it, which keeps chains short.
        holds_older = (self._nodes[newer, _OLDER : _NEWER + 1] == older[:, None]).any(axis=1)
        joined = np.where((older == 0) | holds_older, newer, older)
        fresh = (newer != 0) & (newer != joined) & (newer != self._nodes[joined, _NEWER])
        joined[fresh] = self._add(older[fresh], newer[fresh])
        return joined

    def acquire(self, threads: Values, published: Values) -> None:
        self._known[threads] = self._join(self._known[threads], published)

    def release(self, threads: Values) -> Values:
        """What these threads publish by a store, which starts a new release sequence."""
        return self._add(self._known[threads], np.zeros_like(threads), threads)

    def update(
        self, threads: Values, queues: Queues, published: Table, releasing: Values
    ) -> Values:
        """Read-modify-writes continue a release sequence. Gives what each finds published."""
        releasing, threads = releasing[queues.order], threads[queues.order]
        made = np.where(releasing, self._count - 1 + releasing.cumsum(), 0)
        places = np.arange(len(threads))
        latest = np.maximum.accumulate(np.where(releasing, places, -1))
        starts = queues.starts.repeat(queues.lengths)
        before = published[queues.elements].repeat(queues.lengths)
        after = np.where(latest >= starts, made[latest], before)
        found = np.where(places == starts, before, after[places - 1])
        self._add(self._known[threads[releasing]], found[releasing], threads[releasing])
        published[queues.elements] = after[queues.starts + queues.lengths - 1]
        return queues.unsort(found)

    @property
    def in_use(self) -> bool:
        """Whether any thread of the chunk has acquired anything."""
        return bool(self._known.any())

    def pool(self, sets: SyncSets) -> None:
        """The members of each set tell each other what they know."""
        known = self._known[sets.threads]
        rank = np.arange(len(known)) - sets.starts.repeat(sets.sizes)
        size = sets.sizes.repeat(sets.sizes)
        for step in range(int(sets.sizes.max() - 1).bit_length()):
            at = np.flatnonzero((rank % (2 << step) == 0) & (rank + (1 << step) < size))
            known[at] = self._join(known[at], known[at + (1 << step)])
        self._known[sets.threads] = known[sets.starts].repeat(sets.sizes)

    def not_direct(self, records: Values, threads: Values) -> Values:
        """The positions where the thread's last few acquires do not put the record before it."""
        nodes, chunk = self._known[threads], self._clocks.chunk
        at = np.arange(len(nodes))
        if not nodes.any():
            return at
        others = self._clocks.grid_threads(records)
        for _ in range(_DIRECT_STEPS):
            rows, other, record = self._nodes[nodes], others[at], records[at]
            found = np.zeros(len(at), bool)
            for size, column in (
                (1, _MADE),
                (chunk.width, _WARP_SYNC),
                (chunk.block_threads, _BLOCK_SYNC),
            ):
                found |= (rows[:, _THREAD] // size == other // size) & (record < rows[:, column])
            at, nodes = at[~found], rows[~found, _NEWER]
            if not nodes.any():
                break
        return at

    def unordered(self, records: Values, threads: Values) -> Values:
        """Positions, if there are any, where no chain puts the record before the thread."""
        known = self._known[threads]
        if not known.all():
            return np.flatnonzero(known == 0)
        at = self.not_direct(records, threads)  # nearly always, the last acquire did it
        others = self._clocks.grid_threads(records)

        def first_race(positions: Values) -> list[int]:
            for position in positions.tolist():
                search = self._search_from(int(known[position]))
                if not search.finds(int(others[position]), int(records[position])):
                    return [position]
            return []

        at = at[np.argsort(known[at], kind="stable")]
        first = first_race(at)
        return np.unique(first + first_race(at[::-1])) if first else at[:0]

    def _search_from(self, node: int) -> _Search:
        if node not in self._searches:
            if len(self._searches) == _KEPT_SEARCHES:
                del self._searches[next(iter(self._searches))]
            self._searches[node] = _Search(self, node)
        return self._searches[node]


class _Search:
    """A walk from one node to ever older ones, which goes on only as far as a question needs."""

    def __init__(self, graph: Handoffs, start: int) -> None:
        self._graph = graph
        chunk = graph._clocks.chunk
        self._width, self._block_threads = chunk.width, chunk.block_threads
        self._seen, self._heap = {0, start}, [-start]
        self._times: dict[tuple[int, int], int] = {}  # by a scope's size and number

    def _learn(self, size: int, thread: int, time: int) -> None:
        if time > self._times.get(key := (size, thread // size), 0):
            self._times[key] = time

    def finds(self, thread: int, record: int) -> bool:
        scopes = [(size, thread // size) for size in (1, self._width, self._block_threads)]
        while not any(record < self._times.get(scope, 0) for scope in scopes):
            if not self._heap or self._graph._nodes[-self._heap[0], _MADE] <= record:
                return False
            self._visit(-heappop(self._heap))
        return True

    def _visit(self, node: int) -> None:
        older, newer, made, thread, block_sync, warp_sync = self._graph._nodes[node].tolist()
        for parent in {older, newer} - self._seen:
            self._seen.add(parent)
            heappush(self._heap, -parent)
        if thread >= 0:
            self._learn(1, thread, made)
            self._learn(self._width, thread, warp_sync)
            self._learn(self._block_threads, thread, block_sync)
            if node in self._graph._lane_syncs:
                for lane, time in enumerate(self._graph._lane_syncs[node].tolist()):
                    self._learn(1, thread - thread % self._width + lane, time)
