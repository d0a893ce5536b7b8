"""The collectives, in classes by which scopes have them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar, overload

import numpy as np

from .._analysis.rules import OWN_SOURCES
from .._core.aggregates import map_leaves
from .._core.errors import Code, KernelFault, user_facing
from .._core.lanes import LaneId
from .._core.scalars import I32, U64, bool_, i32, is_integer, u64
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
        """The members' sum, in every member. Floats are added in one fixed order."""
        return self._collect("sum", x)

    def min(self, x: PerLaneLike[S]) -> PerLane[S]:
        """The members' least value, in every member. NaN wins."""
        return self._collect("min", x)

    def max(self, x: PerLaneLike[S]) -> PerLane[S]:
        """The members' greatest value, in every member. NaN wins."""
        return self._collect("max", x)

    def any(self, p: Condition) -> PerLane[bool_]:
        """Whether `p` holds in any member."""
        return self._collect("any", p)

    def all(self, p: Condition) -> PerLane[bool_]:
        """Whether `p` holds in every member."""
        return self._collect("all", p)

    def count(self, p: Condition) -> PerLane[i32]:
        """In how many members `p` holds."""
        return self._collect("count", p)

    @overload
    def broadcast(self, x: PerLaneLike[S], lane: PerLaneInt | LaneId) -> PerLane[S]: ...
    @overload
    def broadcast(self, x: Many, lane: PerLaneInt | LaneId) -> Many: ...
    def broadcast(self, x: Any, lane: Any) -> Any:
        """Every member gets the value of member `lane`, which all must agree on.

        `x` may be a tuple.
        """
        return self._move("broadcast", x, lane)

    def assume_uniform(self, x: PerLaneLike[S]) -> PerLane[S]:
        """Promise that the members have one value. The simulator and eager mode check it."""
        return self._collect("assume_uniform", x)

    def inclusive_sum(self, x: PerLaneLike[N]) -> PerLane[N]:
        """The sum of this member's value and those before it."""
        return self._collect("inclusive_sum", x)

    def exclusive_sum(self, x: PerLaneLike[N]) -> PerLane[N]:
        """The sum of the values before this member's; 0 in the first."""
        return self._collect("exclusive_sum", x)

    @user_facing
    def sync(self) -> None:
        """Wait for all members, and order their memory accesses. No other collective does that."""
        self._run("sync", [], f"`{self._noun}.sync`")


class LaneScope(Scope):
    """A Warp, Tile or Group. Lane numbers and ballot bits count within it."""

    __slots__ = ()

    @property
    def _rank(self) -> PerLane[i32]:
        raise NotImplementedError

    def bit_and(self, x: PerLane[B] | B | int) -> PerLane[B]:
        """The bits that all members have."""
        return self._collect("bit_and", x)

    def bit_or(self, x: PerLane[B] | B | int) -> PerLane[B]:
        """The bits that any member has."""
        return self._collect("bit_or", x)

    def bit_xor(self, x: PerLane[B] | B | int) -> PerLane[B]:
        """The bits that an odd number of members have."""
        return self._collect("bit_xor", x)

    def ballot(self, p: Condition) -> PerLane[u64]:
        """A mask whose bit n tells whether `p` holds in member n."""
        return self._collect("ballot", p)

    def match_all(self, x: PerLaneLike[S]) -> PerLane[bool_]:
        """Whether all members have the same bits."""
        return self._collect("match_all", x)

    def match_any(self, x: PerLaneLike[S]) -> PerLane[u64]:
        """A mask of the members that have the same bits as this one."""
        return self._collect("match_any", x)

    @overload
    def shuffle(self, x: PerLaneLike[S], lane: PerLaneInt | LaneId) -> PerLane[S]: ...
    @overload
    def shuffle(self, x: Many, lane: PerLaneInt | LaneId) -> Many: ...
    def shuffle(self, x: Any, lane: Any) -> Any:
        """Each member gets the value of the member that it names. `x` may be a tuple."""
        return self._move("shuffle", x, lane)

    @overload
    def shuffle_up(self, x: PerLaneLike[S], distance: PerLaneInt) -> PerLane[S]: ...
    @overload
    def shuffle_up(self, x: Many, distance: PerLaneInt) -> Many: ...
    def shuffle_up(self, x: Any, distance: Any) -> Any:
        """Lane i gets the value of lane i - distance. The first `distance` lanes keep their own."""
        return self._move("shuffle_up", x, distance)

    @overload
    def shuffle_down(self, x: PerLaneLike[S], distance: PerLaneInt) -> PerLane[S]: ...
    @overload
    def shuffle_down(self, x: Many, distance: PerLaneInt) -> Many: ...
    def shuffle_down(self, x: Any, distance: Any) -> Any:
        """Lane i gets the value of lane i + distance. The last `distance` lanes keep their own."""
        return self._move("shuffle_down", x, distance)

    @overload
    def shuffle_xor(self, x: PerLaneLike[S], mask: PerLaneInt) -> PerLane[S]: ...
    @overload
    def shuffle_xor(self, x: Many, mask: PerLaneInt) -> Many: ...
    def shuffle_xor(self, x: Any, mask: Any) -> Any:
        """Lane i gets the value of lane i ^ mask. `x` may be a tuple, as in every shuffle."""
        return self._move("shuffle_xor", x, mask)

    @user_facing
    def scan(self, x: Values, op: Callable[[Values, Values], Values]) -> Values:
        """This member's value combined with all before it. `x` may be a tuple.

        `op(a, b)` is pure and associative, and gets the lower lanes as `a`.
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
        """How many bits of `mask` are set below this member's. Any lanes may call it."""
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
        """All members' values combined, in every member. `x` may be a tuple.

        `op(a, b)` is pure and associative, and gets the lower members as `a`.
        """
        what = f"`{self._noun}.all_reduce`"
        self._require_flow(what)
        running = custom.Operands(x, op, what)
        self._reduce(running, what)
        result: Values = running.packed(
            [self._collect("broadcast", v, 0, spelled="all_reduce") for v in running.values]
        )
        return result


class SortingScope(LaneScope, ReducingScope):
    """A Warp or Tile."""

    __slots__ = ()

    def sort(self, x: PerLaneLike[S]) -> PerLane[S]:
        """The members' values in ascending order, with NaN last. Equal ones keep their order."""
        return self._collect("sort", x)

    @user_facing
    def sort_pairs(self, keys: PerLane[T], values: PerLaneLike[S]) -> tuple[PerLane[T], PerLane[S]]:
        """Sort the keys, and move each value with its key. Equal keys keep their order."""
        what = f"`{self._noun}.sort_pairs`"
        moved = self._run(
            "sort_pairs", [self._operand("sort_pairs", x, what) for x in (keys, values)], what
        )
        return PerLane._of(moved[0]), PerLane._of(moved[1])


class UniformScope(ReducingScope):
    """A Warp or Block, where a result that all members share is a Uniform."""

    __slots__ = ()
    _shares_uniforms = True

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
        def broadcast(self, x: Any, lane: Any) -> Any:
            """Every member gets the value of member `lane`, which all must agree on."""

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
        def all_reduce(self, x: Any, op: Any) -> Any:
            """All members' values combined by `op`, in every member. `x` may be a tuple."""

        def assume_uniform(self, x: PerLaneLike[S]) -> Uniform[S]: ...
