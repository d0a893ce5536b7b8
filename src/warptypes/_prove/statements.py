"""Statements that are true of the given call, and could be pasted into the kernel."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

from .._core.errors import Code
from .._core.scalars import is_integer
from .._ir.nodes import Const, Space, arrays_in, ops_in
from . import bits
from .execution import Execution
from .terms import Term, equal
from .thread import Obligation

_MOST_CONSTANTS = 8
_MOST_OF_A_RANK = 40


@dataclass(frozen=True)
class Statement:
    text: str
    formula: Term = field(compare=False)
    rank: int = field(compare=False)  # the lower, the more likely that it is what was meant
    weaker: Sequence[Statement] = field(default=(), compare=False)  # the weakest first


class _Family(Sequence[Statement]):
    """One statement for each of a range of numbers, made when asked for."""

    def __init__(self, numbers: Sequence[int], make: Callable[[int], Statement]) -> None:
        self._numbers, self._make = numbers, make

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, n):  # type: ignore[no-untyped-def]
        return self._make(self._numbers[n])


class _Quantity(NamedTuple):
    text: str
    term: Term
    given: int

    def times(self, n: int) -> _Quantity:
        return _Quantity(f"{n} * {self.text}", self.term * n, self.given * n)


def statements_about(execution: Execution, obligation: Obligation) -> list[Statement]:
    """In the order of their ranks."""
    ranks: dict[int, dict[Term, Statement]] = {}
    for statement in _Writer(execution, obligation).statements():
        if not statement.formula.is_constant:
            ranks.setdefault(statement.rank, {}).setdefault(statement.formula, statement)
    return [s for rank in sorted(ranks) for s in [*ranks[rank].values()][:_MOST_OF_A_RANK]]


def _at_most(rank: int, small: _Quantity, large: _Quantity, slack: int = 0) -> Iterator[Statement]:
    if small.given + slack <= large.given:
        more = f" + {slack}" if slack > 1 else ""
        text = f"{large.text} {'>' if slack == 1 else '>='} {small.text}{more}"
        yield Statement(text, small.term + slack <= large.term, rank)


def _at_least(quantity: _Quantity, n: int) -> Statement:
    return Statement(f"{quantity.text} >= {n}", quantity.term >= n, 0)


def _below_power(quantity: _Quantity, exponent: int) -> Statement:
    return Statement(f"{quantity.text} <= 2**{exponent}", quantity.term <= 2**exponent, 0)


class _Writer:
    def __init__(self, execution: Execution, obligation: Obligation) -> None:
        launches = execution.thread.launches
        call, program = launches.call, launches.call.program
        self._program, self._is_race = program, obligation.code == Code.RACE
        self._extents: list[_Quantity] = []
        self._targets: list[_Quantity] = []  # the extents of the array that may be overrun
        self._scalars: list[_Quantity] = []
        self._sizes: list[_Quantity] = []
        for param, value in zip(program.params, call.values, strict=True):
            if param in launches.scalars:
                if is_integer(param.dtype):
                    self._scalars.append(_Quantity(param.name, launches.scalars[param], int(value)))
                continue
            extents = [
                _Quantity(f"{param.name}.{'size' if len(value) == 1 else f'shape[{axis}]'}", *pair)
                for axis, pair in enumerate(zip(launches.shapes[param], value, strict=True))
            ]
            self._extents += extents
            if len(value) > 1:
                self._sizes.append(
                    _Quantity(f"{param.name}.size", launches.size(param), math.prod(value))
                )
            if param.name == obligation.subject and not self._is_race:
                self._targets += extents
        grid, count = f"{call.warp_name}.grid", math.prod(call.grid)
        self._blocks = _Quantity(f"{grid}.blocks", launches.blocks, count)
        self._threads = self._blocks.times(program.threads)._replace(text=f"{grid}.threads")
        warps = self._blocks.times(-(-program.threads // program.width))
        self._warps = warps._replace(text=f"{grid}.warps")
        self._axes = [
            _Quantity(f"{grid}.blocks_xyz[{axis}]", launches.grid[axis], call.grid[axis])
            for axis in range(call.grid_rank * (call.grid_rank > 1))
        ]

    def _constants(self) -> list[int]:
        """The numbers that the kernel steps, multiplies or divides by."""
        program = self._program
        found = [
            int(arg.value)
            for op in ops_in(program.body)
            if op.name in ("multiply", "floor_divide", "ceil_div", "remainder", "iterate")
            for arg in op.args
            if isinstance(arg, Const) and is_integer(arg.dtype)
        ]
        found += [program.threads, program.width]
        return sorted(n for n in [*dict.fromkeys(found)][-_MOST_CONSTANTS:] if 1 < n <= 2**20)

    def statements(self) -> Iterator[Statement]:
        counts = [*self._extents, *self._scalars]
        grids = [self._blocks, *self._axes]
        constants = self._constants()
        for scalar in self._scalars:
            for least in (0, 1):
                if scalar.given >= least:
                    yield Statement(f"{scalar.text} >= {least}", scalar.term >= least, least)
        for target in self._targets:
            yield from self._room_in(target, counts, grids, constants)
        for small, large in ((a, b) for a in counts for b in counts if a is not b):
            if small.given == large.given or large in self._scalars or small in self._scalars:
                yield from _at_most(7, small, large)
        for extent in self._extents:
            if extent.given:
                yield Statement(f"{extent.text} >= 1", extent.term >= 1, 7)
            for n in constants:
                if extent.given % n == 0 and not self._is_race:
                    multiple = equal(bits.remainder(extent.term, n), 0)
                    yield Statement(f"{extent.text} % {n} == 0", multiple, 9)
        for grid in grids:
            if grid.given == 1:
                yield Statement(f"{grid.text} == 1", equal(grid.term, 1), 10)
        yield from self._no_wrapping(counts)
        for scalar in self._scalars:
            if scalar.given > 0 and scalar.given & (scalar.given - 1) == 0:
                power = equal(bits.bit_and(scalar.term, scalar.term - 1), 0)
                yield Statement(f"{scalar.text} & ({scalar.text} - 1) == 0", power, 12)
        # A kernel that races only on long inputs has a bug, which a limit would hide.
        shared = [n for array in arrays_in(self._program, Space.SHARED) for n in array.shape]
        for quantity in self._scalars if self._is_race else [*counts, *grids]:
            limits = sorted({*shared, *constants, self._program.width - 1}, reverse=True)
            family = [
                Statement(f"{quantity.text} <= {n}", quantity.term <= n, 11)
                for n in limits
                if quantity.given <= n
            ]
            if family and not self._is_race:
                yield Statement(family[-1].text, family[-1].formula, 11, family[:-1])

    def _room_in(
        self,
        target: _Quantity,
        counts: Sequence[_Quantity],
        grids: Sequence[_Quantity],
        constants: Sequence[int],
    ) -> Iterator[Statement]:
        others = [count for count in (*counts, *self._sizes) if count is not target]
        weaker = _Family(range(1, target.given), lambda n: _at_least(target, n))
        if target.given:
            yield Statement(
                f"{target.text} >= {target.given}", target.term >= target.given, 2, weaker
            )
        for other in others:
            exact = other.given == target.given
            yield from _at_most(2 if exact else 3, other, target)
            if target.given - other.given in (1, 2):
                yield from _at_most(4, other, target, target.given - other.given)
        for grid in (*grids, self._warps, self._threads):
            yield from _at_most(4, grid, target)
        for quantity in (*grids, *others):
            if quantity.given and target.given // quantity.given > 1:
                weaker = _Family(
                    range(2, target.given // quantity.given),
                    lambda n, q=quantity: next(_at_most(0, q.times(n), target)),  # type: ignore[misc]
                )
                (most,) = _at_most(0, quantity.times(target.given // quantity.given), target)
                yield Statement(most.text, most.formula, 6, weaker)
        for grid in (self._blocks, self._warps, self._threads):
            weaker = _Family(
                range(1, target.given - grid.given),
                lambda n, g=grid: next(_at_most(0, g, target, n)),  # type: ignore[misc]
            )
            for most in _at_most(0, grid, target, max(1, target.given - grid.given)):
                yield Statement(most.text, most.formula, 6, weaker)
        for a, b in combinations_with_replacement(
            [q for q in (*counts, *grids) if q is not target], 2
        ):
            both = _Quantity(f"{a.text} * {b.text}", a.term * b.term, a.given * b.given)
            if 0 < both.given and (both.given == target.given or a in self._scalars):
                yield from _at_most(5, both, target)
        for a, b in combinations([q for q in counts if q is not target], 2):
            if a.given + b.given == target.given or b in self._scalars:
                total = _Quantity(f"{a.text} + {b.text}", a.term + b.term, a.given + b.given)
                yield from _at_most(5, total, target)
        for other in others:
            for n in constants:
                if -(-other.given // n) == target.given:
                    yield from _at_most(5, other, target.times(n))

    def _no_wrapping(self, counts: Sequence[_Quantity]) -> Iterator[Statement]:
        """Limits that no real launch comes near, and that keep an index from wrapping."""
        for quantity in (*counts, self._threads, *self._axes):
            for rank, least in ((8, 30), (13, 15)):
                least = max(least, (quantity.given - 1).bit_length())
                if least <= 30:
                    weaker = [_below_power(quantity, e) for e in range(30, least, -1)]
                    strongest = _below_power(quantity, least)
                    yield Statement(strongest.text, strongest.formula, rank, weaker)
        for quantity in self._targets:
            if quantity.term.hi >= 2**31 > quantity.given:
                yield Statement(f"{quantity.text} < 2**31", quantity.term < 2**31, 5)
