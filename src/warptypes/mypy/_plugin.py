"""The hooks."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import cast

from mypy import nodes, plugin
from mypy.checker import TypeChecker
from mypy.semanal import is_trivial_body
from mypy.types import (
    AnyType,
    CallableType,
    FunctionLike,
    Parameters,
    Type,
    UnionType,
    get_proper_type,
)
from mypy.version import __version__

from .._runtime.launch import Launch
from . import _internals as internals
from . import _launches as launches
from . import _messages as messages
from ._declared import VALUES, fullname, kind_of, sequence_item, weakest
from ._prompt import DECORATORS, RANGED, Conditions, check_range
from ._reading import read
from ._state import MAX_STEPS, TooLarge
from ._widening import widen

_LAUNCH_METHODS = {f"{fullname(Launch)}.{name}" for name in ("__call__", "source", "compile")}
_FOLDS = ("builtins.min", "builtins.max", "builtins.sum")
_MAX_WIDENINGS = 4  # each may show that further variables vary

_Call = plugin.FunctionContext | plugin.MethodContext


def _checker(ctx: _Call | plugin.FunctionSigContext | plugin.AttributeContext) -> TypeChecker:
    return cast(TypeChecker, ctx.api)


def _takes_launch(name: str) -> bool:
    return name.startswith("warptypes._") and name.endswith((".simulate", ".trace"))


@cache
def _fingerprint() -> str:
    """Of the rules, so that mypy's cache does not outlive them."""
    root, digest = Path(__file__).parent.parent, hashlib.sha256()
    for folder in ("mypy", "_analysis", "_ir", "_lang"):
        for path in sorted((root / folder).glob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


class WarpPlugin(plugin.Plugin):
    _last_binder: object = None
    _conditions: tuple[TypeChecker, Conditions] | None = None

    def report_config_data(self, ctx: plugin.ReportConfigContext) -> str | None:
        return _fingerprint() if not ctx.path.endswith(".pyi") else None

    def get_function_hook(self, fullname: str) -> Callable[[plugin.FunctionContext], Type] | None:
        if fullname in DECORATORS:
            return partial(self._decorator, DECORATORS[fullname])
        return _fold if fullname in _FOLDS else self._hook(fullname)

    def get_method_hook(self, fullname: str) -> Callable[[plugin.MethodContext], Type] | None:
        return self._sentinel if fullname == internals.SENTINEL else self._hook(fullname)

    def _hook(self, name: str) -> Callable[[_Call], Type] | None:
        if name in RANGED:
            return partial(self._ranged, name)
        if name in _LAUNCH_METHODS or _takes_launch(name):
            return self._launch
        return self._made if name.startswith(("warptypes._lang", "warptypes._core.lanes")) else None

    def get_method_signature_hook(
        self, fullname: str
    ) -> Callable[[plugin.MethodSigContext], FunctionLike] | None:
        if fullname not in _LAUNCH_METHODS:
            return None
        return lambda ctx: _signature(ctx.default_signature, launches.parameters_of(ctx.type))

    def get_function_signature_hook(
        self, fullname: str
    ) -> Callable[[plugin.FunctionSigContext], FunctionLike] | None:
        def hook(ctx: plugin.FunctionSigContext) -> FunctionLike:
            if not ctx.args or not ctx.args[0]:
                return ctx.default_signature
            with _checker(ctx).msg.filter_errors():
                launch = ctx.api.get_expression_type(ctx.args[0][0])
            return _signature(ctx.default_signature, launches.parameters_of(launch))

        return hook if _takes_launch(fullname) else None

    def _launch(self, ctx: _Call) -> Type:
        is_method = isinstance(ctx, plugin.MethodContext)
        given = [ctx.type] if isinstance(ctx, plugin.MethodContext) else ctx.arg_types[0]
        parameters = launches.parameters_of(given[0] if given else None)
        if parameters and isinstance(ctx.context, nodes.CallExpr):
            launches.check_arguments(_checker(ctx), ctx.context, parameters, 0 if is_method else 1)
        return ctx.default_return_type

    def _ranged(self, name: str, ctx: _Call) -> Type:
        if isinstance(ctx.context, nodes.CallExpr):
            check_range(_checker(ctx), name, ctx.context)
        return ctx.default_return_type

    def _made(self, ctx: _Call) -> Type:
        """Any call or operator of the library may make a condition."""
        checker = _checker(ctx)
        if internals.is_silenced(checker):
            return ctx.default_return_type
        if self._conditions is None or self._conditions[0] is not checker:
            self._conditions = checker, Conditions(checker.tree)
        conditions, function = self._conditions[1], checker.scope.current_function()
        if conditions and not internals.attempt_failed(checker):
            given = (get_proper_type(typ) for types in ctx.arg_types for typ in types)
            if not any(isinstance(typ, AnyType) for typ in given):  # then any overload fits
                conditions.check(checker, ctx.context, ctx.default_return_type)
            for argument in function.arguments if function else ():
                conditions.check(checker, argument.variable, argument.variable.type)
        return ctx.default_return_type

    def _decorator(self, kind: str, ctx: plugin.FunctionContext) -> Type:
        checker = _checker(ctx)
        given = get_proper_type(ctx.arg_types[0][0]) if ctx.arg_types and ctx.arg_types[0] else None
        found = ctx.context if isinstance(ctx.context, nodes.Decorator) else None
        found = found or getattr(given, "definition", None)
        function = found.func if isinstance(found, nodes.Decorator) else found
        if isinstance(function, nodes.FuncDef) and function.is_decorated:
            if _needs_sentinel(checker, function):
                internals.add_sentinel(function, kind)
                if internals.body_is_checked(checker, function):
                    self._checked_already(checker, function, kind)
        return ctx.default_return_type

    def _checked_already(self, checker: TypeChecker, function: nodes.FuncDef, kind: str) -> None:
        if function.is_dynamic() and not checker.options.check_untyped_defs:
            return
        if _widened(checker, function):
            checker.check_func_item(function, name=function.name)  # which gets to the sentinel
        else:
            _analyse(checker, function, kind)

    def _sentinel(self, ctx: plugin.MethodContext) -> Type:
        checker, kind = _checker(ctx), internals.marked_kind(ctx.context)
        function = checker.scope.current_function()
        # mypy checks a `finally` twice.
        if kind and checker.binder is not self._last_binder and not checker.current_node_deferred:
            assert isinstance(function, nodes.FuncDef)
            binder, body = checker.binder, internals.wrapped_body(function)
            for _ in range(_MAX_WIDENINGS):
                if not body or not _widened(checker, function):
                    break
                with internals.unfiltered(checker):
                    internals.check_again(checker, body)
            _analyse(checker, function, kind)
            self._last_binder = binder
        return ctx.default_return_type


def _needs_sentinel(checker: TypeChecker, function: nodes.FuncDef) -> bool:
    """mypy empties the bodies in files whose errors it does not show."""
    if internals.is_silenced(checker) or not function.body.body:
        return False
    return not internals.wrapped_body(function) and not is_trivial_body(function.body)


def _fold(ctx: plugin.FunctionContext) -> Type:
    """`min(x, 0)` and `sum(xs)` give a kernel's value, though a plain number takes part."""
    given = [typ for types in ctx.arg_types for typ in types]
    result = weakest(UnionType([sequence_item(get_proper_type(typ)) or typ for typ in given]))
    has_key = any("key" in names for names in ctx.arg_names)
    return (
        result if result and kind_of(result) in VALUES and not has_key else ctx.default_return_type
    )


def _signature(default: CallableType, parameters: Parameters | None) -> CallableType:
    return launches.signature(default, parameters) if parameters else default


def _widened(checker: TypeChecker, function: nodes.FuncDef) -> bool:
    """Whether variables have been widened, so that the body is to be checked again."""
    lines = {info.line for info in messages.mismatches(checker, function)}
    body = internals.wrapped_body(function)
    if not (lines and body and widen(body, lines)):
        return False
    messages.forget_mismatches(checker, function)
    return True


def _analyse(checker: TypeChecker, function: nodes.FuncDef, kind: str) -> None:
    body = internals.wrapped_body(function)
    assert body
    unchecked = f"warptypes could not check `{function.name}`"
    try:
        reading = read(
            function, body.body, kind == "kernel", checker.tree, checker.lookup_type_or_none
        )
    except (TooLarge, RecursionError):
        cause = f"{unchecked}: it is nested too deeply, or takes over {MAX_STEPS:,} steps"
        fix = "move parts of it into `@wt.device` helpers; a launch still checks it"
        return messages.fail(checker, "warp-unchecked", function, cause, fix)
    except Exception as error:  # never a crash of mypy, and never silence
        if checker.options.raise_exceptions:
            raise
        cause = f"{unchecked} under mypy {__version__}: {error!r}"
        fix = "this is a fault of the plugin; a launch still checks the function"
        return messages.fail(checker, "warp-unchecked", function, cause, fix)
    messages.tidy(checker, function, reading)
    for finding in reading.findings:
        messages.report(checker, finding)
