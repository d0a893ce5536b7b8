"""The counter that a loop over `wt.range` is expanded to."""

from __future__ import annotations

from .._core.errors import Code
from .._core.scalars import unsigned
from .._ir.builder import Builder
from .._ir.nodes import Const, Operand


class Counter:
    """Any step but 1 could carry the counter past the end of its type, so such a loop counts its
    iterations down instead of testing the counter. C++ compilers can unroll either form."""

    def __init__(
        self, b: Builder, start: Operand, stop: Operand, step: Operand, falls: bool
    ) -> None:
        """If it `falls`, the step is taken away."""
        self._b, self._stop, self._step = b, stop, step
        self._known = step.value.item() if isinstance(step, Const) else None
        self._move = "subtract" if falls else "add"
        if falls and self._known:
            self._known = -self._known
        self._left = (
            None if self._known in (1, -1) else b.variable(self._iterations(start), "iterations")
        )
        self.value = b.variable(start)

    def _iterations(self, start: Operand) -> Operand:
        b, stop, step, bits = self._b, self._stop, self._step, unsigned(start.dtype)
        stride: Operand
        low: Operand
        high: Operand
        if self._known is None:
            cause, fix = "the step of `wt.range` is 0", "give the loop a step that is never 0"
            b.note("check", b("ne", step, 0), code=Code.BAD_ARITHMETIC, cause=cause, fix=fix)
            rising = b("gt", step, 0)
            low, high = b("where", rising, start, stop), b("where", rising, stop, start)
            stride = b("maximum", b.cast(b("abs", step), bits), 1)
        else:
            low, high = (start, stop) if self._known > 0 else (stop, start)
            stride = Const(bits.type(abs(self._known)))
        last = b("subtract", b.cast(b("subtract", high, low), bits), 1)
        return b("where", b("lt", low, high), b("add", b("floor_divide", last, stride), 1), 0)

    def test(self) -> Operand:
        if self._left:
            return self._b("ne", self._left, 0)
        return self._b("lt" if self._known == 1 else "gt", self.value, self._stop)

    def advance(self) -> None:
        b = self._b
        b.assign(self.value, b(self._move, self.value, self._step))
        if self._left:
            b.assign(self._left, b("subtract", self._left, 1))
