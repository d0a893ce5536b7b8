"""The C++ for arrays and scalars: their parameters, shared memory, and addresses."""

from __future__ import annotations

import math

from ..._core.scalars import BOOL, U8
from ..._ir.nodes import Array, Program, Var, ops_in, shared_arrays
from ..._ir.operations import OPS
from .arguments import Layout, Part, Slot
from .expressions import ctype, grouped
from .names import Names

STATIC_SHARED_BYTES = 48 * 1024
COLLECTIVE_SHARED_BYTES = 256  # `warp_slots` in the prelude


def element_type(array: Array) -> str:
    return ctype(U8 if array.dtype == BOOL else array.dtype)


class Parameters:
    """Only what the code uses becomes a parameter, as each one costs time at every launch."""

    def __init__(self, program: Program, layouts: dict[Array, Layout], names: Names) -> None:
        self._params, self._layouts, self._names = program.params, layouts, names
        self._shared = shared_arrays(program)
        self._own_names = {p: names.fresh(p.name) for p in (*program.params, *self._shared)}
        self._changing = {
            op.array for op in ops_in(program.body) if OPS[op.name].writes or OPS[op.name].atomic
        }
        self._declared: dict[Slot, tuple[str, str]] = {}

    def layout(self, array: Array) -> Layout:
        return self._layouts.get(array, Layout())

    def _use(
        self, param: Array | Var, part: Part, kind: str, axis: int = 0, suffix: str = ""
    ) -> str:
        slot = Slot(self._params.index(param), part, axis)
        if slot not in self._declared:
            name = self._own_names[param]
            self._declared[slot] = kind, self._names.fresh(f"{name}_{suffix}") if suffix else name
        return self._declared[slot][1]

    def scalar(self, param: Var) -> str:
        return self._use(param, "value", ctype(param.dtype))

    def pointer(self, array: Array) -> str:
        if array.shared_shape is not None:
            return self._own_names[array]
        kind = element_type(array)
        # Other threads change a written array, so it must not be `__restrict__`.
        return self._use(
            array,
            "pointer",
            f"{kind}*" if array in self._changing else f"const {kind}* __restrict__",
        )

    def extent(self, array: Array, axis: int | None) -> str:
        if axis is None:
            return " * ".join(self.extent(array, k) for k in range(array.rank)) or "1"
        return self._use(
            array, "extent", "i32", axis, "size" if array.rank == 1 else f"shape{axis}"
        )

    def offset(self, array: Array, index: list[str]) -> str:
        layout = self.layout(array)
        terms: list[str] = []
        for axis, i in enumerate(index):
            if axis == array.rank - 1 and layout.dense:
                terms.append(grouped(i) if terms else i)
                continue
            if array.shared_shape is not None:
                stride = str(math.prod(array.shared_shape[axis + 1 :]))
            elif layout.needs_64bit_offsets:
                stride = self._use(array, "64-bit stride", "i64", axis, f"stride{axis}")
            else:
                stride = self._use(array, "stride", "i32", axis, f"stride{axis}")
            terms.append(f"{grouped(i)} * {stride}")
        return " + ".join(terms) or "0"

    def signature(self) -> tuple[list[Slot], list[str]]:
        slots = sorted(self._declared, key=lambda slot: (slot.param, slot.part != "pointer", slot))
        return slots, [" ".join(self._declared[slot]) for slot in slots]

    def shared_memory(self) -> tuple[list[str], int]:
        """The declarations, and the bytes that the launch must ask for."""
        static, dynamic, total = [], [], 0
        for array in self._shared:
            kind, name = element_type(array), self._own_names[array]
            static.append(
                f"alignas(16) __shared__ {kind} {name}[{math.prod(array.shared_shape or ())}];"
            )
            dynamic.append(f"{kind}* const {name} = ({kind}*)(wt::shared_pool() + {total});")
            total += -(-array.nbytes // 16) * 16
        return (
            (static, 0)
            if total + COLLECTIVE_SHARED_BYTES <= STATIC_SHARED_BYTES
            else (dynamic, total)
        )
