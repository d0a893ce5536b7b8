"""Fills a block's last warp with threads that leave at once, so that launches are whole warps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from .._ir.nodes import Exit, If, Op, Program, Region
from .._ir.rewriter import Rewriter


def pad_last_warp(program: Program) -> Program:
    """The program is expanded, so its collectives already ignore the lanes that do not exist."""
    padding = -program.threads % program.width
    return replace(_Padding(program).run(), padding=padding) if padding else program


def without_padding(program: Program, step: Callable[[Program], Program]) -> Program:
    """Run a pass on what follows the padding threads' exit, so that they still really exit.

    A collective's mask names their lanes, which NVIDIA allows only for threads that have exited.
    """
    if not program.padding:
        return step(program)
    copy = Rewriter(program).run()
    (whole,) = copy.body
    assert isinstance(whole, Region)
    start = 1 + next(n for n, statement in enumerate(whole.body) if isinstance(statement, If))
    rest = step(replace(copy, body=whole.body[start:]))
    whole.body[start:] = rest.body
    return replace(rest, body=[whole])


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
