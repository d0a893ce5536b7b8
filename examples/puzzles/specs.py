"""What each puzzle is given, and what NumPy says the answer is."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.int32]

UNTOUCHED = -1  # what `out` holds before a launch
READY_MADE = ("sum", "reduce_sum", "reduce", "inclusive_sum", "exclusive_sum", "scan")


@dataclass(frozen=True)
class Spec:
    name: str
    answer: Callable[[Array], ArrayLike]
    size: int | None = None  # of x; None: one element for each lane of one warp
    threads: int | None = None  # of a block; None: one warp
    start: int = UNTOUCHED
    needs: tuple[str, ...] = ()  # the answer must call one of these methods
    bans: tuple[str, ...] = ()

    def inputs(self, width: int) -> list[Array]:
        """Small digits come first, as they make the clearest picture."""
        rng, size = np.random.default_rng(width), self.size or width
        runs = np.repeat(rng.integers(1, 4, size), rng.integers(1, 6, size))[:size]
        drawn = [rng.integers(1, 10, size), runs, rng.integers(-99, 100, size)]
        return [x.astype(np.int32) for x in (*drawn, np.full(size, 3), np.full(size, 4))]


def _odd_first(x: Array) -> ArrayLike:
    odd = x[x % 2 == 1]
    return np.pad(odd, (0, x.size - odd.size), constant_values=UNTOUCHED)


def _run_lengths(x: Array) -> ArrayLike:
    lengths = [len(list(run)) for _, run in groupby(x)]
    return np.repeat(lengths, lengths)


SPECS = [
    Spec("squares", lambda x: x * x),
    Spec("add_one", lambda x: x + 1, size=150, threads=64),
    Spec("mirror", lambda x: x[::-1], needs=("shuffle", "shuffle_xor")),
    Spec("differences", lambda x: np.diff(x, prepend=0), needs=("shuffle_up", "shuffle")),
    Spec("butterfly", lambda x: np.full(x.size, x.sum()), needs=("shuffle_xor",), bans=READY_MADE),
    Spec("total", lambda x: [x.sum()], size=150, threads=64, start=0, needs=("reduce_sum", "sum")),
    Spec("below_the_peak", lambda x: x.reshape(-1, 8).max(axis=1).repeat(8) - x),
    Spec(
        "odd_ones_together",
        lambda x: np.where(x % 2, x[x % 2 == 1].sum(), x),
        needs=("only", "active", "partition"),
    ),
    Spec("running_sum", np.cumsum, needs=("shuffle_up",), bans=READY_MADE),
    Spec("keep_odd", _odd_first),
    Spec("mirror_block", lambda x: x[::-1], size=128, threads=128, needs=("shared",)),
    Spec("run_lengths", _run_lengths),
]
