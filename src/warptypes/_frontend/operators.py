"""Operators, subscripts and attributes, on any mix of kernel values and Python objects."""

from __future__ import annotations

import ast
import operator
import types
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._lang.buffer import Buffer
from .._lang.values import AnyValue
from . import allowed
from .calls import KERNEL_OBJECTS, SEQUENCES, call, iterate, own
from .helpers import Helper
from .limits import check_cost, check_length
from .lists import KernelList
from .objects import ATOMS, at_run_time
from .output import Text, formatted, interpolated
from .state import State

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.MatMult: operator.matmul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def operate(state: State, function: Callable[..., Any], operands: list[Any]) -> Any:
    """One of Python's operators, or `bool`."""
    if all(isinstance(side, AnyValue) or type(side) in (int, float, bool) for side in operands):
        if type(operands[0]) is int:
            check_cost(function, operands)
        result = function(*operands)
    elif function is operator.add and all(isinstance(side, str | Text) for side in operands):
        parts = [part for side in operands for part in formatted(state, side)]
        result = Text(parts) if Text in map(type, operands) else function(*operands)
    elif function is operator.mod and type(operands[0]) is str and at_run_time(operands[1]):
        result = interpolated(state, *operands)
    else:
        allowed.check_operands(function, operands)
        check_cost(function, operands)
        joins = function in (operator.add, operator.mul, operator.iadd, operator.imul, bool)
        if joins and all(type(side) in (tuple, list, KernelList, int) for side in operands):
            for side in operands:
                state.effects.look_at(side)
            result = function(*operands)
            result = result if result is operands[0] else own(state, result)
        else:
            result = state.effects.run(function, operands)
    state.budget.made(result)
    return result


def subscript(state: State, container: Any, index: Any) -> Any:
    if isinstance(container, Buffer):
        return container[index]
    parts = (index.start, index.stop, index.step) if type(index) is slice else (index,)
    if type(container) in SEQUENCES and ATOMS.issuperset(map(type, parts)):
        state.effects.look_at(container)
        item = container[index]
        if type(index) is slice:
            state.budget.made(item)
            return own(state, item)
        return item
    if isinstance(container, KernelList):
        return subscript(state, container, _as_index(state, index))
    return state.effects.run(operator.getitem, [container, index])


def _as_index(state: State, index: Any) -> Any:
    if type(index) is slice:
        bounds = index.start, index.stop, index.step
        return slice(*(None if bound is None else _as_index(state, bound) for bound in bounds))
    return index if type(index) is int else state.effects.run(operator.index, [index])


def store_item(state: State, container: Any, index: Any, value: Any) -> None:
    if isinstance(container, KernelList):
        index = _as_index(state, index)
        container[index] = iterate(state, value) if type(index) is slice else value
        check_length(len(container))
        return
    allowed.check_own(state, container)
    if type(container) is not dict:
        allowed.check_constants(f"the items of this {type(container).__name__}", [value])
    state.effects.run(operator.setitem, [container, index, value])


def attribute(state: State, owner: Any, name: str) -> Any:
    """Raises AttributeError."""
    kind, effects = type(owner), state.effects
    if name == "__class__" and kind in (tuple, KernelList):
        return call(state, type, [owner], {})
    if isinstance(owner, (*KERNEL_OBJECTS, KernelList, Text)) or kind in (tuple, str, int, float):
        return getattr(owner, name)
    if isinstance(owner, tuple) and name in getattr(kind, "_fields", ()):
        return getattr(owner, name)
    member = getattr(kind, name, None)
    if isinstance(owner, tuple) and isinstance(member, types.FunctionType | Helper):
        state.environment.attribute(kind, name)
        return getattr(owner, name)
    is_new = isinstance(owner, np.ndarray) and name == "flat"  # an iterator, which is the kernel's
    if is_new or effects.is_made(owner) or (isinstance(owner, tuple) and at_run_time(owner)):
        return effects.run(getattr, [owner, name])
    read = partial(state.environment.attribute, owner, name)
    runs_code = isinstance(member, property) or isinstance(
        getattr(kind, "__getattr__", None), types.FunctionType
    )
    return effects.run(getattr, [owner, name], None, read) if runs_code else read()
