"""Small launches in which a violation may happen. Only a run of the simulator can confirm one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from .._core.geometry import Dims
from .._core.scalars import is_integer
from .._ir.nodes import Array, Var
from .execution import Execution
from .queries import Query, Session
from .reasoning import Reasoner
from .terms import (
    BUILDERS,
    Term,
    all_equal,
    all_of,
    combination,
    constant,
    equal,
    implies,
    maximum,
    operands,
    subterms,
    within,
)
from .thread import Obligation
from .unknowns import Depth

_EFFORT = 200_000
_APPROXIMATED = ("product", "bit_and", "wrap")
_REFINEMENTS = 6
# The most blocks and elements of each try. The simulator runs the last in about a second.
_SIZES = (2, 300), (8, 2**12), (2**7, 2**17), (2**11, 2**21)
_MOST_THREADS, _MOST_ELEMENTS = 2**21, 2**22
_MOST_ITERATIONS = 2**12
_SHRINK_STEPS = 12


@dataclass(frozen=True)
class Candidate:
    grid: Dims
    shapes: Mapping[Array, tuple[int, ...]]
    scalars: Mapping[Var, int]  # a float is its bits. Those that do not matter are left out
    cells: Mapping[Array, Mapping[tuple[int, ...], int]]  # the elements that matter

    def can_run(self, threads: int) -> bool:
        sizes = (math.prod(filter(None, shape)) for shape in self.shapes.values())
        return (
            math.prod(self.grid) * threads <= _MOST_THREADS
            and max(sizes, default=0) <= _MOST_ELEMENTS
        )


class Search:
    def __init__(
        self, execution: Execution, reasoner: Reasoner, obligation: Obligation, thorough: bool
    ) -> None:
        self._launches = launches = execution.thread.launches
        self._initial, self._thorough = execution.memory.initial, thorough
        self._extents = [extent for shape in launches.shapes.values() for extent in shape]
        self._spared = [
            extent
            for array, shape in launches.shapes.items()
            for extent in shape
            if array.name != obligation.subject
        ]
        depth = Depth.THOROUGH if thorough else Depth.USUAL
        goals, deadline = [obligation.violation(), reasoner.given], reasoner.solver.deadline
        query = Query(reasoner.facts, goals, reasoner.is_proved, deadline, depth, with_hints=True)
        found = dict.fromkeys(subterms([*query.formulas, *query.hints, launches.blocks]))
        self._hints = all_of(query.hints)
        self._scalars = {
            var: n for var, n in launches.scalars.items() if n in found or n.is_constant
        }
        self._numbers = [n for var, n in self._scalars.items() if is_integer(var.dtype)]
        self._cells = [value for value in query.unknowns if value.detail in self._initial]
        self._iterations = [value for value in found if execution.thread.counts_iterations(value)]
        self._approximated = [value for value in found if value.op in _APPROXIMATED]
        self._products = [value for value in found if value.op == "product"]
        magnitudes = (maximum(n, -n) for n in self._numbers)
        self._cost = combination((1, n) for n in (*launches.grid, *self._extents, *magnitudes))
        self._wanted = [*launches.grid, *self._extents, *self._scalars.values(), self._cost]
        self._wanted += [n for v in (*self._cells, *self._approximated) for n in (v, *operands(v))]
        self._open = partial(Session, reasoner.solver, query, self._wanted)

    def candidates(self) -> Iterator[Candidate]:
        """The smallest first. The last of a thorough search may be too large to run."""
        launches, hints, found = self._launches, self._hints, 0
        for blocks, elements in _SIZES if self._thorough else _SIZES[:2]:
            small = [n <= min(elements, _MOST_ITERATIONS) for n in self._iterations]
            if launches.call.any_sizes:
                small += [launches.blocks <= blocks]
                small += [n <= elements for n in self._extents]
            if not self._model(self._open(), small, rounds=0):
                continue
            modest = all_of(within(n, -elements, elements) for n in self._numbers)
            # An array that the fault does not need is better left with room for an index of 0.
            filled = (all_of(n >= 1 for n in some) for some in (self._extents, self._spared, ()))
            for wishes in (*([hints, modest, wish] for wish in dict.fromkeys(filled)), [hints], []):
                if model := self._smallest([*small, *wishes]):
                    found += 1
                    yield self._candidate(model)
                    break
            if found == 2:  # if neither is real, a larger one will not be
                return
        if self._thorough and (model := self._smallest([hints], steps=0)):
            yield self._candidate(model)

    def _smallest(self, wishes: Sequence[Term], steps: int = _SHRINK_STEPS) -> dict[Term, int]:
        session, least = self._open(), self._cost.lo
        best = self._model(session, wishes)
        for _ in range(steps):
            if not best or least >= best[self._cost]:
                break
            middle = (least + best[self._cost]) // 2
            if smaller := self._model(session, [*wishes, self._cost <= middle]):
                best = smaller
            else:
                least = middle + 1
        return best

    def _model(
        self, session: Session, wishes: Sequence[Term], rounds: int = _REFINEMENTS
    ) -> dict[Term, int]:
        """One in which the operations that the solver only approximates have their true values."""
        model: dict[Term, int] = {}
        for _ in range(rounds + 1):
            # With all factors but one kept as they were, the corrections make a product exact.
            kept = [equal(a, model[a]) for v in self._products if model for a in v.args[1:]]
            if not (kept and session.check(_EFFORT, [*wishes, *kept]) == "sat"):
                if session.check(_EFFORT, wishes) != "sat":
                    break
            model = session.values(self._wanted)
            corrections = [c for value in self._approximated for c in _corrections(value, model)]
            if not (corrections and rounds):
                return model
            session.add(corrections)
        return {}

    def _candidate(self, model: Mapping[Term, int]) -> Candidate:
        launches = self._launches
        x, y, z = (model[extent] for extent in launches.grid)
        shapes = {a: tuple(model[n] for n in shape) for a, shape in launches.shapes.items()}
        cells: dict[Array, dict[tuple[int, ...], int]] = {array: {} for array in shapes}
        for cell in self._cells:
            array, index = self._initial[cell.detail], tuple(model[i] for i in operands(cell))
            if all(0 <= i < n for i, n in zip(index, shapes[array], strict=True)):
                cells[array][index] = model[cell]
        scalars = {var: model[value] for var, value in self._scalars.items()}
        return Candidate((x, y, z), shapes, scalars, cells)


def _corrections(value: Term, model: Mapping[Term, int]) -> Iterator[Term]:
    """With all operands but one fixed, most operations are linear in that one."""
    build, numbers = BUILDERS[value.op], [constant(model[arg]) for arg in value.args]
    true = build(value, numbers)
    if not true.is_constant or true.lo == model[value]:
        return
    yield implies(all_equal(value.args, numbers), equal(value, true))
    if value.op == "wrap":
        (inner,), offset = value.args, true - numbers[0]
        yield implies(within(inner + offset, value.lo, value.hi), equal(value, inner + offset))
    elif value.op in ("product", "bit_and"):
        for n, free in enumerate(value.args):
            args = [*numbers[:n], free, *numbers[n + 1 :]]
            yield implies(all_equal(value.args, args), equal(value, build(value, args)))
