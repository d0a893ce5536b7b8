"""The router of a mixture of experts: each token's k best experts, and their softmax weights.

A warp takes a token, and its lanes share the experts' scores in registers. It finds the best k
times, by an `all_reduce` over (score, expert) pairs. A tie goes to the lower expert.
The scores must be finite.
"""

import math
from typing import Any, NamedTuple

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, bf16, f32, i32

THREADS = 128


class Candidate(NamedTuple):
    score: PerLane[f32]
    expert: PerLane[i32]


@wt.device
def better(a: Candidate, b: Candidate) -> Candidate:
    b_wins = (b.score > a.score) | (b.score == a.score) & (b.expert < a.expert)
    return Candidate(wt.where(b_wins, b.score, a.score), wt.where(b_wins, b.expert, a.expert))


@wt.kernel
def top_k(
    warp: Warp,
    scores: Buffer[bf16],
    weights: Buffer[f32],
    chosen: Buffer[i32],
    experts: int,
    k: int,
) -> None:
    wt.require(scores.shape[1] == experts and k <= experts and k <= warp.width)
    wt.require(weights.shape[0] == chosen.shape[0] == scores.shape[0])
    wt.require(weights.shape[1] == chosen.shape[1] == k)
    mine = [first + warp.lane for first in range(0, experts, warp.width)]
    for token in wt.range(warp.grid.warp, scores.shape[0], warp.grid.warps):
        row = scores.row(token)
        left = [row.load(e, where=e < experts, other=-math.inf).astype(f32) for e in mine]
        kept = Candidate(PerLane(-math.inf), PerLane(0))  # lane n keeps the n-th best
        for place in range(k):
            best = Candidate(left[0], mine[0])
            for score, expert in zip(left[1:], mine[1:], strict=True):
                best = better(best, Candidate(score, expert))
            best = warp.all_reduce(best, better)
            left = [
                wt.where(e == best.expert, -math.inf, s) for s, e in zip(left, mine, strict=True)
            ]
            if warp.lane == place:
                kept = best

        power = wt.exp(kept.score - warp.broadcast(kept.score, 0), fast=True)
        weights.store((token, warp.lane), power / warp.sum(power), where=warp.lane < k)
        chosen.store((token, warp.lane), kept.expert, where=warp.lane < k)


def run(scores: Any, weights: Any, chosen: Any) -> None:
    (tokens, experts), k = scores.shape, chosen.shape[1]
    top_k.forall(32 * tokens, THREADS)(scores, wt.output(weights), wt.output(chosen), experts, k)


def main() -> None:
    tokens, experts, k = 37, 71, 6
    scores = np.random.default_rng(0).normal(size=(tokens, experts)).round(1).astype(bf16)  # ties
    weights, chosen = np.empty((tokens, k), f32), np.empty((tokens, k), i32)
    run(scores, weights, chosen)

    wide = scores.astype(np.float64)
    expected = np.argsort(-wide, axis=1, kind="stable")[:, :k]
    powers = np.exp(np.take_along_axis(wide, expected, axis=1))
    np.testing.assert_array_equal(chosen, expected)
    np.testing.assert_allclose(weights, powers / powers.sum(axis=1, keepdims=True), rtol=1e-5)
    print(f"The first token goes to experts {chosen[0]}, with weights {weights[0].round(2)}.")


if __name__ == "__main__":
    main()
