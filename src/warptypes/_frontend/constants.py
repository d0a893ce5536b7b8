"""Plain values that a variant was compiled with, and whether they still hold."""

from __future__ import annotations

import dataclasses
import types
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

_MUTABLE = (list, dict, set, bytearray, np.ndarray)
_OURS = ("warptypes", "numpy", "math", "builtins", "operator", "_operator", "typing")


def fingerprint(value: Any) -> Any:
    """Equal for values that compile alike. 1, 1.0 and True differ, and so do 0.0 and -0.0."""
    kind = type(value)
    if kind is int or kind is str:
        return value
    if isinstance(value, np.ndarray | np.generic):
        return kind, value.dtype, value.shape, value.tobytes()
    if isinstance(value, float | bytearray):
        return kind, repr(value)
    if isinstance(value, tuple | list | set):
        return kind, *map(fingerprint, value)
    if isinstance(value, dict):
        return kind, *map(fingerprint, value.items())
    if isinstance(value, Hashable):
        return kind, value
    if dataclasses.is_dataclass(value):
        return kind, *(
            fingerprint(getattr(value, field.name)) for field in dataclasses.fields(value)
        )
    return _Identity(value)


class _Identity:
    def __init__(self, value: object) -> None:
        self._value = value

    def __hash__(self) -> int:
        return id(self._value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other._value is self._value


def is_library(thing: object) -> bool:
    """Whether it is a module, class or function that nobody patches between launches."""
    if isinstance(thing, types.ModuleType):
        return thing.__name__.partition(".")[0] in _OURS
    is_definition = isinstance(thing, type | types.FunctionType | types.BuiltinFunctionType)
    return is_definition and str(getattr(thing, "__module__", "")).partition(".")[0] in _OURS


def _can_change_inside(value: Any) -> bool:
    return isinstance(value, _MUTABLE) or (
        isinstance(value, tuple) and any(map(_can_change_inside, value))
    )


class Dependencies:
    """The globals, closure variables and attributes that compiling has read.

    A notebook may change one at any time, and the next launch must then see the new value.
    """

    def __init__(self) -> None:
        self._read: dict[Hashable, tuple[Callable[[], Any], Any, Hashable, bool]] = {}

    def read(self, key: Hashable, getter: Callable[[], Any]) -> Any:
        value = getter()
        if key not in self._read and not (
            isinstance(value, types.ModuleType) and is_library(value)
        ):
            self._read[key] = getter, value, fingerprint(value), _can_change_inside(value)
            self.follow(value)
        return value

    def outside(self, function: types.FunctionType, name: str) -> Any:
        """A function's closure variable or global. Raises KeyError or ValueError if it is unset."""
        free, names = function.__code__.co_freevars, function.__globals__
        if name in free:
            cell = (function.__closure__ or ())[free.index(name)]
            return self.read(id(cell), partial(getattr, cell, "cell_contents"))
        return self.read((id(names), name), partial(names.__getitem__, name))

    def follow(self, value: Any) -> None:
        """A plain function runs unseen, so whatever it names counts as read."""
        function, owner = getattr(value, "__func__", value), getattr(value, "__self__", None)
        if type(function) is not types.FunctionType or is_library(function):
            return
        codes = [function.__code__]
        for code in codes:
            codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
            for name in (*code.co_names, *code.co_freevars):
                with suppress(KeyError, ValueError):
                    self.outside(function, name)
                if name in getattr(owner, "__dict__", ()):
                    self.read((id(owner), name), partial(getattr, owner, name))

    def hold(self) -> bool:
        try:
            for getter, value, print_then, mutable in self._read.values():
                now = getter()
                if (mutable or now is not value) and fingerprint(now) != print_then:
                    return False
        except (AttributeError, KeyError, ValueError):  # it was deleted
            return False
        return True
