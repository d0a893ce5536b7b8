"""How a Buffer turns indices into accesses. A row or a view leaves no trace in the IR."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias

from .._core.errors import Code
from .._core.lanes import LaneId
from .._core.scalars import BOOL, I32, I64, DType, is_integer
from .._ir.nodes import Array, Const, Space
from .._ir.operations import OPS
from .apply import Payload, apply, constant_of
from .context import compile_error
from .operands import describe, payloads
from .values import AnyValue, PerLane, SingleLane, T, Uniform, owner_among, single_lane_misused

if TYPE_CHECKING:
    from .signatures import PerLaneInt, UniformInt

    UniformIndex: TypeAlias = UniformInt | LaneId | tuple[UniformInt | LaneId, ...]
    Index: TypeAlias = PerLaneInt | LaneId | tuple[PerLaneInt | LaneId, ...]


def index_payload(part: Any) -> Payload:
    if isinstance(part, SingleLane):
        raise single_lane_misused("an index")
    if isinstance(part, LaneId) or type(part) is int:
        return constant_of(int(part), I32 if abs(int(part)) < 2**31 else I64)
    (payload,) = payloads([part], "an index")
    if not is_integer(payload.dtype):
        raise compile_error(
            Code.TYPE,
            f"an index is an integer, not {describe(part)}",
            "convert it by `.astype(i32)`",
        )
    return payload


def viewed(payload: Payload, dtype: DType) -> Payload:
    return payload if payload.dtype == dtype else apply("view", [payload], (dtype,))[0]


class Indexed(Generic[T]):
    """The part of `_array` whose leading indices are `_fixed`, with its bits read as `_dtype`."""

    __slots__ = ("_array", "_dtype", "_fixed")
    _array: Array
    _dtype: DType
    _fixed: tuple[PerLane[Any], ...]

    @classmethod
    def _of(
        cls, array: Array, fixed: tuple[PerLane[Any], ...] = (), dtype: DType | None = None
    ) -> Self:
        buffer = object.__new__(cls)
        buffer._array, buffer._fixed = array, fixed
        buffer._dtype = array.dtype if dtype is None else dtype
        return buffer

    @property
    def _rank(self) -> int:
        return self._array.rank - len(self._fixed)

    @property
    def _name(self) -> str:
        return self._array.name + ".row(...)" * len(self._fixed)

    def _parts(self, index: Any) -> tuple[Any, ...]:
        """One index for each dimension of the whole array."""
        parts, name, rank = index if isinstance(index, tuple) else (index,), self._name, self._rank
        if any(isinstance(part, slice) or part is ... for part in parts):
            raise compile_error(
                Code.UNSUPPORTED,
                "a Buffer cannot be sliced",
                "index one element, take a row by `.row(i)`, or read several by `load_vector`",
            )
        if len(parts) != rank:
            example = ", ".join("ijklmnop"[:rank]) or "()"
            fix = f"give one index a dimension, as in `{name}[{example}]`"
            raise compile_error(
                Code.TYPE,
                f"`{name}` has {rank} dimension(s), but is given {len(parts)} index(es)",
                f"{fix}, or "
                + (f"take a row by `{name}.row(i)`" if len(parts) < rank else "reshape the array"),
            )
        return (*self._fixed, *parts)

    def _index(self, index: Any) -> list[Payload]:
        return [index_payload(part) for part in self._parts(index)]

    def _category(self, index: Any, *others: Any) -> type[PerLane[Any]]:
        """Of what is loaded at this index."""
        varies = PerLane in map(type, (*self._parts(index), *others))
        return PerLane if varies or self._array.space is Space.LOCAL else Uniform

    def _values(self, values: Sequence[Any], what: str) -> list[Payload]:
        return payloads(values, f"{what} `{self._name}`", self._dtype)

    def _read(self, name: str, index: Any, count: int) -> list[Payload]:
        array, at = self._array, self._index(index)
        known = [i.value.item() for i in at if isinstance(i, Const)]
        in_range = len(known) == len(at) and all(
            0 <= i < n for i, n in zip(known, array.shape, strict=False)
        )
        if array.values is not None and name == "load" and in_range:
            loaded: Sequence[Payload] = [Const(array.values[(*known,)])]
        else:
            loaded = apply(name, at, (array.dtype,) * count, array=array)
        return [viewed(payload, self._dtype) for payload in loaded]

    def _check_writable(self) -> None:
        if self._array.space is Space.CONSTANT:
            raise compile_error(
                Code.TYPE,
                f"`{self._name}` is a table, which is read-only",
                "write to an argument, to `warp.block.shared` or to `warp.local` instead",
            )
        if self._array.dtype == BOOL != self._dtype:
            raise compile_error(
                Code.TYPE,
                f"`{self._name}` holds bools, so it cannot be written through a view",
                "store `value != 0` in the array itself",
            )

    def _write(self, name: str, index: Any, values: Sequence[Any], **attrs: Any) -> Any:
        """A store or an atomic."""
        self._check_writable()
        array, row, at = self._array, OPS[name], self._index(index)
        stored = self._values(values, f"`{name}` on" if row.atomic else "a store to")
        owner = owner_among([*self._parts(index), *values], "a store or an atomic")
        if owner is not None:
            attrs["owner"] = owner
        if not row.atomic:
            stored = [viewed(payload, array.dtype) for payload in stored]
        elif self._dtype != array.dtype:
            attrs["dtype"] = self._dtype
        old = apply(name, [*at, *stored], (self._dtype,) * row.reads, array=array, **attrs)
        category: type[AnyValue[Any]] = PerLane if owner is None else SingleLane
        return category._of(old[0], owner) if old else None
