"""What an argument held before the launch, so that a fault can leave it as it was."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .chunk import Values
from .tables import DENSE_SHARE, table

_NONE = np.zeros(0, bool)


class Backup:
    """A copy of the array or, while few elements of a large one are written, of those alone."""

    def __init__(self, data: Values, large: bool) -> None:
        self._data = data
        self._whole = None if large else data.copy()
        self._saved = table(data.size, bool) if large else _NONE
        self._parts: list[tuple[Values, Values]] = []
        self._count = 0

    def save(self, elements: Values) -> None:
        """These elements are about to be written."""
        if self._whole is not None or not len(fresh := elements[~self._saved.take(elements)]):
            return
        self._parts.append((fresh, self._data[np.unravel_index(fresh, self._data.shape)]))
        self._saved[fresh] = True
        self._count += len(fresh)
        if self._count * DENSE_SHARE > self._data.size:
            self._whole = self._undone(self._data.copy())
            self._parts = []

    def _undone(self, data: Values) -> Values:
        for elements, values in self._parts:
            data[np.unravel_index(elements, data.shape)] = values
        return data

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """Inside, the array is as it was before the launch. Afterwards it has its results back."""
        data = self._data
        at: Any = Ellipsis
        if self._whole is None:
            written = [np.zeros(0, np.int64), *(elements for elements, _ in self._parts)]
            at = np.unravel_index(np.concatenate(written), data.shape)
        results = data[at].copy()
        self.restore()
        yield
        data[at] = results

    def restore(self) -> None:
        if self._whole is None:
            self._undone(self._data)
        else:
            self._data[...] = self._whole
