"""Accesses: their bounds, and what is known of the values that they read.

Barriers order accesses only in the order of the text. So a write that comes between two plain loads
of an element either stands between them in the text, or is in a race, unless an acquire orders it.
Between two writes to it in the text, an array is therefore one unknown function.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .._core.errors import Code
from .._core.scalars import is_integer
from .._core.scopes import ScopeId
from .._ir.accesses import Access, accesses_of
from .._ir.nodes import Array, Op, Operand, Region, Space, ops_in, walk
from .._ir.operations import ACQUIRING, OPS
from .barriers import Barriers
from .events import Event, may_meet
from .forwarding import RecentStores, threads_passing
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


class Polled(NamedTuple):
    """An acquire, the value that it reads, and whether that may be what the array began with."""

    event: Event
    value: Term
    may_be_initial: Term


class Memory:
    def __init__(self, thread: Thread, barriers: Barriers) -> None:
        self._thread, self._barriers = thread, barriers
        self._writes = [op for op in ops_in(thread.program.body) if OPS[op.name].writes]
        self._written = written_by(self._writes)
        # For each array that may have changed: a name for its contents, and the loops around that.
        self._versions: dict[Array, tuple[int, tuple[Term, ...]]] = {}
        self._version = 0
        self._has_acquired = False  # if so, a write that is later in the text may have come before
        self._recent, self._ever_stored = RecentStores(thread), RecentStores(thread)
        self.tickets = Tickets(thread)
        self.events: list[Event] = []
        self.acquired: list[Polled] = []
        self.initial: dict[object, Array] = {}  # the unknowns that stand for arguments' contents

    def _changed(self, arrays: Sequence[Array]) -> None:
        self._version += 1
        self._versions.update(dict.fromkeys(arrays, (self._version, self._thread.iterations)))

    def synced(self, scope: ScopeId) -> None:
        if self._has_acquired:  # the barrier passes on what others have acquired
            self._acquired()
        self._recent.synced(scope)
        self._ever_stored.synced(scope)
        self.tickets.synced(scope)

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
        self.tickets.cross(ops)
        if any(acquires(op) or (self._has_acquired and op.name == "sync") for op in ops):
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
        thread.path = outside
        if op.results and event.array in self._written:  # its facts need that it is in no race
            thread.advance()
        outside, thread.path = thread.path, thread.path.when(mine)
        results = self._results(event)
        thread.path = outside
        for value in results:
            if value.op == "unknown":
                value.detail.from_memory = True
        if event.writes:
            self._changed([event.array])
            self._recent.wrote(event)
            if event.stored and not thread.loops:
                self._ever_stored.add(event)
            self.tickets.wrote(event)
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
        operands = tuple(values[part] for part in op.args[op.array.rank :])
        atomic, now = OPS[op.name].atomic, self._barriers.now()
        event = Event(op, array, index, access.length, access.writes, atomic, path, now, operands)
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

    def _results(self, event: Event) -> list[Term]:
        thread, op = self._thread, event.op
        if op.name == "load_matrix":
            return [thread.unknown("fragment", sort_of(result.dtype)) for result in op.results]
        if not event.atomic or event.array not in self._written:
            loaded = [self._load(event, event.element(n)) for n in range(len(op.results))]
            return [as_dtype(v, r.dtype) for v, r in zip(loaded, op.results, strict=True)]
        if not op.results:
            return []
        old = thread.unknown("old", sort_of(op.results[0].dtype))
        if "dtype" not in op.attrs and is_integer(event.array.dtype):
            if op.name in ("atomic_add", "atomic_load"):
                self.tickets.draw(event, old, self.contents)
        if acquires(op):
            initial = ~self._ever_stored.covers(event.array, event.index)
            if event.array.space is Space.GLOBAL and "dtype" not in op.attrs:
                initial &= equal(old, self.contents(event.array, event.index))
            self.acquired.append(Polled(event, old, initial))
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

    def _is_written_once(self, load: Event) -> bool:
        """Whether one store of one thread is all that ever writes this element of shared memory,
        so that no handoff can bring another write before the load."""
        thread, array = self._thread, load.array
        writes = [op for op in self._writes if op.array is array and may_meet(op, load.op)]
        if array.space is not Space.SHARED or len(writes) != 1:
            return False
        made = [event for event in self.events if event.op is writes[0]]
        loops = (s for s in walk(thread.program.body) if isinstance(s, Region) and s.loop)
        repeats = any(writes[0] in ops_in(loop.body) for loop in loops)
        return len(made) == 1 and not repeats and threads_passing(thread, made[0].path.control) == 1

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
        if private or not self._has_acquired or self._is_written_once(event):
            facts += self._recent.facts(array, index, held)
        value = thread.names.unknown("loaded", sort, key, thread.context)
        learn(value, equal(value, held), *facts)
        if is_integer(array.dtype) and event.length == 1 and all(i.is_constant for i in index):
            self.tickets.count(event, value, self.contents)
        return value
