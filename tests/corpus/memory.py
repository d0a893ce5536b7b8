"""Kernels on ids, vectors and shared memory, which several back ends run."""

import warptypes as wt


@wt.kernel
def ids(warp, out):
    block, grid, tile = warp.block, warp.grid, warp.tile(4)
    values = [
        warp.lane,
        warp.index,
        block.thread,
        block.index,
        grid.warp,
        tile.index,
        tile.grid_index,
    ]
    values += [grid.threads, grid.warps, grid.blocks, *grid.blocks_xyz, block.warps, out.size]
    out.store_vector((grid.thread, 0), values)


@wt.kernel
def reverse_runs(warp, x, out, n: int):
    staged = warp.block.shared(x.dtype, 32 * n + 1)
    staged.store_vector(warp.lane * n + 1, x.load_vector(warp.lane * n, n))
    out.store_vector(warp.lane * n, staged.load_vector(warp.lane * n + 1, n)[::-1])


@wt.kernel
def hand_over(warp, flag, data, out):
    """The last lane hands a value to all the others, which wait for it."""
    if warp.block.thread == warp.block.threads - 1:
        data[0] = 42
        flag.atomic_store(0, 1, order="release")
    else:
        while flag.atomic_load(0, order="acquire") == 0:
            pass
        out[warp.block.thread] = data[0]


@wt.device
def mirrored(block: wt.Block, v, size):
    mine = block.shared(v.dtype, size)
    mine[size - 1 - block.thread] = v
    block.sync()
    return mine[size - block.threads + block.thread]


@wt.kernel
def mirror_twice(warp, out, size: int):
    first = mirrored(warp.block, warp.grid.thread, size)
    out[warp.grid.thread] = warp.block.sum(first) + mirrored(warp.block, 2 * first, size)


@wt.kernel
def block_collectives(warp, x, out):
    block, i = warp.block, warp.grid.thread
    v = x[i]
    found = [
        block.sum(v),
        block.min(v),
        block.max(v),
        block.inclusive_sum(v),
        block.exclusive_sum(v),
    ]
    found += [
        block.count(v > 3),
        block.any(v > 8),
        block.all(v > 0),
        block.broadcast(v, block.threads - 1),
    ]
    out.store_vector((i, 0), [value.astype(x.dtype) for value in found])
