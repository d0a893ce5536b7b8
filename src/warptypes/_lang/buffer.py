"""Arrays inside a kernel."""

# mypy: disable-error-code="overload-overlap"
# Python numbers fit every overload, and the first is the one meant.

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, overload

import numpy as np

from .._core.errors import Code, user_facing
from .._core.scalars import BOOL, I32, I64, DType, i32, i64, name_of
from .._core.scopes import BLOCK
from .._ir.nodes import Const, Space, Var
from . import matrices
from .apply import Payload, apply, check_dtype, constant_of, guarded
from .atomics import Atomics
from .context import compile_error, in_kernel
from .indexing import index_payload
from .operands import describe, dtype_from, payloads
from .values import PerLane, SingleLane, T, U, Uniform, owner_among, single_lane_misused

if TYPE_CHECKING:
    from .._core.lanes import LaneId
    from .indexing import Index, UniformIndex
    from .signatures import Condition, PerLaneInt, PerLaneLike, UniformInt, UniformLike

MAX_VECTOR = 64


def _condition(where: Any) -> Payload | None:
    """None if it always holds."""
    if isinstance(where, SingleLane):
        raise single_lane_misused("a condition")
    (condition,) = payloads([where], "`where=`")
    check_dtype("any", condition.dtype, "`where=`")
    return None if isinstance(condition, Const) and condition.value else condition


