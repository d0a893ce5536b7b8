"""The environment of a launch: the running program's own objects."""

from __future__ import annotations

import ast
import builtins
import types
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial, reduce
from typing import Any

from .._core import scalars
from .._lang.block import Block, Grid
from .._lang.buffer import Buffer, PerLaneBuffer
from .._lang.group import Group
from .._lang.values import PerLane, SingleLane, Uniform
from .._lang.warp import Tile, Warp
from .constants import Dependencies
from .environment import Environment
from .libraries import is_pure
from .objects import MISSING
from .source import Source

_DEFINITIONS = (types.ModuleType, type, types.FunctionType, types.BuiltinFunctionType)
# For names that were imported under `if TYPE_CHECKING:` alone.
OUR_TYPE_NAMES = {
    kind.__name__: kind
    for kind in (
        Warp,
        Tile,
        Group,
        Block,
        Grid,
        Buffer,
        PerLaneBuffer,
        Uniform,
        PerLane,
        SingleLane,
    )
} | {
    name: getattr(scalars, name)
    for name in (*scalars.ALL_NAMES.split(), "Scalar", "Number", "Integer", "Float")
}


class LiveEnvironment(Environment):
    """Records all that it hands out in `dependencies`, so that a launch can see a change."""

    def __init__(self) -> None:
        self.dependencies = Dependencies()

    def lookup(self, source: Source, name: str) -> Any:
        value = self.dependencies.outside(source.function, name)
        return vars(builtins)[name] if value is MISSING else value

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, _DEFINITIONS) and is_pure(owner):
            return getattr(owner, name)
        value = self.dependencies.read((id(owner), name), partial(getattr, owner, name, MISSING))
        if value is MISSING:
            raise AttributeError(name)
        return value

    def call(self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
        return function(*args, **kwargs)

    def annotation(self, source: Source, text: str, local_names: Mapping[str, Any]) -> Any:
        function = source.function
        parameters = {p.__name__: p for p in getattr(function, "__type_params__", ())}
        outside = OUR_TYPE_NAMES | function.__globals__ | source.type_names | parameters
        found = eval(text, outside | dict(local_names))
        for node in ast.walk(ast.parse(text.strip(), mode="eval")):
            path = (
                ast.unparse(node).split(".") if isinstance(node, ast.Name | ast.Attribute) else []
            )
            if path and all(map(str.isidentifier, path)) and path[0] not in local_names:
                value = function.__globals__.get(path[0], MISSING)
                if value is not MISSING and value is not OUR_TYPE_NAMES.get(path[0]):
                    with suppress(KeyError, AttributeError):
                        reduce(self.attribute, path[1:], self.lookup(source, path[0]))
        return found
