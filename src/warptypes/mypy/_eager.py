"""Checks outside kernels: conditions that vary, and numbers out of range."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mypy import nodes
from mypy.checker import TypeChecker
from mypy.server.subexpr import get_subexpressions
from mypy.types import Type

from .._core.errors import WarpError
from .._core.lanes import LaneId, Role, WarpId
from .._lang.warp import Warp
from .._runtime.kernel import device, kernel
from ._declared import fullname, kind_of
from ._messages import fail

DECORATORS = {fullname(kernel): "kernel", fullname(device): "device"}
# Each raises ValueError for a number out of range.
RANGED: dict[str, Callable[..., Any]] = {
    fullname(maker): maker
    for maker in (
        *(Warp, LaneId, WarpId, Role, Role.lanes, Role.lane, Role.from_mask),
        *(Role.even, Role.odd, Role.low_half, Role.high_half),
    )
}

_BLOCKS = ("body", "else_body", "finally_body", "handlers", "bodies", "defs")
_CONDITIONS = {
    "PerLane": (
        "warp-uniform",
        "this value may differ between lanes, so outside a kernel it is neither true nor false",
        "use `warp.any(p)`, `warp.all(p)`, `wt.where(p, a, b)` or `a.equals(b)`; "
        "in a function that kernels call, add `@wt.device`",
    ),
    "SingleLane": (
        "warp-single-lane",
        "a SingleLane exists in one lane alone, so it cannot be a condition",
        "call `.broadcast()` on it to hand it to every lane",
    ),
}


def literal(node: nodes.Expression) -> Any:
    """A number or string that is written out, or is `Final`; else None."""
    if isinstance(node, nodes.IntExpr | nodes.FloatExpr | nodes.StrExpr):
        return node.value
    if isinstance(node, nodes.UnaryExpr) and node.op == "-":
        number = literal(node.expr)
        return -number if isinstance(number, int | float) else None
    return getattr(getattr(node, "node", None), "final_value", None)


def check_range(checker: TypeChecker, name: str, call: nodes.CallExpr) -> None:
    """Of `LaneId(64)` and its like."""
    given = list(zip(call.arg_names, map(literal, call.args), strict=True))
    if any(value is None for _, value in given):
        return
    try:
        args = [value for keyword, value in given if not keyword]
        RANGED[name](*args, **{keyword: value for keyword, value in given if keyword})
    except WarpError as error:
        fail(checker, error.code, call, error._cause, error._fix)
    except ValueError as error:
        fail(
            checker,
            "warp-range",
            call,
            str(error),
            "keep it in range; `warp.width` gives the width",
        )
    except TypeError:  # mypy has words for these
        pass


def _is_decorator(node: nodes.Expression) -> bool:
    return getattr(node, "fullname", "") in DECORATORS


def host_statements(
    body: list[nodes.Statement], skipped: Sequence[object] = ()
) -> Iterator[nodes.Statement]:
    """These and all inside them, but for kernels and helpers."""
    for node in body:
        if isinstance(node, nodes.Decorator):
            if any(map(_is_decorator, node.decorators)):
                continue
            node = node.func
        if node not in skipped:
            yield node
            for block in _parts(node, _BLOCKS):
                if isinstance(block, nodes.Block):
                    yield from host_statements(block.body, skipped)


def _with_expressions(statements: list[nodes.Statement]) -> list[nodes.Node]:
    parts = (part for statement in statements for part in _parts(statement, ("expr", "rvalue")))
    roots = (part for part in parts if isinstance(part, nodes.Expression))
    return [*statements, *(node for root in roots for node in get_subexpressions(root))]


def _parts(node: nodes.Node, names: tuple[str, ...]) -> Iterator[object]:
    for name in names:
        found = getattr(node, name, None)
        yield from found if isinstance(found, list) else [found]


def _tested(node: nodes.Node) -> list[nodes.Expression]:
    """The operands of which Python takes the truth."""
    if isinstance(node, nodes.IfStmt):
        return node.expr
    if isinstance(node, nodes.WhileStmt | nodes.AssertStmt):
        return [node.expr]
    if isinstance(node, nodes.ConditionalExpr):
        return [node.cond]
    if isinstance(node, nodes.UnaryExpr) and node.op == "not":
        return [node.expr]
    if isinstance(node, nodes.OpExpr) and node.op in ("and", "or"):
        return [node.left]
    if isinstance(node, nodes.ComparisonExpr) and len(node.operators) > 1:
        return [node]
    if isinstance(node, nodes.GeneratorExpr):
        return [test for tests in node.condlists for test in tests]
    if isinstance(node, nodes.CallExpr) and getattr(node.callee, "fullname", "") == "builtins.bool":
        return node.args
    return []


class Conditions:
    """The conditions of one module, outside its kernels and helpers.

    mypy has no hook for a condition, so each is found from the call or operator that makes it.
    """

    def __init__(self, module: nodes.MypyFile) -> None:
        statements = list(host_statements(module.defs))
        holders = _with_expressions(statements)
        calls = (node for node in holders if isinstance(node, nodes.CallExpr) and node.args)
        if made := [getattr(c.args[0], "node", None) for c in calls if _is_decorator(c.callee)]:
            statements = list(host_statements(module.defs, made))  # as by `wt.kernel(function)`
            holders = _with_expressions(statements)
        assignments = [s for s in statements if isinstance(s, nodes.AssignmentStmt)]
        targets = [(getattr(s.lvalues[0], "node", None), s.rvalue) for s in assignments]
        counts = Counter(variable for variable, _ in targets)
        sources = {variable: source for variable, source in targets if counts[variable] == 1}
        # For each expression, or parameter that is never assigned: where it is a condition.
        self._uses: dict[object, list[nodes.Expression]] = {}
        tests = [test for holder in holders for test in _tested(holder)]
        for test in tests:
            if isinstance(test, nodes.OpExpr) and test.op in ("and", "or"):
                tests.append(test.right)
            elif isinstance(test, nodes.NameExpr) and counts[test.node] < 2:
                self._uses.setdefault(sources.get(test.node, test.node), []).append(test)
            else:
                self._uses.setdefault(test, []).append(test)

    def __bool__(self) -> bool:
        return bool(self._uses)

    def check(self, checker: TypeChecker, source: nodes.Context, typ: Type | None) -> None:
        """`source` is an expression or a parameter, of type `typ`."""
        for test in self._uses.get(source, ()):
            if problem := _CONDITIONS.get(kind_of(typ)):
                fail(checker, problem[0], test, *problem[1:])
