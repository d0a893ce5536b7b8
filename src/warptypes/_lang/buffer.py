"""Arrays inside a kernel."""

# mypy: disable-error-code="overload-overlap"
# Plain numbers fit every overload, and the first is the one meant.

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, NoReturn, TypeAlias, overload

import numpy as np

from .._core.errors import Code, user_facing
from .._core.lanes import LaneId
from .._core.scalars import I32, I64, i32, is_integer
from .._core.scopes import BLOCK
from .._ir.nodes import Array, Const
from .._ir.operations import ACQUIRING, OPS, ORDERS, RELEASING
from .apply import Payload, apply, check_dtype, constant_of, guarded
from .context import compile_error
from .operands import describe, payloads
from .values import AnyValue, L, PerLane, SingleLane, T, Uniform, owner_among, single_lane_misused

if TYPE_CHECKING:
    from .signatures import Condition, PerLaneInt, PerLaneLike, SingleLike, UniformInt, UniformLike

    UniformIndex: TypeAlias = UniformInt | LaneId | tuple[UniformInt | LaneId, ...]
    Index: TypeAlias = PerLaneInt | LaneId | tuple[PerLaneInt | LaneId, ...]

Order: TypeAlias = Literal["relaxed", "acquire", "release", "acq_rel"]

MAX_VECTOR = 64


def _update(name: str, doc: str) -> Any:
    def method(self: Buffer[Any], index: Any, value: Any, order: Order = "relaxed") -> Any:
        return self._atomic(name, index, [value], order)

    method.__name__, method.__qualname__, method.__doc__ = name, f"Buffer.{name}", doc
    return method


