"""Allocating, and resizing the caller's bytearray, so that a failure changes nothing."""

from __future__ import annotations

import sys
from typing import SupportsIndex

import numpy as np

from warptypes.wire._arguments import as_count, brief, require_bytearray
from warptypes.wire._error import WireError

_ZEROS = memoryview(bytes(1 << 16))


def fit(out: bytearray, length: SupportsIndex) -> bytearray:
    """Pad `out` with zeros, or cut it, to `length` bytes. Keeps the prefix and returns `out`."""
    require_bytearray(out, "fit")
    resize(out, as_count(length, "length", "fit"), "fit")
    return out


def resize(out: bytearray, length: int, field: str) -> None:
    """`fit`, for arguments that are already checked."""
    require_room(out, length, field)
    before = len(out)
    try:
        with allocating(length, field):
            # In pieces, because one block of zeros would be a second buffer of the full size.
            while len(out) < length:
                out += _ZEROS[: length - len(out)]
        del out[length:]
    except BufferError:
        raise WireError(
            f"{field}: `out` cannot go from {before} to {length} bytes while a view of it exists",
            "release or copy each memoryview and array made from `out`, or pass another bytearray",
        ) from None
    except BaseException:
        del out[before:]
        raise


def require_room(out: bytearray, length: int, field: str) -> None:
    """Refuse a hopeless length at once, where growing to it would first fill all memory."""
    if length > len(out):
        with allocating(length, field):
            np.empty(length - len(out), np.uint8)  # never touched, so it costs no pages


class allocating:
    """Reports a lack of memory for `size` bytes as a WireError.

    A class, because with `contextmanager` the error would point at a line of contextlib.
    """

    def __init__(self, size: int, field: str) -> None:
        self._size = size
        self._field = field

    def __enter__(self) -> None:
        if self._size > sys.maxsize:
            raise self._error()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, MemoryError):
            raise self._error() from error

    def _error(self) -> WireError:
        return WireError(
            f"{self._field}: cannot allocate {brief(self._size)} bytes",
            "check the size, or handle the data in smaller pieces",
        )
