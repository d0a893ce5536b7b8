"""What a right access satisfies, as operations that any back end can run."""

from __future__ import annotations

import math
from functools import partial, reduce

from .._core.errors import Code
from .._core.scalars import I32, I64, U64
from .._ir.accesses import Access
from .._ir.builder import TRUE, Builder, constant
from .._ir.nodes import Array, Operand, Space


def _all(b: Builder, conditions: list[Operand]) -> Operand:
    return reduce(partial(b, "and"), conditions) if conditions else TRUE


def extent(b: Builder, array: Array, axis: int) -> Operand:
    """As an i64."""
    if array.space is Space.GLOBAL:
        return b("extent", to=I64, array=array, axis=axis)
    return constant(array.shape[axis], I64)


def is_made(b: Builder, access: Access) -> Operand:
    """Whether this thread's index counts."""
    if access.lanes is not None:
        return b("lt", b("lane"), access.lanes)
    return access.guard or TRUE


def in_bounds(b: Builder, access: Access) -> Operand:
    """A negative index converts to a u64 that is past any extent."""
    conditions: list[Operand] = []
    for axis, index in enumerate(access.index):
        limit = extent(b, access.array, axis)
        if axis == access.array.rank - 1 and access.length > 1:
            limit = b("maximum", b("subtract", limit, access.length - 1), 0)
        conditions.append(b("lt", b.cast(index, U64), b.cast(limit, U64)))
    return _all(b, conditions)


def misalignment(b: Builder, access: Access) -> Operand:
    """The bytes by which the address is past a multiple of the access's alignment.

    It is 0 if the last dimension has gaps, as such an array is copied element by element.
    """
    array = access.array

    def stride(axis: int) -> Operand:
        if array.space is Space.GLOBAL:
            return b.cast(b("stride", to=I64, array=array, axis=axis), I32)
        return constant(math.prod(array.shape[axis + 1 :]))

    terms = [b("multiply", b.cast(i, I32), stride(axis)) for axis, i in enumerate(access.index)]
    address = b("multiply", reduce(partial(b, "add"), terms), array.dtype.itemsize)
    if array.space is Space.GLOBAL:
        dense = b("eq", b("stride", to=I64, array=array, axis=array.rank - 1), 1)
        address = b("where", dense, b("add", b("address_bits", array=array), address), 0)
    return b("and", address, access.alignment - 1)


def check_alignment(b: Builder, access: Access, what: str) -> None:
    array, size, past = access.array, access.alignment, misalignment(b, access)
    name, items = array.name.replace("{", "{{").replace("}", "}}"), size // array.dtype.itemsize
    fix = f"start at a multiple of {items} elements"
    if array.rank > 1:
        fix += f", and pad each row of `{array.name}` to a multiple of {items}"
    if array.space is Space.GLOBAL:
        fix += "; for an array that may start anywhere, use `load_vector` and `store_vector`"
    b.note(
        "check",
        b("or", b("eq", past, 0), b("invert", is_made(b, access))),
        *access.index,
        past,
        code=Code.MISALIGNED,
        cause=f"{what} needs an address that is a multiple of {size} bytes, but "
        f"{name}[{', '.join(['{}'] * array.rank)}] is {{}} bytes past one",
        fix=fix,
    )
