"""The recent accesses that a Shadow's two records an element have no room for."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._core.scalars import BOOL, DType
from .chunk import Values
from .tables import Table

LOGGED_ACCESSES = 2**16
_SHORT = 2**12  # a log of up to this length is quick to search


class Log:
    def __init__(self, table: Callable[[DType], Table]) -> None:
        self._table = table
        self._ever: Table | None = None  # whether each element has been logged
        self.clear()

    def clear(self) -> None:
        self._parts: list[tuple[Values, Values]] = []
        self._length = 0

    def __bool__(self) -> bool:
        return bool(self._length)

    def add(self, elements: Values, records: Values) -> None:
        if len(elements):
            if self._ever is None:
                self._ever = self._table(BOOL)
            self._ever[elements] = True
            self._parts.append((elements, records))
            self._length += len(elements)
            if self._length > 2 * LOGGED_ACCESSES:
                self._joined()

    def _joined(self) -> tuple[Values, Values]:
        elements, records = (
            np.concatenate(x)[-LOGGED_ACCESSES:] for x in zip(*self._parts, strict=True)
        )
        self._parts, self._length = [(elements, records)], len(elements)
        return elements, records

    def on(self, elements: Values, overwrites: bool) -> tuple[Values, Values]:
        """The logged records of these elements, and for each a position in `elements`.

        A store that `overwrites` them stands in for them afterwards, so a long log drops them.
        """
        assert self._ever is not None
        if not len(places := self._ever.take(elements).nonzero()[0]):
            return places, places
        logged, records = self._joined()
        places = places[np.argsort(elements[places], kind="stable")]
        first, end = (np.searchsorted(elements[places], logged, side) for side in ("left", "right"))
        counts = end - first
        if overwrites and len(logged) > _SHORT:
            self.clear()
            self.add(logged[counts == 0], records[counts == 0])
        if counts.sum() > 4 * LOGGED_ACCESSES:  # too many pairs: take the lowest and highest thread
            hit = counts > 0
            return np.tile(records[hit], 2), places[np.concatenate((first[hit], end[hit] - 1))]
        offsets = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        return records.repeat(counts), places[first.repeat(counts) + offsets]
