"""Finds the arguments that a kernel is given by the launches in its own file."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .scopes import Scope, Text

_CONFIGURING = "using", "forall"


def arguments_for(kernel: Text, parameter: str) -> Iterator[tuple[ast.expr, Scope]]:
    """Each with the scope that it is written in. The default counts as one."""
    parameters = kernel.signature.parameters
    position, default = list(parameters).index(parameter) - 1, parameters[parameter].default
    if isinstance(default, ast.expr):
        yield default, kernel.scope
    for call in ast.walk(kernel.scope.node):
        if isinstance(call, ast.Call) and (args := _launched(call, kernel.tree.name)) is not None:
            found = [keyword.value for keyword in call.keywords if keyword.arg == parameter]
            if not any(isinstance(arg, ast.Starred) for arg in args[: position + 1]):
                found += args[position : position + 1]
            yield from ((arg, kernel.scope.around(call.lineno)) for arg in found)


def _launched(call: ast.Call, name: str) -> list[ast.expr] | None:
    """The positional arguments, for `k[b, t](...)`, `k[b, t].source(...)` or `f(k[b, t], ...)`."""
    function = call.func
    if isinstance(function, ast.Attribute) and function.attr not in _CONFIGURING:
        function = function.value
    if _is_launch(function, name):
        return call.args
    return call.args[1:] if call.args and _is_launch(call.args[0], name) else None


def _is_launch(node: ast.expr, name: str) -> bool:
    match node:
        case ast.Subscript(inner) | ast.Call(ast.Attribute(inner, "forall" | "using")):
            return getattr(inner, "id", "") == name or _is_launch(inner, name)
    return False
