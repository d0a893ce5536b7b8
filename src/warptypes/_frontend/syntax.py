"""Questions about Python's syntax tree."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

_Tested = TypeVar("_Tested", ast.If, ast.While)


@lru_cache(maxsize=1024)
def spelling(node: ast.expr) -> str:
    """Remembered, as an unrolled loop asks at each iteration."""
    return ast.unparse(node)


def parameters_of(spec: ast.arguments) -> Iterator[ast.arg]:
    yield from (*spec.posonlyargs, *spec.args, *spec.kwonlyargs)


def signature_of(spec: ast.arguments, evaluate: Callable[[ast.expr], Any]) -> inspect.Signature:
    """`evaluate` gives the value of each default."""
    kind = inspect.Parameter
    positional = [(arg, kind.POSITIONAL_ONLY) for arg in spec.posonlyargs]
    positional += [(arg, kind.POSITIONAL_OR_KEYWORD) for arg in spec.args]  # type: ignore[misc]
    defaults = [*[None] * (len(positional) - len(spec.defaults)), *spec.defaults]
    rows: list[tuple[ast.arg | None, Any, ast.expr | None]] = [
        *((arg, how, d) for (arg, how), d in zip(positional, defaults, strict=True)),
        (spec.vararg, kind.VAR_POSITIONAL, None),
        *(
            (arg, kind.KEYWORD_ONLY, d)
            for arg, d in zip(spec.kwonlyargs, spec.kw_defaults, strict=True)
        ),
        (spec.kwarg, kind.VAR_KEYWORD, None),
    ]
    return inspect.Signature(
        [
            kind(arg.arg, how, default=evaluate(d) if d else kind.empty)
            for arg, how, d in rows
            if arg
        ]
    )


class Effects(NamedTuple):
    assigned: list[str]  # the names bound in its own scope
    continues: bool
    exits: bool  # there is a `break` or `return`, perhaps of an inner loop


def _effects(nodes: list[Any]) -> Effects:
    found: dict[str, None] = {}
    continues, exits, stack = False, False, nodes[::-1]
    while stack:
        node = stack.pop()
        continues |= isinstance(node, ast.Continue)
        exits |= isinstance(node, ast.Break | ast.Return)
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                found[node.id] = None
        elif isinstance(node, ast.FunctionDef):
            found[node.name] = None
            stack += [node.args, *node.decorator_list]
        elif isinstance(node, ast.Lambda):
            stack.append(node.args)
        elif isinstance(node, ast.For | ast.While):
            found |= dict.fromkeys(effects_of_an_iteration(node).assigned)
            exits |= effects_of_an_iteration(node).exits
            stack += [*node.orelse[::-1], *([node.iter] if isinstance(node, ast.For) else [])]
        elif not isinstance(node, ast.comprehension):
            stack += reversed(list(ast.iter_child_nodes(node)))
    return Effects(list(found), continues, exits)


_ITERATIONS: WeakKeyDictionary[ast.AST, Effects] = WeakKeyDictionary()


def effects_of_an_iteration(loop: ast.For | ast.While) -> Effects:
    """Remembered, so that nested loops are not read once for each loop around them."""
    if loop not in _ITERATIONS:
        _ITERATIONS[loop] = _effects(
            [loop.target if isinstance(loop, ast.For) else loop.test, *loop.body]
        )
    return _ITERATIONS[loop]


def can_leave(loop: ast.For) -> bool:
    return effects_of_an_iteration(loop).exits


def assigned_names(nodes: list[Any]) -> list[str]:
    return _effects(nodes).assigned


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
