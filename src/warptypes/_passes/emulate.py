"""Writes `copy_async` and `load_matrix` as ordinary accesses, for targets that lack them."""

from __future__ import annotations

from collections.abc import Sequence

from .._core.scalars import U16, U32
from .._ir.accesses import MATRIX_ROW, accesses_of
from .._ir.builder import Builder, constant
from .._ir.nodes import Attrs, Const, Op, Operand, Program, Statement
from .._ir.rewriter import Rewriter


def emulate(program: Program, asynchronous: bool) -> Program:
    """If `asynchronous`, the two halves of a copy say that they last until their wait."""
    return _Emulation(program, asynchronous).run()


def split_copy(op: Op, asynchronous: bool) -> list[Statement]:
    """A `copy_async` as a load and a store."""
    b, (source, destination) = Builder([], op.span), accesses_of(op)
    mark: Attrs = {"asynchronous": True} if asynchronous else {}
    dtypes, stored = (source.array.dtype,) * source.length, destination.array.dtype

    def load() -> Sequence[Operand]:
        return b.emit("load_vector", source.index, dtypes, {**mark, "array": source.array})

    assert source.guard
    if isinstance(source.guard, Const) and source.guard.value:
        values = load()
    else:
        zeros = [constant(0, dtype) for dtype in dtypes]
        values = b.guarded(source.guard, load, zeros)
    values = [v if v.dtype == stored else b("view", v, to=stored) for v in values]
    b.emit("store_vector", (*destination.index, *values), (), {**mark, "array": op.array})
    return b.body


class _Emulation(Rewriter):
    def __init__(self, program: Program, asynchronous: bool) -> None:
        super().__init__(program)
        self._asynchronous = asynchronous

    def op(self, op: Op) -> None:
        op = self.with_new_operands(op)
        if op.name == "copy_async":
            self.b.body += split_copy(op, self._asynchronous)
        elif op.name == "load_matrix":
            self.rename(op, self._matrices(op))
        elif self._asynchronous or op.name not in ("commit_copies", "wait_copies"):
            self.b.body.append(op)

    def _shuffle(self, x: Operand, lane: Operand) -> Operand:
        return x if isinstance(x, Const) else self.b("shuffle", x, lane, size=32, whole=True)

    def _matrices(self, op: Op) -> list[Operand]:
        """Lane 8m + r names row r of matrix m. Lanes 4r to 4r + 3 each read two of its elements."""
        b, lane, dtype = self.b, self.b("lane"), op.array.dtype
        row, column = b("right_shift", lane, 2), b("multiply", b("and", lane, 3), 2)
        values: list[Operand] = []
        for matrix in range(len(op.results) // 2):
            namer = b("add", row, MATRIX_ROW * matrix)
            *outer, start = (self._shuffle(index, namer) for index in op.args)
            index = *outer, b("add", start, b.cast(column, start.dtype))
            attrs: Attrs = {"array": op.array, "what": op.attrs["what"], "matrix": matrix}
            pair = b.emit("load_vector", index, (dtype, dtype), attrs)
            values += self._transposed(pair, row, column) if op.attrs["transpose"] else pair
        return values

    def _transposed(self, pair: Sequence[Operand], row: Operand, column: Operand) -> list[Operand]:
        """This lane holds [row, column] and [row, column + 1]. It gets their mirror images."""
        b = self.b
        low, high = (b.cast(b("view", x, to=U16), U32) for x in pair)
        word = b("or", low, b("left_shift", high, 16))
        holder = b("add", b("multiply", column, 4), b("right_shift", row, 1))
        shift = b.cast(b("multiply", b("and", row, 1), 16), U32)
        words = [self._shuffle(word, b("add", holder, 4 * j)) for j in range(2)]
        return [b("view", b.cast(b("right_shift", w, shift), U16), to=pair[0].dtype) for w in words]
