"""What names are bound to while compiling."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .._core.errors import Code, CompileError, Span
from .._lang.context import compile_error
from .annotations import Annotation, TypeVars
from .source import Source


@dataclass(eq=False)
class Poison:
    """A binding that control flow has spoilt. Only reading it is a mistake."""

    code: str
    cause: str
    fix: str
    span: Span | None = None  # None: wherever it is read

    def error(self) -> CompileError:
        if self.span is None:
            return compile_error(self.code, self.cause, self.fix)
        return CompileError(self.code, self.cause, self.fix, self.span)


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
class Carried:
    """A binding at the head of a run-time loop. It must stay of one kind only if it is read."""

    value: Any
    outer: Carried | None
    read: bool = False

    def mark_read(self) -> None:
        link: Carried | None = self
        while link and not link.read:
            link.read, link = True, link.outer


def peek(binding: Any) -> Any:
    return binding.value if isinstance(binding, Carried) else binding


def usable(binding: Any) -> Any:
    if isinstance(binding, Carried):
        binding.mark_read()
        binding = binding.value
    if isinstance(binding, Poison):
        raise binding.error()
    return binding


class KernelList(list[Any]):
    """A list made by the kernel. Its items are variables, so joins must know all such lists."""

    written_at: Span | None = None
    # Once a join has chosen among lists: a token for each that this one may be, in some lane.
    origins: frozenset[object] = frozenset()

    def __iter__(self) -> Iterator[Any]:
        return map(usable, super().__iter__())

    def raw(self) -> tuple[Any, ...]:
        return tuple(super().__iter__())


@dataclass(eq=False)
class Frame:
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


def lists_in(roots: list[Any]) -> Iterator[KernelList]:
    """The lists that can be reached from these bindings."""
    seen, stack = set(), roots.copy()
    while stack:
        item = peek(stack.pop())
        if isinstance(item, tuple | KernelList) and id(item) not in seen:
            seen.add(id(item))
            stack += item.raw() if isinstance(item, KernelList) else item
            if isinstance(item, KernelList):
                yield item