class Buffer(Atomics[T]):
    """An array in a kernel: an argument of any strides, shared or local memory, or a table.

    An access takes one index a dimension, of any integer type. A negative one is out of bounds.
    """

    __slots__ = ()

    def __init__(self) -> None:
        raise compile_error(
            Code.UNSUPPORTED,
            "a Buffer cannot be made",
            "pass an array to the kernel, or call `warp.block.shared`, `warp.local` or `wt.table`",
        )

    @property
    def dtype(self) -> np.dtype[T]:
        """The element type, which is known when compiling."""
        return self._dtype

    @property
    def ndim(self) -> int:
        """The number of dimensions, which is known when compiling."""
        return self._rank

    @property
    def size(self) -> Uniform[i32]:
        """The number of elements. A launch in which it is 2**31 or more is refused."""
        return self._extent(None, I32)

    @property
    def size64(self) -> Uniform[i64]:
        """The number of elements, for an array that may hold 2**31 or more."""
        return self._extent(None, I64)

    @property
    def shape(self) -> tuple[Uniform[i32], ...]:
        """The extent of each dimension. A launch is refused if one that is used does not fit."""
        return tuple(self._extent(axis, I32) for axis in range(self.ndim))

    @property
    def shape64(self) -> tuple[Uniform[i64], ...]:
        """The extent of each dimension, for an array in which one may be 2**31 or more."""
        return tuple(self._extent(axis, I64) for axis in range(self.ndim))

    def _extent(self, axis: int | None, dtype: DType) -> Uniform[Any]:
        array, first = self._array, len(self._fixed)
        axes = range(first, array.rank) if axis is None else range(first + axis, first + axis + 1)
        if array.space is not Space.GLOBAL or not axes:
            return Uniform._of(constant_of(math.prod(array.shape[k] for k in axes), dtype))
        if axis is None and not first:
            return Uniform._of(
                apply("extent", (), (dtype,), scope=BLOCK, array=array, axis=None)[0]
            )
        first_extent, *others = (
            Uniform[Any]._of(apply("extent", (), (dtype,), scope=BLOCK, array=array, axis=k)[0])
            for k in axes
        )
        size: Uniform[Any] = math.prod(others, start=first_extent)
        if others and dtype == I32:
            apply("must_fit", (), (), array=array, axis=first)
        return size

    @overload
    def row(self, i: UniformInt | LaneId) -> Buffer[T]: ...
    @overload
    def row(self, i: PerLaneInt) -> PerLaneBuffer[T]: ...
    def row(self, i: Any) -> Buffer[T]:
        """This Buffer with its first index fixed: `x.row(i)[j]` is `x[i, j]`."""
        if not self.ndim:
            raise compile_error(
                Code.TYPE,
                f"`{self._name}` has no dimensions, so it has no rows",
                "read it by `[()]`",
            )
        payload = index_payload(i)
        if isinstance(payload, Var) and payload.mutable:  # the row keeps the value of this moment
            (payload,) = apply("copy", [payload], (payload.dtype,))
        varies = type(i) is PerLane
        fixed = *self._fixed, (PerLane if varies else Uniform)._of(payload)
        return (PerLaneBuffer if varies else type(self))._of(self._array, fixed, self._dtype)

    def view(self, dtype: type[U] | np.dtype[U]) -> Buffer[U]:
        """The same memory, with each element's bits read as another type of the same size."""
        target = dtype_from(dtype)
        if target.itemsize != self._dtype.itemsize or target == BOOL != self._array.dtype:
            raise compile_error(
                Code.TYPE,
                f"the {name_of(self._dtype)} elements of `{self._name}` cannot be viewed "
                f"as {name_of(target)}",
                "compare what you load with 0"
                if target == BOOL
                else "view it as a type of the same size; or view the array before the launch",
            )
        view: Buffer[Any] = self._of(self._array, self._fixed, target)
        return view

    @overload
    def __getitem__(self, index: UniformIndex) -> Uniform[T]: ...
    @overload
    def __getitem__(self, index: Index) -> PerLane[T]: ...
    @user_facing
    def __getitem__(self, index: Any) -> PerLane[T]:
        return self._category(index)._of(self._read("load", index, 1)[0])

    @overload
    def __setitem__(self, index: Index, value: PerLaneLike[T]) -> None: ...
    @overload
    def __setitem__(self, index: UniformIndex, value: SingleLane[T, Any]) -> None: ...
    @user_facing
    def __setitem__(self, index: Any, value: Any) -> None:
        self._write("store", index, [value])

    def _load(self, name: str, index: Any, where: Any, others: Sequence[Any]) -> list[PerLane[T]]:
        if any(isinstance(other, SingleLane) for other in others):
            raise single_lane_misused("a part of a load")
        condition, count = _condition(where), len(others)
        if condition is None:
            return [self._category(index)._of(p) for p in self._read(name, index, count)]
        if any(other is None for other in others):
            raise compile_error(
                Code.TYPE,
                "a load with `where=` must say what the other lanes get",
                "add `other=0`, or what suits",
            )
        otherwise = self._values(others, "`other=` for")
        loaded = guarded(condition, lambda: self._read(name, index, count), otherwise)
        return [self._category(index, where, *others)._of(payload) for payload in loaded]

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
        return self._load("load", index, where, [other])[0]

    @overload
    def load_vector(
        self,
        index: UniformIndex,
        n: int,
        *,
        where: Uniform[np.bool_] = ...,
        other: UniformLike[T] = ...,
    ) -> tuple[Uniform[T], ...]: ...
    @overload
    def load_vector(
        self,
        index: Index,
        n: int,
        *,
        where: Condition = ...,
        other: PerLaneLike[T] | Sequence[PerLaneLike[T]] = ...,
    ) -> tuple[PerLane[T], ...]: ...
    def load_vector(
        self, index: Any, n: int, *, where: Any = True, other: Any = None
    ) -> tuple[PerLane[T], ...]:
        """Read `n` neighbours in the last dimension, in 16-byte accesses where the address allows.

        Lanes that fail `where` read nothing, and get `other`: one value for all `n`, or `n` values.
        """
        n = self._vector_length(n)
        others = other if isinstance(other, tuple | list) else [other] * n
        if len(others) != n:
            raise compile_error(
                Code.TYPE,
                f"`other=` has {len(others)} values, but the vector has {n}",
                f"give one value, or {n}",
            )
        return tuple(self._load("load_vector", index, where, others))

    def _store(self, name: str, index: Any, values: Sequence[Any], where: Any) -> None:
        condition = _condition(where)
        owner_among([*values, where], "a store")

        def store() -> list[Payload]:
            self._write(name, index, values)
            return []

        if condition is None:
            store()
        else:
            self._check_writable()
            guarded(condition, store, [])

    @overload
    def store(self, index: Index, value: PerLaneLike[T], *, where: Condition = ...) -> None: ...
    @overload
    def store(
        self,
        index: UniformIndex,
        value: SingleLane[T, Any],
        *,
        where: Uniform[np.bool_] | bool = ...,
    ) -> None: ...
    def store(self, index: Any, value: Any, *, where: Any = True) -> None:
        """Write an element in the lanes where the condition holds."""
        self._store("store", index, [value], where)

    def store_vector(
        self, index: Index, values: Sequence[PerLaneLike[T]], *, where: Condition = True
    ) -> None:
        """Write neighbours in the last dimension, in 16-byte accesses where the address allows."""
        if not isinstance(values, tuple | list):
            raise compile_error(
                Code.TYPE, f"`store_vector` takes a tuple or list, not {describe(values)}"
            )
        self._vector_length(len(values))
        self._store("store_vector", index, values, where)

    def _vector_length(self, n: object) -> int:
        if not isinstance(n, int | np.integer) or not 1 <= n <= MAX_VECTOR or not self.ndim:
            raise compile_error(
                Code.RANGE,
                f"a vector has 1 to {MAX_VECTOR} elements along an array's last dimension, known "
                "when compiling",
                "give a compile-time int, such as `16 // x.dtype.itemsize`",
            )
        return int(n)

    def copy_async(
        self,
        index: Index,
        source: Buffer[T],
        source_index: Index,
        n: int,
        *,
        where: Condition = True,
    ) -> None:
        """Start a copy of `n` elements (4, 8 or 16 bytes) from an argument to this shared array.

        Lanes that fail `where` read nothing, and store zeros. Both addresses are multiples of the
        copy's size. No thread may touch the destination until this one's `warp.wait_copies`.
        """
        in_kernel("`copy_async`")
        matrices.copy_async(self, index, source, source_index, n, _condition(where))

    if not TYPE_CHECKING:

        def __iter__(self) -> NoReturn:
            length = f"{self._name}.{'size' if self.ndim == 1 else 'shape[0]'}"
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
        return f"<Buffer {self._name}>"


class PerLaneBuffer(Buffer[T]):
    """A Buffer that differs between lanes, so that no load from it is Uniform.

    `warp.local` gives one, and so does `x.row(i)` for a PerLane `i`.
    """

    __slots__ = ()

    if TYPE_CHECKING:

        def __getitem__(self, index: Index) -> PerLane[T]: ...  # type: ignore[override]
        def row(self, i: PerLaneInt | LaneId) -> PerLaneBuffer[T]: ...
        def view(self, dtype: type[U] | np.dtype[U]) -> PerLaneBuffer[U]: ...
        def load(  # type: ignore[override]
            self, index: Index, *, where: Condition = ..., other: PerLaneLike[T] = ...
        ) -> PerLane[T]: ...
        def load_vector(  # type: ignore[override]
            self,
            index: Index,
            n: int,
            *,
            where: Condition = ...,
            other: PerLaneLike[T] | Sequence[PerLaneLike[T]] = ...,
        ) -> tuple[PerLane[T], ...]: ...
