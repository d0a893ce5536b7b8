"""Small launches in which a violation may happen. Only a run of the simulator can confirm one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .._core.geometry import Dims
from .._core.scalars import is_integer
from .._ir.nodes import Array, Var
from .execution import Execution
from .queries import Query, Session
from .reasoning import Reasoner
from .terms import Term, all_of, combination, maximum, operands, subterms, within

_EFFORT = 1_500_000
# The most blocks and elements of each try. The simulator runs the last in about a second.
_SIZES = (2, 300), (8, 2**12), (2**7, 2**17), (2**11, 2**21)
_MOST_THREADS = 2**21
_MOST_ITERATIONS = 2**12
_SHRINK_STEPS = 12


@dataclass(frozen=True)
class Candidate:
    grid: Dims
    shapes: Mapping[Array, tuple[int, ...]]
    scalars: Mapping[Var, int]  # a float is its bits. Those that do not matter are left out
    cells: Mapping[Array, Mapping[tuple[int, ...], int]]  # the elements that matter
    can_run: bool


class Search:
    def __init__(self, execution: Execution, reasoner: Reasoner, violation: Term) -> None:
        self._launches = launches = execution.thread.launches
        self._initial = execution.memory.initial
        self._extents = [extent for shape in launches.shapes.values() for extent in shape]
        self._sizes = [launches.size(array) for array in launches.shapes]
        query = Query(
            reasoner.facts,
            [violation, reasoner.given],
            reasoner.is_proved,
            reasoner.solver.deadline,
            thorough=True,
            with_hints=True,
        )
        found = dict.fromkeys(subterms([*query.formulas, *query.hints]))
        self._scalars = {
            var: value
            for var, value in launches.scalars.items()
            if value in found or value.is_constant
        }
        self._cells = [value for value in query.unknowns if value.detail in self._initial]
        self._iterations = [
            value
            for value in found
            if value.op == "variable" and value.detail.name.startswith("iteration")
        ] + [value for value in query.unknowns if value.detail.name == "last"]
        self._hints = all_of(query.hints)
        self._wanted = [*launches.grid, *self._extents, *self._scalars.values()]
        self._wanted += [part for cell in self._cells for part in (cell, *operands(cell))]
        numbers = [v for var, v in self._scalars.items() if is_integer(var.dtype)]
        self._numbers = numbers
        self._cost = combination(
            (1, part)
            for part in (*launches.grid, *self._extents, *(maximum(v, -v) for v in numbers))
        )
        self._reasoner, self._query = reasoner, query

    def _session(self) -> Session:
        others = [*self._wanted, *self._sizes, self._cost]
        return Session(self._reasoner.solver, self._query, exact=True, others=others)

    def candidates(self) -> Iterator[Candidate]:
        """The smallest first. The last may be too large to run."""
        launches, hints = self._launches, self._hints
        threads = launches.call.program.threads
        for blocks, elements in _SIZES:
            small = [launches.blocks <= min(blocks, _MOST_THREADS // threads)]
            small += [n <= elements for n in (*self._extents, *self._sizes)]
            small += [n <= _MOST_ITERATIONS for n in self._iterations]
            modest = all_of(within(n, -elements, elements) for n in self._numbers)
            if not launches.call.any_sizes:
                small = small[-len(self._iterations) :] if self._iterations else []
            filled = all_of(n >= 1 for n in self._extents)
            # Arrays that the fault does not need are better left large enough to cause no other.
            for wishes in ([hints, modest, filled], [hints, modest], [hints], []):
                if model := self._smallest([all_of(small), *wishes]):
                    yield self._candidate(model)
                    break
        if model := self._smallest([hints], steps=0) or self._smallest([], steps=0):
            yield self._candidate(model)

    def _smallest(self, wishes: Sequence[Term], steps: int = _SHRINK_STEPS) -> dict[Term, int]:
        session = self._session()
        if session.check(_EFFORT, wishes).status != "sat":
            return {}
        best, least = session.values([*self._wanted, self._cost]), self._cost.lo
        for _ in range(steps):
            if least >= best[self._cost]:
                break
            middle = (least + best[self._cost]) // 2
            if session.check(_EFFORT // 4, [*wishes, self._cost <= middle]).status == "sat":
                best = session.values([*self._wanted, self._cost])
            else:
                least = middle + 1
        return best

    def _candidate(self, model: Mapping[Term, int]) -> Candidate:
        launches = self._launches
        x, y, z = (model[extent] for extent in launches.grid)
        shapes = {a: tuple(model[n] for n in shape) for a, shape in launches.shapes.items()}
        cells: dict[Array, dict[tuple[int, ...], int]] = {array: {} for array in shapes}
        for cell in self._cells:
            array, index = self._initial[cell.detail], tuple(model[i] for i in operands(cell))
            if all(0 <= i < n for i, n in zip(index, shapes[array], strict=True)):
                cells[array][index] = model[cell]
        can_run = x * y * z * launches.call.program.threads <= _MOST_THREADS and all(
            max(math.prod(shape), *shape, 0) <= 2 * _SIZES[-1][1] for shape in shapes.values()
        )
        scalars = {var: model[value] for var, value in self._scalars.items()}
        return Candidate((x, y, z), shapes, scalars, cells, can_run)
