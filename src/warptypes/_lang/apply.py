"""The one door from the public classes to the IR, or to a run in eager mode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, Unpack

import numpy as np

from .._core.errors import Code
from .._core.scalars import BOOL, F32, DType, default_dtype, fit, is_float, is_fp8, name_of
from .._ir.nodes import Attrs, Const, If, Operand, Var
from .._ir.operations import OPS
from . import eager
from .context import CURRENT_KERNEL, compile_error
from .data import Data

Payload: TypeAlias = Const | Var | Data


def apply(
    name: str,
    args: Sequence[Payload],
    dtypes: tuple[DType, ...],
    /,
    *,
    width: int | None = None,
    everywhere: bool = False,
    **attrs: Unpack[Attrs],
) -> Sequence[Payload]:
    """`width` and `everywhere` are for eager mode: see `eager.run`."""
    context = CURRENT_KERNEL.get()
    if context is None:
        known = [arg for arg in args if not isinstance(arg, Var)]
        if len(known) < len(args):
            raise compile_error(
                Code.UNSUPPORTED,
                "this value belongs to a kernel",
                "store it in a Buffer to get it out",
            )
        return eager.run(name, known, dtypes, attrs, width, everywhere)
    context.operations += 1
    return context.builder.emit(name, tuple([operand(arg) for arg in args]), dtypes, attrs)


def operand(payload: Payload) -> Operand:
    if isinstance(payload, Data):
        raise compile_error(
            Code.UNSUPPORTED,
            "this value holds an array from outside the kernel",
            "pass the array as a Buffer parameter, and load from it",
        )
    return payload


def constant_of(number: Any, dtype: DType | None) -> Const:
    """A Python number takes `dtype`, or else its default; a NumPy scalar keeps its own."""
    if isinstance(number, np.generic):
        return Const(number)
    wanted = default_dtype(number) if dtype is None else dtype
    value = fit(number, wanted)
    if value is None:
        if isinstance(number, float) and not is_float(wanted):
            fix = "convert the other side first, as in `x.astype(f32)`"
            if number.is_integer():
                fix += f". If you mean the integer {int(number)}, divide with `//`, not `/`"
        else:
            fix = (
                "give it a type that holds it, as in `u32(1)`, `f64(1)` or `PerLane(1, i64)`, and "
                "convert what it meets by `.astype`"
            )
        shown = repr(number) if abs(number) < 2**200 or isinstance(number, float) else "this number"
        raise compile_error(Code.TYPE, f"{shown} does not fit {name_of(wanted)}", fix)
    return Const(value)


def check_dtype(name: str, dtype: DType, what: str) -> None:
    takes = OPS[name].takes
    if dtype in takes.dtypes:
        return
    if is_fp8(dtype) and F32 in takes.dtypes:
        raise compile_error(
            Code.TYPE,
            f"{what} cannot compute on {name_of(dtype)}, which is a type for storage",
            f"convert it by `.astype(f32)`, and the result back by `.astype({name_of(dtype)})`",
        )
    if BOOL in takes.dtypes and len(takes.dtypes) == 1:
        fix = "compare it, as in `x != 0`"
    elif dtype == BOOL:
        fix = (
            "bools do no arithmetic: convert by `.astype(i32)`, or use `&`, `|`, `~` and "
            "`warp.count`"
        )
    elif name == "divide":
        fix = "use `//` to round down, or convert both sides by `.astype(f32)`"
    elif name == "power":
        fix = "multiply it out, shift by `1 << n`, or convert by `.astype(f32)`"
    else:
        fix = "convert it by `.astype(...)`, or reinterpret its bits by `.view(...)`"
    raise compile_error(Code.TYPE, f"{what} is for {takes.wording}, not {name_of(dtype)}", fix)


def guarded(
    condition: Payload, compute: Callable[[], Sequence[Payload]], otherwise: Sequence[Payload]
) -> list[Payload]:
    """Run `compute` only in the lanes where the condition holds; the rest get `otherwise`."""
    context = CURRENT_KERNEL.get()
    if context is None:
        assert isinstance(condition, Data)
        with eager.only(condition):
            computed = [p._replace(held=None) if isinstance(p, Data) else p for p in compute()]
        pairs = zip(computed, otherwise, strict=True)
        return [apply("where", (condition, new, old), (old.dtype,))[0] for new, old in pairs]
    b = context.builder
    branch = If(operand(condition), [], [], b.span)
    results = [Var(p.dtype, mutable=True) for p in otherwise]
    for arm, values in ((branch.then, compute), (branch.otherwise, lambda: otherwise)):
        with b.inside(arm):
            for result, value in zip(results, values(), strict=True):
                b.assign(result, operand(value))
    b.body.append(branch)
    b.flatten(branch)
    return list(results)
