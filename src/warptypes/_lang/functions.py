"""Functions on values. Each keeps its arguments' category, and numbers alone give a number.

They are written out one by one, so that editors show each one's signature and docstring.
"""

# A Uniform is a PerLane and a number passes for either, so the overloads overlap on purpose.
# mypy: disable-error-code="overload-overlap, no-any-return"
# pyright: reportOverlappingOverload=false

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from .._core.errors import user_facing
from .calling import call

if TYPE_CHECKING:
    from .._core.scalars import Integer, Scalar, bool_, f32, i32
    from .signatures import (
        Condition,
        F,
        FloatValue,
        I,
        IntOrFloat,
        NumberValue,
        PerLaneLike,
        S,
        SingleLike,
        UniformLike,
    )
    from .values import AnyPerLane, AnyUniform, L, PerLane, SingleLane, Uniform


@overload
def where(condition: Uniform[bool_], a: bool, b: bool) -> Uniform[bool_]: ...
@overload
def where(condition: Uniform[bool_], a: int, b: int) -> Uniform[i32]: ...
@overload
def where(condition: Uniform[bool_], a: float, b: float) -> Uniform[f32]: ...
@overload
def where(condition: Uniform[bool_], a: UniformLike[S], b: UniformLike[S]) -> Uniform[S]: ...
@overload
def where(condition: Condition, a: bool, b: bool) -> PerLane[bool_]: ...
@overload
def where(condition: Condition, a: int, b: int) -> PerLane[i32]: ...
@overload
def where(condition: Condition, a: float, b: float) -> PerLane[f32]: ...
@overload
def where(condition: Condition, a: PerLaneLike[S], b: PerLaneLike[S]) -> PerLane[S]: ...
@overload
def where(
    condition: SingleLane[bool_, L] | Uniform[bool_] | bool,
    a: SingleLike[S, L],
    b: SingleLike[S, L],
) -> SingleLane[S, L]: ...
@user_facing
def where(condition: Any, a: Any, b: Any) -> Any:
    """Give `a` in the lanes where the condition is true, and `b` in the others.

    Every lane computes both. To compute only the chosen one, write `a if condition else b`.

    >>> x = PerLane([3, 1, 4, 1])
    >>> wt.where(x > 1, x, 0)
    PerLane[i32]([3 0 4 0])
    """
    return call("where", condition, a, b)


@overload
def minimum(a: IntOrFloat, b: IntOrFloat) -> IntOrFloat: ...
@overload
def minimum(a: UniformLike[S], b: UniformLike[S]) -> Uniform[S]: ...
@overload
def minimum(a: PerLaneLike[S], b: PerLaneLike[S]) -> PerLane[S]: ...
@overload
def minimum(a: SingleLike[S, L], b: SingleLike[S, L]) -> SingleLane[S, L]: ...
@user_facing
def minimum(a: Any, b: Any) -> Any:
    """The lesser of two values, in each lane. A NaN gives NaN, and -0.0 is below 0.0.

    >>> wt.minimum(PerLane([3, 1, 4, 1]), 2)
    PerLane[i32]([2 1 2 1])
    """
    return call("minimum", a, b)


@overload
def maximum(a: IntOrFloat, b: IntOrFloat) -> IntOrFloat: ...
@overload
def maximum(a: UniformLike[S], b: UniformLike[S]) -> Uniform[S]: ...
@overload
def maximum(a: PerLaneLike[S], b: PerLaneLike[S]) -> PerLane[S]: ...
@overload
def maximum(a: SingleLike[S, L], b: SingleLike[S, L]) -> SingleLane[S, L]: ...
@user_facing
def maximum(a: Any, b: Any) -> Any:
    """The greater of two values, in each lane. A NaN gives NaN, and 0.0 is above -0.0.

    >>> wt.maximum(PerLane([3, 1, 4, 1]), 2)
    PerLane[i32]([3 2 4 2])
    """
    return call("maximum", a, b)


