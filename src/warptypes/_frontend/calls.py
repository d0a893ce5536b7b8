"""Calls of Python functions, which run while compiling."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, ValuesView
from functools import partial, reduce
from types import FunctionType
from typing import Any, get_origin

from .._core.errors import Code
from .._ir.operations import OPS
from .._lang import functions
from .._lang.block import Grid
from .._lang.buffer import Buffer
from .._lang.context import compile_error
from .._lang.operands import describe
from .._lang.values import AnyValue
from . import allowed, refusals, suggestions
from .annotations import SCOPES
from .effects import KernelIterator
from .helpers import Closure, Helper
from .libraries import module_of
from .limits import MAX_ITEMS, MAX_ITEMS_IN_ALL, check_cost, check_length, least_length
from .lists import KernelList
from .objects import ATOMS, CACHED_FUNCTION, Holder, Reach, at_run_time
from .output import Text, emit_print
from .state import State

KERNEL_OBJECTS = (AnyValue, Buffer, *SCOPES)
SEQUENCES = (tuple, list, KernelList, KernelIterator, range, str, dict, set, frozenset)
# These move a sequence's items about, and never look at them.
_STRUCTURAL = (len, iter, list, tuple, zip, enumerate, reversed)
_STRUCTURAL_METHODS = frozenset("append extend insert pop clear copy reverse".split())
_FOLDS = (sum, min, max, math.prod)
_HIGHER_ORDER = (map, reduce, itertools.accumulate, itertools.starmap)
_CONSUMERS = (*_FOLDS, list, tuple, set, frozenset, dict, sorted, reduce)  # go through every item


def is_inlined(function: Any) -> bool:
    called = getattr(function, "__func__", function)
    return isinstance(called, Helper | Closure) or isinstance(type(called).__call__, Helper)


def has_effect(function: Any) -> bool:
    """Whether a call may be made for its effect alone."""
    while isinstance(function, partial):
        function = function.func
    name = getattr(function, "__name__", "")
    changes = function is next or isinstance(getattr(function, "__self__", None), list | dict)
    return is_inlined(function) or changes or (name in OPS and OPS[name].atomic)


def call(
    state: State, function: Any, args: list[Any], kwargs: dict[str, Any], direct: bool = True
) -> Any:
    """A call is `direct` if the kernel's text names the function."""
    if not callable(function):
        is_grid = isinstance(function, Grid)
        fix = suggestions.fix_for_name("grid") if is_grid else "leave out the brackets"
        raise compile_error(Code.TYPE, f"this is {describe(function)}, not a function", fix)
    if type(function) is partial:
        state.effects.look_at(function.keywords)
        return call(
            state, function.func, [*function.args, *args], function.keywords | kwargs, False
        )
    if is_inlined(function):
        return function(*args, **kwargs)
    if isinstance(origin := get_origin(function), type) and issubclass(origin, tuple):
        function = origin  # as in `Pair[f32](a, b)`
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    given = [*args, *kwargs.values()]
    holds_no_objects = all(type(arg) in ATOMS or isinstance(arg, AnyValue) for arg in given)
    if holds_no_objects and _is_of_the_language(function):
        return function(*args, **kwargs)
    if isinstance(owner, KERNEL_OBJECTS):
        try:
            if holds_no_objects:
                return function(*args, **kwargs)
            return state.effects.run(function, args, kwargs)
        except TypeError:
            refusals.check_arguments(function, args, kwargs)
            raise
    allowed.check_callable(function, args)
    if function is print:
        return emit_print(state, *args, **kwargs)
    if args and _tells_lists_from_tuples(function, args):
        state.identities.tell_apart(args[0])
    if function is type and len(given) == 1 and isinstance(args[0], KernelList):
        return list
    if len(args) == 1 and isinstance(args[0], Closure) and _is_device(function):
        return args[0]  # it is inlined as it is
    check_cost(function, args)
    args = [_bounded(state, function, arg) for arg in args]
    if any(function is consumer for consumer in _CONSUMERS):
        check_length(max(map(least_length, args), default=0))
    result: Any
    if isinstance(owner, KernelList) and name in _STRUCTURAL_METHODS:
        args = [*map(partial(iterate, state), args)] if name == "extend" else args
        result = own(state, function(*args, **kwargs)) if name == "copy" else function(*args)
        check_length(len(owner))
    elif any(function is f for f in _STRUCTURAL) and _are_sequences(function, args, kwargs):
        result = _restructure(state, function, args, kwargs)
    else:
        result = _run(state, function, args, kwargs, direct)
    is_large = isinstance(result, list | tuple | str | bytes) and len(result) > MAX_ITEMS
    is_table = is_large and not at_run_time(result)  # which no operation is made from yet
    state.budget.made(result, MAX_ITEMS_IN_ALL if is_table else MAX_ITEMS)
    return result


def _is_of_the_language(function: Any) -> bool:
    """Such a function only appends operations, so there are no effects to follow."""
    if type(function) is FunctionType and module_of(function).startswith("warptypes."):
        return function.__module__.startswith("warptypes._lang.")
    return type(function) is type and issubclass(function, AnyValue)


