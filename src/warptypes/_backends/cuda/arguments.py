"""How arrays reach a kernel: what its code may assume of them, and its C parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np


class View(NamedTuple):
    """Where an array's elements are. Strides count bytes."""

    pointer: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int


class Layout(NamedTuple):
    """What emitted code assumes of an array. Each other layout gets code of its own."""

    dense: bool = True  # neighbours in the last dimension are neighbours in memory
    aligned: bool = True  # it starts at a multiple of 16 bytes
    needs_64bit_offsets: bool = False  # offsets, in elements, do not fit an i32

    @classmethod
    def of(cls, view: View) -> Layout:
        pointer, shape, strides, itemsize = view
        dense = not shape or shape[-1] <= 1 or strides[-1] == itemsize
        reach = sum(abs(stride) * max(n - 1, 1) for n, stride in zip(shape, strides, strict=True))
        return cls(dense, pointer % 16 == 0, reach // itemsize >= 2**31)


Part = Literal["value", "pointer", "extent", "stride", "64-bit stride"]


class Slot(NamedTuple):
    """One C parameter, taken from the program's parameter number `param`."""

    param: int
    part: Part
    axis: int = 0


def pack(slots: Sequence[Slot], args: Sequence[Any]) -> list[np.generic]:
    """The C arguments, from a View or a scalar a parameter.

    Each is a NumPy scalar of its parameter's exact size, as CuPy checks nothing.
    """
    packed: list[np.generic] = []
    for param, part, axis in slots:
        arg = args[param]
        if part == "value":
            packed.append(arg)
        elif part == "pointer":
            packed.append(np.uint64(arg.pointer))
        elif part == "extent":
            packed.append(np.int32(arg.shape[axis]))
        else:
            stride = arg.strides[axis] // arg.itemsize
            packed.append(np.int32(stride) if part == "stride" else np.int64(stride))
    return packed
