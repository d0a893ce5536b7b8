"""A matrix product on tensor cores: `c = a @ b.T`, as a linear layer computes it.

A block computes a tile of 128 by 128, and each of its eight warps a part of 64 by 32. The block
goes along k in steps of 32. Shared memory has two stages: while the warps multiply from one,
asynchronous copies fill the other.

m and n may be any size. k is a multiple of 8, as each copy moves 16 aligned bytes.
"""

from typing import Any, TypeVar

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp, bf16, f16, f32, i32

Half = TypeVar("Half", f16, bf16)

THREADS = 256
TILE, DEPTH = 128, 32
PITCH = DEPTH + 8  # so that the eight rows of a `load_matrix` fall in different banks


@wt.device
def fetch(
    thread: PerLane[i32], stage: Buffer[Half], x: Buffer[Half], first: Uniform[i32], k: Uniform[i32]
) -> None:
    """Start to copy x[first : first + TILE, k : k + DEPTH]. What lies outside x becomes zeros."""
    column = thread % 4 * 8
    for part in range(0, TILE, THREADS // 4):
        row = part + thread // 4
        inside = (first + row < x.shape[0]) & (k + column < x.shape[1])
        stage.copy_async((row, column), x, (first + row, k + column), 8, where=inside)


@wt.kernel
def gemm(warp: Warp, a: Buffer[Half], b: Buffer[Half], c: Buffer[Half]) -> None:
    wt.require(warp.block.threads == THREADS and a.shape[1] == b.shape[1] and a.shape[1] % 8 == 0)
    wt.require(c.shape[0] == a.shape[0] and c.shape[1] == b.shape[0])
    wt.require(a.shape[1] <= 2**30)  # so that the index of a copy ahead cannot wrap
    block, lane = warp.block, warp.lane
    a_stages = block.shared(a.dtype, (2, TILE, PITCH))
    b_stages = block.shared(b.dtype, (2, TILE, PITCH))
    tile_x, tile_y, _ = block.index_xyz
    top, left = tile_y * TILE, tile_x * TILE
    down, across = warp.index // 4 * 64, warp.index % 4 * 32  # this warp's part of the tile

    zeros: tuple[PerLane[f32], ...] = (PerLane(0.0),) * 4
    sums = [[zeros for _ in range(4)] for _ in range(4)]  # parts of 16 by 8
    stage = start = Uniform.from_const(0)
    fetch(block.thread, a_stages.row(stage), a, top, start)
    fetch(block.thread, b_stages.row(stage), b, left, start)
    for k in wt.range(0, a.shape[1], DEPTH):
        warp.wait_copies()
        block.sync()  # this stage is full, and every warp has finished with the other
        fetch(block.thread, a_stages.row(stage ^ 1), a, top, k + DEPTH)
        fetch(block.thread, b_stages.row(stage ^ 1), b, left, k + DEPTH)
        for step in range(0, DEPTH, 16):
            # One `load_matrix` of b gives the fragments of two neighbouring parts.
            b_row, b_column = across + lane // 16 * 8 + lane % 8, step + lane // 8 % 2 * 8
            pairs = [warp.load_matrix(b_stages, (stage, b_row + j, b_column), 4) for j in (0, 16)]
            b_parts = [pair[half : half + 4] for pair in pairs for half in (0, 4)]
            for i in range(4):
                at = stage, down + lane % 16 + 16 * i, step + lane // 16 * 8
                a_part = warp.load_matrix(a_stages, at, 4)
                sums[i] = [warp.mma(a_part, b_parts[j], sums[i][j]) for j in range(4)]
        stage ^= 1
    warp.wait_copies()

    for i in range(4):
        for j in range(4):
            for half in range(2):
                row = top + down + 16 * i + 8 * half + lane // 4
                column = left + across + 8 * j + lane % 4 * 2
                pair = [v.astype(c.dtype) for v in sums[i][j][2 * half : 2 * half + 2]]
                if row < c.shape[0] and column + 1 < c.shape[1]:
                    c.store_vector((row, column), pair)
                elif row < c.shape[0] and column < c.shape[1]:
                    c[row, column] = pair[0]


def run(a: Any, b: Any, c: Any) -> None:
    m, n = c.shape
    gemm[(wt.ceil_div(n, TILE), wt.ceil_div(m, TILE)), THREADS](a, b, wt.output(c))


def main() -> None:
    m, n, k = 131, 77, 72
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(m, k)).astype(bf16), rng.normal(size=(n, k)).astype(bf16)
    c = np.empty((m, n), bf16)
    run(a, b, c)

    expected = a.astype(np.float64) @ b.astype(np.float64).T
    np.testing.assert_allclose(c.astype(f32), expected, rtol=2**-7, atol=1e-4)
    print(f"The {m} by {n} product agrees with NumPy to within bf16's rounding.")


if __name__ == "__main__":
    main()
