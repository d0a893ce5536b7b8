"""What the text of an answer shows, without running it."""

from __future__ import annotations

import ast
import inspect
from typing import Any

from .._frontend.helpers import Decorated


def is_untouched(kernel: Decorated) -> bool:
    """Whether it still holds the `...` that stands for the student's lines."""
    return any(
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Constant)
        and node.value.value is ...
        for node in ast.walk(kernel._source.tree)
    )


def methods_called(kernel: Decorated) -> set[str]:
    """The names that follow a dot, in the kernel and in the helpers that it names."""
    functions: list[Any] = [kernel]
    found: set[str] = set()
    for function in functions:
        nodes = ast.walk(function._source.tree)
        found.update(node.attr for node in nodes if isinstance(node, ast.Attribute))
        seen = inspect.getclosurevars(function._source.function)
        for value in (seen.globals | seen.nonlocals).values():  # type: ignore[operator]
            if isinstance(value, Decorated) and value not in functions:
                functions.append(value)
    return found


def parameter_names(kernel: Decorated) -> list[str]:
    """Without the Warp."""
    return list(kernel._source.signature.parameters)[1:]
