"""The symbolic thread: its ids, where it is, what it holds, and what remains to be proved of it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from .._core.errors import Code, Span
from .._core.geometry import MAX_COUNT
from .._core.scopes import BLOCK, WARP
from .._ir.nodes import Op, Region
from .launches import Launches
from .terms import (
    FALSE,
    TRUE,
    Rewriting,
    Term,
    all_equal,
    all_of,
    any_of,
    conjuncts,
    divide,
    equal,
    implies,
    substitution,
)
from .unknowns import COUNT, Fact, Names, Sort, learn


class NotModelledError(Exception):
    """The program holds something that the prover has no rule for."""

    def __init__(self, what: str, span: Span) -> None:
        super().__init__(what)
        self.what, self.span = what, span


@dataclass(frozen=True)
class Path:
    """A thread gets to a point exactly when all of these hold.

    `control` has the tests that bring it there. `known` has what it must have got past on the way:
    assumptions, and loops, which need not end. `progress` says that no fault has ended the run
    before the thread got this far in the current iteration.
    """

    control: tuple[Term, ...] = ()
    known: tuple[Term, ...] = ()
    progress: Term = TRUE

    @cached_property
    def reached(self) -> Term:
        return all_of((*self.control, *self.known, self.progress))

    def when(self, test: Term) -> Path:
        return self if test is TRUE else Path((*self.control, test), self.known, self.progress)

    def knowing(self, fact: Term) -> Path:
        return self if fact is TRUE else Path(self.control, (*self.known, fact), self.progress)

    def since(self, start: Path) -> Path:
        return Path(self.control[len(start.control) :], self.known[len(start.known) :])


class State(NamedTuple):
    path: Path
    variables: dict[Hashable, Term]  # the mutable ones, and the counters of barriers and copies


@dataclass(eq=False)
class Loop:
    region: Region
    iteration: Term  # a variable, which counts from 0
    index: Term | None = None  # of a loop over `wt.range`
    last: Term | None = None  # the iteration that the thread leaves in, once the loop is closed
    strided: tuple[Term, ...] = ()  # the variables that each iteration adds the same to


@dataclass(eq=False)
class Obligation:
    """A fault to rule out, by showing that a shortcut or the violation is unsatisfiable."""

    code: Code
    spans: tuple[Span, ...]
    violation: Callable[[], Term]
    shortcuts: Sequence[Callable[[], Term]] = ()  # the violation implies each
    subject: str = ""  # the array's name, if it is about one
    cases: Sequence[Callable[[], Term]] = ()  # the violation implies one of these


@dataclass(eq=False)
class Assumption:
    op: Op
    path: Path
    holds: Term
    loops: tuple[Loop, ...]
    position: int


@dataclass
class _Checks:
    op: Op
    violations: list[Callable[[], Term]] = field(default_factory=list)

    def any_violation(self) -> Term:
        return any_of(violation() for violation in self.violations)


class Thread:
    def __init__(self, launches: Launches, names: Names) -> None:
        program = launches.call.program
        self.program, self.launches, self.names = program, launches, names
        self._twins: dict[Term, Term] = {}
        self.block_xyz = tuple(
            self.own_variable(f"block.{axis}", extent.hi - 1)
            for axis, extent in enumerate(launches.grid)
        )
        self.warp = self.own_variable("warp", (program.threads - 1) // program.width)
        self.lane = self.own_variable("lane", min(program.threads, program.width) - 1)
        self.ids = (*self.block_xyz, self.warp, self.lane)
        self.thread = self.warp * program.width + self.lane
        self.block = self._flat_block()
        self.grid_thread = self.block * program.threads + self.thread
        inside = [b < extent for b, extent in zip(self.block_xyz, launches.grid, strict=True)]
        self.path = Path(known=conjuncts(all_of([*inside, self.thread < program.threads])))
        self.variables: dict[Hashable, Term] = {}
        self.loops: tuple[Loop, ...] = ()
        self.position = 0  # counts the operations in the order of the text
        self._furthest: dict[tuple[Loop, ...], Term] = {}  # the position that the thread gets to
        self.waits: list[int] = []  # the positions of the loops that need not end
        self.assumptions: list[Assumption] = []
        self.checks: dict[tuple[Code, str, str, int], _Checks] = {}

    def _flat_block(self) -> Term:
        (x, y, z), (across, down, _) = self.block_xyz, self.launches.grid
        flat, most = x + across * (y + down * z), MAX_COUNT // self.program.threads - 1
        if (y.is_constant and z.is_constant) or self.launches.blocks.is_constant:
            return flat
        block = self.names.unknown("block", Sort(0, most), self.block_xyz, self.block_xyz)
        inside = all_of(b < n for b, n in zip(self.block_xyz, self.launches.grid, strict=True))
        learn(block, implies(inside, equal(block, flat) & (block < self.launches.blocks)))
        return block

    def own_variable(self, name: str, hi: int, lo: int = 0) -> Term:
        """A variable that the second thread of a race has its own copy of."""
        variable = self.names.variable(name, Sort(lo, hi))
        self._twins[variable] = self.names.variable(f"{name}'", Sort(lo, hi))
        return variable

    def second(self, same_block: bool = False) -> Rewriting:
        """Turns a term of this thread into that of another, or of the same at another time."""
        kept = self.block_xyz if same_block else ()
        return substitution({a: b for a, b in self._twins.items() if a not in kept})

    def counts_iterations(self, value: Term) -> bool:
        """Whether it is an iteration's number, of either thread."""
        name = value.detail.name if value.op in ("variable", "unknown") else ""
        return name in ("iteration", "iteration'", "last")

    def comparisons(self, formula: Term) -> Term:
        """A truism: each id and iteration of the second thread is less, equal or greater. Without
        these cases to go through, the solver is slow to see that `64 * k + thread` is unique."""
        pairs = (
            (a, b)
            for a, b in self._twins.items()
            if a.free & formula.free and b.free & formula.free
        )
        return all_of(
            any_of((a < b, equal(a, b), a > b)) for a, b in pairs if a.detail.name != "bits"
        )

    @property
    def iterations(self) -> tuple[Term, ...]:
        return tuple(loop.iteration for loop in self.loops)

    @property
    def context(self) -> tuple[Term, ...]:
        return *self.ids, *self.iterations

    def instance(self, level: int) -> tuple[Term, ...]:
        """What tells apart the blocks, warps, tiles or threads of a launch."""
        if level >= WARP:
            return self.block_xyz if level == BLOCK else (*self.block_xyz, self.warp)
        return *self.block_xyz, self.warp, divide(self.lane, level)[0]

    def together(self, level: int, other: Rewriting) -> Term:
        instance = self.instance(level)
        return all_equal(instance, map(other, instance))

    def unknown(self, name: str, sort: Sort, key: Iterable[Term] | None = None) -> Term:
        """A value made here. In each iteration it depends on `key` alone, or else on the thread."""
        parts = (*(self.ids if key is None else key), *self.iterations)
        return self.names.unknown(name, sort, [p for p in parts if not p.is_constant], self.context)

    def advance(self) -> None:
        """Step past a point at which the run may end, so that facts can be stated from here on."""
        self.position += 1
        if self.loops not in self._furthest:
            self._furthest[self.loops] = self.unknown("furthest", COUNT)
        progress = self._furthest[self.loops] >= self.position
        self.path = Path(self.path.control, self.path.known, progress)

    def here(self, holds: Term) -> Fact:
        """A fact about every thread that gets here."""
        return Fact(implies(self.path.reached, holds))

    def demand(self, code: Code, op: Op, holds: Term, subject: str = "") -> None:
        """Any thread that gets here faults unless this holds."""
        if holds is not TRUE and (violation := self.path.reached & ~holds) is not FALSE:
            self.forbid(code, op, lambda: violation, subject)

    def forbid(self, code: Code, op: Op, violation: Callable[[], Term], subject: str = "") -> None:
        """`violation` is called once the whole program has been run."""
        key = code, subject, op.span.filename, op.span.lineno
        self.checks.setdefault(key, _Checks(op)).violations.append(violation)
