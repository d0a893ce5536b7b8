"""What names are bound to while compiling."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .._core.errors import Code, CompileError, Span
from .._lang.context import compile_error
from .annotations import Annotation, TypeVars
from .objects import Holder
from .source import Source


@dataclass(eq=False)
class Poison(Holder):
    """A binding that control flow has left without one value. Only reading it is a mistake."""

    code: str
    cause: str
    fix: str
    span: Span | None = None  # None: wherever it is read

    def error(self) -> CompileError:
        if self.span is None:
            return compile_error(self.code, self.cause, self.fix)
        return CompileError(self.code, self.cause, self.fix, self.span)

    def read(self) -> Any:
        raise self.error()

    def unconditional(self) -> Poison:
        """The same mistake, with no condition under which it can be read."""
        return self


class AlreadyReportedError(CompileError):
    """A use of a name whose assignment failed. It is no news, so it is not reported."""


class Failed(Poison):
    """The binding that a statement leaves behind when lowering recovers from its error."""

    def __init__(self) -> None:
        super().__init__(Code.UNBOUND, "an earlier error left this without a value", "")

    def error(self) -> CompileError:
        return AlreadyReportedError(self.code, self.cause)


def unassigned(what: str, fix: str = "") -> Poison:
    fix = fix or (
        "assign it earlier, and ahead of any branch or loop, as in `v = PerLane(0)` or "
        "`v = PerLane(0.0)`"
    )
    return Poison(Code.UNBOUND, f"on some paths to here, {what} has no value", fix)


@dataclass(eq=False)
class Carried(Holder):
    """A binding at the head of a run-time loop. It must stay of one kind only if it is read."""

    value: Any
    outer: Carried | None
    read: bool = False

    def mark_read(self) -> None:
        link: Carried | None = self
        while link and not link.read:
            link.read, link = True, link.outer

    def held(self) -> Iterable[Any]:
        return (self.value,)


def peek(binding: Any) -> Any:
    return binding.value if isinstance(binding, Carried) else binding


def usable(binding: Any) -> Any:
    if isinstance(binding, Carried):
        binding.mark_read()
        binding = binding.value
    return binding.read() if isinstance(binding, Poison) else binding


@dataclass(eq=False)
class Frame(Holder):
    """The names of one inlined call, or of a comprehension, lambda or `def` inside one."""

    source: Source
    caller: Span | None
    local_names: frozenset[str]
    parent: Frame | None = None
    type_vars: TypeVars = field(default_factory=dict)
    names: dict[str, Any] = field(default_factory=dict)
    annotations: dict[str, Annotation] = field(default_factory=dict)
    assigned_at: dict[str, Span] = field(default_factory=dict)
    journal: list[str] = field(default_factory=list)  # every name bound, in order
    spans: dict[ast.AST, Span] = field(default_factory=dict)
    running: bool = False

    def held(self) -> Iterable[Any]:
        """Joins and loops follow the names of a running frame themselves."""
        return self.parent, *(() if self.running else self.names.values())
