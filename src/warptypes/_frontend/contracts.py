"""Lowers calls of `wt.require` and `wt.assume`."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from .._core.errors import Code
from .._core.scalars import BOOL
from .._ir.builder import FALSE
from .._lang.apply import operand
from .._lang.context import compile_error
from .._lang.contracts import assume, require
from .._lang.values import AnyValue
from .bindings import peek
from .requirements import lower_requirement
from .state import State

_Evaluator = Callable[[ast.expr], Any]


def is_contract(function: object) -> bool:
    return function is require or function is assume


def lower_contract(
    state: State, node: ast.Call, function: Any, value: _Evaluator, test: _Evaluator
) -> None:
    """`value` and `test` lower an expression, and an expression of which only the truth counts."""
    state.at(node)
    if len(node.args) != 1 or node.keywords or isinstance(node.args[0], ast.Starred | ast.Tuple):
        raise compile_error(
            Code.TYPE,
            f"`wt.{function.__name__}` takes one condition",
            "join several by `and`, or give each its own line",
        )
    (condition,) = node.args
    if function is require:
        return lower_requirement(state, value, condition)
    holds = test(condition)
    if holds is True:
        return
    assert holds is False or holds.dtype == BOOL
    mentioned = dict.fromkeys(n.id for n in ast.walk(condition) if isinstance(n, ast.Name))
    named = {n: v for n in mentioned if isinstance(v := peek(state.frame.names.get(n)), AnyValue)}
    values = ", ".join(f"{name} = {{}}" for name in named)
    state.at(node)
    state.b.note(
        "check",
        FALSE if holds is False else operand(holds._payload),
        *(operand(shown._payload) for shown in named.values()),
        code=Code.ASSERTION,
        cause="the assumption is false" + (values and f", with {values}"),
        fix="pass data for which it holds, or make the kernel handle this case",
        assumed=True,
    )
