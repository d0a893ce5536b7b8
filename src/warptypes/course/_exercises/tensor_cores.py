"""The exercises of the notebook on tensor cores."""

from collections.abc import Iterator

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, f16, f32

from .._exercise import Case, Exercise, Result
from ._inputs import digits


@wt.kernel
def query_times_keys(warp: Warp, q: Buffer[f16], keys: Buffer[f16], out: Buffer[f32]) -> None:
    r, k = warp.lane // 4, warp.lane % 4 * 2
    total: tuple[PerLane[f32], ...] = (PerLane(0.0),) * 4
    for start in wt.range(0, q.shape[1], 16):
        a = [q[r + i, start + k + j + n] for j in (0, 8) for i in (0, 8) for n in (0, 1)]
        b = [keys[r, start + k + i + n] for i in (0, 8) for n in (0, 1)]
        total = warp.mma(a, b, total)
    out.store_vector((r, k), total[:2])
    out.store_vector((r + 8, k), total[2:])


def query_times_keys_cases(width: int) -> Iterator[Case]:
    for depth in 16, 48:
        q, keys = digits(f16, 16, depth), digits(f16, 8, depth)
        yield Case(1, 32, q, keys, Result(q.astype(f32) @ keys.astype(f32).T))


@wt.kernel
def wide_product(warp: Warp, a: Buffer[f16], b: Buffer[f16], c: Buffer[f32]) -> None:
    r, k = warp.lane // 4, warp.lane % 4 * 2
    a_part = [a[r + i, k + j + n] for j in (0, 8) for i in (0, 8) for n in (0, 1)]
    for left in wt.range(0, b.shape[1], 8):
        b_part = [b[k + i + n, left + r] for i in (0, 8) for n in (0, 1)]
        result = warp.mma(a_part, b_part, [0.0] * 4)
        c.store_vector((r, left + k), result[:2])
        c.store_vector((r + 8, left + k), result[2:])


def wide_product_cases(width: int) -> Iterator[Case]:
    for columns in 8, 64:
        a, b = digits(f16, 16, 16), digits(f16, 16, columns, seed=1)
        yield Case(1, 32, a, b, Result(a.astype(f32) @ b.astype(f32)))


EXERCISES = [
    Exercise(
        query_times_keys,
        query_times_keys_cases,
        {"warp_instructions": 2},
        "One `mma` does the work of 16 iterations for all four of a lane's sums.",
        widths=(32,),
    ),
    Exercise(
        wide_product,
        wide_product_cases,
        {"sectors": 1.2},
        "The fragment of `a` is the same in every iteration, so load it once.",
        widths=(32,),
    ),
]