def _tells_lists_from_tuples(function: Any, args: list[Any]) -> bool:
    if function is isinstance and len(args) == 2:
        return isinstance([], args[1]) is not isinstance((), args[1])
    return function is type or function is dir


class _Lowered(Holder):
    """A builtin as a kernel has it, for Python code to call."""

    def __init__(self, state: State, function: Any) -> None:
        self._state, self._function = state, function

    def __call__(self, *args: Any) -> Any:
        with self._state.effects.running(None):
            return call(self._state, self._function, list(args), {})


def _is_device(function: Any) -> bool:
    name = getattr(function, "__name__", "")
    return name == "device" and module_of(function).startswith("warptypes.")


def own(state: State, made: Any) -> Any:
    """A list that the compiler has just had Python make belongs to the kernel."""
    return state.new_list(made) if type(made) is list else made


def _bounded(state: State, function: Any, arg: Any) -> Any:
    """No function may go through more items than the limit."""
    if type(arg) is range and arg[MAX_ITEMS:] and function not in (len, reversed, isinstance):
        return iterate(state, arg)
    if isinstance(arg, Iterator) and not isinstance(arg, KernelIterator):
        allowed.check_own_iterator(state, arg)
    return arg


def _are_sequences(function: Any, args: list[Any], kwargs: dict[str, Any]) -> bool:
    sequences = args[:1] if function is enumerate else args
    options = [*args[len(sequences) :], *kwargs.values()]
    return ATOMS.issuperset(map(type, options)) and all(
        type(arg) in SEQUENCES or (isinstance(arg, tuple) and type(arg).__iter__ is tuple.__iter__)
        for arg in sequences
    )


def _restructure(state: State, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    for arg in args:
        state.effects.look_at(arg)
    if function is iter and len(args) == 1:
        return iterate(state, args[0])
    if function is not len:
        # A dict or set of the kernel's may change between two steps.
        args = [iterate(state, a) if type(a) in (dict, set) else a for a in args]
    result = function(*args, **kwargs)
    if not isinstance(result, Iterator):
        return own(state, result)
    lowers = any(getattr(arg, "lowers", False) for arg in args)
    length = min(map(least_length, args[:1] if function is enumerate else args), default=0)
    return KernelIterator(state.effects, result.__next__, lambda: args, lowers, length)


def iterate(state: State, value: Any) -> Iterator[Any]:
    """Python's `iter`."""
    effects = state.effects
    if isinstance(value, KernelIterator):
        return value
    if type(value) in (tuple, list, KernelList, range, str, frozenset) and not effects.is_made(
        value
    ):
        effects.look_at(value)
        return KernelIterator(
            effects, iter(value).__next__, lambda: [value], False, least_length(value)
        )
    if isinstance(value, Iterator):
        allowed.check_own_iterator(state, value)
        return KernelIterator(effects, lambda: effects.run(next, [value]), lambda: [value], True)
    if isinstance(value, (*KERNEL_OBJECTS, Text)) or module_of(type(value)).startswith("warptypes"):
        return iter(value)  # type: ignore[no-any-return]
    if hasattr(type(value), "__len__") and not effects.is_made(value):
        check_length(len(value))
        return iterate(state, effects.run(tuple, [value]))  # which a launch can repeat
    return iterate(state, effects.run(iter, [value]))


def _run(state: State, function: Any, args: list[Any], kwargs: dict[str, Any], direct: bool) -> Any:
    if any(function is fold for fold in _FOLDS) and args:
        first, is_extreme = args[0], function is min or function is max
        first = iterate(state, first) if isinstance(first, ValuesView) else first
        if isinstance(first, KernelIterator) and (is_extreme or not first.lowers):
            args = [state.new_list(first), *args[1:]]  # too many are refused before any is used
        items = args[0] if len(args) == 1 else args
        is_simple = is_extreme and kwargs.keys() <= {"default"} and isinstance(items, tuple | list)
        if is_simple and at_run_time(items):
            extreme: Callable[[Any, Any], Any] = (
                functions.minimum if function is min else functions.maximum
            )
            return reduce(extreme, items)
    if any(function is f for f in _HIGHER_ORDER):  # as in `reduce(max, values)`
        args = [_Lowered(state, arg) if arg is min or arg is max else arg for arg in args]
    given = [*args, *kwargs.values()]
    allowed.check_leaves_outside_alone(state, function)
    owner = getattr(function, "__self__", None)
    held = [owner] if isinstance(owner, list | tuple | dict) else []
    if any(map(at_run_time, given + held)):
        allowed.check_takes_values(function, given, direct and any(map(at_run_time, given)))
    invoke = partial(state.environment.call, function, args, kwargs)
    on_value = partial(allowed.check_takes_values, function, given, False)
    result = state.effects.run(function, args, kwargs, invoke, on_value)
    if type(function) is CACHED_FUNCTION and Reach([result]).variables:
        raise compile_error(
            Code.UNSUPPORTED,
            "a cache would keep a value that exists only at run time",
            "take the cache off this function, and keep the value in a variable",
        )
    return result
