"""Decides obligations under a set of requirements, and settles the conjectures they need."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from .queries import Facts, Query, Session
from .solver import Solver
from .terms import FALSE, Term, any_of
from .thread import Obligation
from .unknowns import Conjecture

# In z3's own steps, a few million a second, so that load does not change a verdict.
EFFORT = 4_000_000
_GUESS_EFFORT = 1_000_000


class Reasoner:
    """`given` holds in every launch. So do the `optional` formulas, of which some get `used`."""

    def __init__(
        self,
        solver: Solver,
        facts: Facts,
        given: Term,
        optional: Sequence[Term] = (),
        proved: Iterable[Conjecture] = (),
    ) -> None:
        self.solver, self.facts, self.given, self._optional = solver, facts, given, optional
        self._settled: dict[Conjecture, bool] = dict.fromkeys(proved, True)
        self._answers: dict[tuple[Term, bool], bool] = {}
        self.used: dict[Term, None] = {}

    def also_given(self, optional: Sequence[Term]) -> Reasoner:
        proved = (conjecture for conjecture, holds in self._settled.items() if holds)
        return Reasoner(self.solver, self.facts, self.given, optional, proved)

    def is_proved(self, conjecture: Conjecture) -> bool:
        return self._settled.get(conjecture, False)

    def discharges(self, obligation: Obligation, thorough: bool) -> bool:
        return any(
            self.rules_out(shortcut(), thorough=False) for shortcut in obligation.shortcuts
        ) or self.rules_out(obligation.violation(), thorough)

    def rules_out(self, violation: Term, thorough: bool) -> bool:
        if (violation, thorough) not in self._answers:
            self._answers[violation, thorough] = self._rules_out(violation, thorough)
        return self._answers[violation, thorough]

    def _rules_out(self, violation: Term, thorough: bool) -> bool:
        if self.facts.resolve(violation) is FALSE or (
            thorough and self.rules_out(violation, False)
        ):
            return True
        query = self._query(violation, self.is_proved, thorough)
        if thorough and not query.has_more:
            return False
        while not self._is_unsat(query, EFFORT):
            if not self._settle(query.met):
                return thorough and self._is_unsat(query, _GUESS_EFFORT, exact=True)
            query = self._query(violation, self.is_proved, thorough)
        return True

    def _query(
        self, goal: Term, trusts: Callable[[Conjecture], bool], thorough: bool = False
    ) -> Query:
        goals, deadline = [goal, self.given], self.solver.deadline
        return Query(self.facts, goals, trusts, deadline, thorough, mentioned=self._optional)

    def _is_unsat(self, query: Query, effort: int, exact: bool = False) -> bool:
        return self._check(Session(self.solver, query, exact), effort) == "unsat"

    def _check(self, session: Session, effort: int) -> str:
        status, core = session.check(effort, self._optional, core=True)
        self.used.update(dict.fromkeys(core))
        return status

    def _settle(self, wanted: Iterable[Conjecture]) -> bool:
        """Find the greatest set of guesses that is inductive. True if that proves anything new."""
        hopes = {conjecture: True for conjecture in wanted if conjecture not in self._settled}
        before = None
        while hopes != before:
            before = dict(hopes)
            batches: dict[object, list[Conjecture]] = defaultdict(list)
            for conjecture, alive in before.items():
                if alive and not (conjecture.weaker_than and hopes.get(conjecture.weaker_than)):
                    batches[conjecture if conjecture.batch is None else conjecture.batch].append(
                        conjecture
                    )
            for batch in batches.values():
                hopes |= dict.fromkeys(self._failures(batch, hopes), False)
        self._settled |= hopes
        return any(hopes.values())

    def _failures(
        self, batch: Sequence[Conjecture], hopes: dict[Conjecture, bool]
    ) -> Sequence[Conjecture]:
        """Some of the batch that do not follow, if any. The guesses that it meets join `hopes`."""

        def trusts(conjecture: Conjecture) -> bool:
            if batch[0].stands_alone:
                return False
            if conjecture in self._settled:
                return self._settled[conjecture]
            return hopes.setdefault(conjecture, True)

        violations = {c: self.facts.resolve(any_of(c.violations)) for c in batch}
        goal = any_of(violations.values())
        if goal is FALSE:
            return ()
        session = Session(self.solver, self._query(goal, trusts), others=violations.values())
        status = self._check(session, _GUESS_EFFORT)
        if status == "unsat" or len(batch) == 1:
            return () if status == "unsat" else batch
        model = session.values(violations.values()) if status == "sat" else {}
        failed = [conjecture for conjecture in batch if model.get(violations[conjecture])]
        return failed or [conjecture for conjecture in batch if self._failures([conjecture], hopes)]
