"""One access of the symbolic thread."""

from __future__ import annotations

from dataclasses import dataclass

from .._ir.nodes import Array, Op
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
