"""Compile-time values that a variant was compiled with, and whether they still hold."""

from __future__ import annotations

import operator
import types
from collections import deque
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import Span
from .libraries import finish_import, is_pure, is_pure_module, is_users, package_of
from .objects import ATOMS, MAX_WATCHED_BYTES, MISSING, Reader, state_reader
from .source import Source


def fingerprint(value: Any, enclosing: tuple[int, ...] = ()) -> Any:
    """Equal for values that compile alike. 1, 1.0 and True differ, and so do 0.0 and -0.0.

    An object that Python compares by identity is compared so here too. A variant watches what it
    has read inside such an object.
    """
    kind: Any = type(value)
    if kind is int or kind is str:
        return value
    if kind is float or kind is complex or kind is range:
        return kind, repr(value)
    if kind in ATOMS or isinstance(value, np.dtype):
        return kind, value
    if isinstance(value, tuple) and not kind.__dictoffset__:
        return kind, *[fingerprint(item, enclosing) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        if value.nbytes > MAX_WATCHED_BYTES or value.dtype.hasobject:
            return _Identity(value)
        return kind, value.dtype, value.shape, value.strides, value.tobytes()
    if kind.__eq__ is object.__eq__ or isinstance(value, type) or id(value) in enclosing:
        return _Identity(value)
    inside = (*enclosing, id(value))
    if kind is list:
        return kind, *[fingerprint(item, inside) for item in value]
    parts = _parts_of(value)
    if parts is None:
        return _Equal(value) if isinstance(value, Hashable) else _Identity(value)
    return kind, *[fingerprint(part, inside) for part in parts]


def _parts_of(value: Any) -> list[Any] | None:
    """All that sets an object apart from another of its class, or None if that is not known."""
    kind: Any = type(value)
    if kind is types.MethodType:
        return [value.__func__, _Identity(value.__self__)]
    if kind is slice:
        return [value.start, value.stop, value.step]
    if kind is deque:
        return [value.maxlen, *value]
    if kind is types.MappingProxyType:
        return list(value.items())
    if isinstance(value, float | int | str | bytes | bytearray):
        scalar = next(c for c in kind.__mro__ if c.__module__ == "builtins")
        return [scalar.__repr__(value), getattr(value, "__dict__", None)]
    if kind.__module__ in ("decimal", "array"):
        return [repr(value)]
    return list(state_reader(value)()) if _shows_its_state(kind) else None


@lru_cache(maxsize=1024)
def _shows_its_state(kind: type) -> bool:
    """Whether an instance is no more than its items and attributes."""
    if issubclass(kind, tuple):
        return True
    if package_of(kind.__module__) in ("warptypes", "typing"):
        return False
    known = all(is_pure_module(c.__module__) or is_users(c.__module__, "") for c in kind.__mro__)
    is_python = bool(kind.__dictoffset__) or hasattr(kind, "__slots__")
    is_container = issubclass(kind, dict | list | set | frozenset | deque)
    return (known and (is_python or is_container)) or hasattr(kind, "__dataclass_fields__")


class _Identity:
    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return type(other) is _Identity and other.value is self.value


class _Equal:
    """A library's value, by its hash and then its `==`. A tensor's hash is its identity."""

    def __init__(self, value: object) -> None:
        self._value = value
        try:
            self._hash = hash(value)
        except TypeError:
            self._hash = id(value)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if type(other) is not _Equal or other._hash != self._hash:
            return False
        a, b = self._value, other._value
        return a is b or (type(a) is type(b) and (a == b) is True)


@dataclass(eq=False, slots=True)
class Watch:
    """An object from outside the kernel, and its state when it was first used."""

    subject: object
    read: Reader
    state: Any
    span: Span
    strict: bool = False  # a change cannot be judged by repeating calls

    def changed(self) -> bool:
        return differs(self.read(), self.state)


def differs(now: Any, then: Any) -> bool:
    if type(now) is bytes:
        return bool(now != then)
    return len(now) != len(then) or not all(map(operator.is_, now, then))


class Call(NamedTuple):
    """A call of Python code that can be made again, with the fingerprint of its result."""

    function: Callable[..., Any]
    args: list[Any]
    kwargs: Mapping[str, Any]
    result: Any

    def repeats(self) -> bool:
        try:
            return bool(fingerprint(self.function(*self.args, **self.kwargs)) == self.result)
        except Exception:  # compiling again will report it
            return False


class Dependencies:
    """All that compiling has read from outside the kernel.

    A notebook may change any of it at any time, and the next launch must then see the new value.
    Names and attributes are read again. For a call of Python code, the objects that it can reach
    are compared; if one has changed, or they cannot all be found, the call is made again.
    """

    def __init__(self) -> None:
        self._read: dict[Hashable, tuple[Callable[[], Any], Any, Any]] = {}
        self._reloads = Source.reloads
        self.unknown = False  # there is no telling, so each launch compiles again
        self.strict: list[Watch] = []  # any change means compiling again
        self.inputs: list[Watch] = []  # of `calls`
        self.calls: list[Call] = []
        self.repeated: list[Call] = []  # at each launch

    def read(self, key: Hashable, getter: Callable[[], Any]) -> Any:
        value = getter()
        if key not in self._read and not (isinstance(value, types.ModuleType) and is_pure(value)):
            self._read[key] = getter, value, fingerprint(value)
        return value

    def has_read(self, key: Hashable) -> bool:
        return key in self._read

    def outside(self, function: types.FunctionType, name: str) -> Any:
        """A function's closure variable or global, or MISSING."""
        free, names = function.__code__.co_freevars, function.__globals__
        if name not in free:
            finish_import(names, name)
            return self.read((id(names), name), partial(names.get, name, MISSING))
        cell = (function.__closure__ or ())[free.index(name)]
        try:
            return self.read(id(cell), partial(getattr, cell, "cell_contents"))
        except ValueError:  # it has no value yet
            raise KeyError(name) from None

    def hold(self) -> bool:
        try:
            for getter, value, print_then in self._read.values():
                now = getter()
                if now is not value and fingerprint(now) != print_then:
                    return False
        except Exception:  # it was deleted, or a property fails; compiling again will report it
            return False
        if self.unknown or self._reloads != Source.reloads:
            return False
        if self.strict and any(map(Watch.changed, self.strict)):
            return False
        if self.inputs and any(map(Watch.changed, self.inputs)):
            self.inputs, self.repeated = [], self.calls
        return not self.repeated or all(map(Call.repeats, self.repeated))
