"""Softmax, with a warp for each row.

Each lane first works through its own share of the row, and then one collective joins the shares.
The lanes make different numbers of turns, which does no harm: the collectives come after the loops.
"""

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, f32


@wt.kernel
def softmax(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    rows, columns = x.shape
    for row in wt.range(warp.grid.warp, rows, warp.grid.warps):
        highest = PerLane(f32(-np.inf))
        for column in wt.range(warp.lane, columns, warp.width):
            highest = wt.maximum(highest, x[row, column])
        peak = warp.max(highest)  # taken off before `exp`, which would overflow

        part = PerLane(f32(0))
        for column in wt.range(warp.lane, columns, warp.width):
            part += wt.exp(x[row, column] - peak)
        total = warp.sum(part)

        for column in wt.range(warp.lane, columns, warp.width):
            out[row, column] = wt.exp(x[row, column] - peak) / total


# Neither extent is a multiple of anything, and exp(1000) is far past an f32.
x = 1000 + np.random.default_rng(11).standard_normal((37, 101), dtype=f32)
out = np.zeros_like(x)
softmax[4, 128](x, out)

powers = np.exp(x - x.max(axis=1, keepdims=True), dtype=np.float64)
np.testing.assert_allclose(out, powers / powers.sum(axis=1, keepdims=True), rtol=1e-5)
print("The first rows add up to", out.sum(axis=1)[:4])
