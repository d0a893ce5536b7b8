"""Compiles a kernel or a helper for one sample."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from .._analysis.convergence import convergence_errors
from .._core.errors import Code, CompileError, Span
from .._core.lanes import WIDTHS
from .._frontend.bindings import AlreadyReportedError, Failed, Poison
from .._frontend.environment import Environment
from .._frontend.helpers import Helper
from .._frontend.lowering import Arguments, lower_in
from .._frontend.source import Source
from .._frontend.syntax import parameters_of
from .._ir.nodes import Program
from .._lang.group import Group
from .._lang.warp import Warp
from .._runtime.parameters import Parameters
from .samples import Finding, Sample, Unknown
from .stand_ins import StandIns

_FLAT_BLOCKS = [(32, 1, 1), (64, 1, 1), (128, 1, 1), (8, 8, 1), (8, 8, 8)]
_SQUARE_BLOCKS = [(64, 2, 1), (32, 4, 1), (16, 16, 1), (32, 32, 1), (128, 2, 1)]
_CALLERS = """\
def directly(warp, run):
    run()
def in_a_group(warp, run):
    with warp.active() as group:
        run(group, lambda items: [*items])
"""


class TooLong(BaseException):
    """It passes through the front end, which takes any Exception for the user's mistake."""


class SamplingEnvironment(Environment):
    """Tells the current sample what lowering reaches and finds."""

    sample: Sample
    stand_ins: StandIns
    is_kernel: bool
    aside = False  # evaluating something that is no part of the function's own text

    def visit(self, span: Span) -> None:
        sample = self.sample
        sample.visits += 1
        if sample.visits > sample.most_visits:
            raise TooLong
        if not self.aside and span not in sample.reached:
            sample.reached[span] = len(sample.reached)

    def report(self, error: CompileError) -> None:
        self.sample.fail(error)

    def evaluate_aside(self, function: Callable[[], Any]) -> Any:
        """Call a function that inlines code, in a program of its own that is thrown away."""
        results: list[Any] = []
        outer = self.aside, self.recovery_depth
        self.aside, self.recovery_depth = True, 0
        try:
            program = Program("", Span("", 0, ""), WIDTHS[-1], (128, 1, 1))
            self._run_in(program, "directly", lambda: results.append(function()))
        finally:
            self.aside, self.recovery_depth = outer
        return results[0]

    def _run_in(self, program: Program, caller: str, run: Callable[..., None]) -> None:
        values = {"warp": Warp(program.width), "run": run}
        lower_in(_callers()[caller], Arguments(program, values, {}), self)

    def attempt(self, source: Source, is_kernel: bool, sample: Sample, square: bool) -> Program:
        """`square` asks for a block with more than one row."""
        self.sample, self.is_kernel = sample, is_kernel
        width = sample.choose("warp.width", Unknown.LAUNCH, (32, 64))
        flat = [(threads, 1, 1) for threads in sample.literals.blocks]
        block = sample.choose("warp.block", Unknown.LAUNCH, _SQUARE_BLOCKS if square else flat)
        block = sample.choose("warp.block, small", Unknown.SMALL_BLOCK, [block, *_FLAT_BLOCKS])
        block = (max(block[0], width), 1, 1) if block[1] == 1 else block
        program = Program(source.tree.name, source.span(source.tree), width, block)
        self.stand_ins = StandIns(source, program, sample, self)
        self.recovery_depth = 1 if is_kernel else 2
        try:
            (self._lower_kernel if is_kernel else self._lower_helper)(source, program)
        except AlreadyReportedError:
            return program
        except CompileError as error:
            sample.fail(error)
            return program
        sample.findings += map(Finding, convergence_errors(program))
        return program

    def _lower_kernel(self, source: Source, program: Program) -> None:
        stand_ins, names = self.stand_ins, list(source.signature.parameters)
        try:
            Parameters(source, self)
        except CompileError as error:
            self.report(error)
        values: dict[str, Any] = dict.fromkeys(names, Failed())
        if names and stand_ins.hint(source.annotations.get(names[0], Any)) in (Warp, Any):
            values[names[0]] = stand_ins.warp
        for node in list(parameters_of(source.tree.args))[1:]:
            try:
                values[node.arg] = self._argument(source, node)
            except CompileError as error:
                if error.code == Code.UNCHECKED:  # which matters only if the parameter is read
                    values[node.arg] = Poison(error.code, error._cause, error._fix)
                elif not self.sample.findings:
                    self.report(error)
        lower_in(source, Arguments(program, values, stand_ins.type_vars), self)

    def _argument(self, source: Source, parameter: ast.arg) -> Any:
        name = parameter.arg
        written = source.annotations.get(name, Any)
        if self.stand_ins.takes_a_function(name, written) and (given := self.given(source, name)):
            with suppress(CompileError):
                return given[self.sample.choose(name, Unknown.CASE, list(given))]()
        return self.stand_ins.for_launch(parameter, written)

    def given(self, source: Source, name: str) -> dict[str, Callable[[], Any]]:
        """What launches are known to pass for a kernel's parameter: its text, and its value."""
        return {}

    def _lower_helper(self, source: Source, program: Program) -> None:
        """What its annotations do not describe is left to the check of each call."""
        stand_ins, alone = self.stand_ins, object.__new__(type(source))
        vars(alone).update(vars(source), annotations=dict(source.annotations))

        def argument(name: str, hint: Any) -> Any:
            with suppress(CompileError):
                return stand_ins.make(
                    Warp if hint is None and name == "warp" else hint or Any, name
                )
            if name in alone.annotations:
                alone.annotations[name] = Any
            return Failed()

        def run(group: Group, new_list: Callable[[Any], Any]) -> None:
            stand_ins.group, stand_ins.new_list, stand_ins.for_a_helper = group, new_list, True
            args, kwargs = [], {}
            for name, parameter in source.signature.parameters.items():
                hint = source.annotations.get(name)
                if parameter.kind is inspect.Parameter.VAR_POSITIONAL:
                    item = source.tree.args.vararg and source.tree.args.vararg.annotation
                    items = argument(name, item and f"tuple[{ast.unparse(item)}, ...]")
                    if isinstance(items, Failed):
                        return
                    args += items
                elif parameter.kind is inspect.Parameter.VAR_KEYWORD:
                    return
                elif parameter.kind is inspect.Parameter.KEYWORD_ONLY:
                    kwargs[name] = argument(name, hint)
                else:
                    args.append(argument(name, hint))
            stand_ins.for_a_helper = False
            try:
                Helper(alone)(*args, **kwargs)
            except CompileError:
                # After a statement was left out, the result may be missing on some paths.
                left_out = any(isinstance(value, Failed) for value in (*args, *kwargs.values()))
                if not (left_out or self.sample.findings):
                    raise

        self._run_in(program, "in_a_group", run)


@cache
def _callers() -> dict[str, Source]:
    trees = [node for node in ast.parse(_CALLERS).body if isinstance(node, ast.FunctionDef)]
    return {tree.name: Source.from_text("", _CALLERS.splitlines(), tree) for tree in trees}
