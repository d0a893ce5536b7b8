"""A fused residual add and RMSNorm in bf16, as a transformer runs twice in every layer.

A block takes a row. Each thread keeps its share of the row in registers, so memory is read once.
The arithmetic is in f32, and only the stored values are rounded to bf16.
"""

import math
from typing import Any

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp, bf16, f32

THREADS = 256


@wt.kernel
def add_rmsnorm(
    warp: Warp,
    x: Buffer[bf16],
    residual: Buffer[bf16],
    weight: Buffer[bf16],
    out: Buffer[bf16],
    epsilon: Uniform[f32],
    hidden: int,
) -> None:
    """residual += x; out = residual / rms(residual) * weight"""
    wt.require(x.shape[0] == residual.shape[0] == out.shape[0] == warp.grid.blocks)
    wt.require(x.shape[1] == residual.shape[1] == out.shape[1] == weight.size == hidden)
    block, row = warp.block, warp.block.index
    n = math.gcd(hidden, 8)  # the widest vector that divides a row; 8 make 16 bytes
    columns = [first + block.thread * n for first in range(0, hidden, block.threads * n)]

    kept, squares = [], PerLane(0.0)
    for c in columns:
        new = x.load_vector((row, c), n, where=c < hidden, other=0)
        old = residual.load_vector((row, c), n, where=c < hidden, other=0)
        sums = [a + b for a, b in zip(new, old, strict=True)]
        residual.store_vector((row, c), sums, where=c < hidden)
        kept.append([v.astype(f32) for v in sums])
        for v in kept[-1]:
            squares = wt.fma(v, v, squares)
    scale = wt.rsqrt(block.sum(squares) * (1 / hidden) + epsilon, fast=True)

    for c, values in zip(columns, kept, strict=True):
        if c < hidden:
            weights = weight.load_vector(c, n)
            scaled = [v * scale * w.astype(f32) for v, w in zip(values, weights, strict=True)]
            out.store_vector((row, c), [v.astype(bf16) for v in scaled])


def run(x: Any, residual: Any, weight: Any, out: Any, epsilon: float = 1e-6) -> None:
    rows, hidden = x.shape
    add_rmsnorm[rows, THREADS](x, residual, weight, wt.output(out), epsilon, hidden)


def main() -> None:
    rng = np.random.default_rng(0)
    for hidden in 2056, 333:
        x, residual = rng.normal(size=(2, 3, hidden)).astype(bf16)
        weight, out = rng.normal(size=hidden).astype(bf16), np.empty_like(x)
        total = (x.astype(f32) + residual.astype(f32)).astype(bf16).astype(np.float64)
        run(x, residual, weight, out)

        rms = np.sqrt((total**2).mean(axis=1, keepdims=True) + 1e-6)
        np.testing.assert_array_equal(residual.astype(f32), total)
        np.testing.assert_allclose(out.astype(f32), total / rms * weight.astype(f32), rtol=2**-7)
        print(f"Rows of {hidden} agree with NumPy to within bf16's rounding.")


if __name__ == "__main__":
    main()
