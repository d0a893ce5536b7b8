"""Functions that are inlined where they are called."""

from __future__ import annotations

import ast
import copy
import importlib
import inspect
import sys
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import WRAPPER_ASSIGNMENTS, cached_property, update_wrapper
from typing import Any, NoReturn

from .._core.errors import Code, LaunchError, user_facing
from .._lang.context import CURRENT_KERNEL, compile_error
from .bindings import Frame
from .objects import Holder
from .source import Source


class Decorated:
    """A function with its source."""

    def __init__(self, source: Source) -> None:
        self._source = source
        if hasattr(source, "function"):
            update_wrapper(self, source.function)  # type: ignore[arg-type]
        else:
            self.__name__ = self.__qualname__ = source.tree.name
        rules = getattr(sys.modules.get("IPython.extensions.autoreload"), "UPDATE_RULES", None)
        if rules is not None and _AUTORELOAD_RULE not in rules:
            rules.append(_AUTORELOAD_RULE)

    def _reloaded(self, newer: Decorated) -> None:
        """IPython's autoreload has defined this function again."""
        if newer._source is not self._source:
            self._source.replace_by(newer._source)
            vars(self).pop("_importable", None)
            update_wrapper(self, self._source.function)  # type: ignore[arg-type]

    @cached_property
    def _importable(self) -> Any:
        """The function, under a name by which `pickle` finds it."""
        original = self._source.function
        function = types.FunctionType(
            original.__code__, original.__globals__, closure=original.__closure__
        )
        for name in (*WRAPPER_ASSIGNMENTS, "__defaults__", "__kwdefaults__"):
            setattr(function, name, getattr(original, name))
        function.__qualname__ += "._importable"
        return function

    def __reduce__(self) -> tuple[Any, ...]:
        """By name, if it has one. For the running script, the pickler's way with functions decides:
        `pickle` sends their names, and cloudpickle, whose workers lack the script, their code.
        """
        function = self._source.function
        module, name = function.__module__, function.__qualname__
        if module not in sys.modules or _found(module, name) is not self:
            return type(self), (self._source,)
        if module != "__main__":
            return _found, (module, name)
        source = copy.copy(self._source)
        source.function = self._importable
        return _from_script, (type(self), source)


_AUTORELOAD_RULE = (
    lambda old, new: isinstance(old, Decorated) and type(old) is type(new),
    lambda old, new: old._reloaded(new),
)


def _from_script(kind: type[Decorated], source: Source) -> Decorated:
    function = source.function
    name = function.__qualname__.removesuffix("._importable")
    found = _found(function.__module__, name)
    if isinstance(found, kind) and found._importable is function:
        return found
    function.__qualname__ = name
    return kind(source)


def _found(module: str, name: str) -> Any:
    found: Any = importlib.import_module(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


class Helper(Decorated):
    """What `@wt.device` gives. In eager mode it is simply called."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        context = CURRENT_KERNEL.get()
        return (
            context.inline(self, args, kwargs)
            if context
            else self._source.function(*args, **kwargs)
        )

    @user_facing
    def __getitem__(self, _: object) -> NoReturn:
        raise LaunchError(
            f"{self.__name__} is a `@wt.device` helper, which only a kernel can call",
            "to launch it, decorate it with `@wt.kernel` instead",
        )

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<device helper {self.__qualname__}>"


@dataclass(eq=False)
class Closure(Holder):
    """A lambda or `def` inside a kernel or helper."""

    node: ast.Lambda | ast.FunctionDef
    frame: Frame
    signature: inspect.Signature

    def held(self) -> Iterable[Any]:
        return self.frame, *(parameter.default for parameter in self.signature.parameters.values())

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        context = CURRENT_KERNEL.get()
        if context is None:
            raise compile_error(
                Code.UNSUPPORTED,
                "this function belongs to a kernel, and is called outside it",
                "define it outside the kernel, with `@wt.device`",
            )
        return context.inline(self, args, kwargs)
