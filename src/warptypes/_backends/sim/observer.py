"""A window on a simulated run, for reports and pictures."""

from __future__ import annotations

from ..._ir.nodes import Op, Statement
from .chunk import Mask, Values
from .storage import Storage


class Observer:
    """Override what you need. Values are never changed in place, so they may be kept."""

    def statement(self, statement: Statement, mask: Mask, operands: list[Values]) -> None:
        """The threads of `mask` are about to run a statement of the expanded program."""

    def access(self, op: Op, storage: Storage, mask: Mask, elements: Values, run: int) -> None:
        """Each thread of `mask` is about to use `run` elements, all in bounds."""

    def warning(self, text: str) -> None:
        """A likely bug that is no fault, as a whole message. It comes once for each store."""
