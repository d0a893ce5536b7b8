"""Finds an atomic that may read an element before the atomic store that first sets it.

Atomics do not race with each other, so the race detector lets such a pair pass, and only the
simulator's own order puts the store first.
"""

from __future__ import annotations

from .chunk import Values
from .clocks import Clocks
from .handoffs import Handoffs
from .tables import Table


class FirstStores:
    """Of an array that starts as garbage: each element's first store, if one thread made all."""

    def __init__(
        self, records: Table, shared: bool, clocks: Clocks, handoffs: Handoffs | None
    ) -> None:
        self._records, self._shared = records, shared
        self._clocks, self._handoffs = clocks, handoffs

    def note(self, elements: Values, records: Values, first: Values) -> None:
        """Atomic stores, of which those marked `first` meet an element that nothing has set."""
        self._records[elements[first]] = records[first]
        threads_of = self._clocks.grid_threads
        self.forget(elements[threads_of(self._records.take(elements)) != threads_of(records)])

    def forget(self, elements: Values) -> None:
        """Another store has set these too, and a reader may rely on that one."""
        self._records[elements] = 0

    def too_early(self, elements: Values, threads: Values) -> tuple[Values, Values]:
        """The positions of reads that nothing puts after the first store, and its records."""
        records = self._records.take(elements)
        at = self._clocks.unordered(records, threads, self._shared)
        if len(at) and self._handoffs:
            at = at[self._handoffs.unordered(records[at], threads[at])]
        return at, records[at]
