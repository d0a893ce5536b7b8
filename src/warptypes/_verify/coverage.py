"""Finds an array of which a launch uses everything but one end: the mark of a guard off by one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._backends.sim.chunk import Mask, Values
from .._backends.sim.costs import Reporter
from .._backends.sim.report import Report
from .._backends.sim.storage import Storage
from .._core.errors import Span
from .._ir.nodes import Array, Op, Program, Space, ops_in
from .._ir.operations import OPS

_LARGEST = 2**26  # elements; each takes a byte
_SHORTEST = 8  # a shorter axis is often a record, with fields that a kernel has no use for


class CoverageReporter(Reporter):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        # Which bins an atomic reaches is up to the data.
        self._atomic = {op.array for op in ops_in(program.body) if OPS[op.name].atomic}
        self._used: dict[Array, tuple[Span, Values]] = {}

    def access(self, op: Op, storage: Storage, mask: Mask, elements: Values, run: int) -> None:
        super().access(op, storage, mask, elements, run)
        array = op.array
        if array.space is Space.GLOBAL and array not in self._atomic and storage.size <= _LARGEST:
            if array not in self._used:
                self._used[array] = op.span, np.zeros(storage.shape, bool)
            used, first = self._used[array][1].reshape(-1), mask.pick(elements)
            for offset in range(run):
                used[first + offset] = True

    def report(self) -> Report:
        for text in self._unused_ends():
            self.warning(text)
        return super().report()

    def _unused_ends(self) -> Iterator[str]:
        for array, (span, used) in self._used.items():
            for axis, extent in enumerate(used.shape):
                for end in (extent - 1, 0) if extent >= _SHORTEST else ():
                    if used.take(end, axis).any() or not np.delete(used, end, axis).all():
                        continue
                    index = ", ".join(str(end) if n == axis else ":" for n in range(used.ndim))
                    yield (
                        f"{span.filename}:{span.lineno}: warning: the launch uses all of "
                        f"{array.name} but {array.name}[{index}]\n{span.show()}\n"
                        "  if that is not meant, a guard or a loop's bound is off by one"
                    )
