"""Runs two operations on narrow floats as one packed instruction, with the same bits.

Values that stand side by side in a vector store or in an `mma` have to share a word anyway. So
the operations that make such a pair are paired, and in turn those that make their operands.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from .._core.scalars import U16, U32, is_narrow_float
from .._ir.elementwise import ELEMENTWISE
from .._ir.nodes import Op, Operand, Program, Statement, Var, bodies, ops_in, walk
from .._ir.rewriter import Rewriter

Pair = tuple[Op, Op]  # the low half's operation, and the high half's


def pack_halves(program: Program) -> Program:
    pairs = _choose_pairs(program)
    return _Packing(program, pairs).run() if pairs else program


def _runs(body: list[Statement]) -> Iterator[tuple[bool, list[Statement]]]:
    """Stretches of operations alone, in which no variable changes, and what lies between them."""
    for is_run, statements in groupby(body, lambda statement: isinstance(statement, Op)):
        yield is_run, list(statements)


def _neighbours(program: Program) -> Iterator[tuple[Operand, Operand]]:
    viewed: dict[Operand, Operand] = {}
    for op in ops_in(program.body):
        if op.name == "view":
            viewed[op.results[0]] = op.args[0]
        elif op.name in ("store_vector", "mma"):
            args = op.args if op.name == "mma" else op.args[op.array.rank :]
            values = [viewed.get(arg, arg) for arg in args]
            yield from zip(values[::2], values[1::2], strict=False)


def _has_packed_form(op: Op) -> bool:
    if op.name not in ELEMENTWISE or not ELEMENTWISE[op.name].packed:
        return False
    source, target = op.args[0].dtype, op.results[0].dtype
    return is_narrow_float(target) and (op.name != "astype" or source != target)


def _choose_pairs(program: Program) -> dict[Op, Pair]:
    waiting = [(x, y) for x, y in _neighbours(program) if is_narrow_float(x.dtype)][::-1]
    if not waiting:
        return {}
    # For each result that may be paired: its operation, and what its twin must share with it.
    makers: dict[Operand, tuple[Op, object]] = {}
    for body in (program.body, *(inner for s in walk(program.body) for inner in bodies(s))):
        for _, run in _runs(body):
            for op in run:
                if isinstance(op, Op) and _has_packed_form(op):
                    makers[op.results[0]] = (
                        op,
                        (run[0], op.name, op.args[0].dtype, op.results[0].dtype),
                    )
    pairs: dict[Op, Pair] = {}
    while waiting:
        x, y = waiting.pop()
        if x is not y and x in makers and y in makers and makers[x][1] == makers[y][1]:
            low, high = makers.pop(x)[0], makers.pop(y)[0]
            pairs[low] = pairs[high] = low, high
            waiting += zip(low.args, high.args, strict=True)
    return pairs


class _Packing(Rewriter):
    """A pair runs as soon as both have their operands. If one is needed sooner, they run apart."""

    def __init__(self, program: Program, pairs: dict[Op, Pair]) -> None:
        super().__init__(program)
        self._pairs = pairs
        self._words: dict[tuple[Operand, Operand], Var] = {}
        self._unset: set[Operand] = set()  # the results of this run that are still to come
        self._delayed: dict[Operand, Op] = {}

    def body(self, body: list[Statement]) -> None:
        for is_run, statements in _runs(body):
            if is_run:
                self._unset = {result for op in ops_in(statements) for result in op.results}
            super().body(statements)

    def op(self, op: Op) -> None:
        pair = self._pairs.get(op)
        if pair is None:
            self._alone(op)
        elif op.results[0] in self._unset:
            low, high = pair
            if low.results[0] in self._delayed or high.results[0] in self._delayed:
                self._catch_up(*low.args, *high.args)
            if op not in self._pairs:  # one needs the other
                self._alone(op)
            elif self._unset.isdisjoint((*low.args, *high.args)):
                self._together(low, high)
            else:
                self._delayed[op.results[0]] = op

    def _catch_up(self, *needed: Operand) -> None:
        """Run the delayed operations that these depend on, each by itself."""
        stack, due = list(needed), set()
        while stack:
            op = self._delayed.get(stack.pop())
            if op and op not in due:
                due.add(op)
                stack += op.args
        for op in [op for op in self._delayed.values() if op in due] if due else ():
            for member in self._pairs[op]:
                del self._pairs[member]
            del self._delayed[op.results[0]]
            self._unset.remove(op.results[0])
            self.b.body.append(op)

    def _alone(self, op: Op) -> None:
        self._catch_up(*op.args)
        self._unset.difference_update(op.results)
        self.b.body.append(op)

    def _together(self, low: Op, high: Op) -> None:
        b, dtype = self.b, low.results[0].dtype
        word_type = U32 if dtype.itemsize == 2 else U16
        args = [*low.args, *high.args]
        if low.name != "astype":
            halves = zip(low.args, high.args, strict=True)
            args = [self._words.get(pair) or b("pack", *pair, to=word_type) for pair in halves]
        word = b("packed", *args, to=word_type, name=low.name, dtype=dtype)
        self._words[low.results[0], high.results[0]] = word
        for name, op in (("low_half", low), ("high_half", high)):
            b.body.append(Op(name, (word,), op.results, b.span, {}))
            self._delayed.pop(op.results[0], None)
            self._unset.remove(op.results[0])
