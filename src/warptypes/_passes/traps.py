"""Adds the statements that make, carry and report traps. Only the simulator runs them.

It comes before expansion, so it sees the user's arithmetic and none of the library's.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from .._core.scalars import BOOL, I32, I64, is_float, is_integer
from .._core.scopes import GroupId
from .._ir.accesses import accesses_of
from .._ir.builder import constant
from .._ir.nodes import (
    Assign,
    Attrs,
    Const,
    If,
    Op,
    Operand,
    Program,
    Region,
    Statement,
    Var,
    reads,
    walk,
    writes,
)
from .._ir.operations import OPS, Kind, Result
from .._ir.rewriter import Rewriter
from .._ir.scaffolding import Scaffolding
from .._ir.traps import SUMS, WRAPPING, TrapStep, may_trap

CLEAN = constant(0, I64)

_MASK_MAKERS = ("ballot", "match_any", "present", "partition")
_MASK_KEEPERS = (
    *("copy", "where", "astype", "view"),
    *("and", "or", "xor", "invert", "bit_and", "bit_or", "bit_xor"),
)


def add_traps(program: Program) -> Program:
    return _Trapping(program).run() if program.traps else program


def _moves_values(op: Op) -> bool:
    """Whether it is a shuffle or a broadcast, whose second operand says where from."""
    row = OPS[op.name]
    return bool(row.agreed) or row.result is Result.AS_SOURCE


def _keeps_a_mask(op: Op) -> bool:
    return (op.name in _MASK_KEEPERS or _moves_values(op)) and is_integer(op.results[0].dtype)


def _adds_floats(op: Op) -> bool:
    terms = op.args[-1:] if op.name == "fma" else op.args
    varies = not any(isinstance(term, Const) for term in terms)
    return op.name in ("add", "fma") and is_float(op.results[0].dtype) and varies


def _reached(
    statements: Sequence[Statement], start: Iterable[Var], through: Callable[[Op], bool]
) -> set[Operand]:
    """The variables that `start` flows into, by assignments and by the chosen operations."""
    readers: dict[Operand, list[Statement]] = defaultdict(list)
    for statement in statements:
        if isinstance(statement, Assign) or (isinstance(statement, Op) and through(statement)):
            for operand in reads(statement):
                readers[operand].append(statement)
    reached: set[Operand] = set()
    waiting = list(start)
    while waiting:
        reached.add(variable := waiting.pop())
        waiting += [v for reader in readers.pop(variable, ()) for v in writes(reader)]
    return reached


def _computes(op: Op) -> bool:
    row = OPS[op.name]
    return row.kind in (Kind.PURE, Kind.COLLECTIVE) and bool(op.results) and not row.reads


class _Trapping(Rewriter):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        statements = list(walk(program.body))
        self._read = {operand for statement in statements for operand in reads(statement)}
        ops = [s for s in statements if isinstance(s, Op) and _computes(s)]
        self._copied: dict[Operand, Operand] = {
            op.results[0]: op.args[0] for op in ops if op.name == "copy"
        }
        self._shuffled: dict[Operand, Operand] = {
            op.results[0]: self._copied.get(op.args[0], op.args[0])
            for op in ops
            if _moves_values(op)
        }
        # What holds a running sum: a float addition's result, and a variable that is set to one.
        self._sums: set[Operand] = {op.results[0] for op in ops if _adds_floats(op)}
        self._sums |= {
            s.target for s in statements if isinstance(s, Assign) and s.source in self._sums
        }
        self._masks = _reached(
            statements,
            (op.results[0] for op in ops if op.name in _MASK_MAKERS),
            _keeps_a_mask,
        )
        sources = [op for op in ops if may_trap(op) or self._narrows_a_mask(op)]
        self._tainted = _reached(
            statements,
            (op.results[0] for op in sources if op.name not in SUMS),
            lambda op: _computes(op) and op.name not in SUMS,
        )
        self._taints: dict[Operand, Operand] = {
            v: Var(I64, mutable=True) for v in self._tainted if isinstance(v, Var) and v.mutable
        }

    def _narrows_a_mask(self, op: Op) -> bool:
        dtype = op.results[0].dtype
        holds_all = dtype == BOOL or (
            is_integer(dtype) and 8 * dtype.itemsize >= self.program.width
        )
        return op.name == "astype" and op.args[0] in self._masks and not holds_all

    def _taint(self, operand: Operand) -> Operand:
        return self._taints.get(operand, CLEAN)

    def _hide(self, statement: Statement) -> None:
        self.b.span = Scaffolding(*statement.span)

    def _step(self, step: TrapStep, op: Op, *args: Operand) -> Var:
        dtype = I32 if step is TrapStep.SUMMARIZE else I64
        return self.b.emit("trap", args, (dtype,), {"name": step, "op": op})[0]

    def _merged(self, op: Op, operands: Iterable[Operand]) -> Operand:
        taints = list(dict.fromkeys(t for t in map(self._taint, operands) if t is not CLEAN))
        return self._step(TrapStep.MERGE, op, *taints) if len(taints) > 1 else [*taints, CLEAN][0]

    def _report(self, taint: Operand, use: str, owner: int | None = None) -> None:
        b = self.b
        if taint is not CLEAN:
            if owner is not None:
                taint = b("where", b("eq", b("lane"), owner), taint, CLEAN)
            b.note("trap", taint, name=TrapStep.REPORT, what=use)

    def _report_all(self, op: Op, operands: Iterable[Operand], use: str) -> None:
        self._report(self._merged(op, operands), use, op.attrs.get("owner"))

    def assign(self, assign: Assign) -> None:
        super().assign(assign)
        if isinstance(taint := self._taint(assign.target), Var):
            self._hide(assign)
            self.b.assign(taint, self._taint(assign.source))

    def branch(self, branch: If) -> None:
        self._hide(branch)
        self._report(self._taint(branch.condition), "a condition")
        super().branch(branch)

    def region(self, region: Region) -> None:
        if region.counted and isinstance(head := region.body[0], Op):
            self._hide(region)
            self._report_all(head, head.args, "the bounds of a loop")
        super().region(region)

    def op(self, op: Op) -> None:
        row = OPS[op.name]
        self._hide(op)
        self._report_uses(op)
        if row.atomic and op.name.removeprefix("atomic_") in WRAPPING:
            return self._atomic_arithmetic(op)
        self.b.body.append(op)
        if _computes(op):
            taints = self._after_pure(op) if row.kind is Kind.PURE else self._after_collective(op)
            for result, taint in zip(op.results, taints, strict=True):
                changes = isinstance(taint, Var) and taint.mutable
                self._taints[result] = self.b("copy", taint) if changes else taint

    def _report_uses(self, op: Op) -> None:
        """Ahead of the operation, so that a wrapped index is not reported as out of bounds."""
        if accesses := accesses_of(op):
            for access in accesses:
                taint = self._merged(op, access.index)
                if taint is not CLEAN and access.guard is not None:
                    taint = self._step(TrapStep.SELECT, op, access.guard, taint, CLEAN)
                if taint is not CLEAN and access.lanes is not None:
                    names_a_row = self.b("lt", self.b("lane"), access.lanes)
                    taint = self._step(TrapStep.SELECT, op, names_a_row, taint, CLEAN)
                self._report(taint, "an index", op.attrs.get("owner"))
            rest = op.args[sum(len(access.index) for access in accesses) :]
            self._report_all(op, rest, "a store" if accesses[0].guard is None else "a condition")
        elif op.name in ("check", "partition"):
            self._report_all(op, op.args[:1], "a condition")
        elif _moves_values(op):
            self._report_all(op, op.args[1:2], "the choice of a lane")
        elif op.name in SUMS:
            self._report_all(op, op.args, "a sum over lanes")

    def _atomic_arithmetic(self, op: Op) -> None:
        """It stores its result, so a trap in it is reported at once. That takes the old value."""
        name, operands = op.name.removeprefix("atomic_"), (*op.results, *op.args[op.array.rank :])
        repeated = Op(name, operands, (Var(operands[0].dtype),), op.span, {"what": op.name})
        if not may_trap(repeated):
            return self.b.body.append(op)
        if self._read.isdisjoint(op.results):
            op = replace(op, attrs={**op.attrs, "unread": True})
        self.b.body += [op, replace(repeated, span=self.b.span)]
        taint = self._step(TrapStep.ARITHMETIC, repeated, CLEAN, *repeated.results, *operands)
        self._report(taint, "a store", op.attrs.get("owner"))

    def _after_pure(self, op: Op) -> list[Operand]:
        if op.results[0] not in self._tainted:
            return [CLEAN] * len(op.results)
        if op.name == "where":
            condition, *choices = op.args
            chosen = self._step(TrapStep.SELECT, op, condition, *map(self._taint, choices))
            if (decides := self._taint(condition)) is CLEAN:
                return [chosen]
            return [self._step(TrapStep.MERGE, op, decides, chosen)]
        if op.name in ("and", "or") and op.results[0].dtype == BOOL:
            return [self._step(TrapStep.LOGIC, op, *op.args, *map(self._taint, op.args))]
        taint = self._merged(op, op.args)
        if self._narrows_a_mask(op):
            return [self._step(TrapStep.NARROW_MASK, op, taint, *op.results, *op.args)]
        if not may_trap(op):
            return [self._passed_on(op, taint, result) for result in op.results]
        taints = [self._step(TrapStep.ARITHMETIC, op, taint, r, *op.args) for r in op.results]
        if _adds_floats(op) and any(self._copied.get(a, a) in self._sums for a in op.args):
            self.b.note("trap", *taints, name=TrapStep.WARN, what="")
        return [self._step(TrapStep.KEEP, op, *taints)] if self._sums_by_hand(op) else [*taints]

    def _sums_by_hand(self, op: Op) -> bool:
        """A step of a float sum by shuffles. Some lanes' sums go unused, so its trap must wait."""
        if op.name != "add" or not is_float(op.results[0].dtype):
            return False
        a, b = (self._copied.get(arg, arg) for arg in op.args)
        return self._shuffled.get(a) is b or self._shuffled.get(b) is a

    def _passed_on(self, op: Op, taint: Operand, result: Var) -> Operand:
        if taint is CLEAN or op.name == "copy" or not any(is_float(a.dtype) for a in op.args):
            return taint
        return self._step(TrapStep.PASS_ON, op, taint, result)

    def _alongside(self, op: Op, name: str, *args: Operand) -> Sequence[Var]:
        """A collective of the same scope and members as `op`."""
        results = tuple(Var(arg.dtype) for arg in args[: 1 + (name == "sort_pairs")])
        members = op.args[-1:] if isinstance(op.scope, GroupId) else ()
        attrs: Attrs = {"scope": op.scope, "what": op.attrs["what"]}
        self.b.body.append(Op(name, (*args, *members), results, self.b.span, attrs, op.converged))
        return results

    def _after_collective(self, op: Op) -> Sequence[Operand]:
        if op.name in ("present", "partition"):
            return [CLEAN]
        operands = op.args[:-1] if isinstance(op.scope, GroupId) else op.args
        first = self._taint(operands[0])
        if op.name == "assume_uniform":
            return [first]
        if _moves_values(op):
            return [first] if first is CLEAN else self._alongside(op, op.name, first, operands[1])
        if op.name in SUMS:
            for taint in self._tested(op, CLEAN, operands):
                self._report(taint, "")
            return [CLEAN] * len(op.results)
        # In any other collective, each result may depend on every member.
        taint = self._merged(op, operands[:1] if op.name == "sort_pairs" else operands)
        if taint is not CLEAN:
            (taint,) = self._alongside(op, "max", taint)
        taints = self._tested(op, taint, operands)
        if op.name == "sort_pairs" and (carried := self._taint(operands[1])) is not CLEAN:
            _, moved = self._alongside(op, op.name, operands[0], carried)
            taints[1] = self._step(TrapStep.MERGE, op, taints[1], moved)
        return taints

    def _tested(self, op: Op, taint: Operand, operands: Sequence[Operand]) -> list[Operand]:
        """The taints of a collective's results, given that of its operands."""
        if not may_trap(op):
            return [self._passed_on(op, taint, result) for result in op.results]
        summary = self._step(TrapStep.SUMMARIZE, op, *operands)
        (total,) = self._alongside(op, op.name if op.name.endswith("_sum") else "sum", summary)
        return [self._step(TrapStep.COLLECTIVE, op, taint, r, total) for r in op.results]
