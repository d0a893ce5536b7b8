"""The walker's only ways out to the user's objects."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from .._core.errors import CompileError, Span
from .source import Source


class Environment(ABC):
    """Supplies what a kernel's text names: a running program's objects, or a type checker's.

    Operators, subscripts, truth tests and iteration use Python's protocols, but only on literals
    and on what these methods gave.
    """

    # A statement that fails goes to `report`, and lowering carries on after it, if fewer calls
    # than this are being inlined. So 1 recovers in the kernel alone.
    recovery_depth = 0

    @abstractmethod
    def lookup(self, source: Source, name: str) -> Any:
        """A closure variable, global or builtin of `source`. Raises KeyError if there is none."""

    @abstractmethod
    def attribute(self, owner: Any, name: str) -> Any:
        """`owner.name`, for an owner that is not the kernel's own. Raises AttributeError."""

    @abstractmethod
    def call(self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Run a function at compile time. Helpers and methods of kernel values do not come here."""

    @abstractmethod
    def annotation(self, source: Source, text: str, local_names: Mapping[str, Any]) -> Any:
        """The `typing` object that an annotation in `source` stands for.

        Raises NameError, AttributeError, TypeError or SyntaxError if it cannot be read.
        """

    def visit(self, span: Span) -> None:  # noqa: B027
        """Lowering has got to this piece of text."""

    def report(self, error: CompileError) -> None:
        """Take an error that lowering has recovered from."""
        raise error
