"""Single scalars to and from bytes."""

from __future__ import annotations

from typing import Any, Generic, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from warptypes._core import scalars
from warptypes._core.scalars import (
    ALL_NAMES,
    BOOL,
    F8E4M3,
    U8,
    U32,
    Scalar,
    canonical,
    float_info,
    is_float,
    limits,
    name_of,
)
from warptypes.wire._arguments import (
    Bytes,
    as_dtype,
    as_integer,
    brief,
    require_length,
    require_plain_host_data,
    viewing,
)
from warptypes.wire._error import WireError

T = TypeVar("T", bound=Scalar)
Out = TypeVar("Out", bound=bytearray | memoryview | NDArray[Any])

_OTHER_COLUMNS = {U8: ("bool",), U32: ("symbol",)}


class ScalarCodec(Generic[T]):
    """Reads and writes single values of one scalar type. `wire.scalar(T)` gives one."""

    __module__ = "warptypes.wire"

    def __init__(self, dtype: type[T] | np.dtype[T] | str) -> None:
        known = canonical(as_dtype(dtype))
        if known is None:
            raise WireError(f"scalar: {brief(dtype)} is no scalar type", f"use one of {ALL_NAMES}")
        self._dtype = known
        self._stored = known.newbyteorder("<")
        self._field = f"scalar({name_of(known)})"

    @property
    def byte_width(self) -> int:
        """The number of bytes in one value."""
        return self._dtype.itemsize

    @property
    def columns(self) -> tuple[str, ...]:
        """The logical kinds of column that this type can hold, its own first."""
        own = "bool" if self._dtype == BOOL else name_of(self._dtype)
        return (own, *_OTHER_COLUMNS.get(self._dtype, ()))

    def to_bytes(self, value: Scalar | float) -> bytes:
        """The bytes of `value`.

        A value of this type keeps every bit. Any other number must fit, though floats may round.
        """
        return np.asarray(self._convert(value)).astype(self._stored).tobytes()

    def write(self, value: Scalar | float, out: Out) -> Out:
        """Overwrite `out`, a writable buffer of exactly `byte_width` bytes, and return it."""
        encoded = self.to_bytes(value)
        with viewing(out, self._field) as view:
            if view.readonly or not view.c_contiguous:
                raise WireError(
                    f"{self._field}: `out` is {'read-only' if view.readonly else 'strided'}",
                    "pass a bytearray, or a contiguous memoryview of one",
                )
            if view.nbytes != len(encoded):
                raise WireError(
                    f"{self._field}: expected exactly {len(encoded)} bytes of `out`, "
                    f"got {view.nbytes}",
                    f"write into a part with `memoryview(out)[at : at + {len(encoded)}]`, "
                    "or append with `out += codec.to_bytes(value)`",
                )
            view.cast("B")[:] = encoded
        return out

    def from_bytes(self, data: Bytes) -> T:
        """The value in exactly `byte_width` bytes. For a bool, any nonzero byte is true."""
        with viewing(data, self._field) as view:
            require_length(view.nbytes, self.byte_width, "one value", self._field)
            # Always a NumPy scalar: a trip through Python's float would quiet a signalling NaN.
            value: T = np.frombuffer(view.tobytes(), self._stored)[0]
        return value

    def __repr__(self) -> str:
        return f"wire.{self._field}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ScalarCodec) and self._dtype == other._dtype

    def __hash__(self) -> int:
        return hash(self._dtype)

    def _convert(self, value: object) -> np.generic:
        require_plain_host_data(value, self._field)
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value[()]
        if isinstance(value, np.generic) and value.dtype == self._dtype:
            return value
        with np.errstate(invalid="ignore"):  # raised by a signalling NaN that changes width
            number: Any = value
            is_real = is_float(value.dtype) if isinstance(value, np.generic) else False
            number = float(number) if is_real or isinstance(value, float) else as_integer(value)
            converted = None if number is None else scalars.fit(number, self._dtype)
        if converted is None:
            raise WireError(f"{self._field}: {brief(value)} does not fit", self._what_fits())
        return converted

    def _what_fits(self) -> str:
        if self._dtype == BOOL:
            return "pass True or False"
        if is_float(self._dtype):
            largest = float(float_info(self._dtype).max)
            infinity = "" if self._dtype == F8E4M3 else ", an infinity"
            return f"pass a real number within ±{largest:g}{infinity} or NaN"
        return "pass an integer within {}..{}".format(*limits(self._dtype))


@overload
def scalar(dtype: type[T] | np.dtype[T]) -> ScalarCodec[T]: ...
@overload
def scalar(dtype: str) -> ScalarCodec[Any]: ...
def scalar(dtype: type[T] | np.dtype[T] | str) -> ScalarCodec[T]:
    """The codec for single values of a scalar type, such as `f32` or an array's `.dtype`."""
    return ScalarCodec(dtype)
