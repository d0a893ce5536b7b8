"""Gathers what is known about the terms of a formula, and asks the solver."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from .smtlib import Script
from .solver import Deadline, Solver
from .terms import FALSE, TRUE, Term, conjuncts, substitution, subterms
from .theorems import Theorems
from .unknowns import Conjecture, Fact, Resolution, Use, context_of

_MOST_UNKNOWNS = 300  # whose facts one query gets; three times as many on a retry
_RELATION_ROUNDS = 4


class Facts:
    """Instantiates the facts of unknowns, once for all queries."""

    def __init__(self) -> None:
        self.resolve = Resolution()
        self._built: dict[tuple[object, int], Term] = {}
        self._instances: dict[tuple[Term, int], Term] = {}

    def instance(self, application: Term, n: int) -> Term:
        if (application, n) not in self._instances:
            unknown = application.detail
            if (unknown, n) not in self._built:
                formula = unknown.facts[n].formula
                self._built[unknown, n] = formula if isinstance(formula, Term) else formula()
            formula = substitution(context_of(application))(self._built[unknown, n])
            self._instances[application, n] = self.resolve(formula)
        return self._instances[application, n]


class Query:
    """`formulas` are the goals and facts that hold for certain. `trusts` says whether to use the
    facts of a conjecture, and `met` has those that it was asked about. The
    `mentioned` terms get their facts too, but are not asserted."""

    def __init__(
        self,
        facts: Facts,
        goals: Iterable[Term],
        trusts: Callable[[Conjecture], bool],
        deadline: Deadline,
        thorough: bool = False,
        with_hints: bool = False,
        mentioned: Sequence[Term] = (),
    ) -> None:
        self._facts, self._trusts, self._deadline = facts, trusts, deadline
        self._thorough, self._with_hints = thorough, with_hints
        self._theorems = Theorems(thorough)
        self._seen: set[Term] = set()
        self._waiting: deque[tuple[Term, bool]] = deque()
        self.formulas: dict[Term, None] = {}
        self.hints: dict[Term, None] = {}
        self.unknowns: list[Term] = []
        self.met: dict[Conjecture, None] = {}
        self.has_more = False  # a thorough query would know more
        for goal in goals:
            self._add(facts.resolve(goal), direct=True)
        self.mentioned = mentioned
        for value in mentioned:
            self._visit(value, direct=True)
        self._complete()

    def _add(self, formula: Term, direct: bool) -> None:
        self.formulas.update(dict.fromkeys(conjuncts(formula)))
        self._visit(formula, direct)

    def _visit(self, formula: Term, direct: bool) -> None:
        for value in list(subterms([formula], self._seen)):
            if value.op == "unknown":
                self.unknowns.append(value)
                self._waiting.append((value, direct))
            elif value.op in ("product", "bit_and", "bit_xor"):
                self.has_more = True
            for theorem in self._theorems.about(value):
                self._add(theorem, direct)

    def _wanted(self, fact: Fact, direct: bool) -> bool:
        """A fact for a retry is used only where no other such fact led, or they would not end."""
        if fact.use is Use.ON_RETRY:
            self.has_more = True
            return self._thorough and direct
        if fact.given is not None:
            self.met[fact.given] = None
            return self._trusts(fact.given)
        return fact.use is Use.ALWAYS or self._with_hints

    def _take(self, fact: Fact, formula: Term, direct: bool) -> None:
        if fact.use is Use.AS_HINT:
            self.hints[formula] = None
            self._visit(formula, direct=False)
        else:
            self._add(formula, direct and fact.use is Use.ALWAYS)

    def _complete(self) -> None:
        budget, related = _MOST_UNKNOWNS * (3 if self._thorough else 1), 0
        for _ in range(_RELATION_ROUNDS + 1):
            while self._waiting and budget:
                self._deadline.left()
                value, direct = self._waiting.popleft()
                budget -= bool(value.detail.facts)
                for n, fact in enumerate(value.detail.facts):
                    if self._wanted(fact, direct):
                        self._take(fact, self._facts.instance(value, n), direct)
            if related == len(self.unknowns) or not budget:
                break
            unknowns, related = self.unknowns.copy(), len(self.unknowns)
            for value in unknowns:
                for relation in value.detail.relations:
                    self._deadline.left()
                    for fact in relation(value, unknowns):
                        if self._wanted(fact, direct=False):
                            assert isinstance(fact.formula, Term)
                            self._take(fact, self._facts.resolve(fact.formula), direct=False)
        for theorem in self._theorems.relating():
            self._add(theorem, direct=False)
            self._deadline.left()


class Answer(NamedTuple):
    status: str  # sat, unsat or unknown
    core: tuple[Term, ...] = ()  # of the optional formulas, some that are enough for unsat


class Session:
    """One query in the solver, which may be checked several times under further formulas."""

    def __init__(
        self, solver: Solver, query: Query, exact: bool = False, others: Iterable[Term] = ()
    ) -> None:
        self._solver = solver
        self._script = Script([*query.formulas, *query.hints, *query.mentioned, *others], exact)
        self._script.lines += [f"(assert {self._script.name(f)})" for f in query.formulas]
        self._is_false = FALSE in query.formulas
        solver.begin()

    def check(self, effort: int, optional: Sequence[Term] = (), core: bool = False) -> Answer:
        optional = [formula for formula in optional if formula is not TRUE]
        if self._is_false or FALSE in optional:
            return Answer("unsat", () if self._is_false else (FALSE,))
        switches = {self._script.switch(formula): formula for formula in optional}
        status = self._solver.check(self._script.take(), effort, " ".join(switches))
        if status != "unsat" or not (core and switches):
            return Answer(status)
        names = self._solver.core()
        return Answer(status, tuple(switches[n] for n in (switches if names is None else names)))

    def values(self, terms: Iterable[Term]) -> dict[Term, int]:
        """In the model of the last check. They must be among the session's terms."""
        names = {term: self._script.names[term] for term in terms}
        found = self._solver.values([name for term, name in names.items() if not term.is_constant])
        return {t: t.lo if t.is_constant else found.get(n, t.lo) for t, n in names.items()}
