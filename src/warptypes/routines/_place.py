"""The host's side of every routine: taking arrays in, allocating beside them, and launching."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, Self, TypeAlias

import numpy as np

from .._core.cupy import is_cupy_array
from .._core.errors import LaunchError
from .._core.lanes import WIDTHS
from .._core.scalars import ALL_NAMES, DType, canonical, unsigned
from .._runtime import driver
from .._runtime.arrays import adopt, is_array
from .._runtime.kernel import Kernel
from .._runtime.launch import Launch
from .._runtime.ordering import ordered
from ._tiles import THREADS

Array: TypeAlias = Any  # NumPy's or CuPy's

# The kernels index with i32, so a launch takes this many. It is whole tiles, and changes no result.
PIECE = 2**30
# The selftest adds blocks to every grid, to show that they do no harm.
SURPLUS_BLOCKS = ContextVar("SURPLUS_BLOCKS", default=0)


class RoutineError(LaunchError, ValueError):
    """A routine was given arguments that it cannot work on."""

    __module__ = "warptypes.routines"


class Place:
    """Where a routine runs: the host, or the GPU of its first array, which it makes current."""

    def __init__(self, width: int | None) -> None:
        if width is not None and width not in WIDTHS:
            raise RoutineError(f"width={width!r} is no warp's width", "use 32 or 64")
        self._width = width
        self._module: Any = None
        self._device: int | None = None
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()

    def take(self, value: object, name: str) -> Array:
        """An argument as an array of this place."""
        array = self._as_array(value, name)
        if canonical(array.dtype) is None:
            raise RoutineError(
                f"`{name}` has dtype {array.dtype}, which kernels do not have",
                f"pass an array of one of {ALL_NAMES}",
            )
        device = None if isinstance(array, np.ndarray) else array.data.device_id
        if self._module is None:
            self._module, self._device = np if device is None else sys.modules["cupy"], device
            if device is not None:
                self._exits.enter_context(driver.on_device(device))
        elif device != self._device:
            raise RoutineError(
                f"`x` is on {_called(self._device)}, but `{name}` is on {_called(device)}",
                "put both in one place, with `cupy.asarray(a)` or `a.get()`",
            )
        return array

    def _as_array(self, value: Any, name: str) -> Array:
        if type(value) is np.ndarray or is_cupy_array(value):
            return value
        if isinstance(value, np.ndarray) and not hasattr(value, "mask"):
            return np.asarray(value)
        if is_array(value):
            adopted = adopt(value, name)
            if adopted.device is not None:
                stream = driver.current_stream(adopted.device)
                self._exits.enter_context(ordered([adopted], adopted.device, stream))
            return adopted.data
        try:
            return np.asarray(value)
        except (TypeError, ValueError) as error:
            raise RoutineError(
                f"`{name}` is no array: {error}", "pass a NumPy or CuPy array"
            ) from None

    def empty(self, shape: int | tuple[int, ...], dtype: DType) -> Array:
        if self._device is None:
            return np.empty(shape, dtype)
        return self._module.empty(shape, unsigned(dtype)).view(dtype)  # CuPy makes no fp8 arrays

    def zeros(self, shape: int | tuple[int, ...], dtype: DType) -> Array:
        return self._module.zeros(shape, unsigned(dtype)).view(dtype)

    def copy(self, array: Array, dtype: DType) -> Array:
        """The bits of a flat, dense array in memory of their own."""
        result = self.empty(array.size, dtype)
        if self._device is None:
            result[...] = array.view(dtype)
        elif array.size:
            result.data.copy_from_device_async(array.data, array.nbytes)
        return result

    def launch(self, kernel: Kernel[...], blocks: int) -> Launch[...]:
        chosen = kernel if self._width is None else kernel.using(width=self._width)
        return chosen[blocks + SURPLUS_BLOCKS.get(), THREADS]


def _called(device: int | None) -> str:
    return "the host" if device is None else f"GPU {device}"


def dtype_of(array: Array) -> DType:
    """In native byte order, as results are."""
    dtype: DType = array.dtype.newbyteorder("=")
    return dtype


def flat(array: Array) -> Array:
    """In C order. Where that takes a copy, it is of the bits: CuPy has no kernels for fp8."""
    if array.ndim == 1:
        return array
    return array.view(f"u{array.itemsize}").reshape(-1).view(array.dtype)


def pieces(size: int) -> Iterator[slice]:
    return (slice(start, min(start + PIECE, size)) for start in range(0, size, PIECE))
