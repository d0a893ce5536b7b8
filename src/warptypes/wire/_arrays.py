"""Whole arrays: a head with the dtype and shape, then the elements."""

from __future__ import annotations

import math
import re
import struct
import sys
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from warptypes._core.scalars import ALL_NAMES, BOOL, TABLE, DType, name_of
from warptypes.wire._arguments import (
    Bytes,
    as_array,
    as_count,
    as_dtype,
    brief,
    contiguous,
    require_length,
    viewing,
)
from warptypes.wire._error import WireError
from warptypes.wire._memory import allocating

T = TypeVar("T", bound=np.generic)

_BY_CODE = {row.wire_byte: row.dtype for row in TABLE.values()} | {12: np.dtype(np.complex128)}
_CODES = {d: code for code, dtype in _BY_CODE.items() for d in (dtype, dtype.newbyteorder())}
_NAMES = f"{ALL_NAMES} complex128"
_MAX_RANK = 64  # NumPy's own limit
_NOT_A_BOOL = re.compile(rb"[^\x00\x01]")
_NOT_ENCODED = "pass the whole result of `encode`; for elements alone, use `decode_payload`"


def encode(array: NDArray[Any] | np.generic) -> bytes:
    """The dtype, shape and every bit of an array, whatever its strides or byte order.

    Bools are written as 0 or 1. A NumPy scalar is written as an array of rank 0.
    """
    source = as_array(array, "encode")
    if source is None:
        raise WireError(
            f"encode: expected an array, got {type(array).__name__}, which has no dtype",
            "choose one with `np.asarray(values, dtype=T)`",
        )
    code = _CODES.get(source.dtype)
    if code is None:
        raise WireError(
            f"encode: the format has no dtype {source.dtype}",
            f"convert with `.astype(T)` or `.view(T)` to one of {_NAMES}",
        )
    head = struct.pack(f"<BB{source.ndim}q", code, source.ndim, *source.shape)
    with allocating(len(head) + source.nbytes, "encode"):
        plain = source.astype(_BY_CODE[code].newbyteorder("<"), order="C", copy=False)
        payload = plain.ravel().view(np.uint8)
        if source.dtype == BOOL and payload.max(initial=0) > 1:
            payload = (payload != 0).view(np.uint8)
        return b"".join((head, payload.data))


def decode(data: Bytes) -> NDArray[Any]:
    """The array that `encode` wrote: a new, writable one in C order and the host's byte order.

    `data` must be exactly one well-formed array, and is checked before the result is allocated.
    """
    with viewing(data, "decode") as view, allocating(view.nbytes, "decode"):
        form = contiguous(view)
        dtype, shape = _read_head(form, view.nbytes)
        return _read_elements(dtype, shape, form, _head_size(len(shape)), view.nbytes, "decode")


@overload
def decode_payload(
    dtype: type[T] | np.dtype[T], shape: SupportsIndex | Iterable[SupportsIndex], data: Bytes
) -> NDArray[T]: ...
@overload
def decode_payload(
    dtype: DTypeLike, shape: SupportsIndex | Iterable[SupportsIndex], data: Bytes
) -> NDArray[Any]: ...
def decode_payload(dtype: Any, shape: Any, data: Bytes) -> NDArray[Any]:
    """`decode` for elements that have no head, with the same checks.

    `data` is little-endian, whatever byte order `dtype` has.
    """
    field = "decode_payload"
    given = as_dtype(dtype)
    code = None if given is None else _CODES.get(given)
    if code is None:
        raise WireError(f"{field}: the format has no dtype {brief(dtype)}", f"use one of {_NAMES}")
    extents = shape if np.iterable(shape) else (shape,)
    checked = tuple(as_count(n, f"extent {axis}", field) for axis, n in enumerate(extents))
    _require_rank(len(checked), field)
    with viewing(data, field) as view, allocating(view.nbytes, field):
        return _read_elements(_BY_CODE[code], checked, contiguous(view), 0, view.nbytes, field)


def unpack_mask(data: Bytes, count: SupportsIndex, *, field: str = "mask") -> NDArray[np.bool_]:
    """Exactly `count` bytes that a device wrote, as bools. Any nonzero byte is true."""
    count = as_count(count, "count", field)
    with viewing(data, field) as view, allocating(view.nbytes, field):
        require_length(view.nbytes, count, "the mask", field)
        return np.frombuffer(contiguous(view), np.uint8).astype(np.bool_)


def _head_size(rank: int) -> int:
    return 2 + 8 * rank


def _read_head(form: memoryview | bytes, length: int) -> tuple[DType, tuple[int, ...]]:
    if length < _head_size(0):
        raise WireError(
            f"decode: the head is missing: got {length} of its first 2 bytes", _NOT_ENCODED
        )
    code, rank = struct.unpack_from("<BB", form)
    if code >= len(_BY_CODE):
        raise WireError(
            f"decode: unknown dtype byte {code}; the format has 0 to {len(_BY_CODE) - 1}",
            _NOT_ENCODED,
        )
    _require_rank(rank, "decode")
    if length < _head_size(rank):
        raise WireError(
            f"decode: the head is cut: rank {rank} needs {_head_size(rank)} bytes, got {length}",
            _NOT_ENCODED,
        )
    shape = struct.unpack_from(f"<{rank}q", form, _head_size(0))
    if any(extent < 0 for extent in shape):
        raise WireError(f"decode: shape {shape} has a negative extent", _NOT_ENCODED)
    return _BY_CODE[code], shape


def _require_rank(rank: int, field: str) -> None:
    if rank > _MAX_RANK:
        raise WireError(
            f"{field}: rank {rank} is more than NumPy's {_MAX_RANK} dimensions",
            "check where the shape came from, or merge some dimensions",
        )


def _read_elements(
    dtype: DType, shape: tuple[int, ...], form: memoryview | bytes, start: int, end: int, field: str
) -> NDArray[Any]:
    content = f"{name_of(dtype)} of shape ({', '.join(map(brief, shape))})"
    # NumPy needs strides that fit even when another extent is zero.
    if math.prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
        raise WireError(
            f"{field}: {content} overflows the size of an array", "check where the shape came from"
        )
    require_length(end - start, math.prod(shape) * dtype.itemsize, content, field)
    if dtype == BOOL and np.frombuffer(form, np.uint8, offset=start).max(initial=0) > 1:
        bad = next(_NOT_A_BOOL.finditer(form, start))  # argmax would copy the data
        raise WireError(
            f"{field}: bool element {bad.start() - start} is the byte {ord(bad[0])}, not 0 or 1",
            "check the data and its dtype; read a mask from a device with `unpack_mask`",
        )
    return np.frombuffer(form, dtype.newbyteorder("<"), offset=start).reshape(shape).astype(dtype)
