"""Shortens a long picture by leaving out the middle iterations of its loops."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

_Row = TypeVar("_Row")

MAX_UNFOLDED_ROWS = 40
_KEPT_FIRST, _KEPT_LAST = 2, 1  # iterations


class Fold(NamedTuple):
    iterations: int

    def __str__(self) -> str:
        return f"{self.iterations:,} more iterations like those"


def folded(rows: Sequence[_Row], key: Callable[[_Row], Hashable]) -> list[_Row | Fold]:
    """Rows with equal keys count as repeats. Inner loops are folded first."""
    items: list[tuple[Hashable, _Row | Fold]] = [(key(row), row) for row in rows]
    period = 1
    while period * (_KEPT_FIRST + _KEPT_LAST + 2) <= len(items):
        keys, start, kept = [key for key, _ in items], 0, []
        while start < len(items):
            end = start + period
            while keys[end : end + period] == keys[start : start + period]:
                end += period
            hidden = (end - start) // period - _KEPT_FIRST - _KEPT_LAST
            if hidden < 2:
                kept.append(items[start])
                start += 1
            else:
                kept += items[start : start + _KEPT_FIRST * period]
                kept += [(Fold, Fold(hidden)), *items[end - _KEPT_LAST * period : end]]
                start = end
        items, period = kept, period + 1
    return [row for _, row in items]
