"""Notices a block that may wait for a later one. Running the two together hides such a wait."""

from __future__ import annotations

import numpy as np

from ..._ir.nodes import Array, Op, Space
from .chunk import Chunk, Values
from .storage import Storage
from .tables import Table


class Residency:
    def __init__(self, polls: set[Op]) -> None:
        self._polls = polls
        self.arrays = {op.array for op in polls if op.array.space is Space.GLOBAL}
        self._writers: dict[Array, Table] = {}  # the latest block to have written each element
        self.suspect: int | None = None  # the first block whose loop read what a later one wrote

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
        writers, blocks = (
            self._writers[op.array],
            chunk.first_block + threads // chunk.block_threads,
        )
        before = writers.take(elements)
        if op in self._polls and len(at := (before > blocks).nonzero()[0]):
            self.suspect, self.arrays = int(blocks[at[0]]), set()
        elif np.count_nonzero(wrote):
            writers[elements[wrote]] = np.maximum(before, blocks)[wrote]
