"""Accesses: their bounds, and what is known of the values that they read.

A plain load that takes part in no race sees one value of its element until the thread writes the
array, passes a barrier or acquires. So between two such points an array is one unknown function.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._core.errors import Code
from .._core.scalars import is_integer
from .._core.scopes import ScopeId
from .._ir.accesses import Access, accesses_of
from .._ir.nodes import Array, Op, Operand, Region, Space, ops_in
from .._ir.operations import ACQUIRING, OPS
from .barriers import Barriers
from .events import Event
from .forwarding import RecentStores
from .operations import as_dtype
from .terms import (
    FALSE,
    TRUE,
    ZERO,
    Term,
    all_of,
    as_truth,
    choose,
    constant,
    equal,
    substitution,
    table,
)
from .thread import NotModelledError, Thread
from .tickets import Tickets
from .unknowns import Fact, Sort, Use, learn, sort_of

_ACCESSES = frozenset(
    "load load_vector store store_vector copy_async load_matrix atomic_load atomic_store "
    "atomic_add atomic_min atomic_max atomic_exchange atomic_cas atomic_and atomic_or "
    "atomic_xor".split()
)
_LONGEST_TABLE = 256  # a longer one is known by its least and greatest values alone


def written_by(ops: Sequence[Op]) -> list[Array]:
    return list(dict.fromkeys(a.array for op in ops for a in accesses_of(op) if a.writes))


def acquires(op: Op) -> bool:
    return op.attrs.get("order") in ACQUIRING


class Memory:
    def __init__(self, thread: Thread, barriers: Barriers) -> None:
        self._thread, self._barriers = thread, barriers
        self._written = written_by(list(ops_in(thread.program.body)))
        # For each array that may have changed: a name for its contents, and the loops around that.
        self._versions: dict[Array, tuple[int, tuple[Term, ...]]] = {}
        self._version = 0
        self._has_acquired = False  # if so, a write that is later in the text may have come before
        self._recent = RecentStores(thread)
        self._tickets = Tickets(thread)
        self.events: list[Event] = []
        self.results: dict[Event, Term] = {}  # of the atomics
        self.initial: dict[object, Array] = {}  # the unknowns that stand for arguments' contents

    def _changed(self, arrays: Sequence[Array]) -> None:
        self._version += 1
        self._versions.update(dict.fromkeys(arrays, (self._version, self._thread.iterations)))

    def forget_shared(self) -> None:
        """Other threads' writes may become visible here."""
        self._changed([array for array in self._versions if array.space is not Space.LOCAL])

    def synced(self, scope: ScopeId) -> None:
        self.forget_shared()
        self._recent.synced(scope)
        self._tickets.synced(scope)

    def _acquired(self) -> None:
        self._has_acquired = True
        self._changed([array for array in self._written if array.space is not Space.LOCAL])

    def cross(self, loop: Region) -> None:
        """At the top of a loop's body, and after it, anything that the body does may have been."""
        ops = list(ops_in(loop.body))
        written = written_by(ops)
        self._changed(written)
        for array in written:
            self._recent.forget(array)
        self._tickets.cross(ops)
        if any(op.name in ("sync", "wait_copies") for op in ops):
            self.forget_shared()
        if any(map(acquires, ops)):
            self._acquired()

    def access(self, op: Op, args: Sequence[Term]) -> list[Term]:
        thread, outside = self._thread, self._thread.path
        if op.name not in _ACCESSES:
            raise NotModelledError(f"the access `{op.name}`", op.span)
        mine = TRUE
        if "owner" in op.attrs:
            mine = equal(thread.lane, op.attrs["owner"])
            if OPS[op.name].writes:
                self._demand_owner(op)
        values = dict(zip(op.args, args, strict=True))
        thread.path = outside.when(mine)
        *_, event = [self._event(op, access, values) for access in accesses_of(op)]
        results = self._results(event, args[event.array.rank :])
        thread.path = outside
        for value in results:
            if value.op == "unknown":
                value.detail.from_memory = True
        if event.writes:
            self._changed([event.array])
            self._recent.wrote(event)
            self._tickets.wrote(event)
        if acquires(op):
            self._acquired()
        return [choose(mine, value, FALSE if value.boolean else ZERO) for value in results]

    def _demand_owner(self, op: Op) -> None:
        thread, owner = self._thread, op.attrs["owner"]
        path, loops = thread.path, thread.loops
        exists = thread.thread - thread.lane + owner < thread.program.threads

        def absent() -> Term:
            if op.converged or exists is FALSE:
                return path.reached & ~exists
            stays = [loop.iteration <= loop.last for loop in loops if loop.last is not None]
            comes = substitution({thread.lane: constant(owner)})(all_of([*path.control, *stays]))
            return path.reached & ~(exists & comes)

        thread.forbid(Code.BAD_LANE, op, absent)

    def _event(self, op: Op, access: Access, values: dict[Operand, Term]) -> Event:
        thread, array, path = self._thread, access.array, self._thread.path
        index = tuple(values[part] for part in access.index)
        if access.guard is not None:
            path = path.when(values[access.guard])
        if access.lanes is not None:  # any lane may read the row that any of these names
            namer = substitution({thread.lane: thread.own_variable("row", access.lanes - 1)})
            index, path = tuple(map(namer, index)), path.knowing(namer(path.reached))
        is_store = op.name in ("store", "store_vector")
        stored = tuple(values[part] for part in op.args[array.rank :]) if is_store else ()
        atomic, now = OPS[op.name].atomic, self._barriers.now()
        event = Event(op, array, index, access.length, access.writes, atomic, path, now, stored)
        outside, thread.path = thread.path, path
        thread.demand(Code.OUT_OF_BOUNDS, op, self.in_bounds(event), array.name)
        thread.path = outside
        if array in self._written and array.space is not Space.LOCAL:
            self.events.append(event)
        return event

    def in_bounds(self, event: Event) -> Term:
        shape = self._thread.launches.shape(event.array)
        firsts, lasts = event.index, event.element(event.length - 1)
        return all_of((a >= 0) & (b < n) for a, b, n in zip(firsts, lasts, shape, strict=True))

    def _results(self, event: Event, operands: Sequence[Term]) -> list[Term]:
        thread, op = self._thread, event.op
        if op.name == "load_matrix":
            return [thread.unknown("fragment", sort_of(result.dtype)) for result in op.results]
        if not event.atomic or event.array not in self._written:
            loaded = [self._load(event, event.element(n)) for n in range(len(op.results))]
            return [as_dtype(v, r.dtype) for v, r in zip(loaded, op.results, strict=True)]
        if not op.results:
            return []
        old = self.results[event] = thread.unknown("old", sort_of(op.results[0].dtype))
        if op.name == "atomic_add" and "dtype" not in op.attrs and is_integer(event.array.dtype):
            self._tickets.draw(event, operands[0], old, self.contents)
        return [old]

    def contents(self, array: Array, index: Sequence[Term]) -> Term:
        """What an argument or a table holds when the launch starts."""
        sort = sort_of(array.dtype)
        if array in self._thread.launches.call.zeroed:
            return FALSE if sort.boolean else ZERO
        if array.values is not None and (is_integer(array.dtype) or sort.boolean):
            numbers = [int(n) for n in array.values.reshape(-1).tolist()]
            if len(numbers) <= _LONGEST_TABLE:
                flat = ZERO
                for part, extent in zip(index, array.shape, strict=True):
                    flat = flat * extent + part
                return as_truth(table(flat, numbers)) if sort.boolean else table(flat, numbers)
            sort = Sort(min(numbers), max(numbers), sort.boolean)
        value = self._thread.names.function(array, array.name, sort, *index)
        if array.space is Space.GLOBAL:
            self.initial[value.detail] = array
        return value

    def _load(self, event: Event, index: Sequence[Term]) -> Term:
        thread, array = self._thread, event.array
        if array.space in (Space.GLOBAL, Space.CONSTANT) and array not in self._versions:
            return self.contents(array, index)
        version, iterations = self._versions.get(array, (0, ()))
        private = array.space is Space.LOCAL
        readers = thread.ids if private or self._has_acquired else thread.block_xyz
        sort, key = sort_of(array.dtype), (*readers, *iterations, *index)
        held = thread.names.function((array, version), array.name, sort, *key)
        facts: list[Fact] = []
        if array.space is Space.GLOBAL:
            facts.append(Fact(equal(held, self.contents(array, index)), Use.AS_HINT))
        if private or not self._has_acquired:
            facts += self._recent.facts(array, index, held)
        value = thread.names.unknown("loaded", sort, key, thread.context)
        learn(value, equal(value, held), *facts)
        if not self._has_acquired and is_integer(array.dtype):
            self._tickets.count(replace(event, index=tuple(index), length=1), value, self.contents)
        return value
