"""What can still be done with checks where there is no simulator."""

from __future__ import annotations

from dataclasses import replace

from .._core.scalars import BOOL
from .._ir.builder import TRUE, constant
from .._ir.nodes import Array, Const, Exit, Op, Program, Region, Statement, ops_in, walk
from .._ir.rewriter import Rewriter


def checks_to_flag(program: Program) -> Program:
    """Make failed checks set a flag: one more array, last, if there are any."""
    if not any(op.name == "check" for op in ops_in(program.body)):
        return program
    flag = Array("failed", BOOL, 1)
    return replace(_Flagging(program, flag).run(), params=[*program.params, flag])


class _Flagging(Rewriter):
    def __init__(self, program: Program, flag: Array) -> None:
        super().__init__(program)
        self._flag = flag

    def op(self, op: Op) -> None:
        if op.name != "check":
            return super().op(op)
        with self.b.when(self.b("invert", op.args[0])):
            self.b.note("store", constant(0), TRUE, array=self._flag)


def certain_failure(body: list[Statement]) -> Op | None:
    """A check that every thread gets to, and that is false when compiling."""
    for statement in body:
        if isinstance(statement, Op):
            test = statement.args[0] if statement.name == "check" else None
            if isinstance(test, Const) and not test.value and len(statement.args) == 1:
                return statement
        elif isinstance(statement, Region) and (found := certain_failure(statement.body)):
            return found
        elif any(isinstance(inner, Exit) for inner in walk([statement])):
            break
    return None
