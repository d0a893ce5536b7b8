"""Textbook kernels that `wt.prove` proves with no invariants, each with a mistake to switch on."""

from typing import NamedTuple

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, SingleLane, Uniform, Warp, f16, f32, i32, u32

B, F, N = Buffer[i32], Buffer[f32], Uniform[i32]


class Case(NamedTuple):
    launch: wt.Launch
    args: tuple
    fault: str  # what the mistake causes
    options: dict


CASES = {}


def case(grid, block, *args, fault, **options):
    """A tuple stands for an i32 array of that shape."""

    def register(kernel):
        arrays = tuple(np.zeros(a, i32) if isinstance(a, tuple) else a for a in args)
        CASES[kernel.__name__] = Case(kernel[grid, block], arrays, fault, options)
        return kernel

    return register


@case(2, 64, (300,), fault="race")
@wt.kernel
def grid_stride_by_hand(warp: Warp, x: B, mistake: bool) -> None:
    wt.require(x.size <= 2**30 and warp.grid.threads <= 2**30)
    i = warp.grid.thread
    while i < x.size:
        x[i] += 1
        i += warp.block.threads if mistake else warp.grid.threads


@case(2, 64, (24,), 2, 3, 4, fault="race")
@wt.kernel
def flat_volume(warp: Warp, x: B, depth: N, rows: N, columns: N, mistake: bool) -> None:
    wt.require(depth > 0 and rows > 0 and columns > 0 and depth * rows * columns <= x.size)
    for d in wt.range(warp.block.index, depth, warp.grid.blocks):
        for r in wt.range(warp.index, rows, warp.block.warps):
            for c in wt.range(warp.lane, columns, warp.width):
                x[(d * (1 if mistake else rows) + r) * columns + c] = warp.grid.thread


@case(2, 64, (5, 7), (7, 5), fault="out-of-bounds")
@wt.kernel
def unflatten(warp: Warp, x: B, out: B, mistake: bool) -> None:
    wt.require(out.shape[0] == x.shape[1] and out.shape[1] == x.shape[0])
    for i in wt.range(warp.grid.thread, x.size, warp.grid.threads):
        row, column = i // x.shape[1], i % x.shape[0 if mistake else 1]
        out[column, row] = x[row, column]


