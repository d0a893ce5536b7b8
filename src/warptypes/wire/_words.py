"""Buffers of 32-bit words, as a dispatch takes and returns them."""

from __future__ import annotations

import array
import itertools
import sys
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from warptypes._core.scalars import BOOL, U32, is_integer, limits, name_of
from warptypes.wire._arguments import (
    Bytes,
    as_array,
    as_count,
    as_integer,
    brief,
    contiguous,
    require_bytearray,
    require_length,
    viewing,
)
from warptypes.wire._error import WireError
from warptypes.wire._memory import allocating, require_room, resize

_WORD = U32.newbyteorder("<")
_, _MAX = limits(U32)
_CONVERT_FLOATS = "convert floats with `.astype(u32)`, or keep an f32's bits with `.view(u32)`"


def pack_u32(
    values: Iterable[SupportsIndex | np.bool_] | NDArray[Any],
    *,
    slots: SupportsIndex | None = None,
    min_words: SupportsIndex = 0,
    out: bytearray | None = None,
    field: str = "values",
) -> bytearray:
    """One word for each integer or bool in `values`, then zeros up to `min_words` words.

    `slots` is the exact number of values expected. The words replace the contents of `out`,
    which is resized and returned; without it the result is a new bytearray. `field` names the
    data in errors. After an error, `out` is as it was.
    """
    out = _destination(out, field)
    slots = None if slots is None else as_count(slots, "slots", field)
    min_words = as_count(min_words, "min_words", field)
    source = _gather(values, slots, field)
    if slots is not None and source.size != slots:
        raise _wrong_count(slots, str(source.size), field)
    length = _WORD.itemsize * max(source.size, min_words)
    require_room(out, length, field)  # first, as a broadcast array may be too long to scan
    _require_u32(source, field)
    if np.may_share_memory(source, np.frombuffer(out, np.uint8)):
        with allocating(source.nbytes, field):
            source = source.copy()
    resize(out, length, field)
    target = np.frombuffer(out, _WORD)
    if source.size:
        np.copyto(target[: source.size].reshape(source.shape), source, casting="unsafe")
    target[source.size :] = 0
    return out


def pack_repeated_u32(
    value: SupportsIndex | np.bool_,
    words: SupportsIndex,
    *,
    out: bytearray | None = None,
    field: str = "value",
) -> bytearray:
    """`words` words that all hold `value`. `out` and `field` are as for `pack_u32`."""
    out = _destination(out, field)
    word = _as_word(value, "the value", field)
    resize(out, _WORD.itemsize * as_count(words, "words", field), field)
    np.frombuffer(out, _WORD).fill(word)
    return out


def unpack_u32(data: Bytes, words: SupportsIndex, *, field: str = "data") -> NDArray[np.uint32]:
    """Exactly `words` words, as a new u32 array. `field` names the data in errors."""
    words = as_count(words, "words", field)
    with viewing(data, field) as view, allocating(view.nbytes, field):
        require_length(view.nbytes, _WORD.itemsize * words, f"{brief(words)} u32", field)
        return np.frombuffer(contiguous(view), _WORD).astype(np.uint32)


def _destination(out: bytearray | None, field: str) -> bytearray:
    if out is None:
        return bytearray()
    require_bytearray(out, field)
    return out


def _gather(values: Any, slots: int | None, field: str) -> NDArray[Any]:
    """`values` as an array: a view if it is one already."""
    if isinstance(values, bytearray):
        values = bytes(values)  # it may be `out`, which a view would keep from growing
    source = as_array(values, field)
    if source is not None and source.dtype != object:
        return source
    if isinstance(values, str | set | frozenset | dict) or not np.iterable(values):
        raise WireError(
            f"{field}: expected integers in order, got {type(values).__name__}",
            "pass a list, an array or an iterator; for one value, use `pack_repeated_u32`",
        )
    try:
        return _from_items(_list(values if source is None else source.flat, slots, field), field)
    except MemoryError:
        raise WireError(
            f"{field}: cannot allocate memory for so many values", "pack them in smaller pieces"
        ) from None


def _list(values: Iterable[Any], slots: int | None, field: str) -> list[Any]:
    if isinstance(values, list):
        return values
    if isinstance(values, range) and values[sys.maxsize :]:
        raise MemoryError  # `list` would report this one as an OverflowError
    if slots is None or slots >= sys.maxsize or isinstance(values, tuple):
        return list(values)
    items = list(itertools.islice(values, slots + 1))  # an iterator may never end
    if len(items) > slots:
        raise _wrong_count(slots, "more", field)
    return items


def _from_items(items: list[Any], field: str) -> NDArray[Any]:
    try:
        words = array.array("I", items)
    except (TypeError, OverflowError):
        # Go one by one, to name the item at fault. NumPy's bools also come this way.
        words = array.array("I", (_as_word(v, f"item {i}", field) for i, v in enumerate(items)))
    return np.asarray(words)


def _as_word(value: object, name: str, field: str) -> int:
    word = as_integer(value)
    if word is None:
        raise WireError(
            f"{field}: {name} is {brief(value)}, not an integer",
            f"pass integers; {_CONVERT_FLOATS}",
        )
    if not 0 <= word <= _MAX:
        raise _outside_u32(word, name, field)
    return word


def _require_u32(source: NDArray[Any], field: str) -> None:
    if source.size == 0:  # `np.array([])` is f64, but holds no float
        return
    if not is_integer(source.dtype) and source.dtype != BOOL:
        raise WireError(
            f"{field}: the elements are {name_of(source.dtype)}, not integers",
            f"pass integers; {_CONVERT_FLOATS}",
        )
    if np.can_cast(source.dtype, U32):
        return
    bits = int(np.bitwise_or.reduce(source, axis=None))  # one pass finds both kinds of misfit
    if not 0 <= bits <= _MAX:
        index = int(source.argmin() if bits < 0 else source.argmax())
        raise _outside_u32(source.item(index), f"item {index}", field)


def _outside_u32(value: int, name: str, field: str) -> WireError:
    return WireError(
        f"{field}: {name} is {brief(value)}, outside u32",
        f"keep values within 0..{_MAX}, or wrap them on purpose with `% 2**32`",
    )


def _wrong_count(slots: int, found: str, field: str) -> WireError:
    return WireError(
        f"{field}: expected exactly {brief(slots)} value{'' if slots == 1 else 's'}, got {found}",
        "pass one value for each slot, or correct `slots`; to pad with zeros, use `min_words`",
    )
