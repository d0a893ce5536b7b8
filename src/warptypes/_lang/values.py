"""The three kinds of value, and their operators."""

# mypy: disable-error-code="overload-overlap"
# An f64 is a float, and a bool an int: the first overload that fits is the one meant.

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, TypeVar, overload

import numpy as np

from .._core.errors import Code, user_facing
from .._core.exporters import exports_an_array
from .._core.lanes import LaneId, WarpId
from .._core.scalars import BOOL, I32, DType, Integer, Number, Scalar, bool_, f32, f64, i32, name_of
from .._core.scopes import WARP
from .._ir.elementwise import ELEMENTWISE
from .._ir.nodes import Attrs, Const
from . import lanewise
from .apply import Payload, apply, check_dtype, constant_of
from .context import CURRENT_KERNEL, compile_error
from .data import Data
from .operands import choice_of, dtype_from, lane_number, lanes_from, payloads
from .reading import Readable

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from . import signatures as sig

T = TypeVar("T", bound=Scalar)
T_co = TypeVar("T_co", bound=Scalar, covariant=True)
U = TypeVar("U", bound=Scalar)
# Literals as the bound make type checkers keep the lane's number.
L = TypeVar(
    "L",
    bound=Literal[
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,
        25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47,
        48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63,
    ],
)  # fmt: skip
_Numeric = TypeVar("_Numeric", bound="AnyValue[Number]")
_V = TypeVar("_V", bound="AnyValue[Any]")
_Bits = TypeVar("_Bits", bound="AnyValue[Integer | bool_]")


def _operator(name: str, reflected: bool = False) -> Any:
    @user_facing
    def method(self: AnyValue[Any], other: object) -> Any:
        return compute(name, (other, self) if reflected else (self, other))

    return method


