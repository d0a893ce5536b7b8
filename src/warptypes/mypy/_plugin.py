"""The hooks."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import cast

from mypy import nodes, plugin
from mypy.checker import TypeChecker
from mypy.options import Options
from mypy.semanal import is_trivial_body
from mypy.types import (
    AnyType,
    CallableType,
    FunctionLike,
    Instance,
    Parameters,
    Type,
    UnionType,
    get_proper_type,
)

from .._check.static.library import is_ours
from .._core.errors import Code
from .._core.scalars import is_float
from . import _internals as internals
from . import _launches as launches
from . import _messages as messages
from ._declared import dtype_of, kind_of, sequence_item, weakest_value
from ._dependencies import Dependencies
from ._eager import DECORATORS, RANGED, Conditions, check_range
from ._module import ModuleCheck
from ._project import MypyProject
from ._widening import widen

_FOLDS = ("builtins.min", "builtins.max", "builtins.sum")
_ROWS = ("builtins.list", "builtins.tuple")
_MAX_WIDENINGS = 4  # each may show that further variables vary

_Call = plugin.FunctionContext | plugin.MethodContext


def _checker(ctx: _Call | plugin.FunctionSigContext | plugin.MethodSigContext) -> TypeChecker:
    return cast(TypeChecker, ctx.api)


class WarpPlugin(plugin.Plugin):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._project = MypyProject(self)
        self._dependencies = Dependencies(options, self._project)
        self._hook = cache(self._find_hook)  # mypy asks at each overload that it tries
        self._last_binder: object = None
        self._conditions: tuple[TypeChecker, Conditions] | None = None
        self._module: ModuleCheck | None = None

    def report_config_data(self, ctx: plugin.ReportConfigContext) -> str | None:
        if ctx.path.endswith(".pyi"):
            return None
        # A cached module keeps the path that it was parsed at, and its text is read from there.
        return f"{self._dependencies.stamp(ctx.id)} {ctx.path}"

    def get_additional_deps(self, file: nodes.MypyFile) -> list[tuple[int, str, int]]:
        self._dependencies.parsed(file)
        return []

    def get_function_hook(self, fullname: str) -> Callable[[plugin.FunctionContext], Type] | None:
        if fullname in DECORATORS:
            return partial(self._decorator, DECORATORS[fullname])
        # For a NamedTuple, mypy 1 gives only the last part of the name.
        if fullname.isidentifier() or launches.has_launch_fields(self._project.symbol(fullname)):
            return _applied
        return _fold if fullname in _FOLDS else self._hook(fullname)

    def get_method_hook(self, fullname: str) -> Callable[[plugin.MethodContext], Type] | None:
        return self._sentinel if fullname == internals.SENTINEL else self._hook(fullname)

    def _find_hook(self, name: str) -> Callable[[_Call], Type] | None:
        if name in RANGED:
            return partial(self._ranged, name)
        if not is_ours(name):
            return None
        return self._launch if name in launches.METHODS or self._takes_launch(name) else self._made

    def _takes_launch(self, name: str) -> bool:
        return is_ours(name) and launches.takes_launch(self._project.symbol(name))

    def get_method_signature_hook(
        self, fullname: str
    ) -> Callable[[plugin.MethodSigContext], FunctionLike] | None:
        if fullname == "builtins.list.__setitem__":
            return _list_store
        kind, _, method = fullname.rpartition(".")
        if method == "_replace" and launches.has_launch_fields(self._project.symbol(kind)):
            return lambda ctx: launches.filling(_checker(ctx), ctx)
        if fullname not in launches.METHODS:
            return None
        return lambda ctx: _signature(ctx, launches.parameters_of(ctx.type))

    def get_function_signature_hook(
        self, fullname: str
    ) -> Callable[[plugin.FunctionSigContext], FunctionLike] | None:
        def hook(ctx: plugin.FunctionSigContext) -> FunctionLike:
            if not ctx.args or not ctx.args[0]:
                return ctx.default_signature
            with _checker(ctx).msg.filter_errors():
                launch = ctx.api.get_expression_type(ctx.args[0][0])
            return _signature(ctx, launches.parameters_of(launch))

        symbol = self._project.symbol(fullname)
        if launches.has_launch_fields(symbol):
            return lambda ctx: launches.filling(_checker(ctx), ctx)
        return hook if self._takes_launch(fullname) else None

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
        if internals.is_silenced(checker):
            return ctx.default_return_type
        if not isinstance(function, nodes.FuncDef):
            if given:
                cause = f"warptypes could not check this, as `wt.{kind}` is not given a `def`"
                messages.fail(checker, Code.UNCHECKED, ctx.context, cause)
        elif _is_skipped(checker, function):
            self._analyse(checker, function, kind, ctx.context)
        elif _needs_sentinel(function):
            internals.add_sentinel(function, kind)
            if internals.body_is_checked(checker, function):
                with checker.tscope.function_scope(function):  # under which the daemon files errors
                    if _widened(checker, function):
                        checker.check_func_item(function, name=function.name)  # to the sentinel
                    else:
                        self._analyse(checker, function, kind, function)
        return ctx.default_return_type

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
            self._analyse(checker, function, kind, function)
            self._last_binder = binder
        return ctx.default_return_type

    def _analyse(
        self, checker: TypeChecker, function: nodes.FuncDef, kind: str, place: nodes.Context
    ) -> None:
        # Under the daemon one checker serves many edits, and any file may have changed.
        is_daemon = self.options.fine_grained_incremental
        if is_daemon or self._module is None or self._module.checker is not checker:
            self._module = ModuleCheck(checker, self._project, self._dependencies)
        self._module.check(function, kind == "kernel", place)


def _is_skipped(checker: TypeChecker, function: nodes.FuncDef) -> bool:
    """Whether no sentinel would be reached in step with this hook."""
    if not function.is_decorated and function not in checker.tree.defs:
        return True
    return function.is_dynamic() and not checker.options.check_untyped_defs


def _needs_sentinel(function: nodes.FuncDef) -> bool:
    body = function.body
    return bool(body.body) and not internals.wrapped_body(function) and not is_trivial_body(body)


def _applied(ctx: _Call) -> Type:
    """For `Pair[f32](...)`, mypy asks for no signature."""
    if isinstance(getattr(ctx.context, "callee", None), nodes.IndexExpr):
        launches.check_filled(_checker(ctx), ctx)
    return ctx.default_return_type


def _fold(ctx: plugin.FunctionContext) -> Type:
    """`min(x, 0)` and `sum(xs)` give a kernel's value, though a Python number takes part."""
    given = [sequence_item(get_proper_type(typ)) or typ for types in ctx.arg_types for typ in types]
    has_key = any("key" in names for names in ctx.arg_names)
    return (None if has_key else weakest_value(given)) or ctx.default_return_type


