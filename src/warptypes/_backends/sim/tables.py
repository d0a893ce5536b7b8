"""One value for each element of an array, in memory that grows with the elements that are set."""

from __future__ import annotations

from copy import deepcopy
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .chunk import Values

SMALL = 2**20  # up to this many elements, paging saves nothing worth its time
DENSE_SHARE = 16  # once one element in this many is touched, a whole array is the better form
_PAGE_BITS = 6
_PAGE = 1 << _PAGE_BITS


class Paged:
    """Stands in for a flat array. A page gets its memory when it is first written."""

    def __init__(self, size: int, dtype: DTypeLike, fill: int) -> None:
        self.size, self.dtype, self._fill = size, np.dtype(dtype), fill
        self._cells = np.full(_PAGE, fill, dtype)  # every unwritten page maps to this first one
        self._starts: Table | None = table((size >> _PAGE_BITS) + 1, np.int64)  # None once dense
        self._pages: list[Values] = []  # their numbers, in the order of their cells
        self._used = _PAGE

    def _places(self, elements: Values) -> Values:
        if self._starts is None:
            return elements
        places: Values = self._starts.take(elements >> _PAGE_BITS) + (elements & _PAGE - 1)
        return places

    def take(self, elements: Values) -> Values:
        taken: Values = self._cells.take(self._places(elements))
        return taken

    __getitem__ = take

    def __setitem__(self, elements: Values, values: Any) -> None:
        places = self._places(elements)
        if self._starts is not None and (fresh := places < _PAGE).any():
            self._add_pages(np.unique(elements[fresh] >> _PAGE_BITS))
            places = self._places(elements)
        self._cells[places] = values

    def _add_pages(self, pages: Values) -> None:
        assert self._starts is not None
        first, self._used = self._used, self._used + len(pages) * _PAGE
        if self._used * DENSE_SHARE > self.size:
            dense = np.full(((self.size >> _PAGE_BITS) + 1, _PAGE), self._fill, self.dtype)
            dense[self._numbers()] = self._cells[_PAGE:first].reshape(-1, _PAGE)
            self._cells, self._starts, self._pages = dense.reshape(-1), None, []
            return
        if self._used > len(self._cells):
            self._cells = np.append(self._cells, np.full(self._used, self._fill, self.dtype))
        self._starts[pages] = np.arange(first, self._used, _PAGE)
        self._pages.append(pages)

    def _numbers(self) -> Values:
        return np.concatenate([np.zeros(0, np.int64), *self._pages])

    def copy(self) -> Paged:
        return deepcopy(self)

    def astype(self, dtype: DTypeLike) -> Paged:
        converted = self.copy()
        converted.dtype, converted._cells = np.dtype(dtype), self._cells.astype(dtype)
        return converted

    def untouched(self) -> tuple[int, int]:
        """How many elements still hold the fill value, and the first that does."""
        if self._starts is None:
            return untouched(self._cells[: self.size], self._fill)
        cells = np.flatnonzero(self._cells[_PAGE : self._used] != self._fill)
        changed = np.sort(self._numbers()[cells >> _PAGE_BITS] * _PAGE + (cells & _PAGE - 1))
        return self.size - len(changed), int(np.count_nonzero(changed == np.arange(len(changed))))


Table: TypeAlias = Values | Paged


def table(size: int, dtype: DTypeLike, fill: int = 0, paged: bool = True) -> Table:
    if paged and size > SMALL:
        return Paged(size, dtype, fill)
    return np.full(size, fill, dtype) if fill else np.zeros(size, dtype)


def untouched(values: Table, fill: int) -> tuple[int, int]:
    """How many elements still hold the fill value, and the first that does."""
    if isinstance(values, Paged):
        return values.untouched()
    same = values == fill
    count = int(np.count_nonzero(same))
    return count, int(same.argmax()) if count else 0


def is_large(size: int, threads: int) -> bool:
    """Whether a launch of that many threads may well leave most of an array alone."""
    return size > max(SMALL, DENSE_SHARE * threads)