class AnyValue(Readable, Generic[T_co]):
    """What the three kinds share. It is covariant, so that a signature can ask for any integer."""

    __slots__ = ("_names", "_unrounded")
    _unrounded: Payload | None  # as f64, if it is a Python float that no dtype was chosen for
    _names: type | None  # LaneId or WarpId, if the value is such a number

    __array_ufunc__ = None  # so that `f32(2) * x` comes to us
    __hash__: ClassVar[None] = None  # type: ignore[assignment]

    @classmethod
    def _of(cls, payload: Payload, owner: int | None = None, names: type | None = None) -> Self:
        value = object.__new__(cls)
        value._payload, value._owner, value._names, value._unrounded = payload, owner, names, None
        return value

    def _start(self, value: Any, dtype: Any, role: str) -> None:
        """What the constructors share. `astype` takes a Python float as it was written."""
        self._payload = _made_from(value, None if dtype is None else dtype_from(dtype), role)
        self._owner = self._names = self._unrounded = None
        if dtype is None and _is_rounded(value):
            self._unrounded = Const(f64(value))
        elif dtype is None and isinstance(value, AnyValue):
            choice = choice_of(value)
            self._unrounded = choice.exact if choice else value._unrounded

    @property
    def dtype(self) -> np.dtype[T_co]:
        """The element type, which is known when compiling."""
        return self._payload.dtype

    @user_facing
    def equals(self, other: object) -> bool:
        """Whether the two have the same dtype and the same value in every lane. NaN equals NaN."""
        if not isinstance(other, AnyValue):
            other = self._of(payloads([self, other], "`equals`")[1], self._owner)
        return self._owner == other._owner and self._same_as(other)

    @user_facing
    def __bool__(self) -> bool:
        if self._owner is not None:
            raise single_lane_misused("a condition")
        if CURRENT_KERNEL.get():
            raise compile_error(
                Code.UNSUPPORTED,
                "a function that runs at compile time tests a value that exists only at run time",
                "put `@wt.device` on the function that does it, or use `wt.where`",
            )
        if isinstance(self, AnyUniform) and np.size(value := self.get()) == 1:
            return bool(value)
        raise compile_error(
            Code.UNIFORM,
            "this value may differ between lanes or warps, so it is neither true nor false",
            "use `warp.any(p)`, `warp.all(p)`, `wt.where(p, a, b)` or `a.equals(b)`; "
            "`if p:` works inside a kernel",
        )

    def __neg__(self: _Numeric) -> _Numeric:
        return _unary("negative", self)

    def __pos__(self: _Numeric) -> _Numeric:
        return self

    def __abs__(self: _Numeric) -> _Numeric:
        return _unary("abs", self)

    def __invert__(self: _Bits) -> _Bits:
        return _unary("invert", self)

    __add__: sig.Arithmetic = _operator("add")
    __radd__: sig.Arithmetic = _operator("add", True)
    __sub__: sig.Arithmetic = _operator("subtract")
    __rsub__: sig.Arithmetic = _operator("subtract", True)
    __mul__: sig.Arithmetic = _operator("multiply")
    __rmul__: sig.Arithmetic = _operator("multiply", True)
    __floordiv__: sig.Arithmetic = _operator("floor_divide")
    __rfloordiv__: sig.Arithmetic = _operator("floor_divide", True)
    __mod__: sig.Arithmetic = _operator("remainder")
    __rmod__: sig.Arithmetic = _operator("remainder", True)
    __truediv__: sig.FloatArithmetic = _operator("divide")
    __rtruediv__: sig.FloatArithmetic = _operator("divide", True)
    __pow__: sig.Arithmetic = _operator("power")
    __rpow__: sig.FloatArithmetic = _operator("power", True)
    __and__: sig.Bitwise = _operator("and")
    __rand__: sig.Bitwise = _operator("and", True)
    __or__: sig.Bitwise = _operator("or")
    __ror__: sig.Bitwise = _operator("or", True)
    __xor__: sig.Bitwise = _operator("xor")
    __rxor__: sig.Bitwise = _operator("xor", True)
    __lshift__: sig.Shift = _operator("left_shift")
    __rlshift__: sig.ReflectedShift = _operator("left_shift", True)
    __rshift__: sig.Shift = _operator("right_shift")
    __rrshift__: sig.ReflectedShift = _operator("right_shift", True)
    __eq__: sig.Comparison = _operator("eq")
    __ne__: sig.Comparison = _operator("ne")
    __lt__: sig.Comparison = _operator("lt")
    __le__: sig.Comparison = _operator("le")
    __gt__: sig.Comparison = _operator("gt")
    __ge__: sig.Comparison = _operator("ge")

    def __divmod__(self, other: Self | int) -> tuple[Self, Self]:
        return compute("floor_divide", (self, other)), compute("remainder", (self, other))


class AnyPerLane(AnyValue[T_co]):
    """A PerLane or Uniform of any of several dtypes."""

    __slots__ = ()


class AnyUniform(AnyPerLane[T_co]):
    """A Uniform of any of several dtypes."""

    __slots__ = ()


