"""Works out which link between two racing accesses is missing, and says how to add it."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

from ..._core.errors import Note, Span
from ..._ir.nodes import Const, If, Op, Region
from ..._ir.operations import ACQUIRING, OPS
from .clocks import Clocks
from .dependences import is_read
from .links import BLOCK, NONE, WARP, Handoff, Links
from .placement import Place, Text
from .races import Race, UnderWay, Use
from .traits import Traits

_SYNCS = {WARP: "`warp.sync()`", BLOCK: "`warp.block.sync()`"}
_BETWEEN_BLOCKS = "no sync reaches between blocks"


class Party(NamedTuple):
    """One side of a race."""

    op: Op
    thread: int  # in the grid
    use: Use
    value: Any = None


class Sync(NamedTuple):
    """One that a fix adds."""

    scope: int
    before: Span
    position: int  # in the text, of the statement that starts there
    access: Op  # the later one of the race

    def replaces(self, other: Sync) -> bool:
        """Whether it does more than the other, and cures that one's race too."""
        if self.before[:2] == other.before[:2] and self.before.caller == other.before.caller:
            return self.scope > other.scope
        # Both are just before a statement that holds the access, so the later is the inner one.
        inner = self.access is other.access and self.position > other.position
        return inner and self.scope >= other.scope


class Advice(NamedTuple):
    fix: str
    earlier_iteration: bool = False  # of a loop, in which the other access was made
    notes: tuple[Note, ...] = ()
    sync: Sync | None = None


