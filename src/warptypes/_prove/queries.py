"""Gathers what is known about the terms of a formula, and asks the solver."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence

from .products import Memo
from .smtlib import Script
from .solver import NEW_CORE, Deadline, Solver
from .terms import Term, conjuncts, substitution, subterms
from .theorems import Theorems
from .unknowns import Conjecture, Depth, Fact, Resolution, Use, context_of

_MOST_UNKNOWNS = 24, 48, 400  # that get their facts at each depth, beside those of the goals
_RELATION_ROUNDS = 4


class Facts:
    """Instantiates the facts of unknowns, once for all queries."""

    def __init__(self, fixed: Mapping[Term, Term] | None = None) -> None:
        self.fixed = dict(fixed or {})
        self.resolve, self.memo = Resolution(fixed), Memo()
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
    facts of a conjecture, and `met` has those that it was asked about."""

    def __init__(
        self,
        facts: Facts,
        goals: Iterable[Term],
        trusts: Callable[[Conjecture], bool],
        deadline: Deadline,
        depth: Depth,
        with_hints: bool = False,
    ) -> None:
        self._facts, self._trusts, self._deadline = facts, trusts, deadline
        self._depth, self._with_hints = depth, with_hints
        self._theorems = Theorems(depth, facts.memo)
        self._seen: set[Term] = set()
        self._waiting: deque[tuple[Term, bool]] = deque()
        self.formulas: dict[Term, None] = {}
        self.hints: dict[Term, None] = {}
        self.unknowns: list[Term] = []
        self.met: dict[Conjecture, None] = {}
        self.next_depth: Depth | None = None  # the least at which the query would know more
        for goal in goals:
            self._add(facts.resolve(goal), direct=True)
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
                if value.op == "product":
                    self._lacks(Depth.USUAL)
                self._lacks(Depth.THOROUGH)
            for theorem in self._theorems.about(value):
                self._add(theorem, direct)

    def _lacks(self, depth: Depth) -> bool:
        if depth > self._depth:
            self.next_depth = min(depth, self.next_depth or depth)
        return depth > self._depth

    def _wanted(self, fact: Fact, direct: bool) -> bool:
        """A fact for a retry is used only where no other such fact led, or they would not end."""
        if fact.use is Use.ON_RETRY:
            return not self._lacks(Depth.THOROUGH) and direct
        if fact.use is Use.IF_NEEDED:
            return not self._lacks(Depth.USUAL)
        if fact.given is not None:
            self.met[fact.given] = None
            return self._trusts(fact.given)
        return fact.use is Use.ALWAYS or self._with_hints

    def _take(self, fact: Fact, formula: Term, direct: bool) -> None:
        if fact.use is Use.AS_HINT:
            self.hints[formula] = None
            self._visit(formula, direct=False)
        else:
            self._add(formula, direct and fact.use is not Use.ON_RETRY)

    def _complete(self) -> None:
        budget, related = len(self._waiting) + _MOST_UNKNOWNS[self._depth], 0
        for _ in range(_RELATION_ROUNDS + 1):
            while self._waiting and budget:
                self._deadline.left()
                value, direct = self._waiting.popleft()
                budget -= bool(value.detail.facts)
                for n, fact in enumerate(value.detail.facts):
                    if self._wanted(fact, direct):
                        self._take(fact, self._facts.instance(value, n), direct)
            if related == len(self.unknowns) or (related and not budget):
                break
            unknowns, old, related = self.unknowns.copy(), related, len(self.unknowns)
            for n, value in enumerate(unknowns):
                for relation in value.detail.relations:
                    self._deadline.left()
                    for fact in relation(value, unknowns[old:] if n < old else unknowns):
                        if self._wanted(fact, direct=False):
                            assert isinstance(fact.formula, Term)
                            self._take(fact, self._facts.resolve(fact.formula), direct=False)
        if self._waiting:
            self._lacks(Depth(min(self._depth + 1, Depth.THOROUGH)))
        for theorem in self._theorems.relating():
            self._add(theorem, direct=False)
            self._deadline.left()


class Session:
    """One query in the solver, which may be checked several times under further formulas.

    `others` are the terms whose values may be asked for.
    """

    def __init__(
        self, solver: Solver, query: Query, others: Iterable[Term] = (), core: int = NEW_CORE
    ) -> None:
        self._solver = solver
        self._script = Script([*query.formulas, *query.hints, *others])
        self._undo = ""
        solver.begin(core)
        self.add(query.formulas)

    def add(self, formulas: Iterable[Term]) -> None:
        for formula in formulas:
            name = self._script.name(formula)
            self._script.lines.append(f"(assert {name})")

    def check(self, effort: int, wishes: Sequence[Term] = ()) -> str:
        """`sat`, `unsat` or `unknown`. The `wishes` hold for this check alone."""
        wished = "".join(f"(assert {self._script.name(wish)})" for wish in wishes)
        commands = self._undo + self._script.take() + (wished and f"(push){wished}")
        self._undo = wished and "(pop)"
        return self._solver.check(commands, effort)

    def values(self, terms: Iterable[Term]) -> dict[Term, int]:
        """In the model of the last check."""
        names = {term: self._script.names[term] for term in terms}
        found = self._solver.values([name for term, name in names.items() if not term.is_constant])
        return {t: t.lo if t.is_constant else found.get(n, t.lo) for t, n in names.items()}
