"""The order of the work: run the symbolic thread, decide each obligation, and explain the rest."""

from __future__ import annotations

from contextlib import closing, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, Protocol

from .._core.errors import Code, LaunchError, Span
from .counterexamples import Candidate, Search
from .execution import Execution
from .launches import Call, Launches
from .queries import Facts
from .reasoning import Reasoner
from .solver import Deadline, OutOfTimeError, Solver
from .suggestions import Advice, advise
from .terms import FALSE, Term, any_of
from .thread import NotModelledError, Obligation
from .unknowns import Names

_MOST_SEARCHED = 8  # open obligations that get a search for a counterexample


class Simulation(Protocol):
    """Says whether the simulator finds a covered fault in a launch."""

    def __call__(self, candidate: Candidate) -> bool: ...

    def of_given_call(self) -> bool: ...


class Why(Enum):
    """Why a check is still open."""

    UNDECIDED = auto()  # no proof, and no counterexample that the simulator confirms
    TOO_LARGE = auto()  # its counterexample is too large to run
    OUT_OF_TIME = auto()


class Open(NamedTuple):
    code: Code
    spans: tuple[Span, ...]
    subject: str
    why: Why
    example: Candidate | None = None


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

    @property
    def proved(self) -> bool:
        return self.finished and not self.open and self.unmodelled is None


def prove(
    call: Call,
    z3: str,
    deadline: Deadline,
    confirm: Simulation | None,
    suggest: bool = True,
) -> Outcome:
    """`confirm` runs a counterexample. Without it, the first check that fails ends the attempt."""
    outcome = Outcome()
    with closing(Solver(z3, deadline)) as solver, suppress(OutOfTimeError):
        try:
            _Attempt(call, solver, outcome).run(confirm, suggest)
        except NotModelledError as error:
            outcome.unmodelled = error
    return outcome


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

    def run(self, confirm: Simulation | None, suggest: bool) -> None:
        outcome, reasoner = self._outcome, self._reasoner
        obligations = list(self._execution.obligations())
        outcome.checks = len(obligations)
        self._open = {o: Open(o.code, o.spans, o.subject, Why.OUT_OF_TIME) for o in obligations}
        try:
            searched = 0
            for obligation in obligations:
                if reasoner.discharges(obligation, thorough=not outcome.refuted):
                    del self._open[obligation]
                    continue
                self._mark(obligation, Why.UNDECIDED)
                if confirm is None or (outcome.refuted and not suggest):
                    return
                if not outcome.refuted and searched < _MOST_SEARCHED:
                    searched += 1
                    outcome.refuted = self._refute(obligation, confirm)
            if confirm and self._open and not outcome.refuted:
                outcome.refuted = confirm.of_given_call()
            outcome.finished = True
            if not self._open:
                self._find_empty_assumptions()
            elif suggest:
                outcome.advice = advise(self._execution, reasoner, list(self._open))
        finally:
            outcome.open = list(self._open.values())

    def _mark(self, obligation: Obligation, why: Why, example: Candidate | None = None) -> None:
        self._open[obligation] = self._open[obligation]._replace(why=why, example=example)

    def _refute(self, obligation: Obligation, confirm: Simulation) -> bool:
        tried: list[Candidate] = []
        for candidate in Search(
            self._execution, self._reasoner, obligation.violation()
        ).candidates():
            if not candidate.can_run:
                if not tried:
                    self._mark(obligation, Why.TOO_LARGE, candidate)
            elif candidate not in tried:
                tried.append(candidate)
                if confirm(candidate):
                    return True
        return False

    def _find_empty_assumptions(self) -> None:
        passes: dict[Span, list[Term]] = {}
        for made in self._execution.thread.assumptions:
            passes.setdefault(made.op.span, []).append(made.path.reached & made.holds)
        self._outcome.never_hold = [
            span for span, ways in passes.items() if self._reasoner.rules_out(any_of(ways), False)
        ]
