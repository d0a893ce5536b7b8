"""Prints a program's statements as C++ that keeps the user's names and cites their lines."""

from __future__ import annotations

import os
from collections import defaultdict

from ..._analysis.lifetimes import lifetimes
from ..._core.scalars import is_narrow_float, is_signed, unsigned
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
from . import expressions, memory
from .expressions import ctype, grouped
from .names import Names, comment, string_literal
from .parameters import Parameters

_LONGEST_INLINED = 70


def _sum_of_products(args: list[str]) -> str:
    """In C++'s signed arithmetic, which tells the compiler that an offset does not wrap."""
    terms = zip(map(grouped, args[::2]), args[1::2], strict=True)
    return (
        " + ".join(i if stride in ("1", "1ll") else f"{i} * {stride}" for i, stride in terms) or "0"
    )


class Printer:
    def __init__(
        self, program: Program, parameters: Parameters, names: Names, flat_grid: bool
    ) -> None:
        self._program, self._parameters, self._names = program, parameters, names
        self._flat_grid = flat_grid
        self._lives = lifetimes(program)
        self._early: dict[Statement, list[Var]] = defaultdict(list)
        for variable, life in self._lives.items():
            if life.first is not life.setter:
                self._early[life.first].append(variable)
        self._texts: dict[Var, str] = {}
        # Expressions that wait for their one reader, which is later in the same body.
        self._waiting: dict[Var, str] = {}
        self._labels: dict[Region, str] = {}
        self._loops: list[Region] = []
        self._indent = 1
        self._span = self._cited = program.span
        self.lines: list[str] = []
        last = program.body[-1] if program.body else None
        self._whole = last if isinstance(last, Region) and not last.loop else None
        self._body(program.body)

    def _line(self, text: str) -> None:
        span, indent = self._span, "  " * self._indent
        if span[:2] != self._cited[:2] and not text.startswith("}"):
            self._cited = span
            same_file = span.filename == self._program.span.filename
            place = "line " if same_file else f"{os.path.basename(span.filename)}:"
            self.lines.append(indent + comment(f"{place}{span.lineno}: {span.text.strip()}"))
        self.lines.append(indent + text)

    def _text(self, operand: Operand) -> str:
        if isinstance(operand, Const):
            return expressions.literal(operand)
        return (
            self._waiting.pop(operand, None)
            or self._texts.get(operand)
            or self._parameters.scalar(operand)
        )

    def _set(self, variable: Var, text: str) -> None:
        if variable in self._texts:
            self._line(f"{self._texts[variable]} = {text};")
        else:
            name = self._texts[variable] = self._names.fresh(variable.name)
            self._line(
                f"{'' if variable.mutable else 'const '}{ctype(variable.dtype)} {name} = {text};"
            )

    def _settle(self) -> None:
        """Variables are about to change, so what waits must be computed now."""
        for variable in list(self._waiting):
            self._set(variable, self._waiting.pop(variable))

    def _block(self, opening: str, body: list[Statement]) -> None:
        self._line(opening)
        self._indent += 1
        self._body(body)
        self._indent -= 1

    def _body(self, body: list[Statement]) -> None:
        for statement in body:
            self._span = statement.span
            args = [self._text(operand) for operand in reads(statement)]
            if isinstance(statement, Op):
                self._op(statement, args)
                continue
            self._settle()
            for variable in self._early.get(statement, ()):
                name = self._texts[variable] = self._names.fresh(variable.name)
                self._line(f"{ctype(variable.dtype)} {name}{{}};")
            if isinstance(statement, Assign):
                self._set(statement.target, args[0])
            elif isinstance(statement, If):
                self._branch(statement, args[0])
            elif isinstance(statement, Exit):
                self._line(self._jump(statement.region))
            elif isinstance(statement, Region):
                self._region(statement)

    def _branch(self, branch: If, condition: str) -> None:
        then, otherwise = branch.then, branch.otherwise
        if not then:
            condition, then, otherwise = f"!{grouped(condition)}", otherwise, then
        if not otherwise and len(then) == 1 and isinstance(then[0], Exit):
            self._line(f"if ({condition}) {self._jump(then[0].region)}")
            return
        self._block(f"if ({condition}) {{", then)
        if otherwise:
            self._block("} else {", otherwise)
        self._line("}")

    def _jump(self, region: Region) -> str:
        if region is self._whole:
            return "return;"
        if self._loops and region is self._loops[-1]:
            return "break;"
        if region not in self._labels:
            self._labels[region] = self._names.fresh("done")
        return f"goto {self._labels[region]};"

    def _region(self, region: Region) -> None:
        if region is self._whole:
            self._body(region.body)
            return
        self._loops += [region] * region.loop
        opening = "while (true) {" if region.loop else "{"
        if region.unroll:
            self._line(f"#pragma unroll {region.unroll}")
        self._block(opening, region.body)
        if region.loop:
            self._loops.pop()
        self._line(f"}} {self._labels[region]}:;" if region in self._labels else "}")

    def _op(self, op: Op, args: list[str]) -> None:
        row = OPS[op.name]
        if row.reads or row.writes:
            self._statements(op, memory.access(op, args, self._parameters, self._names))
        elif op.name == "mma":
            self._statements(op, memory.mma(op, args, self._names))
        elif op.name == "commit_copies":
            self._line("wt::commit_copies();")
        elif op.name == "wait_copies":
            self._line(f"wt::wait_copies<{op.attrs['pending']}>();")
        elif op.name == "print":
            self._print(op, args)
        elif row.kind is Kind.COLLECTIVE:
            self._effect(op, expressions.collective(op, args, self._program.width))
        elif row.kind is Kind.PURE:
            self._offer(op.results[0], expressions.pure(op, args))
        elif row.kind is Kind.ADDRESS:
            self._offer(op.results[0], _sum_of_products(args))
        elif "array" in op.attrs:
            self._offer(op.results[0], self._parameters.describe(op), constant=True)
        else:
            text = expressions.identity(op, self._program.threads, self._flat_grid)
            self._offer(op.results[0], text, constant=True)

    def _offer(self, result: Var, text: str, constant: bool = False) -> None:
        """Leave a nameless expression to be written where it is used, if that is safe and short."""
        life = self._lives[result]
        if result.name or result in self._texts or len(text) > _LONGEST_INLINED:
            self._set(result, text)
        elif constant:
            self._texts[result] = text
        elif life.reads == 1 and result in reads(life.last):
            self._waiting[result] = text
        else:
            self._set(result, text)

    def _effect(self, op: Op, text: str) -> None:
        if op.results:
            self._set(op.results[0], text)
        else:
            self._line(f"{text};")

    def _statements(self, op: Op, spelling: memory.Spelling) -> None:
        for line in spelling.before:
            self._line(line)
        for result, text in zip(op.results, spelling.results, strict=True):
            self._set(result, text)
        for line in spelling.after:
            self._line(line)

    def _print(self, op: Op, args: list[str]) -> None:
        texts = [text.replace("%", "%%") for text in op.attrs["texts"]]
        template, values = texts[0], []
        for arg, text, spec, after in zip(
            op.args, args, op.attrs["formats"], texts[1:], strict=True
        ):
            if spec[-1] == "s":
                text = f'{grouped(text)} ? "True" : "False"'
            elif spec[-1] in "efgEG":
                text = f"f64({f'wt::widen({text})' if is_narrow_float(arg.dtype) else text})"
            else:
                signed = spec[-1] == "d" and is_signed(arg.dtype)
                text = f"i64({text})" if signed else f"u64({ctype(unsigned(arg.dtype))}({text}))"
                spec = f"{spec[:-1]}ll{'u' if spec[-1] == 'd' and not signed else spec[-1]}"
            template += f"%{spec}{after}"
            values.append(text)
        self._line(f"printf({', '.join([string_literal(template), *values])});")