@overload
def fma(a: float, b: float, c: float) -> float: ...
@overload
def fma(a: UniformLike[F], b: UniformLike[F], c: UniformLike[F]) -> Uniform[F]: ...
@overload
def fma(a: PerLaneLike[F], b: PerLaneLike[F], c: PerLaneLike[F]) -> PerLane[F]: ...
@overload
def fma(a: SingleLike[F, L], b: SingleLike[F, L], c: SingleLike[F, L]) -> SingleLane[F, L]: ...
@user_facing
def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once."""
    return call("fma", a, b, c)


@overload
def copysign(x: float, sign: float) -> float: ...
@overload
def copysign(x: UniformLike[F], sign: UniformLike[F]) -> Uniform[F]: ...
@overload
def copysign(x: PerLaneLike[F], sign: PerLaneLike[F]) -> PerLane[F]: ...
@overload
def copysign(x: SingleLike[F, L], sign: SingleLike[F, L]) -> SingleLane[F, L]: ...
@user_facing
def copysign(x: Any, sign: Any) -> Any:
    """The magnitude of `x` with the sign of `sign`."""
    return call("copysign", x, sign)


@overload
def ceil_div(a: int, b: int) -> int: ...
@overload
def ceil_div(a: Uniform[I] | I | int, b: Uniform[I] | I | int) -> Uniform[I]: ...
@overload
def ceil_div(a: PerLane[I] | I | int, b: PerLane[I] | I | int) -> PerLane[I]: ...
@overload
def ceil_div(a: SingleLike[I, L], b: SingleLike[I, L]) -> SingleLane[I, L]: ...
@user_facing
def ceil_div(a: Any, b: Any) -> Any:
    """The quotient of two integers, rounded up: how many blocks of `b` cover `a` elements.

    >>> wt.ceil_div(1000, 256)
    4
    """
    return call("ceil_div", a, b)


@user_facing
def abs(x: NumberValue) -> NumberValue:
    """The magnitude. The least value of a signed type wraps to itself."""
    return call("abs", x)


@user_facing
def sqrt(x: FloatValue | int) -> FloatValue:
    """The square root, correctly rounded."""
    return call("sqrt", x)


@user_facing
def rsqrt(x: FloatValue | int, *, fast: bool = False) -> FloatValue:
    """`1 / sqrt(x)`. `fast` takes the hardware's approximation."""
    return call("rsqrt", x, fast=fast)


@user_facing
def exp(x: FloatValue | int, *, fast: bool = False) -> FloatValue:
    """e to the power of `x`. `fast` takes the hardware's approximation."""
    return call("exp", x, fast=fast)


@user_facing
def exp2(x: FloatValue | int, *, fast: bool = False) -> FloatValue:
    """2 to the power of `x`. `fast` takes the hardware's approximation."""
    return call("exp2", x, fast=fast)


@user_facing
def log(x: FloatValue | int, *, fast: bool = False) -> FloatValue:
    """The natural logarithm. `fast` takes the hardware's approximation."""
    return call("log", x, fast=fast)


@user_facing
def log2(x: FloatValue | int, *, fast: bool = False) -> FloatValue:
    """The logarithm to base 2. `fast` takes the hardware's approximation."""
    return call("log2", x, fast=fast)


@user_facing
def sin(x: FloatValue | int, *, fast: bool = False) -> FloatValue:
    """The sine of an angle in radians. `fast` takes the hardware's approximation."""
    return call("sin", x, fast=fast)


@user_facing
def cos(x: FloatValue | int, *, fast: bool = False) -> FloatValue:
    """The cosine of an angle in radians. `fast` takes the hardware's approximation."""
    return call("cos", x, fast=fast)


@user_facing
def tanh(x: FloatValue | int, *, fast: bool = False) -> FloatValue:
    """The hyperbolic tangent. `fast` takes the hardware's approximation."""
    return call("tanh", x, fast=fast)


@user_facing
def expm1(x: FloatValue | int, *, fast: bool = False) -> FloatValue:
    """`exp(x) - 1`, accurate near 0. The hardware has no approximation for `fast` to take."""
    return call("expm1", x, fast=fast)


@user_facing
def log1p(x: FloatValue | int, *, fast: bool = False) -> FloatValue:
    """`log(1 + x)`, accurate near 0. The hardware has no approximation for `fast` to take."""
    return call("log1p", x, fast=fast)


