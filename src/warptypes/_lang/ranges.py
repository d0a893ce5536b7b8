"""`wt.range`: a loop that runs at run time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, overload

from .._errors import user_facing
from .._ir.nodes import Const
from .apply import check_dtype
from .context import in_kernel, refuse
from .operands import common_dtype, payloads
from .values import PerLane, SingleLane, Uniform, single_lane_misused

if TYPE_CHECKING:
    from .signatures import I

    _Agreed: TypeAlias = Uniform[I] | I | int
    _Any: TypeAlias = PerLane[I] | I | int

_Counter_co = TypeVar("_Counter_co", covariant=True)


class Range(Generic[_Counter_co]):
    """What `wt.range` gives: only a `for` statement can use it."""

    def __init__(self, *bounds: Any) -> None:
        in_kernel("`wt.range`")
        if any(isinstance(bound, SingleLane) for bound in bounds):
            raise single_lane_misused("a loop's bound")
        # A plain step may count down in an unsigned type, so its sign is kept apart.
        step = bounds[2]
        self._falls = (
            type(step) is int and step < 0 and common_dtype(bounds, "`wt.range`").kind == "u"
        )
        bounds = (*bounds[:2], -step if self._falls else step)
        self._start, self._stop, self._step = payloads(bounds, "`wt.range`")
        self._category = PerLane if PerLane in map(type, bounds) else Uniform
        check_dtype("ceil_div", self._start.dtype, "`wt.range`")
        if isinstance(self._step, Const) and not self._step.value:
            raise refuse(
                "warp-range", "the step of `wt.range` is 0", "count up or down by at least 1"
            )

    def __iter__(self) -> Iterator[_Counter_co]:
        raise refuse(
            "warp-unsupported",
            "`wt.range` loops at run time, so only a `for` statement can go through it",
            "write a `for` statement; or use `range` with plain bounds, which is unrolled",
        )


@overload
def range(stop: _Agreed[I], /) -> Range[Uniform[I]]: ...
@overload
def range(stop: PerLane[I], /) -> Range[PerLane[I]]: ...
@overload
def range(start: _Agreed[I], stop: _Agreed[I], step: _Agreed[I] = 1, /) -> Range[Uniform[I]]: ...
@overload
def range(start: _Any[I], stop: _Any[I], step: _Any[I] = 1, /) -> Range[PerLane[I]]: ...
@user_facing
def range(start: Any, stop: Any = None, step: Any = 1, /) -> Range[Any]:
    """Like `range`, but the loop runs at run time, and each lane may have its own bounds.

    The counter never wraps, even when `stop` is near the end of its type.
    """
    return Range(0, start, 1) if stop is None else Range(start, stop, step)
