"""The types of the functions, for type checkers alone: this module is never imported."""

# A Uniform is a PerLane and a number passes for either, so the overloads overlap on purpose.
# mypy: disable-error-code="overload-overlap"
# pyright: reportOverlappingOverload=false

from typing import Protocol, TypeVar, overload

from .._core.scalars import Float, Integer, Scalar, bool_, f32, i32
from .signatures import Condition, F, I, PerLaneLike, S, SingleLike, UniformLike
from .values import AnyPerLane, AnyUniform, AnyValue, L, PerLane, SingleLane, Uniform

Floats = TypeVar("Floats", bound=AnyValue[Float] | Float)
Numbers = TypeVar("Numbers", bound=AnyValue[Integer | Float] | Integer | Float | float)
Plain = TypeVar("Plain", int, float)


class OnFloats(Protocol):
    @overload
    def __call__(self, x: Floats) -> Floats: ...
    @overload
    def __call__(self, x: float) -> float: ...


class Abs(Protocol):
    def __call__(self, x: Numbers) -> Numbers: ...


class IsNan(Protocol):
    @overload
    def __call__(self, x: AnyUniform[Scalar]) -> Uniform[bool_]: ...
    @overload
    def __call__(self, x: AnyPerLane[Scalar]) -> PerLane[bool_]: ...
    @overload
    def __call__(self, x: SingleLane[S, L]) -> SingleLane[bool_, L]: ...
    @overload
    def __call__(self, x: Float | float) -> bool: ...


class OnBits(Protocol):
    @overload
    def __call__(self, x: AnyUniform[Integer]) -> Uniform[i32]: ...
    @overload
    def __call__(self, x: AnyPerLane[Integer]) -> PerLane[i32]: ...
    @overload
    def __call__(self, x: SingleLane[I, L]) -> SingleLane[i32, L]: ...
    @overload
    def __call__(self, x: Integer | int) -> int: ...


class Extreme(Protocol):
    @overload
    def __call__(self, a: Plain, b: Plain) -> Plain: ...
    @overload
    def __call__(self, a: UniformLike[S], b: UniformLike[S]) -> Uniform[S]: ...
    @overload
    def __call__(self, a: PerLaneLike[S], b: PerLaneLike[S]) -> PerLane[S]: ...
    @overload
    def __call__(self, a: SingleLike[S, L], b: SingleLike[S, L]) -> SingleLane[S, L]: ...


class CeilDiv(Protocol):
    @overload
    def __call__(self, a: int, b: int) -> int: ...
    @overload
    def __call__(self, a: Uniform[I] | I | int, b: Uniform[I] | I | int) -> Uniform[I]: ...
    @overload
    def __call__(self, a: PerLane[I] | I | int, b: PerLane[I] | I | int) -> PerLane[I]: ...
    @overload
    def __call__(self, a: SingleLike[I, L], b: SingleLike[I, L]) -> SingleLane[I, L]: ...


class Fma(Protocol):
    @overload
    def __call__(self, a: float, b: float, c: float) -> float: ...
    @overload
    def __call__(self, a: UniformLike[F], b: UniformLike[F], c: UniformLike[F]) -> Uniform[F]: ...
    @overload
    def __call__(self, a: PerLaneLike[F], b: PerLaneLike[F], c: PerLaneLike[F]) -> PerLane[F]: ...
    @overload
    def __call__(
        self, a: SingleLike[F, L], b: SingleLike[F, L], c: SingleLike[F, L]
    ) -> SingleLane[F, L]: ...


class Where(Protocol):
    @overload
    def __call__(self, condition: Uniform[bool_], a: bool, b: bool) -> Uniform[bool_]: ...
    @overload
    def __call__(self, condition: Uniform[bool_], a: int, b: int) -> Uniform[i32]: ...
    @overload
    def __call__(self, condition: Uniform[bool_], a: float, b: float) -> Uniform[f32]: ...
    @overload
    def __call__(
        self, condition: Uniform[bool_], a: UniformLike[S], b: UniformLike[S]
    ) -> Uniform[S]: ...
    @overload
    def __call__(self, condition: Condition, a: bool, b: bool) -> PerLane[bool_]: ...
    @overload
    def __call__(self, condition: Condition, a: int, b: int) -> PerLane[i32]: ...
    @overload
    def __call__(self, condition: Condition, a: float, b: float) -> PerLane[f32]: ...
    @overload
    def __call__(
        self, condition: Condition, a: PerLaneLike[S], b: PerLaneLike[S]
    ) -> PerLane[S]: ...
    @overload
    def __call__(
        self,
        condition: SingleLane[bool_, L] | Uniform[bool_] | bool,
        a: SingleLike[S, L],
        b: SingleLike[S, L],
    ) -> SingleLane[S, L]: ...
