"""Arrays as a launch sees them, whichever library made them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backends.cuda.arguments import View
from .._core.cupy import is_cupy_array
from .._core.errors import LaunchError
from .._core.scalars import ALL_NAMES, DType, canonical
from . import driver, tensors
from .markers import Like, Output
from .markers import is_array as is_array
from .memory import COPY, READ_ONLY, Exported, array_over, dense_strides
from .overlap import overlap, overlaps_itself
from .protocols import from_cuda_interface, from_dlpack
from .streams import ChosenStream


class ArrayArg(NamedTuple):
    name: str
    data: Any  # a NumPy or CuPy array over the caller's memory; None for `wt.like`
    dtype: DType
    view: View
    device: int | None  # None on the host
    unwritable: str = ""  # why a kernel cannot write to it, as a clause after "which"
    output: bool = False  # marked by `wt.output`
    given: tuple[Any, ...] = ()  # the caller's own objects; several if one view was passed twice
    streams: tuple[int | None, ...] = ()  # of those that are not CuPy's; None where unknown


def adopt(value: Any, name: str, stream: ChosenStream | None = None) -> ArrayArg:
    """Copies nothing. `name` is the parameter's, for errors; `stream` is the launch's."""
    if isinstance(value, np.ndarray):
        if type(value) is not np.ndarray and hasattr(value, "mask"):
            raise LaunchError(
                f"`{name}` is a masked array, whose mask a kernel cannot see",
                f"pass `{name}.filled(0)`",
            )
        data = np.asarray(value)
        view = View(data.__array_interface__["data"][0], data.shape, data.strides, data.itemsize)
        unwritable = "" if data.flags.writeable else READ_ONLY
        return ArrayArg(name, data, _checked(name, data.dtype, view), view, None, unwritable)
    if isinstance(value, Output):
        return adopt(value.array, name, stream)._replace(output=True)
    if isinstance(value, Like):
        itemsize = value.dtype.itemsize
        view = View(0, value.shape, dense_strides(value.shape, itemsize), itemsize)
        return ArrayArg(name, None, _checked(name, value.dtype, view), view, None, given=(value,))
    if is_cupy_array(value):
        view = View(value.data.ptr, value.shape, value.strides, value.dtype.itemsize)
        dtype = _checked(name, value.dtype, view, on_gpu=True)
        return ArrayArg(name, value, dtype, view, value.data.device_id, given=(value,))
    exported = _exported(value, name, stream)
    view, device = exported.view, exported.device
    dtype = _checked(name, exported.dtype, view, on_gpu=device is not None)
    if device is not None:
        driver.require_gpu()
    streams = () if device is None else (exported.stream,)
    data = array_over(exported)
    return ArrayArg(name, data, dtype, view, device, exported.unwritable, False, (value,), streams)


def _exported(value: Any, name: str, stream: ChosenStream | None) -> Exported:
    if tensors.is_tensor(value):
        return tensors.from_tensor(value, name)
    if not is_array(value):
        raise LaunchError(
            f"`{name}` must be an array, but is a {type(value).__name__}",
            "pass a NumPy array to run on the simulator, or a CuPy array or torch tensor to run "
            "on the GPU",
        )
    if hasattr(value, "__dlpack_device__"):
        return from_dlpack(value, name, stream)
    return from_cuda_interface(value, name)


def _checked(name: str, given: DType, view: View, on_gpu: bool = False) -> DType:
    dtype = canonical(given)
    if dtype is None:
        raise LaunchError(
            f"`{name}` has dtype {given}, which kernels do not have",
            f"convert it to one of {ALL_NAMES}",
        )
    if on_gpu and (
        not given.isnative or any(n % view.itemsize for n in (view.pointer, *view.strides))
    ):
        raise LaunchError(
            f"`{name}` is byte-swapped, or its elements are not aligned", "pass a copy of it"
        )
    return dtype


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
                "put all the arrays in one place, with `t.to(device)`"
                if any(map(tensors.is_tensor, (*arrays[0].given, *other.given)))
                else "put all the arrays in one place, with `cupy.asarray(a)` or `a.get()`",
            )
    return arrays[0].device if arrays else None


def check_written(written: ArrayArg, arrays: Sequence[ArrayArg]) -> None:
    """A written array must be writable, and have its memory to itself."""
    name = written.name
    if written.data is None:
        return
    if written.unwritable:
        raise LaunchError(
            f"the kernel writes to `{name}`, which {written.unwritable}",
            "pass an array that it can write to in place"
            if written.given or written.unwritable == COPY
            else f"pass `{name}.copy()`",
        )
    if overlaps_itself(written.view):
        method = "contiguous" if any(map(tensors.is_tensor, written.given)) else "copy"
        raise LaunchError(
            f"the kernel writes to `{name}`, whose elements share memory, as in a broadcast array",
            f"pass `{name}.{method}()`",
        )
    arrays = [array for array in arrays if array.data is not None]
    if all(array.device is None and array.data.flags.owndata for array in arrays):
        return
    for other in arrays:
        if other is not written and overlap(written.view, other.view):
            raise LaunchError(
                f"the kernel writes to `{name}`, which overlaps `{other.name}`",
                "pass a copy of one of them, or the very same view for both",
            )


def tensors_to_write(written: Sequence[ArrayArg]) -> list[Any]:
    """The torch tensors among them. Writing one behind autograd's back is refused."""
    found = []
    for array in written:
        for tensor in filter(tensors.is_tensor, array.given):
            if tensors.autograd_records(tensor):
                raise LaunchError(
                    f"the kernel writes to `{array.name}`, which requires a gradient, and autograd "
                    "cannot record a kernel",
                    "launch under `torch.no_grad()`, or inside a `torch.library.custom_op` or a "
                    "`torch.autograd.Function` that has a backward pass",
                )
            found.append(tensor)
    return found
