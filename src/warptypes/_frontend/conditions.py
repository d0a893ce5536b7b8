"""Which conditions are known to hold, so that a variable set under one can be read under it.

Values are numbered: two that come from the same operands by the same pure operation share a
number. A fact is the number of a bool that is true, or its negative for one that is false.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, TypeAlias

from .._core.scalars import BOOL
from .._ir.nodes import Const, Op, Operand, Statement, Var
from .._ir.operations import OPS, Kind
from .bindings import Poison

Facts: TypeAlias = frozenset[int]

_MAX_FACTS_OF_A_TEST = 32
_MAX_KNOWN = 48  # past this, a join learns nothing from early exits


class Conditions:
    def __init__(self) -> None:
        self.known: Facts = frozenset()  # in every lane that gets here
        self._numbers: dict[Hashable, int] = {}  # of a Var, or of an operation on numbers
        self._parts: dict[int, tuple[int, ...]] = {}  # facts that follow from a fact

    def _number(self, key: Hashable) -> int:
        if isinstance(key, Const):
            key = key.dtype, key.value.tobytes()
        return self._numbers.setdefault(key, len(self._numbers) + 1)

    def _define(self, result: Var, name: str, args: Sequence[int], attrs: Hashable = ()) -> None:
        if result.dtype == BOOL and name == "invert":
            self._numbers[result] = -args[0]
            return
        number = self._numbers[result] = self._number((name, result.dtype, attrs, *args))
        if result.dtype == BOOL and name == "and":
            self._parts[number] = tuple(args)
        elif result.dtype == BOOL and name == "or":
            self._parts[-number] = tuple(-arg for arg in args)

    def scan(self, body: list[Statement]) -> None:
        """Number the operations at the end of a body. Any other Var equals only itself."""
        ops: list[Op] = []
        for statement in reversed(body):
            if not isinstance(statement, Op) or any(r in self._numbers for r in statement.results):
                break
            ops.append(statement)
        for op in reversed(ops):
            if OPS[op.name].kind in (Kind.PURE, Kind.ID) and len(op.results) == 1:
                attrs = tuple(
                    (k, v if isinstance(v, Hashable) else id(v)) for k, v in op.attrs.items()
                )
                self._define(op.results[0], op.name, [*map(self._number, op.args)], attrs)
            else:
                for result in op.results:
                    self._number(result)

    def chosen(self, result: Var, test: Operand, then: Operand, otherwise: Operand) -> None:
        """The result of `and`, `or` or a conditional expression."""
        c, a, b = map(self._number, (test, then, otherwise))
        name, args = ("and", (c, a)) if b == c else ("or", (c, b)) if a == c else ("if", (c, a, b))
        self._define(result, name, args)

    def copied(self, result: Var, source: Operand) -> None:
        """A variable that equals its source wherever it can be read."""
        self._numbers[result] = self._number(source)

    def merged(self, result: Var, sources: Sequence[tuple[Facts, Operand]]) -> None:
        """A variable that takes a value from each path. It is pure if facts decide the path."""
        knowns = [known for known, _ in sources]
        if len(knowns) <= 8 and all(excludes(a, b) for a, b in combinations(knowns, 2)):
            cases = tuple((deciding(k, knowns), self._number(source)) for k, source in sources)
            self._define(result, "merge", (), cases)

    def assuming(self, known: Facts, test: Operand, holds: bool) -> Facts:
        facts = [self._number(test) if holds else -self._number(test)]
        for fact in facts:
            facts += self._parts.get(fact, ()) if len(facts) < _MAX_FACTS_OF_A_TEST else ()
        return known.union(facts)

    def join(self, before: Facts, ends: Sequence[Facts]) -> None:
        known = frozenset.intersection(*ends)
        self.known = known if len(known) <= _MAX_KNOWN else before


def excludes(facts: Facts, other: Facts) -> bool:
    return any(-fact in other for fact in facts)


def deciding(facts: Facts, others: Sequence[Facts]) -> Facts:
    """Those of the facts that rule out one of the other paths."""
    own = facts.difference(frozenset.intersection(*others))
    return frozenset(fact for fact in own if any(-fact in other for other in others))


@dataclass(eq=False)
class Case:
    """A value that a variable has wherever the facts hold. No code is made until it is read."""

    facts: Facts
    compute: Callable[[], Any]
    depth: float = 0  # of the chain of unread cases that it is computed from

    @cached_property
    def value(self) -> Any:
        self.depth = 0
        return self.compute()


class Conditional(Poison):
    """A binding that has a value only under certain conditions."""

    is_data = True

    def __init__(
        self, problem: Poison, cases: list[Case], conditions: Conditions, parts: Sequence[Any]
    ) -> None:
        super().__init__(problem.code, problem.cause, problem.fix, problem.span)
        self.cases, self._problem, self._conditions, self._parts = cases, problem, conditions, parts

    def under(self, facts: Facts) -> Any:
        """The value where these facts hold, or else a Poison."""
        problem = self._problem
        for case in reversed(self.cases):
            if case.facts <= facts:
                if not isinstance(case.value, Poison):
                    return case.value
                problem = case.value
        return problem

    def read(self) -> Any:
        value = self.under(self._conditions.known)
        return value.read() if isinstance(value, Poison) else value

    def unconditional(self) -> Poison:
        return self._problem

    def held(self) -> Iterable[Any]:
        return self._parts
