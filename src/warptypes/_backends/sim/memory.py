"""Loads, stores and atomics."""

from __future__ import annotations

import numpy as np

from ..._ir.nodes import Array, Op, Space
from ..._ir.operations import ACQUIRING, OPS, RELEASING
from . import atomics, faults
from .chunk import Chunk, Mask, Values, bits_of
from .detector import Detector
from .observer import Observer
from .races import Access, Shadow, Use
from .residency import Residency
from .schedule import Schedule, commutes
from .storage import Storage
from .traits import Traits
from .traps import cannot_overflow


class Memory:
    """All the arrays of one launch. After a fault that is not raised, bad stores are dropped."""

    def __init__(
        self,
        storages: dict[Array, Storage],
        traits: Traits,
        chunk_size: int,
        on_fault: faults.Handler,
        observer: Observer | None,
        schedule: Schedule | None,
    ) -> None:
        self.storages, self._schedule = storages, schedule
        self._on_fault, self._observer = on_fault, observer
        self.detector = detector = Detector(traits, chunk_size, on_fault, observer)
        self._clocks, self._handoffs = detector.clocks, detector.handoffs
        self._signals, self._narrowing = traits.signals, traits.narrowing
        self.residency = Residency(traits, schedule is not None) if traits.polls else None
        for array, storage in storages.items():
            if uses := traits.recorded.get(array):
                order = self._clocks, self._handoffs, traits.syncs_nest
                storage.shadow = Shadow(storage.table, storage.shared, uses, *order)
            if array in traits.releasing:
                storage.published = storage.table(np.int32)

    def begin(self, chunk: Chunk) -> None:
        self._chunk = chunk
        self.detector.begin(chunk)
        for storage in self.storages.values():
            if storage.shared or storage.local:
                rows = chunk.size if storage.local else chunk.blocks
                storage.unset = np.ones(rows * storage.size, bool)
                storage.first_stores = None
                if storage.published is not None:
                    storage.published = storage.table(np.int32)

    def _locate(
        self, op: Op, storage: Storage, index: list[Values], mask: Mask, run: int
    ) -> tuple[Values, Mask | None]:
        """Where each thread's `run` elements start, and the threads for which that is in bounds."""
        elements, inside = None, None
        for axis, (i, extent) in enumerate(zip(index, storage.shape, strict=True), 1):
            limit = extent - run + 1 if axis == len(index) else extent
            i = i.astype(np.int64)
            unsigned = i.view(np.uint64)  # so that a negative index is huge
            if unsigned.item(unsigned.argmax()) >= limit:
                fits = (i >= 0) & (i < limit)
                i, inside = i * fits, fits if inside is None else inside & fits
            elements = i if elements is None else elements * extent + i
        if elements is None:
            elements = np.zeros((1, 1, 1), np.int64)
        valid: Mask | None = mask
        if inside is not None and (outside := mask.where(~inside)):
            self._on_fault(faults.out_of_bounds(op, storage, outside, index, run))
            valid = mask.where(inside)
        if self._observer and valid and storage.array.space in (Space.GLOBAL, Space.SHARED):
            self._observer.access(op, storage, valid, elements, run)
        if valid and op in self._narrowing:
            storage.note_tested(np.add.outer(storage.pick(elements, valid), np.arange(run)).ravel())
        return elements, valid

    def load(self, op: Op, args: list[Values], mask: Mask) -> list[Values]:
        storage, run = self.storages[op.array], len(op.results)
        start, valid = self._locate(op, storage, args, mask, run)
        if valid is None:
            return [np.zeros((1, 1, 1), op.array.dtype)] * run
        if storage.shadow or storage.unset is not None or storage.local:
            picked, threads = storage.pick(start, valid), valid.threads
            records = self._clocks.record(op, threads) if storage.shadow else threads
            for elements in [picked, *(picked + k for k in range(1, run))]:
                self.detector.track(op, storage, Access(Use.READ, elements, threads, records))
                self.detector.check_set(op, storage, elements, threads)
            if storage.shadow and "asynchronous" in op.attrs:
                self.detector.start_copy(
                    op, storage, Access(Use.READ, picked, threads, records), run
                )
            # Read for the active lanes alone.
            if storage.local or (start.shape[2] > 1 and valid.lanes is not None):
                return [valid.place(storage.read(picked + k if k else picked)) for k in range(run)]
        if storage.shared and self._chunk.blocks > 1:
            start = start + np.arange(self._chunk.blocks).reshape(-1, 1, 1) * storage.size
        loaded = [storage.read(start + k if k else start) for k in range(run)]
        if valid is not mask and valid.lanes is not None:
            loaded = [
                np.where(valid.lanes, values, np.zeros((), values.dtype)) for values in loaded
            ]
        return loaded

    def store(self, op: Op, args: list[Values], mask: Mask) -> list[Values]:
        storage, rank = self.storages[op.array], op.array.rank
        start, valid = self._locate(op, storage, args[:rank], mask, len(args) - rank)
        if valid:
            picked, threads = storage.pick(start, valid), valid.threads
            records = self._clocks.record(op, threads) if storage.shadow else threads
            for k, values in enumerate(args[rank:]):
                elements = picked + k if k else picked
                if storage.shadow:
                    access = Access(Use.WRITE, elements, threads, records)
                    self.detector.store(op, storage, access, valid.pick(values))
                else:
                    storage.write(elements, valid.pick(values))
                storage.mark_set(elements)
                if storage.first_stores:
                    storage.first_stores.forget(elements)
                if storage.published is not None:
                    storage.published[elements] = 0
            if "asynchronous" in op.attrs:
                first = Access(Use.WRITE, picked, threads, records)
                self.detector.start_copy(op, storage, first, len(args) - rank)
        return []

    def atomic(self, op: Op, args: list[Values], mask: Mask) -> list[Values]:
        storage, rank, row = self.storages[op.array], op.array.rank, OPS[op.name]
        blind = not op.results or (
            "unread" in op.attrs and cannot_overflow(op, storage.data, args[-1], mask)
        )
        start, valid = self._locate(op, storage, args[:rank], mask, 1)
        if valid is None:
            return _zeros(op)
        elements, threads = storage.pick(start, valid), valid.threads
        operands = list(map(valid.pick, args[rank:]))
        reads = row.reads and (bool(op.results) or op.name != "atomic_exchange")
        may_set = not reads and (storage.shared or storage.unset is not None)
        is_event = storage.shadow or self._handoffs or may_set or op.array in self._signals
        records = self._clocks.record(op, threads) if is_event else threads
        if reads:  # ahead of its own acquire, which garbage would not give
            self.detector.check_set_before(op, storage, elements, threads)
        old, wrote = self._perform_in_any_order(op, storage, elements, threads, operands, blind)
        if storage.shadow:
            self.detector.look_for_stale_read(
                op, storage, Access(Use.READ, elements, threads, records)
            )
            for use, part in ((Use.ATOMIC_WRITE, wrote), (Use.ATOMIC_READ, ~wrote)):
                self.detector.track(
                    op, storage, Access(use, elements[part], threads[part], records[part])
                )
        if self.residency and op.array in self.residency.arrays:
            self.residency.note(op, storage, self._chunk, threads, elements, wrote)
        if op.array in self._signals:
            self.detector.adviser.links.note(op, threads, elements, wrote)
        if reads:
            self.detector.check_set(op, storage, elements, threads)
        if may_set:
            self.detector.note_atomic_stores(storage, elements, records)
        if row.writes:
            storage.mark_set(elements)
        return _zeros(op) if blind else [valid.place(old)]

    def _perform_in_any_order(
        self,
        op: Op,
        storage: Storage,
        elements: Values,
        threads: Values,
        operands: list[Values],
        blind: bool,
    ) -> tuple[Values, Values]:
        if not self._schedule or len(threads) == 1 or op.name == "atomic_load" or commutes(op):
            return self._perform(op, storage, elements, threads, operands, blind)
        order = self._schedule.permutation(len(threads))
        shuffled = [operand[order] for operand in operands]
        old, wrote = self._perform(op, storage, elements[order], threads[order], shuffled, blind)
        return atomics.unsort(old, order), atomics.unsort(wrote, order)

    def _perform(
        self,
        op: Op,
        storage: Storage,
        elements: Values,
        threads: Values,
        operands: list[Values],
        blind: bool,
    ) -> tuple[Values, Values]:
        """The old values, unless it is `blind`, and which threads wrote."""
        name, order = op.name.removeprefix("atomic_"), op.attrs["order"]
        handoffs, published = self._handoffs, storage.published
        wrote, old, found = np.empty(len(threads), bool), elements, None
        wrote.fill(name != "load")
        stored, dtype = op.array.dtype, op.attrs.get("dtype", op.array.dtype)
        unqueued = published is None and dtype == stored and (len(threads) == 1 or blind)
        if name == "load":
            old = storage.read(elements).view(dtype)
            found = None if published is None else published[elements]
        elif name == "store":
            storage.write(elements, operands[0].view(stored))
            if handoffs and published is not None:
                published[elements] = handoffs.release(threads) if order in RELEASING else 0
        elif unqueued and (ufunc := atomics.blind_update(name, operands[0])):
            old = old if blind else storage.read(elements)
            storage.write(elements, operands[0], ufunc)
        else:
            queues = atomics.Queues(elements)
            first = storage.read(queues.elements).view(dtype)
            old, new = atomics.serve(name, queues, first, operands)
            storage.write(queues.elements, new.view(stored))
            if name == "cas":
                wrote = bits_of(old) == bits_of(operands[0])
            if handoffs and published is not None:
                found = handoffs.update(threads, queues, published, wrote & (order in RELEASING))
        if handoffs and found is not None and order in ACQUIRING:
            handoffs.acquire(threads, found.astype(np.int64))
        return old, wrote


def _zeros(op: Op) -> list[Values]:
    return [np.zeros((1, 1, 1), result.dtype) for result in op.results]
