"""Tensor cores and their companions: `mma`, `load_matrix` and asynchronous copies."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.errors import Code
from .._core.scalars import BOOL, F32, name_of
from .._core.scopes import WARP
from .._ir.nodes import Space
from .._ir.operations import OPS
from .._ir.targets import has_tensor_cores
from .apply import Payload, apply, check_dtype, constant_of
from .context import compile_error, in_kernel
from .indexing import Indexed, viewed
from .operands import Typed, common_dtype, describe, payloads
from .values import PerLane, SingleLane, single_lane_misused

MMA_SHAPE = (16, 8, 16)
COPY_BYTES = (4, 8, 16)
MAX_PENDING = 63


def _check_target(what: str) -> None:
    program = in_kernel(what).program
    if not has_tensor_cores(program.arch):
        cause = f"an NVIDIA GPU of sm_80 or later, not {program.arch}"
        fix = "on this target, multiply with `wt.fma` and load with `load_vector`"
    elif program.width != 32:
        cause, fix = f"warps of 32 lanes, not {program.width}", "run this kernel at width 32"
    elif program.threads % 32:
        cause = f"whole warps, but a block has {program.threads} threads"
        fix = "launch a multiple of 32 threads a block"
    else:
        return
    raise compile_error(Code.UNSUPPORTED, f"{what} needs {cause}", fix)


def _fragment(values: Any, name: str, length: int, matrix: str) -> list[Any]:
    if not isinstance(values, tuple | list) or len(values) != length:
        found = f"{len(values)}" if isinstance(values, tuple | list) else describe(values)
        raise compile_error(
            Code.TYPE,
            f"`{name}` of `warp.mma` is {length} values a lane, not {found}",
            f"give a tuple or list: this lane's {length} elements of the {matrix} matrix",
        )
    if any(isinstance(value, SingleLane) for value in values):
        raise single_lane_misused("given to `warp.mma`, which reads every lane")
    return list(values)


def mma(a: Any, b: Any, c: Any, shape: Any) -> tuple[PerLane[Any], ...]:
    what = "`warp.mma`"
    _check_target(what)
    if (
        not isinstance(shape, tuple | list)
        or any(isinstance(n, Typed) for n in shape)
        or tuple(shape) != MMA_SHAPE
    ):
        raise compile_error(
            Code.UNSUPPORTED,
            f"{what} has only the shape {MMA_SHAPE}, not {shape!r}",
            "build a larger product from several of these",
        )
    factors = [*_fragment(a, "a", 8, "16 by 16"), *_fragment(b, "b", 4, "16 by 8")]
    addends = payloads(_fragment(c, "c", 4, "16 by 8"), f"`c` of {what}", F32)
    dtype = common_dtype(factors, f"`a` and `b` of {what}")
    if dtype not in OPS["mma"].takes.dtypes:
        raise compile_error(
            Code.TYPE,
            f"`a` and `b` of {what} are both f16 or both bf16, not {name_of(dtype)}",
            "convert each value by `.astype(f16)` or `.astype(bf16)`",
        )
    args = [*payloads(factors, what), *addends]
    return tuple(map(PerLane._of, apply("mma", args, (F32,) * 4, scope=WARP, what=what)))


def _buffer_in(space: Space, buffer: Any, role: str, fix: str) -> Indexed[Any]:
    kinds = {
        Space.GLOBAL: "an array argument",
        Space.SHARED: "shared memory",
        Space.LOCAL: "a local array",
        Space.CONSTANT: "a table",
    }
    if not isinstance(buffer, Indexed):
        raise compile_error(Code.TYPE, f"{role} is a Buffer, not {describe(buffer)}", fix)
    if buffer._array.space is not space:
        raise compile_error(
            Code.TYPE,
            f"{role} is {kinds[space]}, but `{buffer._name}` is {kinds[buffer._array.space]}",
            fix,
        )
    if not buffer._rank:
        raise compile_error(
            Code.TYPE,
            f"{role} needs a dimension, but `{buffer._name}` has none",
            "give the whole row",
        )
    return buffer


def load_matrix(shared: Any, index: Any, n: Any, transpose: Any) -> tuple[PerLane[Any], ...]:
    what = "`warp.load_matrix`"
    _check_target(what)
    buffer = _buffer_in(
        Space.SHARED, shared, f"the source of {what}", "copy the tile to `warp.block.shared` first"
    )
    check_dtype("load_matrix", buffer._dtype, what)
    if not isinstance(n, int | np.integer) or n not in (1, 2, 4):
        raise compile_error(
            Code.RANGE,
            f"{what} loads 1, 2 or 4 matrices, known when compiling",
            "give 4 for the `a` of `warp.mma`, and 2 for its `b`",
        )
    if not isinstance(transpose, bool | np.bool_):
        raise compile_error(
            Code.TYPE,
            f"`transpose` is known when compiling, so it cannot be {describe(transpose)}",
            "give True or False",
        )
    array = buffer._array
    loaded = apply(
        "load_matrix",
        buffer._index(index),
        (array.dtype,) * (2 * int(n)),
        array=array,
        transpose=bool(transpose),
        scope=WARP,
        what=what,
    )
    return tuple(PerLane._of(viewed(payload, buffer._dtype)) for payload in loaded)


def copy_async(
    shared: Indexed[Any], index: Any, source: Any, source_index: Any, n: Any, where: Payload | None
) -> None:
    fix = "write `shared.copy_async(i, argument, j, n)`, or use `store_vector`"
    _buffer_in(Space.SHARED, shared, "the destination of `copy_async`", fix)._check_writable()
    origin = _buffer_in(Space.GLOBAL, source, "the source of `copy_async`", fix)
    dtype = shared._dtype
    if origin._dtype != dtype or (origin._array.dtype == BOOL) != (dtype == BOOL):
        raise compile_error(
            Code.TYPE,
            f"`copy_async` moves bits, but `{origin._name}` holds {name_of(origin._array.dtype)} "
            f"and `{shared._name}` holds {name_of(dtype)}",
            "give the shared array the source's dtype, and convert what you load from it",
        )
    counts = [size // dtype.itemsize for size in COPY_BYTES if size >= dtype.itemsize]
    if not isinstance(n, int | np.integer) or n not in counts:
        raise compile_error(
            Code.RANGE,
            "`copy_async` moves 4, 8 or 16 bytes, known when compiling",
            f"give {' or '.join(map(str, counts))} elements of {name_of(dtype)}",
        )
    guard = constant_of(True, BOOL) if where is None else where
    args = [*shared._index(index), *origin._index(source_index), guard]
    apply("copy_async", args, (), array=shared._array, source=origin._array, count=int(n))


def commit_copies() -> None:
    in_kernel("`warp.commit_copies`")
    apply("commit_copies", (), ())


def wait_copies(pending: Any) -> None:
    in_kernel("`warp.wait_copies`")
    if not isinstance(pending, int | np.integer) or not 0 <= pending <= MAX_PENDING:
        raise compile_error(
            Code.RANGE,
            f"`pending` is a number of batches from 0 to {MAX_PENDING}, known when compiling",
            "give 0 to wait for every copy, or 1 to leave the newest batch under way",
        )
    apply("wait_copies", (), (), pending=int(pending))
