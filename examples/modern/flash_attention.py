"""The forward pass of flash attention on tensor cores: `softmax(q @ k.T / sqrt(d)) @ v`.

A block takes 64 queries of one head, and each of its four warps takes 16. The block goes through
the keys 64 at a time. It keeps a running maximum and sum for each query, and rescales what it has
when the maximum rises, so the whole matrix of scores never exists.

Two results of `mma` side by side lie in the lanes just as the next `mma` wants its `a`. So the
probabilities go from the first product to the second without leaving their registers.
"""

import math
from typing import Any, TypeAlias

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp, bf16, f32, i32

Fragment: TypeAlias = tuple[PerLane[f32], ...]  # items 0 and 1 are of one query; 2 and 3, another

THREADS = 128
TILE = 64  # of queries, and of keys


@wt.device
def fetch(warp: Warp, tile: Buffer[bf16], x: Buffer[bf16], first: Uniform[i32], d: int) -> None:
    """Start to copy TILE rows of x. Rows past its end become zeros."""
    for part in range(0, TILE * d // 8, THREADS):
        row, piece = divmod(part + warp.block.thread, d // 8)
        inside = first + row < x.shape[0]
        tile.copy_async((row, piece * 8), x, (first + row, piece * 8), 8, where=inside)


@wt.kernel
def attention(
    warp: Warp,
    q: Buffer[bf16],
    k: Buffer[bf16],
    v: Buffer[bf16],
    out: Buffer[bf16],
    d: int,
    causal: bool,
) -> None:
    """Each array is (heads, tokens, d), where d is a multiple of 16."""
    wt.require(warp.block.threads == THREADS and d % 16 == 0)
    wt.require(q.shape[0] == k.shape[0] == v.shape[0] == out.shape[0] == warp.grid.blocks_xyz[1])
    wt.require(q.shape[1] == out.shape[1] and k.shape[1] == v.shape[1] and 0 < k.shape[1] <= 2**30)
    wt.require(q.shape[2] == k.shape[2] == v.shape[2] == out.shape[2] == d)
    block, lane, quad = warp.block, warp.lane, warp.tile(4)  # a quad shares two queries
    keys, values = block.shared(bf16, (TILE, d + 8)), block.shared(bf16, (TILE, d + 8))
    tile, head, _ = block.index_xyz
    top = tile * TILE
    queries = [top + warp.index * 16 + lane // 4 + half for half in (0, 8)]
    end = wt.minimum(k.shape[1], top + TILE) if causal else k.shape[1]
    to_exponent = math.log2(math.e) / math.sqrt(d)

    fetch(warp, values, q.row(head), top, d)  # the queries pass through on their way to registers
    fetch(warp, keys, k.row(head), Uniform.from_const(0), d)
    warp.wait_copies()
    block.sync()
    q_row, q_column = warp.index * 16 + lane % 16, lane // 16 * 8
    q_parts = [warp.load_matrix(values, (q_row, q_column + i), 4) for i in range(0, d, 16)]

    zeros: Fragment = (PerLane(0.0),) * 4
    sums = [zeros] * (d // 8)
    peaks, totals = [PerLane(-math.inf)] * 2, [PerLane(0.0)] * 2
    for first in wt.range(0, end, TILE):
        warp.wait_copies()
        block.sync()  # the keys are here, and every warp has finished with the values
        fetch(warp, values, v.row(head), first, d)

        scores = [zeros] * (TILE // 8)
        for i, q_part in enumerate(q_parts):
            for j in range(0, TILE // 8, 2):
                at = 8 * j + lane // 16 * 8 + lane % 8, 16 * i + lane // 8 % 2 * 8
                pair = warp.load_matrix(keys, at, 4)
                scores[j] = warp.mma(q_part, pair[:4], scores[j])
                scores[j + 1] = warp.mma(q_part, pair[4:], scores[j + 1])

        if first + TILE >= end:  # only the last tile has keys to hide
            limits = [wt.minimum(end, query + 1) if causal else end for query in queries]
            for j, part in enumerate(scores):
                key = first + 8 * j + lane % 4 * 2
                seen = [key + n % 2 < limits[n // 2] for n in range(4)]
                scores[j] = tuple(wt.where(seen[n], part[n], -math.inf) for n in range(4))

        highest = [max(s for part in scores for s in part[2 * r : 2 * r + 2]) for r in range(2)]
        risen = [wt.maximum(peaks[r], quad.max(highest[r]) * to_exponent) for r in range(2)]
        shrink = [wt.exp2(peaks[r] - risen[r], fast=True) for r in range(2)]
        peaks, totals = risen, [totals[r] * shrink[r] for r in range(2)]
        sums = [tuple(part[n] * shrink[n // 2] for n in range(4)) for part in sums]
        weights = []
        for part in scores:
            for n, score in enumerate(part):
                weight = wt.exp2(wt.fma(score, to_exponent, -peaks[n // 2]), fast=True)
                totals[n // 2] += weight
                weights.append(weight.astype(bf16))

        warp.wait_copies()
        block.sync()  # the values are here, and every warp has finished with the keys
        if first + TILE < end:
            fetch(warp, keys, k.row(head), first + TILE, d)
        for i in range(TILE // 16):
            for j in range(0, d // 8, 2):
                at = 16 * i + lane % 16, 8 * j + lane // 16 * 8
                pair = warp.load_matrix(values, at, 4, transpose=True)
                sums[j] = warp.mma(weights[8 * i : 8 * i + 8], pair[:4], sums[j])
                sums[j + 1] = warp.mma(weights[8 * i : 8 * i + 8], pair[4:], sums[j + 1])

    for r, query in enumerate(queries):
        scale = 1 / quad.sum(totals[r])
        if query < out.shape[1]:
            for j, part in enumerate(sums):
                results = [(s * scale).astype(bf16) for s in part[2 * r : 2 * r + 2]]
                out.store_vector((head, query, 8 * j + lane % 4 * 2), results)


def run(q: Any, k: Any, v: Any, out: Any, causal: bool = False) -> None:
    heads, tokens, d = q.shape
    attention[(wt.ceil_div(tokens, TILE), heads), THREADS](q, k, v, wt.output(out), d, causal)


def main() -> None:
    heads, tokens, d = 2, 83, 32
    q, k, v = np.random.default_rng(0).normal(size=(3, heads, tokens, d)).astype(bf16)
    for causal in False, True:
        out = np.empty_like(q)
        run(q, k, v, out, causal)

        scores = q.astype(np.float64) @ k.astype(np.float64).mT / math.sqrt(d)
        powers = np.tril(np.exp(scores)) if causal else np.exp(scores)
        expected = powers / powers.sum(axis=2, keepdims=True) @ v.astype(np.float64)
        np.testing.assert_allclose(out.astype(f32), expected, rtol=2**-7, atol=2**-7)
        print(f"With causal={causal}, the largest error is {abs(out - expected).max():.4f}.")


if __name__ == "__main__":
    main()
