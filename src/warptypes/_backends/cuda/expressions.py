"""The C++ spelling of constants, ids, pure operations and collectives."""

from __future__ import annotations

import math
import re

from ..._core.formatting import show_number
from ..._core.scalars import (
    BOOL,
    F32,
    I32,
    I64,
    TABLE,
    U32,
    U64,
    DType,
    is_float,
    is_narrow_float,
    limits,
    unsigned,
)
from ..._ir.elementwise import ELEMENTWISE
from ..._ir.nodes import Const, Op
from ..._ir.operations import COMBINERS

_SUFFIXES = {I32: "", U32: "u", I64: "ll", U64: "ull"}
# An operand that is a whole argument of a call needs no brackets.
_PLACEHOLDER = re.compile(r"(?:(?<=\()|(?<=, ))\$(?P<argument>\d+)(?=[,)])|\$(\d+|[Tf$])")


def ctype(dtype: DType) -> str:
    return TABLE[dtype].c_name


def literal(constant: Const) -> str:
    value, dtype = constant.value, constant.dtype
    if dtype == BOOL:
        return "true" if value else "false"
    if is_narrow_float(dtype):
        return f"{ctype(dtype)}{{{value.view(unsigned(dtype)):#x}}} /* {show_number(value)} */"
    if is_float(dtype):
        if not math.isfinite(value.item()):
            bits = literal(Const(value.view(unsigned(dtype))))
            return f"wt::view<{ctype(dtype)}>({bits}) /* {show_number(value)} */"
        return show_number(value) + "f" * (dtype == F32)
    number = value.item()
    if dtype not in _SUFFIXES:
        return f"{ctype(dtype)}({number})"
    if number < 0 and number == limits(dtype)[0]:  # its magnitude is no literal of this type
        return f"({number + 1}{_SUFFIXES[dtype]} - 1)"
    return f"{number}{_SUFFIXES[dtype]}"


def grouped(text: str) -> str:
    """In brackets, unless it is a name, a number or one call."""
    outline, count = text, 1
    while count:
        outline, count = re.subn(r"\([^()]*\)|\[[^][]*\]", "", outline)
    return text if re.fullmatch(r"[\w.:]*(<[\w:, ]+>)?", outline) else f"({text})"


def identity(op: Op, threads: int, flat_grid: bool) -> str:
    block, blocks = "blockIdx.x", "gridDim.x"
    if not flat_grid:
        block = "(blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x"
        blocks = "gridDim.x * gridDim.y * gridDim.z"
    axis = "xyz"[op.attrs.get("axis") or 0]
    return {
        "lane": "wt::lane()",
        "warp": "wt::warp()",
        "thread": "i32(threadIdx.x)",
        "grid_thread": f"i32({grouped(block)} * {threads} + threadIdx.x)",
        "block": f"i32({block})",
        "blocks": f"i32({blocks})",
        "block_along": f"i32(blockIdx.{axis})",
        "blocks_along": f"i32(gridDim.{axis})",
    }[op.name]


def pure(op: Op, args: list[str]) -> str:
    """Fill in the declared spelling. Narrow floats that have none were widened by a pass."""
    declared = ELEMENTWISE[op.name]
    dtype, result = declared.dtype_of(op), op.results[0].dtype
    spelling = declared.spelling(dtype)
    if op.attrs.get("fast") and declared.fast and dtype == F32:
        spelling = declared.fast.cpp
    assert spelling, f"{op.name} was not widened"
    template = spelling if isinstance(spelling, str) else spelling(op)
    words = {"T": ctype(result), "f": "f" * (dtype == F32), "$": "$"}

    def fill(match: re.Match[str]) -> str:
        if match["argument"]:
            return args[int(match["argument"])]
        return words[match[2]] if match[2] in words else grouped(args[int(match[2])])

    return args[0] if template == "$0" else _PLACEHOLDER.sub(fill, template)


def collective(op: Op, args: list[str], width: int) -> str:
    if "block" in op.attrs:
        return "__syncthreads()"
    if op.name == "from_warp":
        return f"wt::from_warp({', '.join(args)})"
    size = op.attrs["size"]
    if op.name == "sync":  # a Group's is the whole warp's, which is in lockstep there
        args = []
    if size < width and not op.attrs.get("whole"):
        args = [*args, f"wt::tile_mask<{size}>()"]
    if op.name in COMBINERS:
        return f"wt::reduce<wt::{op.name.upper()}, {size}>({', '.join(args)})"
    return f"wt::{op.name}<{size}>({', '.join(args)})"
