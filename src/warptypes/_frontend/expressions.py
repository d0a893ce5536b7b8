"""Evaluates expressions: compile-time ones by Python, the rest by the public classes."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

from .._core.errors import Code
from .._core.lanes import Role
from .._core.scalars import BOOL
from .._ir.nodes import Operand
from .._lang.apply import operand
from .._lang.buffer import Buffer
from .._lang.context import compile_error
from .._lang.values import AnyValue, single_lane_misused
from . import allowed, calls, operators, refusals
from .annotations import enforce
from .compatibility import NUMBERS
from .comprehensions import generate
from .contracts import is_contract, lower_contract
from .effects import KernelIterator
from .helpers import Closure
from .limits import check_length, least_length
from .lists import KernelList
from .objects import ATOMS, at_run_time
from .operators import OPERATORS
from .output import Text, formatted
from .paths import Paths
from .state import State
from .syntax import signature_of, spelling

_CONVERSIONS: dict[str, Callable[[Any], str]] = {"s": str, "r": repr, "a": ascii}
_COMPUTING = (AnyValue, int, float, Role)  # which have operators of their own
_EXHAUSTED, _ABSENT = object(), object()


def condition_of(test: AnyValue[Any]) -> Operand:
    return operand(test._payload)


class Expressions:
    def __init__(self, state: State, paths: Paths) -> None:
        self._state, self._paths = state, paths

    def value(self, node: ast.expr) -> Any:
        if type(node) is ast.Constant:
            return node.value
        method = getattr(self, "_" + type(node).__name__, None)
        if method is None:
            self._state.at(node)
            raise refusals.unsupported(node)
        operands = self._state.operands
        held = len(operands)
        value = method(node)
        del operands[held:]
        if type(value) not in ATOMS and not isinstance(value, AnyValue):
            operands.append(value)
        return value

    def truth(self, value: Any) -> Any:
        """A Python bool, or a bool for each lane."""
        if type(value) in ATOMS and not isinstance(value, Role):
            return bool(value)
        if not isinstance(value, AnyValue):
            refusals.check_holds_a_number(value, "a condition")
            return operators.operate(self._state, bool, [value])
        if value._owner is not None:
            raise single_lane_misused("a condition")
        return value if value.dtype == BOOL else value != 0

    def test(self, node: ast.expr) -> Any:
        """An expression of which only the truth counts, so `and` and `or` may mix dtypes."""
        if isinstance(node, ast.BoolOp):
            return self._lazily(node, isinstance(node.op, ast.And), map(self.test, node.values))
        held = len(self._state.operands)
        value = self.value(node)
        del self._state.operands[held:]
        self._state.at(node)
        return self.truth(value)

    def assign(self, target: ast.expr, value: Any) -> None:
        state = self._state
        if isinstance(target, ast.Name):
            state.at(target)
            if annotation := state.frame.annotations.get(target.id):
                value = enforce(annotation, value, f"`{target.id}`", state.frame.type_vars)
            state.bind(target.id, value)
        elif isinstance(target, ast.Subscript):
            self.store(target, self.value(target.value), self.value(target.slice), value)
        elif isinstance(target, ast.Tuple | ast.List):
            self._unpack(target, value)
        else:
            state.at(target)
            raise refusals.unsupported(target)

    def store(self, target: ast.Subscript, container: Any, index: Any, value: Any) -> None:
        self._state.at(target)
        if isinstance(container, Buffer):
            container[index] = value
        else:
            refusals.check_indexable(target, container, index)
            self._state.set_debug_name(spelling(target), value)
            operators.store_item(self._state, container, index, value)

    def items(self, node: ast.AST, value: Any, to_the_end: bool = True) -> Iterator[Any]:
        span = self._state.at(node)
        if isinstance(value, AnyValue):
            raise compile_error(
                Code.UNSUPPORTED,
                "a kernel value is one number a lane, not a sequence",
                "to count up to it, use `wt.range`",
            )
        iterator = calls.iterate(self._state, value)
        check_length(least_length(iterator) if to_the_end else 0)
        self._state.operands.append(iterator)
        return self._state.budget.unrolled(iterator, span)

    def _unpack(self, target: ast.Tuple | ast.List, value: Any) -> None:
        items, targets = list(self.items(target, value)), target.elts
        star = next((n for n, t in enumerate(targets) if isinstance(t, ast.Starred)), None)
        if star is not None and len(items) >= len(targets) - 1:
            end = star + len(items) - len(targets) + 1
            items[star:end] = [self._state.new_list(items[star:end])]
        if len(items) != len(targets):
            spare = ", ".join([*map(ast.unparse, targets), *"_" * (len(items) - len(targets))])
            raise compile_error(
                Code.TYPE,
                f"{len(items)} values cannot be unpacked into {len(targets)} names",
                f"give each value a name, as in `{spare} = ...`"
                if 0 < len(items) - len(targets) <= 3
                else "make the two counts agree",
            )
        for part, item in zip(targets, items, strict=True):
            self.assign(part.value if isinstance(part, ast.Starred) else part, item)

    def _spread(self, nodes: list[ast.expr]) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += self.items(node, self.value(node.value))
            else:
                values.append(self.value(node))
        return values

    def _Name(self, node: ast.Name) -> Any:
        self._state.at(node)
        return self._state.look_up(node.id)

    def _NamedExpr(self, node: ast.NamedExpr) -> Any:
        value = self.value(node.value)
        if node.target.id not in self._state.frame.local_names:
            raise compile_error(
                Code.UNSUPPORTED,
                "`:=` cannot be used in a comprehension here",
                "write a `for` statement",
            )
        self.assign(node.target, value)
        return value

    def _Attribute(self, node: ast.Attribute) -> Any:
        owner = self.value(node.value)
        self._state.at(node)
        try:
            return operators.attribute(self._state, owner, node.attr)
        except AttributeError:
            raise refusals.no_attribute(owner, node.attr) from None

    def _Subscript(self, node: ast.Subscript) -> Any:
        return self.load(node, self.value(node.value), self.value(node.slice))

    def load(self, node: ast.Subscript, container: Any, index: Any) -> Any:
        self._state.at(node)
        refusals.check_indexable(node, container, index)
        if isinstance(node.value, ast.Attribute) and node.value.attr == "shape":
            refusals.check_axis(spelling(node.value.value), container, index)
        return operators.subscript(self._state, container, index)

    def _Slice(self, node: ast.Slice) -> Any:
        return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))

    def _Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._spread(node.elts))

    def _List(self, node: ast.List) -> Any:
        return self._state.new_list(self._spread(node.elts))

    def _Set(self, node: ast.Set) -> Any:
        items = self._spread(node.elts)
        self._state.at(node)
        allowed.check_constants("the items of a set", items)
        return self._state.effects.made(set(items))

    def _Dict(self, node: ast.Dict) -> Any:
        pairs: list[tuple[Any, Any]] = []
        for key, item in zip(node.keys, node.values, strict=True):
            pairs += [(self.value(key), self.value(item))] if key else self._mapping(item).items()
        self._state.at(node)
        allowed.check_constants("the keys of a dict", (key for key, _ in pairs))
        return self._state.effects.made(dict(pairs))

    def _mapping(self, node: ast.expr) -> dict[Any, Any]:
        """What follows `**`."""
        value = self.value(node)
        if type(value) is dict:
            self._state.effects.look_at(value)
            return value
        mapping: dict[Any, Any] = self._state.effects.run(_unpacked, [value])
        return mapping

    def _BinOp(self, node: ast.BinOp) -> Any:
        chain = [node]  # a long sum leans left, and is walked without recursion
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        value = self.value(chain[-1].left)
        for link in reversed(chain):
            value = self.operate(link, link.op, value, self.value(link.right))
        return value

    def operate(self, node: ast.AST, op: ast.AST, *operands: Any) -> Any:
        self._state.at(node)
        for side in operands:
            if not isinstance(side, _COMPUTING):
                refusals.check_holds_a_number(side, "used in arithmetic")
        return operators.operate(self._state, OPERATORS[type(op)], list(operands))

    def update(self, node: ast.AugAssign, old: Any, operand: Any) -> Any:
        """`+=` and its kin, which change some objects in place."""
        name = f"__i{OPERATORS[type(node.op)].__name__.rstrip('_')}__"
        if not hasattr(type(old), name):
            return self.operate(node, node.op, old, operand)
        self._state.at(node)
        if isinstance(operand, tuple | int):  # a tuple would not change in place
            self._state.identities.tell_apart(old)
        if isinstance(old, KernelList) and isinstance(node.op, ast.Add):
            calls.call(self._state, old.extend, [operand], {})
            return old
        if not isinstance(old, tuple):
            allowed.check_own(self._state, old)
        return operators.operate(self._state, getattr(operator, name), [old, operand])

    def _UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return _negation(self.test(node.operand))
        return self.operate(node, node.op, self.value(node.operand))

    def _BoolOp(self, node: ast.BoolOp) -> Any:
        return self._lazily(node, isinstance(node.op, ast.And), map(self.value, node.values))

    def _lazily(self, node: ast.expr, conjunction: bool, operands: Iterator[Any]) -> Any:
        """`and` or `or`: only the lanes that are still undecided evaluate the next operand."""
        state, value, exhausted = self._state, next(operands, conjunction), False
        split_at = 0

        def kept() -> Any:
            return value

        def following() -> Any:
            nonlocal exhausted
            item = next(operands, _EXHAUSTED)
            exhausted = item is _EXHAUSTED
            return value if exhausted else item

        for _ in range(len(node.values) - 1) if isinstance(node, ast.BoolOp) else count():
            span = state.at(node)
            test = self.truth(value)
            if isinstance(test, bool):
                if test != conjunction:
                    break
                value = following()
            else:
                then, otherwise = (following, kept) if conjunction else (kept, following)
                what = "the result of `and` or `or`"
                split_at = split_at or state.effects.now()
                value = self._paths.branch(condition_of(test), span, then, otherwise, what, True)
            if exhausted:
                break
        if split_at:
            state.effects.undecided_since(split_at)
        return value

    def _Compare(self, node: ast.Compare) -> Any:
        def links() -> Iterator[Any]:
            left = self.value(node.left)
            for op, comparator in zip(node.ops, node.comparators, strict=True):
                right = self.value(comparator)
                yield self._compare(node, op, left, right)
                left = right

        return next(links()) if len(node.ops) == 1 else self._lazily(node, True, links())

    def _compare(self, node: ast.Compare, op: ast.cmpop, left: Any, right: Any) -> Any:
        self._state.at(node)
        if isinstance(op, ast.In | ast.NotIn):
            if isinstance(right, Role):
                found = right.contains(left)
            elif at_run_time(left) or (not isinstance(right, dict) and _may_hold_values(right)):
                found = self._lazily(
                    node,
                    False,
                    (
                        self._compare(node, ast.Eq(), left, item)
                        for item in self.items(node, right, at_run_time(left))
                    ),
                )
            else:
                found = operators.operate(self._state, operator.contains, [right, left])
            return found if isinstance(op, ast.In) else _negation(found)
        if isinstance(op, ast.Is | ast.IsNot):
            return self._state.identities.are_one(left, right) == isinstance(op, ast.Is)
        if any(isinstance(side, (AnyValue, *NUMBERS)) for side in (left, right)):
            for side in (left, right):
                refusals.check_holds_a_number(side, "compared with a number")
        return operators.operate(self._state, OPERATORS[type(op)], [left, right])

    def _IfExp(self, node: ast.IfExp) -> Any:
        test = self.test(node.test)
        if isinstance(test, bool):
            return self.value(node.body if test else node.orelse)
        arms = partial(self.value, node.body), partial(self.value, node.orelse)
        return self._paths.branch(
            condition_of(test), self._state.at(node.test), *arms, "this conditional expression"
        )

    def _Call(self, node: ast.Call) -> Any:
        return self.call(node, self.value(node.func))

    def call(self, node: ast.Call, function: Any) -> Any:
        if is_contract(function):
            return lower_contract(self._state, node, function, self.value, self.test)
        state, held = self._state, len(self._state.operands)
        args = self._spread(node.args)
        kwargs: dict[str, Any] = {}
        for keyword in node.keywords:
            name = keyword.arg
            more = {name: self.value(keyword.value)} if name else self._mapping(keyword.value)
            if twice := kwargs.keys() & more.keys():
                raise compile_error(Code.TYPE, f"`{min(twice)}` is given twice", "leave one out")
            kwargs |= more
        state.at(node)
        if calls.is_inlined(function):
            del state.operands[held:]  # the parameters hold them from here on
        if function is getattr and len(args) in (2, 3) and isinstance(args[1], str):
            return self._getattr(*args)
        if function is vars and len(args) == 1:
            return self._getattr(args[0], "__dict__")
        if function is super and not args:
            args = self._method_context()
        if function is hasattr and len(args) == 2 and isinstance(args[1], str):
            return self._getattr(*args, _ABSENT) is not _ABSENT
        if (function is operator.is_ or function is operator.is_not) and len(args) == 2:
            return state.identities.are_one(*args) == (function is operator.is_)
        if len(args) == 1 and function is bool:
            return self.truth(args[0])
        if len(args) == 1 and (function is any or function is all):
            return self._lazily(
                node, function is all, map(self.truth, self.items(node, args[0], False))
            )
        return calls.call(state, function, args, kwargs)

    def _method_context(self) -> list[Any]:
        """The arguments that Python finds for `super()`."""
        state = self._state
        first = list(state.frame.source.signature.parameters)[:1]
        return [state.look_up(name) for name in ("__class__", *first)]

    def _getattr(self, owner: Any, name: str, *default: Any) -> Any:
        if default:
            self._state.identities.tell_apart(owner)
        try:
            return operators.attribute(self._state, owner, name)
        except AttributeError:
            if not default:
                raise refusals.no_attribute(owner, name) from None
            return default[0]

    def _Lambda(self, node: ast.Lambda) -> Any:
        return self.closure(node)

    def closure(self, node: ast.Lambda | ast.FunctionDef) -> Closure:
        return Closure(node, self._state.frame, signature_of(node.args, self.value))

    def _GeneratorExp(self, node: ast.GeneratorExp | ast.ListComp) -> Iterator[Any]:
        return generate(self._state, self, node)

    def _ListComp(self, node: ast.ListComp) -> Any:
        items = self._GeneratorExp(node)
        self._state.at(node)
        check_length(least_length(items))
        return self._state.new_list(items)

    def _JoinedStr(self, node: ast.JoinedStr) -> Any:
        parts = []
        for piece in node.values:
            if isinstance(piece, ast.FormattedValue):
                value = self.value(piece.value)
                spec = self.value(piece.format_spec) if piece.format_spec else ""
                self._state.at(node)
                if piece.conversion > 0 and not at_run_time(value):
                    value = self._state.effects.run(_CONVERSIONS[chr(piece.conversion)], [value])
                parts += formatted(self._state, value, spec)
            else:
                parts.append(self.value(piece))
        return (
            "".join(map(str, parts))
            if all(isinstance(part, str) for part in parts)
            else Text(parts)
        )


def _unpacked(mapping: Any) -> dict[Any, Any]:
    return {**mapping}


def _may_hold_values(container: Any) -> bool:
    return isinstance(container, KernelIterator) or at_run_time(container)


def _negation(test: Any) -> Any:
    return not test if isinstance(test, bool) else ~test
