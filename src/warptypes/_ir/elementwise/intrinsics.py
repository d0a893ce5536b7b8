"""The operation that a user declares by `wt.intrinsic`."""

from __future__ import annotations

import json
from functools import partial

import numpy as np

from ..._core.errors import Code, CompileError
from ..._core.scalars import (
    F32,
    F64,
    TABLE,
    DType,
    canonical,
    is_float,
    is_narrow_float,
    name_of,
)
from ..nodes import Op
from ..operand_types import ANY
from .conversions import convert
from .declaration import Elementwise, PerOp, Values


def _simulate(op: Op, *operands: Values) -> Values:
    """The user's function gets flat copies, so it cannot change a register or see its layout."""
    function, dtype = op.attrs["simulate"], op.results[0].dtype
    operands = np.broadcast_arrays(*operands)
    shape, size = operands[0].shape, operands[0].size

    def error(cause: str, fix: str) -> CompileError:
        return CompileError(Code.TYPE, f"this intrinsic's `simulate` {cause}", fix, op.span)

    try:
        result = np.asarray(function(*[x.flatten() for x in operands]))
    except Exception as raised:
        raise error(
            f"raised {type(raised).__name__}: {raised}",
            "give it a NumPy function that takes one array for each operand, with any values",
        ) from raised
    if result.shape != (size,):
        raise error(
            f"gave shape {result.shape} for arrays of shape {(size,)}",
            "return one array, with an element for each element of the operands",
        )
    given = canonical(result.dtype)
    if given is None or is_float(given) != is_float(dtype):
        raise error(
            f"gave {name_of(result.dtype)}, but the result is declared as {name_of(dtype)}",
            f"convert the result by `.astype({name_of(dtype)})`, or reinterpret it by `.view`",
        )
    return convert(result.astype(given), dtype).reshape(shape)


def _register(dtype: DType) -> tuple[str, str]:
    """The asm constraint and the C++ type of the register that holds a value."""
    if dtype in (F32, F64):
        return "f" if dtype == F32 else "d", TABLE[dtype].c_name
    bits = max(TABLE[dtype].bits, 16)  # PTX has no 8-bit operands
    return {16: "h", 32: "r", 64: "l"}[bits], f"u{bits}"


def _asm(op: Op) -> str:
    """A lambda that is called at once, as `asm` is a statement."""
    parameters, inputs = [], []
    for n, arg in enumerate(op.args):
        constraint, register = _register(arg.dtype)
        parameters.append(f"{TABLE[arg.dtype].c_name} a{n}")
        inputs.append(f'"{constraint}"({register}(a{n}{".bits" * is_narrow_float(arg.dtype)}))')
    dtype = op.results[0].dtype
    constraint, register = _register(dtype)
    result = "r" if is_float(dtype) else "$T(r)"
    if is_narrow_float(dtype):
        result = f"$T{{{TABLE[TABLE[dtype].storage].c_name}(r)}}"
    # The braces keep the template's own registers apart from those of its other calls, and `&`
    # keeps the result apart from the operands, which the template may read after it sets `%0`.
    template = json.dumps(f"{{ {op.attrs['ptx']}\n}}").replace("$", "$$").replace("??", "?\\?")
    statement = f'asm({template} : "=&{constraint}"(r) : {", ".join(inputs)});'
    operands = ", ".join(f"${n}" for n in range(len(op.args)))
    return (
        f"[]({', '.join(parameters)}) {{ {register} r; {statement} return {result}; }}({operands})"
    )


# With the attributes `ptx` and `simulate`.
DECLARED = {
    "intrinsic": Elementwise(ANY, PerOp(lambda op: partial(_simulate, op)), {ANY: _asm}, None)
}
