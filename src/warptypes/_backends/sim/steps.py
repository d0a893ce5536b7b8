"""Each statement that is not control flow, as a Python closure over its registers."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._ir.nodes import Assign, Op, Operand, Statement, Var, reads
from ..._ir.operations import OPS, Kind
from . import elementwise, primitives, traps, watchdog
from .chunk import Mask, Values
from .detector import Detector
from .machine import Machine, Step
from .memory import Memory
from .tensor_cores import mma

Slot = Callable[[Operand], int]
_Method = Callable[[Machine, Op, list[Values], Mask], list[Values]]


def operation(op: Op, slot: Slot, width: int) -> Step:
    if op.name == "trap":
        return traps.step_of(op, slot)
    args, results = [slot(a) for a in op.args], [slot(r) for r in op.results]
    if method := _method_of(op):

        def call(machine: Machine, mask: Mask) -> None:
            registers = machine.registers
            values = method(machine, op, [*map(registers.__getitem__, args)], mask)
            for result, value in zip(results, values, strict=True):
                registers[result] = value

        return call
    if OPS[op.name].kind is Kind.PURE:
        function = elementwise.function_of(op)
    else:
        function = primitives.function_of(op, width)
    (result,) = results

    def compute(machine: Machine, mask: Mask) -> None:
        registers = machine.registers
        registers[result] = function(*map(registers.__getitem__, args))

    return compute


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
        order = getattr(Detector, op.name)
        return lambda machine, op, args, mask: order(machine.memory.detector, op, args, mask) or []
    if row.kind is not Kind.ACCESS:
        return None
    chosen = Memory.atomic if row.atomic else Memory.store if row.writes else Memory.load
    return lambda machine, op, args, mask: chosen(machine.memory, op, args, mask)


def assignment(assign: Assign, slot: Slot) -> Step:
    """Threads that are elsewhere have registers of their own, so no mask is needed."""
    target, source = slot(assign.target), slot(assign.source)

    def run(machine: Machine, mask: Mask) -> None:
        machine.registers[target] = machine.registers[source]

    return run


def declaration(variables: list[Var], slot: Slot) -> Step:
    """For variables that are first set in a part of a statement that no thread may enter."""
    zeros = [(slot(v), np.zeros((1, 1, 1), v.dtype)) for v in variables]

    def declare(machine: Machine, mask: Mask) -> None:
        for place, zero in zeros:
            machine.registers[place] = zero

    return declare


def observation(statement: Statement, slot: Slot) -> Step:
    slots = [slot(operand) for operand in reads(statement)]

    def observe(machine: Machine, mask: Mask) -> None:
        assert machine.observer
        machine.observer.statement(statement, mask, [machine.registers[s] for s in slots])

    return observe


def sampling(comparison: Op, slot: Slot, samples: int) -> Step:
    """Notes the comparison's gap in the register `samples`, while that holds a dict."""
    a, b = map(slot, comparison.args)

    def sample(machine: Machine, mask: Mask) -> None:
        registers = machine.registers
        if registers[samples] is not None:
            registers[samples][comparison] = watchdog.gap(registers[a], registers[b], mask)

    return sample


def nothing(machine: Machine, mask: Mask) -> None:
    pass
