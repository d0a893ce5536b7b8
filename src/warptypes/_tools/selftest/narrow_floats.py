"""Conversions to the narrow floats, and a product on tensor cores, beside plain NumPy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, f32, i32

from ..._core.scalars import BF16, F8E4M3, F8E5M2, F16, F32, DType, float_info, is_fp8, name_of
from ...routines._place import Place
from .case import Case, Values

_THREADS = 128
_M, _N, _K = 16, 8, 16


@wt.kernel
def convert_pairs(warp: Warp, x: Buffer[f32], out: Buffer[Any]) -> None:
    i = 2 * warp.grid.thread
    if i < x.size:
        out.store_vector(i, [value.astype(out.dtype) for value in x.load_vector(i, 2)])


def _convert(dtype: DType, arrays: Sequence[Any], width: int, surplus: int) -> Any:
    with Place(width) as place:
        x = place.take(arrays[0], "x")
        out = place.empty(x.size, dtype)
        convert_pairs.using(width=width)[x.size // (2 * _THREADS) + surplus, _THREADS](x, out)
    return out


def _converted(x: Values, dtype: DType, width: int) -> Values:
    largest = float(float_info(dtype).max) if is_fp8(dtype) else np.inf
    with np.errstate(all="ignore"):
        return x.clip(-largest, largest).astype(dtype)


@wt.kernel
def multiply(warp: Warp, a: Buffer[Any], b: Buffer[Any], out: Buffer[f32]) -> None:
    """out = a @ b, by way of asynchronous copies and of both kinds of matrix load."""
    if warp.block.index > 0:
        return
    lane = warp.lane
    shared_a, shared_b = warp.block.shared(a.dtype, (_M, _K)), warp.block.shared(b.dtype, (_K, _N))
    half_row: tuple[PerLane[i32], PerLane[i32]] = lane % 16, lane // 16 * 8
    shared_a.copy_async(half_row, a, half_row, 8)
    if lane < _K:
        shared_b.copy_async((lane, 0), b, (lane, 0), 8)
    warp.wait_copies(pending=0)
    warp.sync()
    left = warp.load_matrix(shared_a, half_row, 4)
    right = warp.load_matrix(shared_b, (lane % 16, 0), 2, transpose=True)
    product = warp.mma(left, right, [PerLane(0.0)] * 4)
    for half in range(2):
        out.store_vector((lane // 4 + 8 * half, lane % 4 * 2), product[2 * half : 2 * half + 2])


def _multiply(arrays: Sequence[Any], width: int, surplus: int) -> Any:
    with Place(width) as place:
        a, b = place.take(arrays[0], "a"), place.take(arrays[1], "b")
        out = place.empty((_M, _N), F32)
        multiply.using(width=width)[1 + surplus, width](a, b, out)
    return out


def _product(a: Values, b: Values, width: int) -> Values:
    product: Values = a.astype(F32) @ b.astype(F32)
    return product


def cases() -> Iterator[Case]:
    # Each sign and exponent, with fractions at and just above the ties of every narrow type.
    upper = np.arange(2**12, dtype=np.uint32) << 20
    lower = np.array([0, 1, 1 << 12, 3 << 12, 1 << 15, 3 << 15, 1 << 19, 2**20 - 1], np.uint32)
    x = (upper[:, None] | lower).ravel().view(F32)
    for dtype in F16, BF16, F8E4M3, F8E5M2:
        name = f"convert/{name_of(dtype)}"
        yield Case(name, (x,), partial(_convert, dtype), partial(_converted, x, dtype))

    # Small integers, as the last bits of other products differ between architectures.
    random = np.random.default_rng(0)
    for dtype in F16, BF16:
        a, b = (random.integers(-9, 10, shape).astype(dtype) for shape in ((_M, _K), (_K, _N)))
        name = f"tensor_cores/{name_of(dtype)}"
        yield Case(name, (a, b), _multiply, partial(_product, a, b), needs_tensor_cores=True)
