"""Predicates control flow around collectives, so that they run with a full mask.

Around such operations, branches, loops and exits become updates of one variable a thread, `skip`:
0 while the thread runs, else the number of the place where it resumes. The whole warp then walks
through that code, so every collective takes the full mask, and a Group's mask is a ballot of
`skip == 0`. Code with no collective keeps its own branches, under one test of `skip`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import count

from .._ir.builder import TRUE, Builder, constant
from .._ir.nodes import Exit, If, Op, Operand, Program, Region, Statement, Var, bodies
from .._ir.operations import OPS, Kind
from .._ir.rewriter import Rewriter


def serves_a_group(op: Op, in_loop: bool) -> bool:
    """Where threads are scheduled apart and masks are free, only Groups need convergence."""
    return op.name == "present" or "in_group" in op.attrs


def involves_others(op: Op, in_loop: bool) -> bool:
    """Any collective; and an atomic read in a loop, which may wait for another lane's store."""
    row = OPS[op.name]
    return row.kind is Kind.COLLECTIVE or (
        in_loop and row.atomic and row.reads and bool(op.results)
    )


class Survey:
    """For each statement: whether it needs convergence, and the exits that lead out of it."""

    def __init__(self, body: list[Statement], is_convergent: Callable[[Op, bool], bool]) -> None:
        self._is_convergent = is_convergent
        self.needs_convergence: set[Statement] = set()
        self.exits: dict[Statement, list[Exit]] = {}
        for statement in body:
            self._visit(statement, False)

    def _visit(self, statement: Statement, in_loop: bool) -> None:
        exits = self.exits[statement] = [statement] if isinstance(statement, Exit) else []
        if isinstance(statement, Op) and self._is_convergent(statement, in_loop):
            self.needs_convergence.add(statement)
        for body in bodies(statement):
            for inner in body:
                self._visit(inner, in_loop or (isinstance(statement, Region) and statement.loop))
                exits += [e for e in self.exits[inner] if e.region is not statement]
                if inner in self.needs_convergence:
                    self.needs_convergence.add(statement)


def lockstep(program: Program, is_convergent: Callable[[Op, bool], bool]) -> Program:
    """Afterwards the whole warp reaches each operation for which `is_convergent` holds."""
    survey = Survey(program.body, is_convergent)
    if not survey.needs_convergence:
        return program
    body: list[Statement] = []
    _Predication(survey, Builder(body, program.span), program).body(program.body, frozenset())
    return replace(program, body=body)


# The places that some thread may be waiting to resume at. Empty: the whole warp is running.
_Waiting = frozenset[int]


class _RecordedExits(Rewriter):
    """Copies statements into `wrapper`. An exit past it sets `skip` and leaves the wrapper."""

    def __init__(
        self, program: Program, wrapper: Region, skip: Var, places: dict[Region, int]
    ) -> None:
        super().__init__(program)
        self.b.body = wrapper.body
        self._wrapper, self._skip, self._places = wrapper, skip, places

    def exit(self, exit: Exit) -> None:
        if exit.region in self.regions:
            return super().exit(exit)
        self.b.assign(self._skip, constant(self._places[exit.region]))
        self.b.body.append(Exit(self._wrapper, exit.word, exit.span))


