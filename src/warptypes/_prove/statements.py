"""Statements that are true of the given call, and could be pasted into the kernel."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import partial
from itertools import combinations, combinations_with_replacement, permutations
from itertools import product as cartesian
from typing import NamedTuple

from .._core.errors import Code
from .._core.geometry import MAX_COUNT
from .._core.scalars import is_integer
from .._ir.nodes import Array, Const, Space, arrays_in, ops_in
from . import bits
from .launches import Launches
from .terms import TRUE, Term, constant, equal
from .thread import Obligation

_MOST_CONSTANTS = 8
_FIXED = (Space.SHARED, Space.LOCAL, Space.CONSTANT)
_SCALING = ("multiply", "floor_divide", "ceil_div", "remainder", "iterate")


class Rank(IntEnum):
    """The earlier, the more likely that it is what the programmer meant."""

    NOT_NEGATIVE = auto()
    POSITIVE = auto()
    NO_WRAPPING = auto()
    CONSTANT_ROOM = auto()
    SAME_ROOM = auto()
    MORE_ROOM = auto()
    ROOM_FOR_GRID = auto()
    MULTIPLE = auto()
    EXACT_ROOM = auto()
    MULTIPLE_OF_SCALAR = auto()
    ROOM_FOR_FORMULA = auto()
    ROOM_FOR_MULTIPLE = auto()
    OTHER_ORDER = auto()
    ONE_BLOCK = auto()
    NO_WRAPPING_PRODUCT = auto()
    SMALL = auto()
    POWER_OF_TWO = auto()


@dataclass(frozen=True)
class Statement:
    """`family` makes it, and its weaker forms from the `weaker` numbers, the weakest first."""

    text: str
    formula: Term = field(compare=False)
    family: Callable[[int], Statement] | None = field(default=None, compare=False)
    weaker: Sequence[int] = field(default=(), compare=False)


def _strongest(family: Callable[[int], Statement], numbers: Sequence[int]) -> list[Statement]:
    return [replace(family(numbers[-1]), family=family, weaker=numbers[:-1])] if numbers else []


class _Quantity(NamedTuple):
    text: str
    term: Term
    given: int
    implied: Term = TRUE  # to name an i32 size is to require that it fits

    def times(self, other: _Quantity) -> _Quantity:
        text, implied = f"{self.text} * {other.text}", self.implied & other.implied
        return _Quantity(text, self.term * other.term, self.given * other.given, implied)

    def plus(self, other: _Quantity) -> _Quantity:
        text = f"{self.text} + {other.text}".replace("+ -", "- ")
        implied = self.implied & other.implied
        return _Quantity(text, self.term + other.term, self.given + other.given, implied)

    def that(self, text: str, formula: Term) -> Statement:
        return Statement(f"{self.text} {text}", formula & self.implied)

    def at_least(self, other: _Quantity) -> Statement:
        return self.that(f">= {other.text}", (self.term >= other.term) & other.implied)

    def at_most(self, n: int, text: str = "") -> Statement:
        return self.that(f"<= {text or n}", self.term <= n)

    def covers(self, others: Iterable[_Quantity]) -> list[Statement]:
        return [self.at_least(other) for other in others if other.given <= self.given]


def _number(n: int) -> _Quantity:
    return _Quantity(str(n), constant(n), n)


def _extent(array: Array, axis: int | None, term: Term, given: int) -> _Quantity:
    wide = "64" * (given > MAX_COUNT)
    text = f"size{wide}" if axis is None or array.rank == 1 else f"shape{wide}[{axis}]"
    return _Quantity(f"{array.name}.{text}", term, given, TRUE if wide else term <= MAX_COUNT)


def statements_about(launches: Launches, obligation: Obligation) -> dict[Rank, list[Statement]]:
    ranks: dict[Rank, dict[Term, Statement]] = {rank: {} for rank in Rank}
    for rank, statements in _Writer(launches, obligation).statements():
        for statement in statements:
            if not statement.formula.is_constant:
                ranks[rank].setdefault(statement.formula, statement)
    return {rank: [*found.values()] for rank, found in ranks.items()}


class _Writer:
    def __init__(self, launches: Launches, obligation: Obligation) -> None:
        call, program = launches.call, launches.call.program
        self._program, self._is_race = program, obligation.code == Code.RACE
        fixed = (a for space in _FIXED for a in arrays_in(program, space))
        self._fixed_room = max((a.size for a in fixed if a.name == obligation.subject), default=0)
        self._extents: list[_Quantity] = []
        self._targets: list[_Quantity] = []  # the extents of the array that may be overrun
        self._scalars: list[_Quantity] = []
        self._sizes: list[_Quantity] = []
        for param, value in zip(program.params, call.values, strict=True):
            if isinstance(param, Array):
                shape = enumerate(zip(launches.shapes[param], value, strict=True))
                extents = [_extent(param, axis, *pair) for axis, pair in shape]
                self._extents += extents
                if param.rank > 1:
                    self._sizes.append(_extent(param, None, launches.size(param), math.prod(value)))
                if param.name == obligation.subject and not self._is_race:
                    self._targets += extents
            elif is_integer(param.dtype):
                self._scalars.append(_Quantity(param.name, launches.scalars[param], int(value)))
        self._counts = [*self._extents, *self._scalars]
        grid, count = f"{call.warp_name}.grid", math.prod(call.grid)
        each = {
            "blocks": 1,
            "warps": -(-program.threads // program.width),
            "threads": program.threads,
        }
        self._totals = [
            _Quantity(f"{grid}.{name}", launches.blocks * n, count * n) for name, n in each.items()
        ]
        self._axes = [
            _Quantity(f"{grid}.blocks_xyz[{axis}]", launches.grid[axis], call.grid[axis])
            for axis in range(call.grid_rank if call.grid_rank > 1 else 0)
        ]
        self._grids = [*self._axes, self._totals[0]]
        scales = [
            int(arg.value)
            for op in ops_in(program.body)
            for arg in op.args
            if op.name in _SCALING and isinstance(arg, Const) and is_integer(arg.dtype)
        ]
        scales = [*dict.fromkeys(n for n in scales if 1 < n <= 2**20)][:_MOST_CONSTANTS]
        self._constants = sorted({*scales, program.threads, program.width})

    def statements(self) -> Iterator[tuple[Rank, Iterable[Statement]]]:
        for scalar in self._scalars:
            yield Rank.NOT_NEGATIVE, scalar.covers([_number(0)])
            yield Rank.POSITIVE, scalar.covers([_number(1)])
            if scalar.given > 0 and scalar.given & (scalar.given - 1) == 0:
                power = equal(bits.bit_and(scalar.term, scalar.term - 1), 0)
                yield Rank.POWER_OF_TWO, [scalar.that(f"& ({scalar.text} - 1) == 0", power)]
        for target in self._targets:
            yield from self._room_in(target)
        for small, large in permutations(self._counts, 2):
            if small.given == large.given or small in self._scalars or large in self._scalars:
                yield Rank.OTHER_ORDER, large.covers([small])
        for extent in self._extents:
            yield Rank.OTHER_ORDER, extent.covers([_number(1)])
        for count in self._counts:
            for n in self._constants:
                if count.given % n == 0:
                    multiple = equal(bits.remainder(count.term, n), 0)
                    yield Rank.MULTIPLE, [count.that(f"% {n} == 0", multiple)]
        for extent, scalar in cartesian(self._extents, self._scalars):
            for text, n in ((scalar.text, 1), (f"(2 * {scalar.text})", 2)):
                if scalar.given > 1 and extent.given % (n * scalar.given) == 0:
                    multiple = equal(bits.modulo(extent.term, scalar.term * n), 0)
                    yield Rank.MULTIPLE_OF_SCALAR, [extent.that(f"% {text} == 0", multiple)]
        for grid in self._grids:
            if grid.given == 1:
                yield Rank.ONE_BLOCK, [grid.that("== 1", equal(grid.term, 1))]
        for quantity in (*self._counts, self._totals[-1], *self._axes):
            usual = 24 if quantity is self._totals[-1] else 30  # a thread may take many elements
            for rank, least in ((Rank.NO_WRAPPING, usual), (Rank.NO_WRAPPING_PRODUCT, 15)):
                exponents = range(30, max(least, (quantity.given - 1).bit_length()) - 1, -1)
                yield rank, _strongest(partial(_up_to_power, quantity), exponents)
        # A kernel that races only on long inputs has a bug, which a limit would hide.
        shared = [n for array in arrays_in(self._program, Space.SHARED) for n in array.shape]
        limits = sorted({*shared, *self._constants, self._program.width - 1}, reverse=True)
        for quantity in () if self._is_race else (*self._counts, *self._grids):
            bounds: Sequence[int] = [n for n in limits if n >= quantity.given]
            if self._fixed_room:
                bounds = range(self._fixed_room, max(quantity.given, 0) - 1, -1)
            yield Rank.SMALL, _strongest(quantity.at_most, bounds)

    def _room_in(self, target: _Quantity) -> Iterator[tuple[Rank, Iterable[Statement]]]:
        room = target.given
        counts = [count for count in self._counts if count is not target]
        others = [*counts, *self._sizes]
        yield (
            Rank.CONSTANT_ROOM,
            _strongest(lambda n: target.at_least(_number(n)), range(1, room + 1)),
        )
        yield Rank.SAME_ROOM, target.covers(other for other in others if other.given == room)
        yield Rank.MORE_ROOM, target.covers(others)
        for other in others:
            if 0 < abs(room - other.given) <= 2:
                yield Rank.MORE_ROOM, target.covers([other.plus(_number(room - other.given))])
            for n in self._constants:
                if -(-other.given // n) == room:
                    yield Rank.EXACT_ROOM, _number(n).times(target).covers([other])
        yield Rank.ROOM_FOR_GRID, target.covers([*self._axes, *self._totals])
        for a, b in combinations_with_replacement([*counts, *self._grids], 2):
            if (is_exact := a.given * b.given == room) or a in self._scalars:
                rank = Rank.ROOM_FOR_FORMULA if a in self._scalars else Rank.OTHER_ORDER
                is_telling = is_exact and 1 not in (a.given, b.given)
                yield Rank.EXACT_ROOM if is_telling else rank, target.covers([a.times(b)])
        for a, b in combinations(counts, 2):
            if (is_exact := a.given + b.given == room) or b in self._scalars:
                rank = Rank.EXACT_ROOM if is_exact else Rank.ROOM_FOR_FORMULA
                yield rank, target.covers([a.plus(b)])
        exact = (formula for formula in self._formulas(counts, room) if formula.given == room)
        yield Rank.EXACT_ROOM, target.covers(exact)
        for quantity in (*self._totals, *counts):
            margins = range(1, room - quantity.given + 1)
            yield Rank.ROOM_FOR_MULTIPLE, _strongest(partial(_plus, target, quantity), margins)
        for quantity in (*self._grids, *others):
            multiples = range(2, room // quantity.given + 1 if quantity.given > 0 else 0)
            yield Rank.ROOM_FOR_MULTIPLE, _strongest(partial(_times, target, quantity), multiples)

    def _formulas(self, counts: Sequence[_Quantity], room: int) -> Iterator[_Quantity]:
        """Sizes that are worth a try only if the call has just that much room."""
        for a, b in permutations(counts, 2):
            if a.given + b.given - 1 == room:
                yield a.plus(b).plus(_number(-1))
            if a.given - b.given == room:
                yield _Quantity(
                    f"{a.text} - {b.text}", a.term - b.term, room, a.implied & b.implied
                )
        factors = [*self._scalars, *self._grids]
        volumes = [a.times(b).times(c) for a, b, c in combinations(factors, 3) if c.given > 1]
        yield from volumes
        for a, b in () if any(v.given == room for v in volumes) else combinations(self._scalars, 2):
            if 0 < a.given * b.given < room:
                yield _number(room // (a.given * b.given)).times(a).times(b)


def _up_to_power(quantity: _Quantity, exponent: int) -> Statement:
    return quantity.at_most(2**exponent, f"2**{exponent}")


def _times(target: _Quantity, quantity: _Quantity, n: int) -> Statement:
    return target.at_least(_number(n).times(quantity))


def _plus(target: _Quantity, quantity: _Quantity, n: int) -> Statement:
    return target.at_least(quantity.plus(_number(n)))
