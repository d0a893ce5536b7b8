"""The C++ statements of the operations that touch memory. Their indices have become offsets."""

from __future__ import annotations

from typing import NamedTuple

from ..._core.scalars import BOOL
from ..._ir.nodes import Op, Space
from ..._ir.operations import ACQUIRING, OPS, RELEASING
from .expressions import ctype
from .names import Names
from .parameters import Parameters, element_type


class Spelling(NamedTuple):
    before: list[str]  # statements
    results: list[str]  # an expression for each result, to be computed at once
    after: tuple[str, ...] = ()


def _call(function: str, *args: str) -> str:
    return f"wt::{function}({', '.join(args)})"


def _halves(op: Op, words: str) -> list[str]:
    kind = element_type(op.array)
    return [
        f"wt::{half}_half<{kind}>({words}.item[{k}])"
        for k in range(len(op.results) // 2)
        for half in ("low", "high")
    ]


def _atomic(op: Op, address: str, values: list[str]) -> Spelling:
    """Only a block's threads can see shared memory, so the block's scope is enough for it."""
    is_shared, order, name = op.array.space is Space.SHARED, op.attrs["order"], op.name
    if "dtype" in op.attrs:
        address = f"({ctype(op.attrs['dtype'])}*){address}"
    if is_shared and name in ("atomic_load", "atomic_store"):
        name = f"shared_{name}"
    if name == "atomic_add" and op.array.dtype.itemsize == 2:
        name = "half_atomic_add"
    if name in ("atomic_min", "atomic_max") and order in RELEASING:
        values = [*values, "/* releases */ true"]
    call, fence = (
        _call(name, address, *values),
        _call("block_fence" if is_shared else "fence") + ";",
    )
    before, after = [fence] * (order in RELEASING), (fence,) * (order in ACQUIRING)
    if op.results:
        return Spelling(before, [call], after)
    return Spelling([*before, f"{call};"], [], after)


def access(op: Op, args: list[str], parameters: Parameters, names: Names) -> Spelling:
    array, (offset, *rest) = op.array, args
    element = f"{parameters.pointer(array)}[{offset}]"
    as_value = " != 0" * (array.dtype == BOOL)
    if OPS[op.name].atomic:
        return _atomic(op, f"&{element}", rest)
    if op.name == "load":
        return Spelling([], [element + as_value])
    if op.name == "store":
        return Spelling([f"{element} = {rest[0]};"], [])
    if op.name == "store_vector":
        aligned, *values = rest
        vector = f"wt::Vector<{element_type(array)}, {len(values)}>{{{{{', '.join(values)}}}}}"
        return Spelling([_call("store_vector", f"&{element}", aligned, vector) + ";"], [])
    if op.name == "copy_async":
        source = f"&{parameters.pointer(op.attrs['source'])}[{rest[0]}]"
        size = op.attrs["count"] * array.dtype.itemsize
        return Spelling([_call(f"copy_async<{size}>", f"&{element}", source, rest[1]) + ";"], [])
    count, name = len(op.results), names.fresh(f"{array.name}_vector")
    if op.name == "load_matrix":
        function = f"load_matrix<{count // 2}, {str(op.attrs['transpose']).lower()}>"
        results = _halves(op, name)
    else:
        function = f"{op.name}<{count}>"
        results = [f"{name}.item[{k}]{as_value}" for k in range(count)]
    return Spelling([f"const auto {name} = {_call(function, f'&{element}', *rest)};"], results)


def mma(op: Op, args: list[str], names: Names) -> Spelling:
    name = names.fresh("product")
    words = [_call("pack", *args[k : k + 2]) for k in range(0, 12, 2)]
    call = _call(f"mma<{ctype(op.args[0].dtype)}>", *words, *args[12:])
    return Spelling([f"const auto {name} = {call};"], [f"{name}.item[{k}]" for k in range(4)])
