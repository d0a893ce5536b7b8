"""Calls of plain Python, which run while compiling."""

from __future__ import annotations

import types
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from .._core.errors import Code
from .._ir.operations import OPS
from .._lang import functions
from .._lang.block import Grid
from .._lang.buffer import Buffer
from .._lang.context import compile_error
from .._lang.operands import describe
from .._lang.values import AnyValue
from . import suggestions
from .annotations import SCOPES
from .helpers import Closure, Decorated, Helper
from .output import Text, emit_print
from .state import MAX_STEPS, State

_MUTATORS = frozenset(
    "append extend insert pop popitem remove clear sort reverse add discard update setdefault "
    "fill rotate popleft appendleft "
    "__setitem__ __delitem__ __iadd__ __imul__ __next__ send".split()
)
# These hand kernel values on without looking at them.
TRANSPARENT = (
    "warptypes",
    "builtins",
    "operator",
    "_operator",
    "functools",
    "_functools",
    "itertools",
    "typing",
)


def at_run_time(value: Any) -> bool:
    """Whether it is, or holds, something that exists only in the kernel."""
    if isinstance(value, tuple | list):
        return any(map(at_run_time, value))
    return isinstance(value, (AnyValue, Buffer, Text, *SCOPES))


def _is_inlined(function: Any) -> bool:
    return isinstance(getattr(function, "__func__", function), Helper | Closure)


def has_effect(function: Any) -> bool:
    """Whether a call may be made for its effect alone."""
    name = getattr(function, "__name__", "")
    owner = getattr(function, "__self__", None)
    mutates = name in _MUTATORS and not isinstance(owner, (types.ModuleType, *SCOPES))
    return _is_inlined(function) or mutates or (name in OPS and OPS[name].atomic)


def call(state: State, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if not callable(function):
        fix = (
            suggestions.fix_for_name("grid")
            if isinstance(function, Grid)
            else "leave out the brackets"
        )
        raise compile_error(Code.TYPE, f"this is {describe(function)}, not a function", fix)
    owner = getattr(function, "__self__", None)
    if _is_inlined(function) or isinstance(owner, (AnyValue, Buffer, *SCOPES)):
        return function(*args, **kwargs)
    name = getattr(function, "__name__", type(function).__name__)
    if function is print:
        return emit_print(state.b, *args, **kwargs)
    if function is next or function is setattr:
        raise compile_error(
            Code.UNSUPPORTED,
            f"`{name}` cannot be used in a kernel",
            "use a `for` statement, or a variable",
        )
    home = type(owner).__module__ if owner is not None else getattr(function, "__module__", "")
    if str(home).startswith(("random", "numpy.random")):
        raise compile_error(
            Code.UNSUPPORTED,
            "this would draw one number when compiling, for all threads and launches",
            "pass random numbers in a Buffer, or hash the thread's id",
        )
    if name in _MUTATORS and owner is not None and not isinstance(owner, types.ModuleType):
        state.about_to_change(owner)
    if function not in (len, enumerate, zip, reversed) and any(
        isinstance(arg, range) and arg[MAX_STEPS:] for arg in args
    ):
        raise compile_error(
            Code.UNSUPPORTED,
            f"this range has over {MAX_STEPS:,} items, too many to go through when compiling",
            "loop at run time with `wt.range`",
        )
    if function is min or function is max:
        args = [list(args[0])] if len(args) == 1 else args
        items = args[0] if len(args) == 1 else args
        if at_run_time(items) and not kwargs:
            extreme: Callable[[Any, Any], Any] = (
                functions.minimum if function is min else functions.maximum
            )
            return reduce(extreme, items)
    if at_run_time([*args, *kwargs.values()]):
        _check_takes_values(function, name)
    result = state.environment.call(function, args, kwargs)
    return state.new_list(result) if type(result) is list else result


def _check_takes_values(function: Any, name: str) -> None:
    home = getattr(function, "__module__", None) or type(function).__module__
    module = str(home).partition(".")[0]
    if function in (int, float) or (
        isinstance(function, type) and issubclass(function, np.generic)
    ):
        dtype = {int: "i32", float: "f32"}.get(
            function, name.replace("float", "f").replace("uint", "u").replace("int", "i")
        )
        raise compile_error(
            Code.UNSUPPORTED,
            f"`{name}(...)` makes a constant, and this value exists only at run time",
            f"convert it by `.astype({dtype})`",
        )
    if isinstance(function, Decorated):
        raise compile_error(
            Code.UNSUPPORTED,
            f"`{name}` is a kernel, which only a launch can run",
            "make it a `@wt.device` helper",
        )
    if function is range:
        raise compile_error(
            Code.UNSUPPORTED,
            "`range` is unrolled when compiling, but this bound is known only at run time",
            "write `wt.range`, which loops at run time",
        )
    if function is round:
        raise compile_error(
            Code.UNSUPPORTED, "`round` takes only plain numbers", suggestions.fix_for_function(name)
        )
    if function in (str, repr, format, dict) or isinstance(
        getattr(function, "__self__", None), str
    ):
        raise compile_error(
            Code.UNSUPPORTED,
            f"`{name}` cannot take a value that exists only at run time",
            "use a tuple; for text, `print` it or an f-string",
        )
    if module in ("math", "numpy") and name != "prod":
        cause = f"`{module}.{name}` cannot take a value that exists only at run time"
        raise compile_error(Code.UNSUPPORTED, cause, suggestions.fix_for_function(name))
    owner = getattr(function, "__self__", function)
    is_tuple = issubclass(owner if isinstance(owner, type) else type(owner), tuple)
    if module not in (*TRANSPARENT, "math") and name != "<lambda>" and not is_tuple:
        fix = (
            "hold the values in a NamedTuple"
            if isinstance(function, type)
            else f"put `@wt.device` on `{name}`"
        )
        raise compile_error(
            Code.UNSUPPORTED,
            f"`{name}` is plain Python, but is given a value that exists only at run time",
            fix,
        )
