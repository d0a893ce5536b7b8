"""The form of a declaration."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

from numpy.typing import NDArray

from ..._core.scalars import DType, is_narrow_float, name_of, unsigned
from ..forms import Form
from ..nodes import Op
from ..operand_types import Types

Values: TypeAlias = NDArray[Any]
Meaning: TypeAlias = Callable[..., Values]
# C++ in which `$0`, `$1` and `$2` are the operands, `$T` is the result's type, and `$f` is the
# suffix of the C library's f32 functions. Or a function that gives such a text for an operation.
Spelling: TypeAlias = str | Callable[[Op], str]

SAME = None  # in `operands`: one of those that share a dtype
_T = TypeVar("_T")


class PerOp(NamedTuple):
    """A meaning that depends on the operation's result type or attributes."""

    choose: Callable[[Op], Meaning]


class Approximation(NamedTuple):
    """What `fast=True` gives on f32."""

    cpp: str
    flushes: bool = True  # subnormal operands and results count as zero


@dataclass(frozen=True)
class Elementwise:
    """A narrow float that `cpp` does not name is widened to f32, and the result is rounded once."""

    takes: Types
    numpy: Meaning | PerOp | None  # None: it is made for the GPU alone
    cpp: Spelling | Mapping[Types, Spelling]  # in a mapping, the first set with the dtype counts
    operands: tuple[Types | None, ...] | None = (SAME,)  # None: its attributes decide
    gives: DType | None = None  # None: the operands' dtype, or that which the caller names
    symbol: str = ""  # how users write it, if not by name
    form: Form = Form.OTHER
    may_fault: bool = False  # some integer operands make it a fault
    fast: Approximation | None = None
    packed: str = ""  # the C++ for two narrow floats at once, each pair of which is one word

    def __post_init__(self) -> None:
        for dtype in self.takes.dtypes:
            if not self.spelling(dtype) and not is_narrow_float(dtype):
                raise ValueError(f"an operation takes {name_of(dtype)}, but has no C++ for it")

    def spelling(self, dtype: DType) -> Spelling | None:
        if not isinstance(self.cpp, Mapping):
            return None if is_narrow_float(dtype) else self.cpp
        return next((cpp for types, cpp in self.cpp.items() if dtype in types.dtypes), None)

    def sharing(self, operands: Sequence[_T]) -> list[_T]:
        """Those of the operands that share a dtype from `takes`."""
        if self.operands is None:
            return list(operands[:1])
        return [x for x, types in zip(operands, self.operands, strict=True) if types is SAME]

    def dtype_of(self, op: Op) -> DType:
        return self.sharing(op.args)[0].dtype

    def is_widened(self, op: Op) -> bool:
        return self.spelling(self.dtype_of(op)) is None


BINARY = (SAME, SAME)


def bits_of(x: Values) -> Values:
    return x.view(unsigned(x.dtype))
