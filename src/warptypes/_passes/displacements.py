"""Splits an index into a variable part and a constant, which an instruction can add for free.

Integers wrap, so the C++ compiler may not move a constant out of an index by itself. Without
this, each access of an unrolled loop would work out its whole address.
"""

from __future__ import annotations

from .._core.scalars import I32
from .._ir.builder import Builder, constant
from .._ir.nodes import Const, Op, Operand, Var

MAX_DISPLACEMENT = 2**20  # in elements; it keeps the variable part far from wrapping
_MAX_DEPTH = 16


class Displacements:
    def __init__(self, builder: Builder) -> None:
        self._b = builder
        self._makers: dict[Operand, Op] = {}
        self._constants: dict[Operand, int] = {}
        self._depths: dict[Operand, int] = {}

    def note(self, op: Op) -> None:
        """Call it for every operation, in the order of the text."""
        if op.name not in ("add", "subtract", "multiply") or op.results[0].dtype != I32:
            return
        if any(isinstance(arg, Var) and arg.mutable for arg in op.args):
            return  # it cannot be computed again later
        (x, y), (result,) = op.args, op.results
        depth = 1 + max(self._depths.get(arg, 0) for arg in op.args)
        first, second = self.constant_in(x), self.constant_in(y)
        if op.name == "multiply":
            known = first * second if Const in (type(x), type(y)) else 0
        else:
            known = first + second if op.name == "add" else first - second
        if known and depth <= _MAX_DEPTH:
            self._makers[result], self._constants[result], self._depths[result] = op, known, depth

    def constant_in(self, index: Operand) -> int:
        return index.value.item() if isinstance(index, Const) else self._constants.get(index, 0)

    def rest_of(self, index: Operand) -> Operand:
        """The index less its constant."""
        if isinstance(index, Const):
            return constant(0, index.dtype)
        op = self._makers.get(index)
        if op is None:
            return index
        if op.name == "multiply":
            factor, value = sorted(op.args, key=lambda arg: isinstance(arg, Var))
            return self._b("multiply", self.rest_of(value), factor)
        x, y = map(self.rest_of, op.args)
        if isinstance(y, Const):
            return x
        return y if isinstance(x, Const) and op.name == "add" else self._b(op.name, x, y)
