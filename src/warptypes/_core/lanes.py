"""Names for lanes, warps and sets of lanes."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Protocol, SupportsIndex, TypeVar, overload

WIDTHS = (32, 64)  # of real warps
SIMULATED_WIDTHS = (4, 8, 16, *WIDTHS)  # the small ones fit on a slide
_MAX_LANES = max(WIDTHS)

_Answer_co = TypeVar("_Answer_co", covariant=True)
_Answer = TypeVar("_Answer")


class OutOfRange(ValueError):
    """A lane, warp or mask that cannot exist. In a kernel it becomes a `warp-range` error."""


def _within(n: SupportsIndex, low: int, high: int, what: str) -> int:
    number = operator.index(n)
    if not low <= number <= high:
        raise OutOfRange(f"{what} must be in {low}..{high}, not {number}")
    return number


def _all_lanes(width: int) -> int:
    if width not in SIMULATED_WIDTHS:
        raise ValueError(f"a warp has 32 or 64 lanes, not {width!r}")
    return (1 << operator.index(width)) - 1


@dataclass(frozen=True, order=True, init=False, repr=False)
class LaneId:
    """The number of a lane in its warp, 0..63."""

    _n: int

    def __init__(self, n: SupportsIndex) -> None:
        object.__setattr__(self, "_n", _within(n, 0, _MAX_LANES - 1, "a lane"))

    def get(self) -> int:
        """The number."""
        return self._n

    def index(self) -> int:
        """The number, for use as an index."""
        return self._n

    def __index__(self) -> int:
        return self._n

    def __repr__(self) -> str:
        return f"LaneId({self._n})"


@dataclass(frozen=True, order=True, init=False, repr=False)
class WarpId:
    """The number of a warp, 0..65535. It never passes for a lane."""

    _n: int

    def __init__(self, n: SupportsIndex) -> None:
        if isinstance(n, LaneId):
            raise TypeError(f"{n} names a lane, not a warp")
        object.__setattr__(self, "_n", _within(n, 0, 65535, "a warp"))

    def get(self) -> int:
        """The number."""
        return self._n

    def __repr__(self) -> str:
        return f"WarpId({self._n})"


class _Lanes(Protocol[_Answer_co]):
    """A lane number that differs between lanes."""

    def _in_mask(self, mask: int, /) -> _Answer_co: ...


@dataclass(frozen=True, repr=False)
class Role:
    """A named set of lanes, such as the leaders or the workers."""

    mask: int
    name: str

    def __post_init__(self) -> None:
        mask = _within(self.mask, 0, (1 << _MAX_LANES) - 1, "a role's mask")
        object.__setattr__(self, "mask", mask)

    @classmethod
    def lanes(cls, start: SupportsIndex, end: SupportsIndex, name: str) -> Role:
        """Lanes `start` up to, but not including, `end`."""
        first = _within(start, 0, _MAX_LANES - 1, "a role's start")
        stop = _within(end, first + 1, _MAX_LANES, "a role's end")
        return cls((1 << stop) - (1 << first), name)

    @classmethod
    def lane(cls, n: SupportsIndex, name: str) -> Role:
        """Lane `n` alone."""
        return cls(1 << LaneId(n).get(), name)

    @classmethod
    def from_mask(cls, mask: SupportsIndex, name: str) -> Role:
        """The lanes whose bits are set."""
        return cls(operator.index(mask), name)

    @classmethod
    def even(cls, width: int) -> Role:
        """Lanes 0, 2, 4 and so on."""
        return cls(_all_lanes(width) // 3, "even")

    @classmethod
    def odd(cls, width: int) -> Role:
        """Lanes 1, 3, 5 and so on."""
        return cls(_all_lanes(width) // 3 << 1, "odd")

    @classmethod
    def low_half(cls, width: int) -> Role:
        """The first half of the warp."""
        return cls(_all_lanes(width) >> width // 2, "low_half")

    @classmethod
    def high_half(cls, width: int) -> Role:
        """The second half of the warp."""
        return cls(cls.low_half(width).complement(width).mask, "high_half")

    def count(self) -> int:
        """How many lanes have this role."""
        return self.mask.bit_count()

    @overload
    def contains(self, lane: _Lanes[_Answer]) -> _Answer: ...
    @overload
    def contains(self, lane: LaneId | int) -> bool: ...
    def contains(self, lane: _Lanes[_Answer] | LaneId | int) -> _Answer | bool:
        """Whether a lane has this role: a bool for a LaneId, a bool a lane for `warp.lane`."""
        if hasattr(lane, "_in_mask"):
            answer: _Answer = lane._in_mask(self.mask)
            return answer
        return bool(self.mask >> LaneId(lane).get() & 1)

    def __contains__(self, lane: _Lanes[object] | LaneId | int) -> bool:
        return bool(self.contains(lane))

    def complement(self, width: int) -> Role:
        """The other lanes of a warp of this width."""
        return Role(_all_lanes(width) & ~self.mask, f"not {self.name}")

    def __or__(self, other: Role) -> Role:
        if not isinstance(other, Role):
            return NotImplemented
        return Role(self.mask | other.mask, f"{self.name} | {other.name}")

    def __and__(self, other: Role) -> Role:
        if not isinstance(other, Role):
            return NotImplemented
        return Role(self.mask & other.mask, f"{self.name} & {other.name}")

    def __sub__(self, other: Role) -> Role:
        if not isinstance(other, Role):
            return NotImplemented
        return Role(self.mask & ~other.mask, f"{self.name} - {other.name}")

    def __repr__(self) -> str:
        return f"Role.from_mask({self.mask:#x}, {self.name!r})"
