"""A program as text, for people who work on warptypes."""

from __future__ import annotations

from .._core.scalars import name_of
from .nodes import Array, Assign, Const, Exit, If, Op, Operand, Program, Region, Statement

_WORDING = ("what", "cause", "fix")


def show(program: Program) -> str:
    numbers: dict[object, int] = {}
    lines = [f"{program.name}: {program.threads} threads, width {program.width}"]

    def number(thing: object) -> int:
        return numbers.setdefault(thing, len(numbers))

    def value(operand: Operand) -> str:
        if isinstance(operand, Const):
            return f"{operand.value.item()}:{name_of(operand.dtype)}"
        return f"{operand.name}%{number(operand)}"

    def operation(op: Op) -> str:
        attrs = [
            f"{key}={value.name if isinstance(value, Array | Op) else value}"
            for key, value in op.attrs.items()
            if key not in _WORDING
        ]
        results = "".join(f"{value(r)}:{name_of(r.dtype)} = " for r in op.results)
        return f"{results}{op.name}({', '.join([*map(value, op.args), *attrs])})"

    def visit(body: list[Statement], indent: str) -> None:
        for statement in body:
            if isinstance(statement, Op):
                lines.append(indent + operation(statement))
            elif isinstance(statement, Assign):
                lines.append(f"{indent}{value(statement.target)} <- {value(statement.source)}")
            elif isinstance(statement, Exit):
                lines.append(f"{indent}exit @{number(statement.region)}")
            elif isinstance(statement, If):
                lines.append(f"{indent}if {value(statement.condition)}:")
                visit(statement.then, indent + "  ")
                if statement.otherwise:
                    lines.append(f"{indent}else:")
                    visit(statement.otherwise, indent + "  ")
            else:
                kind = "within"
                if isinstance(statement, Region):
                    kind = "loop" if statement.loop else "region"
                lines.append(f"{indent}{kind} @{number(statement)}:")
                visit(statement.body, indent + "  ")

    visit(program.body, "  ")
    return "\n".join(lines)
