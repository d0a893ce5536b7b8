"""One guess at everything that only a launch knows, and what compiling for it found."""

from __future__ import annotations

import ast
from collections.abc import Container, Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from .._core.errors import Code, CompileError, Span
from .._lang.context import compile_error

_Option = TypeVar("_Option")
_MOST_LITERALS, _LARGEST_LITERAL = 24, 1 << 16


class Unknown(Enum):
    """What a choice is about. A search varies them in this order."""

    TYPE = auto()  # of a parameter that has no annotation
    CONSTANT = auto()  # a value of a type that has too many to try
    RANK = auto()  # or where an array lives
    DTYPE = auto()  # that a TypeVar or a union restricts
    ANY_DTYPE = auto()
    LAUNCH = auto()  # the width, or the block's shape
    SMALL_BLOCK = auto()  # a block that may make an array fit, but excuses no divergence
    CASE = auto()  # a bool, Literal or Enum parameter: the kernel must be right for each value


class Choice(NamedTuple):
    unknown: Unknown
    options: Sequence[Any]


class Finding(NamedTuple):
    error: CompileError
    # For an error of lowering, unlike one of the analysis: how far it had got.
    progress: int | None = None  # in places reached
    visits: int = 0

    @property
    def key(self) -> tuple[Span, str]:
        return self.error._span, self.error.code


def unchecked(cause: str, fix: str = "") -> CompileError:
    return compile_error(Code.UNCHECKED, cause, fix)


@lru_cache(maxsize=1)
def nodes_of(tree: ast.AST) -> list[ast.AST]:
    """`ast.walk`, kept for the several questions that are asked about one function."""
    return list(ast.walk(tree))


class Literals:
    """Values worth trying for a constant: the usual ones, and those that the code mentions.

    The lists only grow, so that a choice keeps the meaning of its options.
    """

    def __init__(self) -> None:
        self.ints = [4, 2, 1, 8, 16, 32, 128, 64, 256, 3, 0]
        self.strings: list[str] = []
        self.blocks = [128, 256, 1024]

    def add(self, value: Any) -> None:
        if type(value) is str:
            _extend(self.strings, value)
        elif type(value) is int and 0 < value <= _LARGEST_LITERAL:
            _extend(self.ints, value)
            if 64 < value <= 1024 and value % 64 == 0:
                _extend(self.blocks, value)
        elif isinstance(value, dict | tuple | list | frozenset):
            for item in islice(value, _MOST_LITERALS):
                self.add(item)

    def add_from(self, tree: ast.AST) -> None:
        for node in nodes_of(tree):
            if isinstance(node, ast.Compare | ast.BinOp):
                for part in ast.iter_child_nodes(node):
                    for item in getattr(part, "elts", [part]):
                        self.add(item.value if isinstance(item, ast.Constant) else None)


def _extend(options: list[Any], value: Any) -> None:
    if value not in options and len(options) < _MOST_LITERALS:
        options.append(value)


class Sample:
    """`picks` has the number of the option to take for a choice. By default it is the first."""

    def __init__(self, picks: Mapping[str, int], literals: Literals, most_visits: int) -> None:
        self.picks, self.literals = picks, literals
        self.choices: dict[str, Choice] = {}
        self.findings: list[Finding] = []
        self.notes: list[CompileError] = []  # on what was passed over, but stopped nothing
        self.reached: dict[Span, int] = {}  # numbered in the order of their first visits
        self.visits, self.most_visits = 0, most_visits
        self.guesses = 0

    def choose(self, name: str, unknown: Unknown, options: Sequence[_Option]) -> _Option:
        self.guesses += 1
        if len(options) > 1 or unknown is Unknown.CONSTANT:
            self.choices[name] = Choice(unknown, options)
        return options[self.picks.get(name, 0) % len(options)]

    def named(self, unknowns: Container[Unknown]) -> list[str]:
        return [name for name, choice in self.choices.items() if choice.unknown in unknowns]

    def value(self, name: str) -> Any:
        options = self.choices[name].options
        return options[self.picks.get(name, 0) % len(options)]

    def fail(self, error: CompileError) -> None:
        self.findings.append(Finding(error, max(len(self.reached), 1), self.visits))

    def find(self, other: Finding) -> Finding | None:
        return next((own for own in self.findings if own.key == other.key), None)
