"""The collectives, in classes by which scopes have them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar, overload

import numpy as np

from .._analysis.rules import OWN_SOURCES
from .._core.aggregates import map_leaves
from .._core.errors import Code, KernelFault, user_facing
from .._core.lanes import LaneId
from .._core.scalars import I32, U64, bool_, i32, is_fp8, is_integer, u8, u64
from .._core.scopes import BLOCK, ScopeId
from .._ir.nodes import Const
from .._ir.operations import OPS, Result
from . import custom, lanewise
from .apply import Payload, check_dtype, constant_of
from .context import CURRENT_KERNEL, compile_error
from .operands import describe, payloads
from .values import AnyValue, PerLane, SingleLane, U, Uniform, compute, single_lane_misused

if TYPE_CHECKING:
    from .signatures import B, Condition, N, PerLaneInt, PerLaneLike, S, T

    Pair: TypeAlias = tuple[PerLane[T], PerLane[U]]

# One value, or a tuple of them.
Values = TypeVar("Values", bound="PerLane[Any] | tuple[PerLane[Any], ...]")
Many = TypeVar("Many", bound="tuple[PerLane[Any] | tuple[Any, ...], ...]")
_Named = TypeVar("_Named", bound=NamedTuple)


class Scope:
    """What every scope with collectives has. All members must call each one together."""

    __slots__ = ()
    _noun: str
    _scope: ScopeId
    _warp_width: int
    _shares_uniforms = False  # whether a shared result is the same in the whole warp

    @property
    def _limit(self) -> int:
        """The most members that it can have."""
        raise NotImplementedError

    def _extra_operands(self, what: str) -> list[Payload]:
        return []

    def _require_flow(self, what: str) -> None:
        self._extra_operands(what)
        lanewise.require_flow(self._scope, what)

    def _operand(self, name: str, x: Any, what: str) -> Payload:
        if isinstance(x, SingleLane):
            raise single_lane_misused(f"given to {what}, which reads every lane")
        (payload,) = payloads([x], what)
        check_dtype(name, payload.dtype, what)
        return payload

    def _run(self, name: str, args: Sequence[Payload], what: str) -> Sequence[Payload]:
        args = [*args, *self._extra_operands(what)]
        return lanewise.collective(name, self._scope, self._warp_width, args, what)

    @user_facing
    def _collect(self, name: str, x: Any, n: Any = None, *, spelled: str = "") -> PerLane[Any]:
        """`n` is the lane, distance or mask, for those that have one."""
        row, what = OPS[name], f"`{self._noun}.{spelled or name}`"
        args = [self._operand(name, x, what)]
        if row.agreed or row.result is Result.AS_SOURCE:
            args.append(
                self._lane_operand(n, f"the {row.agreed or 'lane'} of {what}", bool(row.agreed))
            )
        shared = row.result is Result.SHARED and self._shares_uniforms
        return (Uniform if shared else PerLane)._of(self._run(name, args, what)[0])

    @user_facing
    def _move(self, name: str, x: Any, n: Any) -> Any:
        """A shuffle or broadcast of one value, or of each item of a tuple."""
        return map_leaves(lambda item: self._collect(name, item, n), x)

    def _lane_operand(self, n: Any, what: str, agreed: bool) -> Payload:
        if isinstance(n, LaneId | int | np.integer):
            n = int(n)
        elif not isinstance(n, AnyValue) or not is_integer(n.dtype):
            raise compile_error(Code.TYPE, f"{what} is an integer or a LaneId, not {describe(n)}")
        elif isinstance(n, SingleLane):
            raise single_lane_misused(what)
        elif isinstance(n._payload, Const):
            n = n._payload.value.item()
        if isinstance(n, int):
            if not 0 <= n < self._limit:
                raise compile_error(
                    Code.RANGE,
                    f"{what} is {n}, but this {self._noun} has only 0..{self._limit - 1}",
                    "derive it from the width, as in "
                    f"`{self._noun}.{'threads' if self._scope == BLOCK else 'width'} - 1`",
                )
            return constant_of(n, I32)
        if agreed and CURRENT_KERNEL.get() is None and not isinstance(n, Uniform):
            try:
                self._collect("assume_uniform", n)
            except KernelFault:
                raise compile_error(
                    Code.UNIFORM,
                    f"{what} must be the same in the whole {self._noun}, but it differs",
                    OWN_SOURCES,
                ) from None
        payload: Payload = n._payload
        return payload

    def sum(self, x: PerLaneLike[N]) -> PerLane[N]:
        """Add up the members' values.

        All members must call it together, and all get the result. The sum has the dtype of `x`, so
        integers can wrap. Floats are added in one fixed order.

        >>> warp = Warp(4)
        >>> warp.sum(PerLane([3, 1, 4, 1]))
        Uniform[i32](9)
        >>> warp.tile(2).sum(PerLane([3, 1, 4, 1]))
        PerLane[i32]([4 4 5 5])
        """
        return self._collect("sum", x)

    def min(self, x: PerLaneLike[S]) -> PerLane[S]:
        """Find the least of the members' values. If any is NaN, so is the result.

        All members must call it together, and all get the result.

        >>> Warp(4).min(PerLane([3, 1, 4, 1]))
        Uniform[i32](1)
        """
        return self._collect("min", x)

    def max(self, x: PerLaneLike[S]) -> PerLane[S]:
        """Find the greatest of the members' values. If any is NaN, so is the result.

        All members must call it together, and all get the result.

        >>> Warp(4).max(PerLane([3, 1, 4, 1]))
        Uniform[i32](4)
        """
        return self._collect("max", x)

    def any(self, p: Condition) -> PerLane[bool_]:
        """Tell whether `p` is true in at least one member.

        All members must call it together, and all get the result.

        >>> Warp(4).any(PerLane([3, 1, 4, 1]) > 3)
        Uniform[bool_](True)
        """
        return self._collect("any", p)

    def all(self, p: Condition) -> PerLane[bool_]:
        """Tell whether `p` is true in every member.

        All members must call it together, and all get the result.

        >>> Warp(4).all(PerLane([3, 1, 4, 1]) > 1)
        Uniform[bool_](False)
        """
        return self._collect("all", p)

    def count(self, p: Condition) -> PerLane[i32]:
        """Count the members in which `p` is true.

        All members must call it together, and all get the result.

        >>> Warp(4).count(PerLane([3, 1, 4, 1]) > 1)
        Uniform[i32](2)
        """
        return self._collect("count", p)

    @overload
    def broadcast(self, x: PerLaneLike[S], lane: PerLaneInt | LaneId) -> PerLane[S]: ...
    @overload
    def broadcast(self, x: Many, lane: PerLaneInt | LaneId) -> Many: ...
    def broadcast(self, x: Any, lane: Any) -> Any:
        """Give every member the value that member `lane` has. `x` may be a tuple.

        All members must call it together, with the same `lane`, and all get the result.

        >>> Warp(4).broadcast(PerLane([3, 1, 4, 1]), 2)
        Uniform[i32](4)
        """
        return self._move("broadcast", x, lane)

    def assume_uniform(self, x: PerLaneLike[S]) -> PerLane[S]:
        """Promise that all members have the same value, where the compiler cannot see it.

        All members must call it together, and all get the result. The simulator and eager mode
        check the promise. A GPU does so only under `using(checked=True)`.

        >>> Warp(4).assume_uniform(PerLane([7, 7, 7, 7]))
        Uniform[i32](7)
        """
        return self._collect("assume_uniform", x)

    def inclusive_sum(self, x: PerLaneLike[N]) -> PerLane[N]:
        """Give member i the sum of the values of members 0 to i.

        All members must call it together, and each gets its own result.

        >>> Warp(4).inclusive_sum(PerLane([3, 1, 4, 1]))
        PerLane[i32]([3 4 8 9])
        """
        return self._collect("inclusive_sum", x)

    def exclusive_sum(self, x: PerLaneLike[N]) -> PerLane[N]:
        """Give member i the sum of the values of members 0 to i - 1. Member 0 gets 0.

        All members must call it together, and each gets its own result.

        >>> Warp(4).exclusive_sum(PerLane([3, 1, 4, 1]))
        PerLane[i32]([0 3 4 8])
        """
        return self._collect("exclusive_sum", x)

    @user_facing
    def sync(self) -> None:
        """Wait for all members, and put their earlier memory accesses before their later ones.

        All members must call it together. It has no result. No other collective orders memory.

        >>> @wt.kernel
        ... def reverse(warp, x):
        ...     v = x[3 - warp.block.thread]
        ...     warp.block.sync()  # every thread has read before any writes
        ...     x[warp.block.thread] = v
        >>> x = np.array([3, 1, 4, 5])
        >>> reverse[1, 4](x)
        >>> print(x)
        [5 4 1 3]
        """
        self._run("sync", [], f"`{self._noun}.sync`")


class LaneScope(Scope):
    """A Warp, Tile or Group. Lane numbers and ballot bits count within it."""

    __slots__ = ()

    @property
    def _rank(self) -> PerLane[i32]:
        raise NotImplementedError

    def bit_and(self, x: PerLane[B] | B | int) -> PerLane[B]:
        """Keep the bits that are set in every member's value.

        All members must call it together, and all get the result.

        >>> bin(int(Warp(4).bit_and(PerLane([0b0111, 0b0110, 0b1110, 0b0110]))))
        '0b110'
        """
        return self._collect("bit_and", x)

    def bit_or(self, x: PerLane[B] | B | int) -> PerLane[B]:
        """Keep the bits that are set in at least one member's value.

        All members must call it together, and all get the result.

        >>> bin(int(Warp(4).bit_or(PerLane([0b0111, 0b0110, 0b1110, 0b0110]))))
        '0b1111'
        """
        return self._collect("bit_or", x)

    def bit_xor(self, x: PerLane[B] | B | int) -> PerLane[B]:
        """Keep the bits that are set in an odd number of the members' values.

        All members must call it together, and all get the result.

        >>> bin(int(Warp(4).bit_xor(PerLane([0b0111, 0b0110, 0b1110, 0b0110]))))
        '0b1001'
        """
        return self._collect("bit_xor", x)

    def ballot(self, p: Condition) -> PerLane[u64]:
        """Make a `u64` mask, whose bit i is set if `p` is true in member i.

        All members must call it together, and all get the result.

        >>> Warp(4).ballot(PerLane([3, 1, 4, 1]) > 1)
        Uniform[u64](0x5: lanes {0, 2})
        """
        return self._collect("ballot", p)

    def match_all(self, x: PerLaneLike[S]) -> PerLane[bool_]:
        """Tell whether all members have the same value. It compares bits, so 0.0 is not -0.0.

        All members must call it together, and all get the result.

        >>> Warp(4).match_all(PerLane([3, 1, 4, 1]))
        Uniform[bool_](False)
        """
        return self._collect("match_all", x)

    def match_any(self, x: PerLaneLike[S]) -> PerLane[u64]:
        """Give each member a `u64` mask of the members that have its value, bit for bit.

        All members must call it together, and each gets its own result.

        >>> [bin(mask) for mask in Warp(4).match_any(PerLane([3, 1, 4, 1]))]
        ['0b1', '0b1010', '0b100', '0b1010']
        """
        return self._collect("match_any", x)

    @overload
    def shuffle(self, x: PerLaneLike[S], lane: PerLaneInt | LaneId) -> PerLane[S]: ...
    @overload
    def shuffle(self, x: Many, lane: PerLaneInt | LaneId) -> Many: ...
    def shuffle(self, x: Any, lane: Any) -> Any:
        """Give each member the value of the member that its `lane` names. `x` may be a tuple.

        All members must call it together, and each gets its own result. A `lane` outside the scope
        is an error: it does not wrap.

        >>> Warp(4).shuffle(PerLane([10, 11, 12, 13]), PerLane([3, 0, 0, 2]))
        PerLane[i32]([13 10 10 12])
        """
        return self._move("shuffle", x, lane)

    @overload
    def shuffle_up(self, x: PerLaneLike[S], distance: PerLaneInt) -> PerLane[S]: ...
    @overload
    def shuffle_up(self, x: Many, distance: PerLaneInt) -> Many: ...
    def shuffle_up(self, x: Any, distance: Any) -> Any:
        """Lane i gets the value of lane i - distance. The first `distance` lanes keep their own.

        All members must call it together, with the same `distance`, and each gets its own result.
        `x` may be a tuple.

        >>> Warp(4).shuffle_up(PerLane([10, 11, 12, 13]), 1)
        PerLane[i32]([10 10 11 12])
        """
        return self._move("shuffle_up", x, distance)

    @overload
    def shuffle_down(self, x: PerLaneLike[S], distance: PerLaneInt) -> PerLane[S]: ...
    @overload
    def shuffle_down(self, x: Many, distance: PerLaneInt) -> Many: ...
    def shuffle_down(self, x: Any, distance: Any) -> Any:
        """Lane i gets the value of lane i + distance. The last `distance` lanes keep their own.

        All members must call it together, with the same `distance`, and each gets its own result.
        `x` may be a tuple.

        >>> Warp(4).shuffle_down(PerLane([10, 11, 12, 13]), 1)
        PerLane[i32]([11 12 13 13])
        """
        return self._move("shuffle_down", x, distance)

    @overload
    def shuffle_xor(self, x: PerLaneLike[S], mask: PerLaneInt) -> PerLane[S]: ...
    @overload
    def shuffle_xor(self, x: Many, mask: PerLaneInt) -> Many: ...
    def shuffle_xor(self, x: Any, mask: Any) -> Any:
        """Lane i gets the value of lane i ^ mask, so the lanes swap values in pairs.

        All members must call it together, with the same `mask`, and each gets its own result. `x`
        may be a tuple.

        >>> warp = Warp(4)
        >>> warp.shuffle_xor(PerLane([10, 11, 12, 13]), 1)
        PerLane[i32]([11 10 13 12])
        >>> warp.shuffle_xor(PerLane([10, 11, 12, 13]), 2)
        PerLane[i32]([12 13 10 11])
        """
        return self._move("shuffle_xor", x, mask)

    @user_facing
    def scan(self, x: Values, op: Callable[[Values, Values], Values]) -> Values:
        """Give member i the values of members 0 to i, combined by `op`. `x` may be a tuple.

        All members must call it together, and each gets its own result. `op(a, b)` must be
        associative and have no side effects. It gets the lower members as `a`.

        >>> Warp(4).scan(PerLane([3, 1, 4, 1]), wt.maximum)
        PerLane[i32]([3 3 4 4])
        """
        what = f"`{self._noun}.scan`"
        self._require_flow(what)
        running, rank = custom.Operands(x, op, what), self._rank
        for step in range(self._limit.bit_length() - 1):
            lower = [
                self._collect("shuffle_up", v, 1 << step, spelled="scan") for v in running.values
            ]
            running.combine(rank >= 1 << step, lower, running.values)
        result: Values = running.packed(running.values)
        return result

    @user_facing
    def rank_in(self, mask: PerLane[u64] | u64 | int) -> PerLane[i32]:
        """Count the bits of `mask` that are set below this member's own bit.

        It is not a collective, so any lanes may call it, and each gets its own result. With a
        ballot, it numbers the lanes that voted yes.

        >>> Warp(4).rank_in(0b1101)
        PerLane[i32]([0 1 1 2])
        """
        if isinstance(mask, SingleLane):
            raise single_lane_misused("every lane's mask")
        bits: PerLane[u64] = PerLane._of(payloads([mask], "the mask of `rank_in`", U64)[0])
        rank: PerLane[i32] = compute("popcount", [bits & (u64(1) << self._rank) - 1])
        return rank


class ReducingScope(Scope):
    """A Warp, Tile or Block."""

    __slots__ = ()

    def _reduce(self, running: custom.Operands, what: str) -> None:
        """Leave the combination of all members' values in the first member."""
        raise NotImplementedError

    @user_facing
    def all_reduce(self, x: Values, op: Callable[[Values, Values], Values]) -> Values:
        """Combine all members' values by `op`. `x` may be a tuple.

        All members must call it together, and all get the result. `op(a, b)` must be associative
        and have no side effects. It gets the lower members as `a`.

        >>> Warp(4).all_reduce(PerLane([3, 1, 4, 1]), lambda a, b: a * b)
        Uniform[i32](12)
        """
        what = f"`{self._noun}.all_reduce`"
        self._require_flow(what)
        running = custom.Operands(x, op, what)
        self._reduce(running, what)
        shared = [self._collect("broadcast", v, 0, spelled="all_reduce") for v in running.values]
        result: Values = running.totals(shared, self._scope)
        return result


