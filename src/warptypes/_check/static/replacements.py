"""Versions of the library functions that would go around the allow-list, or need real code."""

from __future__ import annotations

import ast
import dataclasses
import functools
import operator
import typing
from collections.abc import Callable
from typing import Any

from ..._frontend.environment import Environment
from ..._frontend.helpers import Helper
from ..._frontend.source import Source
from ..._runtime.kernel import Kernel, device, kernel
from ..samples import unchecked
from .library import stand_in

_ABSENT = object()


def _identity_helper() -> Callable[..., Any]:
    """A helper, so that a call which stands as a statement does not count as a dropped result."""
    text = "def identity(value, *_): return value"
    (tree,) = ast.parse(text).body
    assert isinstance(tree, ast.FunctionDef)
    return Helper(Source.from_text("", [text], tree))


def replacements(environment: Environment) -> dict[Any, Callable[..., Any]]:
    """By the function that each one replaces."""

    def source_of(function: Any) -> Source:
        if not hasattr(function, "source"):
            raise unchecked("this function cannot be followed")
        source: Source = function.source
        return source

    def get(owner: Any, name: str, *default: Any) -> Any:
        try:
            return environment.attribute(owner, name)
        except AttributeError:
            if not default:
                raise
            return default[0]

    def getter(*paths: str) -> Callable[[Any], Any]:
        def read(owner: Any) -> Any:
            found = [functools.reduce(get, path.split("."), owner) for path in paths]
            return tuple(found) if paths[1:] else found[0]

        return stand_in(read, "attrgetter", "operator")

    def method_caller(name: str, *args: Any, **kwargs: Any) -> Callable[[Any], Any]:
        def call(owner: Any) -> Any:
            return environment.call(get(owner, name), list(args), kwargs)

        return stand_in(call, "methodcaller", "operator")

    def unchanged(function: Any) -> Any:
        return function

    def uncached(function: Any = None, **options: Any) -> Any:
        return function if callable(function) else stand_in(unchanged, "cache", "functools")

    def dataclass(kind: Any = None, **options: Any) -> Any:
        decorate = stand_in(lambda kind: dataclasses.dataclass(kind, **options), "wrap", __name__)
        return decorate(kind) if kind else decorate

    functions: dict[Any, Callable[..., Any]] = {
        device: lambda function: (
            getattr(function, "as_helper", None) or Helper(source_of(function))
        ),
        kernel: lambda function: Kernel(source_of(function)),
        getattr: get,
        hasattr: lambda owner, name: get(owner, name, _ABSENT) is not _ABSENT,
        operator.attrgetter: getter,
        operator.methodcaller: method_caller,
        dataclasses.dataclass: dataclass,
        functools.cache: lambda function: function,
        functools.lru_cache: uncached,
        functools.wraps: lambda wrapped: uncached(),
        functools.cached_property: lambda function: property(function),
    }
    return {
        real: stand_in(function, real.__name__, real.__module__)
        for real, function in functions.items()
    } | dict.fromkeys((typing.reveal_type, typing.assert_type), _identity_helper())
