"""From a kernel's text to its program, inlining helpers on the way."""

from __future__ import annotations

import ast
import inspect
from typing import Any

from .._core.errors import Code, WarpError
from .._ir.builder import Builder
from .._ir.nodes import Program
from .._lang.collectives import Scope
from .._lang.context import CURRENT_KERNEL, KernelContext, compile_error
from . import refusals
from .annotations import Claim, TypeVars, claim_of, enforce
from .bindings import Frame
from .constants import Dependencies
from .expressions import Expressions
from .helpers import Closure, Helper
from .paths import Paths
from .source import Source
from .state import State, too_deep
from .statements import Statements
from .syntax import assigned_names, parameters_of


def lower(
    source: Source, program: Program, arguments: dict[str, Any], type_vars: TypeVars, traced: bool
) -> Dependencies:
    """Fill in the program's body. `arguments` holds what each parameter stands for."""
    lowering = _Lowering(source, program, type_vars, traced)
    token = CURRENT_KERNEL.set(lowering.state.context)
    try:
        lowering.kernel(arguments)
    except WarpError:
        raise
    except RecursionError:
        raise too_deep() from None
    except Exception as error:
        raise refusals.python_error(error) from _in_user_code(error)
    finally:
        CURRENT_KERNEL.reset(token)
    return lowering.state.dependencies


def _in_user_code(error: Exception) -> Exception | None:
    """The error, with only its frames below ours, if it came from a function of the user's."""
    trace, below = error.__traceback__, None
    while trace:
        ours = trace.tb_frame.f_globals.get("__name__", "").startswith("warptypes.")
        below = None if ours else below or trace
        trace = trace.tb_next
    return error.with_traceback(below) if below else None


def _returning(value: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Return(value), value)


class _Lowering:
    def __init__(self, source: Source, program: Program, type_vars: TypeVars, traced: bool) -> None:
        context = KernelContext(program, Builder(program.body, program.span), self._inline)
        frame = Frame(
            source, None, frozenset(assigned_names(source.tree.body)), type_vars=type_vars
        )
        self.state = State(context, frame, traced)
        self._paths = Paths(self.state)
        self._expressions = Expressions(self.state, self._paths)
        self._calling: list[Helper | Closure] = []
        self._known: dict[ast.AST, tuple[frozenset[str], dict[str, Claim]]] = {}

    def kernel(self, arguments: dict[str, Any]) -> None:
        for name, value in arguments.items():
            self.state.dependencies.follow(value)
            self.state.bind(name, value)
        self._body(self.state.frame.source.tree, None)

    def _body(self, node: ast.FunctionDef | ast.Lambda, returns: Claim | None) -> Any:
        state, span = self.state, self.state.at(node)
        body = node.body if isinstance(node, ast.FunctionDef) else [_returning(node.body)]
        with self._paths.region(span, what="the result of this helper") as function:
            Statements(state, self._paths, self._expressions, function, returns).run(body)
            state.b.span = span
        state.alive = True
        if returns is None or not function.paths:
            return function.result
        # Each `return` was held to the claim, but so must be the choice among them.
        return enforce(returns, function.result, "the result", state.frame.type_vars)

    def _inspect(
        self, node: ast.FunctionDef | ast.Lambda, source: Source, annotations: dict[str, Any] | None
    ) -> tuple[frozenset[str], dict[str, Claim]]:
        """A function's local names, and the claims of its parameters and its result."""
        if node not in self._known:
            written = {arg.arg: arg.annotation for arg in parameters_of(node.args)} | {
                "return": getattr(node, "returns", None)
            }
            claims = {
                name: claim_of(
                    ast.unparse(hint) if annotations is None else annotations[name],
                    source,
                    source.span(hint),
                )
                for name, hint in written.items()
                if hint
            }
            body = node.body if isinstance(node, ast.FunctionDef) else [node.body]
            self._known[node] = frozenset(assigned_names(body)), claims
        return self._known[node]

    def _inline(
        self, function: Helper | Closure, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        state, call = self.state, self.state.b.span
        if isinstance(function, Helper):
            source, signature, parent = function._source, function._signature, None
            node: ast.FunctionDef | ast.Lambda = source.tree
            local_names, claims = self._inspect(node, source, source.function.__annotations__)
        else:
            node, signature, parent = function.node, function.signature, function.frame
            source = parent.source
            local_names, claims = self._inspect(node, source, None)
        name = f"`{getattr(node, 'name', 'lambda')}`"
        # A helper may be used again by a function that it was given, as in nested `for_each`s.
        callbacks = [n for n, called in enumerate(self._calling) if isinstance(called, Closure)]
        if function in self._calling[callbacks[-1] if callbacks else 0 :]:
            raise compile_error(
                Code.UNSUPPORTED,
                f"{name} calls itself, but helpers are inlined",
                "write it as a loop",
            )
        frame = Frame(source, call, local_names, parent, dict(parent.type_vars) if parent else {})
        arguments = self._arguments(signature, args, kwargs, claims, frame.type_vars, name)
        self._calling.append(function)
        state.step()
        with state.nested(), state.entering(frame):
            for parameter, value in arguments.items():
                state.bind(parameter, value)
            result = self._body(node, claims.get("return", Claim()))
        self._calling.pop()
        state.b.span = call
        return result

    def _arguments(
        self,
        signature: inspect.Signature,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        claims: dict[str, Claim],
        bound: TypeVars,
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
        arguments = dict(given.arguments)
        # Typed arguments go first, so that a plain number can take the dtype of their TypeVar.
        for parameter in sorted(arguments, key=lambda p: isinstance(arguments[p], int | float)):
            value = arguments[parameter]
            if isinstance(value, Scope):
                value._require_flow(f"{name}, which is given the {value._noun},")
            if parameter in claims:
                what = f"`{parameter}` of {name}"
                arguments[parameter] = enforce(claims[parameter], value, what, bound)
        return arguments
