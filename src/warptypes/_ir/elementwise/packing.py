"""Operations on two narrow floats in one word. Only the GPU's passes make them."""

from __future__ import annotations

from collections.abc import Mapping

from ..._core.scalars import TABLE
from ..nodes import Op
from ..operand_types import ANY, INTEGERS
from .declaration import BINARY, Elementwise


def declared(others: Mapping[str, Elementwise]) -> dict[str, Elementwise]:
    def packed(op: Op) -> str:
        return others[op.attrs["name"]].packed.replace("$T", TABLE[op.attrs["dtype"]].c_name)

    def to_f16(op: Op) -> str:
        return f"wt::Narrow<{TABLE[op.attrs['dtype']].c_name}>::to_f16($0)"

    return {
        "pack": Elementwise(ANY, None, {ANY: "wt::pack($0, $1)"}, BINARY),
        "low_half": Elementwise(INTEGERS, None, "wt::low_half<$T>($0)"),
        "high_half": Elementwise(INTEGERS, None, "wt::high_half<$T>($0)"),
        # Two values of the fp8 type `dtype`, as two f16.
        "to_f16": Elementwise(INTEGERS, None, to_f16),
        # The operation `name`, which gives two values of `dtype` as one word.
        "packed": Elementwise(ANY, None, {ANY: packed}, None),
    }
