"""The node kinds. Control flow is structured: `If`, and `Exit` from an enclosing `Region`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypeAlias, TypedDict

import numpy as np

from .._core.errors import Span
from .._core.scalars import DType
from .._core.scopes import GroupId, ScopeId
from .requirements import Requirement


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


class Space(Enum):
    """Where an array lives, and so which threads see the same elements."""

    GLOBAL = "global"  # an argument: one for the grid
    SHARED = "shared"  # one for each block
    LOCAL = "local"  # one for each thread
    CONSTANT = "constant"  # a table, which nothing writes


@dataclass(slots=True, eq=False)
class Array:
    name: str
    dtype: DType
    rank: int
    space: Space = Space.GLOBAL
    shape: tuple[int, ...] = ()  # an argument's is known only at the launch
    values: np.ndarray[Any, Any] | None = None  # of a table

    @property
    def size(self) -> int:
        assert self.space is not Space.GLOBAL
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


class Attrs(TypedDict, total=False):
    """What an operation knows at compile time."""

    # Memory
    array: Array
    source: Array  # of `copy_async`, whose `array` is the destination
    count: int  # the elements that `copy_async` moves
    axis: int | None  # of an extent, stride or block id. An extent's None is the whole size
    order: str  # of an atomic
    unread: bool  # only a trap reads this atomic's old value
    dtype: DType  # an atomic through `Buffer.view` treats the element as this type
    owner: int  # the one lane that does the access, or that holds the value
    asynchronous: bool  # half of a `copy_async`, which is under way until a `wait_copies`
    pending: int  # of `wait_copies`
    transpose: bool  # of `load_matrix`
    matrix: int  # of an emulated `load_matrix`: the one that this load reads

    # Collectives
    scope: ScopeId
    what: str  # how messages name it
    size: int  # after expansion: it acts on aligned runs of this many lanes
    whole: bool  # the whole warp calls it together
    in_group: bool  # it serves a Group, whose warp stays in step
    block: bool  # a sync of the whole block
    is_total: bool  # a `copy` of a sum over `scope` that a user's operator made

    # Arithmetic and loops
    fast: bool  # the hardware's approximation will do
    ptx: str  # an intrinsic's template
    simulate: Callable[..., Any]  # its NumPy meaning
    falls: bool  # the step of `iterate` is subtracted

    # Checks and output
    code: str
    cause: str  # the check's values fill its `{}`
    fix: str
    assumed: bool  # a check that `wt.assume` made, which a proof may rely on
    texts: Sequence[str]  # around the values of a `print`
    formats: Sequence[str]  # as printf's
    op: Op  # the collective that `observe` shows
    name: str  # the variable that `observe` shows
    counters: str  # of the unrolled iteration that starts at an `observe`


@dataclass(slots=True, eq=False)
class Op:
    """One row of the table of operations, applied. `attrs` holds what is known when compiling."""

    name: str
    args: tuple[Operand, ...]
    results: tuple[Var, ...]
    span: Span
    attrs: Attrs
    # Set by the convergence check: the whole warp gets here together; and shares the result.
    converged: bool = False
    uniform: bool = False

    @property
    def scope(self) -> ScopeId:
        return self.attrs["scope"]

    @property
    def array(self) -> Array:
        return self.attrs["array"]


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
    arch: str = "sm_90"  # the chip whose tensor cores the simulator copies
    min_blocks: int | None = None  # a hint for the C++ compiler
    traps: bool = False
    checked: bool = False  # the GPU runs the checks too
    padding: int = 0  # threads added to fill the last warp, which leave at once
    requirements: list[Requirement] = field(default_factory=list)

    @property
    def threads(self) -> int:
        return math.prod(self.block) + self.padding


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


def arrays_in(program: Program, space: Space) -> list[Array]:
    """The arrays of that space that the program names, in the order of the text."""
    named = (
        a for op in ops_in(program.body) for a in (op.attrs.get("array"), op.attrs.get("source"))
    )
    return list(dict.fromkeys(array for array in named if array and array.space is space))
