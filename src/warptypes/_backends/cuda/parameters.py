"""The C++ declarations of a kernel's scalars and arrays."""

from __future__ import annotations

import textwrap

from ..._core.scalars import BOOL, I64, U8, unsigned
from ..._ir.nodes import Array, Op, Program, Space, Var, arrays_in, ops_in
from ..._ir.operations import OPS
from .arguments import Part, Slot
from .expressions import ctype
from .names import Names

STATIC_SHARED_BYTES = 48 * 1024
COLLECTIVE_SHARED_BYTES = 256  # `warp_slots` in the prelude


def element_type(array: Array) -> str:
    return ctype(U8 if array.dtype == BOOL else array.dtype)


class Parameters:
    """Only what the code uses becomes a parameter, as each one costs time at every launch."""

    def __init__(self, program: Program, names: Names) -> None:
        self._params, self._names = program.params, names
        self._shared, self._local, self._tables = (
            arrays_in(program, space) for space in (Space.SHARED, Space.LOCAL, Space.CONSTANT)
        )
        named = *program.params, *self._shared, *self._local, *self._tables
        self._own_names = {p: names.fresh(p.name) for p in named}
        self._changing = {
            op.array for op in ops_in(program.body) if OPS[op.name].writes or OPS[op.name].atomic
        }
        self._declared: dict[Slot, tuple[str, str]] = {}

    def _use(self, param: Array | Var, slot: Slot, kind: str, suffix: str = "") -> str:
        if slot not in self._declared:
            name = self._own_names[param]
            self._declared[slot] = kind, self._names.fresh(f"{name}_{suffix}") if suffix else name
        return self._declared[slot][1]

    def scalar(self, param: Var) -> str:
        return self._use(param, Slot(self._params.index(param), "value"), ctype(param.dtype))

    def pointer(self, array: Array) -> str:
        if array.space is not Space.GLOBAL:
            return self._own_names[array]
        kind = element_type(array)
        # Other threads change a written array, so it must not be `__restrict__`.
        kind = f"{kind}*" if array in self._changing else f"const {kind}* __restrict__"
        return self._use(array, Slot(self._params.index(array), "pointer"), kind)

    def describe(self, op: Op) -> str:
        """The value of an `extent`, `stride` or `address_bits`."""
        array, axis, dtype = op.array, op.attrs.get("axis"), op.results[0].dtype
        if op.name == "address_bits":
            return f"i32(u64({self.pointer(array)}) & 15)"
        part: Part = "stride"
        suffix = f"stride{axis}"
        if op.name == "extent":
            is_size = axis is None or array.rank == 1
            part, suffix = ("size", "size") if is_size else ("extent", f"shape{axis}")
        slot = Slot(self._params.index(array), part, axis or 0, dtype == I64)
        return self._use(array, slot, ctype(dtype), suffix)

    def signature(self) -> tuple[list[Slot], list[str]]:
        slots = sorted(self._declared, key=lambda slot: (slot.param, slot.part != "pointer", slot))
        return slots, [" ".join(self._declared[slot]) for slot in slots]

    def shared_memory(self) -> tuple[list[str], int]:
        """The declarations, and the bytes that the launch must ask for."""
        static, dynamic, total = [], [], 0
        for array in self._shared:
            kind, name = element_type(array), self._own_names[array]
            static.append(f"alignas(16) __shared__ {kind} {name}[{array.size}];")
            dynamic.append(f"{kind}* const {name} = ({kind}*)(wt::shared_pool() + {total});")
            total += -(-array.nbytes // 16) * 16
        fits = total + COLLECTIVE_SHARED_BYTES <= STATIC_SHARED_BYTES
        return (static, 0) if fits else (dynamic, total)

    def local_arrays(self) -> list[str]:
        return [f"{element_type(a)} {self._own_names[a]}[{a.size}];" for a in self._local]

    def tables(self) -> list[str]:
        """They are in global memory, as constant memory serves a warp one address at a time."""
        lines = []
        for array in self._tables:
            assert array.values is not None
            # Floats are given by their bits, as NaN and the infinities have no constant spelling.
            kind, name = element_type(array), self._own_names[array]
            bits = array.values.ravel().view(unsigned(array.dtype))
            data = self._names.fresh(f"{name}_bits")
            items = textwrap.wrap(", ".join(map(hex, bits.tolist())), 96)
            lines += [
                f"alignas(16) static const {ctype(bits.dtype)} {data}[{array.size}] = {{",
                *(f"  {line}" for line in items),
                "};",
                f"const {kind}* const {name} = (const {kind}*){data};",
            ]
        return lines
