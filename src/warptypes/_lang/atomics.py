"""A Buffer's atomic operations."""

# mypy: disable-error-code="overload-overlap"
# Python numbers fit every overload, and the first is the one meant.

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

from .._core.errors import Code
from .._ir.nodes import Space
from .._ir.operations import ACQUIRING, OPS, ORDERS, RELEASING
from .apply import check_dtype
from .context import compile_error
from .indexing import Indexed
from .values import L, PerLane, SingleLane, T

if TYPE_CHECKING:
    from .indexing import Index, UniformIndex
    from .signatures import PerLaneLike, SingleLike

Order: TypeAlias = Literal["relaxed", "acquire", "release", "acq_rel"]


class Atomics(Indexed[T]):
    __slots__ = ()

    def _atomic(self, name: str, index: Any, values: Sequence[Any], order: str) -> Any:
        check_dtype(name, self._dtype, f"`{name}`")
        if self._array.space is Space.LOCAL:
            raise compile_error(
                Code.TYPE,
                f"`{self._name}` is local, so no other thread sees it and it has no atomics",
                "use an ordinary load and store, as in `a[i] += v`",
            )
        if not isinstance(order, str) or order not in ORDERS:
            raise compile_error(
                Code.TYPE,
                f"{order!r} is no memory order",
                f"use one of {', '.join(map(repr, ORDERS))}",
            )
        row = OPS[name]  # only a read can acquire, and only a write can release
        order = ORDERS[(row.reads and order in ACQUIRING) + 2 * (row.writes and order in RELEASING)]
        return self._write(name, index, values, order=order)

    @overload
    def atomic_add(self, index: Index, value: PerLaneLike[T], order: Order = ...) -> PerLane[T]: ...
    @overload
    def atomic_add(
        self, index: UniformIndex, value: SingleLane[T, L], order: Order = ...
    ) -> SingleLane[T, L]: ...
    def atomic_add(self, index: Any, value: Any, order: Order = "relaxed") -> Any:
        """Add `value` to the element, and return the old value."""
        return self._atomic("atomic_add", index, [value], order)

    @overload
    def atomic_min(self, index: Index, value: PerLaneLike[T], order: Order = ...) -> PerLane[T]: ...
    @overload
    def atomic_min(
        self, index: UniformIndex, value: SingleLane[T, L], order: Order = ...
    ) -> SingleLane[T, L]: ...
    def atomic_min(self, index: Any, value: Any, order: Order = "relaxed") -> Any:
        """Keep the lesser of the element and `value`, and return the old value."""
        return self._atomic("atomic_min", index, [value], order)

    @overload
    def atomic_max(self, index: Index, value: PerLaneLike[T], order: Order = ...) -> PerLane[T]: ...
    @overload
    def atomic_max(
        self, index: UniformIndex, value: SingleLane[T, L], order: Order = ...
    ) -> SingleLane[T, L]: ...
    def atomic_max(self, index: Any, value: Any, order: Order = "relaxed") -> Any:
        """Keep the greater of the element and `value`, and return the old value."""
        return self._atomic("atomic_max", index, [value], order)

    @overload
    def atomic_exchange(
        self, index: Index, value: PerLaneLike[T], order: Order = ...
    ) -> PerLane[T]: ...
    @overload
    def atomic_exchange(
        self, index: UniformIndex, value: SingleLane[T, L], order: Order = ...
    ) -> SingleLane[T, L]: ...
    def atomic_exchange(self, index: Any, value: Any, order: Order = "relaxed") -> Any:
        """Store `value`, and return the old value."""
        return self._atomic("atomic_exchange", index, [value], order)

    @overload
    def atomic_and(self, index: Index, value: PerLaneLike[T], order: Order = ...) -> PerLane[T]: ...
    @overload
    def atomic_and(
        self, index: UniformIndex, value: SingleLane[T, L], order: Order = ...
    ) -> SingleLane[T, L]: ...
    def atomic_and(self, index: Any, value: Any, order: Order = "relaxed") -> Any:
        """Clear the bits that `value` lacks, and return the old value."""
        return self._atomic("atomic_and", index, [value], order)

    @overload
    def atomic_or(self, index: Index, value: PerLaneLike[T], order: Order = ...) -> PerLane[T]: ...
    @overload
    def atomic_or(
        self, index: UniformIndex, value: SingleLane[T, L], order: Order = ...
    ) -> SingleLane[T, L]: ...
    def atomic_or(self, index: Any, value: Any, order: Order = "relaxed") -> Any:
        """Set the bits of `value`, and return the old value."""
        return self._atomic("atomic_or", index, [value], order)

    @overload
    def atomic_xor(self, index: Index, value: PerLaneLike[T], order: Order = ...) -> PerLane[T]: ...
    @overload
    def atomic_xor(
        self, index: UniformIndex, value: SingleLane[T, L], order: Order = ...
    ) -> SingleLane[T, L]: ...
    def atomic_xor(self, index: Any, value: Any, order: Order = "relaxed") -> Any:
        """Flip the bits of `value`, and return the old value."""
        return self._atomic("atomic_xor", index, [value], order)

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
