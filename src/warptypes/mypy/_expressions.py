"""Follows the structure of expressions: their types alone lose what varies."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from mypy import nodes
from mypy.nodes import Context, Expression, Var
from mypy.types import Type

from .._frontend import refusals
from . import _plain as plain
from ._calls import Calls, require_as_declared
from ._declared import dtype_of, element_of, kind_of, sample_of, value_of, weakest
from ._paths import Paths
from ._sequences import Sequences
from ._state import State
from ._values import (
    NONE,
    UNKNOWN,
    Closure,
    Computed,
    Items,
    ListOf,
    Memory,
    Method,
    Plain,
    Team,
    Value,
    is_none,
    key_of,
    known,
)

MAX_COPIES = 32  # of one statement, by unrolling; a longer loop is read as a loop

_CONSTANTS = {"builtins.None": NONE, "builtins.True": known(True), "builtins.False": known(False)}
_REFUSED: dict[type, type[ast.AST]] = {
    nodes.TryStmt: ast.Try,
    nodes.RaiseStmt: ast.Raise,
    nodes.GlobalDecl: ast.Global,
    nodes.NonlocalDecl: ast.Nonlocal,
    nodes.Import: ast.Import,
    nodes.ImportFrom: ast.ImportFrom,
    nodes.ClassDef: ast.ClassDef,
    nodes.DelStmt: ast.Delete,
    nodes.MatchStmt: ast.Match,
    nodes.YieldExpr: ast.Yield,
    nodes.YieldFromExpr: ast.YieldFrom,
    nodes.AwaitExpr: ast.Await,
    nodes.DictionaryComprehension: ast.DictComp,
    nodes.SetComprehension: ast.SetComp,
    nodes.MemberExpr: ast.Attribute,
}


class Expressions:
    """`inline` reads the body of a lambda or `def`. `own` holds the function's variables."""

    def __init__(
        self,
        state: State,
        paths: Paths,
        inline: Callable[[nodes.FuncItem, Context], Value],
        own: Callable[[Var], bool],
    ) -> None:
        self._state, self._paths, self._own = state, paths, own
        self.sequences = Sequences(state)
        self.calls = Calls(state, paths, self.sequences, inline)
        self.operations = self.calls.operations
        self.annotations: dict[Var, Type] = {}
        self._globals: dict[Var, Value] = {}
        self._skipped = False  # whether some code was not read, and may have bound names

    def compile_error(self, node: Context) -> Value:
        """Python that kernels do not have. Behind a plain test, no launch need ever get to it."""
        self._skipped = True
        if type(node) in _REFUSED and not (self._state.guesses and type(node) is nodes.RaiseStmt):
            syntax = _REFUSED[type(node)]
            self._state.compile_error(refusals.unsupported(syntax.__new__(syntax)), node)
        return UNKNOWN

    def value(self, node: Expression) -> Value:
        method = getattr(self, f"_{type(node).__name__}", self.compile_error)
        value: Value = method(node)
        if isinstance(value, Computed):
            if value.dtype is None and not isinstance(node, nodes.NameExpr):
                return replace(value, dtype=element_of(self._state.type_of(node)))
        elif isinstance(value, Plain) and value.sample is None and not value.known:
            return replace(value, sample=sample_of(self._state.type_of(node)))
        return value

    def test(self, node: Expression) -> Value:
        """An expression of which only the truth counts."""
        if isinstance(node, nodes.OpExpr) and node.op in ("and", "or"):
            return self._logic(node, self.test)
        return self.operations.truth(self.value(node), node)

    def assign(self, target: Expression, value: Value) -> None:
        state = self._state
        if isinstance(target, nodes.NameExpr):
            if isinstance(variable := target.node, Var):
                if variable in self.annotations:
                    declared, what = self.annotations[variable], f"`{target.name}`"
                    value = require_as_declared(state, declared, value, what, target)
                if isinstance(value, Memory) and value.name == "shared":
                    value.name = target.name
                state.bind(variable, value, target)
        elif isinstance(target, nodes.IndexExpr):
            self.store(target, self.value(target.base), self.value(target.index), value)
        elif isinstance(target, nodes.TupleExpr | nodes.ListExpr):
            stars = [isinstance(part, nodes.StarExpr) for part in target.items]
            items = self.sequences.unpacked(value, stars, target)
            for part, item in zip(target.items, items, strict=True):
                self.assign(part.expr if isinstance(part, nodes.StarExpr) else part, item)
        else:
            self.compile_error(target)

    def load(self, place: Context, container: Value, index: Value) -> Value:
        if isinstance(container, Memory):
            return self.operations.access(container, "__getitem__", {"index": index}, place)
        if container is UNKNOWN:  # perhaps a Buffer with no annotation
            return self.calls.opaque([index], place)
        return self.sequences.item(container, index, place)

    def store(self, place: Context, container: Value, index: Value, value: Value) -> None:
        if isinstance(container, Memory):
            given = {"index": index, "value": value}
            self.operations.access(container, "__setitem__", given, place)
        else:
            self.sequences.set_item(container, index, value, place)

    def _IntExpr(self, node: nodes.IntExpr | nodes.FloatExpr | nodes.StrExpr) -> Value:
        return known(node.value)

    _FloatExpr = _StrExpr = _IntExpr

    def _BytesExpr(self, node: Expression) -> Value:
        return Plain()

    _ComplexExpr = _EllipsisExpr = _TempNode = _SuperExpr = _BytesExpr

    def _NameExpr(self, node: nodes.NameExpr) -> Value:
        state, variable = self._state, node.node
        if (value := state.bindings.get(variable)) is not None:
            return state.usable(value, node)
        if node.fullname in _CONSTANTS:
            return _CONSTANTS[node.fullname]
        if isinstance(variable, Var) and node.kind == nodes.LDEF and self._own(variable):
            if not state.guesses and not self._skipped:  # else an earlier round may have bound it
                cause = f"`{node.name}` is used before it is assigned"
                fix = f"assign it first, as in `{node.name} = PerLane(0)` or `PerLane(0.0)`"
                state.report("warp-unbound", node, cause, fix)
            return UNKNOWN
        return self._outside(node)

    def _outside(self, node: nodes.RefExpr) -> Value:
        """A global, or a variable of an enclosing function."""
        found = node.node
        if isinstance(found, nodes.TypeAlias):
            if (dtype := dtype_of(found.target)) is not None:
                return known(dtype.type)
            found = getattr(weakest(found.target), "type", found)
        if found is None:
            return UNKNOWN
        if not isinstance(found, Var):
            return Plain(symbol=found, fullname=found.fullname, node=found)
        if found not in self._globals:
            self._globals[found] = UNKNOWN  # for a name that is defined by itself
            self._globals[found] = self._constant(found, node)
        value = self._globals[found]
        return self._typed(node, value) if value is UNKNOWN else value

    def _constant(self, variable: Var, node: Expression) -> Value:
        is_ufunc = variable.fullname.startswith("numpy.") and "UFunc" in str(variable.type)
        if is_ufunc or variable.fullname.startswith("warptypes._lang."):
            return Plain(symbol=variable, fullname=variable.fullname)
        if variable.final_value is not None:
            return known(variable.final_value)
        state = self._state
        if (source := _definition(state.module, variable)) is not None:
            findings = len(state.findings)
            with state.inside([]):
                value = self.value(source)
            del state.findings[findings:]
            if _is_constant(value):
                return value
        value = self._typed(node, UNKNOWN)
        return replace(value, symbol=variable) if isinstance(value, Plain) else UNKNOWN

    def _typed(self, node: Expression, value: Value) -> Value:
        """What mypy knows of something plain. A PerLane from outside the kernel is a constant."""
        typ, constant = self._state.type_of(node), key_of(UNKNOWN)
        found = value_of(self._state, typ, "the buffer", node, lambda kind: constant)
        return value if isinstance(found, Plain) and isinstance(value, Plain) else found

    def _AssignmentExpr(self, node: nodes.AssignmentExpr) -> Value:
        value = self.value(node.value)
        self.assign(node.target, value)
        return value

    def _MemberExpr(self, node: nodes.MemberExpr) -> Value:
        if isinstance(getattr(node.expr, "node", None), nodes.MypyFile):
            return self._outside(node)
        owner, name = self.value(node.expr), node.name
        is_method = isinstance(owner, Computed) and name in ("astype", "view", "assume_uniform")
        if is_method or name in getattr(owner, "fields", ()):
            self._state.attributes.add((node.line, name))
        if isinstance(owner, Team | Memory | Computed):
            return self.operations.attribute(owner, name, node)
        if isinstance(owner, Items) and name in owner.fields:
            return self._state.usable(owner.items[owner.fields.index(name)], node)
        if isinstance(owner, ListOf) or (isinstance(owner, Items) and name == "_replace"):
            return Method(owner, name)
        member = self.calls.member(node, owner)
        if isinstance(owner, Plain) and member is None:
            if isinstance(owner.value, str):
                return Plain(fullname=f"builtins.str.{name}")
            found = plain.attribute(owner, name)
            return found if found.known else self._typed(node, found)
        return member or UNKNOWN

    def _IndexExpr(self, node: nodes.IndexExpr) -> Value:
        container = self.value(node.base)
        if node.analyzed:  # as in `PerLane[i32]`
            return container
        if isinstance(index := node.index, nodes.SliceExpr):
            parts = (index.begin_index, index.end_index, index.stride)
            bounds = [self.value(part) if part else NONE for part in parts]
            return self.sequences.sliced(container, bounds, node)
        found = self.load(node, container, self.value(index))
        return self._typed(node, found) if isinstance(container, Plain) else found

    def _SliceExpr(self, node: nodes.SliceExpr) -> Value:
        return UNKNOWN

    def spread(self, parts: Sequence[Expression], place: Context) -> Items:
        rows = [
            self.sequences.rounds(self.value(part.expr), part)
            if isinstance(part, nodes.StarExpr)
            else Items((self.value(part),))
            for part in parts
        ]
        return self.sequences.joined(rows, place)

    def _TupleExpr(self, node: nodes.TupleExpr) -> Value:
        return self.spread(node.items, node)

    def _ListExpr(self, node: nodes.ListExpr) -> Value:
        return self._state.new_list(self.spread(node.items, node))

    def _SetExpr(self, node: nodes.SetExpr) -> Value:
        return self._only_plain(node, self.spread(node.items, node).items)

    def _DictExpr(self, node: nodes.DictExpr) -> Value:
        return self._only_plain(node, [self.value(item) for _, item in node.items])

    def _only_plain(self, node: Expression, values: Sequence[Value]) -> Value:
        if not self._state.at_run_time(*values):
            return Plain()
        cause = "a dict or set can hold only plain values"
        self._state.report("warp-unsupported", node, cause, "use a tuple, a list or a NamedTuple")
        return UNKNOWN

    def _OpExpr(self, node: nodes.OpExpr) -> Value:
        if node.op in ("and", "or"):
            return self._logic(node, self.value)
        chain = [node]  # a long sum leans left, and is walked without recursion
        while isinstance(left := chain[-1].left, nodes.OpExpr) and left.op not in ("and", "or"):
            chain.append(left)
        value = self.value(chain[-1].left)
        for link in reversed(chain):
            value = self.calls.operate(link.op, [value, self.value(link.right)], link)
            if isinstance(value, Plain) and value.sample is None and not value.known:
                value = replace(value, sample=sample_of(self._state.type_of(link)))
        return value

    def _UnaryExpr(self, node: nodes.UnaryExpr) -> Value:
        if node.op == "not":
            return self._negation(self.test(node.expr), node)
        return self.calls.operate(f"unary {node.op}", [self.value(node.expr)], node)

    def _negation(self, test: Value, place: Context) -> Value:
        if isinstance(test, Computed):
            return self.calls.as_bool(test, place)
        return known(not test.value) if isinstance(test, Plain) and test.known else Plain()

    def _logic(self, node: nodes.OpExpr, evaluate: Callable[[Expression], Value]) -> Value:
        operands = [partial(evaluate, node.left), partial(evaluate, node.right)]
        return self.calls.lazily(node.op == "and", operands, node)

    def _ComparisonExpr(self, node: nodes.ComparisonExpr) -> Value:
        values = [self.value(node.operands[0])]

        def link(n: int) -> Value:
            values.append(self.value(node.operands[n + 1]))
            return self._compare(node.operators[n], values[-2], values[-1], node)

        return self.calls.lazily(True, [partial(link, n) for n in range(len(node.operators))], node)

    def _compare(self, symbol: str, left: Value, right: Value, place: Context) -> Value:
        state = self._state
        if symbol in ("is", "is not"):
            sides = [side for side in (left, right) if not is_none(side)]
            if len(sides) == 2 and any(isinstance(side, Computed) for side in sides):
                cause = "`is` does not look at what the lanes hold"
                state.report("warp-unsupported", place, cause, "compare with `==`")
            if len(sides) < 2 and plain.all_known(sides) is not None:
                return known(bool(sides) == (symbol == "is not"))
            return Plain()
        if symbol in ("in", "not in"):
            found = self.calls.opaque([left, right], place)
            return self.calls.as_bool(found, place) if isinstance(found, Computed) else Plain()
        if isinstance(left, Items | ListOf) and state.computed_in([left, right]):
            cause = "tuples of kernel values cannot be compared"
            state.report("warp-unsupported", place, cause, "compare their items, joined by `and`")
        return self.calls.operate(symbol, [left, right], place)

    def _ConditionalExpr(self, node: nodes.ConditionalExpr) -> Value:
        arms = partial(self.value, node.if_expr), partial(self.value, node.else_expr)
        test, what = self.test(node.cond), "this conditional expression"
        return self._paths.branch(test, node.cond, *arms, what)

    def _CallExpr(self, node: nodes.CallExpr) -> Value:
        if isinstance(node.analyzed, nodes.DictExpr):
            return self.value(node.analyzed)
        # `cast`, `reveal_type` and their like give their argument. `divmod` becomes an operator.
        if node.analyzed and not isinstance(node.analyzed, nodes.OpExpr):
            inner = getattr(node.analyzed, "expr", None)
            return self.value(inner) if inner else Plain()
        return self.call(node, self.value(node.callee))

    def call(self, node: nodes.CallExpr, function: Value) -> Value:
        name = function.fullname if isinstance(function, Plain) else None
        if name in ("builtins.any", "builtins.all") and len(node.args) == 1:
            if isinstance(generator := node.args[0], nodes.GeneratorExpr):
                return self._until_decided(generator, name == "builtins.all", node)
        args: list[Value] = []
        kwargs: dict[str, Value] = {}
        counted = True
        for argument, kind, name in zip(node.args, node.arg_kinds, node.arg_names, strict=True):
            value = self.value(argument)
            if name:
                kwargs[name] = value
            elif kind == nodes.ARG_POS:
                args.append(value)
            elif kind == nodes.ARG_STAR:
                row = self.sequences.rounds(value, argument)
                args += row.items
                counted &= row.exact
        result = self.calls.call(function, args, kwargs, node, counted)
        if isinstance(result, Plain) and not result.known and not result.fullname:
            return self._typed(node, result)
        if result is UNKNOWN and kind_of(self._state.type_of(node)) == "PerLane":
            return self._state.varying(node)
        return result

    def _LambdaExpr(self, node: nodes.FuncItem) -> Value:
        given = [argument for argument in node.arguments if argument.initializer]
        return Closure(
            node, {a.variable: self.value(a.initializer) for a in given if a.initializer}
        )

    closure = _LambdaExpr

    def _until_decided(self, node: nodes.GeneratorExpr, conjunction: bool, call: Context) -> Value:
        """`all` or `any`: only the lanes that are still undecided compute the next item."""
        answer: Value = known(conjunction)

        def ask(many: bool) -> Value:
            nonlocal answer
            item = partial(self.test, node.left_expr)
            answer = self.calls.lazily(conjunction, [lambda: answer, *[item] * (1 + many)], call)
            return NONE

        self._generate(node, ask)
        return self.calls.as_bool(answer, call) if isinstance(answer, Computed) else Plain()

    def _GeneratorExpr(self, node: nodes.GeneratorExpr) -> Items:
        return self._generate(node, lambda many: self.value(node.left_expr))

    def _generate(
        self,
        node: nodes.GeneratorExpr,
        make: Callable[[bool], Value],
        clause: int = 0,
        many: bool = False,
    ) -> Items:
        """`make` gives an item, and is told whether that one stands for many."""
        if clause == len(node.sequences):
            return Items((make(many),))
        state, source = self._state, node.sequences[clause]
        row = self.sequences.rounds(self.value(source), source)
        if state.copies * len(row.items) > MAX_COPIES:
            row = state.summary(row.items, node)
        rows, exact, copies = [], row.exact, state.copies
        state.copies *= len(row.items)
        for item in row.items:
            state.step()
            self.assign(node.indices[clause], item)
            tests = [self._filter(test) for test in node.condlists[clause]]
            if False not in tests:
                exact &= None not in tests
                rows.append(self._generate(node, make, clause + 1, many or not row.exact))
        state.copies = copies
        made = self.sequences.joined(rows, node)
        return made if exact else state.summary(made.items, node)

    def _filter(self, node: Expression) -> bool | None:
        test = self.test(node)
        if isinstance(test, Computed):
            cause = "a comprehension's length is fixed when compiling, but this test varies"
            fix = "keep every item, and choose by `a if test else b`"
            self._state.report("warp-unsupported", node, cause, fix)
        return bool(test.value) if isinstance(test, Plain) and test.known else None

    def _ListComprehension(self, node: nodes.ListComprehension) -> Value:
        return self._state.new_list(self._GeneratorExpr(node.generator))


def _definition(module: nodes.MypyFile, variable: Var) -> Expression | None:
    """What a global of this module is set to, if that is written once and unconditionally."""
    found = [
        statement.rvalue
        for statement in module.defs
        if isinstance(statement, nodes.AssignmentStmt)
        and getattr(statement.lvalues[0], "node", None) is variable
    ]
    return found[0] if len(found) == 1 else None


def _is_constant(value: Value) -> bool:
    if isinstance(value, Items):
        return value.exact and all(map(_is_constant, value.items))
    return isinstance(value, Plain) and (value.known or bool(value.fullname))