@case(2, 256, (512,), (2,), fault="race")
@wt.kernel
def tree_reduction(warp: Warp, x: B, out: B, mistake: bool) -> None:
    wt.require(out.size >= warp.grid.blocks)
    block, t, i = warp.block, warp.block.thread, warp.grid.thread
    sums = block.shared(i32, block.threads)
    sums[t] = x.load(i, where=i < x.size, other=0)
    block.sync()
    d = Uniform.from_const(block.threads // 2)
    while d > 0:
        if t < d:
            sums[t] += sums[t + d]
        if not mistake:
            block.sync()
        d >>= 1
    if t == 0:
        out[block.index] = sums[0]


@case(1, 128, (256,), 256, fault="out-of-bounds")
@wt.kernel
def blelloch_scan(warp: Warp, x: B, n: N, mistake: bool) -> None:
    wt.require(2 <= n <= 256 and n & (n - 1) == 0 and x.size >= n and warp.grid.blocks == 1)
    block, t = warp.block, warp.block.thread
    s = block.shared(i32, 256)
    if 2 * t < n:
        s.store_vector(2 * t, x.load_vector(2 * t, 2))
    offset, d = Uniform.from_const(1), n >> 1
    while d > 0:
        block.sync()
        if t < d + mistake:
            s[offset * (2 * t + 2) - 1] += s[offset * (2 * t + 1) - 1]
        offset *= 2
        d >>= 1
    if t == 0:
        s[n - 1] = 0
    d = Uniform.from_const(1)
    while d < n:
        offset >>= 1
        block.sync()
        if t < d:
            a, b = offset * (2 * t + 1) - 1, offset * (2 * t + 2) - 1
            s[a], s[b] = s[b], s[a] + s[b]
        d *= 2
    block.sync()
    if 2 * t < n:
        x.store_vector(2 * t, s.load_vector(2 * t, 2))


@case(2, 128, (256,), 100, fault="race")
@wt.kernel
def kogge_stone_scan(warp: Warp, x: B, n: N, mistake: bool) -> None:
    wt.require(x.size >= warp.grid.threads and n <= warp.block.threads)
    block, t = warp.block, warp.block.thread
    s = block.shared(i32, (2, block.threads))
    s[0, t] = x[warp.grid.thread]
    block.sync()
    d, side = Uniform.from_const(1), Uniform.from_const(0)
    while d < n:
        s[side if mistake else 1 - side, t] = s[side, t] + (s[side, t - d] if t >= d else 1)
        block.sync()
        side, d = 1 - side, 2 * d
    x[warp.grid.thread] = s[side, t]


@case(2, 128, (256,), fault="race")
@wt.kernel
def bitonic_sort(warp: Warp, x: B, mistake: bool) -> None:
    wt.require(x.size >= warp.grid.threads)
    block, t = warp.block, warp.block.thread
    s = block.shared(i32, block.threads)
    s[t] = x[warp.grid.thread]
    block.sync()
    k = Uniform.from_const(2)
    while k <= block.threads:
        j = k // 2
        while j > 0:
            partner = t ^ j
            if (mistake or partner > t) and (s[t] > s[partner]) == (t & k == 0):
                s[t], s[partner] = s[partner], s[t]
            block.sync()
            j //= 2
        k *= 2
    x[warp.grid.thread] = s[t]


@case(2, 128, (256,), 4, 8, fault="out-of-bounds")
@wt.kernel
def bitonic_step(warp: Warp, x: B, j: N, k: N, mistake: bool) -> None:
    wt.require(0 < j < x.size and (mistake or x.size & (x.size - 1) == 0))
    i = warp.grid.thread
    partner = i ^ j
    if i < x.size and partner > i and (x[i] > x[partner]) == (i & k == 0):
        x[i], x[partner] = x[partner], x[i]


@case((2, 2), (32, 8), (40, 50), (50, 40), fault="race")
@wt.kernel
def swizzled_transpose(warp: Warp, x: B, out: B, mistake: bool) -> None:
    wt.require(out.shape[0] == x.shape[1] and out.shape[1] == x.shape[0])
    (tx, ty, _), (bx, by, _) = warp.block.thread_xyz, warp.block.index_xyz
    tile = warp.block.shared(i32, (32, 32))
    for r in wt.range(ty, 32, 8):
        row, column = 32 * by + r, 32 * bx + tx
        inside = (row < x.shape[0]) & (column < x.shape[1])
        tile[r, tx | r if mistake else tx ^ r] = x.load((row, column), where=inside, other=tx)
    warp.block.sync()
    for r in wt.range(ty, 32, 8):
        row, column = 32 * bx + r, 32 * by + tx
        out.store((row, column), tile[tx, r ^ tx], where=row < x.shape[1] and column < x.shape[0])


@case(2, 64, (100,), (100,), fault="out-of-bounds")
@wt.kernel
def stencil_with_halo(warp: Warp, x: B, out: B, mistake: bool) -> None:
    wt.require(out.size == x.size and x.size <= 2**30)
    block, t = warp.block, warp.block.thread
    s = block.shared(i32, block.threads + 4)
    for start in wt.range(block.index * block.threads, x.size, warp.grid.threads):
        for j in wt.range(t, block.threads + 4, block.threads):
            i = start + j - 2
            s[j] = x.load(i, where=(mistake or i >= 0) and i < x.size, other=0)
        block.sync()
        if start + t < x.size:
            out[start + t] = sum(s[t + d] for d in range(5))
        block.sync()


@case((1, 1), (16, 16), (16, 16), (16, 16), (16, 16), fault="race")
@wt.kernel
def tiled_matmul(warp: Warp, a: B, b: B, c: B, mistake: bool) -> None:
    wt.require(a.shape[1] == b.shape[0] and c.shape == (a.shape[0], b.shape[1]))
    (tx, ty, _), (column, row, _) = warp.block.thread_xyz, warp.grid.thread_xyz
    sa, sb, total = warp.block.shared(i32, (16, 16)), warp.block.shared(i32, (16, 16)), PerLane(0)
    for k in wt.range(0, a.shape[1], 16):
        sa[ty, tx] = a.load((row, k + tx), where=row < a.shape[0] and k + tx < a.shape[1], other=0)
        sb[ty, tx] = b[k + ty, column] if k + ty < b.shape[0] and column < b.shape[1] else 0
        warp.block.sync()
        for j in wt.range(16):
            total += sa[ty, j] * sb[j, tx]
        if not mistake:
            warp.block.sync()
    if row < c.shape[0] and column < c.shape[1]:
        c[row, column] = total


@case(2, 64, (9,), (20,), (5,), (8,), fault="out-of-bounds")
@wt.kernel
def csr_rows(warp: Warp, starts: B, columns: B, x: B, y: B, mistake: bool) -> None:
    wt.require(starts.size > y.size and columns.size <= 2**30)
    tile = warp.tile(8)
    row = tile.grid_index
    if row < y.size:
        first, end, part = starts[row], starts[row + 1], PerLane(0)
        wt.assume(0 <= first <= end <= columns.size)
        for k in wt.range(first + tile.lane, end + mistake, tile.width):
            column = columns[k]
            wt.assume(0 <= column < x.size)
            part += x[column]
        y[row] = tile.sum(part)


@case(2, 64, (100,), (50,), fault="out-of-bounds")
@wt.kernel
def binary_search(warp: Warp, table: B, keys: B, mistake: bool) -> None:
    for i in wt.range(warp.grid.thread, keys.size, warp.grid.threads):
        low, high = PerLane(0), PerLane(table.size)
        while low < high + mistake:
            middle = low + (high - low) // 2
            if table[middle] < keys[i]:
                low = middle + 1
            else:
                high = middle - mistake
        assert 0 <= low <= table.size
        keys[i] = low


@case(2, 64, (4, 100), (4,), fault="out-of-bounds")
@wt.kernel
def row_argmax(warp: Warp, x: B, out: B, mistake: bool) -> None:
    wt.require(out.size >= x.shape[0] and (mistake or x.shape[1] > 0))
    row = warp.grid.warp
    if row < x.shape[0]:
        best, place = PerLane(-1), PerLane(0)
        for c in wt.range(warp.lane, x.shape[1], warp.width):
            if x[row, c] > best:
                best, place = x[row, c], c
        winner = wt.first_set(warp.ballot(best == warp.max(best)))
        out[row] = x[row, warp.broadcast(place, wt.maximum(winner, 0))]


@case(2, 64, (200,), (200,), (1,), fault="race")
@wt.kernel
def slots_from_atomics(warp: Warp, x: B, out: B, count: B, mistake: bool) -> None:
    wt.require(count.size == 1)
    for i in wt.range(warp.grid.thread, x.size, warp.grid.threads):
        if x[i] > 0:
            slot = count.atomic_add(0, 1)
            if 0 <= slot < out.size - 1:
                out[slot] = i
                out.store(slot + 1, i, where=mistake)


@case(2, 64, (128,), (128,), (1,), fault="race", zeroed="count")
@wt.kernel
def slots_from_a_ballot(warp: Warp, x: B, out: B, count: B, mistake: bool) -> None:
    wt.require(count.size == 1 and out.size >= warp.grid.threads)
    i = warp.grid.thread
    keep = x.load(i, where=i < x.size, other=0) > 0
    votes = warp.ballot(keep)
    base = count.atomic_add(0, SingleLane(wt.popcount(votes), 0)).broadcast()
    if keep or (mistake and i < x.size):
        out[base + warp.rank_in(votes)] = i


@case(2, 64, (128,), (128,), (1,), fault="race")
@wt.kernel
def slots_from_a_group(warp: Warp, x: B, out: B, count: B, mistake: bool) -> None:
    wt.require(count.size == 1)
    for i in wt.range(warp.grid.thread, x.size, warp.grid.threads):
        with warp.only(x[i] > 0) as g:
            base = PerLane(0)
            if g.rank == 0:
                base = count.atomic_add(0, 1 if mistake else g.size)
            slot = g.broadcast(base, 0) + g.rank
            wt.assume(0 <= slot < out.size)
            out[slot] = i


@case(2, 64, (128,), (128,), (1,), fault="race")
@wt.kernel
def slots_from_a_block(warp: Warp, x: B, out: B, count: B, mistake: bool) -> None:
    wt.require(count.size == 1)
    block, i = warp.block, warp.grid.thread
    kept, base, staged = block.shared(i32, 1), block.shared(i32, 1), block.shared(i32, 64)
    if block.thread == 0:
        kept[0] = 0
    block.sync()
    if i < x.size and x[i] > 0:
        staged[kept.atomic_add(0, 1)] = i
    block.sync()
    if block.thread == 0:
        base[0] = count.atomic_add(0, kept[0] - mistake)
    block.sync()
    slot = base[0] + block.thread
    if block.thread < kept[0] and 0 <= slot < out.size:
        out[slot] = staged[block.thread]


@case(2, 64, (2, 100), (2, 700), fault="race")
@wt.kernel
def slots_from_sums(warp: Warp, counts: B, out: B, mistake: bool) -> None:
    wt.require(out.shape[0] == counts.shape[0] and out.shape[1] >= 4 * counts.shape[1] + 256)
    block, row, filled = warp.block, warp.block.index, Uniform.from_const(0)
    if row < counts.shape[0]:
        for start in wt.range(0, counts.shape[1], block.threads):
            i = start + block.thread
            n = counts.load((row, i), where=i < counts.shape[1], other=0)
            wt.assume(0 <= n <= 4)
            first = filled + (block.inclusive_sum(n) if mistake else block.exclusive_sum(n))
            for j in wt.range(n):
                out[row, first + j] = i
            filled += block.sum(n)


@case(2, 64, (2,), fault="race")
@wt.kernel
def equal_bits(warp: Warp, x: B, mistake: bool) -> None:
    wt.require(x.size >= warp.grid.blocks)
    x[warp.block.index] = (warp if mistake else warp.block).sum(warp.grid.thread)


@case(1, 64, (64,), fault="race")
@wt.kernel
def syncs_of_tiles_and_groups(warp: Warp, x: B, mistake: bool) -> None:
    wt.require(x.size >= warp.grid.threads)
    t, s = warp.block.thread, warp.block.shared(i32, 64)
    s[t] = t
    warp.tile(8).sync()
    v = s[t ^ (8 if mistake else 7)]
    warp.sync()
    s[t] = v
    with warp.only(warp.lane < 5) as g:
        g.sync()
        x[warp.grid.thread] = g.shuffle(s[t - warp.lane + 4], 4)


@case(2, 40, (80,), fault="bad-lane")
@wt.kernel
def partial_warp(warp: Warp, x: B, mistake: bool) -> None:
    wt.require(x.size >= warp.grid.threads)
    v = warp.shuffle_down(x[warp.grid.thread], 16) + warp.shuffle_xor(
        warp.lane, 8 if mistake else 4
    )
    x[warp.grid.thread] = v + warp.broadcast(v, 7)


@case(2, 64, (128,), fault="bad-arithmetic")
@wt.kernel
def hashed_counts(warp: Warp, x: B, mistake: bool) -> None:
    primes, mine = wt.table([3, 5, 7, 0 if mistake else 11], i32), warp.local(i32, 16)
    for j in wt.range(16):
        mine[j] = 0
    for i in wt.range(warp.grid.thread, x.size, warp.grid.threads):
        mixed = x[i].view(u32) * 2654435761
        mine[mixed >> 28] += 1
        x[i] = mine[x[i] % primes[x[i] & 3]] << (x[i] & 31)


@case(2, 64, (128,), fault="not-uniform")
@wt.kernel
def promised_row(warp: Warp, x: B, mistake: bool) -> None:
    wt.require(x.size >= warp.grid.threads)
    i = warp.grid.thread
    x[i] = ((i + mistake) // 32 * 7).assume_uniform()


@case(2, 32, np.zeros((8, 256), f16), np.zeros(64, f32), fault="race")
@wt.kernel
def pipelined_copies(warp: Warp, x: Buffer[f16], out: F, mistake: bool) -> None:
    wt.require(x.shape[1] == 256 and x.shape[0] <= 2**30 and out.size >= warp.grid.threads)
    stages, lane, total = warp.block.shared(f16, (3, 256)), warp.lane, PerLane(0.0)
    for row in range(2):
        stages.copy_async((row, 8 * lane), x, (row, 8 * lane), 8, where=row < x.shape[0])
        warp.commit_copies()
    for row in wt.range(x.shape[0]):
        warp.wait_copies(pending=2 if mistake else 1)
        warp.block.sync()
        ahead = row + 2
        stages.copy_async((ahead % 3, 8 * lane), x, (ahead, 8 * lane), 8, where=ahead < x.shape[0])
        warp.commit_copies()
        total += warp.load_matrix(stages, (row % 3, 8 * lane), 4)[0].astype(f32)
    out[warp.grid.thread] = total


@case(4, 64, (4,), (1,), (1,), fault="race")
@wt.kernel
def last_block(warp: Warp, parts: B, tickets: B, total: B, mistake: bool) -> None:
    wt.require(parts.size == warp.grid.blocks and tickets.size == total.size == 1)
    block, ticket = warp.block, PerLane(0)
    if block.thread == 0:
        parts[block.index] = block.index
        ticket = tickets.atomic_add(0, 1, order="release" if mistake else "acq_rel")
        wt.assume(0 <= ticket < warp.grid.blocks)
    block.sync()
    if block.broadcast(ticket, 0) == warp.grid.blocks - 1:
        mine = PerLane(0)
        for i in wt.range(block.thread, parts.size, block.threads):
            mine += parts[i]
        total[0] = block.sum(mine)


@case(4, 64, (4,), (4, 64), fault="race", zeroed="ready")
@wt.kernel
def chained_blocks(warp: Warp, ready: B, rows: B, mistake: bool) -> None:
    wt.require(ready.size >= warp.grid.blocks and rows.shape == (warp.grid.blocks, 64))
    block, b, t = warp.block, warp.block.index, warp.block.thread
    if t == 0 and b > 0:
        while ready.atomic_load(b - 1, order="acquire") == 0:
            pass
    block.sync()
    rows[b, t] = rows[b - 1, 63 - t] + 1 if b > 0 else t
    if not mistake:
        block.sync()
    if t == 0:
        ready.atomic_store(b, 1, order="release")


@case(2, 64, (128,), fault="race")
@wt.kernel
def flag_in_shared_memory(warp: Warp, x: B, mistake: bool) -> None:
    wt.require(x.size >= warp.grid.threads)
    block = warp.block
    flags, letters = block.shared(i32, 32), block.shared(i32, 32)
    if block.thread < 32:
        flags[block.thread] = 0
    block.sync()
    if warp.index == 0:
        letters[warp.lane] = x[warp.grid.thread]
        flags.atomic_store(warp.lane, 1, order="relaxed" if mistake else "release")
    else:
        state = flags.atomic_load(warp.lane, order="acquire")
        while state == 0:
            state = flags.atomic_load(warp.lane, order="acquire")
        x[warp.grid.thread] = letters[warp.lane]


@case(2, 64, (2,), (64,), fault="race")
@wt.kernel
def locked_buckets(warp: Warp, locks: B, x: B, mistake: bool) -> None:
    wt.require(locks.size >= 2 and x.size >= 2)
    bucket = warp.grid.thread & 1
    while locks.atomic_cas(bucket, 0, 1, order="acquire") != 0:
        pass
    x[0 if mistake else bucket] += 1
    locks.atomic_store(bucket, 0, order="release")


@case(3, 64, (1,), (64,), fault="race")
@wt.kernel
def blocks_in_turn(warp: Warp, turn: B, x: B, mistake: bool) -> None:
    wt.require(turn.size == 1 and x.size >= 64)
    block = warp.block
    if block.thread == 0:
        while turn.atomic_load(0, order="acquire") != block.index:
            pass
    block.sync()
    x[block.thread] += 1
    (warp if mistake else block).sync()
    if block.thread == 0:
        turn.atomic_store(0, block.index + 1, order="release")


@case(4, 64, (4,), (1,), fault="race", zeroed="tickets")
@wt.kernel
def last_block_by_a_flag(warp: Warp, parts: B, tickets: B, mistake: bool) -> None:
    wt.require(parts.size == warp.grid.blocks and tickets.size == 1)
    block, is_last = warp.block, warp.block.shared(i32, 1)
    if block.thread == 0:
        parts[block.index] = 1
        ticket = tickets.atomic_add(0, 1, order="acq_rel")
        is_last[0] = (ticket >= warp.grid.blocks - 1 - mistake).astype(i32)
    block.sync()
    if is_last[0] == 1 and block.thread < parts.size:
        parts[block.thread] += 1


@case((1, 2), (16, 8), (300,), (300,), 20, 15, fault="out-of-bounds")
@wt.kernel
def flat_stencil_upside_down(warp: Warp, x: B, out: B, rows: N, n: N, mistake: bool) -> None:
    wt.require(x.size >= rows * n and out.size >= rows * n)
    column, pair, _ = warp.grid.thread_xyz
    row = 2 * pair
    if 2 <= row and row + 2 - mistake < rows and column < n:
        i = row * n + column
        out[(rows - 1 - row) * n + column] = x[i - 2 * n] + x[i + 2 * n]


@case(1, 64, (100,), fault="race")
@wt.kernel
def stride_that_doubles(warp: Warp, x: B, mistake: bool) -> None:
    wt.require(warp.grid.blocks == 1 and x.size <= 2**20)
    stride = Uniform.from_const(1)
    while stride < x.size:
        i = (2 - mistake) * stride * warp.block.thread
        if i + stride < x.size:
            x[i] += x[i + stride]
        warp.block.sync()
        stride *= 2


@case(2, 64, (9,), (10,), fault="out-of-bounds")
@wt.kernel
def search_by_length(warp: Warp, edges: B, counts: B, mistake: bool) -> None:
    wt.require(counts.size > edges.size)
    first, length = PerLane(0), PerLane(edges.size)
    while length > 0:
        half = length // 2
        if edges[first + half] < warp.lane:
            first, length = first + half + 1, length - half - (not mistake)
        else:
            length = half
    counts.atomic_add(first, 1)


@case(2, 64, np.ones(99, f32), np.ones(99, f32), (1,), fault="out-of-bounds", zeroed="count")
@wt.kernel
def compaction_that_fits(warp: Warp, x: F, out: F, count: B, mistake: bool) -> None:
    wt.require(count.size == 1 and out.size >= x.size)
    i = warp.grid.thread
    v = x.load(i, where=i < x.size, other=1 if mistake else 0)
    votes = warp.ballot(v > 0)
    base = count.atomic_add(0, SingleLane(wt.popcount(votes), 0)).broadcast()
    if v > 0:
        out[base + warp.rank_in(votes)] = v
