"""What can still be done with checks where there is no simulator."""

from __future__ import annotations

from dataclasses import replace

from .._core.scalars import BOOL
from .._ir.builder import TRUE, Builder, constant
from .._ir.nodes import Array, Const, Exit, Op, Program, Region, Statement, bodies, ops_in, walk


def checks_to_flag(program: Program) -> Program:
    """Make failed checks set a flag: one more array, last, if there are any. Works in place."""
    if not any(op.name == "check" for op in ops_in(program.body)):
        return program
    flag = Array("failed", BOOL, 1)
    for body in [program.body, *(b for s in walk(program.body) for b in bodies(s))]:
        statements, body[:] = body.copy(), []
        b = Builder(body, program.span)
        for statement in statements:
            if isinstance(statement, Op) and statement.name == "check":
                with b.when(b("invert", statement.args[0])):
                    b.note("store", constant(0), TRUE, array=flag)
            else:
                body.append(statement)
    return replace(program, params=[*program.params, flag])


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
