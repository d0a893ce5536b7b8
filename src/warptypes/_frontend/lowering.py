"""From a kernel's text to its program, inlining helpers on the way."""

from __future__ import annotations

import ast
import inspect
from typing import Any, NamedTuple

from .._core.errors import Code
from .._ir.builder import Builder
from .._ir.nodes import Program
from .._lang.collectives import Scope
from .._lang.context import CURRENT_KERNEL, KernelContext, compile_error
from .annotations import Annotation, TypeVars, annotation_of, enforce
from .bindings import Frame
from .constants import Dependencies
from .environment import Environment
from .expressions import Expressions
from .helpers import Closure, Helper
from .live import LiveEnvironment
from .paths import Paths
from .recovery import as_compile_errors
from .source import Source
from .state import State
from .statements import Statements
from .syntax import assigned_names, parameters_of


class Arguments(NamedTuple):
    """What one variant of a kernel is compiled for."""

    program: Program  # with its parameters, and an empty body
    values: dict[str, Any]  # what each of the kernel's parameters stands for
    type_vars: TypeVars
    traced: bool = False  # keep the steps that only a picture of the lanes needs


def lower_in(
    source: Source,
    arguments: Arguments,
    environment: Environment,
    dependencies: Dependencies | None = None,
) -> None:
    """Fill in the body of `arguments.program`. `dependencies` learns what Python code has read."""
    lowering = _Lowering(source, arguments, environment)
    token = CURRENT_KERNEL.set(lowering.state.context)
    try:
        with as_compile_errors():
            lowering.kernel(arguments.values)
            effects = lowering.state.effects
            effects.outside.finish(dependencies, effects.is_made)
    finally:
        CURRENT_KERNEL.reset(token)


def lower(
    source: Source, program: Program, arguments: dict[str, Any], type_vars: TypeVars, traced: bool
) -> Dependencies:
    """Lower a kernel for a launch, and give what the result depends on."""
    environment = LiveEnvironment()
    given = Arguments(program, arguments, type_vars, traced)
    lower_in(source, given, environment, environment.dependencies)
    return environment.dependencies


def _returning(value: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Return(value), value)


class _Lowering:
    def __init__(self, source: Source, arguments: Arguments, environment: Environment) -> None:
        program, _, type_vars, traced = arguments
        context = KernelContext(program, Builder(program.body, program.span), self._inline)
        frame = Frame(
            source, None, frozenset(assigned_names(source.tree.body)), type_vars=type_vars
        )
        self.state = State(context, frame, environment, traced)
        self._paths = Paths(self.state)
        self._expressions = Expressions(self.state, self._paths)
        self._known: dict[ast.AST, tuple[frozenset[str], dict[str, Annotation]]] = {}

    def kernel(self, arguments: dict[str, Any]) -> None:
        for name, value in arguments.items():
            self.state.bind(name, value)
        self._body(self.state.frame.source.tree, None)

    def _body(self, node: ast.FunctionDef | ast.Lambda, returns: Annotation | None) -> Any:
        state, span = self.state, self.state.at(node)
        body = node.body if isinstance(node, ast.FunctionDef) else [_returning(node.body)]
        with self._paths.region(span, "the result of this helper", returns is not None) as function:
            Statements(state, self._paths, self._expressions, function, returns).run(body)
            state.b.span = span
        state.alive = True
        if returns is None or not function.paths:
            return function.result
        # Each `return` was held to the annotation, but so must be the choice among them.
        return enforce(returns, function.result, "the result", state.frame.type_vars)

    def _inspect(
        self, node: ast.FunctionDef | ast.Lambda, source: Source, hints: dict[str, Any] | None
    ) -> tuple[frozenset[str], dict[str, Annotation]]:
        """A function's local names, and the annotations of its parameters and its result."""
        if node not in self._known:
            written = {arg.arg: arg.annotation for arg in parameters_of(node.args)} | {
                "return": getattr(node, "returns", None)
            }
            annotations = {
                name: annotation_of(
                    ast.unparse(hint) if hints is None else hints[name],
                    source,
                    source.span(hint),
                    self.state.environment,
                )
                for name, hint in written.items()
                if hint
            }
            body = node.body if isinstance(node, ast.FunctionDef) else [node.body]
            self._known[node] = frozenset(assigned_names(body)), annotations
        return self._known[node]

    def _inline(
        self, function: Helper | Closure, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        state, call = self.state, self.state.b.span
        if isinstance(function, Helper):
            source, signature, parent = function._source, function._source.signature, None
            node: ast.FunctionDef | ast.Lambda = source.tree
            local_names, annotations = self._inspect(node, source, source.annotations)
        else:
            node, signature, parent = function.node, function.signature, function.frame
            source = parent.source
            local_names, annotations = self._inspect(node, source, None)
        name = f"`{getattr(node, 'name', 'lambda')}`"
        # A helper may be used again by a function that it was given, as in nested `for_each`s.
        callbacks = [n for n, called in enumerate(state.calling) if isinstance(called, Closure)]
        if function in state.calling[callbacks[-1] if callbacks else 0 :]:
            raise compile_error(
                Code.UNSUPPORTED,
                f"{name} calls itself, but helpers are inlined",
                "write it as a loop",
            )
        frame = Frame(source, call, local_names, parent, dict(parent.type_vars) if parent else {})
        arguments = self._arguments(signature, args, kwargs, annotations, frame, name)
        state.budget.step()
        state.calling.append(function)
        try:
            with state.budget.nested(), state.entering(frame), state.effects.running(None):
                for parameter, value in arguments.items():
                    state.bind(parameter, value)
                result = self._body(node, annotations.get("return", Annotation()))
        finally:
            state.calling.pop()
        state.b.span = call
        return state.effects.hand_over(result)

    def _arguments(
        self,
        signature: inspect.Signature,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        annotations: dict[str, Annotation],
        frame: Frame,
        name: str,
    ) -> dict[str, Any]:
        try:
            given = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise compile_error(
                Code.TYPE,
                f"{name} cannot be called so: {error}",
                f"it takes ({', '.join(signature.parameters)})",
            ) from None
        given.apply_defaults()
        arguments, call = dict(given.arguments), self.state.b.span
        for parameter, value in arguments.items():
            if signature.parameters[parameter].kind is inspect.Parameter.VAR_KEYWORD:
                self.state.effects.made(value)
            elif isinstance(value, ast.expr):  # the default of a `def` that has never run
                with self.state.entering(Frame(frame.source, call, frozenset())):
                    arguments[parameter] = self._expressions.value(value)
        self.state.b.span = call
        # Typed arguments go first, so that a Python number can take the dtype of their TypeVar.
        for parameter in sorted(arguments, key=lambda p: isinstance(arguments[p], int | float)):
            value = arguments[parameter]
            if isinstance(value, Scope):
                value._require_flow(f"{name}, which is given the {value._noun},")
            if parameter in annotations:
                what = f"`{parameter}` of {name}"
                self.state.effects.look_at(value)
                arguments[parameter] = enforce(annotations[parameter], value, what, frame.type_vars)
        return arguments
