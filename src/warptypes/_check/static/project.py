"""What a static environment asks of the type checker."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol, TypeAlias

from .scopes import File

# Gives the class that has this full name, or Any.
ClassFinder: TypeAlias = Callable[[str], Any]


class Kind(Enum):
    MODULE = auto()  # the content is its name
    VARIABLE = auto()  # its type, as a `typing` object; Any for a name that is not known
    FUNCTION = auto()  # the type of its result


class Declared(NamedTuple):
    kind: Kind
    content: Any


class Project(Protocol):
    def has_module(self, module: str) -> bool: ...

    def file(self, module: str) -> File | None:
        """None for a module that was not found, or is known only by a stub."""

    def is_public(self, module: str, name: str) -> bool:
        """Whether `from module import *` binds the name."""

    def declared(self, fullname: str, class_named: ClassFinder) -> Declared: ...

    def local_hint(self, name: str, class_named: ClassFinder) -> Any:
        """The type of a variable that the checked function takes from a function around it."""
