"""Lowers the statements of one function."""

from __future__ import annotations

import ast
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

from .._core.errors import Code, Span
from .._core.scopes import nested_group
from .._ir.builder import FALSE
from .._ir.nodes import Operand, Within, ops_in
from .._lang.apply import operand
from .._lang.context import compile_error
from .._lang.group import Group, GroupContext
from .._lang.operands import describe
from .._lang.ranges import Range
from .._lang.values import AnyValue
from .._passes.prune import matters_on_gpu
from . import calls, refusals
from .annotations import Annotation, annotation_of, enforce
from .bindings import peek
from .carrying import LoopHead
from .expressions import Expressions, condition_of
from .merging import rewind, starting
from .objects import at_run_time
from .output import emit_assertion
from .paths import ExitTarget, Paths
from .progress import iterations
from .recovery import recovering
from .state import State
from .syntax import can_leave, effects_of_an_iteration, with_test_split


class Statements:
    """`function` is where a `return` goes, and `returns` its annotation."""

    def __init__(
        self,
        state: State,
        paths: Paths,
        expressions: Expressions,
        function: ExitTarget,
        returns: Annotation | None,
    ) -> None:
        self._state, self._paths, self._expressions = state, paths, expressions
        self._function, self._returns = function, returns
        self._loops: list[tuple[ExitTarget, ExitTarget]] = []  # where `break` and `continue` go

    def run(self, body: list[ast.stmt]) -> None:
        state = self._state
        for node in body:
            if not state.alive:
                return
            state.at(node)
            state.budget.step()
            held = len(state.operands)
            if len(state.calling) < state.environment.recovery_depth:
                with recovering(state, self._paths, node):
                    self._statement(node)
            else:
                self._statement(node)
            del state.operands[held:]

    def _statement(self, node: ast.stmt) -> None:
        method = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            raise refusals.unsupported(node)
        method(node)

    def _Pass(self, node: ast.Pass) -> None:
        pass

    def _Expr(self, node: ast.Expr) -> None:
        state, expression = self._state, node.value
        if isinstance(expression, ast.Call):
            function = self._expressions.value(expression.func)
            value = self._expressions.call(expression, function)
            state.effects.outside.forget_call(function)
            dropped = isinstance(value, GroupContext | Range) or (
                at_run_time(value) and not calls.has_effect(function)
            )
        else:
            start = len(state.b.body)
            value = self._expressions.value(expression)
            # These may stand for a statement.
            if isinstance(expression, ast.ListComp | ast.IfExp | ast.BoolOp):
                acts = any(map(matters_on_gpu, ops_in(state.b.body[start:])))
                dropped = at_run_time(value) and not acts
            else:
                dropped = value is not None and not isinstance(
                    expression, ast.Constant | ast.NamedExpr
                )
        if dropped:
            state.at(node)
            raise compile_error(
                Code.DROPPED, "this computes a value and throws it away", use_for(value)
            )

    def _Assign(self, node: ast.Assign) -> None:
        value = self._expressions.value(node.value)
        for target in node.targets:
            self._expressions.assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        frame = self._state.frame
        if isinstance(node.target, ast.Name):
            names = {name: peek(value) for name, value in frame.names.items()}
            text, span = ast.unparse(node.annotation), self._state.at(node.annotation)
            annotation = annotation_of(text, frame.source, span, self._state.environment, names)
            frame.annotations[node.target.id] = annotation
        if node.value:
            self._expressions.assign(node.target, self._expressions.value(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        expressions, target = self._expressions, node.target
        if isinstance(target, ast.Subscript):
            container, index = expressions.value(target.value), expressions.value(target.slice)
            old = expressions.load(target, container, index)
            store = partial(expressions.store, target, container, index)
        else:
            old, store = expressions.value(target), partial(expressions.assign, target)
        store(expressions.update(node, old, expressions.value(node.value)))

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        state = self._state
        decorators = [(place, self._expressions.value(place)) for place in node.decorator_list]
        function = self._expressions.closure(node)
        for place, decorator in reversed(decorators):
            state.at(place)
            function = calls.call(state, decorator, [function], {})
        state.at(node)
        state.bind(node.name, function)

    def _Return(self, node: ast.Return) -> None:
        value = self._expressions.value(node.value) if node.value else None
        self._state.at(node)
        if self._returns is not None:
            value = enforce(self._returns, value, "the result", self._state.frame.type_vars)
        elif value is not None:
            raise compile_error(
                Code.UNSUPPORTED, "a kernel returns nothing", "store the result in a Buffer"
            )
        self._paths.leave(self._function, "return", value)

    def _Break(self, node: ast.Break) -> None:
        self._paths.leave(self._loops[-1][0], "break")

    def _Continue(self, node: ast.Continue) -> None:
        self._paths.leave(self._loops[-1][1], "continue")

    def _Assert(self, node: ast.Assert) -> None:
        state = self._state
        if isinstance(node.test, ast.Tuple):
            raise compile_error(
                Code.TYPE,
                "a tuple is always true",
                "write `assert test, message`, without brackets",
            )
        test = self._expressions.test(node.test)
        if test is True:
            return
        mentioned = dict.fromkeys(n.id for n in ast.walk(node.test) if isinstance(n, ast.Name))
        named = [
            (name, v)
            for name in mentioned
            if isinstance(v := peek(state.frame.names.get(name)), AnyValue)
        ]

        def check(holds: Operand) -> None:
            message = self._expressions.value(node.msg) if node.msg else None
            state.at(node)
            emit_assertion(state, holds, message, named)

        if test is False:
            check(FALSE)
        elif node.msg is None:
            check(condition_of(test))
        else:  # only lanes that fail evaluate the message
            self._paths.branch(
                condition_of(test), state.at(node), lambda: None, partial(check, FALSE)
            )

    def _If(self, node: ast.If) -> None:
        node = with_test_split(node)
        test = self._expressions.test(node.test)
        if isinstance(test, bool):
            self.run(node.body if test else node.orelse)
        else:
            arms = partial(self.run, node.body), partial(self.run, node.orelse)
            self._paths.branch(condition_of(test), self._state.at(node.test), *arms)

    def _With(self, node: ast.With, first: int = 0) -> None:
        if first == len(node.items):
            return self.run(node.body)
        state, item = self._state, node.items[first]
        opening = self._expressions.value(item.context_expr)
        span = state.at(item.context_expr)
        if not isinstance(opening, GroupContext):
            raise compile_error(
                Code.UNSUPPORTED,
                f"`with` cannot take {describe(opening)}",
                "use `warp.only(...)`, `warp.active()` or `warp.partition(key)`; a tile needs no "
                "`with`",
            )

        def body() -> None:
            groups = state.context.groups
            key = None if opening.key is None else operand(opening.key)
            within = Within(nested_group(groups, key is not None), key, [], span)
            state.b.body.append(within)
            state.b.span = span
            groups.append(within.group)
            with state.b.inside(within.body), state.budget.nested():
                group = Group(opening, within.group)
                if item.optional_vars:
                    self._expressions.assign(item.optional_vars, group)
                self._With(node, first + 1)
            groups.pop()
            group._open = False

        if opening.condition is None:
            return body()
        self._paths.branch(condition_of(opening.condition), span, body, lambda: None)

    def _iteration(self, loop: ast.For | ast.While, leaving: ExitTarget, span: Span) -> None:
        continues = effects_of_an_iteration(loop).continues
        with self._paths.region(span) if continues else nullcontext(leaving) as iteration:
            self._loops.append((leaving, iteration))
            try:
                self.run(loop.body)
            finally:
                self._loops.pop()

    def _For(self, node: ast.For) -> None:
        state, source = self._state, self._expressions.value(node.iter)
        span = state.at(node.iter)
        with self._paths.region(span) as whole:
            if isinstance(source, Range):
                self._counted_loop(node, source, whole, span)
            else:
                for item in self._expressions.items(node.iter, source, not can_leave(node)):
                    self._expressions.assign(node.target, item)
                    state.note_iteration(node.target, item, span)
                    self._iteration(node, whole, span)
                    if not state.alive:
                        break
            self.run(node.orelse)

    def _counted_loop(
        self, node: ast.For, bounds: Range[Any], whole: ExitTarget, span: Span
    ) -> None:
        b, index = self._state.b, []

        def test() -> Operand:
            b.span = span
            more, counter = bounds._iterate()
            index.append(counter)
            return more

        def begin() -> None:
            self._expressions.assign(node.target, index.pop())

        self._run_time_loop(node, whole, span, test, begin, bounds._unroll)

    def _While(self, node: ast.While) -> None:
        node = with_test_split(node)
        state, span = self._state, self._state.at(node.test)

        def test() -> Operand | None:
            passed = self._expressions.test(node.test)
            return None if passed is True else FALSE if passed is False else condition_of(passed)

        with self._paths.region(span) as whole:
            for _ in state.budget.unrolled(iterations(state, node, span), span):
                length = len(state.b.body)
                with starting(state) as before:
                    passed = self._expressions.test(node.test)
                if not isinstance(passed, bool) or (passed and isinstance(node.test, ast.Constant)):
                    del state.b.body[length:]  # the loop makes its own test
                    rewind(state, before)
                    self._run_time_loop(node, whole, span, test)
                    break
                if passed:
                    self._iteration(node, whole, span)
                if not (passed and state.alive):
                    break
            self.run(node.orelse)

    def _run_time_loop(
        self,
        node: ast.For | ast.While,
        whole: ExitTarget,
        span: Span,
        test: Callable[[], Operand | None],
        begin: Callable[[], None] = lambda: None,
        unroll: int | None = None,
    ) -> None:
        state, paths = self._state, self._paths
        state.b.span = span
        head = LoopHead(state, effects_of_an_iteration(node).assigned)
        with paths.loop(span, head) as loop:
            loop.region.counted, loop.region.unroll = isinstance(node, ast.For), unroll
            if (condition := test()) is not None:
                state.b.span = span
                paths.branch(condition, span, lambda: None, partial(paths.leave, loop, ""))
            begin()
            self._iteration(node, whole if node.orelse else loop, span)
            if state.alive:
                state.b.span = span
                head.repeat()


def use_for(value: Any) -> str:
    if isinstance(value, GroupContext):
        return "open the group by `with ... as g:`"
    if callable(value):
        return "call it, with brackets"
    return (
        "assign the result, as nothing is changed in place. To wait for other lanes, use "
        "`sync()`: a vote orders no memory"
    )
