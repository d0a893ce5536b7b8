"""Errors, and the places in users' code that they point to."""

from __future__ import annotations

import linecache
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Code(StrEnum):
    """The kinds of mistake. Users see each as its plain string."""

    # CompileError
    DIVERGENT = "warp-divergent"
    UNIFORM = "warp-uniform"
    SINGLE_LANE = "warp-single-lane"
    REPLICATED = "warp-replicated"
    DROPPED = "warp-dropped"
    UNBOUND = "warp-unbound"
    RANGE = "warp-range"
    TYPE = "warp-type"
    UNSUPPORTED = "warp-unsupported"
    UNCHECKED = "warp-unchecked"

    # KernelFault
    OUT_OF_BOUNDS = "out-of-bounds"
    UNINITIALIZED = "uninitialized"
    RACE = "race"
    BAD_LANE = "bad-lane"
    BAD_ARITHMETIC = "bad-arithmetic"
    NOT_UNIFORM = "not-uniform"
    ASSERTION = "assertion"
    NO_PROGRESS = "no-progress"
    UNWRITTEN = "unwritten"
    NAN = "nan"
    OVERFLOW = "overflow"
    MISALIGNED = "misaligned"
    MISMATCH = "mismatch"
    SCHEDULE_DEPENDENT = "schedule-dependent"
    WIDTH_DEPENDENT = "width-dependent"

    # LaunchError
    LAUNCH = "launch"


class Span(NamedTuple):
    """A piece of one source line. Columns count UTF-8 bytes, as Python's AST does."""

    filename: str
    lineno: int
    text: str
    start: int = 0
    end: int = 0
    caller: Span | None = None  # the call that this code was inlined at

    @property
    def snippet(self) -> str:
        """The text between the columns, or else the whole line."""
        return self.text.encode()[self.start : self.end].decode() or self.text.strip()

    def show(self) -> str:
        """The line under its number, with the columns underlined."""
        margin = f"  {self.lineno:>4} | "
        indent = len(self.text) - len(self.text.lstrip())
        shown = margin + self.text.strip()
        if self.end <= self.start or self.snippet == self.text.strip():
            return shown
        before = len(self.text.encode()[: self.start].decode()) - indent
        return f"{shown}\n{'| ':>{len(margin)}}{' ' * before}{'^' * len(self.snippet)}"


def caller_span() -> Span:
    """The innermost running line that is not ours."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    filename = frame.f_code.co_filename
    return Span(filename, frame.f_lineno, linecache.getline(filename, frame.f_lineno).rstrip())


def warn(text: str) -> None:
    """Give a UserWarning at the user's line."""
    span = caller_span()
    warnings.warn_explicit(text, UserWarning, span.filename, span.lineno)


class Note(NamedTuple):
    """Another place that explains an error."""

    text: str
    span: Span


class WarpError(Exception):
    """The base of every warptypes error.

    `code` names the kind of mistake; `filename` and `lineno` give the user's line.
    """

    __module__ = "warptypes"
    _details: tuple[str, ...] = ()  # lines that come ahead of the fix

    def __init__(
        self,
        code: str,
        cause: str,
        fix: str = "",
        span: Span | None = None,
        notes: Sequence[Note] = (),
    ) -> None:
        super().__init__(cause)
        self.code = str(code)
        self._cause = cause
        self._fix = fix
        self._span = span or caller_span()
        self._notes = tuple(notes)

    @property
    def filename(self) -> str:
        """The file of the line at fault."""
        return self._span.filename

    @property
    def lineno(self) -> int:
        """The number of the line at fault."""
        return self._span.lineno

    def __str__(self) -> str:
        lines = [f"{self.filename}:{self.lineno}: {self._cause} [{self.code}]"]
        if self._span.text:
            lines.append(self._span.show())
        notes = list(self._notes)
        caller = self._span.caller
        while caller:
            notes.append(Note("called from here", caller))
            caller = caller.caller
        for text, span in notes:
            elsewhere = "" if span.filename == self.filename else f" ({span.filename})"
            lines += [f"  {text}{elsewhere}:", span.show()]
        lines += [f"  {line}".rstrip() for line in self._details]
        if self._fix:
            lines.append(f"  fix: {self._fix}")
        return "\n".join(lines)

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses have constructors of their own, so rebuild without calling one.
        return BaseException.__new__, (type(self), *self.args), self.__dict__


class CompileError(WarpError):
    """A mistake found before anything runs."""

    __module__ = "warptypes"


class KernelFault(WarpError):
    """A mistake that the simulator found while running."""

    __module__ = "warptypes"


class LaunchError(WarpError):
    """Wrong arguments, shape, device or size, or a missing part of the GPU toolchain."""

    __module__ = "warptypes"

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(Code.LAUNCH, cause, fix)


def user_facing(function: _Function) -> _Function:
    """Errors that pass through this function lose the frames inside warptypes."""

    @wraps(function)
    def entry(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except WarpError as error:
            raise error.with_traceback(None) from error.__cause__

    return cast(_Function, entry)
