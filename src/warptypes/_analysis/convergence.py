"""Holds a program to the convergence rule, and marks what that proves uniform."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.errors import CompileError, Note
from .._core.scalars import is_integer
from .._core.scopes import BLOCK, LANE, WARP, level_dividing, tile_level
from .._ir.nodes import (
    Assign,
    Const,
    Exit,
    If,
    Op,
    Operand,
    Program,
    Region,
    Space,
    Statement,
    Var,
    Within,
)
from .._ir.operations import Form
from . import rules, skeleton
from .locks import locked_loads
from .skeleton import Constant
from .uniformity import Analysis


def _errors(analysis: Analysis) -> Iterator[CompileError]:
    for finding in analysis.findings():
        notes = [Note(*note) for note in finding.notes]
        yield CompileError(finding.code, finding.cause, finding.fix, finding.span, notes)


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
        self._locked = locked_loads(program)
        self._regions: dict[Region, skeleton.Region] = {}
        self._thread_ids: set[Operand] = set()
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

    def _is_block_number(self, op: Op) -> bool:
        """A thread's id divided by a multiple of the block's size, whole warps or not."""
        if op.name in ("thread", "grid_thread"):
            self._thread_ids.update(op.results)
        if op.name not in ("floor_divide", "astype") or op.args[0] not in self._thread_ids:
            return False
        if op.name == "astype" and rules.keeps_ids(op.args[0].dtype, op.results[0].dtype):
            self._thread_ids.update(op.results)
        by = op.args[-1].value.item() if isinstance(op.args[-1], Const) else 0
        return by > 0 and by % self._program.threads == 0

    def _masking(self, op: Op, operands: list[skeleton.Operand]) -> list[skeleton.Statement]:
        """`x & 31` is a remainder. `x & ~31` and `x | 31` depend on `x // 32` alone."""
        (result,), span = op.results, op.span
        masks = [arg.value.item() for arg in op.args if isinstance(arg, Const)]
        if len(masks) != 1 or not is_integer(result.dtype):
            return []
        x = operands[isinstance(op.args[0], Const)]
        kept = masks[0] if op.name == "and" else ~masks[0]
        if op.name == "and" and kept > 0 and kept & kept + 1 == 0:
            return [rules.result("remainder", result, [x, self._constant(kept + 1)], BLOCK, span)]
        unit = self._constant(kept & -kept)
        if op.name == "or":
            return [rules.result("floor_divide", result, [x, unit], BLOCK, span)]
        return [
            rules.result("floor_divide", (op, "high bits"), [x, unit], BLOCK, span),
            rules.result("multiply", result, [(op, "high bits"), unit], BLOCK, span),
        ]

    def _op(self, op: Op) -> list[skeleton.Statement]:
        operands, program = [self._operand(arg) for arg in op.args], self._program
        name, what, scope = op.name, op.attrs.get("what", ""), op.attrs.get("scope", BLOCK)
        if name == "require_flow":
            return [skeleton.RequireFlow(scope, what, op.span)]
        if name == "require_value":
            return [skeleton.RequireValue(operands[0], scope, what, op.span, op.attrs["code"])]
        # An access by one lane adds nothing twice, and each lane has its own local array.
        if "owner" in op.attrs or ("array" in op.attrs and op.array.space is Space.LOCAL):
            return [skeleton.Assign(r, [], op.span, cap=LANE, temporary=True) for r in op.results]
        if cap := self._locked.get(op):
            return [
                skeleton.Assign(r, operands, op.span, cap=cap, temporary=True) for r in op.results
            ]
        if self._is_block_number(op):
            return [skeleton.Assign(op.results[0], [], op.span, temporary=True)]
        if "is_total" in op.attrs:
            return [rules.result("sum", op.results[0], operands, scope, op.span)]
        if name == "right_shift" and isinstance(count := op.args[1], Const):
            name, operands[1] = "floor_divide", self._constant(1 << (count.value.item() & 63))
        if name == "astype" and rules.keeps_ids(op.args[0].dtype, op.results[0].dtype):
            name, operands = "add", [operands[0], self._constant(0)]
        if name in ("and", "or") and (found := self._masking(op, operands)):
            return found
        if name == "grid_thread" and program.threads % program.width:
            scope = tile_level(program.threads & -program.threads, program.width)
        found = rules.demands(name, operands, scope, what, op.span)
        return found + [rules.result(name, r, operands, scope, op.span) for r in op.results]
