"""The arrays that a kernel makes for itself: shared memory, local arrays and tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._core.errors import Code, user_facing
from .._core.scalars import DType, canonical
from .._ir.nodes import Array, Const, Space
from .apply import constant_of
from .buffer import Buffer, PerLaneBuffer
from .context import compile_error, in_kernel
from .operands import Typed, describe, dtype_from

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .signatures import T

    NestedNumbers: TypeAlias = "Sequence[float | np.generic | NestedNumbers] | NDArray[Any]"

# For a block's shared arrays together, and for a thread's local arrays together.
MAX_BYTES = {Space.SHARED: 226 * 1024, Space.LOCAL: 64 * 1024}
MAX_TABLE_ELEMENTS = 2**16
_MAX_TABLE_RANK = 8


def _allocate(space: Space, dtype: Any, shape: Any) -> Array:
    what = f"{space.value} memory"
    context = in_kernel(what)
    extents = shape if isinstance(shape, tuple | list) else (shape,)
    if isinstance(dtype, int | tuple):
        raise compile_error(
            Code.TYPE,
            f"`{space.value}` takes the dtype first",
            f"write `{space.value}(f32, shape)`",
        )
    for extent in extents:
        if not isinstance(extent, int | np.integer):
            raise compile_error(
                Code.TYPE,
                f"the shape of {what} must be known when compiling, but has {describe(extent)}",
                "use constants, such as `warp.block.threads` or a parameter annotated `int`",
            )
        if extent < 1:
            raise compile_error(
                Code.RANGE, f"{what} cannot have an extent of {extent}", "make it at least 1"
            )
    array = Array(space.value, dtype_from(dtype), len(extents), space, tuple(map(int, extents)))
    context.allocated[space] += array.nbytes
    if context.allocated[space] > MAX_BYTES[space]:
        raise compile_error(
            Code.RANGE,
            f"this makes {context.allocated[space]} bytes of {what}; "
            f"the most is {MAX_BYTES[space]}",
            "make it smaller, or allocate it once outside helpers and unrolled loops",
        )
    return array


def shared(dtype: Any, shape: Any) -> Buffer[Any]:
    return Buffer._of(_allocate(Space.SHARED, dtype, shape))


def local(dtype: Any, shape: Any) -> PerLaneBuffer[Any]:
    return PerLaneBuffer._of(_allocate(Space.LOCAL, dtype, shape))


def _shape_of(values: Any) -> tuple[int, ...]:
    """As the first item at each depth has it."""
    shape: tuple[int, ...] = ()
    while isinstance(values, list | tuple | range | bytes) and len(shape) <= _MAX_TABLE_RANK:
        shape, values = (*shape, len(values)), values[0] if len(values) else None
    return (*shape, *values.shape) if isinstance(values, np.ndarray) else shape


def _elements(values: Any, shape: tuple[int, ...], dtype: DType) -> list[np.generic]:
    if isinstance(values, Typed) and isinstance(values._payload, Const):
        values = values._payload.value
    if shape and _shape_of(values) == shape:
        return [element for item in values for element in _elements(item, shape[1:], dtype)]
    if shape or _shape_of(values):
        raise compile_error(
            Code.TYPE, "the rows of this table differ in length", "pad the short ones"
        )
    if isinstance(values, np.generic):
        if canonical(values.dtype) == dtype:
            return [values]
        values = values.item()
    if not isinstance(values, int | float):
        raise compile_error(
            Code.TYPE,
            f"a table holds numbers that are known when compiling, not {describe(values)}",
            "keep run-time values in `warp.local`, or pass an array to the kernel",
        )
    return [constant_of(values, dtype).value]


@user_facing
def table(values: NestedNumbers, dtype: type[T] | np.dtype[T]) -> Buffer[T]:
    """A read-only Buffer of constants, which takes run-time indices.

    `values` is a list, a list of lists or a NumPy array. It is copied. A table can be made inside
    a kernel or outside one.
    """
    if canonical(values) is not None:
        raise compile_error(
            Code.TYPE, "`table` takes the values first", "write `table(values, f32)`"
        )
    element_type, shape = dtype_from(dtype), _shape_of(values)
    if not shape:
        raise compile_error(
            Code.TYPE,
            f"a table is made from a list, a tuple or a NumPy array, not {describe(values)}",
            "wrap the values in `list(...)`",
        )
    if len(shape) > _MAX_TABLE_RANK or not 1 <= np.prod(shape, dtype=float) <= MAX_TABLE_ELEMENTS:
        raise compile_error(
            Code.RANGE,
            f"a table has 1 to {MAX_TABLE_ELEMENTS:,} elements in up to {_MAX_TABLE_RANK} "
            f"dimensions, but this one's shape is {shape}",
            "pass it to the kernel as an array",
        )
    data = np.array(_elements(values, shape, element_type), element_type).reshape(shape)
    data.flags.writeable = False
    return Buffer._of(Array("table", element_type, len(shape), Space.CONSTANT, shape, data))
