"""Quantisation of bf16 rows to fp8, with one scale a row, as before an fp8 matrix product.

The scale maps a row's largest magnitude to 448, the largest f8e4m3. The conversion saturates, so a
product that rounds a little past 448 does no harm. CuPy has no fp8 arrays, so the kernel takes
bytes and views them as fp8.
"""

import math
from typing import Any

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, bf16, f8e4m3, f32, u8

THREADS = 256
LARGEST = 448.0
LEAST_PEAK = 1e-12  # so that a row of zeros is not divided by zero


@wt.kernel
def quantize_rows(
    warp: Warp, x: Buffer[bf16], out: Buffer[u8], scales: Buffer[f32], columns: int
) -> None:
    wt.require(x.shape[0] == out.shape[0] == scales.size == warp.grid.blocks)
    wt.require(x.shape[1] == out.shape[1] == columns)
    block = warp.block
    row, quantized = x.row(block.index), out.row(block.index).view(f8e4m3)
    n = math.gcd(columns, 8)
    starts = [first + block.thread * n for first in range(0, columns, block.threads * n)]

    kept = [row.load_vector(c, n, where=c < columns, other=0) for c in starts]
    highest = PerLane(LEAST_PEAK)
    for vector in kept:
        for v in vector:
            highest = wt.maximum(highest, wt.abs(v.astype(f32)))
    peak = block.max(highest)
    scales.store(block.index, peak / LARGEST, where=block.thread == 0)

    factor = LARGEST / peak
    for c, vector in zip(starts, kept, strict=True):
        values = [(v.astype(f32) * factor).astype(f8e4m3) for v in vector]
        quantized.store_vector(c, values, where=c < columns)


def run(x: Any, out: Any, scales: Any) -> None:
    rows, columns = x.shape
    quantize_rows[rows, THREADS](x, wt.output(out), wt.output(scales), columns)


def main() -> None:
    rng = np.random.default_rng(0)
    for columns in 2056, 333:
        x = (rng.normal(size=(4, columns)) * [[1], [1000], [0.001], [0]]).astype(bf16)
        out, scales = np.empty(x.shape, u8), np.empty(len(x), f32)
        run(x, out, scales)

        wide = x.astype(f32)
        peaks = np.maximum(abs(wide).max(axis=1), f32(LEAST_PEAK))
        expected = (wide * (f32(LARGEST) / peaks)[:, None]).astype(f8e4m3)
        np.testing.assert_array_equal(scales, peaks / f32(LARGEST))
        np.testing.assert_array_equal(out, expected.view(u8))
        print(f"Rows of {columns} have NumPy's bits. Their scales are {scales}.")


if __name__ == "__main__":
    main()
