"""Lays a program out as a list of nodes, once, so that running it decides as little as possible.

The nodes stand in the order of the text. Always running the threads that are at the lowest node
therefore takes the sides of a branch in turn, and reunites its threads after it.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._analysis.lifetimes import lifetimes
from ..._core.errors import Span
from ..._ir.nodes import (
    Assign,
    Const,
    Exit,
    If,
    Op,
    Operand,
    Program,
    Region,
    Space,
    Statement,
    Var,
    ops_in,
)
from ..._ir.operations import OPS, Kind
from ..._passes.lockstep import Survey, involves_others, serves_a_group
from . import steps
from .loops import Watch
from .machine import Step
from .schedule import delay_chances
from .traits import Traits
from .watchdog import Deciders, steps_of


@dataclass(slots=True)
class Node:
    """Steps that run without a break. Threads can be held, or reunited, only before a node."""

    span: Span
    live: tuple[int, ...]  # the registers that matter on entry
    # Each step comes with the registers that it is the last to use.
    steps: list[tuple[Step, tuple[int, ...]]] = field(default_factory=list)
    cost: int = 0
    convergence: int = 0  # aligned runs of this many threads must be here together
    in_step: bool = False  # no lane passes while a lane of its warp is at an earlier node
    in_step_at_64: bool = False  # the same, but only because the warp has 64 lanes
    delay_chance: float = 0.0  # that a seeded schedule holds threads back here
    first: Op | None = None  # the access or collective that it starts with
    # Where threads go next, if not to the next node: all of them, or those that fail `condition`.
    target: int | None = None
    condition: int | None = None
    join: int = 0  # of a branch
    loop: Region | None = None  # the one whose next iteration the jump starts
    watch: Watch | None = None


class Plan:
    def __init__(self, traits: Traits, observed: bool) -> None:
        self.traits, program, deciders = traits, traits.program, traits.deciders
        self._program, self._deciders, self._observed = program, deciders, observed
        self._in_step = Survey(program.body, serves_a_group).needs_convergence
        self._in_step_at_64 = _around_polls(program, deciders) - self._in_step
        self._chances = delay_chances(list(ops_in(program.body)))
        self._slots: dict[Operand, int] = {}
        self.registers: list[Any] = []
        for param in program.params:  # even one that nothing reads
            if isinstance(param, Var):
                self.slot(param)
        self._starting: dict[Statement, list[Var]] = defaultdict(list)
        self._ending: dict[Statement, list[int]] = defaultdict(list)
        self._early: dict[Statement, list[Var]] = defaultdict(list)
        for variable, life in lifetimes(program).items():
            self._starting[life.first].append(variable)
            self._ending[life.last].append(self.slot(variable))
            if life.first is not life.setter:
                self._early[life.first].append(variable)
        self._live: set[int] = set()
        self._exits: dict[Region, list[Node]] = defaultdict(list)
        self._samples: dict[Op, list[int]] = defaultdict(list)
        self.watches: dict[int, Watch] = {}  # by the first node of the loop
        self.nodes = [Node(program.span, ())]
        self._body(program.body)

    def slot(self, operand: Operand) -> int:
        if operand not in self._slots:
            self._slots[operand] = self._register(
                np.full((1, 1, 1), operand.value) if isinstance(operand, Const) else None
            )
        return self._slots[operand]

    def _register(self, value: Any = None) -> int:
        self.registers.append(value)
        return len(self.registers) - 1

    def _node(self, statement: Statement) -> int:
        node = Node(statement.span, tuple(self._live), in_step=statement in self._in_step)
        node.in_step_at_64 = statement in self._in_step_at_64
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _keeps_step(self, statement: Statement) -> bool:
        return statement in self._in_step or statement in self._in_step_at_64

    def _add(self, step: Step, ending: tuple[int, ...] = ()) -> None:
        self.nodes[-1].steps.append((step, ending))

    def _body(self, body: list[Statement]) -> None:
        self.nodes[-1].cost += sum(map(steps_of, body))
        for statement in body:
            if isinstance(statement, Op):
                self._break_before(statement)
            elif self._keeps_step(statement):
                self._node(statement)
            self._live.update(map(self.slot, self._starting.get(statement, ())))
            if self._observed:
                self._add(steps.observation(statement, self.slot))
            if statement in self._early:
                self._add(steps.declaration(self._early[statement], self.slot))
            # Memory follows the live values, not the kernel's length.
            ending = tuple(self._ending.get(statement, ()))
            if isinstance(statement, Op):
                for samples in self._samples.get(statement, ()):
                    self._add(steps.sampling(statement, self.slot, samples))
                self._add(steps.operation(statement, self.slot, self._program.width), ending)
            elif isinstance(statement, Assign):
                self._add(steps.assignment(statement, self.slot), ending)
            else:
                self._control(statement, ending)
            self._live.difference_update(ending)

    def _break_before(self, op: Op) -> None:
        row, program = OPS[op.name], self._program
        is_store = row.writes and op.array.space is not Space.LOCAL
        if not (row.kind is Kind.COLLECTIVE or is_store or op in self._chances):
            return
        node = self.nodes[self._node(op)]
        node.first, node.delay_chance = op, self._chances.get(op, 0.0)
        if op.name == "from_warp" or "block" in op.attrs:
            node.convergence = program.threads
        elif row.kind is Kind.COLLECTIVE and not node.in_step:
            size = op.attrs.get("size", program.width)
            node.convergence = program.width if op.attrs.get("whole") else size

    def _control(self, statement: Statement, ending: tuple[int, ...]) -> None:
        if isinstance(statement, Exit):
            self._exits[statement.region].append(self.nodes[-1])
            self._node(statement)
            return
        start = self.nodes[-1]
        if isinstance(statement, If):
            jumps = self._branch(statement)
        else:
            assert isinstance(statement, Region)
            if statement.loop:
                ending += self._loop(statement)
            else:
                self._body(statement.body)
            jumps = self._exits.pop(statement, [])
        self._live.difference_update(ending)
        end = self._node(statement)
        for node in jumps:
            node.target = end
        if isinstance(statement, If):
            start.join = end
        if ending:
            self._add(steps.nothing, ending)

    def _branch(self, branch: If) -> list[Node]:
        """Gives the nodes that jump to its end."""
        test = self.nodes[-1]
        test.condition = self.slot(branch.condition)
        then = self.nodes[self._node(branch)]
        then.in_step = then.in_step_at_64 = False
        self._body(branch.then)
        if not branch.otherwise:
            return [test]
        last = self.nodes[-1]
        test.target = self._node(branch)
        self._body(branch.otherwise)
        return [last]

    def _loop(self, loop: Region) -> tuple[int, ...]:
        """Gives the registers that only its watch uses."""
        watch, deciders = None, self._deciders.get(loop)
        if deciders:
            watch = Watch(loop, deciders, self._live, self.slot, self._register)
            self._add(watch.enter)
            self._live.update(watch.registers)
            for comparison in deciders.comparisons:
                self._samples[comparison].append(watch.samples)
        head = self._node(loop)
        if watch:
            self.watches[head] = watch
            self._add(watch.start_iteration)
        self._body(loop.body)
        if self._keeps_step(loop):
            self._node(loop)
        last = self.nodes[-1]
        last.target, last.loop, last.watch = head, loop, watch
        return watch.registers if watch else ()


def _around_polls(program: Program, deciders: dict[Region, Deciders]) -> set[Statement]:
    """The control flow in which every target keeps 64 lanes in step, if a thread can wait."""
    if program.width < 64 or not any(loop.may_wait for loop in deciders.values()):
        return set()
    survey = Survey(
        program.body, lambda op, in_loop: OPS[op.name].atomic and involves_others(op, in_loop)
    )
    return {statement for statement in survey.needs_convergence if not isinstance(statement, Op)}
