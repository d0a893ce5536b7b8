"""Decides obligations under a set of requirements, and settles the conjectures they need."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import TypeAlias

from .queries import Facts, Query, Session
from .solver import NEW_CORE, OLD_CORE, Solver
from .terms import FALSE, Term, all_of, any_of, conjuncts, subterms
from .thread import Obligation
from .unknowns import Conjecture, Depth

_Tries: TypeAlias = tuple[tuple[int, int], ...]  # each one's core and effort

# z3's search over integers can get lost on an easy query, and then another start usually does not.
# Effort is in z3's own steps, about a million a second, so that load does not change a verdict.
_QUICK = (NEW_CORE, 150_000), (OLD_CORE, 400_000)
_PATIENT = (OLD_CORE, 4_000_000), (NEW_CORE, 1_500_000)
_EFFORT_A_FORMULA, _MOST_FOR_SIZE = 2_000, 1_500_000  # z3 also counts its reading of a query


class Reasoner:
    """`given` holds in every launch."""

    def __init__(self, solver: Solver, facts: Facts, given: Term, patient: bool = True) -> None:
        self.solver, self.facts, self.given = solver, facts, given
        self._patient = patient
        self._settled: dict[Conjecture, bool] = {}
        self._answers: dict[tuple[Term, Depth, _Tries], tuple[str, Depth | None]] = {}

    def also_given(self, more: Term, stronger: Reasoner | None = None) -> Reasoner:
        """What failed for `stronger`, which was given still more, is not tried again."""
        reasoner = Reasoner(self.solver, self.facts, self.given & more, patient=False)
        if stronger is not None:
            reasoner._settled = {c: False for c, holds in stronger._settled.items() if not holds}
        reasoner._settled |= {c: True for c, holds in self._settled.items() if holds}
        return reasoner

    def with_fixed(self, numbers: Mapping[Term, Term]) -> Reasoner:
        """For the launches in which some variables have these numbers, which makes more linear."""
        facts = Facts({**self.facts.fixed, **numbers})
        return Reasoner(self.solver, facts, self.given, patient=False)

    def is_proved(self, conjecture: Conjecture) -> bool:
        return self._settled.get(conjecture, False)

    def discharges(self, obligation: Obligation, thorough: bool) -> bool:
        """A `thorough` try brings in costly facts, and lets the solver work longer. Where a line's
        accesses together are too much for the solver, they are tried one by one."""
        is_hard = False
        for violation in (*obligation.shortcuts, obligation.violation):
            if (status := self._status(violation(), thorough=False)) == "unsat":
                return True
            is_hard = status == "unknown"
        if len(obligation.cases) > 1 and (is_hard or thorough):
            return all(self.rules_out(case(), thorough) for case in obligation.cases)
        whole = *obligation.shortcuts[-1:], obligation.violation
        return thorough and any(self.rules_out(violation(), thorough) for violation in whole)

    def rules_out(self, violation: Term, thorough: bool = False) -> bool:
        return self._status(violation, thorough) == "unsat"

    def about(self, violation: Term) -> Query:
        """The violation and what is known of its terms, without the requirements."""
        return self._query([violation], self.is_proved, Depth.USUAL)

    def _status(self, violation: Term, thorough: bool) -> str:
        if self.facts.resolve(violation) is FALSE:
            return "unsat"
        depth: Depth | None = Depth.LEAN
        while depth is not None and (thorough or depth is not Depth.THOROUGH):
            status, deeper = self._answer(violation, depth, _QUICK)
            if status == "unknown" and thorough and self._patient:
                status, _ = self._answer(violation, depth, _PATIENT)
            if status == "unsat":
                break
            depth = deeper
        return status

    def _answer(self, violation: Term, depth: Depth, tries: _Tries) -> tuple[str, Depth | None]:
        while (violation, depth, tries) not in self._answers:
            given = self.given if depth is Depth.THOROUGH else self._given_about(violation)
            query = self._query([violation, given], self.is_proved, depth)
            status, _ = self._check(query, tries)
            if status == "unsat" or not self._settle(query.met):
                deeper = query.next_depth or (None if given is self.given else Depth.THOROUGH)
                self._answers[violation, depth, tries] = status, deeper
        return self._answers[violation, depth, tries]

    def _given_about(self, violation: Term) -> Term:
        """Without the products that only bound other arrays, each of which costs many theorems."""
        parts = conjuncts(self.given)
        costly = [part for part in parts if any(v.op == "product" for v in subterms([part]))]
        cheap = [part for part in parts if part not in costly]
        named, before = self.facts.resolve(violation).free, 0
        while costly and named != before:
            before = named
            named = reduce(or_, (part.free for part in cheap if part.free & named), named)
        return all_of([*cheap, *(part for part in costly if not part.free & ~named)])

    def _query(
        self, goals: Sequence[Term], trusts: Callable[[Conjecture], bool], depth: Depth
    ) -> Query:
        return Query(self.facts, goals, trusts, self.solver.deadline, depth)

    def _check(
        self, query: Query, tries: _Tries, others: Sequence[Term] = ()
    ) -> tuple[str, Session]:
        for_size = min(_EFFORT_A_FORMULA * len(query.formulas), _MOST_FOR_SIZE)
        for core, effort in tries:
            session = Session(self.solver, query, others, core)
            if (status := session.check(effort + for_size)) != "unknown":
                break
        return status, session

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
        query = self._query([goal, self.given], trusts, batch[0].depth)
        status, session = self._check(query, _QUICK, [*violations.values()])
        if status == "unsat" or len(batch) == 1:
            return () if status == "unsat" else batch
        model = session.values(violations.values()) if status == "sat" else {}
        failed = [conjecture for conjecture in batch if model.get(violations[conjecture])]
        return failed or [conjecture for conjecture in batch if self._failures([conjecture], hopes)]
