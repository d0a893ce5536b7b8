"""Where each variable begins and ends."""

from __future__ import annotations

from dataclasses import dataclass

from .._ir.nodes import Program, Region, Statement, Var, bodies, reads, writes

# The statements that enclose a body, outermost first, each with the number of its arm.
_Path = tuple[tuple[Statement, int], ...]


@dataclass(slots=True)
class Lifetime:
    """`first` and `last` are neighbours in the innermost body that holds every mention."""

    setter: Statement  # the first statement that sets it
    setter_path: _Path
    first: Statement
    last: Statement
    depth: int  # of that body
    reads: int = 0

    @property
    def set_afresh(self) -> bool:
        """True if the variable is not loop-carried, so no thread has a live value at `setter`."""
        below = self.setter_path[self.depth :]
        return not any(isinstance(s, Region) and s.loop for s, _ in below)


def lifetimes(program: Program) -> dict[Var, Lifetime]:
    """Of every variable but the parameters."""
    found: dict[Var, Lifetime] = {}

    def mention(life: Lifetime, statement: Statement, path: _Path) -> None:
        origin = life.setter_path
        if path is not origin:
            depth = min(life.depth, len(path))
            while depth and path[depth - 1] != origin[depth - 1]:
                depth -= 1
            life.depth = depth
            life.first = origin[depth][0] if depth < len(origin) else life.setter
        life.last = path[life.depth][0] if life.depth < len(path) else statement

    def visit(body: list[Statement], path: _Path) -> None:
        for statement in body:
            for operand in reads(statement):
                if isinstance(operand, Var) and (life := found.get(operand)):
                    life.reads += 1
                    mention(life, statement, path)
            for variable in writes(statement):
                if life := found.get(variable):
                    mention(life, statement, path)
                else:
                    found[variable] = Lifetime(statement, path, statement, statement, len(path))
            for arm, inner in enumerate(bodies(statement)):
                visit(inner, (*path, (statement, arm)))

    visit(program.body, ())
    return found
