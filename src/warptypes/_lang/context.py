"""Whether a kernel is being compiled, and what the public classes need to know of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from .._core.errors import Code, CompileError
from .._core.scalars import DType
from .._core.scopes import GroupId
from .._ir.builder import Builder
from .._ir.nodes import Program, Space, Var


class Choice(NamedTuple):
    """One of some Python numbers, as from `1 if p else 0`. It takes any dtype that they fit."""

    numbers: tuple[float, ...]
    exact: Var  # an integer type that holds them all, or f64


@dataclass(eq=False)
class KernelContext:
    program: Program
    builder: Builder
    inline: Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]  # a call of a device helper
    groups: list[GroupId] = field(default_factory=list)  # of the open `with` statements
    choices: dict[object, Choice] = field(default_factory=dict)  # by the Var of default dtype
    operations: int = 0
    runs_python: bool = False  # a function of the user's is running, and is not being lowered
    allocated: Counter[Space] = field(default_factory=Counter)  # in bytes


CURRENT_KERNEL: ContextVar[KernelContext | None] = ContextVar("recording", default=None)


class EagerStep(NamedTuple):
    """One operation to run outside a kernel."""

    name: str
    operands: tuple[tuple[DType, bool], ...]  # each one's dtype, and whether it is a scalar
    results: tuple[DType, ...]
    attrs: tuple[tuple[str, Any], ...]
    width: int
    on_gpu: bool


class EagerRuntime(ABC):
    """Runs operations outside kernels. The runtime installs it, so that imports point down."""

    installed: ClassVar[EagerRuntime]

    @abstractmethod
    def adopt(self, array: Any) -> tuple[Any, DType]:
        """Any library's array as NumPy's or CuPy's, without a copy."""

    @abstractmethod
    def device_of(self, array: Any) -> int | None:
        """The GPU's number, or None for the host."""

    @abstractmethod
    def launch(
        self, step: EagerStep, shape: tuple[int, int], inputs: list[Any], device: int | None
    ) -> list[Any]:
        """`inputs` are the mask of active lanes, and then the operands."""


def compile_error(code: str, cause: str, fix: str = "") -> CompileError:
    """An error at the line being compiled, or else at the caller's."""
    context = CURRENT_KERNEL.get()
    return CompileError(code, cause, fix, context.builder.span if context else None)


def in_kernel(what: str) -> KernelContext:
    context = CURRENT_KERNEL.get()
    if context is None:
        raise compile_error(
            Code.UNSUPPORTED,
            f"{what} exists only inside a kernel",
            "put this in a function with `@wt.kernel`",
        )
    return context
