"""The order of the work: run the symbolic thread, decide each obligation, and explain the rest."""

from __future__ import annotations

from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from .._core.errors import Code, LaunchError, Span
from .._core.scalars import is_integer
from .._ir.nodes import Array, Program, Space, ops_in, reads, walk
from .._ir.operations import OPS
from .bits import MAX_SHIFT
from .counterexamples import Candidate, Search
from .execution import Execution
from .launches import Call, Launches
from .queries import Facts
from .reasoning import Reasoner
from .solver import Deadline, OutOfTimeError, Solver
from .suggestions import Advice, advise
from .terms import FALSE, Term, any_of, constant, subterms
from .thread import NotModelledError, Obligation
from .unknowns import Names

_MOST_SEARCHED = 8  # open obligations that get a search for a counterexample


class Simulation(Protocol):
    """Says whether the simulator finds a covered fault in a launch."""

    def __call__(self, candidate: Candidate) -> bool: ...

    def of_given_call(self) -> bool: ...

    def may_be_zeroed(self, array: Array) -> bool: ...


class Open(NamedTuple):
    code: Code
    spans: tuple[Span, ...]
    subject: str
    example: Candidate | None = None  # a counterexample that is too large to run


@dataclass
class Outcome:
    """It is a proof if `finished`, and nothing is open or left unmodelled."""

    finished: bool = False
    checks: int = 0
    open: list[Open] = field(default_factory=list)
    unmodelled: NotModelledError | None = None
    refuted: bool = False
    never_hold: list[Span] = field(default_factory=list)  # assumptions that no thread gets past
    advice: Advice = field(default_factory=Advice)
    # Where that advice gives no proof: counters to take as zeroed, and advice that then does.
    if_zeroed: tuple[list[Array], Advice] | None = None

    @property
    def proved(self) -> bool:
        return self.finished and not self.open and self.unmodelled is None


def prove(
    call: Call,
    z3: str,
    deadline: Deadline,
    confirm: Simulation | None,
    thorough: bool = True,
) -> Outcome:
    """`confirm` runs a counterexample. Without it, none is sought, and nothing is suggested."""
    outcome = Outcome()
    with closing(Solver(z3, deadline)) as solver, suppress(OutOfTimeError):
        try:
            _Attempt(call, solver, outcome).run(confirm, thorough)
        except NotModelledError as error:
            outcome.unmodelled = error
        if confirm and outcome.advice.remaining:
            counters = [array for array in _counters(call.program) if confirm.may_be_zeroed(array)]
            if not call.zeroed.issuperset(counters):
                zeroed = replace(call, zeroed=call.zeroed.union(counters))
                advice = _Attempt(zeroed, solver, Outcome()).advice()
                outcome.if_zeroed = None if advice.remaining else (counters, advice)
    return outcome


def _counters(program: Program) -> list[Array]:
    """The integer arguments that the kernel reads by atomics, and uses what it reads."""
    used = {operand for statement in walk(program.body) for operand in reads(statement)}
    atomics = (op for op in ops_in(program.body) if OPS[op.name].atomic)
    found = dict.fromkeys(op.array for op in atomics if not used.isdisjoint(op.results))
    return [array for array in found if array.space is Space.GLOBAL and is_integer(array.dtype)]


class _Attempt:
    def __init__(self, call: Call, solver: Solver, outcome: Outcome) -> None:
        names, self._outcome = Names(), outcome
        launches = Launches(call, names)
        self._reasoner = Reasoner(solver, Facts(), launches.facts)
        if call.program.requirements and Reasoner(solver, Facts(), ~FALSE).rules_out(
            launches.facts, False
        ):
            raise LaunchError(
                f"no launch of {call.program.name} with a block in it meets the requirements",
                "correct the `wt.require` lines, which contradict each other",
            )
        self._execution = Execution(launches, names, solver.deadline)
        self._open: dict[Obligation, Open] = {}
        self._tried: list[Candidate] = []

    def run(self, confirm: Simulation | None, thorough: bool) -> None:
        outcome = self._outcome
        try:
            for obligation in self._execution.obligations():
                outcome.checks += 1
                self._open[obligation] = Open(obligation.code, obligation.spans, obligation.subject)
            # Most checks that a quick try leaves open are faults, so those are looked for first.
            self._sift(confirm, thorough=False)
            if confirm and self._open and not outcome.refuted:
                outcome.refuted = confirm.of_given_call()
            if thorough and not outcome.refuted:
                self._sift(confirm, thorough=True)
            if self._open:
                self._reasoner.solver.deadline.left()  # the last query may have been cut short
            outcome.finished = True
            if not self._open:
                self._find_empty_assumptions()
            elif confirm:
                outcome.advice.remaining = list(self._open)
                advise(self._execution, self._reasoner, outcome.advice)
        finally:
            outcome.open = list(self._open.values())

    def advice(self) -> Advice:
        """What would give a proof, with no search for a counterexample."""
        checks, discharges = self._execution.obligations(), self._reasoner.discharges
        advice = Advice(remaining=[check for check in checks if not discharges(check, False)])
        advise(self._execution, self._reasoner, advice)
        return advice

    def _sift(self, confirm: Simulation | None, thorough: bool) -> None:
        searches = _MOST_SEARCHED
        for obligation in list(self._open):
            by_cases = thorough and self._by_shifts(obligation)
            if by_cases or self._reasoner.discharges(obligation, thorough):
                del self._open[obligation]
            elif confirm and searches and not self._outcome.refuted:
                searches -= 1
                self._outcome.refuted = self._refute(obligation, confirm, thorough)

    def _by_shifts(self, obligation: Obligation) -> bool:
        """Try each value of a launch scalar that is a shift count, as in one stage of a sort."""
        scalars = self._execution.thread.launches.scalars.values()
        parts = subterms([self._reasoner.facts.resolve(obligation.violation())])
        counts = (n for part in parts if part.op == "table" for n in subterms(part.args))
        scalar = next((n for n in counts if n in scalars and 0 < n.hi - n.lo <= MAX_SHIFT), None)
        if scalar is None or scalar.boolean:
            return False
        cases = ({scalar: constant(n)} for n in range(scalar.lo, scalar.hi + 1))
        return all(self._reasoner.with_fixed(case).discharges(obligation, True) for case in cases)

    def _refute(self, obligation: Obligation, confirm: Simulation, thorough: bool) -> bool:
        search, ran = Search(self._execution, self._reasoner, obligation, thorough), False
        for candidate in search.candidates():
            if candidate.can_run(self._execution.thread.program.threads):
                ran = True
                if candidate not in self._tried:
                    self._tried.append(candidate)
                    if confirm(candidate):
                        return True
            elif not ran:
                self._open[obligation] = self._open[obligation]._replace(example=candidate)
        return False

    def _find_empty_assumptions(self) -> None:
        passes: dict[Span, list[Term]] = {}
        for made in self._execution.thread.assumptions:
            passes.setdefault(made.op.span, []).append(made.path.reached & made.holds)
        self._outcome.never_hold = [
            span for span, ways in passes.items() if self._reasoner.rules_out(any_of(ways), False)
        ]