class SortingScope(LaneScope, ReducingScope):
    """A Warp or Tile."""

    __slots__ = ()

    def sort(self, x: PerLaneLike[S]) -> PerLane[S]:
        """Sort the members' values, so that member 0 gets the least. NaN comes last.

        All members must call it together, and each gets its own result.

        >>> Warp(4).sort(PerLane([3, 1, 4, 1]))
        PerLane[i32]([1 1 3 4])
        """
        return self._collect("sort", x)

    @user_facing
    def sort_pairs(self, keys: PerLane[T], values: PerLaneLike[S]) -> tuple[PerLane[T], PerLane[S]]:
        """Sort the keys, and move each value with its key. Equal keys keep their order.

        All members must call it together, and each gets its own result.

        >>> warp = Warp(4)
        >>> warp.sort_pairs(PerLane([3, 1, 4, 1]), warp.lane)
        (PerLane[i32]([1 1 3 4]), PerLane[i32]([1 3 0 2]))
        """
        what = f"`{self._noun}.sort_pairs`"
        if isinstance(values, PerLane) and is_fp8(values._payload.dtype):  # only its bits move
            ordered, bits = self.sort_pairs(keys, values.view(u8))
            return ordered, bits.view(values.dtype)
        moved = self._run(
            "sort_pairs", [self._operand("sort_pairs", x, what) for x in (keys, values)], what
        )
        return PerLane._of(moved[0]), PerLane._of(moved[1])