class Adviser:
    def __init__(self, traits: Traits, clocks: Clocks) -> None:
        self._traits, self._clocks = traits, clocks
        self.links = Links(clocks)
        self._known: dict[tuple[Op, Op, int, bool], Advice] = {}

    @cached_property
    def _text(self) -> Text:
        return Text(self._traits.program, self._traits.dependences)

    def advise(self, first: Party, second: Party, race: Race) -> Advice:
        scope = self._scope(first, second)
        key = first.op, second.op, scope, race.copy is None
        if key not in self._known:  # a run that goes on past faults asks again and again
            self._known[key] = self._advise(first, second, race, scope)
        return self._known[key]

    def for_atomics(self, write: Party, read: Party, race: Race, element: int) -> Advice | None:
        """If a handoff through another atomic is meant to order the two, and does not."""
        text, scope = self._text, self._scope(write, read)
        if race.use is not Use.ATOMIC_WRITE or (
            write.op.name == read.op.name and not is_read(read.op)
        ):
            return None  # such updates give the same total in any order
        if text.position[write.op] >= text.position[read.op] and text.loop_around(
            write.op, read.op
        ):
            return None  # they share a running result, such as the best so far
        handoff = self._handoff(write, read, race, scope)
        if not handoff or handoff.early or handoff.write.op is write.op:
            return None
        if (handoff.write.op.array, handoff.element) == (read.op.array, element):
            return None  # all threads see one element's atomics in the same order
        return self._complete(handoff, write.op, read.op, scope)

    def _scope(self, first: Party, second: Party) -> int:
        sizes = self._clocks.chunk.width, self._clocks.chunk.block_threads
        return WARP + sum(first.thread // size != second.thread // size for size in sizes)

    def _acquire_before(self, *accesses: Op) -> Op | None:
        """An acquiring atomic that decides whether or when one of the accesses is made."""
        traits, position = self._traits, self._text.position
        for access in accesses:
            reads = [
                op
                for op in traits.awaited_by(access)
                if op.attrs["order"] in ACQUIRING and position[op] < position[access]
            ]
            if reads:
                return max(reads, key=position.__getitem__)
        return None

    def _advise(self, first: Party, second: Party, race: Race, scope: int) -> Advice:
        loop = self._earlier_iteration(first.op, second.op, race.record) if scope <= BLOCK else None
        if race.copy and scope <= BLOCK:
            return self._wait_for_copy(first, second, race.copy, scope, loop)
        if fix := self._atomic_instead(first.op, second.op):
            return Advice(fix)
        handoff = self._handoff(first, second, race, scope)
        lost_update = self._lost_update(first.op, second.op, scope)
        # A relaxed atomic that finds an update its element, as in a hash table, hands nothing over.
        if handoff and not (lost_update and handoff.is_one_relaxed_atomic):
            return self._complete(handoff, first.op, second.op, scope)
        if lost_update:
            return Advice(lost_update)
        if first.op is second.op and not loop:
            return Advice(
                "several threads store different values in one element. Give each its own element, "
                "or let one thread store, or combine the values with a sum or an atomic"
            )
        if scope > BLOCK and (read := self._acquire_before(second.op, first.op)):
            return Advice(
                f"{_BETWEEN_BLOCKS}, and {_the(read)} lets its thread go on before the other has "
                "released. Check the value that it is tested for, and that a release follows the "
                "access that must come first"
            )
        if scope > BLOCK:
            return Advice(
                f"{_BETWEEN_BLOCKS}, and they run in any order. Let each block write only elements "
                "that no other uses, as in a second array, or do the rest in a second launch. "
                'To hand data over, set a flag with `atomic_store(..., order="release")` after the '
                'one access, and loop on `atomic_load(..., order="acquire")` before the other'
            )
        return self._sync(first.op, second.op, race.record, scope, loop)

    def _earlier_iteration(self, first: Op, second: Op, record: int) -> Region | None:
        """The loop of which the first access was made in an earlier iteration than the second."""
        text, clocks = self._text, self._clocks
        first = clocks.wait_of(record) or first
        loop = text.loop_around(first, second)
        if text.position[first] > text.position[second]:
            # Out of order, its thread may be ahead in the same iteration, unless a sync held it.
            synced = any(op.name == "sync" for op in text.between(second, first))
            return loop if clocks.in_order or synced else None
        runs = clocks.ops_since(record).count(second) + (first is second)
        return loop if runs > 1 and clocks.in_order else None

    def _wait_for_copy(
        self, copy: Party, second: Party, state: UnderWay, scope: int, loop: Region | None
    ) -> Advice:
        text, pending = self._text, max(0, state.closed - 1)
        if state.wait and state.closed:
            fix = (
                f"the copy is still under way: give {_the(state.wait)} `pending={pending}`, the "
                "number of batches closed after this copy's. If there should be more, as at either "
                "end of a pipeline, call `commit_copies()` even where there is nothing to copy"
            )
            return Advice(fix, bool(loop))
        place = text.place(copy.op, second.op, loop)
        if place.sides_of and not loop:
            return Advice(
                f"the copy is still under way, and a thread waits only for its own copies: call "
                f"`warp.wait_copies(pending=0)` after line {copy.op.span.lineno}, on that side of "
                f"the `if` at line {place.sides_of.span.lineno}, and before the release or sync "
                "that hands the data over"
            )
        if state.wait or any(op.name == "commit_copies" for op in text.inside(place.statement)):
            # `pending` was counted at that line, and would be another number before the commits.
            place = text.place(state.wait or second.op, state.wait or second.op)
        fix = (
            f"the copy is still under way: call `warp.wait_copies(pending={pending})` "
            f"before line {place.before.lineno}"
        )
        if copy.thread != second.thread and not state.wait:
            fix += f", and then {_SYNCS[scope]}, as a thread waits only for its own copies"
        if not state.closed:
            fix += (
                ". Its batch is still open; with any other `pending`, `commit_copies()` comes first"
            )
        return Advice(fix, bool(loop))

    def _atomic_instead(self, first: Op, second: Op) -> str:
        """For an ordinary access to a flag, a lock, or the element of a compare-and-swap loop."""
        traits, name = self._traits, first.array.name
        for op, other in ((first, second), (second, first)):
            line = op.span.lineno
            if op.name == "load" and op in traits.spins and not self._has_sync(op):
                rest = "" if OPS[other.name].atomic else f" and write it {_release(other)}"
                return (
                    f"a loop waits on `{name}`, so read it by "
                    f'`{name}.atomic_load(index, order="acquire")` at line {line}{rest}'
                )
            if op.name == "load" and other.name == "atomic_cas":
                if op in traits.updates.sources(other.args[other.array.rank :][:1]):
                    return f"read the first value by `{name}.atomic_load(index)` at line {line}"
            if op.name == "store" and other in traits.polls and not self._initializes(op, other):
                return f"a loop waits on `{name}`, so write it {_release(op)}"
        return ""

    def _has_sync(self, load: Op) -> bool:
        """A loop that syncs tests a result that its threads share, rather than waits for one."""
        loop = self._text.loop_around(load, load)
        inside = self._text.between(loop, loop.body[-1]) + loop.body[-1:] if loop else []
        writes = self._traits.dependences.stores[load.array]
        return any(isinstance(op, Op) and (op.name == "sync" or op in writes) for op in inside)

    def _initializes(self, store: Op, poll: Op) -> bool:
        """Whether it gives a flag its first value, rather than the one that ends the wait."""
        position, value = self._text.position, store.args[-1]
        others = [op for op in self._traits.dependences.stores[store.array] if op is not store]
        is_first = position[store] < min(position[op] for op in (poll, *others))
        return is_first and (bool(others) or (isinstance(value, Const) and not value.value))

    def _handoff(self, first: Party, second: Party, race: Race, scope: int) -> Handoff | None:
        traits, position, record = self._traits, self._text.position, race.record
        if race.outermost and self._clocks.op_of(race.outermost[0]) is first.op:
            record = race.outermost[0]
            first = first._replace(thread=self._clocks.grid_thread(record))
            second = second._replace(thread=race.outermost[1])
        reads = traits.awaited_by(second.op) - {second.op}

        def is_meant(handoff: Handoff) -> bool:
            write, read = handoff.write.op, handoff.read.op
            if handoff.early:  # and not just the handoff of an earlier iteration
                later = (op for op in traits.dependences.stores[write.array] if op is not first.op)
                if any(position[op] > position[first.op] for op in later):
                    return False
            if scope <= BLOCK and handoff.write.gap == BLOCK:  # a sync that would never be passed
                if any(map(self._sides_wait, self._place(first.op, write).branches)):
                    return False
            # A counter that hands out places is no handoff.
            intended = read in traits.polls or handoff.releases or handoff.acquires
            return bool(handoff.missing) and (intended or (scope > BLOCK and not handoff.early))

        found = self.links.handoffs(record, first.thread, second.thread, reads)
        return min(filter(is_meant, found), key=lambda handoff: handoff.missing, default=None)

    def _complete(self, handoff: Handoff, first: Op, second: Op, scope: int) -> Advice:
        write, read = handoff.write, handoff.read
        steps = []
        if handoff.early:
            steps.append(
                f"move {_the(write.op)} after line {first.span.lineno}, which it publishes"
            )
        elif write.gap != NONE:
            why = "as a release publishes other threads' accesses only after a sync"
            steps.append(self._call(write.gap, self._place(first, write.op), why))
        wanted = [(write.op, "release")] * (not handoff.releases)
        wanted += [(read.op, "acquire")] * (not handoff.acquires)
        for op, order in dict(wanted).items():
            both = op.attrs["order"] != "relaxed" or (len(wanted) == 2 and write.op is read.op)
            steps.append(f'give {_the(op)} `order="{"acq_rel" if both else order}"`')
        if read.gap != NONE:
            why = "as an acquire covers other threads only after a sync"
            steps.append(self._call(read.gap, self._place(read.op, second), why))
        lacks = [
            what
            for what, has in (("release", handoff.releases), ("acquire", handoff.acquires))
            if not has
        ]
        reason = f"has no {' and no '.join(lacks)}" if lacks else "is incomplete"
        fix = f"the handoff through `{write.op.array.name}` {reason}: {'; '.join(steps)}"
        if scope > BLOCK:
            fix = f"{_BETWEEN_BLOCKS}, and {fix}"
        notes = {read.op: "received here", write.op: "the handoff"}
        return Advice(fix, notes=tuple(Note(t, op.span) for op, t in reversed(notes.items())))

    def _place(self, first: Op, second: Op) -> Place:
        text = self._text
        backwards = text.position[first] > text.position[second]
        return text.place(first, second, text.loop_around(first, second) if backwards else None)

    def _lost_update(self, first: Op, second: Op, scope: int) -> str:
        updates, dependences = self._traits.updates, self._traits.dependences
        if scope <= BLOCK and self._clocks.in_order and not OPS[second.name].writes:
            # Threads that take the element in turns, as in a tree or a sort, need a sync.
            if not any(map(is_read, dependences.controlling(second))):
                return ""
        for ours in updates.containing(first):
            for theirs in updates.containing(second):
                lines = sorted({update.store.span.lineno for update in (ours, theirs)})
                if len(lines) == 1 or scope > BLOCK:
                    where = " and ".join(map(str, lines))
                    return (
                        f"several threads read, change and store one element at line {where}, and "
                        f"overwrite each other's updates: {theirs.advice}"
                    )
        return ""

    def _sync(self, first: Op, second: Op, record: int, scope: int, loop: Region | None) -> Advice:
        text, wait = self._text, self._clocks.wait_of(record)
        first = wait or first
        if not loop and text.position[first] > text.position[second]:
            first, second, wait = second, first, None
        place = text.place(first, second, loop)
        sync = Sync(scope, place.before, text.position[place.statement], second)
        between = [] if loop else text.between(first, second)
        # A Python loop is unrolled, so its iterations show only as lines that come again.
        twins = {(op.name, op.span) for op in (first, second)}
        repeats = place.looped_back or any((op.name, op.span) in twins for op in between)
        repeats |= place.same_line and first.span == second.span and first is not second
        repeats |= place.same_line and first.name[:5] == "store" and second.name[:4] == "load"
        if loop or repeats:
            why = "so that the earlier iteration is over in every thread"
            if place.looped_back and OPS[second.name].writes and not OPS[first.name].writes:
                why = (
                    "as the loop needs a second barrier: the earlier iteration may still be reading"
                )
            return Advice(self._call(scope, place, why), earlier_iteration=True, sync=sync)
        if place.sides_of and self._sides_wait(place.sides_of):
            # The sides wait for each other, so neither can be made to end before the other starts.
            return Advice(
                f"the two sides of the `if` at line {place.sides_of.span.lineno} run at the same "
                "time, and no handoff comes between these accesses. Release only after the access "
                "that must come first, and after the `wait_copies` of a copy; and check that the "
                "other side's wait does not end before that release"
            )
        if place.sides_of:
            return Advice(
                f"the two are on different sides of the `if` at line {place.sides_of.span.lineno}: "
                f"do the one that comes first, call {_SYNCS[scope]} after the `if`, and then do "
                "the other in an `if` of its own"
            )
        if place.same_line and first.span.caller == second.span.caller:
            return Advice(
                f"line {place.before.lineno} writes an element that another thread reads there. "
                f"Read into a variable, call {_SYNCS[scope]}, and then write"
                + self._unbranched(scope, place)
            )
        why = ""
        if narrow := [op for op in between if op.name == "sync"]:
            line = narrow[-1].span.lineno
            why = f"as the sync at line {line} does not cover both of these threads"
        elif wait:
            why = f"as the wait at line {wait.span.lineno} covers only the thread's own copies"
        elif not OPS[first.name].writes:
            why = "so that every thread has read the element before it is overwritten"
        elif any(OPS[op.name].convergent or op.name == "from_warp" for op in between):
            why = "as shuffles, votes and sums order no memory"
        return Advice(self._call(scope, place, why), sync=sync)

    def _sides_wait(self, branch: If) -> bool:
        return not self._traits.polls.isdisjoint(self._text.inside(branch))

    def _call(self, scope: int, place: Place, why: str) -> str:
        call = f"call {_SYNCS[scope]} before line {place.before.lineno}"
        return (f"{call}, {why}" if why else call) + self._unbranched(scope, place)

    def _unbranched(self, scope: int, place: Place) -> str:
        """A sync under a branch that splits its scope would not compile."""
        dependences = self._traits.dependences
        for branch in place.branches:
            if not branch.uniform or (scope == BLOCK and dependences.may_split_block(branch)):
                return (
                    f". Every thread of the {'warp' if scope == WARP else 'block'} must reach the "
                    f"sync, so close the `if` of line {branch.span.lineno} before it, and open it "
                    "again after"
                )
        return ""


def _the(atomic: Op) -> str:
    return f"the `{atomic.name}` at line {atomic.span.lineno}"


def _release(store: Op) -> str:
    call = f'{store.array.name}.atomic_store(index, value, order="release")'
    return f"by `{call}` at line {store.span.lineno}"
