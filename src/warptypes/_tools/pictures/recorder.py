"""Watches one warp of a simulated launch, and keeps its steps."""

from __future__ import annotations

from collections import deque

import numpy as np

from ..._backends.sim.chunk import Chunk, Mask, Values
from ..._backends.sim.faults import Found
from ..._backends.sim.observer import Observer
from ..._backends.sim.storage import Storage
from ..._core.errors import Code, Span
from ..._ir.nodes import Exit, If, Op, Program, Region, Statement
from ..._ir.operations import OPS, Kind
from ..._ir.scaffolding import is_scaffolding
from . import moves
from .accesses import Access
from .fragments import Product
from .memory import MemoryLog
from .names import Names
from .steps import Look, Step, line_of, owned
from .warps import BlockLog, Visit

LAST_STEPS = 10  # of a run that is cut
_RIVAL_STEPS = 4
_STATEMENTS_A_STEP = 20  # a generous guess
_LONGEST_TEST = 16  # characters, to serve as a label


class Enough(Exception):
    """The launch has a fault, and the picture will not change any more."""


class Recorder(Observer):
    """A fault of this warp ends the run. It goes on past those of others.

    With `rival_of`, a race whose other access is this warp's, the run ends at that race instead.
    """

    def __init__(
        self, block: int, warp: int, program: Program, limit: int, rival_of: Found | None = None
    ) -> None:
        width, threads, self._title = program.width, program.threads, program.span
        self._block, self._warp, self._width = block, warp, width
        self._first_thread = block * threads + warp * width
        self._limit, self._names = limit, Names()
        self._patience = _STATEMENTS_A_STEP * limit
        self.first: list[Step] = []
        self.last: deque[Step] = deque(maxlen=min(LAST_STEPS, (limit + 1) // 2))
        self.count = 0
        self.found: Found | None = None  # the launch's first
        self._fresh: list[Found] = []  # those of the statement that is running
        self._running: Access | Step | None = None  # a Step is that of a failing check
        self._loops: dict[Statement, Span] = {}  # by their first statements
        self._looping: dict[Span, Values] = {}
        self._iterations: dict[Span, str] = {}  # that have begun since the last step
        self._rival_of = rival_of
        self.memory, self.lines = MemoryLog(), BlockLog(limit)
        self.products: list[Product] = []

    def holds(self, thread: int) -> bool:
        return 0 <= thread - self._first_thread < self._width

    def is_blamed_for(self, found: Found) -> bool:
        """An output that is left unwritten is no one warp's fault."""
        return self.holds(found.thread) and found.error.code != Code.UNWRITTEN

    def note_fault(self, found: Found) -> None:
        self.found = self.found or found
        self._fresh.append(found)

    def statement(self, statement: Statement, mask: Mask, operands: list[Values]) -> None:
        chunk = mask.chunk
        if self._settle() or self._overdue(chunk):
            raise Enough
        if not 0 <= self._block - chunk.first_block < chunk.blocks:
            return
        if is_scaffolding(statement):
            return
        self._visit(statement, mask)
        if statement in self._loops:
            self._looping[self._loops[statement]] = self._active(mask)
        if isinstance(statement, Region) and statement.loop and statement.body:
            self._loops[statement.body[0]] = statement.span
        if _is_shown(statement) and (active := self._active(mask)).any():
            self._record(statement, [self._mine(chunk, values) for values in operands], active)

    def _visit(self, statement: Statement, mask: Mask) -> None:
        if statement.span != self._title and not isinstance(statement, Region):
            attrs = statement.attrs if isinstance(statement, Op) else {}
            lanes = True if mask.lanes is None else mask.lanes
            active = np.broadcast_to(lanes, mask.chunk.shape)[self._block - mask.chunk.first_block]
            if active.any():
                visit = Visit(
                    statement.span, active.copy(), attrs.get("counters", ""), "block" in attrs
                )
                self.lines.add(visit)

    def access(self, op: Op, storage: Storage, mask: Mask, elements: Values, run: int) -> None:
        if isinstance(self._running, Access):
            before = (self._block - mask.chunk.first_block) * storage.size * storage.shared
            elements, active = self._mine(mask.chunk, elements), self._active(mask)
            self._running.reach(storage, active, elements + before, run)
            self.memory.add(op, storage.data, elements, active, run)

    def finish(self) -> None:
        self._settle()
        found = self.found
        if self._rival_of:
            self._mark_rival(self._rival_of)
        elif found and self.is_blamed_for(found) and not (self.last and self.last[-1].error):
            self._add_stuck(found, self._lane_of(found.thread))  # met in the rehearsal

    def steps_before_rival(self) -> list[Step]:
        """The last few steps, up to the other access of the race."""
        steps = [*self.first, *self.last]
        end = max(
            (n + 1 for n, step in enumerate(steps) if step.rival is not None), default=len(steps)
        )
        return steps[:end][-_RIVAL_STEPS:]

    def _overdue(self, chunk: Chunk) -> bool:
        if self.found is None:
            return False
        if self._rival_of:
            return True
        if self.found.error.code == Code.NO_PROGRESS:  # from the rehearsal: do not sit it out again
            self._patience -= 1
        return self._patience < 0 or chunk.first_block > self._block

    def _mine(self, chunk: Chunk, values: Values) -> Values:
        place = self._block - chunk.first_block, self._warp
        mine: Values = np.broadcast_to(values, chunk.shape)[place].copy()
        return mine

    def _active(self, mask: Mask) -> Values:
        if mask.lanes is None:
            return np.ones(self._width, bool)
        return self._mine(mask.chunk, mask.lanes)

    def _lane_of(self, thread: int) -> Values:
        lane: Values = np.arange(self._width) == thread - self._first_thread
        return lane

    def _add(self, step: Step) -> None:
        self.count += 1
        if self._iterations:
            step, self._iterations = step._replace(iterations=(*self._iterations.items(),)), {}
        room = self.last.maxlen or 0
        if len(self.last) == room and len(self.first) + room < self._limit:
            self.first.append(self.last[0])
        self.last.append(step)

    def _record(self, statement: Statement, operands: list[Values], active: Values) -> None:
        span = statement.span
        if isinstance(statement, If):
            self._branch(statement, operands[0], active)
        elif not isinstance(statement, Op):
            self._add(Step(span, "leaving", active, active, Look.PRESENT))
        elif statement.name == "check":
            step = Step(span, "here", active, active, Look.PRESENT)
            if len(operands) > 1:
                step = Step(
                    span, self._names.of(statement.args[1], span) or "operand", operands[1], active
                )
            self._running = step._replace(faulty=active & ~operands[0])
        elif statement.name != "observe":
            self._running = Access(statement, operands, active, self._names)
        elif "counters" in statement.attrs:
            self._iterations[span] = statement.attrs["counters"]
        elif "op" in statement.attrs:
            if statement.attrs["op"].name == "mma" and len(self.products) < self._limit:
                self.products.append(Product(span, operands))
            self._collective(*moves.steps_of(statement.attrs["op"], operands, active, self._names))
        else:
            step = Step(span, statement.attrs["name"], operands[0], active, named=True)
            self._names.give(statement.args[0], span, step.label)
            self._name(owned(step, statement.attrs["owner"]))

    def _branch(self, branch: If, test: Values, active: Values) -> None:
        label, snippet = "taken", branch.span.snippet
        if _ends_loop(branch):
            if test[active].all():
                return
            label = "looping on"
        elif len(snippet) <= _LONGEST_TEST:
            label = snippet
        self._add(Step(branch.span, label, test, active, Look.TEST))

    def _collective(self, given: Step | None, results: list[Step]) -> None:
        above = self.last[-1] if self.last else None
        if given and not (above and above.repeats(given)):
            self._add(given)
        opened = above and above.look is Look.TEST and above.span == results[0].span
        if not (opened and results[0].look is Look.PRESENT):  # `only` has shown its members
            for step in results:
                self._add(step)

    def _name(self, step: Step) -> None:
        if self.last and self.last[-1].passing and self.last[-1].repeats(step):
            self.last[-1] = self.last[-1]._replace(label=step.label, named=True, passing=False)
        else:
            self._add(step)

    def _settle(self) -> bool:
        """Finish with the statement that has just run. True if this warp was at fault in it."""
        running, self._running = self._running, None
        if running is None and not self._fresh:
            return False
        fresh, self._fresh = self._fresh, []
        blamed = [(f, lanes) for f in fresh if (lanes := self._blamed(f, running)).any()]
        if not blamed or blamed[0][0].error.code == Code.NO_PROGRESS:
            for step in running.steps(False) if isinstance(running, Access) else []:
                self._add(step)
            if blamed:
                self._add_stuck(*blamed[0])
            return bool(blamed)
        assert running
        found, lanes = blamed[0]
        *before, last = running.steps(True) if isinstance(running, Access) else [running]
        for step in before:
            self._add(step._replace(faulty=lanes))
        self._add(last._replace(faulty=lanes, error=found.error))
        if self.holds(found.other):
            self._mark_rival(found)
        return True

    def _mark_rival(self, race: Found) -> None:
        """On the latest row of the other access, if that is still shown."""
        lane, notes = race.other - self._first_thread, race.error._notes
        span = notes[0].span if notes else race.error._span
        for steps in (self.last, self.first):
            for n in reversed(range(len(steps))):
                if steps[n].span == span and steps[n].active[lane]:
                    steps[n] = steps[n]._replace(rival=lane)
                    return

    def _blamed(self, found: Found, running: Access | Step | None) -> Values:
        """The simulator names one thread, but a fault is often that of many."""
        code, nobody = found.error.code, np.zeros(self._width, bool)
        if code == Code.UNWRITTEN:
            return nobody
        if code == Code.NO_PROGRESS:
            return self._looping.get(found.error._span, nobody)
        if isinstance(running, Access):
            known: dict[str, Values] = {
                Code.OUT_OF_BOUNDS: running.outside,
                Code.UNINITIALIZED: running.unset,
            }
            return known.get(code, self._lane_of(found.thread))
        return nobody if running is None or running.faulty is None else running.faulty

    def _add_stuck(self, found: Found, lanes: Values) -> None:
        step = Step(found.error._span, "still looping", lanes, lanes, Look.PRESENT)
        self._add(step._replace(faulty=lanes, error=found.error))


def _is_shown(statement: Statement) -> bool:
    if isinstance(statement, Op):
        return OPS[statement.name].kind is Kind.ACCESS or statement.name in ("observe", "check")
    if isinstance(statement, If):
        return _ends_loop(statement) or _is_written(statement)
    return isinstance(statement, Exit) and bool(statement.word)


def _ends_loop(branch: If) -> bool:
    return any(isinstance(s, Exit) and not s.word for s in branch.otherwise)


def _is_written(branch: If) -> bool:
    """Whether its span is a test. That of a branch made for `and` or `where=` holds its arms."""
    test = branch.span
    for statement in branch.then + branch.otherwise:
        span = statement.span
        while span.caller and span.caller != test.caller:
            span = span.caller
        if line_of(span) != line_of(test) or not test.start <= span.start <= span.end <= test.end:
            return True
    return False
