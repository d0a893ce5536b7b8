"""The statements that the analysis reads, and the findings that it gives back."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from .._core.errors import Code, Span
from .._core.scopes import BLOCK, LANE, GroupId, ScopeId
from .._ir.operations import Form


@dataclass(frozen=True)
class Constant:
    """A constant operand. `multiple` is the greatest level whose size divides it, if positive."""

    multiple: int = LANE


# A Constant, or the key of a variable. A variable that was never assigned counts as a constant.
Operand: TypeAlias = Hashable


@dataclass(slots=True, eq=False)
class Assign:
    """`target` is as uniform as all `reads`, but no more than `cap` and no less than `floor`."""

    target: Hashable
    reads: Sequence[Operand]
    span: Span
    form: Form = Form.OTHER
    cap: ScopeId = BLOCK
    floor: ScopeId = LANE
    scope: int = LANE
    temporary: bool = False  # assigned nowhere else, and not read after a loop that holds this


@dataclass(slots=True, eq=False)
class RequireFlow:
    """All of `scope` must get here together, for the collective or call named `what`."""

    scope: ScopeId
    what: str
    span: Span


@dataclass(slots=True, eq=False)
class RequireValue:
    """`value`, described by `what`, must be uniform over `scope`."""

    value: Operand
    scope: ScopeId
    what: str
    span: Span
    code: str = Code.UNIFORM
    fix: str = ""  # if there is a better one than making the value uniform


@dataclass(slots=True, eq=False)
class AddOnce:
    """An atomic add, which must not add one tally from every lane at one index."""

    value: Operand
    index: Sequence[Operand]
    span: Span


@dataclass(slots=True, eq=False)
class If:
    condition: Operand
    then: list[Statement]
    otherwise: list[Statement]
    span: Span


@dataclass(slots=True, eq=False)
class Region:
    """What an Exit leaves: a function, one iteration, or a loop, which repeats until then."""

    body: list[Statement] = field(default_factory=list)
    loop: bool = False


@dataclass(slots=True, eq=False)
class Exit:
    """`word` is `break`, `continue` or `return`, or empty for a loop's own test."""

    region: Region
    word: str
    span: Span


@dataclass(slots=True, eq=False)
class Within:
    """The lanes that get here form `group`. A partition's members agree on `key`."""

    group: GroupId
    body: list[Statement]
    key: Hashable | None = None


Statement: TypeAlias = Assign | RequireFlow | RequireValue | AddOnce | If | Region | Exit | Within


class Finding(NamedTuple):
    """A broken rule. Each note is a sentence and the span that it speaks of."""

    code: str
    span: Span
    cause: str
    fix: str
    notes: list[tuple[str, Span]]
