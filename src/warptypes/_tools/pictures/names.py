"""What the user calls a value."""

from __future__ import annotations

from ..._core.errors import Span
from ..._ir.nodes import Operand, Var


class Names:
    """A Var keeps its first name, but each helper that it is passed to has its own for it."""

    def __init__(self) -> None:
        self._given: dict[tuple[Operand, Span | None], str] = {}

    def give(self, operand: Operand, span: Span, name: str) -> None:
        """A parameter is named at the span of its call, and any other variable at its own."""
        own = span.snippet == name
        self._given[operand, span.caller if own else span] = name

    def of(self, operand: Operand, span: Span) -> str:
        """Empty if it has none."""
        if not isinstance(operand, Var):
            return ""
        return self._given.get((operand, span.caller), operand.name)
