"""Counts a thread's barriers and batches of copies, which is all that ordering needs of them.

The convergence check has shown that the members of a scope pass the same barriers. So two of them
are ordered exactly when they have passed different numbers of those.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .._core.scopes import GroupId, ScopeId
from .._ir.nodes import Region, ops_in
from .terms import FALSE, ZERO, Term, Transform, all_equal, any_of, maximum
from .thread import Loop, Path, Thread


class Counter(NamedTuple):
    """`passed`: the barriers of this scope or a wider one. `committed`, `completed`: batches of
    copies. `published`: the batches that were complete at the last barrier of the scope."""

    name: str
    scope: ScopeId | None = None

    @property
    def only_grows(self) -> bool:
        return self.name in ("passed", "committed")


COMMITTED, COMPLETED = Counter("committed"), Counter("completed")


class OpenedGroup(NamedTuple):
    instance: tuple[Term, ...]  # members agree on these
    is_member: Term
    loops: tuple[Loop, ...]


class Moment(NamedTuple):
    """When a thread does something."""

    counters: Mapping[Counter, Term]
    loops: tuple[Loop, ...]
    position: int


class Barriers:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        ops = list(ops_in(thread.program.body))
        scopes = dict.fromkeys(op.scope for op in ops if op.name == "sync")
        self.levels = sorted(scope for scope in scopes if isinstance(scope, int))
        self.groups: dict[GroupId, OpenedGroup] = {}
        # Each barrier of a tile, warp or block, with what its members agree on.
        self.passed: list[tuple[Moment, Path, tuple[Term, ...]]] = []
        self._counters = [Counter("passed", scope) for scope in scopes]
        self._copies = any(op.name.endswith("_copies") or op.name == "copy_async" for op in ops)
        if self._copies:
            self._counters += [
                COMMITTED,
                COMPLETED,
                *(Counter("published", n) for n in self.levels),
            ]
        thread.variables.update(dict.fromkeys(self._counters, ZERO))

    def sync(self, scope: ScopeId) -> None:
        variables = self._thread.variables
        if isinstance(scope, GroupId):
            variables[Counter("passed", scope)] += 1
            return
        self.passed.append((self.now(), self._thread.path, self._thread.instance(scope)))
        for level in self.levels:
            if level <= scope:
                variables[Counter("passed", level)] += 1
                if self._copies:
                    variables[Counter("published", level)] = variables[COMPLETED]

    def commit_copies(self) -> None:
        self._thread.variables[COMMITTED] += 1

    def wait_copies(self, pending: int) -> None:
        if not pending:
            self.commit_copies()
        variables = self._thread.variables
        before, now = variables[COMPLETED], variables[COMMITTED] - pending
        # To forget an earlier wait is safe, and keeps a loop's count a function of its iteration.
        variables[COMPLETED] = maximum(before, now) if (now - before).is_constant else now

    def carried_by(self, loop: Region) -> Iterator[Counter]:
        """The counters that a loop may change. That of a group opened in it starts afresh."""
        ops = list(ops_in(loop.body))
        opened = {op.scope for op in ops if op.name in ("present", "partition")}
        synced = {op.scope for op in ops if op.name == "sync"} - opened
        widest = max((scope for scope in synced if isinstance(scope, int)), default=0)
        for counter in self._counters:
            if isinstance(counter.scope, int):
                if counter.scope <= widest:
                    yield counter
            elif counter.scope in synced or (
                counter.scope is None and any(op.name.endswith("_copies") for op in ops)
            ):
                yield counter

    def now(self) -> Moment:
        thread = self._thread
        counters = {counter: thread.variables[counter] for counter in self._counters}
        return Moment(counters, thread.loops, thread.position)

    def separates(self, first: Moment, second: Moment, mine: Transform, theirs: Transform) -> Term:
        """Whether a barrier of both threads comes after `first` of one and before `second` of the
        other. The transforms say which thread is which."""

        def fewer(scope: ScopeId, instance: tuple[Term, ...]) -> Term:
            counter = Counter("passed", scope)
            same = all_equal(map(mine, instance), map(theirs, instance))
            return same & (mine(first.counters[counter]) < theirs(second.counters[counter]))

        ways = [fewer(level, self._thread.instance(level)) for level in self.levels]
        for scope, (instance, is_member, loops) in self.groups.items():
            inside = first.loops[: len(loops)] == loops == second.loops[: len(loops)]
            if inside and Counter("passed", scope) in first.counters:
                ways.append(fewer(scope, instance) & mine(is_member) & theirs(is_member))
        return any_of(ways)


def in_program_order(first: Moment, second: Moment, mine: Transform, theirs: Transform) -> Term:
    """Whether one thread that does both would do `first` earlier."""
    earlier = ~FALSE if first.position < second.position else FALSE
    shared = [a.iteration for a, b in zip(first.loops, second.loops, strict=False) if a is b]
    for iteration in reversed(shared):
        a, b = mine(iteration), theirs(iteration)
        earlier = (a < b) | ((a <= b) & earlier)
    return earlier
