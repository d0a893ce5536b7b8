"""Slots from `atomic_add`. While a counter only grows, no two additions get overlapping stretches.

A counter may hold anything at first and may wrap, so that takes a bound on all that is added to
it, or else assumptions that rule out wrapping.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

from .._core.scopes import BLOCK, ScopeId
from .._ir.accesses import accesses_of
from .._ir.nodes import Array, Op, Space, ops_in
from .._ir.operations import ACQUIRING, OPS
from .events import Event, may_meet
from .forwarding import RecentStores, threads_passing
from .terms import (
    FALSE,
    ONE,
    ZERO,
    Term,
    all_equal,
    all_of,
    combination,
    equal,
    implies,
    maximum,
    substitution,
    within,
    wrap,
)
from .thread import Loop, Thread
from .unknowns import (
    COUNT,
    TRUTH,
    Conjecture,
    Depth,
    Fact,
    Sort,
    Use,
    context_of,
    learn,
    relate,
    sort_of,
)

_Contents: TypeAlias = Callable[[Array, Sequence[Term]], Term]
_STORES = ("store", "store_vector")
_MOST_ENDS = 12
_SLACK = 2**20  # how far the last stretch of a loop may reach past its end


@dataclass(eq=False)
class _Epoch:
    """A part of the text with no plain store to the array, in one iteration of `loops`."""

    loops: tuple[Loop, ...] = ()
    is_first: bool = True
    fenced: Term = FALSE  # this thread has passed a barrier of its block since it began


@dataclass(eq=False)
class _Draw:
    event: Event
    amount: Term
    old: Term
    place: Term  # how much had been added before it
    epoch: _Epoch
    fenced: Term
    reached: Term  # the thread gets past it

    @property
    def adds(self) -> bool:
        return self.event.writes

    @property
    def iterations(self) -> tuple[Term, ...]:
        return tuple(loop.iteration for loop in self.event.moment.loops)


class Tickets:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._recent = RecentStores(thread)  # which additions do not replace
        self._ops = list(ops_in(thread.program.body))
        self._has_acquires = any(op.attrs.get("order") in ACQUIRING for op in self._ops)
        self._epochs: dict[Array, _Epoch] = defaultdict(_Epoch)
        self._draws: dict[Array, list[_Draw]] = defaultdict(list)
        self._completions: dict[_Draw, Term] = {}
        # The whole program is run before any fact is built, so these see every draw.
        self._volume, self._guesses = cache(self._volume_of), cache(self._guesses_for)

    def wrote(self, event: Event) -> None:
        if not _adds(event.op):
            self._recent.wrote(event)
        if not event.atomic:
            self._epochs[event.array] = _Epoch(self._thread.loops, is_first=False)

    def cross(self, ops: Sequence[Op]) -> None:
        for op in ops:
            if OPS[op.name].writes and not _adds(op):
                self._recent.forget(op.array)
            if op.name in _STORES:
                self._epochs[op.array] = _Epoch(self._thread.loops, is_first=False)

    def synced(self, scope: ScopeId) -> None:
        self._recent.synced(scope)
        for epoch in self._epochs.values():
            if scope == BLOCK and epoch.loops == self._thread.loops:
                epoch.fenced |= all_of(self._thread.path.control)

    def _is_counter(self, op: Op) -> bool:
        """Whether all else that may write the element is an integer addition or a plain store."""
        for other in self._ops:
            if any(a.array is op.array and a.writes for a in accesses_of(other)):
                stores = other.name in _STORES and not self._has_acquires
                if not (_adds(other) or stores) and (
                    len(accesses_of(other)) > 1 or may_meet(op, other)
                ):
                    return False
        return True

    def completion(self, read: Event) -> tuple[Term, list[Event]]:
        """Whether every addition that is ever made to the counter has come before this read, or is
        this read; and those additions."""
        draw = next((d for d in self._draws[read.array] if d.event is read), None)
        if draw is None or not self._is_counter(read.op):
            return FALSE, []
        thread, rivals = self._thread, [d for d in self._rivals(draw) if d.adds]
        first_wait = min(thread.waits, default=math.inf)
        if not rivals or any(
            r.event.moment.loops or r.epoch is not draw.epoch or r.amount is not ONE for r in rivals
        ):
            return FALSE, []
        if draw not in self._completions:
            most = combination((1, self._most_added_by(rival, 0)) for rival in rivals)
            context = (*thread.ids, *draw.iterations)
            complete = self._completions[draw] = thread.names.unknown(
                "complete", TRUTH, context, context
            )
            counted = most <= draw.place.hi
            learn(
                complete,
                implies(draw.reached & counted & equal(draw.place + draw.amount, most), complete),
            )
            # Or else assumptions say that no addition finds the counter at its end.
            if all(rival.event.moment.position < first_wait for rival in rivals):
                past = [
                    r.reached & ~within(r.old, 0, most - 1) & self._assumed_after(r) for r in rivals
                ]
                at_end = draw.reached & equal(draw.old + draw.amount, most) & (most <= draw.old.hi)
                learn(
                    complete,
                    Fact(implies(at_end, complete), given=Conjecture(past, stands_alone=True)),
                )
        return self._completions[draw], [rival.event for rival in rivals]

    def count(self, event: Event, value: Term, contents: _Contents) -> None:
        """A plain load of a counter comes after every addition that is earlier in the text."""
        if any(draw.epoch is self._epochs[event.array] for draw in self._draws[event.array]):
            self.draw(event, value, contents)

    def draw(self, event: Event, old: Term, contents: _Contents) -> None:
        """An addition, or a load, which adds nothing."""
        amount = event.operands[0] if event.writes else ZERO
        thread, array, epoch = self._thread, event.array, self._epochs[event.array]
        modulus = old.hi - old.lo + 1
        place = thread.unknown("place", Sort(0, modulus))
        draw = _Draw(event, amount, old, place, epoch, epoch.fenced, thread.path.reached)
        self._draws[array].append(draw)  # whatever else it may hit, it is a rival of the others
        if not self._is_counter(event.op):
            return
        if array.space is Space.GLOBAL and epoch.is_first:
            start = contents(array, event.index)
        else:
            key = (*self._home(draw), *event.index)
            start = thread.names.function((epoch, array), "start", sort_of(array.dtype), *key)
            learn(old, *self._recent.facts(array, event.index, start))
        counted = equal(old, wrap(start + place, old.lo, old.hi))

        def relation(mine: Term, others: Sequence[Term]) -> Iterator[Fact]:
            here, (grows, _), volume = (
                substitution(context_of(mine)),
                self._guesses(draw),
                self._volume(draw),
            )
            holds = counted & (place + amount <= volume)
            yield Fact(here(implies(draw.reached & (volume <= modulus), holds)), given=grows)
            yield Fact(
                here(implies(draw.reached, counted & (place <= 2 * thread.program.threads))),
                Use.AS_HINT,
            )
            for rival in self._rivals(draw):
                for theirs in others:
                    if theirs.detail is rival.old.detail and theirs is not mine:
                        yield from self._apart(draw, mine, rival, theirs)

        relate(old, relation)

    def _home(self, draw: _Draw) -> tuple[Term, ...]:
        """What tells the counter apart from others of its name and index."""
        block = self._thread.block_xyz if draw.event.array.space is Space.SHARED else ()
        return *block, *(loop.iteration for loop in draw.epoch.loops)

    def _rivals(self, draw: _Draw) -> list[_Draw]:
        return [d for d in self._draws[draw.event.array] if may_meet(d.event.op, draw.event.op)]

    def _apart(self, a: _Draw, first: Term, b: _Draw, second: Term) -> Iterator[Fact]:
        if a.epoch is not b.epoch or not a.adds:
            return
        thread, (grows, never_wraps) = self._thread, self._guesses(a)
        mine, theirs = substitution(context_of(first)), substitution(context_of(second))
        home, modulus = self._home(a), first.hi - first.lo + 1
        both = mine(a.reached) & theirs(b.reached)
        both &= all_equal(map(mine, (*home, *a.event.index)), map(theirs, (*home, *b.event.index)))
        if a is b:
            who = (*thread.ids, *a.iterations)
            both &= ~all_equal(map(mine, who), map(theirs, who))
        fits = mine(self._volume(a) <= modulus) & theirs(self._volume(b) <= modulus)
        m, n, p, q = mine(a.amount), theirs(b.amount), mine(a.place), theirs(b.place)
        if b.adds:
            yield Fact(implies(both & fits, (p + m <= q) | (q + n <= p)), given=grows)
            apart = (first + m <= second) | (second + n <= first)
            yield Fact(implies(both & (m > 0) & (n > 0), apart), given=never_wraps)
        elif not (b.event.atomic or self._has_acquires):  # so only barriers can order the load
            in_order = a.event.moment.position < b.event.moment.position
            if in_order and set(a.iterations) & set(b.iterations) <= set(home):
                yield Fact(implies(both & fits, p + m <= q), given=grows)

    def _guesses_for(self, draw: _Draw) -> tuple[Conjecture, Conjecture]:
        """That no amount is negative; and that besides, the assumptions after each addition keep
        the counter from wrapping."""
        rivals = [rival for rival in self._rivals(draw) if rival.adds]
        shrinks = [rival.reached & (rival.amount < 0) for rival in rivals]
        wraps = []
        for rival in rivals:
            old, amount = rival.old, rival.amount
            safe = old >= 0 if old.lo < 0 else old + amount <= old.hi
            wraps.append(rival.reached & (amount > 0) & ~safe & self._assumed_after(rival))
        return Conjecture(shrinks), Conjecture(shrinks + wraps, stands_alone=True)

    def _assumed_after(self, draw: _Draw) -> Term:
        moment = draw.event.moment
        return all_of(
            implies(all_of(made.path.control), made.path.reached & made.holds)
            for made in self._thread.assumptions
            if made.position > moment.position
            and made.loops == moment.loops
            and not any(moment.position < at < made.position for at in self._thread.waits)
        )

    def _volume_of(self, draw: _Draw) -> Term:
        """No less than all that is added to the counter from its start until this draw's epoch is
        over. Behind a barrier, a block's counter in shared memory is clear of other epochs."""
        rivals = self._rivals(draw)
        alone = draw.event.array.space is Space.SHARED and all(
            rival.epoch is draw.epoch
            and rival.fenced is not FALSE
            and _follows(rival.fenced, rival.event.path.control)
            for rival in rivals
        )
        outer = len(draw.epoch.loops) if alone else 0
        return combination((1, self._added_by(r, outer)) for r in rivals if r.adds)

    def _blocks_sharing(self, draw: _Draw) -> Term:
        return ONE if draw.event.array.space is Space.SHARED else self._thread.launches.blocks

    def _most_added_by(self, draw: _Draw, outer: int) -> Term:
        """By all threads, in one iteration of the `outer` outermost loops."""
        thread, loops = self._thread, draw.event.moment.loops[outer:]
        times = math.prod(loop.iteration.hi + (loop.index is None) for loop in loops)
        each = threads_passing(thread, draw.event.path.control) * times * max(draw.amount.hi, 0)
        return self._blocks_sharing(draw) * each

    def _added_by(self, draw: _Draw, outer: int) -> Term:
        thread, loops = self._thread, draw.event.moment.loops[outer:]
        shared, blocks = draw.event.array.space is Space.SHARED, self._blocks_sharing(draw)
        home = thread.block_xyz if shared else ()
        volume = thread.names.unknown("volume", COUNT, home, home)
        learn(volume, volume <= self._most_added_by(draw, outer))
        # Or else each draw can be given a stretch of its own, and those end at a known place.
        numbers = [
            (thread.thread if shared else thread.grid_thread, blocks * thread.program.threads)
        ]
        indices = (n for loop in loops for n in (loop.index, *loop.strided) if n is not None)
        numbers += [(index, ONE * (index.hi + _SLACK)) for index in indices]
        ends = thread.launches.counts[:_MOST_ENDS]
        if shared:  # what is left of an array from this block's first thread on
            ends = [end - thread.block * thread.program.threads for end in ends]
        adds = draw.reached & (draw.amount > 0)
        for number, limit in numbers:
            for start in dict.fromkeys((number, number - thread.lane, number - thread.thread)):
                furthest = thread.names.unknown("stretches", COUNT, home, home)
                guess = Conjecture(self._overlapping(draw, start, outer))
                learn(volume, Fact(volume <= furthest, given=guess))
                for end in (limit, *ends):
                    guess = Conjecture(
                        [adds & (start + draw.amount > end)], furthest, depth=Depth.THOROUGH
                    )
                    learn(furthest, Fact(furthest <= maximum(end, ZERO), given=guess))
        return volume

    def _overlapping(self, draw: _Draw, start: Term, outer: int) -> list[Term]:
        thread, amount = self._thread, draw.amount
        other = thread.second(same_block=draw.event.array.space is Space.SHARED)
        adds, who, fixed = (
            draw.reached & (amount > 0),
            (*thread.ids, *draw.iterations),
            draw.iterations[:outer],
        )
        two = (
            adds
            & other(adds)
            & ~all_equal(who, map(other, who))
            & all_equal(fixed, map(other, fixed))
        )
        meet = (start < other(start + amount)) & (other(start) < start + amount)
        return [adds & (start < 0), two & meet]


def _adds(op: Op) -> bool:
    return op.name == "atomic_add" and "dtype" not in op.attrs


def _follows(fact: Term, control: Sequence[Term]) -> bool:
    return all_of([fact, *control]) is all_of(control)