class PerLane(AnyPerLane[T]):
    """A value that may differ between lanes.

    `PerLane(0)` gives every lane the same start, and `PerLane(0.1, x.dtype)` gives it a dtype. In
    eager mode it also takes a list of numbers, or an array of shape `(width,)` or `(warps, width)`,
    which it does not copy.
    """

    __slots__ = ()

    @overload
    def __init__(self, value: PerLane[T] | NDArray[T] | T | list[T], /) -> None: ...
    @overload
    def __init__(self: PerLane[bool_], value: sig.Lanes[bool], /) -> None: ...
    @overload
    def __init__(self: PerLane[i32], value: sig.Lanes[int], /) -> None: ...
    @overload
    def __init__(self: PerLane[f32], value: sig.Lanes[float], /) -> None: ...
    @overload
    def __init__(self, value: sig.Lanes[float], /, dtype: type[T] | np.dtype[T]) -> None: ...
    @user_facing
    def __init__(self, value: Any, /, dtype: Any = None) -> None:
        self._start(value, dtype, "a PerLane")

    @user_facing
    def __getitem__(self, lane: LaneId | int | slice) -> Any:
        """In eager mode, one lane's value as a Python number."""
        return self._lane(lane)

    @user_facing
    def __iter__(self) -> Iterator[Any]:
        """In eager mode, each lane's value as a Python number."""
        return iter(self._lanes())

    @user_facing
    def __len__(self) -> int:
        return len(self._lanes())

    @user_facing
    def astype(self, dtype: type[U] | np.dtype[U]) -> PerLane[U]:
        """Convert. Integers wrap, and floats round to nearest even.

        A float that becomes an integer is cut towards zero. An integer or fp8 type saturates.
        """
        return _converted("astype", self, dtype)  # type: ignore[no-any-return]

    @user_facing
    def view(self, dtype: type[U] | np.dtype[U]) -> PerLane[U]:
        """The same bits, as another type of the same size."""
        return _converted("view", self, dtype)  # type: ignore[no-any-return]

    @user_facing
    def assume_uniform(self) -> Uniform[T]:
        """Promise that the whole warp has one value. The simulator and eager mode check it.

        All lanes of the warp must call it together, and all get the result.

        >>> PerLane([7, 7, 7, 7]).assume_uniform()
        Uniform[i32](7)
        """
        shared = lanewise.collective(
            "assume_uniform", WARP, None, [self._payload], "`assume_uniform`"
        )
        return Uniform._of(shared[0])

    def _in_mask(self, mask: int, /) -> PerLane[bool_]:
        if self._names is WarpId:
            raise compile_error(
                Code.TYPE,
                "a role holds lanes, but this is a warp's number",
                "ask about `warp.lane`",
            )
        lanewise.check_lane(max(mask.bit_length() - 1, 0), self._payload, "this role's lane")
        lane = _converted("astype", self, np.uint64)
        return compute("and", (lane < 64, np.uint64(mask) >> (lane & 63) & 1 != 0))  # type: ignore[no-any-return]


class Uniform(PerLane[T], AnyUniform[T]):
    """A value that is the same in the whole warp. It can be made only from others that are."""

    __slots__ = ()

    _has_one_value = True

    @overload
    def __init__(self, value: Uniform[T] | T, /) -> None: ...
    @overload
    def __init__(self, value: float, /, dtype: type[T] | np.dtype[T]) -> None: ...
    @user_facing
    def __init__(self, value: Any, /, dtype: Any = None) -> None:
        if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0:
            raise compile_error(
                Code.UNIFORM,
                "a Uniform is made from one number, not an array",
                "write `PerLane(array).assume_uniform()`",
            )
        self._start(value, dtype, "a Uniform")
        if isinstance(value, AnyValue):
            require_uniform(value, "the value of a Uniform")

    @overload
    @staticmethod
    def from_const(value: Uniform[U] | U, /) -> Uniform[U]: ...
    @overload
    @staticmethod
    def from_const(value: bool, /) -> Uniform[bool_]: ...
    @overload
    @staticmethod
    def from_const(value: int, /) -> Uniform[i32]: ...
    @overload
    @staticmethod
    def from_const(value: float, /) -> Uniform[f32]: ...
    @staticmethod
    @user_facing
    def from_const(value: Any, /) -> Uniform[Any]:
        """A constant. A Python number becomes bool_, i32 or f32."""
        return Uniform(value)

    def broadcast(self) -> PerLane[T]:
        """The same value as a PerLane, for a variable that will come to vary."""
        value: PerLane[T] = PerLane._of(self._payload)
        value._unrounded = self._unrounded
        return value

    if TYPE_CHECKING:

        def __int__(self) -> int: ...
        def __float__(self) -> float: ...
        def astype(self, dtype: type[U] | np.dtype[U]) -> Uniform[U]: ...
        def view(self, dtype: type[U] | np.dtype[U]) -> Uniform[U]: ...


