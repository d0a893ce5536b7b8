"""Rewrites Python from outside kernels, so that the front end gives it Python's meaning."""

from __future__ import annotations

import ast
import copy
from typing import Any, TypeVar

from ..._frontend.constants import fingerprint
from ..._frontend.helpers import Closure
from ..._frontend.lists import KernelList
from ..._lang.values import AnyValue
from ..samples import unchecked
from .library import stand_in

_Node = TypeVar("_Node", bound=ast.AST)
_CONSTRUCTORS = "__init__", "__post_init__"
_TESTING = ast.If, ast.IfExp, ast.While, ast.Assert
_REWRITTEN = *_TESTING, ast.BoolOp, ast.DictComp, ast.SetComp, ast.FunctionDef
_YIELDED = "the items yielded"


def desugared(node: _Node) -> _Node:
    """For an undecorated function, or an expression outside any function."""
    if not any(isinstance(part, _REWRITTEN) for part in ast.walk(node)):
        return node
    rewriter, node = _Desugar(getattr(node, "name", "") in _CONSTRUCTORS), copy.deepcopy(node)
    rewrite = rewriter.generic_visit if isinstance(node, ast.FunctionDef) else rewriter.visit
    rewritten: Any = rewrite(node)
    if rewriter.yields:
        start = ast.Assign([ast.Name(_YIELDED, ast.Store())], ast.List([], ast.Load()))
        rewritten.body = [start, *rewritten.body, ast.Return(None)]
        for part in ast.walk(rewritten):
            if isinstance(part, ast.Return):
                part.value = ast.Name(_YIELDED, ast.Load())
    return ast.fix_missing_locations(rewritten)  # type: ignore[no-any-return]


def is_generator(rewritten: ast.FunctionDef) -> bool:
    """Whether `desugared` has made it give a list in place of an iterator."""
    first = rewritten.body[0]
    return isinstance(first, ast.Assign) and getattr(first.targets[0], "id", "") == _YIELDED


def _tested(value: Any) -> Any:
    """Python's own test, which refuses a run-time value where the front end would branch."""
    if isinstance(value, AnyValue):
        bool(value)
    return value


def _as_python(closure: Closure) -> Any:
    """An inner `def` is no helper until `wt.device` makes it one."""
    assert isinstance(closure.node, ast.FunctionDef)

    def function(*args: Any, **kwargs: Any) -> Any:
        return closure(*args, **kwargs)

    function.as_helper = closure  # type: ignore[attr-defined]
    return stand_in(function, closure.node.name, "__main__")


def _set_field(owner: Any, name: str, value: Any) -> None:
    if not hasattr(type(owner), "stands_for"):
        raise unchecked(f"`{name}` is not set while checking")
    value = list(value) if isinstance(value, KernelList) else value
    # The front end makes the call twice, to see that the second changes nothing.
    if type(value) is not list or fingerprint(vars(owner).get(name)) != fingerprint(value):
        object.__setattr__(owner, name, value)


def _call(function: Any, args: list[ast.expr], place: ast.AST) -> ast.Call:
    return ast.copy_location(ast.Call(ast.Constant(function), args, []), place)


class _Desugar(ast.NodeTransformer):
    def __init__(self, is_constructor: bool) -> None:
        self._is_constructor, self.yields = is_constructor, False

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.FunctionDef):  # which may be a helper, so its body stays
            as_python: Any = stand_in(_as_python, "_as_python", __name__)
            node.decorator_list.append(ast.copy_location(ast.Constant(as_python), node))
            return node
        node = super().visit(node)
        tested = stand_in(_tested, "_tested", __name__)
        if isinstance(node, _TESTING) and not isinstance(node.test, ast.Constant):
            node.test = _call(tested, [node.test], node.test)
        elif isinstance(node, ast.BoolOp):
            node.values[:-1] = [_call(tested, [value], value) for value in node.values[:-1]]
        return node

    def visit_Try(self, node: ast.Try) -> list[ast.stmt]:
        """Right as long as nothing is raised. If something is, the whole call is given up."""
        self.generic_visit(node)
        return [*node.body, *node.orelse, *node.finalbody]

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        """A generator gives a list of all its items."""
        self.generic_visit(node)
        if isinstance(node.value, ast.Yield | ast.YieldFrom) and node.value.value:
            name = "append" if isinstance(node.value, ast.Yield) else "extend"
            method = ast.Attribute(ast.Name(_YIELDED, ast.Load()), name, ast.Load())
            node.value, self.yields = ast.Call(method, [node.value.value], []), True
        return node

    def visit_DictComp(self, node: ast.DictComp) -> ast.AST:
        if node.value is None:
            raise unchecked("`**` in a comprehension is not followed")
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