def _list_store(ctx: plugin.MethodSigContext) -> FunctionLike:
    """A Python number takes the dtype of the values in a list, as in `v[0] = -math.inf`.

    A row of values may be a list or a tuple.
    """
    default = ctx.default_signature
    item = get_proper_type(default.arg_types[-1])
    if isinstance(item, Instance) and item.type.fullname in _ROWS and kind_of(item.args[0]):
        rows = [ctx.api.named_generic_type(name, [item.args[0]]) for name in _ROWS]
        return default.copy_modified(arg_types=[*default.arg_types[:-1], UnionType(rows)])
    if not isinstance(item, Instance) or kind_of(item) not in ("PerLane", "Uniform"):
        return default
    dtype = dtype_of(item.args[0])
    name = "builtins.float" if dtype is None or is_float(dtype) else "builtins.int"
    wider = UnionType([item, ctx.api.named_generic_type(name, [])])
    return default.copy_modified(arg_types=[*default.arg_types[:-1], wider])


def _signature(
    ctx: plugin.FunctionSigContext | plugin.MethodSigContext, parameters: Parameters | None
) -> CallableType:
    # mypy lets `*arrays` fill every parameter, and then finds the arguments after it too many.
    positional = [kind for kind in getattr(ctx.context, "arg_kinds", ()) if kind != nodes.ARG_NAMED]
    if parameters is None or nodes.ARG_STAR in positional[:-1]:
        return ctx.default_signature
    return launches.signature(ctx.default_signature, parameters)


def _widened(checker: TypeChecker, function: nodes.FuncDef) -> bool:
    """Whether variables have been widened, so that the body is to be checked again."""
    lines = {info.line for info in messages.mismatches(checker, function)}
    body = internals.wrapped_body(function)
    if not (lines and body and widen(body, lines)):
        return False
    messages.forget_mismatches(checker, function)
    return True
