"""Groups: the lanes of a `with` statement."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from .._core import scopes
from .._core.errors import Code, user_facing
from .._core.scalars import U64, i32, u64
from . import eager
from .apply import Payload, apply
from .collectives import LaneScope
from .context import CURRENT_KERNEL, compile_error
from .data import Data
from .values import PerLane, compute


class Group(LaneScope):
    """The lanes that `warp.only`, `warp.active` or `warp.partition` brings together.

    It exists only inside its `with` statement. Its members are numbered by `rank`, in shuffles and
    ballots too. A result that they share is a `PerLane`, as the warp's other lanes lack it.

    >>> with Warp(4).only(PerLane([3, 1, 4, 1]) > 1) as group:
    ...     print(group.rank, group.size)
    PerLane[i32]([0 -- 1 --]) PerLane[i32]([2 -- 2 --])
    """

    __slots__ = ("_lane", "_mask", "_open", "_present", "_scope", "_warp_width")
    _noun = "group"

    def __init__(self, opening: GroupContext, scope: scopes.GroupId) -> None:
        self._scope, self._warp_width, self._lane = scope, opening.width, opening.lane
        name, key = ("present", ()) if opening.key is None else ("partition", (opening.key,))
        (self._mask,) = apply(name, key, (U64,), width=opening.width, scope=scope)
        self._present = eager.PRESENT.get()
        self._open = True

    @property
    def _limit(self) -> int:
        return self._warp_width

    def _members(self, what: str) -> Payload:
        if not self._open:
            raise compile_error(
                Code.DIVERGENT,
                f"{what} is used after its group's `with` has ended",
                "move this inside the `with`",
            )
        return self._mask

    def _extra_operands(self, what: str) -> list[Payload]:
        mask = self._members(what)
        if self._present is not eager.PRESENT.get():
            raise compile_error(
                Code.DIVERGENT,
                f"{what} needs every lane of the group, but an inner `with warp.only(...)` leaves "
                "some out",
                "call it on the inner group, or move it out of the inner `with`",
            )
        return [mask]

    @property
    @user_facing
    def warp_mask(self) -> PerLane[u64]:
        """The members, as a mask of the warp's lanes."""
        return PerLane._of(self._members("`group.warp_mask`"))

    @property
    @user_facing
    def size(self) -> PerLane[i32]:
        """How many members there are."""
        size: PerLane[i32] = compute("popcount", [PerLane._of(self._members("`group.size`"))])
        return size

    @property
    @user_facing
    def rank(self) -> PerLane[i32]:
        """How many members are in lower lanes than this one."""
        below = PerLane[u64]._of(self._members("`group.rank`")) & (u64(1) << self._lane) - 1
        rank: PerLane[i32] = compute("popcount", [below])
        return rank

    @property
    def _rank(self) -> PerLane[i32]:
        return self.rank

    def __repr__(self) -> str:
        return "<Group>"


@dataclass(eq=False, repr=False)
class GroupContext:
    """A Group that a `with` statement is about to open. In a kernel, the compiler does that."""

    width: int
    lane: PerLane[i32]
    condition: PerLane[Any] | None = None
    key: Payload | None = None
    _exits: list[ExitStack] = field(default_factory=list)

    @user_facing
    def __enter__(self) -> Group:
        if CURRENT_KERNEL.get():
            raise compile_error(
                Code.UNSUPPORTED,
                "a function that runs at compile time opens a group",
                "put `@wt.device` on the function that does it",
            )
        with ExitStack() as stack:
            if self.condition is not None:
                everywhere = compute("and", [self.lane >= 0, self.condition])._payload
                assert isinstance(everywhere, Data)
                stack.enter_context(eager.only(everywhere))
            group = Group(self, scopes.GroupId())
            stack.callback(setattr, group, "_open", False)
            self._exits.append(stack.pop_all())
        return group

    def __exit__(self, *error: object) -> None:
        self._exits.pop().close()
