"""Integer sums over a scope. Where no member's term is negative, the stretches that start at the
members' exclusive sums do not overlap, which is what compaction relies on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._core.scopes import ScopeId
from .members import Members, some_rank, value_at
from .terms import TRUE, Term, all_equal, equal, implies, linear, substitution, subterms
from .thread import Thread
from .unknowns import Conjecture, Fact, Sort, Use, context_of, learn, relate

_SMALL = 2**20  # 1,024 terms of this size cannot wrap
_MOST_GUESSES = 4


class Sums:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._made: dict[object, tuple[Term, Term]] = {}

    def of(self, scope: ScopeId, members: Members, x: Term) -> tuple[Term, Term]:
        """The members' total, and the sum of those before this one. Neither wraps."""
        thread, which = self._thread, (scope, x, self._thread.loops)
        if x.is_constant:
            return members.size * x, members.rank * x
        if which not in self._made:
            lo, hi, n = min(x.lo, 0), max(x.hi, 0), members.limit
            self._made[which] = (
                thread.unknown("total", Sort(n * lo, n * hi), members.instance),
                thread.unknown("before", Sort((n - 1) * lo, (n - 1) * hi)),
            )
        total, before = self._made[which]
        rank, reached, after = members.rank, thread.path.reached, total - before - x
        ends = implies(equal(rank, 0), equal(before, 0))
        ends &= implies(equal(rank, members.size - 1), equal(after, 0))
        facts, bounds = [thread.here(ends)], list(self._bounds(x))
        for sign, bound, given in bounds:
            holds = (before - rank * bound) * sign >= 0
            holds &= (after - (members.size - 1 - rank) * bound) * sign >= 0
            facts.append(Fact(implies(reached, holds), given=given))
        learn(total, *facts)
        if x.hi <= _SMALL:  # the members after the last one with a positive term add nothing
            last = some_rank(thread, members, members.instance)
            bounded = (value_at(thread, members, x, last) > 0) & (total <= (last + 1) * x.hi)
            learn(total, Fact(implies(reached & (total > 0), bounded), Use.ON_RETRY))
        if total.op == "unknown":
            total.detail.likely_limits = tuple(members.limit * n for s, n, _ in bounds if s < 0)
        learn(before, *facts)
        instance = (*members.instance, *thread.iterations)

        def in_order(lower: Term, others: Sequence[Term]) -> Iterator[Fact]:
            mine = substitution(context_of(lower))
            for upper in others:
                if upper.detail is lower.detail and upper is not lower:
                    theirs = substitution(context_of(upper))
                    between = theirs(rank) - mine(rank) - 1
                    premise = all_equal(map(mine, instance), map(theirs, instance)) & (between >= 0)
                    premise &= mine(reached) & theirs(reached)
                    for sign, bound, given in bounds:
                        gap = upper - lower - mine(x) - between * bound
                        yield Fact(implies(premise, gap * sign >= 0), given=given)

        relate(before, in_order)
        return total, before

    def _bounds(self, x: Term) -> Iterator[tuple[int, int, Conjecture | None]]:
        """What every member's term is at least (1) or at most (-1), or is guessed to be."""
        reached = self._thread.path.reached
        for sign, bound in ((1, x.lo), (-1, x.hi)):
            if abs(bound) <= _SMALL:
                yield sign, bound, None
        guesses = [(1, 0)] + [(-1, n) for n in (*self._compared_with(x), _SMALL)]
        for sign, bound in guesses:
            if (holds := (x - bound) * sign >= 0) is not TRUE:
                yield sign, bound, Conjecture([reached & ~holds], batch=x)

    def _compared_with(self, x: Term) -> list[int]:
        """The constants that the way here compares a part of x with."""
        parts, found = set(subterms([x])), []
        for test in subterms([self._thread.path.reached]):
            if test.op == "at_most_zero":
                offset, terms = linear(test.args[0])
                if len(terms) == 1 and terms[0][1] in parts and 0 < -offset < _SMALL:
                    found.append(-offset)
        return sorted(set(found))[:_MOST_GUESSES]
