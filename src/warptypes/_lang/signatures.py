"""The types of the operators and functions, for type checkers alone: this module is never imported.

One descriptor serves a family of operators. It picks a signature by the left operand's category
and dtype, which keeps the overloads few.
"""

from collections.abc import Sequence
from typing import Any, Generic, Literal, Protocol, TypeAlias, overload

import numpy as np
from typing_extensions import TypeVar

from .._core.lanes import LaneId, WarpId
from .._core.scalars import Float, Integer, Number, Scalar, bool_, f8e4m3, f8e5m2, i32
from .values import AnyPerLane, AnyUniform, AnyValue, L, PerLane, SingleLane, Uniform

# Where only Python numbers are given, the default stands in for their dtype.
S = TypeVar("S", bound=Scalar, default=i32)
N = TypeVar("N", bound=Number, default=i32)
B = TypeVar("B", bound=bool_ | Integer, default=i32)
I = TypeVar("I", bound=Integer, default=i32)  # noqa: E741
F = TypeVar("F", bound=Float, default=np.float32)
Fractional = TypeVar("Fractional", bound=Float | f8e4m3 | f8e5m2)

# A value or a number, whose type the result has too.
FloatValue = TypeVar("FloatValue", bound=AnyValue[Float] | Float | float, default=float)
NumberValue = TypeVar("NumberValue", bound=AnyValue[Number] | Number | float)
IntOrFloat = TypeVar("IntOrFloat", int, float)

T = TypeVar("T", bound=Scalar)
R = TypeVar("R", bound=Scalar)
C_contra = TypeVar("C_contra", contravariant=True)

P = TypeVar("P", bound=float)
Lanes: TypeAlias = P | Sequence[P] | Sequence[Sequence[P]]
PerLaneLike: TypeAlias = PerLane[T] | T | float
UniformLike: TypeAlias = Uniform[T] | T | float
SingleLike: TypeAlias = SingleLane[T, L] | Uniform[T] | T | float
Condition: TypeAlias = PerLane[bool_] | bool_ | bool
UniformInt: TypeAlias = AnyUniform[Integer] | Integer | int
PerLaneInt: TypeAlias = AnyPerLane[Integer] | Integer | int


class PerLaneOperator(Generic[T, R, C_contra]):
    def __call__(self, other: PerLane[T] | T | C_contra, /) -> PerLane[R]:
        raise NotImplementedError


class UniformOperator(Protocol[T, R, C_contra]):
    @overload
    def __call__(self, other: Uniform[T] | T | C_contra, /) -> Uniform[R]: ...
    @overload
    def __call__(self, other: SingleLane[T, L], /) -> SingleLane[R, L]: ...
    @overload
    def __call__(self, other: PerLane[T], /) -> PerLane[R]: ...


class SingleLaneOperator(Generic[T, R, C_contra, L]):
    def __call__(self, other: SingleLane[T, L] | Uniform[T] | T | C_contra, /) -> SingleLane[R, L]:
        raise NotImplementedError


class NoArithmetic(Protocol):
    """The type of its operand is the fix, for the type checker to show."""

    def __call__(
        self,
        other: Literal["an element type in wt.Number: bound a TypeVar by it, or use .astype"],
        /,
    ) -> Any: ...


class Arithmetic(Protocol):
    @overload
    def __get__(self, x: Uniform[F], owner: Any, /) -> UniformOperator[F, F, float]: ...
    @overload
    def __get__(self, x: Uniform[N], owner: Any, /) -> UniformOperator[N, N, int]: ...
    @overload
    def __get__(self, x: PerLane[F], owner: Any, /) -> PerLaneOperator[F, F, float]: ...
    @overload
    def __get__(self, x: PerLane[N], owner: Any, /) -> PerLaneOperator[N, N, int]: ...
    @overload
    def __get__(self, x: SingleLane[F, L], owner: Any, /) -> SingleLaneOperator[F, F, float, L]: ...
    @overload
    def __get__(self, x: SingleLane[N, L], owner: Any, /) -> SingleLaneOperator[N, N, int, L]: ...
    @overload
    def __get__(self, x: AnyValue[Any], owner: Any, /) -> NoArithmetic: ...


