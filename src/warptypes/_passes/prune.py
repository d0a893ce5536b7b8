"""Drops what has no effect."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from .._ir.nodes import (
    Exit,
    Op,
    Operand,
    Program,
    Region,
    Statement,
    bodies,
    reads,
    writes,
)
from .._ir.operations import OPS
from .._ir.rewriter import Rewriter
from .._ir.scaffolding import is_scaffolding


def matters_on_gpu(op: Op) -> bool:
    row = OPS[op.name]
    return row.writes or row.atomic or op.name in ("print", "sync", "commit_copies", "wait_copies")


def matters_in_simulator(op: Op) -> bool:
    """A load that nothing uses can still be out of bounds, or race."""
    if op.name in ("check", "observe"):
        return not is_scaffolding(op)
    return matters_on_gpu(op) or OPS[op.name].reads or (op.name == "trap" and not op.results)


def essentials(top: list[Statement], matters: Callable[[Op], bool]) -> set[Statement]:
    """Loops, exits, the operations that matter, and all that those depend on."""
    writers: dict[Operand, list[Statement]] = defaultdict(list)
    parents: dict[Statement, Statement | None] = {}
    waiting: list[Statement] = []

    def survey(body: list[Statement], parent: Statement | None) -> None:
        for statement in body:
            parents[statement] = parent
            for variable in writes(statement):
                writers[variable].append(statement)
            if isinstance(statement, Op):
                if matters(statement):
                    waiting.append(statement)
            elif isinstance(statement, Exit) or (isinstance(statement, Region) and statement.loop):
                waiting.append(statement)
            for inner in bodies(statement):
                survey(inner, statement)

    survey(top, None)
    kept: set[Statement] = set()
    while waiting:
        statement = waiting.pop()
        if statement not in kept:
            kept.add(statement)
            if parent := parents[statement]:
                waiting.append(parent)
            for operand in reads(statement):
                waiting += writers.pop(operand, ())
    return kept


def prune(program: Program, matters: Callable[[Op], bool]) -> Program:
    """Keep the essentials. An atomic whose old value nobody reads loses its result."""
    return _Pruning(program, essentials(program.body, matters)).run()


class _Pruning(Rewriter):
    def __init__(self, program: Program, kept: set[Statement]) -> None:
        super().__init__(program)
        self._kept = kept
        self._read = {operand for statement in kept for operand in reads(statement)}

    def body(self, body: list[Statement]) -> None:
        super().body([statement for statement in body if statement in self._kept])

    def op(self, op: Op) -> None:
        unread = OPS[op.name].atomic and self._read.isdisjoint(op.results)
        self.b.body.append(replace(op, results=()) if unread else op)
