"""The compiler's place in the text: its frames, its lists, and its limits."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from .._core.errors import Code, CompileError, Span
from .._ir.nodes import Var
from .._lang.apply import operand
from .._lang.buffer import Buffer
from .._lang.context import KernelContext, compile_error
from .._lang.values import AnyValue
from . import suggestions
from .bindings import Frame, KernelList, lists_in, unassigned, usable
from .environment import Environment

MAX_STEPS = 100_000  # statements and loop rounds run while compiling, and operations made
MAX_NESTING = 100  # run-time branches, loops and inlined calls inside one another


class State:
    def __init__(
        self, context: KernelContext, frame: Frame, environment: Environment, traced: bool
    ) -> None:
        self.context = context
        self.b = context.builder
        self.frame = frame
        self.frames = [frame]
        self.environment = environment
        self.calling: list[object] = []  # the functions that are being inlined
        self.alive = True  # whether any lane can get here
        self.arm: object = None  # the innermost run-time branch's arm, or loop
        self._iterators: dict[int, tuple[Iterator[Any], object]] = {}  # with the arm that named it
        self.lists: WeakValueDictionary[int, KernelList] = WeakValueDictionary()
        self._traced = traced
        self._steps = 0
        self._nesting = 0
        self._unrolling: list[tuple[Span, list[int]]] = []

    def at(self, node: ast.AST) -> Span:
        span = self.b.span = self.frame.source.span(node, self.frame.caller)
        self.environment.visit(span)
        return span

    @contextmanager
    def entering(self, frame: Frame) -> Iterator[None]:
        outer, self.frame = self.frame, frame
        self.frames.append(frame)
        try:
            yield
        finally:
            self.frames.pop()
            self.frame = outer

    @property
    def past_the_limit(self) -> bool:
        return max(self._steps, self.context.operations) > MAX_STEPS

    def step(self) -> None:
        self._steps += 1
        if self.past_the_limit:
            longest = max(self._unrolling, key=lambda loop: loop[1][0], default=(self.b.span,))
            raise CompileError(
                Code.UNSUPPORTED,
                f"unrolling and inlining here go past the limit of {MAX_STEPS:,} steps",
                "a loop on plain values runs while compiling: make sure that it ends, or loop at "
                "run time with `wt.range`",
                longest[0],
            )

    def unrolled(self, items: Iterable[Any], span: Span) -> Iterator[Any]:
        """Counts the rounds, so that the limit can blame the right loop."""
        entry = span, [0]
        self._unrolling.append(entry)
        try:
            for item in items:
                entry[1][0] += 1
                self.step()
                yield item
        finally:
            self._unrolling = [other for other in self._unrolling if other is not entry]

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._nesting >= MAX_NESTING:
            raise too_deep()
        self._nesting += 1
        try:
            yield
        finally:
            self._nesting -= 1

    def new_list(self, items: Iterable[Any]) -> KernelList:
        made = KernelList(items)
        self.lists[id(made)] = made
        return made

    def roots(self) -> list[Any]:
        return [binding for frame in self.frames for binding in frame.names.values()]

    def has_twin(self, made: KernelList) -> bool:
        """Whether another list that is still in use may be this very one, in some lanes."""
        others = lists_in(self.roots()) if made.origins else ()
        return any(other is not made and other.origins & made.origins for other in others)

    def about_to_change(self, container: Any) -> None:
        if not isinstance(container, KernelList):
            raise compile_error(
                Code.UNSUPPORTED,
                "a kernel can change only its own lists and Buffers, not this "
                f"{type(container).__name__}",
                "copy it by `list(...)`, or pass an array as a Buffer",
            )
        if self.has_twin(container):
            raise compile_error(
                Code.UNSUPPORTED,
                "run-time control flow decides whether this list is also known by another name",
                "choose between copies, as in `list(a)`, or use tuples",
            )
        container.written_at = self.b.span

    def bind(self, name: str, value: Any) -> None:
        frame = self.frame
        frame.names[name], frame.assigned_at[name] = value, self.b.span
        frame.journal.append(name)
        if isinstance(value, Iterator):
            self._iterators.setdefault(id(value), (value, self.arm))
        self.set_debug_name(name, value)

    def set_debug_name(self, name: str, value: Any) -> None:
        """Pass the user's name on, to emitted code, to messages and to a trace."""
        if isinstance(value, AnyValue):
            payload = value._payload
            if isinstance(payload, Var) and not payload.name:
                payload.name = name
            if self._traced:
                self.b.note("observe", operand(payload), name=name, owner=value._owner)
        elif isinstance(value, Buffer) and value._array.name == "shared":
            value._array.name = name

    def look_up(self, name: str) -> Any:
        value = self._find(name)
        if (
            isinstance(value, Iterator)
            and self._iterators.get(id(value), (None, self))[1] is not self.arm
        ):
            raise compile_error(
                Code.UNSUPPORTED,
                f"`{name}` is an iterator, which is used up when compiling, whichever way the "
                "lanes go",
                "make it a list first, by `list(...)`",
            )
        return value

    @contextmanager
    def in_arm(self, arm: object) -> Iterator[None]:
        outer, self.arm = self.arm, arm
        try:
            yield
        finally:
            self.arm = outer

    def _find(self, name: str) -> Any:
        frame: Frame | None = self.frame
        while frame:
            if name in frame.names:
                return usable(frame.names[name])
            if name in frame.local_names:
                raise unassigned(f"`{name}`").error()
            frame = frame.parent
        value = self._outside(name)
        bound = self.frame.type_vars
        return bound[value].type if isinstance(value, TypeVar) and value in bound else value

    def _outside(self, name: str) -> Any:
        try:
            return self.environment.lookup(self.frame.source, name)
        except KeyError:
            raise compile_error(
                Code.UNBOUND,
                f"the name `{name}` is not defined",
                suggestions.fix_for_name(name) or "define or import it before the launch",
            ) from None


def too_deep() -> CompileError:
    return compile_error(
        Code.UNSUPPORTED,
        f"this is nested too deeply: the limit is {MAX_NESTING} branches, loops and calls",
        "flatten it with early exits or a table in a Buffer, and split long expressions",
    )
