"""Where, in the user's text, a missing sync or wait belongs."""

from __future__ import annotations

from typing import NamedTuple

from ..._core.errors import Span
from ..._ir.nodes import If, Op, Program, Region, Statement, walk
from .dependences import Dependences


def _calls(span: Span) -> list[Span]:
    """From the kernel's own line down to this one."""
    return [*_calls(span.caller), span] if span.caller else [span]


class Place(NamedTuple):
    """Just before a line that both of two accesses' threads pass on the way to the second."""

    before: Span
    statement: Statement  # that starts there, and holds the second access
    same_line: bool  # the first access is on that line too
    looped_back: bool  # the first access is on a later line, as it is in an unrolled loop
    branches: list[If]  # that enclose the place, outermost first
    sides_of: If | None  # the two accesses are on its two sides


class Text:
    """The program's statements, in order."""

    def __init__(self, program: Program, dependences: Dependences) -> None:
        self._dependences = dependences
        self._statements = list(walk(program.body))
        self.position = {statement: n for n, statement in enumerate(self._statements)}

    def between(self, first: Statement, second: Statement) -> list[Op]:
        part = self._statements[self.position[first] + 1 : self.position[second]]
        return [statement for statement in part if isinstance(statement, Op)]

    def inside(self, statement: Statement) -> list[Op]:
        return [inner for inner in walk([statement]) if isinstance(inner, Op)]

    def _common(self, first: Statement, second: Statement) -> list[Statement]:
        paths = (self._dependences.ancestors(s)[:-1] for s in (first, second))
        return [a for a, b in zip(*paths, strict=False) if a is b]

    def loop_around(self, first: Statement, second: Statement) -> Region | None:
        loops = [s for s in self._common(first, second) if isinstance(s, Region) and s.loop]
        return loops[-1] if loops else None

    def place(self, first: Statement, second: Statement, across: Region | None = None) -> Place:
        """`across` is the loop in whose earlier iteration the first access ran, if it did."""
        common = self._common(first, second)
        if across:
            common = common[: common.index(across) + 1]
        tops = [self._dependences.ancestors(s)[len(common)] for s in (first, second)]
        inner, sides_of = common[-1] if common else None, None
        if isinstance(inner, If) and (tops[0] in inner.then) != (tops[1] in inner.then):
            sides_of = inner
        # Helpers are inlined, so the line is in the innermost function that holds both accesses.
        ours, theirs = _calls(first.span), _calls(tops[1].span)
        depth = 0
        while depth < min(len(ours), len(theirs)) - 1 and ours[depth][:5] == theirs[depth][:5]:
            depth += 1
        earlier, later = ours[depth].lineno, theirs[depth].lineno
        branches = [s for s in common if isinstance(s, If)]
        return Place(theirs[depth], tops[1], earlier == later, earlier > later, branches, sides_of)
