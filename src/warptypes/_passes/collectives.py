"""Every collective of every scope, in terms of the primitives. This fixes the order of sums."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from .._core.errors import Code
from .._core.scalars import I32, U64, DType, is_float, limits, unsigned
from .._ir.builder import Builder, constant
from .._ir.nodes import Const, Operand
from .._ir.operations import COMBINERS


def identity(reduction: str, dtype: DType) -> Const:
    """The value that leaves `sum`, `min` or `max` unchanged, down to the sign of a zero."""
    if is_float(dtype):
        return constant({"sum": -0.0, "min": np.inf, "max": -np.inf}[reduction], dtype)
    low, high = limits(dtype)
    return constant({"sum": 0, "min": high, "max": low}[reduction], dtype)


class Steps(ABC):
    """The collectives of one scope. A method named like a row of the table expands that row."""

    noun: str
    what = ""

    def __init__(self, builder: Builder) -> None:
        self.b = builder

    def run(self, name: str, args: tuple[Operand, ...], what: str) -> tuple[Operand, ...]:
        self.what = what
        result = self.reduce(name, *args) if name in COMBINERS else getattr(self, name)(*args)
        return () if result is None else result if isinstance(result, tuple) else (result,)

    @abstractmethod
    def reduce(self, name: str, x: Operand) -> Operand: ...

    @abstractmethod
    def broadcast(self, x: Operand, lane: Operand) -> Operand: ...

    @abstractmethod
    def count(self, p: Operand) -> Operand: ...

    def any(self, p: Operand) -> Operand:
        return self.b("ne", self.count(p), 0)

    def all(self, p: Operand) -> Operand:
        return self.b("invert", self.any(self.b("invert", p)))

    def bits(self, x: Operand) -> Operand:
        return x if not is_float(x.dtype) else self.b("view", x, to=unsigned(x.dtype))

    def assume_uniform(self, x: Operand) -> Operand:
        first = self.broadcast(x, constant(0))
        same = self.b("eq", self.bits(x), self.bits(first))
        if is_float(x.dtype):  # back ends differ in NaN payloads, so those cannot count
            same = self.b("or", same, self.b("and", self.b("isnan", x), self.b("isnan", first)))
        self.b.note(
            "check",
            same,
            x,
            first,
            code=Code.NOT_UNIFORM,
            cause=f"{self.what} is given {{}}, but the {self.noun}'s first member has {{}}",
            fix="treat the value as varying, or take one lane's value with `broadcast`",
        )
        return x

    def checked(self, n: Operand, limit: Operand, name: str) -> Operand:
        """A lane, distance or mask as an i32, with a check that it is in 0..limit-1."""
        b = self.b
        if isinstance(n, Const) and isinstance(limit, Const):
            if 0 <= n.value.item() < limit.value.item():
                return constant(n.value.item())
        fix = f"keep the {name} in range in every member, even in those that ignore the result"
        if not isinstance(limit, Const) and self.noun != "group":
            fix += f". The block's last {self.noun} is partial; `shuffle_down` is safe in it"
        if self.noun == "group":
            fix += ". A Group counts by `g.rank`, not by the warp's lanes, so its first member is 0"
        b.note(
            "check",
            b("lt", b.cast(n, U64), b.cast(limit, U64)),
            n,
            b("subtract", limit, 1),
            code=Code.BAD_LANE,
            cause=f"the {name} of {self.what} is {{}}, outside this {self.noun}'s 0..{{}}",
            fix=fix,
        )
        return b.cast(n, I32)


class LaneSteps(Steps):
    """What tiles and groups have in common."""

    @abstractmethod
    def votes(self, p: Operand) -> Operand:
        """A mask with one bit for each member where `p` holds, in any position."""

    @abstractmethod
    def rank(self) -> Operand: ...

    @abstractmethod
    def inclusive_sum(self, x: Operand) -> Operand: ...

    @abstractmethod
    def shuffle_up(self, x: Operand, distance: Operand) -> Operand: ...

    def count(self, p: Operand) -> Operand:
        return self.b("popcount", self.votes(p))

    def any(self, p: Operand) -> Operand:
        return self.b("ne", self.votes(p), 0)

    def match_all(self, x: Operand) -> Operand:
        bits = self.bits(x)
        return self.all(self.b("eq", bits, self.broadcast(bits, constant(0))))

    def exclusive_sum(self, x: Operand) -> Operand:
        inclusive = self.inclusive_sum(x)
        if not is_float(x.dtype):
            return self.b("subtract", inclusive, x)
        before = self.shuffle_up(inclusive, constant(1))
        return self.b("where", self.b("eq", self.rank(), 0), 0, before)


class TileSteps(LaneSteps):
    """Aligned runs of `size` lanes; the warp is the widest."""

    def __init__(self, builder: Builder, size: int, width: int, converged: bool) -> None:
        super().__init__(builder)
        self.size, self.width, self.converged = size, width, converged
        self.noun = "warp" if size == width else "tile"

    def narrowed(self, size: int) -> TileSteps:
        return TileSteps(self.b, size, self.width, self.converged)

    def primitive(self, name: str, *args: Operand) -> Operand:
        return self.b(name, *args, size=self.size, whole=self.converged)

    def rank(self) -> Operand:
        lane = self.b("lane")
        return lane if self.size == self.width else self.b("and", lane, self.size - 1)

    def reduce(self, name: str, x: Operand) -> Operand:
        return self.primitive(name, x) if self.size > 1 else x

    def ballot(self, p: Operand) -> Operand:
        return self.primitive("ballot", p)

    def votes(self, p: Operand) -> Operand:
        return self.ballot(p)

    def match_any(self, x: Operand) -> Operand:
        return self.primitive("match_any", self.bits(x))

    def inclusive_sum(self, x: Operand) -> Operand:
        if self.size <= 32:
            return self.primitive("inclusive_sum", x) if self.size > 1 else x
        # By halves, so that a thread that holds two lanes gets the same bits cheaply.
        b, halves = self.b, self.narrowed(32).inclusive_sum(x)
        carried = b("add", self.primitive("shuffle", halves, constant(31)), halves)
        return b("where", b("lt", b("lane"), 32), halves, carried)

    def exclusive_sum(self, x: Operand) -> Operand:
        return super().exclusive_sum(x) if self.size > 1 else constant(0, x.dtype)

    def _move(self, name: str, x: Operand, n: Operand, called: str) -> Operand:
        return self.primitive(name, x, self.checked(n, constant(self.size), called))

    def shuffle(self, x: Operand, lane: Operand) -> Operand:
        return self._move("shuffle", x, lane, "lane")

    def broadcast(self, x: Operand, lane: Operand) -> Operand:
        return self.shuffle(x, lane)

    def shuffle_up(self, x: Operand, distance: Operand) -> Operand:
        return self._move("shuffle_up", x, distance, "distance")

    def shuffle_down(self, x: Operand, distance: Operand) -> Operand:
        return self._move("shuffle_down", x, distance, "distance")

    def shuffle_xor(self, x: Operand, mask: Operand) -> Operand:
        return self._move("shuffle_xor", x, mask, "mask")

    def sync(self) -> None:
        self.b.note("sync", size=self.size)

    def sort(self, x: Operand) -> Operand:
        # Equal integers are alike, so only floats need their order kept: -0.0 equals 0.0.
        return self._bitonic(x, self.rank() if is_float(x.dtype) else None)[0]

    def sort_pairs(self, keys: Operand, values: Operand) -> tuple[Operand, Operand]:
        keys, origin = self._bitonic(keys, self.rank())
        assert origin
        return keys, self.primitive("shuffle", values, origin)

    def _bitonic(self, key: Operand, origin: Operand | None) -> tuple[Operand, Operand | None]:
        """Sort by key, and then by `origin` if there is one."""
        b, rank = self.b, self.rank()
        for stage in range(1, self.size.bit_length()):
            for step in reversed(range(stage)):
                # Mirroring in a stage's first step lets every run ascend.
                partner = constant((2 << step) - 1 if step == stage - 1 else 1 << step)
                other = self.primitive("shuffle_xor", key, partner)
                theirs_first = self._less(other, key)
                if origin:
                    other_origin = self.primitive("shuffle_xor", origin, partner)
                    tie = b("invert", self._less(key, other))
                    theirs_first = b(
                        "or", theirs_first, b("and", tie, b("lt", other_origin, origin))
                    )
                misplaced = b("eq", theirs_first, b("eq", b("and", rank, 1 << step), 0))
                swap = self._if_partner_exists(misplaced, partner)
                key = b("where", swap, other, key)
                origin = origin and b("where", swap, other_origin, origin)
        return key, origin

    def _if_partner_exists(self, swap: Operand, mask: Operand) -> Operand:
        return swap

    def _less(self, x: Operand, y: Operand) -> Operand:
        b = self.b
        if not is_float(x.dtype):
            return b("lt", x, y)
        return b("and", b("eq", x, x), b("invert", b("ge", x, y)))  # NaN sorts last


class PartialTileSteps(TileSteps):
    """Tiles of a block whose last tile lacks its upper lanes. What comes from those is dropped."""

    def __init__(
        self, builder: Builder, size: int, width: int, converged: bool, threads: int
    ) -> None:
        super().__init__(builder, size, width, converged)
        self._threads = threads

    def _members(self) -> Operand:
        """How many lanes this tile has."""
        b = self.b
        return b(
            "minimum", b("subtract", self._threads, b("and", b("thread"), -self.size)), self.size
        )

    def _existing(self, mask: Operand) -> Operand:
        b = self.b
        absent = b("subtract", 64, self._members())
        return b("and", mask, b("right_shift", constant(2**64 - 1, U64), absent))

    def _has_source_above(self, distance: Operand) -> Operand:
        return self.b("lt", self.b("add", self.rank(), distance), self._members())

    def reduce(self, name: str, x: Operand) -> Operand:
        """The butterfly's tree, but toward lane 0, as an absent lane cannot pass a value on."""
        b = self.b
        for step in reversed(range(self.size.bit_length() - 1)):
            distance = constant(1 << step)
            combined = b(COMBINERS[name], x, self.primitive("shuffle_down", x, distance))
            x = b("where", self._has_source_above(distance), combined, x)
        return self.primitive("shuffle", x, constant(0))

    def ballot(self, p: Operand) -> Operand:
        return self._existing(super().ballot(p))

    def match_any(self, x: Operand) -> Operand:
        return self._existing(super().match_any(x))

    def shuffle(self, x: Operand, lane: Operand) -> Operand:
        if isinstance(lane, Const) and 0 <= lane.value.item() < self._threads % self.size:
            return super().shuffle(x, lane)
        return self.primitive("shuffle", x, self.checked(lane, self._members(), "lane"))

    def shuffle_down(self, x: Operand, distance: Operand) -> Operand:
        moved = super().shuffle_down(x, distance)
        return self.b("where", self._has_source_above(self.b.cast(distance, I32)), moved, x)

    def shuffle_xor(self, x: Operand, mask: Operand) -> Operand:
        moved = super().shuffle_xor(x, mask)
        source = self.b("xor", self.rank(), self.b.cast(mask, I32))
        self.checked(source, self._members(), "source lane")
        return moved

    def _if_partner_exists(self, swap: Operand, mask: Operand) -> Operand:
        """An absent lane counts as the greatest key, which an ascending network never moves."""
        b = self.b
        return b("and", swap, b("lt", b("xor", self.rank(), mask), self._members()))


