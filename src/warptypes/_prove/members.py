"""The members of a block, warp, tile or group, and how one gets at another's values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from .._core.scopes import BLOCK, WARP
from . import bits
from .terms import (
    Rewriting,
    Term,
    constant,
    divide,
    equal,
    implies,
    minimum,
    substitution,
    subterms,
    within,
)
from .thread import Thread
from .unknowns import Fact, Sort, Use, learn, sort_of

_SMALL_TERM = 24


@dataclass(frozen=True)
class Members:
    instance: tuple[Term, ...]  # what they agree on, in each iteration
    rank: Term
    size: Term
    limit: int  # the most that there can be
    # Turns a term of this thread into that of the member with a rank.
    at: Callable[[Term], Rewriting]


def of_level(thread: Thread, level: int) -> Members:
    program, instance = thread.program, thread.instance(level)
    if level == BLOCK:

        def in_block(rank: Term) -> Rewriting:
            warp, lane = divide(divide(rank, program.threads)[1], program.width)
            return substitution({thread.warp: warp, thread.lane: lane})

        threads = program.threads
        return Members(instance, thread.thread, constant(threads), threads, in_block)
    limit = program.width if level == WARP else level
    tile, rank = divide(thread.lane, limit)
    size = constant(limit)
    if program.threads % limit:
        size = minimum(size, rank - thread.thread + program.threads)

    def in_tile(rank: Term) -> Rewriting:
        # Whatever the rank, this must be a lane that the terms were simplified for.
        lane = minimum(tile * limit + divide(rank, limit)[1], constant(thread.lane.hi))
        return substitution({thread.lane: lane})

    return Members(instance, rank, size, limit, in_tile)


def of_mask(thread: Thread, mask: Term, key: tuple[Term, ...]) -> Members:
    """The lanes of a group. `key` tells apart the groups of a partition."""
    size, context = bits.popcount(mask), thread.context

    def at(rank: Term) -> Rewriting:
        lane = thread.names.unknown("member", Sort(0, thread.lane.hi), [mask, rank], context)
        found = bits.bit(mask, lane) & equal(bits.bits_below(mask, lane), rank)
        learn(lane, implies(within(rank, 0, size - 1), found))
        return substitution({thread.lane: lane})

    rank = bits.bits_below(mask, thread.lane)
    return Members((*thread.instance(WARP), *key), rank, size, thread.program.width, at)


def some_rank(thread: Thread, members: Members, key: Sequence[Term] | None) -> Term:
    rank = thread.unknown("rank", Sort(0, members.limit - 1), key)
    learn(rank, thread.here(rank < members.size))
    return rank


def value_at(
    thread: Thread, members: Members, x: Term, rank: Term, use: Use = Use.IF_NEEDED
) -> Term:
    """`x` of the member with this rank, who is at the same point in the same iteration."""
    if not x.free & (thread.lane.free | thread.warp.free):
        return x
    other = members.at(rank)
    parts = list(islice(subterms([x]), _SMALL_TERM))
    if parts[-1] is x and all(part.op != "unknown" for part in parts):
        return other(x)
    value, reached = (
        thread.unknown("shuffled", sort_of(x), (*members.instance, rank)),
        thread.path.reached,
    )

    def fact() -> Term:
        agree = [equal(part, other(part)) for part in members.instance]
        holds = other(reached) & equal(value, other(x))
        for part in agree:
            holds &= part
        return implies(reached & within(rank, 0, members.size - 1), holds)

    learn(value, Fact(fact, use))
    return value
