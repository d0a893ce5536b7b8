"""Each routine under a stable id, with a plain NumPy reference and a sample's known answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._comparison import OPERATORS
from ._filters import compact, compare, select
from ._histogram import BINS, byte_histogram
from ._reduce import reduce
from ._scan import scan


@dataclass(frozen=True, eq=False)
class Routine:
    """An entry of `REGISTRY`: `run(*sample)` and `reference(*sample)` both give `answer`.

    `run` also takes `width=`. `reference` is NumPy alone, and may add floats in another order.
    """

    __module__ = "warptypes.routines"

    id: str
    run: Callable[..., Any]
    reference: Callable[..., Any]
    sample: tuple[Any, ...]
    answer: NDArray[Any]


def _sum(x: NDArray[Any]) -> Any:
    return x.sum(dtype=x.dtype.type)


def _inclusive(x: NDArray[Any]) -> Any:
    return x.cumsum(dtype=x.dtype.type)


def _exclusive(x: NDArray[Any]) -> Any:
    return np.insert(_inclusive(x), 0, 0)[:-1]


def _histogram(x: NDArray[Any] | bytes) -> Any:
    low = np.frombuffer(x, np.uint8) if isinstance(x, bytes) else x.astype(np.uint8)
    return np.bincount(low.ravel(), minlength=BINS).astype(np.uint32)


def _compare(x: NDArray[Any], op: str, other: Any) -> Any:
    return OPERATORS[op](x, other)


def _compact(x: NDArray[Any], mask: NDArray[Any]) -> Any:
    return x[mask != 0]


def _select(x: NDArray[Any], op: str, other: Any) -> Any:
    return x[_compare(x, op, other)]


def _fixed(values: Any, dtype: Any = np.int32) -> NDArray[Any]:
    array = np.array(values, dtype)
    array.flags.writeable = False
    return array


_INTS = _fixed([3, -1, 4, 1, -5, 9])
_FLOATS = _fixed([2.5, np.nan, -1.0, 7.0, 0.0], np.float32)
_WORDS = _fixed([0x41, 0x141, 0xFFFFFF00, 0x42, 0x41], np.uint32)
_COUNTS = _fixed([{0x00: 1, 0x41: 3, 0x42: 1}.get(byte, 0) for byte in range(BINS)], np.uint32)
_MASK = _fixed([1, 0, 0, 1, 0, 1], np.bool_)

_ROUTINES = (
    Routine("reduce.sum", partial(reduce, op="sum"), _sum, (_INTS,), _fixed(11)),
    Routine("reduce.min", partial(reduce, op="min"), np.min, (_INTS,), _fixed(-5)),
    Routine("reduce.max", partial(reduce, op="max"), np.max, (_INTS,), _fixed(9)),
    Routine("scan.inclusive", scan, _inclusive, (_INTS,), _fixed([3, 2, 6, 7, 2, 11])),
    Routine(
        "scan.exclusive",
        partial(scan, exclusive=True),
        _exclusive,
        (_INTS,),
        _fixed([0, 3, 2, 6, 7, 2]),
    ),
    Routine("byte_histogram", byte_histogram, _histogram, (_WORDS,), _COUNTS),
    Routine("compare", compare, _compare, (_FLOATS, ">", 0), _fixed([1, 0, 0, 1, 0], np.bool_)),
    Routine("compact", compact, _compact, (_INTS, _MASK), _fixed([3, 1, 9])),
    Routine("select", select, _select, (_FLOATS, ">=", 0), _fixed([2.5, 7.0, 0.0], np.float32)),
)

REGISTRY: Mapping[str, Routine] = MappingProxyType({routine.id: routine for routine in _ROUTINES})