class Buffer(Generic[T]):
    """An array argument of any strides, or shared memory from `warp.block.shared`.

    An access takes one index a dimension, of any integer type. A negative one is out of bounds.
    """

    __slots__ = ("_array",)
    _array: Array

    def __init__(self) -> None:
        raise compile_error(
            Code.UNSUPPORTED,
            "a Buffer cannot be made",
            "pass an array to the kernel, or call `warp.block.shared`",
        )

    @classmethod
    def _of(cls, array: Array) -> Buffer[Any]:
        buffer = object.__new__(cls)
        buffer._array = array
        return buffer

    @property
    def dtype(self) -> np.dtype[T]:
        """The element type, which is known when compiling."""
        return self._array.dtype

    @property
    def ndim(self) -> int:
        """The number of dimensions, which is known when compiling."""
        return self._array.rank

    @property
    def size(self) -> Uniform[i32]:
        """The number of elements."""
        return self._extent(None)

    @property
    def shape(self) -> tuple[Uniform[i32], ...]:
        """The extent of each dimension."""
        return tuple(self._extent(axis) for axis in range(self.ndim))

    def _extent(self, axis: int | None) -> Uniform[i32]:
        shape = self._array.shared_shape
        if shape is not None:
            return Uniform._of(constant_of(math.prod(shape) if axis is None else shape[axis], I32))
        return Uniform._of(
            apply("extent", (), (I32,), scope=BLOCK, array=self._array, axis=axis)[0]
        )

    def _parts(self, index: Any) -> tuple[Any, ...]:
        parts, name = index if isinstance(index, tuple) else (index,), self._array.name
        if any(isinstance(part, slice) or part is ... for part in parts):
            raise compile_error(
                Code.UNSUPPORTED,
                "a Buffer cannot be sliced",
                "index one element, or use `load_vector`",
            )
        if len(parts) != self.ndim:
            raise compile_error(
                Code.TYPE,
                f"`{name}` has {self.ndim} dimension(s), but is given {len(parts)} index(es)",
                "give one index a dimension, as in "
                f"`{name}[{', '.join('ijklmnop'[: self.ndim]) or '()'}]`, or reshape the array",
            )
        return parts

    def _index(self, parts: Sequence[Any]) -> list[Payload]:
        found = []
        for part in parts:
            if isinstance(part, SingleLane):
                raise single_lane_misused("an index")
            if isinstance(part, LaneId) or type(part) is int:
                part = constant_of(int(part), I32 if abs(int(part)) < 2**31 else I64).value
            (payload,) = payloads([part], "an index")
            if not is_integer(payload.dtype):
                raise compile_error(
                    Code.TYPE,
                    f"an index is an integer, not {describe(part)}",
                    "convert it by `.astype(i32)`",
                )
            found.append(payload)
        return found

    def _values(self, values: Sequence[Any], what: str) -> list[Payload]:
        return payloads(values, f"{what} `{self._array.name}`", self.dtype)

    def _read(self, name: str, index: Any, count: int) -> list[PerLane[T]]:
        parts = self._parts(index)
        loaded = apply(name, self._index(parts), (self.dtype,) * count, array=self._array)
        return [
            (PerLane if PerLane in map(type, parts) else Uniform)._of(payload) for payload in loaded
        ]

    def _write(self, name: str, index: Any, values: Sequence[Any], **attrs: Any) -> Any:
        parts, row = self._parts(index), OPS[name]
        args = [
            *self._index(parts),
            *self._values(values, f"`{name}` on" if row.atomic else "a store to"),
        ]
        owner = owner_among([*parts, *values], "a store or an atomic")
        if owner is not None:
            attrs["owner"] = owner
        old = apply(name, args, (self.dtype,) * row.reads, array=self._array, **attrs)
        category: type[AnyValue[Any]] = PerLane if owner is None else SingleLane
        return category._of(old[0], owner) if old else None

    @overload
    def __getitem__(self, index: UniformIndex) -> Uniform[T]: ...
    @overload
    def __getitem__(self, index: Index) -> PerLane[T]: ...
    def __getitem__(self, index: Any) -> PerLane[T]:
        return self._read("load", index, 1)[0]

    @overload
    def __setitem__(self, index: Index, value: PerLaneLike[T]) -> None: ...
    @overload
    def __setitem__(self, index: UniformIndex, value: SingleLane[T, Any]) -> None: ...
    def __setitem__(self, index: Any, value: Any) -> None:
        self._write("store", index, [value])

    @overload
    def load(
        self, index: UniformIndex, *, where: Uniform[np.bool_] = ..., other: UniformLike[T] = ...
    ) -> Uniform[T]: ...
    @overload
    def load(
        self, index: Index, *, where: Condition = ..., other: PerLaneLike[T] = ...
    ) -> PerLane[T]: ...
    def load(self, index: Any, *, where: Any = True, other: Any = None) -> PerLane[T]:
        """Read an element where the condition holds. Other lanes read nothing, and get `other`."""
        if isinstance(where, SingleLane) or isinstance(other, SingleLane):
            raise single_lane_misused("a part of a load")
        (condition,) = payloads([where], "`where=`")
        check_dtype("any", condition.dtype, "`where=`")
        if isinstance(condition, Const) and condition.value:
            return self._read("load", index, 1)[0]
        if other is None:
            raise compile_error(
                Code.TYPE,
                "a load with `where=` must say what the other lanes get",
                "add `other=0`, or what suits",
            )
        otherwise = self._values([other], "`other=` for")
        (loaded,) = guarded(
            condition, lambda: [self._read("load", index, 1)[0]._payload], otherwise
        )
        return (
            PerLane if PerLane in map(type, (*self._parts(index), where, other)) else Uniform
        )._of(loaded)

    @overload
    def load_vector(self, index: UniformIndex, n: int) -> tuple[Uniform[T], ...]: ...
    @overload
    def load_vector(self, index: Index, n: int) -> tuple[PerLane[T], ...]: ...
    def load_vector(self, index: Any, n: int) -> tuple[PerLane[T], ...]:
        """`n` neighbours in the last dimension, in 16-byte accesses where the address allows."""
        return tuple(self._read("load_vector", index, self._vector_length(n)))

    def store_vector(self, index: Index, values: Sequence[PerLaneLike[T]]) -> None:
        """Write neighbours in the last dimension, in 16-byte accesses where the address allows."""
        if not isinstance(values, tuple | list):
            raise compile_error(
                Code.TYPE, f"`store_vector` takes a tuple or list, not {describe(values)}"
            )
        self._vector_length(len(values))
        self._write("store_vector", index, values)

    def _vector_length(self, n: object) -> int:
        if not isinstance(n, int | np.integer) or not 1 <= n <= MAX_VECTOR or not self.ndim:
            raise compile_error(
                Code.RANGE,
                f"a vector has 1 to {MAX_VECTOR} elements along an array's last dimension, known "
                "when compiling",
                "give a plain int, such as `16 // x.dtype.itemsize`",
            )
        return int(n)

    def _atomic(self, name: str, index: Any, values: Sequence[Any], order: str) -> Any:
        check_dtype(name, self.dtype, f"`{name}`")
        if not isinstance(order, str) or order not in ORDERS:
            raise compile_error(
                Code.TYPE,
                f"{order!r} is no memory order",
                f"use one of {', '.join(map(repr, ORDERS))}",
            )
        row = OPS[name]  # only a read can acquire, and only a write can release
        order = ORDERS[(row.reads and order in ACQUIRING) + 2 * (row.writes and order in RELEASING)]
        return self._write(name, index, values, order=order)

    if TYPE_CHECKING:

        @overload
        def atomic_add(
            self, index: Index, value: PerLaneLike[T], order: Order = ...
        ) -> PerLane[T]: ...
        @overload
        def atomic_add(
            self, index: UniformIndex, value: SingleLane[T, L], order: Order = ...
        ) -> SingleLane[T, L]: ...
        def atomic_add(self, index: Any, value: Any, order: Order = ...) -> Any: ...

        atomic_min = atomic_max = atomic_exchange = atomic_and = atomic_or = atomic_xor = atomic_add
    else:
        atomic_add = _update("atomic_add", "Add, and give the old value.")
        atomic_min = _update("atomic_min", "Keep the lesser, and give the old value.")
        atomic_max = _update("atomic_max", "Keep the greater, and give the old value.")
        atomic_exchange = _update("atomic_exchange", "Store, and give the old value.")
        atomic_and = _update(
            "atomic_and", "Clear the bits that `value` lacks, and give the old value."
        )
        atomic_or = _update("atomic_or", "Set the bits of `value`, and give the old value.")
        atomic_xor = _update("atomic_xor", "Flip the bits of `value`, and give the old value.")

    @overload
    def atomic_cas(
        self, index: Index, expected: PerLaneLike[T], value: PerLaneLike[T], order: Order = ...
    ) -> PerLane[T]: ...
    @overload
    def atomic_cas(
        self,
        index: UniformIndex,
        expected: SingleLike[T, L],
        value: SingleLike[T, L],
        order: Order = ...,
    ) -> SingleLane[T, L]: ...
    def atomic_cas(self, index: Any, expected: Any, value: Any, order: Order = "relaxed") -> Any:
        """Store `value` if the element has the bits of `expected`. Gives the old value."""
        return self._atomic("atomic_cas", index, [expected, value], order)

    def atomic_load(self, index: Index, order: Order = "relaxed") -> PerLane[T]:
        """Read an element that other threads change. Each lane may see a different moment."""
        loaded: PerLane[T] = self._atomic("atomic_load", index, [], order)
        return loaded

    @overload
    def atomic_store(self, index: Index, value: PerLaneLike[T], order: Order = ...) -> None: ...
    @overload
    def atomic_store(
        self, index: UniformIndex, value: SingleLane[T, Any], order: Order = ...
    ) -> None: ...
    def atomic_store(self, index: Any, value: Any, order: Order = "relaxed") -> None:
        """Write an element that other threads use at the same time."""
        self._atomic("atomic_store", index, [value], order)

    if not TYPE_CHECKING:

        def __iter__(self) -> NoReturn:
            length = f"{self._array.name}.{'size' if self.ndim == 1 else 'shape[0]'}"
            raise compile_error(
                Code.UNSUPPORTED,
                "a Buffer's length is not known when compiling",
                f"use `{length}`, and loop with `for i in wt.range({length})`",
            )

        __len__ = __iter__

        @classmethod
        @user_facing
        def __class_getitem__(cls, element):
            if isinstance(element, tuple) and len(element) != 1:
                raise compile_error(
                    Code.TYPE,
                    "a Buffer is annotated with its dtype alone",
                    "write `Buffer[f32]`: the number of dimensions is that of the array passed",
                )
            return super().__class_getitem__(element)

    def __repr__(self) -> str:
        return f"<Buffer {self._array.name}>"
