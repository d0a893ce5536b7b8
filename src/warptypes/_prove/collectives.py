"""What is known of each collective's result, and the faults that it can have."""

from __future__ import annotations

from collections.abc import Sequence

from .._core.errors import Code
from .._core.scalars import is_float
from .._core.scopes import BLOCK, WARP, GroupId
from .._ir.nodes import Op
from . import bits
from .barriers import Barriers, OpenedGroup
from .members import Members, of_level, of_mask, some_rank, value_at
from .memory import Memory
from .operations import as_dtype
from .sums import Sums
from .terms import (
    FALSE,
    TRUE,
    ZERO,
    Term,
    all_equal,
    all_of,
    as_number,
    choose,
    constant,
    equal,
    implies,
    maximum,
    substitution,
    within,
)
from .thread import NotModelledError, Thread
from .unknowns import Fact, Sort, Use, inputs, learn, sort_of

_MOVES = ("shuffle", "broadcast", "shuffle_up", "shuffle_down", "shuffle_xor")
_SUMS = ("sum", "inclusive_sum", "exclusive_sum")
_SHARED = ("sum", "min", "max", "bit_and", "bit_or", "bit_xor", "match_all")
_PER_LANE = ("inclusive_sum", "exclusive_sum", "mma")


class Collectives:
    def __init__(self, thread: Thread, barriers: Barriers, memory: Memory) -> None:
        self._thread, self._barriers, self._memory = thread, barriers, memory
        self._groups: dict[GroupId, Members] = {}
        self._sums = Sums(thread)
        self._ballots: dict[object, Term] = {}

    def run(self, op: Op, args: Sequence[Term]) -> Sequence[Term]:
        thread, name, scope = self._thread, op.name, op.scope
        if name == "sync":
            self._barriers.sync(scope)
            self._memory.synced(scope)
            return []
        thread.advance()
        if name in ("present", "partition"):
            return [self._open_group(op, args)]
        if isinstance(scope, GroupId):
            members, args = self._groups[scope], args[:-1]
        else:
            members = of_level(thread, scope)
        x, floats = args[0], is_float(op.args[0].dtype)
        if name in _MOVES:
            source = self._source(op, members, args[1])
            return [value_at(thread, members, x, source, Use.ON_RETRY if floats else Use.IF_NEEDED)]
        if name == "from_warp":  # within a block's `all_reduce`, where the source always exists
            source = args[2] * thread.program.width + args[1]
            return [value_at(thread, members, x, source, Use.ON_RETRY if floats else Use.IF_NEEDED)]
        if name in ("sort", "sort_pairs"):
            source = some_rank(thread, members, None)
            return [value_at(thread, members, value, source) for value in args]
        if name == "assume_uniform":
            return [self._assume_uniform(op, members, x)]
        if name in ("any", "all") or (name in ("min", "max") and not floats):
            return [self._extreme(members, x, greatest=name in ("any", "max"))]
        if name == "ballot":
            return [self._ballot(op, members, x)]
        if name == "count" or (name in _SUMS and not floats):
            return [as_dtype(self._sum(op, members, as_number(x)), op.results[0].dtype)]
        if name == "match_any":
            mask = thread.unknown(name, Sort(1, 2**members.limit - 1), (*members.instance, x))
            learn(mask, thread.here(bits.bit(mask, members.rank)))
            return [mask]
        if name not in (*_SHARED, *_PER_LANE):
            raise NotModelledError(f"the collective `{name}`", op.span)
        key = members.instance if name in _SHARED else None
        return [thread.unknown(name, sort_of(result.dtype), key) for result in op.results]

    def _open_group(self, op: Op, key: Sequence[Term]) -> Term:
        thread, scope = self._thread, op.scope
        assert isinstance(scope, GroupId)
        mask = None if key else self._fixed_lanes()
        if mask is None:
            lanes = Sort(1, 2 ** (thread.lane.hi + 1) - 1)
            mask = thread.unknown("members", lanes, (*thread.instance(WARP), *key))
            last = substitution({thread.lane: maximum(bits.last_set(mask), ZERO)})
            is_here = Fact(thread.here(last(thread.path.reached)).formula, Use.ON_RETRY)
            learn(mask, thread.here(bits.bit(mask, thread.lane)), is_here)
        members = self._groups[scope] = of_mask(thread, mask, tuple(key))
        instance = (*members.instance, *thread.iterations)
        self._barriers.groups[scope] = OpenedGroup(
            instance, all_of(thread.path.control), thread.loops
        )
        return mask

    def _fixed_lanes(self) -> Term | None:
        """The lanes that are here, if only their numbers decide that, as with a Role."""
        thread = self._thread
        if thread.loops or thread.program.threads % thread.program.width:
            return None
        test = all_of(t for t in thread.path.control if thread.lane in self._deciders(t))
        lanes = [substitution({thread.lane: constant(n)})(test) for n in range(thread.lane.hi + 1)]
        if not all(lane.is_constant for lane in lanes):
            return None
        return constant(sum(lane.lo << n for n, lane in enumerate(lanes)) or 1)

    def _deciders(self, test: Term) -> list[Term]:
        lane = self._thread.lane
        return [lane if value.free & lane.free else value for value in inputs([test], lane)]

    def _source(self, op: Op, members: Members, n: Term) -> Term:
        """The rank that a shuffle or broadcast reads from."""
        thread, rank = self._thread, members.rank
        source = n
        if op.name not in ("shuffle", "broadcast"):
            thread.demand(Code.BAD_LANE, op, within(n, 0, members.limit - 1))
        if op.name == "shuffle_up":
            return choose(rank >= n, rank - n, rank)
        if op.name == "shuffle_down":
            return choose(rank + n < members.size, rank + n, rank)
        if op.name == "shuffle_xor":
            source = bits.bit_or(rank, bits.remainder(n, members.limit), exclusive=True)
        thread.demand(Code.BAD_LANE, op, within(source, 0, members.size - 1))
        return source

    def _extreme(self, members: Members, x: Term, greatest: bool) -> Term:
        """It is some member's value, and this member's is not beyond it."""
        thread = self._thread
        if x.is_constant:
            return x
        found = thread.unknown("extreme", sort_of(x), members.instance)
        held = value_at(thread, members, x, some_rank(thread, members, members.instance))
        gap = as_number(found) - as_number(x)
        learn(found, thread.here((gap >= 0 if greatest else gap <= 0) & equal(found, held)))
        return found

    def _assume_uniform(self, op: Op, members: Members, x: Term) -> Term:
        thread, reached = self._thread, self._thread.path.reached
        instance = (*members.instance, *thread.iterations)

        def differs() -> Term:
            other = thread.second(same_block=True)
            together = all_equal(instance, map(other, instance))
            return reached & other(reached) & together & ~equal(x, other(x))

        thread.forbid(Code.NOT_UNIFORM, op, differs)
        thread.advance()
        shared = thread.unknown("uniform", sort_of(x), members.instance)
        learn(shared, thread.here(equal(shared, x)))
        return shared

    def _ballot(self, op: Op, members: Members, p: Term) -> Term:
        """Ballots of one condition, in one iteration, are one mask."""
        thread = self._thread
        if p is FALSE or (p is TRUE and members.size.is_constant):
            return constant(p.lo * (2**members.size.lo - 1))
        which = op.scope, p, thread.loops
        if which not in self._ballots:
            lanes = Sort(0, 2**members.limit - 1)
            self._ballots[which] = thread.unknown("ballot", lanes, members.instance)
        mask = self._ballots[which]
        holds = equal(bits.bit(mask, members.rank), p)
        if not members.size.is_constant:
            holds &= bits.last_set(mask) < members.size
        ends = (value_at(thread, members, p, end(mask)) for end in (bits.first_set, bits.last_set))
        voted = thread.here(implies(mask > 0, all_of(ends)))
        learn(mask, thread.here(holds), Fact(voted.formula, Use.ON_RETRY))
        return mask

    def _sum(self, op: Op, members: Members, x: Term) -> Term:
        """Without wrapping."""
        if op.scope != BLOCK and x.lo >= 0 and x.hi <= 1:
            mask = self._ballot(op, members, equal(x, 1))
            total, before = bits.popcount(mask), bits.bits_below(mask, members.rank)
        else:
            total, before = self._sums.of(op.scope, members, x)
        return {"exclusive_sum": before, "inclusive_sum": before + x}.get(op.name, total)
