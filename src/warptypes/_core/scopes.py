"""Scopes, and what can be known about a value over them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

# A level is a scope that nests in all greater ones. A tile's level is its size, 2 to 64.
LANE = 1
WARP = 128
BLOCK = 256


@dataclass(frozen=True, eq=False)
class GroupId:
    """The lanes of one `with` statement."""

    partitioned: bool = False
    # The enclosing groups that hold all of its lanes. A partition holds only some.
    inside: tuple[GroupId, ...] = ()


ScopeId: TypeAlias = int | GroupId


def nested_group(enclosing: list[GroupId], partitioned: bool) -> GroupId:
    """A new group, opened within the `with` statements of `enclosing`."""
    return GroupId(partitioned, tuple(g for g in enclosing if not g.partitioned))


def tile_level(size: int, width: int) -> int:
    """The level of `size` neighbouring lanes; a tile as wide as the warp is the warp."""
    return WARP if size >= width else size


def level_dividing(n: int, width: int, threads: int) -> int:
    """The greatest level whose size divides the positive number `n`."""
    # A multiple of a level is one of all lower levels, which a partial warp would make false.
    return BLOCK if n % math.lcm(threads, width) == 0 else tile_level(n & -n, width)


def scope_name(scope: ScopeId) -> str:
    if isinstance(scope, GroupId):
        return "group"
    return {WARP: "warp", BLOCK: "block"}.get(scope, f"tile of {scope}")


class Fact(NamedTuple):
    """What holds of a value, among the lanes that are present."""

    level: int = BLOCK  # uniform over this level
    groups: frozenset[GroupId] = frozenset()  # and over these groups
    counts: int = LANE  # in each scope of this level it counts up from a multiple of the size
    multiple: int = LANE  # it is a multiple of this level's size
    is_reduction: bool = False  # a sum or count over lanes, as it came

    def uniform_over(self, scope: ScopeId) -> bool:
        if isinstance(scope, int):
            return self.level >= scope
        return (
            self.level >= WARP or scope in self.groups or not self.groups.isdisjoint(scope.inside)
        )

    def meet(self, other: Fact) -> Fact:
        """The uniformity that both have."""
        groups = self.groups | other.groups
        if groups:
            groups = frozenset(g for g in groups if self.uniform_over(g) and other.uniform_over(g))
        return Fact(min(self.level, other.level), groups)

    def at_least(self, scope: ScopeId) -> Fact:
        if isinstance(scope, GroupId):
            return self._replace(groups=self.groups | {scope})
        return self if self.level >= scope else self._replace(level=scope)


def uniform(scope: ScopeId) -> Fact:
    """A value that is uniform over `scope` and nothing wider."""
    return Fact(LANE).at_least(scope)
