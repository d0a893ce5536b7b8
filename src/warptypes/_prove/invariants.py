"""Guesses what holds of a loop's integer variables. Those that are not inductive get dropped."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import permutations
from typing import NamedTuple

from . import bits
from .terms import (
    FALSE,
    TRUE,
    Rewriting,
    Term,
    choose,
    constant,
    equal,
    implies,
    linear,
    substitution,
    subterms,
    unwrapped,
    wrap,
)
from .thread import Thread
from .unknowns import PENDING, Conjecture, Fact, Relation, Use, context_of, learn, relate

_MOST_RELATED = 4  # variables of one loop that are compared with each other
_MOST_LIMITS = 8
_SMALL_STEP = 2**16


class Iteration(NamedTuple):
    k: Term
    runs: Term  # the thread starts iteration k
    entered: Term
    goes_round: Term  # it gets to the bottom of iteration k
    has_body: Term  # a loop over `wt.range` gets past its test in iteration k
    next_has_body: Term


class Carried(NamedTuple):
    now: Term
    first: Term
    following: Term  # in terms of the placeholder
    placeholder: Term
    step: Term | None  # if each iteration adds the same, but for wrapping


def only_grows(
    iteration: Iteration,
    now: Term,
    following: Term,
    sign: int,
    given: Conjecture | None,
    while_: Term = TRUE,
) -> Relation:
    """A later iteration starts at or past where an earlier one ended. So the stretches that
    iterations reserve from a running total do not overlap."""
    k = iteration.k

    def relation(later: Term, others: Sequence[Term]) -> Iterator[Fact]:
        context = context_of(later)
        earlier = (context_of(other)[k] for other in others if other.detail is later.detail)
        for before in dict.fromkeys(earlier):
            if (is_earlier := before < context[k]) is not FALSE:
                then = substitution(context | {k: before})
                premise = substitution(context)(iteration.runs & while_) & is_earlier
                past = (later - then(following)) * sign >= 0
                yield Fact(implies(premise, then(iteration.goes_round) & past), given=given)

    return relation


def guess_invariants(
    thread: Thread, iteration: Iteration, variables: Sequence[Carried], bounds: Sequence[Term]
) -> None:
    extents = [extent for shape in thread.launches.shapes.values() for extent in shape]
    for variable in variables:
        guesses = _Guesses(iteration, variable)
        if variable.step is not None:
            guesses.no_wrapping(variable.step)
            continue
        guesses.ranges([*dict.fromkeys([*bounds, *extents])][:_MOST_LIMITS])
        guesses.direction()
        guesses.doubling()
        guesses.latches()
    if len(variables) <= _MOST_RELATED:
        for a, b in permutations(variables, 2):
            if a.step is None and b.placeholder in subterms([a.following]):
                _Guesses(iteration, a).beside(b)


class _Guesses:
    def __init__(self, iteration: Iteration, variable: Carried) -> None:
        self._iteration, self._variable = iteration, variable

    def _conjectures(
        self, at_first: Term, preserved: Term, also_weaker: bool
    ) -> Iterator[tuple[Conjecture, Term]]:
        """The guess, and then the same for only the iterations that have a body: a total may wrap
        after the last one."""
        it = self._iteration
        violations = [it.entered & ~at_first, it.goes_round & ~preserved]
        strong = Conjecture(violations, batch=it.runs)
        yield strong, TRUE
        if also_weaker and it.has_body is not TRUE:
            weaker = [violations[0], violations[1] & it.next_has_body]
            yield Conjecture(weaker, it.runs, weaker_than=strong), it.has_body

    def _guess(self, holds: Callable[[Term, Term], Term], also_weaker: bool = False) -> None:
        """`holds` takes the variable and the number of the iteration."""
        it, (now, first, following, *_) = self._iteration, self._variable
        at_first, preserved = holds(first, constant(0)), holds(following, it.k + 1)
        if at_first is not FALSE and (fact := holds(now, it.k)) is not TRUE:
            for conjecture, while_ in self._conjectures(at_first, preserved, also_weaker):
                learn(now, Fact(implies(it.runs & while_, fact), given=conjecture))

    def no_wrapping(self, step: Term) -> None:
        it, (now, first, following, placeholder, _) = self._iteration, self._variable
        total = first + it.k * step
        learn(now, implies(it.runs, equal(now, wrap(total, now.lo, now.hi))))
        for conjecture, while_ in self._conjectures(
            TRUE, equal(following, placeholder + step), True
        ):
            learn(now, Fact(implies(it.runs & while_, equal(now, total)), given=conjecture))
        before = total - step
        learn(now, Fact((before >= now.lo) & (before <= now.hi) | equal(it.k, 0), Use.AS_HINT))

    def ranges(self, limits: Sequence[Term]) -> None:
        first = self._variable.first
        self._guess(lambda x, _: x >= first, also_weaker=True)
        self._guess(lambda x, _: x <= first)
        for least in (0, 1):
            self._once_changed(partial(operator.le, constant(least)))
        for limit in limits:
            self._once_changed(partial(operator.gt, limit))
            self._once_changed(partial(operator.ge, limit))

    def _once_changed(self, holds: Callable[[Term], Term]) -> None:
        self._guess(lambda x, _: equal(x, self._variable.first) | holds(x))

    def _rises_by_at_most(self, most: int) -> None:
        self._guess(lambda x, k: x <= self._variable.first + k * most, also_weaker=True)

    def direction(self) -> None:
        it, (now, first, following, placeholder, _) = self._iteration, self._variable
        step = _without_wrapping(following) - placeholder
        if any(atom is placeholder for _, atom in linear(step)[1]):
            return
        for most in (step.hi, *(step.detail.likely_limits if step.op == "unknown" else ())):
            if 0 < most <= _SMALL_STEP:
                self._rises_by_at_most(most)
        if -_SMALL_STEP <= step.lo < 0:
            self._guess(lambda x, k: x >= first + k * step.lo, also_weaker=True)
        for sign in (1, -1):
            if (step * sign).hi > 0:
                grows = (following - placeholder) * sign >= 0
                for conjecture, while_ in self._conjectures(TRUE, grows, also_weaker=True):
                    relate(now, only_grows(it, now, following, sign, conjecture, while_))

    def doubling(self) -> None:
        """A variable that doubles or halves is its first value, shifted by the iteration."""
        it, (now, first, following, placeholder, _) = self._iteration, self._variable
        width = (now.hi - now.lo).bit_length()
        for shift in (1, 2):
            power = bits.power_of_two(it.k * shift, width)
            if following is bits.floor_divide(placeholder, constant(2**shift)):
                shifted = bits.floor_divide(first, power)
            elif following is wrap(placeholder * 2**shift, now.lo, now.hi):
                shifted = wrap(first * power, now.lo, now.hi)
            else:
                continue
            now.detail.doubles = True
            learn(now, Fact(implies(it.runs, equal(now, shifted)), Use.ON_RETRY))

    def latches(self) -> None:
        """A variable that changes only while it passes a test, as in a wait, passed it at first."""
        _, first, following, placeholder, _ = self._variable
        test = following.args[0] if following.op == "choose" else TRUE
        if test.args and [atom for _, atom in linear(test.args[0])[1]] == [placeholder]:
            for latch in (test, ~test):
                self._guess(partial(_held_at_first, latch, placeholder, first))

    def beside(self, other: Carried) -> None:
        """A search's interval has its ends in order, or a start and a length that stay inside."""
        mine = self._variable

        def guess(holds: Callable[[Term, Term], Term]) -> None:
            at_first = holds(mine.first, other.first)
            preserved = holds(mine.following, other.following)
            for conjecture, _ in self._conjectures(at_first, preserved, also_weaker=False):
                fact = implies(self._iteration.runs, holds(mine.now, other.now))
                learn(mine.now, Fact(fact, given=conjecture))

        guess(lambda a, b: a <= b)
        guess(lambda a, b: a <= b + 1)
        guess(lambda a, b: b <= a)
        guess(lambda a, b: b <= a + 1)
        guess(lambda a, b: a + b <= mine.first + other.first)


def _held_at_first(test: Term, placeholder: Term, first: Term, x: Term, _: Term) -> Term:
    now, at_first = (Rewriting(PENDING, {placeholder: value})(test) for value in (x, first))
    return implies(now, at_first)


def _without_wrapping(value: Term, depth: int = 3) -> Term:
    """What a variable would become if nothing wrapped. It only shapes guesses."""
    value = unwrapped(value, 2)
    if value.op == "choose" and depth:
        test, *sides = value.args
        return choose(test, *(_without_wrapping(side, depth - 1) for side in sides))
    return value
