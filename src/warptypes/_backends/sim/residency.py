"""Notices a block that may wait for a later one. Running the two together hides such a wait."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise

import numpy as np

from ..._ir.nodes import Array, Op, Space
from .chunk import Chunk, Values
from .storage import Storage
from .tables import Table
from .traits import Traits

REHEARSED_BLOCKS = 8  # they have run one by one before the launch, and need no other trial
_MOST_TRIED = 256


class Residency:
    def __init__(self, traits: Traits, shuffled: bool) -> None:
        self._polls = {op for op in traits.looks if op.array.space is Space.GLOBAL}
        self._competing, self._shuffled = traits.competing, shuffled
        self.arrays = {op.array for op in self._polls}
        self._writers: dict[Array, Table] = {}  # the latest block to have written each element
        # For each poll, the blocks in which it read what a later block wrote.
        self._suspects: dict[Op, set[int]] = defaultdict(set)

    def note(
        self,
        op: Op,
        storage: Storage,
        chunk: Chunk,
        threads: Values,
        elements: Values,
        wrote: Values,
    ) -> None:
        """An atomic on one of `arrays`."""
        if op.array not in self._writers:
            self._writers[op.array] = storage.table(np.int32)
        writers = self._writers[op.array]
        blocks = chunk.first_block + threads // chunk.block_threads
        before = writers.take(elements)
        if np.count_nonzero(wrote):
            writers[elements[wrote]] = np.maximum(before, blocks)[wrote]
            if self._shuffled:  # a later block may have come first within this atomic
                before = writers.take(elements)
        if op in self._polls and len(suspects := blocks[before > blocks]):
            if op in self._competing:  # there it is the rule, so the first block stands for all
                suspects = suspects[:1]
                self._polls.remove(op)
                self.arrays = {op.array for op in self._polls}
            self._suspects[op].update(np.unique(suspects).tolist())

    def waves(self) -> list[int]:
        """Runs of blocks, from block 0 on, that each end with a block that may wait."""
        ends: set[int] = set()
        for blocks in self._suspects.values():
            untried = sorted(block + 1 for block in blocks if block >= REHEARSED_BLOCKS)
            ends.update(untried[:: len(untried) // _MOST_TRIED + 1], untried[-1:])
        return [end - start for start, end in pairwise([0, *sorted(ends)])]
