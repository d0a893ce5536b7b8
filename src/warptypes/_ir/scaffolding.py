"""Marks the statements that only the simulator runs, which no report or picture shows."""

from __future__ import annotations

from .._core.errors import Span
from .nodes import Statement


class Scaffolding(Span):
    """The span of such a statement. Passes keep spans, so what it is expanded to has it too."""

    __slots__ = ()


def is_scaffolding(statement: Statement) -> bool:
    return isinstance(statement.span, Scaffolding)
