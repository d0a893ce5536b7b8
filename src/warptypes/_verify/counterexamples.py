"""Runs the prover's counterexamples on the simulator, which has the last word on them."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._backends.sim.chunk import Mask, Values
from .._backends.sim.faults import Found
from .._backends.sim.observer import Observer
from .._backends.sim.report import Fault
from .._core.errors import KernelFault, LaunchError
from .._ir.elementwise.conversions import convert
from .._ir.nodes import Array, Statement, Var, ops_in
from .._ir.operations import OPS
from .._prove.counterexamples import Candidate
from .._prove.execution import COVERED
from .._prove.launches import Call
from .._prove.operations import from_bits
from .._prove.solver import Deadline
from .._runtime.arrays import ArrayArg, adopt
from .._runtime.executable import Arg
from .._runtime.launch import Launch
from .._runtime.parameters import Binding
from .copies import copied

_BUDGET = 200_000  # the simulator's steps, which take a second or two
_SEEDS = (1, 2)  # of further schedules, for kernels with atomics


@dataclass(frozen=True)
class Counterexample:
    """A launch that the simulator has found a fault in. The binding's arrays are never written."""

    launch: Launch[...]
    binding: Binding
    faults: list[Fault]
    cells: dict[str, Any]  # the elements that the solver chose, by their names

    def replay(self) -> None:
        def raise_if_covered(found: Found) -> None:
            if found.error.code in COVERED:
                raise found.error

        self.launch._simulate(copied(self.binding), on_fault=raise_if_covered)


class _Clock(Observer):
    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline

    def statement(self, statement: Statement, mask: Mask, operands: list[Values]) -> None:
        self._deadline.left()


class Confirmation:
    def __init__(self, launch: Launch[...], given: Binding, call: Call, deadline: Deadline) -> None:
        self._launch = launch._with(traps=False, checked=False, schedule=None)
        self._given, self._call, self._deadline = given, call, deadline
        ops = list(ops_in(call.program.body))
        self._assumptions = {op.span for op in ops if op.attrs.get("assumed")}
        self._seeds = (None, *_SEEDS) if any(OPS[op.name].atomic for op in ops) else (None,)
        self.found: Counterexample | None = None

    def __call__(self, candidate: Candidate) -> bool:
        """The elements that the solver left free get one filling after another."""
        launch = self._launch
        launch = Launch(launch._kernel, candidate.grid, launch._block, launch._grid_rank)
        cells = {
            f"{array.name}[{', '.join(map(str, index)) or '()'}]": from_bits(bits, array.dtype)
            for array, chosen in candidate.cells.items()
            for index, bits in chosen.items()
        }
        return any(
            self._run(launch, args, cells if filling != "any" else {})
            for filling in ("zeros", "counting", "given", "ones", "any")
            if (args := [*self._arguments(candidate, filling)])
        )

    def of_given_call(self) -> bool:
        """With its own contents, and then with others."""
        call, arrays = self._call, self._given.arrays
        pairs = zip(call.program.params, call.values, strict=True)
        shapes = {param: shape for param, shape in pairs if isinstance(param, Array)}
        like_given = Candidate(call.grid, shapes, {}, {array: {} for array in shapes})
        if not like_given.can_run(call.program.threads):
            return False
        return (all(a.data is not None for a in arrays) and self._with_given_data()) or self(
            like_given
        )

    def may_be_zeroed(self, array: Array) -> bool:
        """False if the given call is seen to hold something else in it."""
        given = self._given.args[self._call.program.params.index(array)]
        assert isinstance(given, ArrayArg)
        return not (isinstance(given.data, np.ndarray) and given.data.any())

    def _with_given_data(self) -> bool:
        args = [
            arg._replace(output=False) if isinstance(arg, ArrayArg) else arg
            for arg in copied(self._given).args
        ]
        for param, arg in zip(self._call.program.params, args, strict=True):
            if param in self._call.zeroed and isinstance(arg, ArrayArg):
                arg.data[...] = 0
        return self._run(self._launch, args, {})

    def _arguments(self, candidate: Candidate, filling: str) -> Iterator[Arg]:
        random = np.random.default_rng(0)
        for param, given in zip(self._call.program.params, self._given.args, strict=True):
            if isinstance(param, Var):
                chosen = candidate.scalars.get(param)
                yield given if chosen is None else from_bits(chosen, param.dtype)
                continue
            assert isinstance(given, ArrayArg)
            data = self._filled(param, given, candidate.shapes[param], filling, random)
            for index, bits in candidate.cells[param].items() if filling != "any" else ():
                data[index] = from_bits(bits, param.dtype)
            yield adopt(data, param.name)

    def _filled(
        self,
        array: Array,
        given: ArrayArg,
        shape: tuple[int, ...],
        filling: str,
        random: np.random.Generator,
    ) -> Any:
        size = math.prod(shape)
        if filling == "zeros" or array in self._call.zeroed:
            return np.zeros(shape, array.dtype)
        if filling == "given" and isinstance(given.data, np.ndarray) and given.data.size:
            return np.resize(given.data.flat[:size].astype(array.dtype), shape)
        numbers = np.ones(size, np.int64) if filling == "ones" else np.arange(size)
        if filling == "any":
            numbers = random.integers(-8, 64, size)
        return convert(numbers, array.dtype).reshape(shape)

    def _run(self, launch: Launch[...], args: list[Arg], cells: dict[str, Any]) -> bool:
        binding = replace(self._given, args=args, device=None)
        for seed in self._seeds:
            attempt, faults = launch._with(schedule=seed), _Faults()
            # A LaunchError is a requirement that the prover could not read, such as one on floats.
            with suppress(LaunchError, KernelFault), redirect_stdout(io.StringIO()):
                clock = _Clock(self._deadline)
                attempt._simulate(
                    copied(binding), budget=_BUDGET, on_fault=faults.note, observer=clock
                )
            found = sorted(faults.by_line.values(), key=lambda fault: fault.code not in COVERED)
            if not self._assumptions.isdisjoint(faults.spans):
                return False
            if found and found[0].code in COVERED:
                self.found = Counterexample(attempt, binding, found, cells)
                return True
        return False


class _Faults:
    def __init__(self) -> None:
        self.by_line: dict[tuple[str, str, int], Fault] = {}
        self.spans: set[object] = set()

    def note(self, found: Found) -> None:
        error = found.error
        self.spans.add(error._span)
        key = error.code, error.filename, error.lineno
        first = self.by_line.get(key, Fault(error, 0))
        self.by_line[key] = Fault(first.error, first.count + found.count)
