"""Finds `while` loops that are sure to end within a few iterations, as when a stride doubles.

Those are run iteration by iteration, so that their strides are constants. A wrong answer here
cannot make a proof wrong: a loop that is still going afterwards is handled like any other.
"""

from __future__ import annotations

from collections.abc import Callable

from .._ir.nodes import Assign, Exit, If, Op, Operand, Region, Var, ops_in, walk, writes
from .._ir.operations import OPS, Kind
from . import operations
from .terms import FALSE, TRUE, Term
from .thread import Path, Thread

MOST_ITERATIONS = 12


def short_length(thread: Thread, loop: Region, read: Callable[[Operand], Term]) -> int:
    """How often the loop's test runs at most, or 0 if that is not known to be small."""
    if loop.counted or any(op.name in ("present", "partition") for op in ops_in(loop.body)):
        return 0
    changing = {variable for statement in walk(loop.body) for variable in writes(statement)}
    values: dict[Var, Term | None] = {v: thread.variables.get(v) for v in changing}

    def known(operand: Operand) -> Term | None:
        return (
            values[operand] if isinstance(operand, Var) and operand in changing else read(operand)
        )

    path, thread.path = thread.path, Path((FALSE,))  # so that nothing is demanded of this thread
    try:
        for length in range(1, MOST_ITERATIONS + 1):
            for statement in loop.body:
                if isinstance(statement, If) and _surely_leaves(
                    statement, known(statement.condition)
                ):
                    return length
                found: list[Term | None] = []
                if isinstance(statement, Assign):
                    found = [known(statement.source)]
                elif isinstance(statement, Op) and OPS[statement.name].kind is Kind.PURE:
                    args = [value for arg in statement.args if (value := known(arg)) is not None]
                    if len(args) == len(statement.args):
                        found = [*operations.pure(thread, statement, args)]
                values |= {v: None for inner in walk([statement]) for v in writes(inner)}
                values.update(zip(writes(statement), found, strict=False))
    finally:
        thread.path = path
    return 0


def _surely_leaves(branch: If, test: Term | None) -> bool:
    arm = branch.then if test is TRUE else branch.otherwise if test is FALSE else []
    return any(isinstance(statement, Exit) and statement.word != "continue" for statement in arm)
