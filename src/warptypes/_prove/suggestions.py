"""Finds `wt.require` lines with which a proof goes through.

The candidates are simple statements that are true of the given call. They are tried in an order
that puts first what a programmer most likely meant, and then cut down to those that are needed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from .._core.errors import Code
from .execution import Execution
from .reasoning import Reasoner
from .statements import Statement, statements_about
from .terms import subterms
from .thread import Obligation

_MOST_TIGHTENING_STEPS = 32


@dataclass
class Advice:
    conditions: list[str] = field(default_factory=list)
    # The checks that stay open even so. If there are none, the conditions give a proof.
    remaining: list[Obligation] = field(default_factory=list)


def advise(execution: Execution, reasoner: Reasoner, open_: Sequence[Obligation]) -> Advice:
    return _Search(execution, reasoner).run(open_)


class _Search:
    def __init__(self, execution: Execution, reasoner: Reasoner) -> None:
        self._execution, self._base = execution, reasoner
        self._reasoners: dict[frozenset[Statement], Reasoner] = {}

    def _under(self, statements: Sequence[Statement]) -> Reasoner:
        key = frozenset(statements)
        if key not in self._reasoners:
            self._reasoners[key] = self._base.also_given([s.formula for s in statements])
        return self._reasoners[key]

    def _proves(self, statements: Sequence[Statement], obligations: Sequence[Obligation]) -> bool:
        reasoner = self._under(statements)
        return all(
            reasoner.discharges(obligation, thorough=obligation in self._hard)
            for obligation in obligations
        )

    def run(self, open_: Sequence[Obligation]) -> Advice:
        chosen: list[Statement] = []
        closed: dict[Obligation, list[Statement]] = {}
        remaining = []
        self._hard: set[Obligation] = set()
        for obligation in open_:
            if not (chosen and self._proves(chosen, [obligation])):
                needed = self._needed(obligation, chosen)
                if needed is None:
                    obligation.depends_on_data = self._reads_arguments(obligation)
                    remaining.append(obligation)
                    continue
                chosen += needed
            closed[obligation] = chosen.copy()
        for statement in chosen[-2::-1]:  # a later choice may have made an earlier one needless
            rest = [other for other in chosen if other is not statement]
            if self._proves(rest, [o for o, before in closed.items() if statement in before]):
                chosen = rest
        return Advice([statement.text for statement in chosen], remaining)

    def _reads_arguments(self, obligation: Obligation) -> bool:
        if obligation.code == Code.RACE:
            return False
        parts = subterms([self._base.facts.resolve(obligation.violation())])
        return any(part.op == "unknown" and part.detail.from_memory for part in parts)

    def _needed(self, obligation: Obligation, chosen: list[Statement]) -> list[Statement] | None:
        candidates = [s for s in statements_about(self._execution, obligation) if s not in chosen]
        if not self._proves(chosen + candidates, [obligation]):
            self._hard.add(obligation)
            if not self._proves(chosen + candidates, [obligation]):
                return None
        tried: list[Statement] = []
        for _, rank in groupby(candidates, lambda statement: statement.rank):
            tried += rank
            if self._proves(chosen + tried, [obligation]):
                break
        needed = [s for s in tried if s.formula in self._under(chosen + tried).used]
        if not self._proves(chosen + needed, [obligation]):
            needed = tried
        for statement in needed[::-1]:
            rest = [other for other in needed if other is not statement]
            if self._proves(chosen + rest, [obligation]):
                needed = rest
        for n, statement in enumerate(needed):
            needed[n] = self._loosened(statement, chosen + needed[:n] + needed[n + 1 :], obligation)
        return needed

    def _loosened(
        self, statement: Statement, others: list[Statement], obligation: Obligation
    ) -> Statement:
        """The weakest of its family that will do, such as the least size that an array may have."""
        low, high = 0, len(statement.weaker)
        while low < high:
            middle = (low + high) // 2
            if self._proves([*others, statement.weaker[middle]], [obligation]):
                high = middle
            else:
                low = middle + 1
        return statement.weaker[high] if high < len(statement.weaker) else statement
