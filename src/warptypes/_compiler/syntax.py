"""Questions about Python's syntax tree."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeVar

_Tested = TypeVar("_Tested", ast.If, ast.While)


def parameters_of(spec: ast.arguments) -> Iterator[ast.arg]:
    yield from (*spec.posonlyargs, *spec.args, *spec.kwonlyargs)


def assigned_names(nodes: list[Any]) -> list[str]:
    """The names that these statements or expressions bind in their own scope."""
    found: dict[str, None] = {}
    stack = nodes[::-1]
    while stack:
        node = stack.pop()
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                found[node.id] = None
        elif isinstance(node, ast.FunctionDef):
            found[node.name] = None
        elif not isinstance(node, ast.Lambda | ast.comprehension):
            stack += reversed(list(ast.iter_child_nodes(node)))
    return list(found)


@lru_cache(maxsize=256)
def may_continue(loop: ast.For | ast.While) -> bool:
    return any(isinstance(node, ast.Continue) for node in ast.walk(loop))


def with_test_split(node: _Tested) -> _Tested:
    """`if a and (v := b):` as two tests, so that the body is seen to follow the assignment."""
    test = node.test
    if node.orelse or not (isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And)):
        return node
    if not any(isinstance(part, ast.NamedExpr) for part in ast.walk(test)):
        return node
    body = node.body
    for later in reversed(test.values[1:]):
        leave: list[ast.stmt] = [ast.copy_location(ast.Break(), later)]
        body = [ast.copy_location(ast.If(later, body, leave * isinstance(node, ast.While)), later)]
    return ast.copy_location(type(node)(test.values[0], body, []), node)
