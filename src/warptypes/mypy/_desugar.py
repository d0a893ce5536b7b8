"""Rewrites Python that is common outside kernels as Python that the front end has."""

from __future__ import annotations

import ast
import copy
from typing import Any, TypeVar

from .._check.samples import unchecked
from ._library import stand_in

_Node = TypeVar("_Node", bound=ast.AST)
_CONSTRUCTORS = "__init__", "__post_init__"


def desugared(node: _Node) -> _Node:
    is_constructor = getattr(node, "name", "") in _CONSTRUCTORS
    if is_constructor or any(isinstance(n, ast.DictComp | ast.SetComp) for n in ast.walk(node)):
        node = ast.fix_missing_locations(_Desugar(is_constructor).visit(copy.deepcopy(node)))
    return node


def _set_field(owner: Any, name: str, value: Any) -> None:
    if not hasattr(type(owner), "stands_for"):
        raise unchecked(f"`{name}` is not set while checking")
    object.__setattr__(owner, name, value)


def _call(function: Any, args: list[ast.expr], place: ast.AST) -> ast.Call:
    return ast.copy_location(ast.Call(ast.Constant(function), args, []), place)


class _Desugar(ast.NodeTransformer):
    def __init__(self, is_constructor: bool) -> None:
        self._is_constructor = is_constructor

    def visit_DictComp(self, node: ast.DictComp) -> ast.AST:
        pairs = ast.ListComp(ast.Tuple([node.key, node.value], ast.Load()), node.generators)
        return self.generic_visit(_call(dict, [pairs], node))

    def visit_SetComp(self, node: ast.SetComp) -> ast.AST:
        return self.generic_visit(_call(frozenset, [ast.ListComp(node.elt, node.generators)], node))

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign) -> ast.AST:
        self.generic_visit(node)
        match node.targets if isinstance(node, ast.Assign) else [node.target]:
            case [ast.Attribute(ast.Name("self") as owner, name)] if node.value:
                if self._is_constructor:
                    setter = stand_in(_set_field, "_set_field", __name__)
                    call = _call(setter, [owner, ast.Constant(name), node.value], node)
                    return ast.copy_location(ast.Expr(call), node)
        return node

    visit_AnnAssign = visit_Assign
