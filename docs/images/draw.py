"""Draws the pictures in this folder. Run it after changing how pictures look."""

from pathlib import Path

import numpy as np

import warptypes as wt
from warptypes import Buffer, Warp, i32


@wt.kernel
def add_up(warp: Warp, x: Buffer[i32], total: Buffer[i32]) -> None:
    i = warp.grid.thread
    v = x.load(i, where=i < x.size, other=0)
    total.atomic_add(0, warp.reduce_sum(v))


@wt.kernel
def butterfly(warp: Warp, x: Buffer[i32]) -> None:
    v = x[warp.lane]
    for d in (16, 8, 4, 2, 1):
        v += warp.shuffle_xor(v, d)
    x[warp.lane] = v


@wt.kernel
def transpose(warp: Warp, x: Buffer[i32]) -> None:
    tile = warp.block.shared(i32, (32, 36))
    column, row, _ = warp.block.thread_xyz
    tile[row, column] = x[row, column]
    warp.block.sync()
    x[row, column] = tile[column, row]


@wt.kernel
def tree(warp: Warp, x: Buffer[i32]) -> None:
    t = warp.block.thread
    for half in (64, 32, 16, 8):
        if t < half:
            x[t] += x[t + half]
        warp.block.sync()


def pictures() -> dict[str, wt.Figure]:
    digits = np.array(list("31415926535897932384626433832795"), dtype=i32)
    return {
        "add_up": wt.trace(add_up.using(width=8)[1, 8], digits[:6], np.zeros(1, i32)),
        "butterfly": wt.trace(butterfly[1, 32], digits),
        "banks": wt.trace(transpose[1, (32, 32)], np.zeros((32, 32), i32)).memory("tile"),
        "warps": wt.trace(tree[1, 128], np.ones(128, i32)).warps(),
    }


if __name__ == "__main__":
    for name, picture in pictures().items():
        print(picture.save(Path(__file__).with_name(f"{name}.svg")))
