"""`wt.range`: a loop that runs at run time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, overload

import numpy as np

from .._core.errors import Code, user_facing
from .._core.scalars import BOOL, is_unsigned
from .._ir.nodes import Const, Operand
from .apply import apply, check_dtype, operand
from .context import compile_error, in_kernel
from .operands import common_dtype, describe, payloads
from .values import PerLane, SingleLane, Uniform, single_lane_misused

if TYPE_CHECKING:
    from .signatures import I

    UniformBound: TypeAlias = Uniform[I] | I | int
    PerLaneBound: TypeAlias = PerLane[I] | I | int

MAX_UNROLL = 1024
_UNROLL_FIX = "give how many iterations to unroll, as in `unroll=4`; 1 turns unrolling off"

_Counter_co = TypeVar("_Counter_co", covariant=True)


class Range(Generic[_Counter_co]):
    """What `wt.range` gives: only a `for` statement can use it."""

    def __init__(self, *bounds: Any, unroll: int | None = None) -> None:
        in_kernel("`wt.range`")
        if unroll is not None and not isinstance(unroll, int | np.integer):
            raise compile_error(
                Code.TYPE, f"`unroll` is a compile-time int, not {describe(unroll)}", _UNROLL_FIX
            )
        if unroll is not None and not 1 <= unroll <= MAX_UNROLL:
            raise compile_error(
                Code.RANGE, f"unroll={unroll} is outside 1..{MAX_UNROLL}", _UNROLL_FIX
            )
        self._unroll = None if unroll is None else int(unroll)
        if any(isinstance(bound, SingleLane) for bound in bounds):
            raise single_lane_misused("a loop's bound")
        # A Python int step may count down in an unsigned type, so its sign is kept apart.
        step = bounds[2]
        self._falls = (
            type(step) is int and step < 0 and is_unsigned(common_dtype(bounds, "`wt.range`"))
        )
        bounds = (*bounds[:2], -step if self._falls else step)
        self._start, self._stop, self._step = payloads(bounds, "`wt.range`")
        self._category = PerLane if PerLane in map(type, bounds) else Uniform
        check_dtype("ceil_div", self._start.dtype, "`wt.range`")
        if isinstance(self._step, Const) and not self._step.value:
            raise compile_error(
                Code.RANGE, "the step of `wt.range` is 0", "count up or down by at least 1"
            )

    def _iterate(self) -> tuple[Operand, PerLane[Any]]:
        """At the head of the loop: whether there is another iteration, and its index."""
        bounds = self._start, self._stop, self._step
        more, index = apply("iterate", bounds, (BOOL, self._start.dtype), falls=self._falls)
        return operand(more), self._category._of(index)

    def __iter__(self) -> Iterator[_Counter_co]:
        raise compile_error(
            Code.UNSUPPORTED,
            "`wt.range` loops at run time, so only a `for` statement can go through it",
            "write a `for` statement; or use `range` with compile-time bounds, which is unrolled",
        )


@overload
def range(stop: UniformBound[I], /, *, unroll: int | None = None) -> Range[Uniform[I]]: ...
@overload
def range(stop: PerLane[I], /, *, unroll: int | None = None) -> Range[PerLane[I]]: ...
@overload
def range(
    start: UniformBound[I],
    stop: UniformBound[I],
    step: UniformBound[I] = 1,
    /,
    *,
    unroll: int | None = None,
) -> Range[Uniform[I]]: ...
@overload
def range(
    start: PerLaneBound[I],
    stop: PerLaneBound[I],
    step: PerLaneBound[I] = 1,
    /,
    *,
    unroll: int | None = None,
) -> Range[PerLane[I]]: ...
@user_facing
def range(
    start: Any, stop: Any = None, step: Any = 1, /, *, unroll: int | None = None
) -> Range[Any]:
    """Like `range`, but the loop runs at run time, and each lane may have its own bounds.

    The counter never wraps, even when `stop` is near the end of its type. `unroll` asks
    the GPU's compiler to unroll that many iterations, and changes no result.
    """
    return Range(*((0, start, 1) if stop is None else (start, stop, step)), unroll=unroll)
