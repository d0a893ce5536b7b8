"""All that the plugin needs of mypy beyond its plugin interface."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from mypy import nodes
from mypy.binder import ConditionalTypeBinder
from mypy.checker import TypeChecker
from mypy.errors import ErrorInfo, Errors
from mypy.version import __version__

# mypy has no hook for "this function has been checked". So the body is wrapped in
# `try: ... finally: "kernel".__sizeof__()`, and that call has a hook.
SENTINEL = "builtins.str.__sizeof__"
_MARK = "warptypes:"

_OLDEST = (1, 18)
_NEEDED = {
    TypeChecker: (
        "accept binder check_func_item current_node_deferred deferred_nodes lookup_type_or_none "
        "msg scope tree tscope"
    ),
    Errors: "_watchers error_info_map file ignored_files",
    ErrorInfo: "code line message severity",
    ConditionalTypeBinder: "top_frame_context",
}


def _set_by_constructor(owner: type) -> tuple[str, ...]:
    """Where mypy is not compiled, its classes do not show their instances' attributes."""
    code = getattr(vars(owner).get("__init__"), "__code__", None)
    return code.co_names if code else ()


def misfit() -> str:
    """Why this mypy cannot run the plugin, or nothing."""
    if tuple(map(int, __version__.split(".")[:2])) < _OLDEST:
        return f"it needs mypy {'.'.join(map(str, _OLDEST))} or later, and this is {__version__}"
    missing = [
        f"{owner.__name__}.{name}"
        for owner, names in _NEEDED.items()
        for name in names.split()
        if not hasattr(owner, name) and name not in _set_by_constructor(owner)
    ]
    return f"mypy {__version__} has no {', '.join(missing)}" if missing else ""


def add_sentinel(function: nodes.FuncDef, kind: str) -> None:
    mark = nodes.StrExpr(_MARK + kind)
    method = nodes.MemberExpr(mark, SENTINEL.rpartition(".")[2])
    call = nodes.CallExpr(method, [], [], [])
    statement = nodes.ExpressionStmt(call)
    body, final = nodes.Block(function.body.body), nodes.Block([statement])
    wrapper = nodes.TryStmt(body, [], [], [], None, final)
    for node in (mark, method, call, statement, body, final, wrapper):
        node.set_line(function.body.body[0])
    function.body.body = [wrapper]


def marked_kind(call: nodes.Context) -> str:
    """What `add_sentinel` was given, if this call is a sentinel."""
    mark = getattr(getattr(call, "callee", None), "expr", None)
    is_mark = isinstance(mark, nodes.StrExpr) and mark.value.startswith(_MARK)
    return mark.value.removeprefix(_MARK) if is_mark and isinstance(mark, nodes.StrExpr) else ""


def wrapped_body(function: nodes.FuncItem) -> nodes.Block | None:
    """The body as the user wrote it, if it has a sentinel."""
    match function.body.body:
        case [nodes.TryStmt(finally_body=nodes.Block(body=[nodes.ExpressionStmt() as last])) as s]:
            return s.body if marked_kind(last.expr) else None
    return None


def body_is_checked(checker: TypeChecker, function: nodes.FuncDef) -> bool:
    """At a decorator's hook. mypy 2 leaves most bodies for later, and any may be deferred."""
    at_once = getattr(checker, "recurse_into_functions", True)
    if not at_once and not getattr(function, "def_or_infer_vars", False):
        return False
    enclosing = [function, *checker.scope.stack]
    return not any(deferred.node in enclosing for deferred in checker.deferred_nodes)


def check_again(checker: TypeChecker, body: nodes.Block) -> None:
    """From the sentinel of this body."""
    outer, checker.binder = checker.binder, ConditionalTypeBinder(checker.options)
    with checker.binder.top_frame_context():
        checker.accept(body)
    checker.binder = outer


def messages(checker: TypeChecker) -> list[ErrorInfo]:
    """Of this file so far. Changes to the list count."""
    errors = checker.msg.errors
    return errors.error_info_map.get(errors.file, [])


def held_back(checker: TypeChecker) -> list[ErrorInfo]:
    """Of the expression being checked, if mypy reports them only at its end. Changes count."""
    watchers = checker.msg.errors._watchers
    return getattr(watchers[-1], "_filtered", None) or [] if watchers else []


def is_silenced(checker: TypeChecker) -> bool:
    """Whether this is a file whose errors nobody sees, such as an installed package's."""
    return checker.msg.errors.file in checker.msg.errors.ignored_files


def attempt_failed(checker: TypeChecker) -> bool:
    """Whether mypy is trying an overload or an operator, and has found that it does not fit."""
    return any(watcher.has_new_errors() for watcher in checker.msg.errors._watchers[-1:])


@contextmanager
def unfiltered(checker: TypeChecker) -> Iterator[None]:
    """An error reported while mypy tries an operator would only make it try another."""
    errors = checker.msg.errors
    watchers, errors._watchers = errors._watchers, []
    try:
        yield
    finally:
        errors._watchers = watchers
