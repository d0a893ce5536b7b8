"""Holds a program to the convergence rule, and marks what that proves uniform."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.errors import CompileError, Note
from .._core.scalars import is_integer
from .._core.scopes import BLOCK, LANE, WARP, level_dividing
from .._ir.nodes import (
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
    Within,
)
from .._ir.operations import Form
from . import rules, skeleton
from .skeleton import Constant
from .uniformity import Analysis


def _errors(analysis: Analysis) -> Iterator[CompileError]:
    for finding in analysis.findings():
        notes = [Note(*note) for note in finding.notes]
        yield CompileError(finding.code, finding.cause, finding.fix, finding.place, notes)


def convergence_errors(program: Program) -> list[CompileError]:
    """Every error that the analysis finds, in the order of the text."""
    return list(_errors(Analysis(_Translation(program).body(program.body))))


def check_convergence(program: Program) -> None:
    """Raise the first error that the analysis finds, or else mark what is uniform."""
    translation = _Translation(program)
    analysis = Analysis(translation.body(program.body))
    for error in _errors(analysis):
        raise error
    for statement, twin in translation.twins:
        flow = analysis.flow_at(twin)
        converged = flow is not None and flow.uniform_over(WARP)
        fact = analysis.fact_of(statement if isinstance(statement, If) else _result_of(statement))
        shared = fact is not None and fact.uniform_over(WARP)
        if isinstance(statement, Op):
            statement.converged, statement.uniform = converged, converged and shared
        else:
            statement.uniform = converged and (shared or isinstance(statement, Exit))


def _result_of(statement: Op | Exit) -> Var | None:
    return statement.results[0] if isinstance(statement, Op) and statement.results else None


class _Translation:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._regions: dict[Region, skeleton.Region] = {}
        self.twins: list[tuple[Op | If | Exit, skeleton.Statement]] = []

    def _constant(self, n: int) -> Constant:
        if n < 0:
            return Constant()
        return Constant(level_dividing(n, self._program.width, self._program.threads))

    def _operand(self, operand: Operand) -> skeleton.Operand:
        if isinstance(operand, Var):
            return operand
        return self._constant(operand.value.item()) if is_integer(operand.dtype) else Constant()

    def body(self, body: list[Statement]) -> list[skeleton.Statement]:
        out: list[skeleton.Statement] = []
        for statement in body:
            if isinstance(statement, Assign):
                source = [self._operand(statement.source)]
                out.append(skeleton.Assign(statement.target, source, statement.span, Form.COPY))
            elif isinstance(statement, Region):
                region = self._regions[statement] = skeleton.Region(loop=statement.loop)
                out += self._counted(statement, region) if statement.counted else [region]
                if not statement.counted:
                    region.body = self.body(statement.body)
            elif isinstance(statement, Within):
                key = statement.key if isinstance(statement.key, Var) else None
                out.append(skeleton.Within(statement.group, self.body(statement.body), key))
            elif twins := self._marked(statement):
                out += twins
                self.twins.append((statement, twins[0]))
        return out

    def _counted(self, loop: Region, region: skeleton.Region) -> list[skeleton.Statement]:
        """The index starts at `start` and moves by `step`. The bounds decide when lanes leave."""
        head, span = loop.body[0], loop.span
        assert isinstance(head, Op)
        (start, stop, step), (more, index) = map(self._operand, head.args), head.results
        move = Form.SUBTRACT if head.attrs["falls"] else Form.ADD
        region.body = [
            skeleton.Assign(more, [start, stop, step], span, temporary=True),
            skeleton.Assign(index, [head], span, Form.COPY, temporary=True),
            *self.body(loop.body[1:]),
            skeleton.Assign(head, [head, step], span, move),
        ]
        return [skeleton.Assign(head, [start], span, Form.COPY), region]

    def _marked(self, statement: Op | If | Exit) -> list[skeleton.Statement]:
        span = statement.span
        if isinstance(statement, Op):
            return self._op(statement)
        if isinstance(statement, Exit):
            return [skeleton.Exit(self._regions[statement.region], statement.word, span)]
        condition = [self._operand(statement.condition)]
        return [
            skeleton.Assign(statement, condition, span, Form.COPY, temporary=True),
            skeleton.If(statement, self.body(statement.then), self.body(statement.otherwise), span),
        ]

    def _op(self, op: Op) -> list[skeleton.Statement]:
        operands = [self._operand(arg) for arg in op.args]
        name, what, scope = op.name, op.attrs.get("what", ""), op.attrs.get("scope", BLOCK)
        if name == "require_flow":
            return [skeleton.RequireFlow(scope, what, op.span)]
        if name == "require_value":
            return [skeleton.RequireValue(operands[0], scope, what, op.span, op.attrs["code"])]
        if "owner" in op.attrs:  # one lane does it, so nothing is added twice
            return [skeleton.Assign(r, [], op.span, cap=LANE, temporary=True) for r in op.results]
        if name == "right_shift" and isinstance(count := op.args[1], Const):
            name, operands[1] = "floor_divide", self._constant(1 << (count.value.item() & 63))
        if name == "astype" and rules.keeps_ids(op.args[0].dtype, op.results[0].dtype):
            name, operands = "add", [operands[0], self._constant(0)]
        found = rules.demands(name, operands, scope, what, op.span)
        return found + [rules.result(name, r, operands, scope, op.span) for r in op.results]
