"""The one traversal that copies a program. A pass overrides the statements that it changes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from .builder import Builder
from .nodes import Assign, Exit, If, Op, Operand, Program, Region, Statement, Var, Within


class Rewriter:
    """Each method appends its statement's replacement through `b`. The input is left as it was."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.b = Builder([], program.span)
        self.renamed: dict[Operand, Operand] = {}
        self.regions: dict[Region, Region] = {}

    def run(self) -> Program:
        self.body(self.program.body)
        return replace(self.program, body=self.b.body)

    def value(self, operand: Operand) -> Operand:
        """What stands for an operand of the old program in the new one."""
        return self.renamed.get(operand, operand)

    def rename(self, op: Op, results: Sequence[Operand]) -> None:
        """From here on, these stand for the results of `op`."""
        for old, new in zip(op.results, results, strict=True):
            if isinstance(new, Var) and new.mutable:  # it may change before the result is read
                new = self.b("copy", new)
            if isinstance(new, Var) and not new.name:
                new.name = old.name
            self.renamed[old] = new

    def with_new_operands(self, op: Op) -> Op:
        if self.renamed.keys().isdisjoint(op.args):
            return op
        return replace(op, args=tuple(map(self.value, op.args)))

    @contextmanager
    def copy_of(self, region: Region) -> Iterator[None]:
        """Append an empty copy of a region, and go on inside it."""
        copy = self.regions[region] = replace(region, body=[])
        self.b.body.append(copy)
        with self.b.inside(copy.body):
            yield

    def body(self, body: list[Statement]) -> None:
        for statement in body:
            self.b.span = statement.span
            if isinstance(statement, Op):
                self.op(statement)
            elif isinstance(statement, Assign):
                self.assign(statement)
            elif isinstance(statement, If):
                self.branch(statement)
            elif isinstance(statement, Region):
                self.region(statement)
            elif isinstance(statement, Exit):
                self.exit(statement)
            else:
                self.within(statement)

    def op(self, op: Op) -> None:
        self.b.body.append(self.with_new_operands(op))

    def assign(self, assign: Assign) -> None:
        self.b.assign(assign.target, self.value(assign.source))

    def branch(self, branch: If) -> None:
        copy = If(self.value(branch.condition), [], [], branch.span, branch.uniform)
        self.b.body.append(copy)
        with self.b.inside(copy.then):
            self.body(branch.then)
        with self.b.inside(copy.otherwise):
            self.body(branch.otherwise)

    def region(self, region: Region) -> None:
        with self.copy_of(region):
            self.body(region.body)

    def exit(self, exit: Exit) -> None:
        self.b.body.append(replace(exit, region=self.regions[exit.region]))

    def within(self, within: Within) -> None:
        copy = replace(within, key=within.key and self.value(within.key), body=[])
        self.b.body.append(copy)
        with self.b.inside(copy.body):
            self.body(within.body)
