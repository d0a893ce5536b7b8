"""The environment of a launch: the running program's own objects."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from .._core import scalars
from .._lang.block import Block, Grid
from .._lang.buffer import Buffer
from .._lang.group import Group
from .._lang.values import PerLane, SingleLane, Uniform
from .._lang.warp import Tile, Warp
from .constants import Dependencies, is_library
from .environment import Environment
from .source import Source

# For names that were imported under `if TYPE_CHECKING:` alone.
OUR_TYPE_NAMES = {
    kind.__name__: kind
    for kind in (Warp, Tile, Group, Block, Grid, Buffer, Uniform, PerLane, SingleLane)
} | {
    name: getattr(scalars, name)
    for name in (*scalars.ALL_NAMES.split(), "Scalar", "Integer", "Float")
}


class LiveEnvironment(Environment):
    """Records all that it hands out in `dependencies`, so that a launch can see a change."""

    def __init__(self) -> None:
        self.dependencies = Dependencies()

    def lookup(self, source: Source, name: str) -> Any:
        try:
            return self.dependencies.outside(source.function, name)
        except (KeyError, ValueError):
            return vars(builtins)[name]

    def attribute(self, owner: Any, name: str) -> Any:
        if is_library(owner):
            return getattr(owner, name)
        return self.dependencies.read((id(owner), name), partial(getattr, owner, name))

    def call(self, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
        return function(*args, **kwargs)

    def annotation(self, source: Source, text: str, local_names: Mapping[str, Any]) -> Any:
        function = source.function
        parameters = {p.__name__: p for p in getattr(function, "__type_params__", ())}
        outside = OUR_TYPE_NAMES | function.__globals__ | source.type_names | parameters
        return eval(text, outside | dict(local_names))
