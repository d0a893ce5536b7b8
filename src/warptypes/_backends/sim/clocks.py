"""Which accesses come before which, by program order and by syncs.

Each execution of a memory operation is an event. An access is recorded as one number, its event
above its thread's number in the chunk, so a record is also a time. 0 means no access.
"""

from __future__ import annotations

from array import array

import numpy as np

from ..._ir.nodes import Op
from .chunk import Chunk, Mask, Values


class Clocks:
    def __init__(self, chunk_size: int) -> None:
        self._bits = (chunk_size - 1).bit_length()
        self._thread_bits = (1 << self._bits) - 1
        self._ops: list[Op | None] = [None]
        self.now = 1 << self._bits  # the next event's time
        self._first_threads = array("i", [0])
        self._waits: dict[int, Op] = {}

    def begin(self, chunk: Chunk) -> None:
        self.chunk = chunk
        self.in_order = True  # whether all threads have kept to the order of the text
        self.chunk_start = self.all_synced = self.now
        # Every access by the block, or the warp, before this time is behind all of its threads.
        self.block = np.zeros(chunk.blocks, np.int64)
        self.warp = np.zeros(chunk.size // chunk.width, np.int64)
        # The same for each thread and each lane of its warp, once a tile or a group has synced.
        self.lane: Values | None = None

    def record(self, op: Op, threads: Values, wait: Op | None = None) -> Values:
        """Start an event, and give its threads' records. They take 4 bytes while they fit.

        The event of an asynchronous copy's end has the `wait` that ends it.
        """
        start = self.now
        if wait:
            self._waits[len(self._ops)] = wait
        self._ops.append(op)
        self.now += 1 << self._bits
        self._first_threads.append(self.chunk.first_thread)
        records: Values = threads.astype(np.uint32 if self.now <= 1 << 32 else np.int64)
        records += start
        return records

    def op_of(self, record: int) -> Op:
        op = self._ops[record >> self._bits]
        assert op
        return op

    def ops_since(self, record: int) -> list[Op | None]:
        """The operations of all later events."""
        return self._ops[(record >> self._bits) + 1 :]

    def earlier_records(self, time: int, threads: Values) -> Values:
        """These threads' records of the event that ended at `time`."""
        return threads + (time - (1 << self._bits))

    def wait_of(self, record: int) -> Op | None:
        return self._waits.get(record >> self._bits)

    def grid_thread(self, record: int) -> int:
        return self._first_threads[record >> self._bits] + (record & self._thread_bits)

    def grid_threads(self, records: Values) -> Values:
        firsts = np.frombuffer(self._first_threads, np.intc)[records >> self._bits]
        threads: Values = firsts + (records & self._thread_bits)
        return threads

    def is_lower(self, records: Values, threads: Values) -> Values:
        """Whether each record's thread has a lower number in the grid."""
        return (records < self.chunk_start) | (records & self._thread_bits < threads)

    def unordered(self, records: Values, threads: Values, shared: bool) -> Values:
        """The positions where program order and syncs do not put the record before the thread."""
        suspect = records >= (self.all_synced if shared else 1)
        if not np.count_nonzero(suspect):
            return _NOWHERE
        suspect &= (records & self._thread_bits != threads) | (records < self.chunk_start)
        at = suspect.nonzero()[0]
        if not len(at):
            return at
        records, threads, chunk = records[at], threads[at], self.chunk
        others = records & self._thread_bits
        block, warp = threads // chunk.block_threads, threads // chunk.width
        ordered = (others // chunk.block_threads == block) & (records < self.block[block])
        known = self.warp[warp]
        if self.lane is not None:
            known = np.maximum(known, self.lane[threads, others % chunk.width])
        ordered |= (others // chunk.width == warp) & (records < known)
        return at.compress(~ordered | (records < self.chunk_start))

    def sync_blocks(self, mask: Mask) -> None:
        if mask.lanes is None:
            self.block[:] = self.all_synced = self.now
        else:
            self.block[self._leading(mask)[:, 0]] = self.now
            self.all_synced = max(self.chunk_start, int(self.block.min()))

    def sync_warps(self, mask: Mask) -> None:
        self.warp[self._leading(mask).reshape(-1)] = self.now

    def _leading(self, mask: Mask) -> Values:
        """Whether the first lane of each warp is active. It stands for a scope that syncs."""
        leading = np.empty(self.chunk.shape[:2], bool)
        leading[...] = True if mask.lanes is None else mask.lanes[:, :, 0]
        return leading

    def sync_lanes(self, sets: SyncSets) -> None:
        if self.lane is None:
            self.lane = np.zeros((self.chunk.size, self.chunk.width), np.int64)
        self.lane[sets.threads, sets.threads % self.chunk.width] = self.now
        pooled = np.maximum.reduceat(self.lane[sets.threads], sets.starts)
        self.lane[sets.threads] = pooled.repeat(sets.sizes, axis=0)


class SyncSets:
    """Threads lined up by the tile, group, warp or block that they sync with."""

    def __init__(self, threads: Values, leaders: Values) -> None:
        order = np.argsort(leaders, kind="stable")
        self.threads = threads[order]
        _, self.starts, self.sizes = np.unique(
            leaders[order], return_index=True, return_counts=True
        )


_NOWHERE = np.zeros(0, np.intp)
