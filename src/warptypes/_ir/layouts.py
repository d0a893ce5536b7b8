"""What emitted code may assume of an array argument."""

from __future__ import annotations

import math
from typing import NamedTuple

VECTOR_BYTES = 16  # the widest access


class View(NamedTuple):
    """Where an array's elements are. Strides count bytes."""

    pointer: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int

    def stride(self, axis: int) -> int:
        """In elements. An axis with one element has the stride that suits any layout."""
        if self.shape[axis] <= 1:
            return int(axis == len(self.shape) - 1)
        return self.strides[axis] // self.itemsize


class Layout(NamedTuple):
    """Each layout gets code of its own."""

    dense: bool = True  # neighbours in the last dimension are neighbours in memory
    aligned: bool = True  # it starts at a multiple of 16 bytes
    row_alignment: int = VECTOR_BYTES  # the bytes between any two rows are a multiple of this
    needs_64bit_offsets: bool = False  # offsets, in elements, do not fit an i32

    @classmethod
    def of(cls, view: View, vectors: bool = True) -> Layout:
        """Alignment matters only to an array that is accessed in `vectors`."""
        strides = [view.stride(axis) for axis in range(len(view.shape))]
        dense = strides[-1:] in ([], [1])
        reach = sum(abs(stride) * n for n, stride in zip(view.shape, strides, strict=True))
        if min(strides, default=0) < 0:
            reach *= 2  # room to split a constant off the most negative offset
        # An index may pass 2**31 where the stride is 0.
        layout = cls(dense, needs_64bit_offsets=max((reach, *view.shape)) >= 2**31)
        if not (vectors and dense):
            return layout
        rows = math.gcd(VECTOR_BYTES, *(stride * view.itemsize for stride in strides[:-1]))
        return layout._replace(aligned=view.pointer % VECTOR_BYTES == 0, row_alignment=rows)
