"""Right kernels that hand data between warps and blocks, of which the examples have few."""

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, i32


@wt.kernel
def semaphore(warp: Warp, x: Buffer[i32], turn: Buffer[i32], out: Buffer[i32]) -> None:
    """Blocks fold their rows into one, in the order of their indices."""
    block = warp.block
    if block.thread == 0:
        while turn.atomic_load(0, order="acquire") != block.index:
            pass
    block.sync()
    out[block.thread] = out[block.thread] // 2 + x[block.index, block.thread]
    block.sync()
    if block.thread == 0:
        turn.atomic_store(0, block.index + 1, order="release")


@wt.kernel
def spin_lock(warp: Warp, x: Buffer[i32], lock: Buffer[i32], total: Buffer[i32]) -> None:
    part = warp.sum(x[warp.block.index, warp.block.thread])
    if warp.lane == 0:
        while lock.atomic_cas(0, 0, 1, order="acquire") != 0:
            pass
        total[0] += part
        lock.atomic_store(0, 0, order="release")


@wt.kernel
def retried_product(warp: Warp, x: Buffer[i32], product: Buffer[i32]) -> None:
    """An update that has no atomic of its own, by compare-and-swap."""
    if warp.block.thread % 32 == 0:
        factor, seen = x[warp.block.index, warp.block.thread] + 1, product.atomic_load(0)
        while (found := product.atomic_cas(0, seen, seen * factor % 1009)) != seen:
            seen = found


@wt.kernel
def chained_scan(warp: Warp, x: Buffer[i32], ready: Buffer[i32], sums: Buffer[i32]) -> None:
    b = warp.block.index
    total = warp.block.sum(x[b, warp.block.thread])
    if warp.block.thread == 0:
        before = PerLane(0)
        if b != 0:
            while ready.atomic_load(b - 1, order="acquire") == 0:
                pass
            before = sums[b - 1]
        sums[b] = before + total
        ready.atomic_store(b, 1, order="release")


@wt.kernel
def pipeline(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    """One team of 64 threads fills a ring of two rows, and the other empties it."""
    block, column = warp.block, warp.block.thread % 64
    ring, counts = block.shared(i32, (2, 64)), block.shared(i32, 2)
    if block.thread == 0:
        counts.store_vector(0, (0, 0))
    block.sync()
    for row in wt.range(x.shape[0]):
        if block.thread // 64 == 0:
            while counts.atomic_load(1, order="acquire") < 64 * (row - 1):
                pass
            ring[row % 2, column] = x[row, column]
            while counts.atomic_load(0) < 64 * row:
                pass
            counts.atomic_add(0, 1, order="release")
        else:
            while counts.atomic_load(0, order="acquire") < 64 * (row + 1):
                pass
            out[column] += ring[row % 2, 63 - column]
            while counts.atomic_load(1) < 64 * row:
                pass
            counts.atomic_add(1, 1, order="release")


def main() -> None:
    x = np.random.default_rng(0).integers(0, 100, (12, 64), i32)
    semaphore[12, 64](x, np.zeros(1, i32), np.zeros(64, i32))
    spin_lock[12, 64](x, np.zeros(1, i32), np.zeros(1, i32))
    retried_product[12, 64](x, np.ones(1, i32))
    chained_scan[12, 64](x, np.zeros(12, i32), np.zeros(12, i32))
    pipeline[1, 128](x, np.zeros(64, i32))


if __name__ == "__main__":
    main()