@user_facing
def erf(x: FloatValue | int, *, fast: bool = False) -> FloatValue:
    """The error function. The hardware has no approximation for `fast` to take."""
    return call("erf", x, fast=fast)


@user_facing
def floor(x: FloatValue | int) -> FloatValue:
    """The nearest whole number at or below `x`, as a float."""
    return call("floor", x)


@user_facing
def ceil(x: FloatValue | int) -> FloatValue:
    """The nearest whole number at or above `x`, as a float."""
    return call("ceil", x)


@user_facing
def trunc(x: FloatValue | int) -> FloatValue:
    """`x` without its fraction, as a float."""
    return call("trunc", x)


@user_facing
def rint(x: FloatValue | int) -> FloatValue:
    """The nearest whole number, as a float. Halves go to the even one: 2.5 gives 2.0."""
    return call("rint", x)


@overload
def isnan(x: AnyUniform[Scalar]) -> Uniform[bool_]: ...
@overload
def isnan(x: AnyPerLane[Scalar]) -> PerLane[bool_]: ...
@overload
def isnan(x: SingleLane[S, L]) -> SingleLane[bool_, L]: ...
@overload
def isnan(x: Scalar | float) -> bool: ...
@user_facing
def isnan(x: Any) -> Any:
    """Whether `x` is not a number."""
    return call("isnan", x)


@overload
def isinf(x: AnyUniform[Scalar]) -> Uniform[bool_]: ...
@overload
def isinf(x: AnyPerLane[Scalar]) -> PerLane[bool_]: ...
@overload
def isinf(x: SingleLane[S, L]) -> SingleLane[bool_, L]: ...
@overload
def isinf(x: Scalar | float) -> bool: ...
@user_facing
def isinf(x: Any) -> Any:
    """Whether `x` is an infinity, of either sign."""
    return call("isinf", x)


@overload
def isfinite(x: AnyUniform[Scalar]) -> Uniform[bool_]: ...
@overload
def isfinite(x: AnyPerLane[Scalar]) -> PerLane[bool_]: ...
@overload
def isfinite(x: SingleLane[S, L]) -> SingleLane[bool_, L]: ...
@overload
def isfinite(x: Scalar | float) -> bool: ...
@user_facing
def isfinite(x: Any) -> Any:
    """Whether `x` is neither an infinity nor NaN."""
    return call("isfinite", x)


@overload
def popcount(x: AnyUniform[Integer]) -> Uniform[i32]: ...
@overload
def popcount(x: AnyPerLane[Integer]) -> PerLane[i32]: ...
@overload
def popcount(x: SingleLane[I, L]) -> SingleLane[i32, L]: ...
@overload
def popcount(x: Integer | int) -> int: ...
@user_facing
def popcount(x: Any) -> Any:
    """How many bits are set, as an i32.

    >>> wt.popcount(PerLane([0b0000, 0b0001, 0b0110, 0b1111]))
    PerLane[i32]([0 1 2 4])
    """
    return call("popcount", x)


@overload
def first_set(x: AnyUniform[Integer]) -> Uniform[i32]: ...
@overload
def first_set(x: AnyPerLane[Integer]) -> PerLane[i32]: ...
@overload
def first_set(x: SingleLane[I, L]) -> SingleLane[i32, L]: ...
@overload
def first_set(x: Integer | int) -> int: ...
@user_facing
def first_set(x: Any) -> Any:
    """The position of the lowest set bit, or -1 if there is none.

    >>> wt.first_set(PerLane([0b0000, 0b0001, 0b0110, 0b1111]))
    PerLane[i32]([-1  0  1  0])
    """
    return call("first_set", x)


@overload
def last_set(x: AnyUniform[Integer]) -> Uniform[i32]: ...
@overload
def last_set(x: AnyPerLane[Integer]) -> PerLane[i32]: ...
@overload
def last_set(x: SingleLane[I, L]) -> SingleLane[i32, L]: ...
@overload
def last_set(x: Integer | int) -> int: ...
@user_facing
def last_set(x: Any) -> Any:
    """The position of the highest set bit, or -1 if there is none.

    >>> wt.last_set(PerLane([0b0000, 0b0001, 0b0110, 0b1111]))
    PerLane[i32]([-1  0  2  3])
    """
    return call("last_set", x)
