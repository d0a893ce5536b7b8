"""Loads, stores, atomics and syncs, with their checks."""

from __future__ import annotations

import numpy as np

from ..._ir.nodes import Array, Op, Space
from ..._ir.operations import ACQUIRING, OPS, RELEASING
from . import atomics, faults
from .chunk import Chunk, Mask, Values, bits_of
from .clocks import Clocks, Teams
from .copies import Copies
from .elementwise import by_name
from .first_stores import FirstStores
from .handoffs import Handoffs
from .observer import Observer
from .races import Access, Race, Shadow, Use
from .schedule import Schedule, commutes
from .storage import Storage
from .traits import Traits
from .traps import unread_atomic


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
        self._clocks = Clocks(chunk_size)
        self._handoffs = Handoffs(self._clocks) if traits.releasing else None
        self._copies: Copies | None = None
        for array, storage in storages.items():
            if uses := traits.recorded.get(array):
                storage.shadow = Shadow(
                    storage.table,
                    storage.shared,
                    uses,
                    self._clocks,
                    self._handoffs,
                    traits.syncs_nest,
                )
            if array in traits.releasing:
                storage.published = storage.table(np.int32)

    def begin(self, chunk: Chunk) -> None:
        self._chunk, self._copies = chunk, None
        self._clocks.begin(chunk)
        if self._handoffs:
            self._handoffs.begin()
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
            if i.view(np.uint64).max() >= limit:  # as unsigned, a negative index is huge
                fits = (i >= 0) & (i < limit)
                i, inside = i * fits, fits if inside is None else inside & fits
            elements = i if elements is None else elements * extent + i
        if elements is None:
            elements = np.zeros((1, 1, 1), np.int64)
        valid: Mask | None = mask
        if inside is not None and (outside := mask.where(~inside)):
            thread = int(outside.threads[0])
            shown = [int(self._chunk.at(i, thread)) for i in index]
            count = len(outside.threads)
            self._on_fault(
                faults.out_of_bounds(op, storage, self._chunk, thread, count, shown, run)
            )
            valid = mask.where(inside)
        if self._observer and valid and storage.array.space in (Space.GLOBAL, Space.SHARED):
            self._observer.access(op, storage, valid, elements, run)
        return elements, valid

    def _party_of(self, record: int, use: Use, value: object = None) -> faults.Party:
        thread = int(self._clocks.grid_threads(np.array([record]))[0])
        return faults.Party(self._clocks.op_of(record), thread, use, value)

    def _check_set(self, op: Op, storage: Storage, elements: Values, threads: Values) -> None:
        if storage.unset is not None and len(at := storage.unset.take(elements).nonzero()[0]):
            element = storage.name_of(elements[at[0]])
            self._on_fault(
                faults.uninitialized(op, element, self._chunk, int(threads[at[0]]), len(at))
            )

    def _check_set_before(
        self, op: Op, storage: Storage, elements: Values, threads: Values
    ) -> None:
        if storage.first_stores is None:
            return
        at, records = storage.first_stores.too_early(elements, threads)
        if len(at):
            chunk, store = self._chunk, self._party_of(int(records[0]), Use.WRITE)
            read = faults.Party(op, chunk.first_thread + int(threads[at[0]]), Use.ATOMIC_READ)
            element = storage.name_of(elements[at[0]])
            self._on_fault(faults.set_too_late(store, read, element, chunk, len(at)))

    def _note_atomic_stores(self, storage: Storage, elements: Values, records: Values) -> None:
        unset = storage.unset
        if unset is not None and storage.first_stores is None:
            storage.first_stores = FirstStores(
                storage.table(np.int64), storage.shared, self._clocks, self._handoffs
            )
        if storage.first_stores:
            first = np.zeros(len(elements), bool) if unset is None else unset.take(elements)
            storage.first_stores.note(elements, records, first)

    def _mark_set(self, storage: Storage, elements: Values) -> None:
        if storage.unset is not None:
            storage.unset[elements] = False
            # Looking through an argument at each store would take longer than it saves.
            if storage.array.space is not Space.GLOBAL and not np.any(storage.unset):
                storage.unset = None

    def _report(
        self, op: Op, storage: Storage, access: Access, race: Race, values: Values | None = None
    ) -> None:
        at, chunk = race.position, self._chunk
        mine = theirs = None
        if values is not None:
            mine = values[at]
            there = storage.read(access.elements[at : at + 1])
            if race.use is Use.WRITE and bits_of(there)[0] != bits_of(values)[at]:
                theirs = there[0]
        earlier = self._party_of(race.record, race.use, theirs)
        later = faults.Party(op, chunk.first_thread + int(access.threads[at]), access.use, mine)
        self._on_fault(
            faults.race(earlier, later, storage.name_of(access.elements[at]), chunk, race.threads)
        )

    def _race_of(
        self, storage: Storage, access: Access, changes: Values | None = None
    ) -> Race | None:
        assert storage.shadow
        early = self._copies and next(self._copies.races(storage, access), None)
        return early or next(storage.shadow.check(access, changes), None)

    def _start_copy(self, op: Op, storage: Storage, first: Access, length: int) -> None:
        self._copies = self._copies or Copies(self._chunk)
        if race := self._copies.start(op, storage, first, length):
            self._report(op, storage, first, race)

    def commit_copies(self, op: Op, args: list[Values], mask: Mask) -> list[Values]:
        if self._copies:  # batches that are older than every copy do not count
            self._copies.commit(mask)
        return []

    def wait_copies(self, op: Op, args: list[Values], mask: Mask) -> list[Values]:
        for ended in self._copies.wait(mask, op.attrs["pending"]) if self._copies else ():
            assert ended.storage.shadow
            records = self._clocks.record(ended.op, ended.threads, wait=op)
            threads, records = (x.repeat(ended.length) for x in (ended.threads, records))
            ended.storage.shadow.note(Access(ended.use, ended.elements, threads, records))
        return []

    def _track(self, op: Op, storage: Storage, access: Access) -> None:
        if storage.shadow and access.use in storage.shadow.uses and len(access.threads):
            if race := self._race_of(storage, access):
                self._report(op, storage, access, race)
            storage.shadow.note(access)

    def load(self, op: Op, args: list[Values], mask: Mask) -> list[Values]:
        storage, run = self.storages[op.array], len(op.results)
        start, valid = self._locate(op, storage, args, mask, run)
        if valid is None:
            return [np.zeros((1, 1, 1), op.array.dtype)] * run
        if storage.shadow or storage.unset is not None or storage.local:
            picked, threads = storage.pick(start, valid), valid.threads
            records = self._clocks.record(op, threads) if storage.shadow else threads
            for elements in [picked, *(picked + k for k in range(1, run))]:
                self._track(op, storage, Access(Use.READ, elements, threads, records))
                self._check_set(op, storage, elements, threads)
            if storage.shadow and "asynchronous" in op.attrs:
                self._start_copy(op, storage, Access(Use.READ, picked, threads, records), run)
            # Read for the active lanes alone.
            if storage.local or (start.shape[2] > 1 and valid.lanes is not None):
                return [valid.place(storage.read(picked + k if k else picked)) for k in range(run)]
        if storage.shared:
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
                access = Access(Use.WRITE, picked + k if k else picked, threads, records)
                self._store(op, storage, access, valid.pick(values))
            if "asynchronous" in op.attrs:
                first = Access(Use.WRITE, picked, threads, records)
                self._start_copy(op, storage, first, len(args) - rank)
        return []

    def _store(self, op: Op, storage: Storage, access: Access, values: Values) -> None:
        elements, shadow = access.elements, storage.shadow
        if not shadow:
            storage.write(elements, values)
            return self._mark_set(storage, elements)
        is_copy, changes = "asynchronous" in op.attrs, None
        if shadow.may_race_with_stores() and not is_copy:  # equal bits excuse no copy
            changes = _differ(storage.read(elements), values)
        if race := self._race_of(storage, access, changes):
            self._report(op, storage, access, race, values)
        if changes is not None:
            shadow.replace_bits(access, changes)
        storage.write(elements, values)
        if (
            not is_copy
            and shadow.note(access)
            and len(lost := _differ(storage.read(elements), values).nonzero()[0])
        ):
            winner = np.flatnonzero(elements == elements[lost[0]])[-1]
            clash = Race(int(lost[0]), int(access.records[winner]), Use.WRITE, len(lost))
            self._report(op, storage, access, clash, values)
        self._mark_set(storage, elements)
        if storage.first_stores:
            storage.first_stores.forget(elements)
        if storage.published is not None:
            storage.published[elements] = 0

    def atomic(self, op: Op, args: list[Values], mask: Mask) -> list[Values]:
        storage, rank, row = self.storages[op.array], op.array.rank, OPS[op.name]
        if "op" in op.attrs and (twin := unread_atomic(op, storage.data, args[-1], mask)):
            return [*self.atomic(twin, args, mask), np.zeros((1, 1, 1), args[-1].dtype)]
        start, valid = self._locate(op, storage, args[:rank], mask, 1)
        if valid is None:
            return [np.zeros((1, 1, 1), result.dtype) for result in op.results]
        elements, threads = storage.pick(start, valid), valid.threads
        operands = [valid.pick(operand) for operand in args[rank:]]
        reads = row.reads and (bool(op.results) or op.name != "atomic_exchange")
        may_set = not reads and (storage.shared or storage.unset is not None)
        is_event = storage.shadow or self._handoffs or may_set
        records = self._clocks.record(op, threads) if is_event else threads
        if reads:  # ahead of its own acquire, which garbage would not give
            self._check_set_before(op, storage, elements, threads)
        old, wrote = self._perform_in_any_order(op, storage, elements, threads, operands)
        if storage.shadow:
            for use, part in ((Use.ATOMIC_WRITE, wrote), (Use.ATOMIC_READ, ~wrote)):
                self._track(op, storage, Access(use, elements[part], threads[part], records[part]))
        if reads:
            self._check_set(op, storage, elements, threads)
        if may_set:
            self._note_atomic_stores(storage, elements, records)
        if row.writes:
            self._mark_set(storage, elements)
        return [valid.place(old)] if op.results else []

    def _perform_in_any_order(
        self, op: Op, storage: Storage, elements: Values, threads: Values, operands: list[Values]
    ) -> tuple[Values, Values]:
        if not self._schedule or len(threads) == 1 or op.name == "atomic_load" or commutes(op):
            return self._perform(op, storage, elements, threads, operands)
        order = self._schedule.permutation(len(threads))
        shuffled = [operand[order] for operand in operands]
        old, wrote = self._perform(op, storage, elements[order], threads[order], shuffled)
        return atomics.unsort(old, order), atomics.unsort(wrote, order)

    def _perform(
        self, op: Op, storage: Storage, elements: Values, threads: Values, operands: list[Values]
    ) -> tuple[Values, Values]:
        """The old values, if they are wanted, and which threads wrote."""
        name, order = op.name.removeprefix("atomic_"), op.attrs["order"]
        handoffs, published = self._handoffs, storage.published
        wrote, old, found = np.full(len(threads), name != "load"), elements, None
        stored, dtype = op.array.dtype, op.attrs.get("dtype", op.array.dtype)
        unqueued = published is None and dtype == stored and (len(threads) == 1 or not op.results)
        if name == "load":
            old = storage.read(elements).view(dtype)
            found = None if published is None else published[elements]
        elif name == "store":
            storage.write(elements, operands[0].view(stored))
            if handoffs and published is not None:
                published[elements] = handoffs.release(threads) if order in RELEASING else 0
        elif unqueued and (ufunc := atomics.blind_update(name, operands[0])):
            old = storage.read(elements) if op.results else old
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

    def sync(self, op: Op, args: list[Values], mask: Mask) -> list[Values]:
        chunk, clocks = self._chunk, self._clocks
        size = op.attrs.get("size", chunk.block_threads)

        def teams() -> Teams:
            leaders = mask.threads - mask.threads % size
            return Teams(
                mask.threads,
                leaders + by_name("first_set")(mask.pick(args[0])) if args else leaders,
            )

        if "block" in op.attrs:
            clocks.sync_blocks(mask)
        elif size == chunk.width and not args:
            clocks.sync_warps(mask)
        else:
            clocks.sync_lanes(teams())
        if self._handoffs and self._handoffs.in_use:
            self._handoffs.pool(teams())
        return []


def _differ(a: Values, b: Values) -> Values:
    differ: Values = bits_of(a) != bits_of(b)
    return differ
