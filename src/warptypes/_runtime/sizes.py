"""An array may hold 2**31 elements or more, unless the kernel reads its size as an i32."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .._core.errors import LaunchError, Note
from .._core.geometry import MAX_COUNT
from .._core.scalars import I32
from .._ir.nodes import Op, Program, ops_in
from .._passes.prune import essentials, matters_in_simulator
from .arrays import ArrayArg
from .executable import Arg


def check_sizes(analysed: Program, args: Sequence[Arg]) -> None:
    large = {
        param: arg
        for param, arg in zip(analysed.params, args, strict=True)
        if isinstance(arg, ArrayArg) and math.prod(filter(None, arg.view.shape)) > MAX_COUNT
    }
    if not large:
        return
    used = essentials(analysed.body, matters_in_simulator)  # `.shape` makes an extent for each axis
    for op in ops_in(analysed.body):
        is_read = op.name == "extent" and op.results[0].dtype == I32 and op in used
        if (is_read or op.name == "must_fit") and op.array in large:
            _check(op, large[op.array])


def _check(op: Op, array: ArrayArg) -> None:
    name, shape, axis = array.name, array.view.shape, op.attrs.get("axis")
    if op.name == "must_fit":
        value, what, fix = math.prod(shape[axis:]), f"the `.size` of a row of `{name}`", ".size64"
    elif axis is None:
        value, what, fix = math.prod(shape), f"`{name}.size`", f"{name}.size64"
    else:
        value, what, fix = shape[axis], f"`{name}.shape[{axis}]`", f"{name}.shape64[{axis}]"
    if value > MAX_COUNT:
        error = LaunchError(
            f"the kernel reads {what}, which is {value}, and no i32 counts 2**31 elements",
            f"read `{fix}`, and compute the indices in i64; or launch on slices of `{name}`",
        )
        error._notes = (Note("read here", op.span),)
        raise error
