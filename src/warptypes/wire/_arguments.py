"""Checks on what callers pass. `field` is the name that an error gives the data."""

from __future__ import annotations

import operator
import reprlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from warptypes._core.scalars import DType, canonical, is_narrow_float
from warptypes.wire._error import WireError

Bytes: TypeAlias = bytes | bytearray | memoryview | NDArray[Any]

_DLPACK_HOSTS = (1, 3, 11)  # plain memory, and that pinned by CUDA and by ROCm


def brief(value: object) -> str:
    """A value for a message, however large it is."""
    if isinstance(value, int) and value.bit_length() > 128:
        return f"about {'-' if value < 0 else ''}2**{value.bit_length() - 1}"
    return reprlib.repr(value)


def as_integer(value: Any) -> int | None:
    """An integer or bool of any library as an int; None for anything else, 1.0 included."""
    if isinstance(value, np.bool_):
        return int(value)
    try:
        return None if np.ma.is_masked(value) else operator.index(value)
    except TypeError:
        return None


def as_count(value: object, name: str, field: str) -> int:
    """A size or extent."""
    count = None if isinstance(value, bool | np.bool_) else as_integer(value)
    if count is None:
        raise WireError(f"{field}: {name} is {brief(value)}, not an integer", "pass an int")
    if count < 0:
        raise WireError(f"{field}: {name} is negative ({brief(count)})", "pass 0 or more")
    return count


def as_dtype(dtype: Any) -> DType | None:
    """What NumPy makes of a dtype; None if nothing, or if it would have to guess a width."""
    if any(dtype is vague for vague in (None, int, float)):
        return None
    if isinstance(dtype, type) and issubclass(dtype, np.generic) and dtype is not np.complex128:
        return canonical(dtype)  # NumPy 2.0 would guess a width for the abstract np.integer
    try:
        result: DType = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        return None
    return result


def as_array(source: Any, field: str) -> NDArray[Any] | None:
    """A view of anything that knows its own element type; None for the rest, such as lists."""
    require_plain_host_data(source, field)
    if hasattr(source, "__array__") or hasattr(source, "__array_interface__"):
        try:
            return np.asarray(source)
        except (TypeError, RuntimeError) as error:
            raise WireError(
                f"{field}: NumPy cannot read this {type(source).__name__} ({error})",
                "pass a NumPy array; from a bfloat16 tensor, make one by "
                "`t.detach().view(torch.int16).numpy().view(wt.bf16)`",
            ) from error
    try:
        return np.asarray(memoryview(source))
    except (TypeError, ValueError):
        return None


def viewing(data: Any, field: str) -> memoryview:
    """A view of a bytes-like object, for a `with` to release.

    Left in a traceback, a view would keep the caller's handler from resizing the bytearray.
    For the same reason, hold no slice or array of it while raising.
    """
    require_plain_host_data(data, field)
    if isinstance(data, np.ndarray) and data.dtype.hasobject:
        raise WireError(
            f"{field}: an object array holds pointers, not data", "convert it with `.astype(T)`"
        )
    if isinstance(data, np.ndarray | np.generic) and is_narrow_float(data.dtype):
        data = data.view(f"u{data.itemsize}")  # the buffer protocol has no bf16 or fp8
    try:
        return memoryview(data)
    except (TypeError, ValueError) as error:
        raise WireError(
            f"{field}: cannot use this {type(data).__name__} as bytes ({error})",
            "pass bytes, a bytearray, a memoryview or a NumPy array of numbers",
        ) from None


def contiguous(view: memoryview) -> memoryview | bytes:
    """The bytes of a view in C order, copied only if it has gaps."""
    return view if view.c_contiguous else view.tobytes()


def require_length(found: int, expected: int, content: str, field: str) -> None:
    """Refuse trailing or missing bytes."""
    if found == expected:
        return
    cause = f"{field}: expected exactly {brief(expected)} bytes for {content}, got {found}"
    if found < expected:
        raise WireError(
            f"{cause} ({brief(expected - found)} missing)",
            "pass all of the bytes, and check the size that was stated",
        )
    raise WireError(
        f"{cause} ({found - expected} trailing)",
        "slice the trailing bytes off, or check the size that was stated",
    )


def require_bytearray(out: object, field: str) -> None:
    """Refuse an `out` that cannot be resized."""
    if not isinstance(out, bytearray):
        raise WireError(
            f"{field}: `out` must be a bytearray, not {type(out).__name__}",
            "pass a bytearray, which is resized as needed",
        )


def require_plain_host_data(source: Any, field: str) -> None:
    """Refuse arrays whose memory is out of reach, or is not the whole of their value."""
    if isinstance(source, np.ma.MaskedArray):
        raise WireError(
            f"{field}: a masked array would lose its mask",
            "pass `array.filled(value)`, or handle `array.data` and `array.mask` separately",
        )
    if _is_on_gpu(source):
        raise WireError(
            f"{field}: this array is on a GPU, and wire works on host memory",
            "copy it to the host first: `array.get()` in CuPy, `tensor.cpu()` in PyTorch",
        )


def _is_on_gpu(source: Any) -> bool:
    if hasattr(source, "__dlpack_device__") and not isinstance(source, type):
        return source.__dlpack_device__()[0] not in _DLPACK_HOSTS
    return hasattr(source, "__cuda_array_interface__")