class FloatArithmetic(Protocol):
    @overload
    def __get__(self, x: Uniform[F], owner: Any, /) -> UniformOperator[F, F, float]: ...
    @overload
    def __get__(self, x: PerLane[F], owner: Any, /) -> PerLaneOperator[F, F, float]: ...
    @overload
    def __get__(self, x: SingleLane[F, L], owner: Any, /) -> SingleLaneOperator[F, F, float, L]: ...


class Bitwise(Protocol):
    @overload
    def __get__(self, x: Uniform[B], owner: Any, /) -> UniformOperator[B, B, int]: ...
    @overload
    def __get__(self, x: PerLane[B], owner: Any, /) -> PerLaneOperator[B, B, int]: ...
    @overload
    def __get__(self, x: SingleLane[B, L], owner: Any, /) -> SingleLaneOperator[B, B, int, L]: ...


class Comparison(Protocol):
    # For pyright, which skips `__get__` when it tests a value against what `min` and `max` take.
    def __call__(self, other: Any, /) -> AnyValue[bool_]: ...
    @overload
    def __get__(
        self, x: Uniform[Fractional], owner: Any, /
    ) -> UniformOperator[Fractional, bool_, float]: ...
    @overload
    def __get__(
        self, x: Uniform[S], owner: Any, /
    ) -> UniformOperator[S, bool_, int | LaneId | WarpId]: ...
    @overload
    def __get__(
        self, x: PerLane[Fractional], owner: Any, /
    ) -> PerLaneOperator[Fractional, bool_, float]: ...
    @overload
    def __get__(self, x: PerLane[S], owner: Any, /) -> PerLaneOperator[S, bool_, int | LaneId]: ...
    @overload
    def __get__(
        self, x: SingleLane[Fractional, L], owner: Any, /
    ) -> SingleLaneOperator[Fractional, bool_, float, L]: ...
    @overload
    def __get__(
        self, x: SingleLane[S, L], owner: Any, /
    ) -> SingleLaneOperator[S, bool_, int, L]: ...


class PerLaneShift(Protocol[T]):
    def __call__(self, count: PerLaneInt, /) -> PerLane[T]: ...


class UniformShift(Protocol[T]):
    @overload
    def __call__(self, count: UniformInt, /) -> Uniform[T]: ...
    @overload
    def __call__(self, count: SingleLane[I, L], /) -> SingleLane[T, L]: ...
    @overload
    def __call__(self, count: AnyPerLane[Integer], /) -> PerLane[T]: ...


class SingleLaneShift(Protocol[T, L]):
    def __call__(self, count: SingleLane[I, L] | UniformInt, /) -> SingleLane[T, L]: ...


class Shift(Protocol):
    @overload
    def __get__(self, x: Uniform[I], owner: Any, /) -> UniformShift[I]: ...
    @overload
    def __get__(self, x: PerLane[I], owner: Any, /) -> PerLaneShift[I]: ...
    @overload
    def __get__(self, x: SingleLane[I, L], owner: Any, /) -> SingleLaneShift[I, L]: ...


class ShiftedByPerLane(Protocol[T]):
    @overload
    def __call__(self, x: int, /) -> PerLane[T]: ...
    @overload
    def __call__(self, x: I, /) -> PerLane[I]: ...


class ShiftedByUniform(Protocol[T]):
    @overload
    def __call__(self, x: int, /) -> Uniform[T]: ...
    @overload
    def __call__(self, x: I, /) -> Uniform[I]: ...


class ShiftedBySingleLane(Protocol[T, L]):
    @overload
    def __call__(self, x: int, /) -> SingleLane[T, L]: ...
    @overload
    def __call__(self, x: I, /) -> SingleLane[I, L]: ...


class ReflectedShift(Protocol):
    @overload
    def __get__(self, count: Uniform[I], owner: Any, /) -> ShiftedByUniform[I]: ...
    @overload
    def __get__(self, count: PerLane[I], owner: Any, /) -> ShiftedByPerLane[I]: ...
    @overload
    def __get__(self, count: SingleLane[I, L], owner: Any, /) -> ShiftedBySingleLane[I, L]: ...
