"""Asynchronous copies that are under way.

The data moves when a copy starts. That gives what the hardware gives, as any access that could
tell the difference is a race. The copy counts as an ordinary access of its thread at its wait.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._ir.nodes import Op
from .chunk import Chunk, Mask, Values
from .races import Access, Race, UnderWay, Use
from .storage import Storage
from .tables import Table


class Transfer(NamedTuple):
    """The read or the write of one `copy_async`. Its arrays have an entry for each thread."""

    op: Op
    storage: Storage
    use: Use
    length: int
    earlier_waits: int  # how many the chunk had run before it
    starts: Values
    threads: Values
    records: Values
    batches: Values

    def part(self, chosen: Values) -> Transfer:
        return self._replace(
            starts=self.starts[chosen],
            threads=self.threads[chosen],
            records=self.records[chosen],
            batches=self.batches[chosen],
        )

    @property
    def elements(self) -> Values:
        return np.add.outer(self.starts, np.arange(self.length)).reshape(-1)


class Copies:
    """Those of one chunk."""

    def __init__(self, chunk: Chunk) -> None:
        self._closed = np.zeros(chunk.size, np.int64)  # how many batches each thread has closed
        self._transfers: list[Transfer] = []
        self._busy: dict[tuple[Storage, Use], Table] = {}  # how many transfers use each element
        self._waits = 0
        self._last_wait: tuple[Op, Mask, Values] | None = None  # with `_closed` as it was there

    def _count(self, transfer: Transfer, change: int) -> None:
        key = transfer.storage, transfer.use
        if key not in self._busy:
            self._busy[key] = transfer.storage.table(np.int32)
        busy, elements = self._busy[key], transfer.elements
        if isinstance(busy, np.ndarray):
            np.add.at(busy, elements, np.int32(change))
        else:
            elements, counts = np.unique(elements, return_counts=True)
            busy[elements] = busy.take(elements) + change * counts

    def start(self, op: Op, storage: Storage, first: Access, length: int) -> Race | None:
        """`first` is the access to each thread's first element. Gives a race within the step."""
        use, starts, threads, records = first
        transfer = Transfer(
            op, storage, use, length, self._waits, starts, threads, records, self._closed[threads]
        )
        self._transfers.append(transfer)
        self._count(transfer, 1)
        if use is Use.WRITE and len(at := (self._busy[storage, use].take(starts) > 1).nonzero()[0]):
            twins = np.flatnonzero(starts == starts[at[0]])
            if len(twins) > 1:
                return Race(int(twins[1]), int(records[twins[0]]), use, len(at))
        return None

    def races(self, storage: Storage, access: Access) -> Iterator[Race]:
        for use in (Use.WRITE, Use.READ) if access.use.writes else (Use.WRITE,):
            busy = self._busy.get((storage, use))
            if busy is not None and len(at := busy.take(access.elements).nonzero()[0]):
                transfer, place = self._transfer_at(storage, use, access.elements[at[0]])
                copy = self._under_way(transfer, place)
                yield Race(int(at[0]), int(transfer.records[place]), use, len(at), copy)

    def _under_way(self, transfer: Transfer, place: int) -> UnderWay:
        thread, batch = transfer.threads[place], transfer.batches[place]
        if self._last_wait and transfer.earlier_waits < self._waits:
            wait, mask, closed = self._last_wait
            if thread in mask.threads:
                return UnderWay(int(closed[thread] - batch), wait)
        return UnderWay(int(self._closed[thread] - batch))

    def _transfer_at(self, storage: Storage, use: Use, element: int) -> tuple[Transfer, int]:
        """The newest that covers the element, as it is the last to be waited for."""
        return next(
            (transfer, int(place) // transfer.length)
            for transfer in reversed(self._transfers)
            if transfer.storage is storage and transfer.use is use
            for place in np.flatnonzero(transfer.elements == element)
        )

    def commit(self, mask: Mask) -> None:
        self._closed[mask.threads] += 1

    def wait(self, op: Op, mask: Mask) -> list[Transfer]:
        """Gives the transfers that end here."""
        pending = op.attrs["pending"]
        self._waits += 1
        self._last_wait = op, mask, self._closed.copy()
        if pending == 0:
            self.commit(mask)
        limits = np.zeros_like(self._closed)
        limits[mask.threads] = self._closed[mask.threads] - pending
        ended, going = [], []
        for transfer in self._transfers:
            ends = transfer.batches < limits[transfer.threads]
            if ends.all():
                ended.append(transfer)
            elif ends.any():
                ended.append(transfer.part(ends))
                going.append(transfer.part(~ends))
            else:
                going.append(transfer)
        self._transfers = going
        for transfer in ended:
            self._count(transfer, -1)
        return ended
