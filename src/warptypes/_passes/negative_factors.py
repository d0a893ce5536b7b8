"""Finds the indices that the C++ compiler may see as a negative constant times a variable.

NVRTC 12.9 and nvcc 13.0 take such a factor to be positive when they widen a signed index, for
architectures before sm_100. They then conclude that `a[24 - 6 * k]` cannot be `a[12]`, and reorder
or drop accesses. An index that is widened as unsigned is compiled correctly.
"""

from __future__ import annotations

from collections import defaultdict
from enum import IntEnum

from .._core.scalars import BOOL, is_integer, unsigned
from .._ir.nodes import Array, Assign, Const, Op, Operand, Program, Statement, Var, reads, walk
from .._ir.operations import OPS, Kind

# With a negative operand, these make no factor of it.
_ADDITIVE = ("add", "subtract", "and", "where", "minimum", "maximum", "astype", "copy")


class _Holds(IntEnum):
    """What a value may turn out to be made of, once the C++ compiler has folded and unrolled."""

    NOTHING_NEGATIVE = 0
    NEGATIVE_TERM = 1
    NEGATIVE_FACTOR = 2


def with_negative_factors(program: Program) -> set[Operand]:
    return _Search(program).found()


class _Search:
    """An array holds what is stored to it, as the compiler may hand a stored value to a load."""

    def __init__(self, program: Program) -> None:
        self._statements = list(walk(program.body))
        self._holds: dict[Var | Array, _Holds] = {}
        self._readers: dict[Operand | Array, list[Statement]] = defaultdict(list)
        for statement in self._statements:
            for operand in reads(statement):
                self._readers[operand].append(statement)
            if isinstance(statement, Op) and statement.name in ("load", "load_vector"):
                self._readers[statement.array].append(statement)

    def found(self) -> set[Operand]:
        waiting = self._statements[::-1]
        while waiting:
            targets, holds = self._effect(waiting.pop())
            for target in targets:
                if target.dtype != BOOL and holds > self._of(target):
                    self._holds[target] = holds
                    waiting += self._readers[target]
        worst = _Holds.NEGATIVE_FACTOR
        return {v for v, holds in self._holds.items() if holds is worst and isinstance(v, Var)}

    def _of(self, value: Operand | Array) -> _Holds:
        if not isinstance(value, Const):
            return self._holds.get(value, _Holds.NOTHING_NEGATIVE)
        top_bit = value.value.view(unsigned(value.dtype)).item() >> 8 * value.dtype.itemsize - 1
        return _Holds.NEGATIVE_TERM if top_bit else _Holds.NOTHING_NEGATIVE

    def _effect(self, statement: Statement) -> tuple[tuple[Var | Array, ...], _Holds]:
        if isinstance(statement, Assign):  # a loop adds up a term into a multiple of it
            holds = self._of(statement.source)
            return (statement.target,), _Holds.NEGATIVE_FACTOR if holds else holds
        if isinstance(statement, Op):
            if statement.name in ("load", "load_vector"):
                return statement.results, self._of(statement.array)
            if statement.name in ("store", "store_vector"):
                stored = statement.args[statement.array.rank :]
                return (statement.array,), max(map(self._of, stored))
            if OPS[statement.name].kind is Kind.PURE:
                return statement.results, self._computed(statement)
        return (), _Holds.NOTHING_NEGATIVE

    def _computed(self, op: Op) -> _Holds:
        holds = max(map(self._of, op.args))
        if op.name in ("subtract", "negative", "invert", "abs") and is_integer(op.args[0].dtype):
            is_term = op.name == "subtract" and isinstance(op.args[1], Const)
            return max(holds, _Holds.NEGATIVE_TERM if is_term else _Holds.NEGATIVE_FACTOR)
        others = [arg for arg in op.args if not isinstance(arg, Const) or self._of(arg)]
        is_product = op.name not in _ADDITIVE and len(others) > 1
        return _Holds.NEGATIVE_FACTOR if holds and is_product else holds
