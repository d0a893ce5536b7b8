"""Runs 64 lanes on 32-lane hardware: thread L holds lanes L and L + 32.

The program is first put in lockstep, so that each statement either is shared by the whole warp
or involves no other lane. The second kind is simply done twice.
"""

from __future__ import annotations

from dataclasses import replace

from .._core.scalars import U64
from .._ir.builder import constant
from .._ir.nodes import (
    Assign,
    Const,
    If,
    Op,
    Operand,
    Program,
    Region,
    Space,
    Statement,
    Var,
    arrays_in,
)
from .._ir.operations import COMBINERS, OPS, Kind
from .._ir.rewriter import Rewriter
from .lockstep import Survey, involves_others, lockstep

_HALVES = (0, 1)
_Pair = tuple[Operand, Operand]


def pair_lanes(program: Program) -> Program:
    """A program of width 32, with half the threads, that does what one of width 64 does."""
    program = lockstep(program, involves_others)
    pairing = _Pairing(program)
    pairing.shared_body(program.body)
    block = program.threads // 2, 1, 1
    return replace(program, width=32, block=block, padding=0, body=pairing.b.body)


class _Pairing(Rewriter):
    """As a Rewriter, it copies statements for the half in `_copying`."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._survey = Survey(program.body, involves_others)
        scalars = [p for p in program.params if isinstance(p, Var)]
        self._twins: dict[Var, tuple[Var, Var]] = {p: (p, p) for p in scalars}
        self._upper_arrays = {
            array: replace(array, name=f"{array.name}_hi")
            for array in arrays_in(program, Space.LOCAL)
        }
        self._copying = 0

    def _twin(self, variable: Var, half: int) -> Var:
        if variable not in self._twins:
            name = variable.name
            low, high = (replace(variable, name=name and name + end) for end in ("_lo", "_hi"))
            self._twins[variable] = low, high
        return self._twins[variable][half]

    def _half(self, operand: Operand, half: int) -> Operand:
        return operand if isinstance(operand, Const) else self._twin(operand, half)

    def value(self, operand: Operand) -> Operand:
        return self._half(operand, self._copying)

    def assign(self, assign: Assign) -> None:
        self.b.assign(self._twin(assign.target, self._copying), self.value(assign.source))

    def op(self, op: Op) -> None:
        self._copy_op(op, self._copying)

    def shared_body(self, body: list[Statement]) -> None:
        b = self.b
        for statement in body:
            b.span = statement.span
            if not self._is_shared(statement):
                for half in _HALVES:
                    self._copy(statement, half)
            elif isinstance(statement, If):
                branch = If(self._half(statement.condition, 0), [], [], statement.span, True)
                b.body.append(branch)
                with b.inside(branch.then):
                    self.shared_body(statement.then)
                with b.inside(branch.otherwise):
                    self.shared_body(statement.otherwise)
            elif isinstance(statement, Region):
                with self.copy_of(statement):
                    self.shared_body(statement.body)
            elif isinstance(statement, Op):
                self._collective(statement)
            else:
                self._copy(statement, 0)

    def _is_shared(self, statement: Statement) -> bool:
        if isinstance(statement, If) and statement.uniform:
            return True  # one branch for both halves, so that their loads are issued together
        if statement not in self._survey.needs_convergence:
            return bool(self._survey.exits[statement])
        # An atomic needs convergence only to keep its loop in step; each lane still does its own.
        if isinstance(statement, Op):
            return OPS[statement.name].kind is Kind.COLLECTIVE
        return not isinstance(statement, If)

    def _copy(self, statement: Statement, half: int) -> None:
        self._copying = half
        self.body([statement])

    def _copy_op(self, op: Op, half: int) -> None:
        b = self.b
        if half and op.attrs.get("array") in self._upper_arrays:
            op = replace(op, attrs={**op.attrs, "array": self._upper_arrays[op.array]})
        if op.name not in ("lane", "thread", "grid_thread"):
            args = tuple(self._half(arg, half) for arg in op.args)
            b.body.append(
                replace(op, args=args, results=tuple(self._twin(r, half) for r in op.results))
            )
            return
        value = self._lane(half)
        if op.name != "lane":
            value = b("add", b("multiply", b("warp"), 64), value)
        if op.name == "grid_thread":
            value = b("add", b("multiply", b("block"), self.program.threads), value)
        self._define(op.results[0], half, value)

    def _lane(self, half: int) -> Operand:
        return self.b("or", self.b("lane"), 32) if half else self.b("lane")

    def _define(self, result: Var, half: int, value: Operand) -> None:
        self.b.body.append(Op("copy", (value,), (self._twin(result, half),), self.b.span, {}))

    def _primitive(self, name: str, *args: Operand) -> Operand:
        return self.b(name, *args, size=32, whole=True)

    def _collective(self, op: Op) -> None:
        if op.name == "sync":
            self.b.emit(
                "sync", (), (), {"size": 32, "whole": True} if "size" in op.attrs else op.attrs
            )
        elif op.attrs.get("size", 64) <= 32:
            for half in _HALVES:
                self._copy_op(op, half)
        else:
            pairs = [(self._half(arg, 0), self._half(arg, 1)) for arg in op.args]
            for half, value in enumerate(self._across_halves(op.name, *pairs)):
                self._define(op.results[0], half, value)

    def _across_halves(self, name: str, x: _Pair, *rest: _Pair) -> _Pair:
        b = self.b
        if name in COMBINERS:
            total = self._primitive(name, b(COMBINERS[name], *x))
            return total, total
        if name == "ballot":
            low, high = (self._primitive(name, p) for p in x)
            votes = b("or", low, b("left_shift", high, constant(32)))
            return votes, votes
        if name == "match_any":
            return self._match(x)
        if name == "from_warp":
            (lane, _), warps = rest
            mine = b("where", b("lt", lane, 32), *x)
            return b(name, mine, b("and", lane, 31), warps[0]), b(
                name, mine, b("and", lane, 31), warps[1]
            )
        return self._shuffle(name, x, rest[0][0], 0), self._shuffle(name, x, rest[0][1], 1)

    def _shuffle(self, name: str, x: _Pair, n: Operand, half: int) -> Operand:
        b = self.b
        if isinstance(n, Const) and name in ("shuffle", "shuffle_xor"):
            upper, within = divmod(n.value.item() % 64, 32)
            source = x[upper if name == "shuffle" else upper ^ half]
            return self._primitive(name, source, constant(within))
        if name != "shuffle":
            lane = self._lane(half)
            n = b(
                {"shuffle_up": "subtract", "shuffle_down": "add", "shuffle_xor": "xor"}[name],
                lane,
                n,
            )
            n = b("where", b("eq", b("and", n, -64), 0), n, lane)
        low, high = (self._primitive("shuffle", value, b("and", n, 31)) for value in x)
        return b("where", b("lt", n, 32), low, high)

    def _match(self, x: _Pair) -> _Pair:
        """Hardware matches within a half; across the halves, each lane is asked in turn."""
        b = self.b
        low, high = (self._primitive("match_any", value) for value in x)
        above, below = b.variable(constant(0, U64)), b.variable(constant(0, U64))
        source = b.variable(constant(0))
        loop = Region([], b.span, loop=True, counted=True)
        b.body.append(loop)
        with b.inside(loop.body):
            b.leave_unless(b("lt", source, 32), loop)
            for found, mine, theirs in ((above, *x), (below, *x[::-1])):
                equal = b.cast(b("eq", mine, self._primitive("shuffle", theirs, source)), U64)
                b.assign(found, b("or", found, b("left_shift", equal, source)))
            b.assign(source, b("add", source, 1))
        shift = constant(32)
        return b("or", low, b("left_shift", above, shift)), b(
            "or", below, b("left_shift", high, shift)
        )