class _Predication:
    def __init__(self, survey: Survey, builder: Builder, program: Program) -> None:
        self._survey = survey
        self._b = builder
        self._program, self._width = program, program.width
        self._skip = builder.variable(constant(0), "skip")
        self._places = count(1)
        self._regions: dict[Region, tuple[Region, int]] = {}

    def _running(self) -> Operand:
        return self._b("eq", self._skip, 0)

    def _votes(self, p: Operand) -> Operand:
        return self._b("ballot", p, size=self._width, whole=True)

    def _any_running(self) -> Operand:
        return self._b("ne", self._votes(self._running()), 0)

    def _redirect(self, old: int, new: int) -> None:
        b = self._b
        b.assign(self._skip, b("where", b("eq", self._skip, old), new, self._skip))

    def body(self, body: list[Statement], waiting: _Waiting) -> _Waiting:
        run: list[Statement] = []
        for statement in body:
            exits = self._survey.exits[statement]
            # An exit that the whole warp takes stays a jump, unless threads are already waiting.
            jumps = not waiting and any(e.uniform for e in exits)
            if statement in self._survey.needs_convergence or jumps:
                waiting = self._apart(run, waiting)
                run = []
                self._b.span = statement.span
                waiting = self._together(statement, waiting)
            else:
                run.append(statement)
        return self._apart(run, waiting)

    def _apart(self, run: list[Statement], waiting: _Waiting) -> _Waiting:
        """Statements that each thread can run by itself."""
        b = self._b
        places = {e.region: self._regions[e.region][1] for s in run for e in self._survey.exits[s]}
        if run:
            b.span = run[0].span
        if places:
            wrapper = Region([], b.span)
            _RecordedExits(self._program, wrapper, self._skip, places).body(run)
            run = [wrapper]
        if waiting and run:
            with b.when(self._running()):
                b.body += run
        else:
            b.body += run
        return waiting.union(places.values())

    def _together(self, statement: Statement, waiting: _Waiting) -> _Waiting:
        if isinstance(statement, If):
            return self._branch(statement, waiting)
        if isinstance(statement, Region):
            return self._region(statement, waiting)
        if isinstance(statement, Exit):
            if waiting:
                return self._apart([statement], waiting)
            self._b.body.append(replace(statement, region=self._regions[statement.region][0]))
        else:
            assert isinstance(statement, Op)
            self._op(statement, waiting)
        return waiting

    def _op(self, op: Op, waiting: _Waiting) -> None:
        b = self._b
        if OPS[op.name].kind is Kind.ACCESS:
            self._apart([op], waiting)
        elif op.name == "present":
            running = self._running() if waiting else TRUE
            b.body.append(
                Op("ballot", (running,), op.results, op.span, {"size": self._width, "whole": True})
            )
        elif "size" in op.attrs:
            b.body.append(replace(op, attrs={**op.attrs, "whole": True}))
        elif waiting:  # a block's barrier, which waiting warps must not add to
            with b.when(self._any_running(), uniform=True):
                b.body.append(op)
        else:
            b.body.append(op)

    def _branch(self, branch: If, waiting: _Waiting) -> _Waiting:
        b = self._b
        if branch.uniform and not waiting:
            copy = replace(branch, then=[], otherwise=[])
            b.body.append(copy)
            with b.inside(copy.then):
                left = self.body(branch.then, waiting)
            with b.inside(copy.otherwise):
                return left | self.body(branch.otherwise, waiting)
        otherwise, end = next(self._places), next(self._places)
        refused = b("and", self._running(), b("invert", branch.condition))
        b.assign(self._skip, b("where", refused, otherwise, self._skip))
        waiting = self._arm(branch.then, waiting | {otherwise})
        if branch.otherwise:
            self._redirect(0, end)
        self._redirect(otherwise, 0)
        if branch.otherwise:
            waiting = self._arm(branch.otherwise, waiting | {end})
            self._redirect(end, 0)
        return waiting - {otherwise, end}

    def _arm(self, body: list[Statement], waiting: _Waiting) -> _Waiting:
        if self._survey.needs_convergence.isdisjoint(body):
            return self._apart(body, waiting)
        with self._b.when(self._any_running(), uniform=True):
            return self.body(body, waiting)

    def _region(self, region: Region, waiting: _Waiting) -> _Waiting:
        b, copy, end = self._b, replace(region, body=[]), next(self._places)
        self._regions[region] = copy, end
        b.body.append(copy)
        exits = [e for s in region.body for e in self._survey.exits[s]]
        thins = region.loop and (bool(waiting) or not all(e.uniform for e in exits))
        with b.inside(copy.body):
            if thins:
                b.leave_unless(self._any_running(), copy)
            waiting = self.body(region.body, waiting | {end} if thins else waiting)
        if end in waiting:
            b.span = region.span
            self._redirect(end, 0)
        return waiting - {end}
