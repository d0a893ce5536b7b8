"""Prints a program as one C++ function that keeps the user's names and cites their lines."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..._analysis.lifetimes import lifetimes
from ..._core.scalars import BOOL, F16, I32, unsigned
from ..._ir.nodes import (
    Array,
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
from ..._ir.operations import ACQUIRING, OPS, RELEASING, Kind
from ..._passes.pipeline import for_gpu
from . import expressions
from .accesses import Parameters, element_type
from .arguments import Layout, Slot
from .expressions import ctype, grouped
from .library import prelude
from .names import Names, comment, string_literal

_LONGEST_INLINED = 70


class Target(NamedTuple):
    language: str  # "cuda" or "hip"
    lanes: int  # of the hardware's warp


@dataclass(frozen=True)
class EmittedKernel:
    title: str
    kernel: str
    entry: str
    language: str
    width: int  # of the warp that the code is written for
    options: tuple[str, ...]  # for the compiler
    slots: list[Slot]
    threads: int  # of the hardware's block
    shared_bytes: int  # to ask for at the launch

    @cached_property
    def text(self) -> str:
        helpers = prelude(self.kernel, self.language, self.width)
        return f"{self.title}\n// Compile with {' '.join(self.options)}\n{helpers}\n{self.kernel}\n"


def for_hardware(program: Program, target: Target) -> Program:
    return for_gpu(program, target.lanes, independent_threads=target.language == "cuda")


def _options(language: str, fast_math: bool) -> tuple[str, ...]:
    if language == "cuda":
        return "-std=c++17", "--use_fast_math" if fast_math else "--fmad=false"
    return "-std=c++17", "-O3", "-ffp-contract=fast" if fast_math else "-ffp-contract=off"


def _title(written: Program, threads: int, shared_bytes: int, flat_grid: bool) -> str:
    """With the launch that the code is made for, as any other would give wrong results."""
    span, block = written.span, " x ".join(map(str, written.block))
    lines = (
        f"{written.name}, from {os.path.basename(span.filename)}:{span.lineno}",
        f"Made for blocks of {block} threads, in warps of {written.width}",
        f"Launch {'a 1-D' if flat_grid else 'any'} grid with blockDim ({threads}, 1, 1) and "
        f"{shared_bytes} bytes of dynamic shared memory",
    )
    return "\n".join(map(comment, lines))


def emit(
    written: Program,
    program: Program,
    target: Target,
    layouts: dict[Array, Layout],
    flat_grid: bool,
) -> EmittedKernel:
    """`program` is what `for_hardware` made of `written`."""
    names = Names()
    entry = names.fresh(f"{program.name}_kernel")
    parameters = Parameters(program, layouts, names)
    printer = _Printer(program, parameters, names, flat_grid)
    slots, declared = parameters.signature()
    shared, shared_bytes = parameters.shared_memory()
    head = f'extern "C" __global__ void __launch_bounds__({program.threads}) {entry}('
    lines = [
        head,
        "    " + ",\n    ".join(declared) + ") {",
        *(f"  {s}" for s in shared),
        *printer.lines,
        "}",
    ]
    kernel = "\n".join(lines)
    options = _options(target.language, program.fast_math)
    title = _title(written, program.threads, shared_bytes, flat_grid)
    return EmittedKernel(
        title,
        kernel,
        entry,
        target.language,
        program.width,
        options,
        slots,
        program.threads,
        shared_bytes,
    )


class _Printer:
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
        self._block("while (true) {" if region.loop else "{", region.body)
        if region.loop:
            self._loops.pop()
        self._line(f"}} {self._labels[region]}:;" if region in self._labels else "}")

    def _op(self, op: Op, args: list[str]) -> None:
        kind = OPS[op.name].kind
        if kind is Kind.ACCESS:
            self._access(op, args)
        elif op.name == "print":
            self._print(op, args)
        elif kind is Kind.COLLECTIVE:
            self._effect(op, expressions.collective(op, args, self._program.width))
        elif kind is Kind.PURE:
            self._offer(op.results[0], expressions.pure(op, args))
        else:
            if op.name == "extent":
                text = self._parameters.extent(op.array, op.attrs.get("axis"))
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

    def _access(self, op: Op, args: list[str]) -> None:
        array, parameters = op.array, self._parameters
        index, values = args[: array.rank], args[array.rank :]
        if array.rank > 1 or not parameters.layout(array).dense:  # strides are signed
            index = [
                i if a.dtype == I32 else f"i32({i})" for i, a in zip(index, op.args, strict=False)
            ]
        pointer, offset = parameters.pointer(array), parameters.offset(array, index)
        if OPS[op.name].atomic:
            if op.attrs["order"] in RELEASING:
                self._line("wt::fence();")
            self._effect(op, f"wt::{op.name}({', '.join([f'&{pointer}[{offset}]', *values])})")
            if op.attrs["order"] in ACQUIRING:
                self._line("wt::fence();")
            return
        run, layout = len(values or op.results), parameters.layout(array)
        if run == 1:
            elements = [f"{pointer}[{offset}]"]
        elif not layout.dense:
            steps = ([*index[:-1], f"{grouped(index[-1])} + {k}"] for k in range(run))
            elements = [f"{pointer}[{parameters.offset(array, step)}]" for step in steps]
        else:
            call = f"wt::{op.name}<{run}, {str(layout.aligned).lower()}>({pointer}, {offset}"
            if values:
                self._line(
                    f"{call}, wt::Vector<{element_type(array)}, {run}>{{{{{', '.join(values)}}}}});"
                )
                return
            vector = self._names.fresh(f"{array.name}_vector")
            self._line(f"const auto {vector} = {call});")
            elements = [f"{vector}.item[{k}]" for k in range(run)]
        for element, value in zip(elements, values, strict=False):
            self._line(f"{element} = {value};")
        for element, result in zip(elements, op.results, strict=False):
            self._set(result, f"{element} != 0" if array.dtype == BOOL else element)

    def _print(self, op: Op, args: list[str]) -> None:
        texts = [text.replace("%", "%%") for text in op.attrs["texts"]]
        template, values = texts[0], []
        for arg, text, spec, after in zip(
            op.args, args, op.attrs["formats"], texts[1:], strict=True
        ):
            if spec[-1] == "s":
                text = f'{grouped(text)} ? "True" : "False"'
            elif spec[-1] in "efgEG":
                text = f"f64({f'wt::widen({text})' if arg.dtype == F16 else text})"
            else:
                is_signed = spec[-1] == "d" and arg.dtype.kind == "i"
                text = f"i64({text})" if is_signed else f"u64({ctype(unsigned(arg.dtype))}({text}))"
                spec = f"{spec[:-1]}ll{'u' if spec[-1] == 'd' and not is_signed else spec[-1]}"
            template += f"%{spec}{after}"
            values.append(text)
        self._line(f"printf({', '.join([string_literal(template), *values])});")
