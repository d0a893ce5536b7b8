"""Copies of a launch's arrays, for runs that must leave the caller's as they are."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.cupy import is_cupy_array
from .._runtime.arrays import ArrayArg
from .._runtime.overlap import bounds
from .._runtime.parameters import Binding

_ALIGNMENT = 256  # a copy starts at the same offset in a line of this many bytes


def copied(binding: Binding, only: Container[int] | None = None) -> Binding:
    """The same launch on host copies, which keep the strides, byte order and alignment.

    Arguments that are one array stay one. `only` holds the places in `binding.args` to copy; the
    host's other arrays are shared. Arrays that overlap in part are parted, which matters only if
    one is written, and `Launch._variant` refuses that of the original.
    """
    args = [
        _copy(arg)
        if isinstance(arg, ArrayArg) and (only is None or place in only or arg.device is not None)
        else arg
        for place, arg in enumerate(binding.args)
    ]
    return replace(binding, args=args, device=None)


def _copy(arg: ArrayArg) -> ArrayArg:
    view = arg.view
    if is_cupy_array(arg.data):
        arg.data.device.synchronize()  # any library's stream may still be writing it
    if 0 in view.shape:
        copy: Any = np.zeros(view.shape, arg.data.dtype)
    else:
        low, high = bounds(view)
        memory = np.zeros(high - low + _ALIGNMENT, np.uint8)  # its pages cost nothing until used
        start = (low - memory.ctypes.data) % _ALIGNMENT + view.pointer - low
        copy = np.ndarray(view.shape, arg.data.dtype, memory, start, view.strides)
        # A broadcast axis is copied once.
        once = (*(slice(None) if stride else slice(1) for stride in view.strides), ...)
        copy[once] = arg.data[once].get() if is_cupy_array(arg.data) else arg.data[once]
    view = view._replace(pointer=copy.ctypes.data)
    return arg._replace(data=copy, view=view, device=None, given=(), streams=())
