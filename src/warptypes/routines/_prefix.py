"""The sum of everything before a subwarp, found in the same pass that reads the data.

Tiles are the leaves of a tree with 32 children a node. Each tile publishes its total, and the last
tile under a node publishes that node's. What precedes a tile is then the elder siblings of its
ancestors: one load a lane for each level. Which totals are added, and in what order, depends on the
tile's number alone and never on timing, and no chain of waits is longer than the tree is deep.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Tile, Uniform, Warp, i32, u32, u64

from ._tiles import SUBWARP, SUBWARPS

LEVELS = 4  # enough for 2**20 tiles
_READY = 1 << 32  # a word holds 32 bits of a total and this flag, so it needs no fence


def tree_shape(tiles: int, dtype: np.dtype[Any], levels: int = LEVELS) -> tuple[int, int, int]:
    """The shape of the zeroed u64 array in which tiles publish totals of a 4- or 8-byte dtype."""
    return levels, dtype.itemsize // 4, tiles


def levels_for(tiles: int) -> int:
    levels = LEVELS
    while SUBWARP**levels < tiles:
        levels += 1
    return levels


def _to_words(total: PerLane[Any]) -> list[PerLane[u64]]:
    if total.dtype.itemsize == 4:
        return [total.view(u32).astype(u64) | _READY]
    bits = total.view(u64)
    return [bits & 0xFFFFFFFF | _READY, bits >> 32 | _READY]


def _from_words(words: list[PerLane[u64]], dtype: np.dtype[Any]) -> PerLane[Any]:
    if dtype.itemsize == 4:
        return words[0].astype(u32).view(dtype)
    return (words[0] & 0xFFFFFFFF | words[1] << 32).view(dtype)


@wt.device
def _look_back(
    subwarp: Tile,
    tree: Buffer[u64],
    levels: int,
    tile: Uniform[i32],
    total: PerLane[Any],
    zero: Any,
) -> PerLane[Any]:
    """Publish this tile's total, and give the sum of all earlier tiles."""
    parts = range(total.dtype.itemsize // 4)
    nodes = [tile // SUBWARP**level for level in range(levels)]
    siblings = [node // SUBWARP * SUBWARP + subwarp.lane for node in nodes]

    # Ask for every level at once. Most answers are long since there, and the trips overlap.
    asked = [
        [
            tree.atomic_load((level, part, sibling)) if sibling < node else PerLane(u64(_READY))
            for part in parts
        ]
        for level, (node, sibling) in enumerate(zip(nodes, siblings, strict=True))
    ]
    before = PerLane(zero)
    for level in range(levels):
        if subwarp.lane == 0 and (tile + 1) % SUBWARP**level == 0:
            for part, word in enumerate(_to_words(before + total)):
                tree.atomic_store((level, part, nodes[level]), word)
        words: list[PerLane[u64]] = []
        for part, word in enumerate(asked[level]):
            while subwarp.any(word < _READY):
                if word < _READY:
                    word = tree.atomic_load((level, part, siblings[level]))
            words = [*words, word]
        elder = wt.where(siblings[level] < nodes[level], _from_words(words, total.dtype), zero)
        before = subwarp.sum(elder) + before
    return before


@wt.device
def sum_before_subwarp(
    warp: Warp, tree: Buffer[u64], levels: int, tile: Uniform[i32], total: PerLane[Any], zero: Any
) -> PerLane[Any]:
    """Given each subwarp's total, the sum of those before it in the array. It syncs the block."""
    block, subwarp = warp.block, warp.tile(SUBWARP)
    sums = block.shared(total.dtype, SUBWARPS)
    if subwarp.lane == 0:
        sums[block.thread // SUBWARP] = total
    block.sync()
    if block.thread // SUBWARP == 0:
        through = subwarp.inclusive_sum(
            sums.load(subwarp.lane, where=subwarp.lane < SUBWARPS, other=zero)
        )
        within = wt.where(subwarp.lane == 0, zero, subwarp.shuffle_up(through, 1))
        earlier = _look_back(
            subwarp, tree, levels, tile, subwarp.broadcast(through, SUBWARPS - 1), zero
        )
        if subwarp.lane < SUBWARPS:
            sums[subwarp.lane] = earlier + within
    block.sync()
    return sums[block.thread // SUBWARP]
