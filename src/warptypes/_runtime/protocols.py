"""Reads DLPack and `__cuda_array_interface__`.

NumPy's and CuPy's own readers would not do: CuPy's ignores that an array is read-only or a copy,
NumPy 2.0's makes every array read-only, and neither knows all of bf16 and fp8.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from contextlib import suppress
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np

from .._backends.cuda.arguments import View
from .._core.errors import LaunchError
from .._core.scalars import BF16, BOOL, F8E4M3, F8E5M2, DType
from . import driver
from .memory import COPY, READ_ONLY, Exported, dense_strides
from .streams import LEGACY_STREAM, ChosenStream

_HOST_KINDS = (1, 3, 11)  # ordinary memory, and memory pinned by CUDA or ROCm
_ROCM = 10
_GPU_KINDS = (2, _ROCM, 13)  # CUDA, ROCm, managed
_READ_ONLY_FLAG, _COPIED_FLAG = 1, 2
_LETTERS = {0: "i", 1: "u", 2: "f", 5: "c"}
_OTHER_TYPES = {(4, 16): BF16, (6, 8): BOOL, (10, 8): F8E4M3, (12, 8): F8E5M2}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_capsule_pointer: Callable[[object, bytes], int] = ctypes.PYFUNCTYPE(
    c_void_p, ctypes.py_object, ctypes.c_char_p
)(("PyCapsule_GetPointer", ctypes.pythonapi))


def from_dlpack(value: Any, name: str, stream: ChosenStream | None) -> Exported:
    """On a GPU, the library makes the launch's stream wait for its work on the array."""
    try:
        kind, number = value.__dlpack_device__()
        if kind in _HOST_KINDS:
            return _read(value, None, {})
        if kind in _GPU_KINDS:
            driver.require_gpu()
            with driver.on_device(number):
                handle = stream.handle if stream else driver.current_stream(number)
                default = 0 if kind == _ROCM else LEGACY_STREAM
                return _read(value, number, {"stream": handle or default})
    except (AttributeError, BufferError, RuntimeError, TypeError, ValueError) as error:
        raise LaunchError(f"`{name}` cannot be shared by DLPack: {error}") from error
    raise LaunchError(
        f"`{name}` is on a kind of device that is not CUDA, ROCm or the host",
        "move it to one of those",
    )


def _read(value: Any, device: int | None, options: dict[str, int]) -> Exported:
    unwritable = ""
    try:
        capsule = value.__dlpack__(max_version=(1, 1), copy=False, **options)
    except TypeError:  # a library from before DLPack 1.0
        capsule = value.__dlpack__(**options)
    except (BufferError, ValueError):
        capsule, unwritable = value.__dlpack__(max_version=(1, 1), **options), COPY
    try:
        managed = _Versioned.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
    except ValueError:
        tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
        flags = _READ_ONLY_FLAG if _says_read_only(value) else 0
    else:
        if managed.version[0] != 1:
            raise BufferError(f"it is in version {managed.version[0]} of the protocol")
        tensor, flags = managed.tensor, managed.flags
    if flags & (_READ_ONLY_FLAG | _COPIED_FLAG):
        unwritable = COPY if flags & _COPIED_FLAG else READ_ONLY
    dtype = _dtype(tensor)
    shape, size = tuple(tensor.shape[: tensor.ndim]), dtype.itemsize
    if tensor.strides:
        strides = tuple(stride * size for stride in tensor.strides[: tensor.ndim])
    else:
        strides = dense_strides(shape, size)
    view = View((tensor.data or 0) + tensor.byte_offset, shape, strides, size)
    # The capsule is left unconsumed, so its own destructor releases the memory.
    return Exported(view, dtype, device, capsule, unwritable)


def _says_read_only(value: Any) -> bool:
    """A capsule from before DLPack 1.0 has no flags, but JAX and others say it elsewhere."""
    for protocol in ("__cuda_array_interface__", "__array_interface__"):
        with suppress(AttributeError, RuntimeError, TypeError):
            return bool(getattr(value, protocol)["data"][1])
    try:
        return memoryview(value).readonly
    except TypeError:  # it has no other protocol
        return False
    except (BufferError, ValueError):  # it has one, but will not tell, as for JAX's bf16
        return True


def _dtype(tensor: _Tensor) -> DType:
    code, bits = tensor.code, tensor.bits
    if tensor.lanes == 1:
        if code in _LETTERS and bits % 8 == 0:
            return np.dtype(f"{_LETTERS[code]}{bits // 8}")
        if (code, bits) in _OTHER_TYPES:
            return _OTHER_TYPES[code, bits]
    raise BufferError(f"kernels have no element type with code {code} and {bits} bits")


def from_cuda_interface(value: Any, name: str) -> Exported:
    driver.require_gpu()
    try:
        interface = value.__cuda_array_interface__
        (pointer, read_only), dtype = interface["data"], np.dtype(interface["typestr"])
        shape = tuple(map(int, interface["shape"]))
        strides = tuple(interface.get("strides") or dense_strides(shape, dtype.itemsize))
        if len(strides) != len(shape) or min(shape, default=0) < 0:
            raise ValueError(f"it has shape {shape} and strides {strides}")
        view = View(int(pointer or 0), shape, strides, dtype.itemsize)
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise LaunchError(
            f"`__cuda_array_interface__` of `{name}` cannot be read: {error!r}"
        ) from error
    if interface.get("mask") is not None:
        raise LaunchError(
            f"`{name}` has a mask, which a kernel cannot see", "fill in its masked elements"
        )
    device = driver.device_holding(None if 0 in shape else view.pointer)
    if device is None:
        raise LaunchError(
            f"`__cuda_array_interface__` of `{name}` points to memory that no GPU has",
            "keep the array that it describes alive until the launch",
        )
    return Exported(
        view, dtype, device, value, READ_ONLY if read_only else "", interface.get("stream")
    )
