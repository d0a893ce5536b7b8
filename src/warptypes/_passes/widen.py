"""Computes in f32 what the GPU has no f16, bf16 or fp8 instruction for, and rounds the result."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._core.scalars import F16, F32, U16, U32, compute_type, is_fp8, is_narrow_float
from .._ir.elementwise import ELEMENTWISE
from .._ir.nodes import Const, Op, Operand, Program, Var, ops_in
from .._ir.rewriter import Rewriter


def widen_narrow_floats(program: Program) -> Program:
    needed = any(_is_widened(op) or _loads_fp8(op) for op in ops_in(program.body))
    return _Widening(program).run() if needed else program


def _loads_fp8(op: Op) -> bool:
    return op.name == "load_vector" and is_fp8(op.results[0].dtype)


def _is_widened(op: Op) -> bool:
    if op.name == "print":
        return any(is_narrow_float(arg.dtype) for arg in op.args)
    return op.name in ELEMENTWISE and ELEMENTWISE[op.name].is_widened(op)


class _Widening(Rewriter):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._as_f16: dict[Operand, Var] = {}

    def op(self, op: Op) -> None:
        if op.name == "astype" and op.args[0] in self._as_f16 and not is_fp8(op.results[0].dtype):
            op = replace(op, args=(self._as_f16[op.args[0]],))
        if _is_widened(op):
            self._compute_in_f32(op)
        else:
            self.b.body.append(op)
        if _loads_fp8(op):
            self._widen_in_pairs(op.results)

    def _widen_in_pairs(self, loaded: tuple[Var, ...]) -> None:
        """One instruction makes two f16 of two fp8 values. Those that go unused are pruned."""
        b = self.b
        for low, high in zip(loaded[::2], loaded[1::2], strict=False):
            word = b("to_f16", b("pack", low, high, to=U16), to=U32, dtype=low.dtype)
            self._as_f16[low] = b("low_half", word, to=F16)
            self._as_f16[high] = b("high_half", word, to=F16)

    def _compute_in_f32(self, op: Op) -> None:
        wide = replace(op, args=tuple(map(self._widened, op.args)))
        if op.results and is_narrow_float(op.results[0].dtype):
            exact = (Var(F32),)
            self.b.body += [
                replace(wide, results=exact),
                Op("astype", exact, op.results, op.span, {}),
            ]
        else:
            self.b.body.append(wide)

    def _widened(self, x: Operand) -> Operand:
        if isinstance(x, Const) and is_narrow_float(x.dtype):
            return Const(np.float32(x.value.item()))
        return self.b.cast(self._as_f16.get(x, x), compute_type(x.dtype))
