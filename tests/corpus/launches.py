"""A small kernel for tests of launching."""

from typing import TypeVar

import warptypes as wt
from warptypes import Buffer, Uniform, Warp

N = TypeVar("N", bound=wt.Integer | wt.Float)


@wt.kernel
def axpy(warp: Warp, a: Uniform[N], x: Buffer[N], y: Buffer[N], times: int = 1) -> None:
    i = warp.grid.thread
    if i < x.size:
        for _ in range(times):
            y[i] += a * x[i]
