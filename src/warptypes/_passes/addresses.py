"""Turns the indices of each access into one offset, in elements, for the arrays' layouts.

Afterwards an access starts with its offset, whatever the array's rank. A vector's is followed by
whether its address is aligned, and a `copy_async` has (offset, source offset, where).
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from .._core.scalars import I32, I64, DType, i64, unsigned
from .._ir.accesses import Access, accesses_of
from .._ir.builder import constant
from .._ir.layouts import VECTOR_BYTES, Layout
from .._ir.nodes import Array, Const, Op, Operand, Program, Space, Var, ops_in
from .._ir.operations import OPS
from .._ir.rewriter import Rewriter
from .displacements import MAX_DISPLACEMENT, Displacements
from .emulate import split_copy
from .negative_factors import with_negative_factors


def to_offsets(program: Program, layouts: Mapping[Array, Layout]) -> Program:
    return _Addressing(program, layouts).run()


class _Addressing(Rewriter):
    def __init__(self, program: Program, layouts: Mapping[Array, Layout]) -> None:
        super().__init__(program)
        self._layouts = layouts
        self._displacements = Displacements(self.b)
        self._written = {op.array for op in ops_in(program.body) if OPS[op.name].writes}
        self._negative_factors = with_negative_factors(program)

    def _layout(self, array: Array) -> Layout:
        if array.space is Space.GLOBAL:
            return self._layouts[array]
        row_bytes = array.shape[-1] * array.dtype.itemsize if array.rank > 1 else 0
        return Layout(row_alignment=math.gcd(VECTOR_BYTES, row_bytes))

    def op(self, op: Op) -> None:
        op = self.with_new_operands(op)
        accesses = accesses_of(op)
        if not accesses:
            self._displacements.note(op)
            self.b.body.append(op)
        elif op.name == "copy_async":
            self._copy(op, *accesses)
        elif op.name.endswith("_vector"):
            self._vector(op, *accesses)
        else:
            (access,) = accesses
            args = self._offset(access), *op.args[access.array.rank :]
            self.b.body.append(replace(op, args=args))

    def _offset_type(self, array: Array) -> DType:
        return I64 if self._layout(array).needs_64bit_offsets else I32

    def _strides(self, array: Array) -> list[Operand]:
        b, dense, dtype = self.b, self._layout(array).dense, self._offset_type(array)
        strides: list[Operand] = []
        for axis in range(array.rank):
            if axis == array.rank - 1 and dense:
                strides.append(constant(1, dtype))
            elif array.space is Space.GLOBAL:
                strides.append(b("stride", to=dtype, array=array, axis=axis))
            else:
                strides.append(constant(math.prod(array.shape[axis + 1 :])))
        return strides

    def _offset(self, access: Access, last: Operand | None = None) -> Operand:
        """Of the access's first element, or of the one at `last` in its row."""
        array, index = access.array, access.index
        # Loads alone may be reordered at will.
        is_at_risk = array in self._written and not self._negative_factors.isdisjoint(index)
        offset_of = self._zero_extended_offset if is_at_risk else self._signed_offset
        return offset_of(array, index if last is None else (*index[:-1], last))

    def _zero_extended_offset(self, array: Array, index: Sequence[Operand]) -> Operand:
        """The same offset, as no index in bounds is negative. See negative_factors.py for why."""
        b, terms = self.b, list[Operand]()
        for i, stride in zip(index, self._strides(array), strict=True):
            wide = b.cast(b.cast(i, unsigned(i.dtype)), I64)
            terms.append(b("and", wide, 2**63 - 1) if i.dtype.itemsize == 8 else wide)
            terms.append(
                Const(i64(stride.value.item())) if type(stride) is Const else b.cast(stride, I64)
            )
        return b("offset", *terms)

    def _signed_offset(self, array: Array, index: Sequence[Operand]) -> Operand:
        b, dense, dtype = self.b, self._layout(array).dense, self._offset_type(array)
        index, strides, displacement = list(index), self._strides(array), 0
        for axis, (i, stride) in enumerate(zip(index, strides, strict=True)):
            if isinstance(i, Var) and isinstance(stride, Const):
                part = self._displacements.constant_in(i) * stride.value.item()
                if 0 < part <= MAX_DISPLACEMENT - displacement:
                    index[axis], displacement = self._displacements.rest_of(i), displacement + part
        offset = index[0] if array.rank == 1 and dense else None
        if offset is None:
            terms = [(b.cast(i, dtype), stride) for i, stride in zip(index, strides, strict=True)]
            offset = b("offset", *chain(*terms), to=dtype)
        return b("offset", b.cast(offset, I64), 1, displacement, 1) if displacement else offset

    def _vector(self, op: Op, access: Access) -> None:
        b, array, layout = self.b, access.array, self._layout(access.array)
        values, size = op.args[array.rank :], array.dtype.itemsize
        piece = math.gcd(VECTOR_BYTES, access.length * size)
        # A local array stays in registers only if nothing takes its address.
        if piece == size or not layout.dense or array.space is Space.LOCAL:
            return self._element_by_element(op, access)
        offset = self._offset(access)
        # With aligned rows the test needs only the last index, so the compiler can often settle it.
        place = access.index[-1] if layout.aligned and layout.row_alignment >= piece else offset
        if layout.aligned:
            past = b("and", place, piece // size - 1)
        else:
            address = b("multiply", b.cast(offset, I32), size)
            past = b("and", b("add", b("address_bits", array=array), address), piece - 1)
        b.body.append(replace(op, args=(offset, b("eq", past, 0), *values)))

    def _element_by_element(self, op: Op, access: Access) -> None:
        b, array = self.b, access.array
        first = b.cast(access.index[-1], self._offset_type(array))
        for k in range(access.length):
            offset = self._offset(access, b("offset", first, 1, k, 1) if k else first)
            args = offset, *op.args[array.rank + k : array.rank + k + 1]
            name = op.name.removesuffix("_vector")
            b.body.append(replace(op, name=name, args=args, results=op.results[k : k + 1]))

    def _copy(self, op: Op, source: Access, destination: Access) -> None:
        b, layout, last = self.b, self._layout(source.array), source.index[-1]
        if not (layout.dense and layout.aligned and layout.row_alignment >= source.alignment):
            return self.body(split_copy(op, asynchronous=False))
        guard = source.guard
        assert guard
        if not isinstance(guard, Const):  # an address that is not read must still be aligned
            low_bits = b("and", last, source.length - 1)
            last = b("subtract", last, b("where", guard, constant(0, last.dtype), low_bits))
        offsets = self._offset(destination), self._offset(source, last)
        b.body.append(replace(op, args=(*offsets, guard)))
