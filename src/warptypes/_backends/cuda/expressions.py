"""The C++ spelling of constants, ids, pure operations and collectives."""

from __future__ import annotations

import re

import numpy as np

from ..._core.scalars import (
    BOOL,
    F16,
    F32,
    F64,
    I32,
    I64,
    U32,
    U64,
    DType,
    limits,
    name_of,
    unsigned,
)
from ..._ir.nodes import Const, Op
from ..._ir.operations import COMBINERS, OPS

_SUFFIXES = {I32: "", U32: "u", I64: "ll", U64: "ull"}
_MATH = {"abs": "fabs", "power": "pow"} | {
    name: name for name in ("sqrt", "exp", "log", "sin", "cos", "tanh", "floor", "ceil", "fma")
}
_FLOAT_OPERATORS = ("add", "subtract", "multiply", "divide")
_LOGIC = {"and": "&&", "or": "||", "xor": "!="}


def ctype(dtype: DType) -> str:
    return "bool" if dtype == BOOL else name_of(dtype)


def literal(constant: Const) -> str:
    value, dtype = constant.value, constant.dtype
    if dtype == BOOL:
        return "true" if value else "false"
    if dtype.kind == "f":
        if dtype == F16 or not np.isfinite(value):
            bits = literal(Const(value.view(unsigned(dtype))))
            return f"wt::view<{ctype(dtype)}>({bits}) /* {value!s} */"
        return f"{value!s}f" if dtype == F32 else repr(value.item())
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
    axis = "xyz"[op.attrs.get("axis", 0)]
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


def _cast(x: str, source: DType, target: DType) -> str:
    if source == target:
        return x
    if source == F16:
        return _cast(f"wt::widen({x})", F32, target)
    if target == F16:
        return f"wt::narrow({x if source == F64 else _cast(x, source, F32)})"
    if target == BOOL:
        return f"{grouped(x)} != 0"
    saturates = source.kind == "f" and target.kind != "f"
    return f"wt::saturate<{ctype(target)}>({x})" if saturates else f"{ctype(target)}({x})"


def pure(op: Op, args: list[str]) -> str:
    name, dtype, result = op.name, op.args[0].dtype, op.results[0].dtype
    if name == "copy":
        return args[0]
    if name == "where":
        return "{} ? {} : {}".format(*map(grouped, args))
    if name == "astype":
        return _cast(args[0], dtype, result)
    if name == "view":
        return f"wt::view<{ctype(result)}>({args[0]})"
    if dtype == F16:  # f32 has over twice the bits, so rounding twice is harmless; fma needs f64
        wide = F64 if name == "fma" else F32
        text = _plain(name, wide, [_cast(arg, F16, wide) for arg in args])
        return f"wt::narrow({text})" if result == F16 else text
    if name in ("floor_divide", "remainder") and dtype.kind != "f":
        divisor = op.args[1].value.item() if isinstance(op.args[1], Const) else 0
        if divisor > 0 and divisor.bit_count() == 1:  # rounding down makes these exact at any sign
            bits = f"& {divisor - 1}" if name == "remainder" else f">> {divisor.bit_length() - 1}"
            return f"{ctype(dtype)}({grouped(args[0])} {bits})"
    return _plain(name, dtype, args)


def _plain(name: str, dtype: DType, args: list[str]) -> str:
    row, parts = OPS[name], [grouped(arg) for arg in args]
    if name == "isnan":
        return f"{parts[0]} != {parts[0]}"
    if row.gives is BOOL or (dtype.kind == "f" and name in _FLOAT_OPERATORS):
        return f" {row.symbol} ".join(parts)
    if name in _LOGIC or name == "invert":
        if dtype == BOOL:
            return f"!{parts[0]}" if name == "invert" else f" {_LOGIC[name]} ".join(parts)
        text = f"~{parts[0]}" if name == "invert" else f" {row.symbol} ".join(parts)
        return text if dtype.itemsize >= 4 else f"{ctype(dtype)}({text})"
    if dtype.kind == "f":
        if name == "negative":
            return f"-{parts[0]}"
        if name == "rsqrt":
            return f"1 / {_plain('sqrt', dtype, args)}"
        if name in _MATH:
            return f"::{_MATH[name]}{'f' if dtype == F32 else ''}({', '.join(args)})"
    return f"wt::{'magnitude' if name == 'abs' else name}({', '.join(args)})"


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
