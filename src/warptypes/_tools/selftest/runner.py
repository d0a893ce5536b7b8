"""Runs the cases on each back end, or against a recording, and lays the outcome out as a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from ..._core.errors import WarpError
from ..._core.lanes import WIDTHS
from ..._core.scalars import unsigned
from ..._ir.targets import has_tensor_cores
from ..._runtime import driver
from . import collectives, narrow_floats, routines
from .case import ROUNDING, Case, Values, difference
from .recording import Entry, Recording

GRIDS = {"exact": 0, "oversized": 3}  # surplus blocks


def all_cases() -> list[Case]:
    return [*routines.cases(), *collectives.cases(), *narrow_floats.cases()]


@dataclass
class Table:
    cells: dict[str, dict[tuple[str, str], bool]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    checks: int = 0

    def note(self, id: str, column: tuple[str, str], problem: str) -> None:
        """A column is named in two lines. A cell is for all the cases of its row."""
        row = self.cells.setdefault(id.partition("/")[0], {})
        row[column] = row.get(column, True) and not problem
        self.checks += 1
        if problem:
            self.failures.append(f"{id} ({', '.join(column)}): {problem}")

    def __str__(self) -> str:
        columns = list(dict.fromkeys(column for row in self.cells.values() for column in row))
        words = {True: "ok", False: "FAILED", None: "-"}
        rows = [["", *(column[line] for column in columns)] for line in range(2)]
        rows += [[name, *(words[row.get(c)] for c in columns)] for name, row in self.cells.items()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        summary = f"{self.checks - len(self.failures)} of {self.checks} checks passed."
        return "\n".join([*lines, "", *self.failures, summary])


def device_name() -> str:
    from cupy.cuda import runtime

    name = runtime.getDeviceProperties(runtime.getDevice())["name"].decode()
    return f"{name}, driver {runtime.driverGetVersion()}"


def _gpu_has_tensor_cores() -> bool:
    from cupy.cuda import runtime

    return has_tensor_cores(driver.gpu(runtime.getDevice()).arch)


def _to_gpu(x: Values) -> Any:
    import cupy

    bits: Any = cupy.asarray(x.view(unsigned(x.dtype)))  # CuPy makes no fp8 arrays
    return bits.view(x.dtype)


def _outcome(
    case: Case, inputs: Sequence[Values], width: int, surplus: int, on_gpu: bool = False
) -> Values | str:
    """The result on the host, or why there is none."""
    try:
        if not on_gpu:
            return np.asarray(case.run(inputs, width, surplus))
        there = list(map(_to_gpu, inputs))
        return np.asarray(case.run(there, width, surplus).get())
    except WarpError as error:
        return str(error)


def _problem(got: Values | str, want: Values, source: str, tolerance: float = 0) -> str:
    return got if isinstance(got, str) else difference(got, want, source, tolerance)


def run(cases: Sequence[Case], with_gpu: bool) -> tuple[Table, list[Entry]]:
    """The entries are what the GPU gave, right or wrong. It must match the simulator's bits."""
    table, entries = Table(), []
    for case, width in product(cases, WIDTHS):
        if case.needs_tensor_cores and width != 32:
            continue
        want, tolerance = case.expected(width), ROUNDING * case.is_float_sum
        for grid, surplus in GRIDS.items():
            simulated = _outcome(case, case.inputs, width, surplus)
            problem = _problem(simulated, want, "NumPy", tolerance)
            table.note(case.id, (f"sim {width}", grid), problem)
            if with_gpu and (not case.needs_tensor_cores or _gpu_has_tensor_cores()):
                got = _outcome(case, case.inputs, width, surplus, on_gpu=True)
                problem = _problem(got, want, "NumPy", tolerance)
                if not problem and not isinstance(simulated, str):
                    problem = _problem(got, simulated, "the simulator")
                table.note(case.id, (f"GPU {width}", grid), problem)
                if not surplus and not isinstance(got, str):
                    entries.append(Entry(case.id, width, case.inputs, got))
    return table, entries


def replay(cases: Sequence[Case], recording: Recording) -> Table:
    """Run the simulator on the recorded inputs, and hold it to the recorded bits."""
    table, known = Table(), {case.id: case for case in cases}
    for id, width, inputs, output in recording.entries:
        if id in known and len(inputs) == len(known[id].inputs):
            problem = _problem(_outcome(known[id], inputs, width, 0), output, "the recording")
        else:
            problem = "this version has no such check; upgrade warptypes"
        table.note(id, (f"sim {width}", "replayed"), problem)
    return table
