"""Holds each access against those before it: for races, and for reads of garbage."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..._ir.nodes import Op
from . import faults
from .advice import Adviser, Party
from .chunk import Chunk, Mask, Values, bits_of
from .clocks import Clocks, SyncSets
from .copies import Copies
from .elementwise import by_name
from .first_stores import FirstStores
from .handoffs import Handoffs
from .observer import Observer
from .races import Access, Race, Use
from .storage import Storage
from .traits import Traits

_MOST_STALE_LOOKS = 16  # for one atomic, as each searches the recent ones


class Detector:
    def __init__(
        self, traits: Traits, chunk_size: int, on_fault: faults.Handler, observer: Observer | None
    ) -> None:
        self._traits, self._on_fault, self._observer = traits, on_fault, observer
        self.clocks = Clocks(chunk_size)
        self.handoffs = Handoffs(self.clocks) if traits.releasing else None
        self._warned: set[Op] = set()
        self._stale_looks: dict[Op, int] = {}

    @cached_property
    def adviser(self) -> Adviser:
        return Adviser(self._traits, self.clocks)

    def begin(self, chunk: Chunk) -> None:
        self._chunk = chunk
        self._copies: Copies | None = None
        self.clocks.begin(chunk)
        if self.handoffs:
            self.handoffs.begin()

    def _party_of(self, record: int, use: Use, value: object = None) -> Party:
        return Party(self.clocks.op_of(record), self.clocks.grid_thread(record), use, value)

    def _race_of(
        self, storage: Storage, access: Access, changes: Values | None = None
    ) -> Race | None:
        assert storage.shadow
        if self._copies and (early := next(self._copies.races(storage, access), None)):
            return early
        races = storage.shadow.check(access, changes)
        first = next(races, None)
        return first and max([first, *races], key=lambda race: race.distance)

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
        later = Party(op, chunk.first_thread + int(access.threads[at]), access.use, mine)
        advice = self.adviser.advise(earlier, later, race)
        element = storage.name_of(access.elements[at])
        self._on_fault(faults.race(earlier, later, element, chunk, race.threads, advice))

    def track(self, op: Op, storage: Storage, access: Access) -> None:
        """A load, or an atomic."""
        if storage.shadow and access.use in storage.shadow.uses and len(access.threads):
            if race := self._race_of(storage, access):
                self._report(op, storage, access, race)
            storage.shadow.note(access)

    def store(self, op: Op, storage: Storage, access: Access, values: Values) -> None:
        """This does the store too, as whether two stores race depends on their bits."""
        elements, shadow = access.elements, storage.shadow
        assert shadow
        is_copy, changes = "asynchronous" in op.attrs, None
        if shadow.may_race_with_stores() and not is_copy:  # equal bits excuse no copy
            changes = _differ(storage.read(elements), values)
        if race := self._race_of(storage, access, changes):
            self._report(op, storage, access, race, values)
        if changes is not None:
            shadow.replace_bits(access, changes)
        storage.write(elements, values)
        if is_copy or not shadow.note(access):
            return
        if len(lost := _differ(storage.read(elements), values).nonzero()[0]):
            winner = np.flatnonzero(elements == elements[lost[0]])[-1]
            clash = Race(int(lost[0]), int(access.records[winner]), Use.WRITE, len(lost))
            self._report(op, storage, access, clash, values)
        elif self._observer and not race and op not in self._warned:
            self._look_for_lost_update(op, storage, access, self._observer)

    def _look_for_lost_update(
        self, op: Op, storage: Storage, access: Access, observer: Observer
    ) -> None:
        """Threads that each add to one element, and store equal bits, are in no race."""
        assert storage.shadow
        updates = self._traits.updates
        if not (update := updates.of(op)) or not update.counts:
            return
        for twin in storage.shadow.other_stores(access):
            other = self._party_of(twin.record, Use.WRITE)
            if updates.of(other.op):
                self._warned.add(op)
                mine = self._chunk.first_thread + int(access.threads[twin.position])
                threads = " and ".join(map(self._chunk.name, sorted((mine, other.thread))))
                element = storage.name_of(access.elements[twin.position])
                return observer.warning(faults.lost_update(op, element, threads, update.advice))

    def look_for_stale_read(self, op: Op, storage: Storage, access: Access) -> None:
        """Every order here is an interleaving, so no run shows what a GPU may do to this read."""
        if not (self._observer and storage.shadow and op in self._traits.receivers):
            return
        if self._stale_looks.setdefault(op, 0) >= _MOST_STALE_LOOKS:
            return
        for race in sorted(storage.shadow.check(access), key=lambda race: -race.rank):
            self._stale_looks[op] += 1
            at, chunk = race.position, self._chunk
            write, element = self._party_of(race.record, race.use), int(access.elements[at])
            read = Party(op, chunk.first_thread + int(access.threads[at]), Use.ATOMIC_READ)
            if advice := self.adviser.for_atomics(write, read, race, element):
                self._stale_looks[op] = _MOST_STALE_LOOKS
                text = faults.stale_read(write, read, storage.name_of(element), chunk, advice)
                return self._observer.warning(text)

    def start_copy(self, op: Op, storage: Storage, first: Access, length: int) -> None:
        self._copies = self._copies or Copies(self._chunk)
        if race := self._copies.start(op, storage, first, length):
            self._report(op, storage, first, race)

    def commit_copies(self, op: Op, args: list[Values], mask: Mask) -> None:
        if self._copies:  # batches that are older than every copy do not count
            self._copies.commit(mask)

    def wait_copies(self, op: Op, args: list[Values], mask: Mask) -> None:
        for ended in self._copies.wait(op, mask) if self._copies else ():
            assert ended.storage.shadow
            records = self.clocks.record(ended.op, ended.threads, wait=op)
            threads, records = (x.repeat(ended.length) for x in (ended.threads, records))
            ended.storage.shadow.note(Access(ended.use, ended.elements, threads, records))

    def sync(self, op: Op, args: list[Values], mask: Mask) -> None:
        chunk, clocks = self._chunk, self.clocks
        size = op.attrs.get("size", chunk.block_threads)

        def sets() -> SyncSets:
            leaders = mask.threads - mask.threads % size
            return SyncSets(
                mask.threads,
                leaders + by_name("first_set")(mask.pick(args[0])) if args else leaders,
            )

        if "block" in op.attrs:
            clocks.sync_blocks(mask)
        elif size == chunk.width and not args:
            clocks.sync_warps(mask)
        else:
            clocks.sync_lanes(sets())
        if self.handoffs and self.handoffs.in_use:
            self.handoffs.pool(sets())

    def check_set(self, op: Op, storage: Storage, elements: Values, threads: Values) -> None:
        if storage.unset is not None and len(at := storage.unset.take(elements).nonzero()[0]):
            element = storage.name_of(elements[at[0]])
            self._on_fault(
                faults.uninitialized(op, element, self._chunk, int(threads[at[0]]), len(at))
            )

    def check_set_before(self, op: Op, storage: Storage, elements: Values, threads: Values) -> None:
        if storage.first_stores is None:
            return
        at, records = storage.first_stores.too_early(elements, threads)
        if len(at):
            chunk, store = self._chunk, self._party_of(int(records[0]), Use.WRITE)
            read = Party(op, chunk.first_thread + int(threads[at[0]]), Use.ATOMIC_READ)
            element = storage.name_of(elements[at[0]])
            self._on_fault(faults.set_too_late(store, read, element, chunk, len(at)))

    def note_atomic_stores(self, storage: Storage, elements: Values, records: Values) -> None:
        unset = storage.unset
        if unset is not None and storage.first_stores is None:
            storage.first_stores = FirstStores(
                storage.table(np.int64), storage.shared, self.clocks, self.handoffs
            )
        if storage.first_stores:
            first = np.zeros(len(elements), bool) if unset is None else unset.take(elements)
            storage.first_stores.note(elements, records, first)


def _differ(a: Values, b: Values) -> Values:
    differ: Values = bits_of(a) != bits_of(b)
    return differ
