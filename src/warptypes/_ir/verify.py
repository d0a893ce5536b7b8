"""Checks the promises that passes make to each other. Tests run it on every stage."""

from __future__ import annotations

from .._core.scalars import BOOL
from .elementwise import ELEMENTWISE
from .nodes import Assign, Exit, If, Op, Program, Region, Statement, Var, bodies, reads, writes
from .printer import show


def verify(program: Program) -> None:
    """Raise AssertionError, with the program's text, at the first broken promise."""
    defined = {param for param in program.params if isinstance(param, Var)}

    def visit(body: list[Statement], regions: tuple[Statement, ...]) -> None:
        for statement in body:
            if problem := _problem(statement, defined, regions):
                raise AssertionError(f"line {statement.span.lineno}: {problem}\n{show(program)}")
            defined.update(writes(statement))
            for inner in bodies(statement):
                visit(inner, (*regions, statement) if isinstance(statement, Region) else regions)

    visit(program.body, ())


def _problem(statement: Statement, defined: set[Var], regions: tuple[Statement, ...]) -> str:
    if any(isinstance(v, Var) and v not in defined for v in reads(statement)):
        return "a variable is read before it is set"
    if isinstance(statement, Exit) and statement.region not in regions:
        return "an exit is outside its region"
    if isinstance(statement, If) and statement.condition.dtype != BOOL:
        return "a condition is no bool"
    if isinstance(statement, Assign):
        if not statement.target.mutable or statement.target.dtype != statement.source.dtype:
            return "an assignment does not fit its target"
    if isinstance(statement, Op):
        if any(result.mutable for result in statement.results):
            return f"{statement.name} sets a mutable variable"
        if declared := ELEMENTWISE.get(statement.name):
            dtypes = {arg.dtype for arg in declared.sharing(statement.args)}
            if len(dtypes) != 1 or not dtypes <= declared.takes.dtypes:
                return f"{statement.name} is given {dtypes}"
    return ""
