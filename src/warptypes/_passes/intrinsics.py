"""Refuses a user's PTX for a target that has none."""

from __future__ import annotations

from .._core.errors import Code, CompileError
from .._ir.nodes import Program, ops_in


def refuse_intrinsics(program: Program) -> None:
    for op in ops_in(program.body):
        if op.name == "intrinsic":
            raise CompileError(
                Code.UNSUPPORTED,
                f"`wt.intrinsic` is PTX, which HIP cannot run: {op.attrs['ptx']!r}",
                "for AMD GPUs, write it with operators and the `wt.` functions, and choose "
                "between the two by a compile-time parameter",
                op.span,
            )
