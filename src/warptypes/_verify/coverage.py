"""Finds an array of which a launch uses everything but one end: the mark of a guard off by one."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from operator import or_

import numpy as np

from .._backends.sim.chunk import Mask, Values
from .._backends.sim.costs import Reporter
from .._backends.sim.report import Report
from .._backends.sim.storage import Storage
from .._core.errors import Span
from .._ir.nodes import Array, Op, Program, Space, ops_in
from .._ir.operations import OPS

_LARGEST = 2**26  # elements; each takes up to two bytes
_SHORTEST = 8  # a shorter axis is often a record, with fields that a kernel has no use for


class CoverageReporter(Reporter):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        # Which bins an atomic reaches is up to the data.
        self._atomic = {op.array for op in ops_in(program.body) if OPS[op.name].atomic}
        self._used: dict[Array, dict[str, tuple[Span, Values]]] = {}  # by "reads" and "writes"

    def access(self, op: Op, storage: Storage, mask: Mask, elements: Values, run: int) -> None:
        super().access(op, storage, mask, elements, run)
        array, verb = op.array, "writes" if OPS[op.name].writes else "reads"
        if array.space is Space.GLOBAL and array not in self._atomic and storage.size <= _LARGEST:
            uses = self._used.setdefault(array, {})
            if verb not in uses:
                uses[verb] = op.span, np.zeros(storage.shape, bool)
            used, first = uses[verb][1].reshape(-1), mask.pick(elements)
            for offset in range(run):
                used[first + offset] = True

    def report(self) -> Report:
        for array, uses in self._used.items():
            spans, masks = zip(*uses.values(), strict=True)
            found = [("uses", spans[0], end) for end in _unused_ends(reduce(or_, masks), (-1, 0))]
            # A scan in place never writes its first element, and never reads its last.
            if not found and "writes" in uses:
                span, written = uses["writes"]
                found = [("writes", span, end) for end in _unused_ends(written, (-1,))]
            for verb, span, end in found:
                self.warning(
                    f"{span.filename}:{span.lineno}: warning: the launch {verb} all of "
                    f"{array.name} but {array.name}[{end}]\n{span.show()}\n"
                    "  if that is not meant, a guard or a loop's bound is off by one"
                )
        return super().report()


def _unused_ends(used: Values, ends: tuple[int, ...]) -> Iterator[str]:
    """As indices, such as `:, 7`."""
    for axis, extent in enumerate(used.shape):
        for end in ends if extent >= _SHORTEST else ():
            if not used.take(end, axis).any() and np.delete(used, end, axis).all():
                yield ", ".join(str(end % extent) if n == axis else ":" for n in range(used.ndim))
