"""Fills a block's last warp with threads that leave at once, so that launches are whole warps."""

from __future__ import annotations

from dataclasses import replace

from .._ir.nodes import Exit, Op, Program, Region
from .._ir.rewriter import Rewriter


def pad_last_warp(program: Program) -> Program:
    """The program is expanded, so its collectives already ignore the lanes that do not exist."""
    padding = -program.threads % program.width
    return replace(_Padding(program).run(), padding=padding) if padding else program


class _Padding(Rewriter):
    def run(self) -> Program:
        b, whole = self.b, Region([], self.program.span)
        with b.inside(whole.body):
            with b.when(b("ge", b("thread"), self.program.threads)):
                b.body.append(Exit(whole, "", b.span))
            self.body(self.program.body)
        return replace(self.program, body=[whole])

    def op(self, op: Op) -> None:
        if op.name != "grid_thread":
            return super().op(op)
        b = self.b
        self.rename(op, [b("add", b("multiply", b("block"), self.program.threads), b("thread"))])
