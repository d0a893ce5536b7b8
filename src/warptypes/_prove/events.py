"""One access of the symbolic thread."""

from __future__ import annotations

from dataclasses import dataclass

from .._ir.accesses import accesses_of
from .._ir.nodes import Array, Const, Op
from .barriers import Moment
from .terms import Term
from .thread import Path


@dataclass(frozen=True, eq=False)
class Event:
    """`length` neighbours in the last dimension, from `index` on."""

    op: Op
    array: Array
    index: tuple[Term, ...]
    length: int
    writes: bool
    atomic: bool
    path: Path
    moment: Moment
    operands: tuple[Term, ...]  # those after the index

    @property
    def stored(self) -> tuple[Term, ...]:
        """The values of a plain store."""
        return self.operands if self.op.name in ("store", "store_vector") else ()

    @property
    def is_copy(self) -> bool:
        """Half of a `copy_async`, which lasts until its thread waits for it."""
        return self.op.name == "copy_async"

    def element(self, n: int) -> tuple[Term, ...]:
        return (*self.index[:-1], self.index[-1] + n) if n else self.index


def may_meet(a: Op, b: Op) -> bool:
    """Two accesses to one array are apart if their indices are different constants."""
    (first,), (second,) = accesses_of(a)[-1:], accesses_of(b)[-1:]
    return max(first.length, second.length) > 1 or not any(
        isinstance(i, Const) and isinstance(j, Const) and i.value.item() != j.value.item()
        for i, j in zip(first.index, second.index, strict=True)
    )
