"""Reads annotations without `eval`."""

from __future__ import annotations

import ast
import types
from collections.abc import Callable
from typing import Any

from ..._core.errors import CompileError
from ..._frontend.live import OUR_TYPE_NAMES


def read_annotation(
    node: ast.expr, named: Callable[[str], Any], attribute: Callable[[Any, str], Any]
) -> Any:
    """The `typing` object, with Any for each part that cannot be followed."""

    def part(node: ast.expr) -> Any:
        try:
            found = read(node)
        except (CompileError, KeyError, AttributeError, TypeError):
            return OUR_TYPE_NAMES.get(getattr(node, "id", ""), Any)
        # A function here stands for a class that is not on the allow-list.
        return Any if isinstance(found, types.FunctionType) else found

    def read(node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return named(name)
            case ast.Attribute(owner, name):
                return attribute(read(owner), name)
            case ast.Subscript(generic, index):
                return read(generic)[part(index)]
            case ast.BinOp(left, ast.BitOr(), right):
                return part(left) | part(right)
            case ast.Tuple(items):
                return tuple(map(part, items))
            case ast.List(items):
                return list(map(part, items))
            case ast.Constant() | ast.UnaryOp(operand=ast.Constant()):
                return ast.literal_eval(node)
        return Any

    return part(node)
