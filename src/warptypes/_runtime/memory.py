"""Another library's array, as its address and layout, and NumPy or CuPy arrays over that."""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from .._backends.cuda.arguments import View
from .._core.scalars import DType
from .overlap import bounds

READ_ONLY = "is read-only"
COPY = "its library could only hand over as a copy"


class Exported(NamedTuple):
    view: View
    dtype: DType
    device: int | None  # None on the host
    keeper: Any  # keeps the memory alive
    unwritable: str = ""  # why a kernel cannot write to it, as a clause after "which"
    stream: int | None = None  # where its library queues work on it, if it says


def dense_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def array_over(exported: Exported) -> Any:
    """A NumPy or CuPy array on the same memory."""
    view, dtype, device = exported.view, exported.dtype, exported.device
    if device is None:
        if 0 in view.shape:  # its pointer may be null, which NumPy refuses
            return np.empty(view.shape, dtype)
        interface = {
            "data": (view.pointer, bool(exported.unwritable)),
            "shape": view.shape,
            "strides": view.strides,
            "typestr": f"|V{view.itemsize}",  # the interface has no name for bf16 or fp8
            "version": 3,
        }
        holder = SimpleNamespace(__array_interface__=interface, keeper=exported.keeper)
        return np.asarray(holder).view(dtype)
    import cupy

    low, high = (view.pointer, view.pointer) if 0 in view.shape else bounds(view)
    memory = cupy.cuda.UnownedMemory(low, high - low, exported.keeper, device)
    start = cupy.cuda.MemoryPointer(memory, view.pointer - low)
    return cupy.ndarray(view.shape, dtype, start, view.strides)
