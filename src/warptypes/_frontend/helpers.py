"""Functions that are inlined where they are called."""

from __future__ import annotations

import ast
import importlib
import inspect
import sys
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import update_wrapper
from typing import Any

from .._core.errors import Code
from .._lang.context import CURRENT_KERNEL, compile_error
from .bindings import Frame
from .objects import Holder
from .source import Source


class Decorated:
    """A function with its source. It pickles by name where its module can be imported."""

    def __init__(self, source: Source) -> None:
        self._source = source
        if hasattr(source, "function"):
            update_wrapper(self, source.function)  # type: ignore[arg-type]
        else:
            self.__name__ = self.__qualname__ = source.tree.name

    def __reduce__(self) -> tuple[Any, ...]:
        function = self._source.function
        module, name = function.__module__, function.__qualname__
        if module != "__main__" and module in sys.modules and _found(module, name) is self:
            return _found, (module, name)
        return type(self), (self._source,)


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