class SingleLane(AnyValue[T], Generic[T, L]):
    """A value that exists in one lane alone, such as a warp's total or a leader's ticket."""

    __slots__ = ()
    _has_one_value = True

    @overload
    def __init__(self, value: PerLane[T] | T, lane: L, /) -> None: ...
    @overload
    def __init__(self: SingleLane[bool_, L], value: bool, lane: L, /) -> None: ...
    @overload
    def __init__(self: SingleLane[i32, L], value: int, lane: L, /) -> None: ...
    @overload
    def __init__(self: SingleLane[f32, L], value: float, lane: L, /) -> None: ...
    @overload
    def __init__(
        self: SingleLane[T, Any], value: sig.PerLaneLike[T], lane: LaneId | int, /
    ) -> None: ...
    @user_facing
    def __init__(self, value: Any, lane: Any, /) -> None:
        owner = lane_number(lane)
        if isinstance(value, SingleLane) and value._owner == owner:
            value = PerLane._of(value._payload)
        self._start(value, None, f"a SingleLane of lane {owner}")
        lanewise.check_lane(owner, self._payload, "lane")
        self._owner = owner
        if isinstance(self._payload, Data):
            self._payload, self._unrounded = self._payload.column(owner), None

    @property
    def lane(self) -> LaneId:
        """The lane that holds the value."""
        return LaneId(self._owner or 0)

    @user_facing
    def broadcast(self) -> Uniform[T]:
        """Hand the value to every lane.

        All lanes of the warp must call it together, and all get the result.

        >>> Warp(4).reduce_sum(PerLane([3, 1, 4, 1])).broadcast()
        Uniform[i32](9)
        """
        what = "`.broadcast()` of a SingleLane"
        if CURRENT_KERNEL.get() is None:
            lanewise.require_flow(WARP, what)
            return Uniform._of(self._payload)
        owner = constant_of(self._owner, I32)
        return Uniform._of(
            lanewise.collective("broadcast", WARP, None, [self._payload, owner], what)[0]
        )

    @user_facing
    def astype(self, dtype: type[U] | np.dtype[U]) -> SingleLane[U, L]:
        """Convert, as `PerLane.astype` does."""
        return _converted("astype", self, dtype)  # type: ignore[no-any-return]

    @user_facing
    def view(self, dtype: type[U] | np.dtype[U]) -> SingleLane[U, L]:
        """The same bits, as another type of the same size."""
        return _converted("view", self, dtype)  # type: ignore[no-any-return]

    if TYPE_CHECKING:

        def __int__(self) -> int: ...
        def __float__(self) -> float: ...


def single_lane_misused(role: str) -> Exception:
    return compile_error(
        Code.SINGLE_LANE,
        f"a SingleLane exists in one lane alone, so it cannot be {role}",
        "call `.broadcast()` on it to hand it to every lane",
    )


def _made_from(value: Any, dtype: DType | None, role: str) -> Payload:
    if isinstance(value, SingleLane):
        raise single_lane_misused(role)
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if isinstance(value, list | tuple | range):
        if CURRENT_KERNEL.get():
            raise compile_error(
                Code.TYPE,
                f"in a kernel, {role} is made from one number, not a {type(value).__name__}",
                "look the numbers up by lane, as in `wt.table(numbers, i32)[warp.lane]`",
            )
        return lanes_from(value, dtype)
    if exports_an_array(value):
        value = PerLane._of(Data.of(value))
    return payloads([value], role, dtype)[0]


def require_uniform(value: AnyValue[Any], what: str, code: str = Code.UNIFORM) -> None:
    """In a kernel the analysis decides, whatever the class; in eager mode the class does."""
    if CURRENT_KERNEL.get():
        apply("require_value", [value._payload], (), scope=WARP, what=what, code=code)
    elif not isinstance(value, Uniform):
        fix = (
            "call `.broadcast()` on the SingleLane"
            if code == Code.SINGLE_LANE
            else "use `.assume_uniform()` if the lanes do agree"
        )
        raise compile_error(
            code, f"{what} must be the same in the whole warp, but it is a PerLane", fix
        )


def owner_among(operands: Sequence[Any], what: str) -> int | None:
    """The lane of the SingleLanes among these, if any. All else that they meet must be uniform."""
    values = [operand for operand in operands if isinstance(operand, AnyValue)]
    owners = {value._owner for value in values if value._owner is not None}
    if not owners:
        return None
    if len(owners) > 1:
        lanes = " and ".join(map(str, sorted(owners)))
        raise compile_error(
            Code.SINGLE_LANE,
            f"SingleLanes of lanes {lanes} meet in {what}",
            "call `.broadcast()` on one of them",
        )
    (owner,) = owners
    for value in values:
        if value._owner is None:
            require_uniform(
                value,
                f"only lane {owner} holds this SingleLane, so what it meets in {what}",
                Code.SINGLE_LANE,
            )
    return owner


