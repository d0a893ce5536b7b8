"""What an exercise asks: its launches, their right results, and what an answer may cost."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

import warptypes as wt

from .._core.errors import LaunchError

Extents = int | tuple[int] | tuple[int, int] | tuple[int, int, int]

COSTS = ("warp_instructions", "sectors", "bank_conflicts", "atomic_collisions", "barriers")


class Result:
    """Stands for an array that the kernel writes, and says what it must hold at the end.

    `start` is what it holds at first. With no `start`, it is a `wt.output`. Floats pass if they
    differ by no more than `tolerance` times the greatest of the expected values.
    """

    def __init__(
        self,
        expected: ArrayLike,
        dtype: DTypeLike | None = None,
        *,
        start: ArrayLike | None = None,
        tolerance: float = 1e-4,
    ) -> None:
        self.expected: NDArray[Any] = np.array(expected, dtype, ndmin=1, order="C")
        self.start, self.tolerance = start, tolerance

    def fresh(self) -> NDArray[Any]:
        """The argument for one launch."""
        if self.start is None:
            return wt.output(np.zeros_like(self.expected))
        return np.full_like(self.expected, self.start)

    def is_wrong(self, found: NDArray[Any]) -> NDArray[np.bool_]:
        """For each element, whether it is too far from the expected one."""
        if np.issubdtype(found.dtype, np.integer) or not self.tolerance:
            wrong: NDArray[np.bool_] = found != self.expected
            return wrong
        expected = self.expected.astype(float)
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        close = np.isclose(found.astype(float), expected, 0, self.tolerance * scale, equal_nan=True)
        return ~np.asarray(close, np.bool_)


class Case:
    """One launch: `kernel[blocks, threads](*args)`, with a `Result` for each written array."""

    def __init__(self, blocks: Extents, threads: Extents, *args: Any) -> None:
        self.blocks, self.threads, self.args = blocks, threads, args

    def fresh(self) -> list[Any]:
        """Arguments that a launch may change."""
        return [
            a.fresh() if isinstance(a, Result) else a.copy() if isinstance(a, np.ndarray) else a
            for a in self.args
        ]


@dataclass(frozen=True)
class Exercise:
    """A task, which `course.check(kernel, exercise)` judges an answer to.

    `cases(width)` gives the launches to try with warps of that width. Put a small one first, since
    the first wrong one is drawn. The cost is that of the last one, at the first of `widths`.

    `limits` maps fields of `report.totals` to how many times the solution's count an answer may
    have. `advice` is shown to an answer that is right but costs more.

    An answer must call one of the methods in `needs`, and none in `bans`. With `proved`,
    `wt.prove` must accept it too. No launch may take over `budget` steps of the simulator.
    """

    solution: wt.Kernel[...]
    cases: Callable[[int], Iterable[Case]]
    limits: Mapping[str, float] = field(default_factory=dict)
    advice: str = ""
    widths: Sequence[int] = (32, 64)
    needs: Sequence[str] = ()
    bans: Sequence[str] = ()
    proved: bool = False
    budget: int = 200_000

    def __post_init__(self) -> None:
        if not isinstance(self.solution, wt.Kernel):
            raise LaunchError("an exercise's solution must be a kernel", "add `@wt.kernel` to it")
        if not self.widths:
            raise LaunchError("an exercise needs a width to be tried at", "give `widths=(32,)`")
        for name in self.limits:
            if name not in COSTS:
                raise LaunchError(f"{name!r} is not a cost", f"limit some of {', '.join(COSTS)}")

    @property
    def name(self) -> str:
        """The name of the solution, which an answer has too."""
        return self.solution.__name__
