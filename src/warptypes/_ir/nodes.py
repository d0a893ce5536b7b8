"""The node kinds. Control flow is structured: `If`, and `Exit` from an enclosing `Region`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from .._core.errors import Span
from .._core.scalars import DType
from .._core.scopes import GroupId, ScopeId


@dataclass(slots=True, eq=False)
class Var:
    """One value a thread. An Op sets its results once; only Assign sets a mutable Var."""

    dtype: DType
    name: str = ""  # the user's name for it, if any
    mutable: bool = False


@dataclass(slots=True, eq=False)
class Const:
    value: np.generic

    @property
    def dtype(self) -> DType:
        return self.value.dtype


Operand: TypeAlias = Var | Const


@dataclass(slots=True, eq=False)
class Array:
    """An array argument or, with a `shared_shape`, an allocation in each block's shared memory."""

    name: str
    dtype: DType
    rank: int
    shared_shape: tuple[int, ...] | None = None

    @property
    def shared_bytes(self) -> int:
        return math.prod(self.shared_shape or (0,)) * self.dtype.itemsize


@dataclass(slots=True, eq=False)
class Op:
    """One row of the table of operations, applied. `attrs` holds what is known when compiling."""

    name: str
    args: tuple[Operand, ...]
    results: tuple[Var, ...]
    span: Span
    attrs: dict[str, Any]
    # Set by the convergence check: the whole warp gets here together; and shares the result.
    converged: bool = False
    uniform: bool = False

    @property
    def scope(self) -> ScopeId:
        scope: ScopeId = self.attrs["scope"]
        return scope

    @property
    def array(self) -> Array:
        array: Array = self.attrs["array"]
        return array


@dataclass(slots=True, eq=False)
class Assign:
    target: Var
    source: Operand
    span: Span


@dataclass(slots=True, eq=False)
class If:
    condition: Operand
    then: list[Statement]
    otherwise: list[Statement]
    span: Span
    uniform: bool = False  # the whole warp goes one way


@dataclass(slots=True, eq=False)
class Region:
    """A body that can be left early. A loop's body repeats until it is."""

    body: list[Statement]
    span: Span
    loop: bool = False
    # A loop over `wt.range`, which is sure to end. Until expansion its body starts with `iterate`.
    counted: bool = False
    unroll: int | None = None  # a hint for the C++ compiler


@dataclass(slots=True, eq=False)
class Exit:
    region: Region
    word: str  # `break`, `continue` or `return`; empty for a loop's own test
    span: Span
    uniform: bool = False  # the whole warp takes it together


@dataclass(slots=True, eq=False)
class Within:
    """The body of a Group's `with`. It is there for the convergence check alone."""

    group: GroupId
    key: Operand | None
    body: list[Statement]
    span: Span


Statement: TypeAlias = Op | Assign | If | Region | Exit | Within


@dataclass(eq=False)
class Program:
    name: str
    span: Span
    width: int
    block: tuple[int, int, int]
    params: list[Array | Var] = field(default_factory=list)
    body: list[Statement] = field(default_factory=list)
    fast_math: bool = False

    @property
    def threads(self) -> int:
        return math.prod(self.block)


def bodies(statement: Statement) -> tuple[list[Statement], ...]:
    if isinstance(statement, If):
        return statement.then, statement.otherwise
    return (statement.body,) if isinstance(statement, Region | Within) else ()


def reads(statement: Statement) -> tuple[Operand, ...]:
    """The operands of the statement itself, not of those inside it."""
    if isinstance(statement, Op):
        return statement.args
    if isinstance(statement, Assign):
        return (statement.source,)
    return (statement.condition,) if isinstance(statement, If) else ()


def writes(statement: Statement) -> tuple[Var, ...]:
    if isinstance(statement, Op):
        return statement.results
    return (statement.target,) if isinstance(statement, Assign) else ()


def walk(body: list[Statement]) -> Iterator[Statement]:
    """Every statement, in the order of the text."""
    stack = body[::-1]
    while stack:
        statement = stack.pop()
        yield statement
        if not isinstance(statement, Op):
            for inner in reversed(bodies(statement)):
                stack.extend(reversed(inner))


def ops_in(body: list[Statement]) -> Iterator[Op]:
    return (statement for statement in walk(body) if isinstance(statement, Op))


def shared_arrays(program: Program) -> list[Array]:
    used = dict.fromkeys(op.array for op in ops_in(program.body) if "array" in op.attrs)
    return [array for array in used if array.shared_shape is not None]
