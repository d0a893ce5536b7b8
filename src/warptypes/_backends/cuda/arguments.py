"""How arguments become a kernel's C parameters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ..._ir.layouts import View as View

Part = Literal["value", "pointer", "size", "extent", "stride"]


class Slot(NamedTuple):
    """One C parameter, taken from the program's parameter number `param`."""

    param: int
    part: Part
    axis: int = 0
    wide: bool = False  # a size, extent or stride is an i64, not an i32


def pack(slots: Sequence[Slot], args: Sequence[Any]) -> list[np.generic]:
    """The C arguments, from a View or a scalar a parameter.

    Each is a NumPy scalar of its parameter's exact size, as CuPy checks nothing.
    """
    packed: list[np.generic] = []
    for param, part, axis, wide in slots:
        arg, integer = args[param], np.int64 if wide else np.int32
        if part == "value":
            packed.append(arg)
        elif part == "pointer":
            packed.append(np.uint64(arg.pointer))
        elif part == "size":
            packed.append(integer(math.prod(arg.shape)))
        else:
            packed.append(integer(arg.shape[axis] if part == "extent" else arg.stride(axis)))
    return packed