class UniformScope(ReducingScope):
    """A Warp or Block, where a result that all members share is a Uniform."""

    __slots__ = ()
    _shares_uniforms = True

    # These have no docstrings, so that editors show the inherited ones.
    if TYPE_CHECKING:

        def sum(self, x: PerLaneLike[N]) -> Uniform[N]: ...
        def min(self, x: PerLaneLike[S]) -> Uniform[S]: ...
        def max(self, x: PerLaneLike[S]) -> Uniform[S]: ...
        def any(self, p: Condition) -> Uniform[bool_]: ...
        def all(self, p: Condition) -> Uniform[bool_]: ...
        def count(self, p: Condition) -> Uniform[i32]: ...
        @overload  # type: ignore[override]
        def broadcast(self, x: PerLaneLike[S], lane: PerLaneInt | LaneId) -> Uniform[S]: ...
        @overload
        def broadcast(self, x: _Named, lane: PerLaneInt | LaneId) -> _Named: ...
        @overload
        def broadcast(
            self, x: tuple[PerLane[T], PerLane[U]], lane: PerLaneInt | LaneId
        ) -> tuple[Uniform[T], Uniform[U]]: ...
        @overload
        def broadcast(self, x: Many, lane: PerLaneInt | LaneId) -> Many: ...
        def broadcast(self, x: Any, lane: Any) -> Any: ...

        @overload  # type: ignore[override]
        def all_reduce(
            self, x: PerLane[T], op: Callable[[PerLane[T], PerLane[T]], PerLane[T]]
        ) -> Uniform[T]: ...
        @overload
        def all_reduce(self, x: _Named, op: Callable[[_Named, _Named], _Named]) -> _Named: ...
        @overload
        def all_reduce(
            self, x: Pair[T, U], op: Callable[[Pair[T, U], Pair[T, U]], Pair[T, U]]
        ) -> tuple[Uniform[T], Uniform[U]]: ...
        @overload
        def all_reduce(self, x: Many, op: Callable[[Many, Many], Many]) -> Many: ...
        def all_reduce(self, x: Any, op: Any) -> Any: ...

        def assume_uniform(self, x: PerLaneLike[S]) -> Uniform[S]: ...
