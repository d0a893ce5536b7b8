"""The blocks that run together, and which of their threads are active."""

from __future__ import annotations

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._core.geometry import Dims
from ..._core.scalars import unsigned
from ..._ir.nodes import Program

Values: TypeAlias = NDArray[Any]


def bits_of(values: Values) -> Values:
    return values.view(unsigned(values.dtype))


class Chunk:
    """A run of consecutive blocks. Threads are numbered from 0 within it."""

    def __init__(self, program: Program, grid: Dims, first_block: int, blocks: int) -> None:
        threads, width = program.threads, program.width
        self.program, self.grid = program, grid
        self.first_block = first_block
        self.blocks = blocks
        self.block_threads = threads
        self.width = width
        self.shape = (blocks, threads // width, width)
        self.size = blocks * threads
        self.first_thread = first_block * threads

    @property
    def everyone(self) -> Mask:
        return Mask(self, None, self.size)  # not kept: a cycle would hold arrays until the next GC

    def spread(self, values: Values) -> Values:
        """One element a thread."""
        if values.size != self.size:
            full = np.empty(self.shape, values.dtype)
            full[...] = values
            values = full
        return values.ravel()

    def at(self, values: Values, thread: int) -> Any:
        """One thread's value."""
        return np.broadcast_to(values, self.shape)[np.unravel_index(thread, self.shape)]

    def name(self, grid_thread: int) -> str:
        return thread_name(self.program, self.grid, grid_thread)


def thread_name(program: Program, grid: Dims, grid_thread: int) -> str:
    block, thread = divmod(grid_thread, program.threads)
    place = f"warp {thread // program.width}, lane {thread % program.width}"
    if grid[1:] == program.block[1:] == (1, 1):
        return f"block {block}, {place}"
    return f"block {_xyz(block, grid)}, thread {_xyz(thread, program.block)}, {place}"


def _xyz(number: int, extents: Dims) -> Dims:
    x, y, _ = extents
    return number % x, number // x % y, number // (x * y)


class Mask:
    """A set of a chunk's threads that is not empty. `lanes` is None if it holds them all."""

    def __init__(self, chunk: Chunk, lanes: Values | None, count: int) -> None:
        self.chunk = chunk
        self.lanes = lanes
        self.count = count  # of threads
        self._threads: Values | None = None
        # Whether all of several blocks have the same threads, as under `if thread < n`.
        self._repeats = lanes is not None and len(lanes) < chunk.blocks
        self._rows: tuple[int, Values] | None = None

    @property
    def threads(self) -> Values:
        if self._threads is None:  # `cached_property` takes a lock, which a small launch feels
            if self.lanes is None:
                self._threads = np.arange(self.chunk.size)
            elif self._repeats:
                starts = np.arange(0, self.chunk.size, self.chunk.block_threads)
                self._threads = np.add.outer(starts, self._in_each_block).reshape(-1)
            else:
                self._threads = self.chunk.spread(self.lanes).nonzero()[0]
        return self._threads

    @cached_property
    def _in_each_block(self) -> Values:
        assert self.lanes is not None
        return np.flatnonzero(np.broadcast_to(self.lanes[0], self.chunk.shape[1:]))

    def rows(self, length: int) -> Values:
        """For each thread, where its block's row starts in an array with one row a block."""
        if self._rows is None or self._rows[0] != length:
            blocks = self.chunk.blocks
            if self.lanes is None or self._repeats:
                rows = (np.arange(blocks) * length).repeat(len(self.threads) // blocks)
            else:
                rows = self.threads // self.chunk.block_threads * length
            self._rows = length, rows
        return self._rows[1]

    def pick(self, values: Values) -> Values:
        """The values of these threads, in their order."""
        if self.lanes is None:
            return self.chunk.spread(values)
        if values.size == 1:
            return values.reshape(1).repeat(len(self.threads))
        if self._repeats and values.shape == (1, *self.chunk.shape[1:]):
            return values.take(self._in_each_block)[None].repeat(self.chunk.blocks, 0).reshape(-1)
        return self.chunk.spread(values).take(self.threads)

    def place(self, picked: Values) -> Values:
        """The reverse of `pick`, with zeros in the other threads."""
        if self.lanes is not None:
            full = np.zeros(self.chunk.size, picked.dtype)
            full[self.threads] = picked
            picked = full
        return picked.reshape(self.chunk.shape)

    def where(self, condition: Values) -> Mask | None:
        """Those of these threads where the condition holds; None if there are none."""
        count = int(np.count_nonzero(condition))
        if count == condition.size:
            return self
        if count and self.lanes is not None:
            condition = condition & self.lanes
            count = int(np.count_nonzero(condition))
        count *= self.chunk.size // condition.size
        if count == self.count:
            return self
        return Mask(self.chunk, condition, count) if count else None

    def without(self, part: Mask) -> Mask:
        """The rest, given some of these threads but not all."""
        assert part.lanes is not None
        lanes = ~part.lanes if self.lanes is None else self.lanes ^ part.lanes
        return Mask(self.chunk, lanes, self.count - part.count)

    def broadcast(self) -> Values:
        """Whether each thread of the chunk is one of these, by block, warp and lane."""
        full = np.empty(self.chunk.shape, bool)
        full[...] = True if self.lanes is None else self.lanes
        return full


def union(a: Mask, b: Mask) -> Mask:
    """Of two masks that share no thread."""
    assert a.lanes is not None and b.lanes is not None
    count = a.count + b.count
    return Mask(a.chunk, None if count == a.chunk.size else a.lanes | b.lanes, count)