def category_of(operands: Sequence[Any], owner: int | None) -> type[AnyValue[Any]]:
    if owner is not None:
        return SingleLane
    return PerLane if any(type(operand) is PerLane for operand in operands) else Uniform


def _unary(name: str, value: _V) -> _V:
    result: _V = compute(name, (value,))
    return result


def _converted(name: str, value: AnyValue[Any], dtype: object) -> Any:
    target, source = dtype_from(dtype), value.dtype
    if target == source:
        return value
    if name == "view" and (target.itemsize != source.itemsize or target == BOOL):
        raise compile_error(
            Code.TYPE,
            f"the bits of {name_of(source)} cannot be viewed as {name_of(target)}",
            "convert by `.astype`",
        )
    payload, choice = value._payload, choice_of(value)
    if name == "astype":
        payload = value._unrounded or (choice.exact if choice else payload)
    if payload.dtype != target:
        (payload,) = apply(name, [payload], (target,), everywhere=type(value) is not PerLane)
    return value._of(payload, value._owner)


def _is_rounded(operand: Any) -> bool:
    """Whether it is a Python float that its default dtype, f32, does not hold."""
    return type(operand) is float and math.isfinite(operand) and float(f32(operand)) != operand


def _compared_id(operand: Any, other: Any) -> Any:
    if not isinstance(operand, LaneId | WarpId):
        return operand
    if getattr(other, "_names", None) not in (None, type(operand)):
        raise compile_error(
            Code.TYPE,
            f"{operand} is compared with the number of a {other._names.__name__[:4].lower()}",
            "compare `warp.lane` with a LaneId, and `warp.index` with a WarpId",
        )
    if isinstance(operand, LaneId):
        lanewise.check_lane(operand.get(), other._payload, "lane")
    return operand.get()


def _multiplied_out(value: Any, exponent: int) -> Any:
    if exponent < 2:
        return value
    half = _multiplied_out(value, exponent // 2)
    return half * half * value if exponent % 2 else half * half


@user_facing
def compute(name: str, operands: Sequence[Any], attrs: Attrs | None = None) -> Any:
    """One pure operation. The result is in the category of its operands."""
    declared = ELEMENTWISE[name]
    what = f"`{declared.symbol or 'wt.' + name}`"
    if name == "power" and type(operands[1]) is int and 1 <= operands[1] <= 64:
        check_dtype("multiply", operands[0].dtype, what)
        return _multiplied_out(*operands)  # exact, and so for integers too
    if declared.gives is BOOL and declared.symbol:
        operands = _compared_id(*operands), _compared_id(*operands[::-1])
    owner = owner_among(operands, what)
    args = _typed_operands(name, operands, what)
    if owner is not None and declared.may_fault and CURRENT_KERNEL.get():
        if not isinstance(args[1], Const):
            args[1] = lanewise.harmless_outside(owner, args[1])
    category = category_of(operands, owner)
    dtype = declared.sharing(args)[0].dtype if declared.gives is None else declared.gives
    (payload,) = apply(name, args, (dtype,), everywhere=category is not PerLane, **attrs or {})
    result = category._of(payload, owner)
    if name == "where" and all(type(choice) in (int, float) for choice in operands[1:]):
        if any(map(_is_rounded, operands[1:])):
            result._unrounded = compute(name, (operands[0], *map(f64, operands[1:])))._payload
    return result


def _typed_operands(name: str, operands: Sequence[Any], what: str) -> list[Payload]:
    if name == "where":
        (condition,) = payloads(operands[:1], what)
        check_dtype("any", condition.dtype, "the condition of `wt.where`")
        return [condition, *payloads(operands[1:], what)]
    if name.endswith("shift") and not isinstance(operands[0], int):  # the count has its own dtype
        args = [*payloads(operands[:1], what), *payloads(operands[1:], what)]
    else:
        args = payloads(operands, what)
    for arg in args:
        check_dtype(name, arg.dtype, what)
    return args
