"""The steps of a load, a store or an atomic."""

from __future__ import annotations

import re

import numpy as np

from ..._backends.sim.chunk import Values
from ..._backends.sim.storage import Storage
from ..._ir.nodes import Const, Op
from ..._ir.operations import OPS
from .names import Names
from .steps import Step, owned

_SHORT_SUBSCRIPT = re.compile(r"(?=.{,20}$)\w+\[.*\]")


class Access:
    """One warp's part in an access, which is known in full only once it has run."""

    def __init__(self, op: Op, operands: list[Values], active: Values, names: Names) -> None:
        self._op, self._operands, self._active, self._names = op, operands, active, names
        self.outside = active  # until memory says otherwise
        self.unset = np.zeros_like(active)
        self._loaded = [np.zeros(len(active), op.array.dtype)] * len(op.results)

    def reach(self, storage: Storage, inside: Values, elements: Values, run: int) -> None:
        """`elements` count through all of the storage, and mean something in the lanes `inside`."""
        self.outside = self._active & ~inside
        if OPS[self._op.name].reads:
            places = [np.where(inside, elements + k, 0) for k in range(run)]
            self._loaded = [storage.read(place) for place in places]
            if storage.unset is not None:
                self.unset = inside & storage.unset[np.array(places)].any(axis=0)

    def steps(self, at_fault: bool) -> list[Step]:
        """An index gets a row if it cannot be read off the label, or may explain a fault."""
        op, active, row = self._op, self._active, OPS[self._op.name]
        # The rows of a `load_matrix` follow as its results, and those of a copy as its stores.
        if row.reads and not at_fault and ("what" in op.attrs or "asynchronous" in op.attrs):
            return []
        rank, steps, parts = op.array.rank, [], []
        written = op.span.snippet if _SHORT_SUBSCRIPT.fullmatch(op.span.snippet) else ""
        for axis, (index, values) in enumerate(zip(op.args[:rank], self._operands, strict=False)):
            name = str(index.value) if isinstance(index, Const) else self._names.of(index, op.span)
            parts.append(name or "...")
            is_lane = written and np.array_equal(values[active], np.flatnonzero(active))
            if at_fault or not (name or is_lane):
                label = "index" if rank == 1 else f"index {axis}"
                steps.append(Step(op.span, label, values, active))
        element = written or f"{op.array.name}[{', '.join(parts)}]"
        if row.writes:
            given = self._operands[rank:]
            labels = [f"{element} ="] * len(given)
            if row.atomic:
                labels = ["expected", f"{element} {op.name.removeprefix('atomic_')}"][-len(given) :]
            rows = [Step(op.span, *pair, active) for pair in zip(labels, given, strict=True)]
        else:
            unknown = self.outside | self.unset if at_fault else None
            rows = [
                Step(op.span, element, values, active, passing=True, unknown=unknown)
                for values in self._loaded
            ]
        if op.name.endswith("_vector"):
            rows = [r._replace(label=r.label.replace("]", f" + {k}]")) for k, r in enumerate(rows)]
        return [owned(step, op.attrs.get("owner")) for step in steps + rows]
