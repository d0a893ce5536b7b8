"""The allow-list: which modules are imported, and which functions are really called.

All of it is pure. Any other function is replaced when it is looked up, so that it cannot be reached
by way of `map` or `partial` either.
"""

from __future__ import annotations

import abc
import builtins
import collections
import copy
import dataclasses
import enum
import functools
import importlib
import itertools
import math
import operator
import sys
import types
import typing
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

import numpy as np

from ... import _check, _core, _frontend, _ir, _lang, _passes
from ..samples import unchecked

_PACKAGE = _core.__name__.partition(".")[0]
_OURS = tuple(package.__name__ for package in (_check, _core, _frontend, _ir, _lang, _passes))
_MODULES = frozenset(
    "abc bisect builtins cmath collections collections.abc copy dataclasses enum fractions "
    "functools heapq itertools math ml_dtypes numpy numpy.typing operator struct typing".split()
)
_MOST_ITEMS = 1 << 22


def _members(module: types.ModuleType, names: str) -> set[Any]:
    return {getattr(module, name) for name in names.split()}


# The time or memory that these take grows with the value of an argument.
_SIZED = {
    *_members(np, "arange empty eye full identity linspace ones repeat tile tri zeros"),
    *_members(math, "comb factorial perm"),
    *_members(builtins, "bytes bytearray"),
}
_FUNCTIONS = {
    *_SIZED,
    *_members(
        builtins,
        "abs all any bin bool callable chr complex dict divmod enumerate filter float format "
        "frozenset hex int isinstance issubclass iter len list map max min next object oct ord pow "
        "print range repr reversed round set slice sorted str sum tuple type zip "
        "classmethod property staticmethod super",
    ),
    *_members(
        np,
        "all any argsort around array asarray ascontiguousarray clip concatenate cumprod cumsum "
        "dot dtype finfo flip iinfo issubdtype max mean min ndarray outer prod promote_types "
        "reshape result_type roll round sort stack sum transpose where "
        "isscalar ndenumerate ndindex",
    ),
    *_members(abc, "ABC abstractmethod"),
    *_members(collections, "Counter OrderedDict defaultdict deque namedtuple"),
    *_members(copy, "copy deepcopy"),
    *_members(functools, "cmp_to_key partial reduce"),
    *_members(dataclasses, "asdict astuple field fields replace"),
    *_members(enum, "auto unique Enum Flag IntEnum IntFlag StrEnum"),
    *_members(typing, "NamedTuple NewType TypeVar cast final"),
    itertools.chain.from_iterable,
}
_PURE_MODULES = (
    "_bisect cmath fractions heapq _heapq itertools math ml_dtypes operator _operator _struct"
).split()
_BY_REFLECTION = _members(operator, "attrgetter call methodcaller")
_DECIDED = dict.fromkeys(_FUNCTIONS, True) | dict.fromkeys(_BY_REFLECTION, False)
_DATA = int, float, complex, str, bytes, tuple, list, dict, set, frozenset, range, slice, deque
_ARRAY_METHODS = frozenset(
    "all any astype bit_count clip copy cumsum flatten is_integer item max mean min newbyteorder "
    "prod ravel reshape round sum tolist transpose view".split()
)
_PLAIN_DUNDERS = {"__name__", "__len__", "__members__"} | {
    f"__{name.rstrip('_')}__" for name in operator.__all__ if name != "call"
}


def library_module(name: str) -> types.ModuleType | None:
    """The real module, if it is one that is safe to import."""
    name = {"typing_extensions": "typing"}.get(name, name)
    if name == _PACKAGE or name in _MODULES or name.startswith(_OURS):
        return importlib.import_module(name)
    return None


def is_ours(module: str) -> bool:
    return module.partition(".")[0] == _PACKAGE


def may_read(owner: Any, name: str) -> bool:
    """Underscores lead from any object to the whole interpreter."""
    if isinstance(owner, types.GeneratorType | types.FrameType):
        return False
    return not name.startswith("__") or name in _PLAIN_DUNDERS


def may_call(function: Any) -> bool:
    if isinstance(function, functools.partial):
        return may_call(function.func)
    if isinstance(function, types.MethodType):
        return may_call(function.__func__) or _is_tuple(function.__self__)
    if getattr(function, "stands_in", False) is True or isinstance(function, np.ufunc):
        return True
    if isinstance(function, type) and issubclass(function, np.generic | BaseException | tuple):
        return True
    if isinstance(function, Hashable) and function in _DECIDED:
        return _DECIDED[function]
    if (origin := typing.get_origin(function)) not in (None, function):
        return may_call(origin)
    owner = getattr(function, "__self__", None)
    kind = getattr(function, "__objclass__", None) or type(owner)
    if issubclass(kind, np.generic | np.ndarray | np.dtype):
        return function.__name__ in _ARRAY_METHODS
    if issubclass(kind, _DATA) or owner in _DATA:
        return may_read(owner, function.__name__)
    module = getattr(function, "__module__", None) or ""
    if module == _PACKAGE:
        return _is_exported_from_ours(function if isinstance(function, type) else type(function))
    return module.startswith(_OURS) or module.partition(".")[0] in _PURE_MODULES


@functools.cache
def _is_exported_from_ours(kind: type) -> bool:
    """For a class that shows the package as its module."""
    homes = (module for name, module in list(sys.modules.items()) if name.startswith(_OURS))
    return any(vars(module).get(kind.__name__) is kind for module in homes)


def _is_tuple(owner: Any) -> bool:
    return issubclass(owner if isinstance(owner, type) else type(owner), tuple)


def check_arguments(function: Any, args: list[Any]) -> None:
    if any(arg is print for arg in args):  # it is real only so that the front end knows it
        raise unchecked("`print` is not run while checking")
    if any(function is sized for sized in _SIZED):
        sizes = [math.prod(a) if isinstance(a, tuple) else a for a in args[:3]]
        most = _MOST_ITEMS if function.__module__ != "math" else 10_000
        if any(isinstance(size, int | float) and abs(size) > most for size in sizes):
            raise unchecked(f"the result of `{function.__name__}` is too large to compute here")


def stand_in(function: Callable[..., Any], name: str, module: str) -> Callable[..., Any]:
    """Name a function after the one that it replaces, as the front end's rules go by names."""
    function.__name__ = function.__qualname__ = name
    function.__module__ = module
    function.stands_in = True  # type: ignore[attr-defined]
    return function


def disarmed(value: Any) -> Any:
    """The value, unless it is a function that may not be called."""
    if not callable(value) or may_call(value) or _is_annotation(value):
        return value
    name = getattr(value, "__name__", type(value).__name__)
    owner = getattr(value, "__self__", None)
    is_method = owner is not None and not isinstance(owner, types.ModuleType)
    module = type(owner).__module__ if is_method else getattr(value, "__module__", None) or ""

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise unchecked(f"`{name}` is not run while checking")

    if owner is builtins:
        refuse.__self__ = owner  # type: ignore[attr-defined]
    return stand_in(refuse, name, module)


def _is_annotation(value: Any) -> bool:
    """Such as `Callable` or `Literal`, which `may_call` would refuse."""
    is_function = isinstance(value, types.FunctionType | types.BuiltinFunctionType)
    module = getattr(value, "__module__", None) or ""
    return not is_function and module in ("typing", "collections.abc")
