"""Runs the symbolic thread through a program, both ways at each branch, and once through a loop."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._core.errors import Code
from .._ir.nodes import Assign, Const, Exit, If, Op, Operand, Region, Statement, Within, ops_in
from .._ir.operations import OPS, Kind
from . import operations
from .barriers import Barriers
from .collectives import Collectives
from .launches import Launches
from .loops import OpenLoop
from .memory import Memory
from .races import races
from .solver import Deadline
from .terms import TRUE, Rewriting, Term, all_of, any_of, choose
from .thread import Assumption, NotModelledError, Obligation, Path, State, Thread
from .unknowns import Names, sort_of
from .unrolling import short_length

COVERED = (
    Code.OUT_OF_BOUNDS,
    Code.RACE,
    Code.ASSERTION,
    Code.BAD_LANE,
    Code.BAD_ARITHMETIC,
    Code.NOT_UNIFORM,
)
_MOST_COPIES = 150
_NO_EFFECT = ("require_flow", "require_value", "print", "observe", "must_fit")
# An attribute that is not here may change what its operation means.
_UNDERSTOOD = frozenset(
    "array source count axis order dtype owner pending transpose scope what fast falls ptx "
    "is_total simulate code cause fix assumed texts formats op name".split()
)


class Execution:
    def __init__(self, launches: Launches, names: Names, deadline: Deadline) -> None:
        self.thread = thread = Thread(launches, names)
        self._deadline = deadline
        self._barriers = Barriers(thread)
        self.memory = Memory(thread, self._barriers)
        self._collectives = Collectives(thread, self._barriers, self.memory)
        self._values: dict[Operand, Term] = {var: v for var, v in launches.scalars.items()}
        self._alive = True
        self._copies = 1  # of the code here that unrolling makes
        self._exits: list[tuple[Exit, State]] = []
        self._open: list[OpenLoop] = []
        self._closed: list[
            Rewriting
        ] = []  # each gives a value as it was in a loop's last iteration
        self._body(thread.program.body)

    def obligations(self) -> Iterator[Obligation]:
        for (code, subject, *_), checks in self.thread.checks.items():
            spans = (checks.op.span,)
            yield Obligation(code, spans, checks.any_violation, (), subject, checks.violations)
        yield from races(self.thread, self._barriers, self.memory, self._deadline)

    def _read(self, operand: Operand) -> Term:
        if isinstance(operand, Const):
            return operations.literal(operand)
        value = self.thread.variables.get(operand) if operand.mutable else None
        if value is None:
            value = self._values.get(operand)
            if value is None:
                return self.thread.unknown("unset", sort_of(operand.dtype))
            for in_last_iteration in self._closed:
                value = in_last_iteration(value)
        return value

    def _body(self, body: Sequence[Statement]) -> None:
        thread = self.thread
        for statement in body:
            if not self._alive:
                return
            self._deadline.left()
            thread.position += 1
            if isinstance(statement, Op):
                results = self._op(statement, [self._read(arg) for arg in statement.args])
                for result, value in zip(statement.results, results, strict=True):
                    (thread.variables if result.mutable else self._values)[result] = value
            elif isinstance(statement, Assign):
                if not statement.target.mutable:
                    raise NotModelledError("an assignment to a constant", statement.span)
                thread.variables[statement.target] = self._read(statement.source)
            elif isinstance(statement, If):
                self._branch(statement)
            elif isinstance(statement, Region):
                self._region(statement)
            elif isinstance(statement, Within):
                self._body(statement.body)
            else:
                self._exits.append((statement, State(thread.path, thread.variables)))
                self._alive = False

    def _op(self, op: Op, args: list[Term]) -> Sequence[Term]:
        row = OPS[op.name]
        if strange := op.attrs.keys() - _UNDERSTOOD:
            raise NotModelledError(f"`{op.name}` with `{min(strange)}`", op.span)
        if row.kind is Kind.PURE:
            return operations.pure(self.thread, op, args)
        if row.kind is Kind.ID:
            return [operations.identity(self.thread, op)]
        if row.reads or row.writes:
            return self.memory.access(op, args)
        if row.kind is Kind.COLLECTIVE:
            return self._collectives.run(op, args)
        if op.name == "iterate":
            return self._open[-1].iterate(op, args)
        if op.name == "check":
            self._check(op, args[0])
        elif op.name == "commit_copies":
            self._barriers.commit_copies()
        elif op.name == "wait_copies":
            self._barriers.wait_copies(op.attrs["pending"])
        elif op.name not in _NO_EFFECT:
            raise NotModelledError(f"the operation `{op.name}`", op.span)
        return ()

    def _check(self, op: Op, holds: Term) -> None:
        thread = self.thread
        if op.attrs.get("assumed"):
            made = Assumption(op, thread.path, holds, thread.loops, thread.position)
            thread.assumptions.append(made)
            thread.path = thread.path.knowing(holds)
        elif op.attrs["code"] in COVERED:
            thread.demand(Code(op.attrs["code"]), op, holds)

    def _branch(self, branch: If) -> None:
        thread, test = self.thread, self._read(branch.condition)
        if test.is_constant:
            return self._body(branch.then if test is TRUE else branch.otherwise)
        start, variables, exits = thread.path, thread.variables, len(self._exits)
        ends = []
        for taken, arm in ((test, branch.then), (~test, branch.otherwise)):
            thread.path, thread.variables, self._alive = start.when(taken), dict(variables), True
            self._body(arm)
            if self._alive:
                ends.append(State(thread.path, thread.variables))
        self._join(start, ends, everyone=len(self._exits) == exits)

    def _region(self, region: Region) -> None:
        thread, start, first = self.thread, self.thread.path, len(self._exits)
        if region.loop:
            self._unroll(region)
            if self._alive:
                self._loop(region)
        else:
            self._body(region.body)
        ends = [state for leaving, state in self._exits[first:] if leaving.region is region]
        ends += [State(thread.path, thread.variables)] if self._alive else []
        self._exits[first:] = [e for e in self._exits[first:] if e[0].region is not region]
        self._join(start, ends, everyone=len(self._exits) == first)

    def _unroll(self, loop: Region) -> None:
        length = short_length(self.thread, loop, self._read)
        if not length or self._copies * length > _MOST_COPIES:
            return
        self._copies *= length
        for _ in range(length):
            self._body(loop.body)
        self._copies //= length
        for op in ops_in(loop.body):  # these are of whichever iteration was run last
            for result in op.results:
                self._values.pop(result, None)

    def _loop(self, region: Region) -> None:
        thread, first = self.thread, len(self._exits)
        bounds = region.body[0].args if isinstance(region.body[0], Op) and region.counted else ()
        loop = OpenLoop(thread, region, [self._read(bound) for bound in bounds], self._barriers)
        self._open.append(loop)
        thread.waits += [] if bounds else [thread.position]
        self.memory.cross(region)
        self._body(region.body)
        exits = self._exits[first:]
        end = State(thread.path, thread.variables) if self._alive else None
        in_last_iteration, left = loop.close(end, [state for _, state in exits])
        self._exits[first:] = zip((leaving for leaving, _ in exits), left, strict=True)
        self._closed.append(in_last_iteration)
        self._open.pop()
        self.memory.cross(region)
        self._alive = False

    def _join(self, start: Path, ends: Sequence[State], everyone: bool) -> None:
        """Merge the ways from `start` to here. With `everyone`, no thread went anywhere else."""
        thread, self._alive = self.thread, bool(ends)
        if not ends:
            return
        ways = [end.path.since(start) for end in ends]
        tests = [all_of(way.control) for way in ways]
        variables = dict(ends[-1].variables)
        for test, end in zip(tests[-2::-1], ends[-2::-1], strict=True):
            for name, value in end.variables.items():
                if variables.setdefault(name, value) is not value:
                    variables[name] = choose(test, value, variables[name])
        path = start if everyone else start.when(any_of(tests))
        if any(way.known for way in ways):
            path = path.knowing(any_of(way.reached for way in ways))
        thread.path, thread.variables = path, variables
        if any(end.path.progress is not start.progress for end in ends):
            thread.advance()
