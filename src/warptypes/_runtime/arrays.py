"""Arrays as a launch sees them, whichever library made them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backends.cuda.arguments import View
from .._core.cupy import is_cupy_array
from .._core.errors import LaunchError
from .._core.geometry import MAX_COUNT
from .._core.scalars import ALL_NAMES, DType, canonical
from . import driver
from .markers import Like, Output
from .markers import is_array as is_array

_DLPACK_HOST = (1, 3, 11)  # plain memory, and memory pinned by CUDA or ROCm
_DLPACK_GPU = (2, 10, 13)  # CUDA, ROCm, managed


class ArrayArg(NamedTuple):
    name: str
    data: Any  # a NumPy or CuPy array over the caller's memory; None for `wt.like`
    dtype: DType
    view: View
    device: int | None  # None on the host
    foreign: Any = None  # the caller's own array, if it came to the GPU by DLPack
    read_only: bool = False
    output: bool = False  # marked by `wt.output`


def adopt(value: Any, name: str) -> ArrayArg:
    """Never copies. `name` is the parameter's, for errors."""
    if isinstance(value, Output):
        return adopt(value.array, name)._replace(output=True)
    if isinstance(value, Like):
        return _placeholder(value, name)
    foreign = None
    if not isinstance(value, np.ndarray) and not is_cupy_array(value):
        foreign, value = value, _from_dlpack(value, name)
    if isinstance(value, np.ndarray):
        if type(value) is not np.ndarray and hasattr(value, "mask"):
            raise LaunchError(
                f"`{name}` is a masked array, whose mask a kernel cannot see",
                f"pass `{name}.filled(0)`",
            )
        value = np.asarray(value)
        pointer, device, foreign = value.__array_interface__["data"][0], None, None
    else:
        pointer, device = value.data.ptr, value.data.device_id
    dtype = canonical(value.dtype)
    if dtype is None:
        raise LaunchError(
            f"`{name}` has dtype {value.dtype}, which kernels do not have",
            f"convert it to one of {ALL_NAMES}",
        )
    if max(math.prod(value.shape), *value.shape, 0) > MAX_COUNT:
        raise LaunchError(
            f"`{name}` has shape {value.shape}: 2**31 elements or more", "launch on slices of it"
        )
    view = View(pointer, value.shape, value.strides, dtype.itemsize)
    if device is not None and (
        not value.dtype.isnative or any(n % dtype.itemsize for n in (pointer, *view.strides))
    ):
        raise LaunchError(
            f"`{name}` is byte-swapped, or its elements are not aligned", "pass a plain copy of it"
        )
    read_only = device is None and not value.flags.writeable
    return ArrayArg(name, value, dtype, view, device, foreign, read_only)


def _placeholder(like: Like[Any], name: str) -> ArrayArg:
    shape, itemsize = like.shape, like.dtype.itemsize
    strides = tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return ArrayArg(name, None, like.dtype, View(0, shape, strides, itemsize), None)


def _from_dlpack(value: Any, name: str) -> Any:
    if not is_array(value):
        raise LaunchError(
            f"`{name}` must be an array, but is a {type(value).__name__}",
            "pass a NumPy array to run on the simulator, or a CuPy array or torch tensor to run "
            "on the GPU",
        )
    try:
        kind, number = value.__dlpack_device__()
        if kind in _DLPACK_HOST:
            return np.from_dlpack(value)
        if kind in _DLPACK_GPU:
            return driver.from_dlpack(value, number)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise LaunchError(f"`{name}` cannot be shared by DLPack: {error}") from error
    raise LaunchError(
        f"`{name}` is on a kind of device that is not CUDA, ROCm or the host",
        "move it to one of those",
    )


def device_of(arrays: Sequence[ArrayArg]) -> int | None:
    """The one place where all the arrays are: a GPU's number, or None for the host."""
    arrays = [array for array in arrays if array.data is not None]
    for other in arrays[1:]:
        if other.device != arrays[0].device:
            first, second = (
                "the host" if a.device is None else f"GPU {a.device}" for a in (arrays[0], other)
            )
            raise LaunchError(
                f"`{arrays[0].name}` is on {first}, but `{other.name}` is on {second}",
                "put all the arrays in one place, with `cupy.asarray(a)` or `a.get()`",
            )
    return arrays[0].device if arrays else None
