"""The sets of dtypes that operations take, each with its wording for messages."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .._core.scalars import BOOL, DTYPES, DType, is_float, is_fp8, is_integer, is_narrow_float


@dataclass(frozen=True)
class Types:
    dtypes: frozenset[DType]
    wording: str


def _types(wording: str, test: Callable[[DType], bool]) -> Types:
    return Types(frozenset(filter(test, DTYPES)), wording)


ANY = _types("any scalar type", lambda d: True)
# The fp8 types are for storage, so only the sets that move bits have them.
NOT_FP8 = _types("bools, integers and floats of 16 bits or more", lambda d: not is_fp8(d))
NUMBERS = _types("integers and floats", lambda d: d != BOOL and not is_fp8(d))
INTEGERS = _types("integers", is_integer)
FLOATS = _types("floats", lambda d: is_float(d) and not is_fp8(d))
WIDE_FLOATS = _types("f32 and f64", lambda d: is_float(d) and not is_narrow_float(d))
HALVES = _types("f16 and bf16", lambda d: is_float(d) and d.itemsize == 2)
BITS = _types("integers and bools", lambda d: not is_float(d))
BOOLS = _types("bools", lambda d: d == BOOL)
SHORTS = _types("16-bit types", lambda d: d.itemsize == 2)
WORDS = _types("32- and 64-bit types", lambda d: d.itemsize >= 4)
INTEGER_WORDS = _types("32- and 64-bit integers", lambda d: is_integer(d) and d.itemsize >= 4)
ATOMIC_SUMS = Types(WORDS.dtypes | HALVES.dtypes, "f16, bf16 and the 32- and 64-bit types")
