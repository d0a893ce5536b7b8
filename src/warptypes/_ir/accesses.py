"""What an operation does to memory, in one form for every kind of access."""

from __future__ import annotations

from dataclasses import dataclass

from .nodes import Array, Op, Operand
from .operations import OPS

MATRIX_ROW = 8  # the elements in a row of a `load_matrix` matrix, and its number of rows


@dataclass(frozen=True, slots=True)
class Access:
    """`length` neighbours in the last dimension, from `index` on."""

    array: Array
    index: tuple[Operand, ...]
    length: int
    reads: bool
    writes: bool
    guard: Operand | None = None  # where this is false, the index means nothing
    lanes: int | None = None  # only the lanes below this one give an index
    alignment: int = 0  # the bytes that its address must be a multiple of


def accesses_of(op: Op) -> list[Access]:
    row = OPS[op.name]
    if not (row.reads or row.writes):
        return []
    array = op.array
    index, rest = op.args[: array.rank], op.args[array.rank :]
    if op.name == "copy_async":
        length = op.attrs["count"]
        size = length * array.dtype.itemsize
        return [
            Access(op.attrs["source"], rest[:-1], length, True, False, rest[-1], alignment=size),
            Access(array, index, length, False, True, alignment=size),
        ]
    if op.name == "load_matrix":
        rows = MATRIX_ROW * len(op.results) // 2
        return [Access(array, index, MATRIX_ROW, True, False, lanes=rows, alignment=16)]
    length = 1 if row.atomic else len(rest or op.results)
    return [Access(array, index, length, row.reads, row.writes)]
