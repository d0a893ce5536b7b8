"""Reads the statements of one function, and of the lambdas and `def`s inside it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from mypy import nodes
from mypy.nodes import Context
from mypy.server.subexpr import get_subexpressions
from mypy.types import CallableType, Type

from .._analysis.skeleton import Assign, Constant, Exit, Within
from .._core.scopes import nested_group
from .._frontend.statements import use_for
from .._ir.operations import Form
from .._lang.warp import Warp
from ._calls import require_as_declared
from ._expressions import MAX_COPIES, Expressions
from ._paths import ExitTarget, Paths
from ._state import State
from ._values import (
    NONE,
    UNKNOWN,
    Computed,
    Counting,
    GroupContext,
    Items,
    ListOf,
    Method,
    Plain,
    Team,
    Value,
    is_none,
    key_of,
)

# As statements, these are there for what they do.
_KEPT = (
    nodes.StrExpr,
    nodes.EllipsisExpr,
    nodes.IntExpr,
    nodes.AssignmentExpr,
    nodes.CallExpr,
)
_CHOOSING = (nodes.ListComprehension, nodes.ConditionalExpr)  # these may stand for a statement

# What a launch would have in hand, for the advice on a dropped value.
_LIKE: dict[type, object] = {GroupContext: Warp().active(), Method: len}


def _links(test: nodes.Expression, otherwise: nodes.Block | None) -> list[nodes.Expression]:
    """`a and (v := b)` as two tests, so that the body is seen to follow the assignment."""
    if otherwise or not isinstance(test, nodes.OpExpr) or test.op != "and":
        return [test]
    if not any(isinstance(part, nodes.AssignmentExpr) for part in get_subexpressions(test)):
        return [test]
    return [*_links(test.left, None), *_links(test.right, None)]


@dataclass
class Frame:
    """A function that is being read."""

    function: nodes.FuncItem
    target: ExitTarget
    returns: Type | None
    loops: list[tuple[ExitTarget, ExitTarget]] = field(
        default_factory=list
    )  # for `break`, `continue`
    exits: list[Exit] = field(default_factory=list)


class Statements:
    def __init__(self, state: State, own: Callable[[nodes.Var], bool]) -> None:
        self._state, self._paths = state, Paths(state)
        self._expressions = Expressions(state, self._paths, self._inline, own)
        self._frames: list[Frame] = []

    def function(self, function: nodes.FuncItem, body: list[nodes.Statement]) -> Frame:
        """Its parameters are bound already."""
        returns = function.type.ret_type if isinstance(function.type, CallableType) else None
        with self._paths.region(function, "the result of this helper") as target:
            self._frames.append(Frame(function, target, returns))
            self._run(body)
        self._state.alive = True
        return self._frames.pop()

    def _inline(self, function: nodes.FuncItem, place: Context) -> Value:
        if any(frame.function is function for frame in self._frames):
            cause = f"`{function.name}` calls itself, but helpers are inlined"
            self._state.report("warp-unsupported", place, cause, "write it as a loop")
            return UNKNOWN
        return self.function(function, function.body.body).target.result

    def _run(self, body: list[nodes.Statement]) -> None:
        for node in body:
            if not self._state.alive:
                return
            self._state.step()
            getattr(self, f"_{type(node).__name__}", self._expressions.compile_error)(node)

    def _Block(self, node: nodes.Block | None) -> None:
        if node and not node.is_unreachable:
            self._run(node.body)

    def _PassStmt(self, node: nodes.PassStmt) -> None:
        pass

    def _RaiseStmt(self, node: nodes.RaiseStmt) -> None:
        self._expressions.compile_error(node)
        self._state.alive = not self._state.guesses

    def _ExpressionStmt(self, node: nodes.ExpressionStmt) -> None:
        state, expressions, expression = self._state, self._expressions, node.expr
        if isinstance(expression, nodes.CallExpr) and not expression.analyzed:
            function = expressions.value(expression.callee)
            value = expressions.call(expression, function)
            dropped = isinstance(value, GroupContext | Counting) or (
                self._state.at_run_time(value) and not expressions.calls.has_effect(function)
            )
        else:
            acts = state.effects + state.calls
            value = expressions.value(expression)
            if isinstance(expression, _CHOOSING) or getattr(expression, "op", "") in ("and", "or"):
                dropped = state.at_run_time(value) and state.effects + state.calls == acts
            else:
                dropped = not (isinstance(expression, _KEPT) or is_none(value) or value is UNKNOWN)
        if dropped:
            cause = "this computes a value and throws it away"
            self._state.report("warp-dropped", node, cause, use_for(_LIKE.get(type(value))))

    def _AssignmentStmt(self, node: nodes.AssignmentStmt) -> None:
        variable = getattr(node.lvalues[0], "node", None)
        if node.unanalyzed_type and node.type and isinstance(variable, nodes.Var):
            self._expressions.annotations[variable] = node.type
        if not isinstance(node.rvalue, nodes.TempNode):
            value = self._expressions.value(node.rvalue)
            for target in node.lvalues:
                self._expressions.assign(target, value)

    def _OperatorAssignmentStmt(self, node: nodes.OperatorAssignmentStmt) -> None:
        expressions, target = self._expressions, node.lvalue
        if isinstance(target, nodes.IndexExpr):
            container, index = expressions.value(target.base), expressions.value(target.index)
            old = expressions.load(target, container, index)
            store = partial(expressions.store, target, container, index)
        else:
            old, store = expressions.value(target), partial(expressions.assign, target)
        new = expressions.calls.operate(node.op, [old, expressions.value(node.rvalue)], node)
        if isinstance(old, ListOf) and isinstance(new, ListOf):  # a list changes in place
            self._state.bind(old.cells[0], self._state.bindings[new.cells[0]], node)
            new = old
        store(new)

    def _FuncDef(self, node: nodes.FuncDef) -> None:
        self._state.bind(node, self._expressions.closure(node), node)

    def _Decorator(self, node: nodes.Decorator) -> None:
        self._state.bind(node, self._expressions.closure(node.func), node)

    def _ReturnStmt(self, node: nodes.ReturnStmt) -> None:
        frame = self._frames[-1]
        value = self._expressions.value(node.expr) if node.expr else NONE
        value = require_as_declared(self._state, frame.returns, value, "the result", node)
        frame.exits.append(self._paths.leave(frame.target, "return", node, value))

    def _BreakStmt(self, node: nodes.BreakStmt) -> None:
        self._paths.leave(self._frames[-1].loops[-1][0], "break", node)

    def _ContinueStmt(self, node: nodes.ContinueStmt) -> None:
        self._paths.leave(self._frames[-1].loops[-1][1], "continue", node)

    def _AssertStmt(self, node: nodes.AssertStmt) -> None:
        test = self._expressions.test(node.expr)
        if node.msg and isinstance(test, Computed):
            self._expressions.value(node.msg)

    def _IfStmt(self, node: nodes.IfStmt) -> None:
        arms = partial(self._Block, node.body[0]), partial(self._Block, node.else_body)
        self._choose(_links(node.expr[0], node.else_body), *arms)

    def _choose(
        self, tests: list[nodes.Expression], then: Callable[[], None], otherwise: Callable[[], None]
    ) -> None:
        first, *rest = tests
        passed = partial(self._choose, rest, then, otherwise) if rest else then
        self._paths.branch(self._expressions.test(first), first, passed, otherwise)

    def _WithStmt(self, node: nodes.WithStmt, first: int = 0) -> None:
        if first == len(node.expr):
            return self._Block(node.body)
        state, place, target = self._state, node.expr[first], node.target[first]
        opening = self._expressions.value(place)
        if not isinstance(opening, GroupContext):
            if opening is not UNKNOWN:
                fix = "use `warp.only(...)`, `warp.active()` or `warp.partition(key)`"
                cause = "`with` opens only groups in a kernel"
                state.report("warp-unsupported", place, cause, f"{fix}; a tile needs no `with`")
            opening = GroupContext()

        def body(key: Value | None = opening.key) -> None:
            group = nested_group(state.groups, key is not None)
            varies = isinstance(key, Computed) and not isinstance(key.key, Constant)
            within = Within(group, [], key_of(key) if key and varies else None)
            team = Team("Group", group, group)
            state.body.append(within)
            state.groups.append(group)
            with state.inside(within.body):
                if target:
                    self._expressions.assign(target, team)
                self._WithStmt(node, first + 1)
            state.groups.pop()
            team.open = False

        if opening.condition is None:
            return body()
        self._paths.branch(opening.condition, place, body, lambda: None)

    def _round(self, body: nodes.Block, leaving: ExitTarget) -> None:
        loops = self._frames[-1].loops
        with self._paths.region(body) as this_round:
            loops.append((leaving, this_round))
            self._Block(body)
            loops.pop()

    def _leave_unless(self, test: Value, loop: ExitTarget, place: Context) -> None:
        def leave() -> None:
            self._paths.leave(loop, "", place)

        self._paths.branch(test, place, lambda: None, leave)

    def _ForStmt(self, node: nodes.ForStmt) -> None:
        state, place = self._state, node.expr
        source = self._expressions.value(place)
        with self._paths.region(place) as whole:
            if isinstance(source, Counting):
                self._counted_loop(node, source, whole)
            else:
                row = self._expressions.sequences.rounds(source, place)
                if row.exact and state.copies * len(row.items) <= MAX_COPIES:
                    self._unrolled(node, row, whole)
                elif row.items:
                    self._unknown_rounds(node, state.blend(row.items, place), whole)
            self._Block(node.else_body)

    def _unrolled(self, node: nodes.ForStmt, row: Items, whole: ExitTarget) -> None:
        state, copies = self._state, self._state.copies
        state.copies *= len(row.items)
        for item in row.items:
            if state.alive:
                self._expressions.assign(node.index, item)
                self._round(node.body, whole)
        state.copies = copies

    def _unknown_rounds(self, node: nodes.ForStmt, item: Value, whole: ExitTarget) -> None:
        """A loop that is unrolled when compiling is taken to run at least once."""

        def one_round(loop: ExitTarget) -> None:
            self._expressions.assign(node.index, item)
            self._round(node.body, whole)
            if self._state.alive:
                self._leave_unless(UNKNOWN, loop, node.expr)

        self._paths.loop(node.expr, False, one_round)

    def _counted_loop(self, node: nodes.ForStmt, bounds: Counting, whole: ExitTarget) -> None:
        state, place, counter = self._state, node.expr, object()
        stop, step = key_of(bounds.stop), key_of(bounds.step)
        state.body.append(Assign(counter, [key_of(bounds.start)], place, Form.COPY))

        def one_round(loop: ExitTarget) -> None:
            self._leave_unless(Computed(state.derived([counter, stop, step], place)), loop, place)
            now = state.result("copy", [counter], place)
            self._expressions.assign(node.index, Computed(now, bounds.dtype))
            self._round(node.body, whole if node.else_body else loop)
            following = state.result("add", [counter, step], place)
            state.body.append(Assign(counter, [following], place, Form.COPY))

        self._paths.loop(place, True, one_round)

    def _peek(self, node: nodes.Expression) -> Value:
        """The test, without any trace of having made it."""
        state = self._state
        bindings, findings = dict(state.bindings), len(state.findings)
        with state.inside([]):
            test = self._expressions.test(node)
        state.bindings = bindings
        del state.findings[findings:]
        return test

    def _WhileStmt(self, node: nodes.WhileStmt) -> None:
        state, place, copies = self._state, node.expr, self._state.copies
        endless = isinstance(place, nodes.IntExpr) or getattr(place, "name", "") == "True"
        with self._paths.region(place) as whole:
            test, ended = self._peek(place), False
            while isinstance(test, Plain) and test.known and not ended:
                if test.value and (endless or state.copies + copies > MAX_COPIES):
                    break
                state.copies += copies
                self._expressions.test(place)
                if test.value:
                    self._round(node.body, whole)
                ended = not (test.value and state.alive)
                test = UNKNOWN if ended else self._peek(place)
            state.copies = copies
            if not ended:
                self._while_loop(node, whole, endless or isinstance(test, Computed))
            self._Block(node.else_body)

    def _while_loop(self, node: nodes.WhileStmt, whole: ExitTarget, run_time: bool) -> None:
        def one_round(loop: ExitTarget) -> None:
            for link in _links(node.expr, node.else_body):
                if isinstance(test := self._expressions.test(link), Computed):
                    self._leave_unless(test, loop, link)
            self._round(node.body, loop if run_time and not node.else_body else whole)
            if self._state.alive and not run_time:
                self._leave_unless(UNKNOWN, loop, node.expr)

        self._paths.loop(node.expr, run_time, one_round)
