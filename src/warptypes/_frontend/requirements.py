"""Reads the argument of `wt.require` as a formula in unbounded integers.

Operators are read from the text, so `n < 2**31` needs no dtype that holds the bound. A name or any
other operand is lowered as usual, and then traced back to the launch's values.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from .._core.errors import Code, CompileError
from .._core.scalars import BOOL, I32, DType, is_float
from .._ir.nodes import (
    Assign,
    Const,
    Exit,
    If,
    Op,
    Operand,
    Region,
    Statement,
    bodies,
    ops_in,
    walk,
)
from .._ir.requirements import COMPARISONS, SPELLINGS, Requirement, Term
from .._lang import functions
from .._lang.apply import operand
from .._lang.context import compile_error
from .._lang.operands import describe
from .._lang.values import AnyValue
from .._passes.prune import matters_in_simulator
from .state import State

MAX_TERMS = 2000  # in one requirement, with its variables written out

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "power",
    ast.LShift: "left_shift",
    ast.RShift: "right_shift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.USub: "negative",
    ast.Invert: "invert",
    ast.Not: "not",
    ast.And: "and_then",
    ast.Or: "or_else",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
_FUNCTIONS: tuple[tuple[object, str, int], ...] = (
    (min, "minimum", 2),
    (max, "maximum", 2),
    (abs, "abs", 1),
    (functions.minimum, "minimum", 2),
    (functions.maximum, "maximum", 2),
    (functions.abs, "abs", 1),
    (functions.ceil_div, "ceil_div", 2),
)
_BITWISE = ("and", "or", "xor", "invert", "left_shift", "right_shift")
_USE_ASSUME = "state a fact about data or threads by `wt.assume(...)`"


def lower_requirement(state: State, evaluate: Callable[[ast.expr], Any], node: ast.expr) -> None:
    span = state.b.span
    statements = [s for body in (*state.b.enclosing, state.b.body) for s in walk(body)]
    closed = {statement for statement in statements if isinstance(statement, Region)}
    if state.arm is not None or any(
        isinstance(statement, Exit) and statement.region not in closed for statement in statements
    ):
        raise compile_error(
            Code.UNSUPPORTED,
            "`wt.require` holds for a whole launch, but a run-time condition decides who gets here",
            "move it to the top of the kernel, as in `wt.require(n == 0 or x.size >= n)`, or "
            + _USE_ASSUME,
        )
    for part in _conjuncts(node):
        reader = _Reader(state, evaluate, statements)
        condition = reader.term(part)
        state.context.program.requirements.append(
            Requirement(condition, ast.unparse(part), tuple(reader.shown.items()), span)
        )
        if condition.name == "constant" and not condition.detail:
            break  # the rest may rely on it, as in `x.ndim == 2 and x.shape[1] > 0`
    state.b.span = span


def _conjuncts(node: ast.expr) -> Iterator[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        for value in node.values:
            yield from _conjuncts(value)
    else:
        yield node


def _type_of(dtype: DType) -> type:
    return bool if dtype == BOOL else float if is_float(dtype) else int


def _constant(number: float) -> Term:
    kind = bool if isinstance(number, bool) else int if isinstance(number, int) else float
    return Term("constant", kind, detail=kind(number))


def _apply(name: str, *args: Term) -> Term:
    types = {arg.type for arg in (args[1:] if name == "where" else args)}
    if name in _BITWISE and float in types:
        raise compile_error(Code.TYPE, "bit operations are for integers and bools, not floats")
    if name == "invert" and types == {bool}:
        name = "not"
    keeps_bools = name in ("and", "or", "xor", "where", "and_then", "or_else", "minimum", "maximum")
    if name in COMPARISONS or name == "not" or (keeps_bools and types == {bool}):
        return Term(name, bool, args)
    return Term(name, float if float in types or name == "divide" else int, args)


class _Reader:
    def __init__(
        self, state: State, evaluate: Callable[[ast.expr], Any], before: list[Statement]
    ) -> None:
        self._state, self._evaluate = state, evaluate
        self._makers = _makers(before)
        self._params: dict[object, int] = {p: n for n, p in enumerate(state.context.program.params)}
        self._count = 0
        self.shown: dict[str, Term] = {}

    def term(self, node: ast.expr) -> Term:
        return self._number(self._read(node), node)

    def _read(self, node: ast.expr) -> Any:
        """A Term, or a value that is known when compiling."""
        if isinstance(node, ast.BoolOp):
            return self._lazily(node)
        if isinstance(node, ast.Compare) and all(type(op) in _OPERATORS for op in node.ops):
            sides = [(self._read(side), side) for side in (node.left, *node.comparators)]
            if any(_has_term(value) for value, _ in sides):
                links = zip(node.ops, pairwise(sides), strict=True)
                return _all([self._compare(_OPERATORS[type(op)], a, b) for op, (a, b) in links])
        elif isinstance(node, ast.IfExp):
            test = self._read(node.test)
            if not isinstance(test, Term):
                return self._read(node.body if test else node.orelse)
            return _apply("where", test, self.term(node.body), self.term(node.orelse))
        elif isinstance(node, ast.Tuple) and not any(isinstance(n, ast.Starred) for n in node.elts):
            return tuple(self._read(item) for item in node.elts)
        elif operation := self._operation(node):
            name, operands = operation
            values = [self._read(part) for part in operands]
            if any(isinstance(value, Term) for value in values):
                return _apply(name, *map(self._number, values, operands))
        return self._operand(node)

    def _operation(self, node: ast.expr) -> tuple[str, list[ast.expr]] | None:
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            return _OPERATORS[type(node.op)], [node.left, node.right]
        if isinstance(node, ast.UnaryOp) and type(node.op) in _OPERATORS:
            return _OPERATORS[type(node.op)], [node.operand]
        if isinstance(node, ast.Call) and not node.keywords:
            with self._state.b.inside([]):
                called = self._evaluate(node.func)
            for function, name, count in _FUNCTIONS:
                spread = any(isinstance(arg, ast.Starred) for arg in node.args)
                if called is function and len(node.args) == count and not spread:
                    return name, node.args
        return None

    def _lazily(self, node: ast.BoolOp) -> Any:
        """As in `bias is None or bias.size == n`, a compile-time operand can decide the rest."""
        conjunction, terms, value = isinstance(node.op, ast.And), [], None
        for part in node.values:
            value = self._read(part)
            if isinstance(value, Term):
                terms.append(value)
            elif bool(value) != conjunction:
                break
        if not terms:
            return value
        if not isinstance(value, Term):
            terms.append(self._number(value, node))
        return reduce(lambda a, b: _apply(_OPERATORS[type(node.op)], a, b), terms)

    def _compare(self, name: str, left: tuple[Any, ast.expr], right: tuple[Any, ast.expr]) -> Term:
        (a, first), (b, second) = left, right
        if isinstance(a, tuple) and isinstance(b, tuple) and name in ("eq", "ne"):
            pairs = [self._compare("eq", (x, first), (y, second)) for x, y in zip(a, b)]  # noqa: B905
            same = _all([_constant(len(a) == len(b)), *pairs])
            return same if name == "eq" else _apply("not", same)
        return _apply(name, self._number(a, first), self._number(b, second))

    def _number(self, value: Any, node: ast.expr) -> Term:
        if isinstance(value, Term):
            return value
        if isinstance(value, np.generic):
            value = value.item()
        if not isinstance(value, int | float):
            self._state.at(node)
            raise compile_error(
                Code.TYPE,
                f"a requirement is made of numbers and bools, but this is {describe(value)}",
                "compare sizes and scalars, as in `wt.require(out.size >= x.size)`",
            )
        return _constant(value)

    def _operand(self, node: ast.expr) -> Any:
        self._state.at(node)
        if any(isinstance(part, ast.NamedExpr) for part in ast.walk(node)):
            raise compile_error(
                Code.UNSUPPORTED,
                "`:=` cannot be used in a requirement",
                "assign it on a line above",
            )
        made: list[Statement] = []
        with self._state.b.inside(made):
            value = self._evaluate(node)
        self._state.at(node)
        if any(map(matters_in_simulator, ops_in(made))):
            raise _unknown_at_launch()
        self._makers.update(_makers(list(walk(made))))
        return self._traced(value, ast.unparse(node))

    def _traced(self, value: Any, text: str) -> Any:
        if isinstance(value, tuple):
            return tuple(self._traced(item, f"{text}[{n}]") for n, item in enumerate(value))
        if isinstance(value, AnyValue):
            value = self.shown[text] = self._trace(operand(value._payload))
        return value

    def _trace(self, value: Operand) -> Term:
        self._count += 1
        if self._count > MAX_TERMS:
            raise compile_error(
                Code.UNSUPPORTED,
                f"this requirement has over {MAX_TERMS:,} operations",
                "state it in terms of the kernel's parameters",
            )
        if isinstance(value, Const):
            return _constant(value.value.item())
        kind, op = _type_of(value.dtype), self._makers.get(value)
        if value in self._params:
            return Term("scalar", kind, detail=self._params[value])
        if op is None:
            raise _unknown_at_launch()
        if op.name == "extent" and op.array in self._params:
            axis = op.attrs["axis"]
            extent = Term("extent", int, detail=(self._params[op.array], axis))
            if value.dtype == I32:
                text = f"{op.array.name}.{'size' if axis is None else f'shape[{axis}]'}"
                fits = _apply("lt", extent, _constant(2**31))
                self._state.context.program.requirements.append(
                    Requirement(fits, f"{text} < 2**31", ((text, extent),), op.span, implied=True)
                )
            return extent
        if op.name in ("blocks", "blocks_along"):
            return Term("blocks", int, detail=op.attrs.get("axis"))
        if op.name in SPELLINGS:
            return _apply(op.name, *map(self._trace, op.args))
        if op.name in ("copy", "astype"):
            source = self._trace(op.args[0])
            if kind is source.type:
                return source
            if kind is bool:
                return _apply("ne", source, _constant(0))
            if source.type is not float:
                return _apply("add", source, _constant(kind(0)))
        raise _unknown_at_launch()


def _makers(statements: list[Statement]) -> dict[Operand, Op]:
    """The operation behind each value. A variable that two arms of a branch set is a `where`."""
    makers: dict[Operand, Op] = {r: s for s in statements if isinstance(s, Op) for r in s.results}
    assignments = Counter(s.target for s in statements if isinstance(s, Assign))
    for branch in statements:
        if isinstance(branch, If):
            then, otherwise = (
                {s.target: s.source for s in arm if isinstance(s, Assign)} for arm in bodies(branch)
            )
            for target in then.keys() & otherwise.keys():
                if assignments[target] == 2:
                    args = branch.condition, then[target], otherwise[target]
                    makers[target] = Op("where", args, (target,), branch.span, {})
    return makers


def _has_term(value: Any) -> bool:
    return any(map(_has_term, value)) if isinstance(value, tuple) else isinstance(value, Term)


def _all(terms: list[Term]) -> Term:
    return reduce(lambda a, b: _apply("and_then", a, b), terms)


def _unknown_at_launch() -> CompileError:
    return compile_error(
        Code.UNSUPPORTED,
        "`wt.require` is evaluated before the launch, and this is not arithmetic on sizes, launch "
        "scalars, the grid and constants",
        _USE_ASSUME,
    )
