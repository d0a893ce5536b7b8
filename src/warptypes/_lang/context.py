"""Whether a kernel is being compiled, and what the public classes need to know of it."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._errors import CompileError
from .._flow.scopes import Group
from .._ir.builder import Builder
from .._ir.nodes import Program, Var


class Choice(NamedTuple):
    """One of some Python numbers, as from `1 if p else 0`. It takes any dtype that they fit."""

    numbers: tuple[float, ...]
    exact: Var  # an integer type that holds them all, or f64


@dataclass(eq=False)
class Recording:
    program: Program
    builder: Builder
    inline: Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]  # a call of a device helper
    groups: list[Group] = field(default_factory=list)  # of the open `with` statements
    choices: dict[object, Choice] = field(default_factory=dict)  # by the Var of default dtype
    operations: int = 0
    shared_bytes: int = 0


RECORDING: ContextVar[Recording | None] = ContextVar("recording", default=None)


def refuse(code: str, cause: str, fix: str = "") -> CompileError:
    """An error at the line being compiled, or else at the caller's."""
    recording = RECORDING.get()
    return CompileError(code, cause, fix, recording.builder.span if recording else None)


def in_kernel(what: str) -> Recording:
    recording = RECORDING.get()
    if recording is None:
        raise refuse(
            "warp-unsupported",
            f"{what} exists only inside a kernel",
            "put this in a function with `@wt.kernel`",
        )
    return recording
