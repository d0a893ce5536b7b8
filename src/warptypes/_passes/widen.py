"""Computes in f32 what the GPU has no f16, bf16 or fp8 instruction for, and rounds the result."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._core.scalars import F32, compute_type, is_narrow_float
from .._ir.elementwise import ELEMENTWISE
from .._ir.nodes import Const, Op, Operand, Program, Var, ops_in
from .._ir.rewriter import Rewriter


def widen_narrow_floats(program: Program) -> Program:
    return _Widening(program).run() if any(map(_is_widened, ops_in(program.body))) else program


def _is_widened(op: Op) -> bool:
    if op.name == "print":
        return any(is_narrow_float(arg.dtype) for arg in op.args)
    return op.name in ELEMENTWISE and ELEMENTWISE[op.name].is_widened(op)


class _Widening(Rewriter):
    def op(self, op: Op) -> None:
        if not _is_widened(op):
            self.b.body.append(op)
            return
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
        return self.b.cast(x, compute_type(x.dtype))
