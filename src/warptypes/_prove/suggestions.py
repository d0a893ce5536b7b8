"""Finds `wt.require` lines with which a proof goes through.

The candidates are simple statements that are true of the given call. They are tried in an order
that puts first what a programmer most likely meant, and then cut down to those that are needed.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

from .._core.errors import Code
from .execution import Execution
from .reasoning import Reasoner
from .statements import Rank, Statement, statements_about
from .terms import Term, all_of
from .thread import Obligation

_MOST_OF_A_RANK = 40


@dataclass
class Advice:
    conditions: list[str] = field(default_factory=list)
    # The checks that stay open even so. If there are none, the conditions give a proof.
    remaining: list[Obligation] = field(default_factory=list)
    is_about_data: bool = False  # one of those depends on a value from memory


def advise(execution: Execution, reasoner: Reasoner, advice: Advice) -> None:
    """Work off `advice.remaining`. What is found stays there, even if the time runs out."""
    _Search(execution, reasoner).run(advice)


class _Search:
    def __init__(self, execution: Execution, reasoner: Reasoner) -> None:
        self._execution, self._base = execution, reasoner
        self._as_called = reasoner.with_fixed(execution.thread.launches.as_called())
        self._reasoners: dict[Term, Reasoner] = {}
        self._strongest: Reasoner | None = None
        self._hard: set[Obligation] = set()  # those that take a thorough try

    def _under(self, statements: Sequence[Statement]) -> Reasoner:
        given = all_of(statement.formula for statement in statements)
        if given not in self._reasoners:
            self._reasoners[given] = self._base.also_given(given, self._strongest)
        return self._reasoners[given]

    def _proves(self, statements: Sequence[Statement], obligations: Sequence[Obligation]) -> bool:
        reasoner = self._under(statements)
        return all(
            reasoner.discharges(obligation, thorough=obligation in self._hard)
            for obligation in obligations
        )

    def run(self, advice: Advice) -> None:
        chosen: list[Statement] = []
        closed: dict[Obligation, list[Statement]] = {}
        for obligation in advice.remaining.copy():
            if not (chosen and self._proves(chosen, [obligation])):
                needed = self._needed(obligation, chosen)
                if needed is None:
                    advice.is_about_data |= self._reads_arguments(obligation)
                    continue
                chosen += needed
            closed[obligation] = chosen.copy()
            advice.conditions = [statement.text for statement in chosen]
            advice.remaining.remove(obligation)
        for statement in chosen[-2::-1]:  # a later choice may have made an earlier one needless
            rest = [other for other in chosen if other is not statement]
            if self._proves(rest, [o for o, before in closed.items() if statement in before]):
                chosen = rest
                advice.conditions = [statement.text for statement in chosen]

    def _reads_arguments(self, obligation: Obligation) -> bool:
        if obligation.code == Code.RACE:
            return False
        return any(u.detail.from_memory for u in self._base.about(obligation.violation()).unknowns)

    def _needed(self, obligation: Obligation, chosen: list[Statement]) -> list[Statement] | None:
        for candidates, thorough in self._tries(obligation):
            (self._hard.add if thorough else self._hard.discard)(obligation)
            if self._proves([*chosen, *candidates], [obligation]):
                return self._cut_down(candidates, obligation, chosen)
        return None

    def _tries(self, obligation: Obligation) -> Iterator[tuple[list[Statement], bool]]:
        """Lists of candidates. Short ones come first, as a long one can be too much for z3."""
        thread = self._execution.thread
        every = statements_about(thread.launches, obligation)
        known = self._base.about(obligation.violation()).formulas
        others = ~reduce(or_, (formula.free for formula in known), 0)

        def listed(ranks: Iterable[Rank], without: int = others) -> list[Statement]:
            """Those that name only the check's own quantities read best."""
            own = ([s for s in every[rank] if not s.formula.free & without] for rank in ranks)
            return [statement for found in own for statement in found[:_MOST_OF_A_RANK]]

        yield listed(rank for rank in Rank if rank <= Rank.ROOM_FOR_GRID), False
        # No statement says more than the call's own numbers do, and those make queries easy.
        if not self._as_called.discharges(obligation, thorough=True):
            return
        lists = [
            listed((Rank.NOT_NEGATIVE, Rank.POSITIVE, Rank.EXACT_ROOM)),
            listed(rank for rank in Rank if rank <= Rank.MULTIPLE_OF_SCALAR),
            listed(Rank),
        ]
        if thread.program.requirements:  # they may tie its quantities to others
            lists.append(listed(Rank, without=0))
        for thorough in (False, True):
            yield from ((candidates, thorough) for candidates in lists)

    def _cut_down(
        self, candidates: list[Statement], obligation: Obligation, chosen: list[Statement]
    ) -> list[Statement]:
        """The shortest run of candidates that is enough needs its last one. Keep that, and repeat
        with those before it."""
        needed: list[Statement] = []

        def is_enough(count: int) -> bool:
            return self._proves([*chosen, *needed, *candidates[:count]], [obligation])

        count = len(candidates)
        self._strongest = self._under([*chosen, *candidates])
        while count := bisect_left(range(count), True, key=is_enough):
            count -= 1
            needed.append(candidates[count])
            if is_enough(0):
                break
        for n, statement in enumerate(needed):
            needed[n] = self._loosened(statement, chosen + needed[:n] + needed[n + 1 :], obligation)
        self._strongest = None
        return needed[::-1]

    def _loosened(
        self, statement: Statement, others: list[Statement], obligation: Obligation
    ) -> Statement:
        """The weakest of its family that will do, such as the least size that an array may have."""
        family, numbers = statement.family, statement.weaker
        if family is None:
            return statement
        n = bisect_left(
            numbers, True, key=lambda n: self._proves([*others, family(n)], [obligation])
        )
        return family(numbers[n]) if n < len(numbers) else statement
