"""The compiler's place in the text: its frames, its lists, and what it knows there."""

from __future__ import annotations

import ast
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from .._core.errors import Code, Span
from .._ir.nodes import Var
from .._lang.apply import operand
from .._lang.buffer import Buffer
from .._lang.context import KernelContext, compile_error
from .._lang.values import AnyValue
from . import suggestions
from .bindings import Frame, unassigned, usable
from .checkpoints import Checkpoints
from .conditions import Conditions
from .effects import Effects
from .environment import Environment
from .identity import Identities
from .libraries import module_of, package_of
from .limits import Budget
from .lists import KernelList
from .objects import Reach


class State:
    def __init__(
        self, context: KernelContext, frame: Frame, environment: Environment, traced: bool
    ) -> None:
        self.context = context
        self.b = context.builder
        self.frame = frame
        self.frames = [frame]
        frame.running = True
        self.environment = environment
        self.calling: list[object] = []  # the functions that are being inlined
        self.alive = True  # whether any lane can get here
        self.arm: object = None  # the innermost run-time branch's arm, or loop
        self.lists = Checkpoints(self._will_change)
        self.operands: list[Any] = []  # objects that unfinished statements and expressions hold
        self.budget = Budget(context)
        self.conditions = Conditions()
        home = package_of(module_of(getattr(frame.source, "function", State)))
        self.effects = Effects(context, self.budget, self.new_list, home)
        self.identities = Identities(self.effects)
        self._traced = traced

    def at(self, node: ast.AST) -> Span:
        frame = self.frame
        span = frame.spans.get(node)
        if span is None:
            span = frame.spans[node] = frame.source.span(node, frame.caller)
        self.b.span = span
        self.environment.visit(span)
        return span

    @contextmanager
    def entering(self, frame: Frame) -> Iterator[None]:
        outer, self.frame = self.frame, frame
        self.frames.append(frame)
        frame.running = True
        try:
            yield
        finally:
            frame.running = False
            self.frames.pop()
            self.frame = outer

    @contextmanager
    def in_arm(self, arm: object) -> Iterator[None]:
        outer, self.arm = self.arm, arm
        try:
            yield
        finally:
            self.arm = outer

    def new_list(self, items: Iterable[Any]) -> KernelList:
        return self.lists.new_list(items)

    def roots(self) -> list[Any]:
        """All that the rest of the kernel can use is reached from these."""
        named = [binding for frame in self.frames for binding in frame.names.values()]
        return [*named, *self.frames, *self.operands]

    def has_twin(self, made: KernelList, roots: list[Any] | None = None) -> bool:
        """Whether another list that is still in use may be this very one, in some lanes."""
        others = Reach(roots or self.roots(), holders=True).lists if made.origins else ()
        return any(other is not made and other.origins & made.origins for other in others)

    def _will_change(self, made: KernelList) -> None:
        if self.has_twin(made):
            raise compile_error(
                Code.UNSUPPORTED,
                "run-time control flow decides whether this list is also known by another name",
                "choose between copies, as in `list(a)`, or use tuples",
            )
        made.written_at = self.b.span
        self.budget.count_items(made.copying_cost)

    def bind(self, name: str, value: Any) -> None:
        frame = self.frame
        frame.names[name], frame.assigned_at[name] = value, self.b.span
        frame.journal.append(name)
        self.set_debug_name(name, value)

    def set_debug_name(self, name: str, value: Any) -> None:
        """Pass the user's name on, to emitted code, to messages and to a trace."""
        if isinstance(value, AnyValue):
            payload = value._payload
            if isinstance(payload, Var) and not payload.name:
                payload.name = name
            if self._traced:
                owner: Any = value._owner  # None for a value in every lane
                self.b.note("observe", operand(payload), name=name, owner=owner)
        elif isinstance(value, Buffer) and value._array.name in ("shared", "local", "table"):
            value._array.name = name

    def note_iteration(self, target: ast.expr, item: Any, span: Span) -> None:
        """Tell a trace the counters of an unrolled loop, such as `d = 16`."""
        if self._traced and (counters := ", ".join(_counters(target, item))):
            self.b.span = span
            self.b.note("observe", counters=counters)

    def look_up(self, name: str) -> Any:
        frame: Frame | None = self.frame
        while frame:
            if name in frame.names:
                return usable(frame.names[name])
            if name in frame.local_names:
                raise unassigned(f"`{name}`").error()
            frame = frame.parent
        value = self._outside(name)
        if isinstance(value, Buffer):
            self.set_debug_name(name, value)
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


def _counters(target: ast.expr, item: Any) -> Iterator[str]:
    if isinstance(target, ast.Name) and type(item) in (int, float, bool):
        yield f"{target.id} = {reprlib.repr(item)}"
    elif isinstance(target, ast.Tuple) and type(item) is tuple and len(item) == len(target.elts):
        for inner, part in zip(target.elts, item, strict=True):
            yield from _counters(inner, part)
