"""What a statement depends on: through values, through control flow and through memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from ..._ir.nodes import (
    Array,
    Assign,
    Const,
    Exit,
    If,
    Op,
    Operand,
    Statement,
    bodies,
    reads,
    walk,
    writes,
)
from ..._ir.operations import OPS


class Dependences:
    """Among the statements of one body, and those nested in it."""

    def __init__(self, body: list[Statement]) -> None:
        self.parents: dict[Statement, Statement] = {}
        self.setters: dict[Operand, list[Statement]] = defaultdict(list)
        self.stores: dict[Array, list[Op]] = defaultdict(list)
        self._exits: dict[Statement, list[Statement]] = defaultdict(list)
        for statement in walk(body):
            for inner in bodies(statement):
                self.parents.update(dict.fromkeys(inner, statement))
            for variable in writes(statement):
                self.setters[variable].append(statement)
            if isinstance(statement, Exit):
                self._exits[statement.region].append(statement)
            elif isinstance(statement, Op) and OPS[statement.name].writes:
                self.stores[statement.array].append(statement)

    def ancestors(self, statement: Statement) -> list[Statement]:
        """Outermost first, down to the statement itself."""
        path = [statement]
        while path[-1] in self.parents:
            path.append(self.parents[path[-1]])
        return path[::-1]

    def may_split_block(self, branch: If) -> bool:
        """Whether the condition is computed from a thread's place in its block."""
        seen: set[Statement] = set()
        waiting = [branch.condition]
        while waiting:
            for setter in set(self.setters.get(waiting.pop(), ())) - seen:
                seen.add(setter)
                name = setter.name if isinstance(setter, Op) else ""
                if name in ("lane", "warp", "thread", "grid_thread"):
                    return True
                waiting += reads(setter)
        return False

    def definition(self, operand: Operand) -> Op | None:
        setters = self.setters.get(operand, [])
        if len(setters) == 1 and isinstance(setters[0], Assign):
            return self.definition(setters[0].source)
        return setters[0] if len(setters) == 1 and isinstance(setters[0], Op) else None

    def alike(self, a: Operand, b: Operand, depth: int = 12) -> bool:
        """Whether two operands are the same expression."""
        if isinstance(a, Const) and isinstance(b, Const):
            return bool(a.value == b.value)
        first, second = self.definition(a), self.definition(b)
        if a is b or not (first and second and depth) or OPS[first.name].atomic:
            return a is b
        return (
            first.name == second.name
            and first.attrs == second.attrs
            and len(first.args) == len(second.args)
            and len(first.results) == 1
            and all(
                self.alike(x, y, depth - 1) for x, y in zip(first.args, second.args, strict=True)
            )
        )

    def conditions(self, statement: Statement) -> list[Operand]:
        """Those that hold wherever the statement runs."""
        path = self.ancestors(statement)
        return [
            outer.condition
            for outer, inner in pairwise(path)
            if isinstance(outer, If) and inner in outer.then
        ]

    def controlling(self, access: Op) -> set[Statement]:
        """All that decides whether an access is made, and where."""
        index = [s for i in access.args[: access.array.rank] for s in self.setters.get(i, ())]
        return self.slice([*index, *self.ancestors(access)[-2:-1]])

    def slice(self, roots: Iterable[Statement]) -> set[Statement]:
        """The roots, and all that decides whether they run and what they get."""
        found: set[Statement] = set()
        followed: set[Operand | Array] = set()
        waiting = list(roots)
        while waiting:
            statement = waiting.pop()
            if statement in found:
                continue
            found.add(statement)
            if statement in self.parents:
                waiting.append(self.parents[statement])
            waiting += self._exits.get(statement, ())
            for operand in set(reads(statement)) - followed:
                followed.add(operand)
                waiting += self.setters.get(operand, ())
            if is_read(statement) and isinstance(statement, Op) and statement.array not in followed:
                followed.add(statement.array)
                waiting += self.stores.get(statement.array, ())
        return found


def is_read(statement: Statement) -> bool:
    """Whether it reads memory, and something uses the value."""
    if not isinstance(statement, Op) or "unread" in statement.attrs:  # only a trap looks at it
        return False
    return OPS[statement.name].reads and bool(statement.results)
