"""Turns a program into Python closures, once, so that running it decides as little as possible."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._analysis.lifetimes import lifetimes
from ..._ir.nodes import (
    Assign,
    Const,
    Exit,
    If,
    Op,
    Operand,
    Program,
    Region,
    Statement,
    Var,
    reads,
)
from ..._ir.operations import OPS, Kind
from ..._passes.lockstep import Survey
from . import elementwise, primitives, watchdog
from .chunk import Mask, Values, union
from .loops import repeating
from .machine import Machine, Step
from .memory import Memory
from .tensor_cores import mma

_Method = Callable[[Machine, Op, list[Values], Mask], list[Values]]


class Plan:
    def __init__(self, program: Program, observed: bool) -> None:
        self._program, self._observed = program, observed
        self._lives = lifetimes(program)
        self._exits = Survey(program.body, lambda op, in_loop: False).exits
        self._slots: dict[Operand, int] = {}
        self.registers: list[Any] = []
        self._ending: dict[Statement, list[int]] = defaultdict(list)
        self._early: dict[Statement, list[Var]] = defaultdict(list)
        for variable, life in self._lives.items():
            self._ending[life.last].append(self.slot(variable))
            if life.first is not life.setter:
                self._early[life.first].append(variable)
        self.run = self._body(program.body)

    def slot(self, operand: Operand) -> int:
        if operand not in self._slots:
            self._slots[operand] = len(self.registers)
            self.registers.append(
                np.full((1, 1, 1), operand.value) if isinstance(operand, Const) else None
            )
        return self._slots[operand]

    def _body(self, body: list[Statement]) -> Step:
        steps = [(self._statement(s), tuple(self._ending.get(s, ()))) for s in body]
        cost = sum(map(watchdog.steps_of, body))

        def run(machine: Machine, mask: Mask) -> Mask | None:
            machine.steps += cost
            registers = machine.registers
            for step, ending in steps:
                going = step(machine, mask)
                for slot in ending:  # memory follows the live values, not the kernel's length
                    registers[slot] = None
                if going is None:
                    return None
                mask = going
            return mask

        return run

    def _statement(self, statement: Statement) -> Step:
        if isinstance(statement, Op):
            step = self._op(statement)
        elif isinstance(statement, Assign):
            step = self._assign(statement)
        elif isinstance(statement, If):
            step = self._branch(statement)
        elif isinstance(statement, Exit):
            step = self._exit(statement)
        else:
            assert isinstance(statement, Region)
            step = self._region(statement)
        if statement in self._early:
            step = self._declaring(self._early[statement], step)
        return self._watched(statement, step) if self._observed else step

    def _declaring(self, variables: list[Var], step: Step) -> Step:
        """These are set inside the statement, perhaps in a part that no thread enters."""
        zeros = [(self.slot(v), np.zeros((1, 1, 1), v.dtype)) for v in variables]

        def declare(machine: Machine, mask: Mask) -> Mask | None:
            for slot, zero in zeros:
                machine.registers[slot] = zero
            return step(machine, mask)

        return declare

    def _watched(self, statement: Statement, step: Step) -> Step:
        slots = [self.slot(operand) for operand in reads(statement)]

        def watched(machine: Machine, mask: Mask) -> Mask | None:
            assert machine.observer
            machine.observer.statement(statement, mask, [machine.registers[s] for s in slots])
            return step(machine, mask)

        return watched

    def _op(self, op: Op) -> Step:
        args, results = [self.slot(a) for a in op.args], [self.slot(r) for r in op.results]
        if method := _method_of(op):

            def call(machine: Machine, mask: Mask) -> Mask:
                registers = machine.registers
                values = method(machine, op, [registers[slot] for slot in args], mask)
                for slot, value in zip(results, values, strict=True):
                    registers[slot] = value
                return mask

            return call
        if OPS[op.name].kind is Kind.PURE:
            function = elementwise.function_of(op)
        else:
            function = primitives.function_of(op, self._program.width)
        (result,) = results

        def compute(machine: Machine, mask: Mask) -> Mask:
            registers = machine.registers
            registers[result] = function(*[registers[slot] for slot in args])
            return mask

        def compare(machine: Machine, mask: Mask) -> Mask:
            a, b = machine.registers[args[0]], machine.registers[args[1]]
            machine.registers[result] = function(a, b)
            if machine.gaps is not None:
                machine.gaps[op] = watchdog.gap(a, b, mask)
            return mask

        return compare if watchdog.is_comparison(op) else compute

    def _assign(self, assign: Assign) -> Step:
        target, source = self.slot(assign.target), self.slot(assign.source)
        life = self._lives[assign.target]
        afresh = life.setter is assign and life.set_afresh

        def run(machine: Machine, mask: Mask) -> Mask:
            registers = machine.registers
            if afresh or mask.lanes is None:
                registers[target] = registers[source]
            else:
                registers[target] = np.where(mask.lanes, registers[source], registers[target])
            return mask

        return run

    def _branch(self, branch: If) -> Step:
        condition = self.slot(branch.condition)
        then, otherwise = self._body(branch.then), self._body(branch.otherwise)
        rejoins = not self._exits[branch]

        def run(machine: Machine, mask: Mask) -> Mask | None:
            test = machine.registers[condition]
            taken = mask.where(test)
            if taken is mask or taken is None:
                return (then if taken else otherwise)(machine, mask)
            going = then(machine, taken)
            if rejoins and not branch.otherwise:
                return mask
            rest = mask.where(~test)
            assert rest
            rest_going = otherwise(machine, rest)
            return mask if going is taken and rest_going is rest else union(going, rest_going)

        return run

    def _exit(self, leave: Exit) -> Step:
        def run(machine: Machine, mask: Mask) -> None:
            machine.left[leave.region] = union(machine.left[leave.region], mask)

        return run

    def _region(self, region: Region) -> Step:
        body = self._body(region.body)
        if region.loop:
            body = repeating(region, body, self.slot)
        rejoins = not self._exits[region]

        def run(machine: Machine, mask: Mask) -> Mask | None:
            machine.left[region] = None
            going = body(machine, mask)
            left = machine.left.pop(region)
            return mask if rejoins else union(going, left)

        return run


def _method_of(op: Op) -> _Method | None:
    """How to run an operation that needs more than its operands."""
    row = OPS[op.name]
    if row.kind is Kind.ID:
        return Machine.identify
    if op.name == "mma":
        return lambda machine, op, args, mask: mma(machine.settings.arch, args)
    if op.name == "observe":
        return lambda *_: []
    if op.name in ("present", "check", "print"):
        method: _Method = getattr(Machine, op.name)
        return method
    if op.name in ("sync", "commit_copies", "wait_copies"):
        chosen = getattr(Memory, op.name)
    elif row.kind is Kind.ACCESS:
        chosen = Memory.atomic if row.atomic else Memory.store if row.writes else Memory.load
    else:
        return None
    return lambda machine, op, args, mask: chosen(machine.memory, op, args, mask)
