"""Looks for a handoff through atomics that nearly orders two racing accesses.

A handoff has four links: the first access comes before an atomic write; that write releases; an
atomic read of the same element acquires; and that read comes before the second access.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from ..._ir.nodes import Array, Op
from ..._ir.operations import ACQUIRING, RELEASING
from .chunk import Values
from .clocks import Clocks

_KEPT_EVENTS = 2048  # of each kind
_KEPT_ACCESSES = 2**18
# The sync that two threads lack.
NONE, WARP, BLOCK = range(3)


class _Event(NamedTuple):
    op: Op
    time: int  # just after it
    first_thread: int  # of its chunk
    threads: Values
    elements: Values
    block_syncs: Values
    warp_syncs: Values


class _History:
    def __init__(self) -> None:
        self.events: deque[_Event] = deque()
        self._size = 0

    def add(self, event: _Event) -> None:
        self.events.append(event)
        self._size += len(event.threads) + len(event.warp_syncs)
        while len(self.events) > _KEPT_EVENTS or self._size > _KEPT_ACCESSES:
            oldest = self.events.popleft()
            self._size -= len(oldest.threads) + len(oldest.warp_syncs)


class Link(NamedTuple):
    """One end of a handoff."""

    op: Op
    gap: int  # the sync that is missing between it and its access
    time: int
    thread: int


class Handoff(NamedTuple):
    write: Link
    read: Link
    early: bool  # the write came before the access that it should publish
    element: int  # of the two atomics

    @property
    def releases(self) -> bool:
        return self.write.op.attrs["order"] in RELEASING

    @property
    def acquires(self) -> bool:
        return self.read.op.attrs["order"] in ACQUIRING

    @property
    def is_one_relaxed_atomic(self) -> bool:
        return self.write.op is self.read.op and not (self.releases or self.acquires)

    @property
    def missing(self) -> int:
        orders = (not self.releases) + (not self.acquires)
        return orders + self.write.gap + self.read.gap + 4 * self.early


class Links:
    """The recent atomics."""

    def __init__(self, clocks: Clocks) -> None:
        self._clocks = clocks
        self._writes, self._reads = _History(), _History()

    def note(self, op: Op, threads: Values, elements: Values, wrote: Values) -> None:
        clocks, chunk = self._clocks, self._clocks.chunk
        warp_syncs = clocks.warp.copy()
        if clocks.lane is not None:  # near enough for advice: a tile's sync counts as its warp's
            warps = threads // chunk.width
            np.maximum.at(warp_syncs, warps, clocks.lane[threads, threads % chunk.width])
        syncs = clocks.block.copy(), warp_syncs
        event = _Event(op, clocks.now, chunk.first_thread, threads, elements, *syncs)
        if op.results:
            self._reads.add(event)
        count = np.count_nonzero(wrote)
        if count == len(wrote):
            self._writes.add(event)
        elif count:
            self._writes.add(event._replace(threads=threads[wrote], elements=elements[wrote]))

    def handoffs(
        self, record: int, first: int, second: int, reads: Collection[Op]
    ) -> Iterator[Handoff]:
        """From the access `record` of the thread `first`, by one of `reads`, to `second`."""
        acquired: dict[tuple[Array, int], dict[tuple[Op, int], Link]] = {}
        for event in self._reads.events:
            if event.op in reads:
                for element, link in self._acquiring(event, second):
                    acquired.setdefault((event.op.array, element), {})[link[:2]] = link
        for event in self._writes.events if acquired else ():
            for element, write in self._publishing(event, record, first):
                for read in acquired.get((event.op.array, element), {}).values():
                    if write.time <= read.time and write.thread != read.thread:
                        yield Handoff(write, read, write.time <= record, element)

    def _in_block(self, event: _Event, thread: int) -> tuple[Values, Values]:
        size = self._clocks.chunk.block_threads
        start = thread - thread % size - event.first_thread
        part = slice(*np.searchsorted(event.threads, (start, start + size)))
        return event.threads[part] + event.first_thread, event.elements[part]

    def _publishing(self, event: _Event, record: int, first: int) -> Iterator[tuple[int, Link]]:
        threads, elements = self._in_block(event, first)
        if len(threads):
            chunk, place = self._clocks.chunk, first - event.first_thread
            one_warp = threads // chunk.width == first // chunk.width
            ordered = (threads == first) | (
                record < event.block_syncs[place // chunk.block_threads]
            )
            ordered |= one_warp & (record < event.warp_syncs[place // chunk.width])
            yield from _nearest(event, threads, elements, ordered, one_warp)

    def _acquiring(self, event: _Event, second: int) -> Iterator[tuple[int, Link]]:
        threads, elements = self._in_block(event, second)
        if len(threads):
            clocks, chunk = self._clocks, self._clocks.chunk
            records = clocks.earlier_records(event.time, threads - chunk.first_thread)
            ordered = np.ones(len(threads), bool)
            mine = np.full(len(threads), second - chunk.first_thread)
            ordered[clocks.unordered(records, mine, shared=False)] = False
            one_warp = threads // chunk.width == second // chunk.width
            yield from _nearest(event, threads, elements, ordered, one_warp)


def _nearest(
    event: _Event, threads: Values, elements: Values, ordered: Values, one_warp: Values
) -> Iterator[tuple[int, Link]]:
    """For each element, the thread that lacks the least."""
    gaps = np.where(ordered, NONE, np.where(one_warp, WARP, BLOCK))
    order = np.argsort(gaps, kind="stable")
    for at in order[np.unique(elements[order], return_index=True)[1]].tolist():
        yield int(elements[at]), Link(event.op, int(gaps[at]), event.time, int(threads[at]))