def tile_steps(builder: Builder, size: int, width: int, converged: bool, threads: int) -> TileSteps:
    if threads % size:
        return PartialTileSteps(builder, size, width, converged, threads)
    return TileSteps(builder, size, width, converged)


class GroupSteps(LaneSteps):
    """The lanes of a mask. Its primitives span the warp, and use only the members' answers."""

    noun = "group"

    def __init__(self, builder: Builder, width: int, mask: Operand) -> None:
        super().__init__(builder)
        self.width, self.mask = width, mask

    def _primitive(self, name: str, *args: Operand) -> Operand:
        return self.b(name, *args, size=self.width, whole=False, in_group=True)

    def _below(self) -> Operand:
        b = self.b
        return b("and", self.mask, b("subtract", b("left_shift", constant(1, U64), b("lane")), 1))

    def _size(self) -> Operand:
        return self.b("popcount", self.mask)

    def _from_rank(self, x: Operand, rank: Operand) -> Operand:
        return self._primitive("shuffle", x, self.b("nth_set", self.mask, rank))

    def rank(self) -> Operand:
        return self.b("popcount", self._below())

    def votes(self, p: Operand) -> Operand:
        return self.b("and", self._primitive("ballot", p), self.mask)

    def ballot(self, p: Operand) -> Operand:
        return self.b("gather_bits", self.votes(p), self.mask)

    def peers(self, x: Operand) -> Operand:
        """The mask of the members that have this lane's bits."""
        return self.b("and", self._primitive("match_any", self.bits(x)), self.mask)

    def match_any(self, x: Operand) -> Operand:
        return self.b("gather_bits", self.peers(x), self.mask)

    def _scan(self, combiner: str, x: Operand) -> Operand:
        """At each step, the link to an earlier member reaches twice as far."""
        b, link = self.b, self.b("last_set", self._below())
        for _ in range(self.width.bit_length() - 1):
            linked = b("ge", link, 0)
            source = b("maximum", link, 0)
            x = b("where", linked, b(combiner, self._primitive("shuffle", x, source), x), x)
            link = b("where", linked, self._primitive("shuffle", link, source), link)
        return x

    def inclusive_sum(self, x: Operand) -> Operand:
        return self._scan("add", x)

    def reduce(self, name: str, x: Operand) -> Operand:
        scanned = self._scan(COMBINERS[name], x)
        return self._primitive("shuffle", scanned, self.b("last_set", self.mask))

    def shuffle(self, x: Operand, lane: Operand) -> Operand:
        if isinstance(lane, Const) and lane.value == 0:
            return self._primitive("shuffle", x, self.b("first_set", self.mask))
        return self._from_rank(x, self.checked(lane, self._size(), "lane"))

    broadcast = shuffle

    def shuffle_up(self, x: Operand, distance: Operand) -> Operand:
        b, rank = self.b, self.rank()
        source = b("subtract", rank, self.checked(distance, constant(self.width), "distance"))
        return self._from_rank(x, b("where", b("ge", source, 0), source, rank))

    def shuffle_down(self, x: Operand, distance: Operand) -> Operand:
        b, rank = self.b, self.rank()
        source = b("add", rank, self.checked(distance, constant(self.width), "distance"))
        return self._from_rank(x, b("where", b("lt", source, self._size()), source, rank))

    def shuffle_xor(self, x: Operand, mask: Operand) -> Operand:
        source = self.b("xor", self.rank(), self.checked(mask, constant(self.width), "mask"))
        return self._from_rank(x, self.checked(source, self._size(), "source lane"))

    def sync(self) -> None:
        self.b.note("sync", self.mask, size=self.width, in_group=True)
