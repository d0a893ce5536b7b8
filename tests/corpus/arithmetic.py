"""A kernel with every exactly rounded operation, and its awkward inputs."""

import numpy as np
from support.samples import ALL_DTYPES, edges, sample

import warptypes as wt
from warptypes._core.scalars import is_float, is_fp8, is_integer


def exact_operations(a, b):
    bits = 8 * a.dtype.itemsize
    results = [a == b, a != b, a < b, a <= b, a > b, a >= b, wt.where(a < b, b, a)]
    results += [wt.isnan(a), wt.isinf(a), wt.isfinite(a)]
    results += [a.astype(dtype) for dtype in ALL_DTYPES]
    results += [a == value for value in edges(a.dtype)]  # every awkward literal
    if is_fp8(a.dtype):
        return results
    results += [wt.minimum(a, b), wt.maximum(a, b)]
    if a.dtype != wt.bool_:
        results += [a + b, a - b, a * b, -a, abs(a), a**3, a // 4, a % 4, a // 7, a % 7]
    if not is_float(a.dtype):
        results += [a & b, a | b, a ^ b, ~a]
    if is_integer(a.dtype):
        divisor, count = wt.where(b == 0, 3, b), b.astype(wt.u8) % bits
        results += [a // divisor, a % divisor, wt.ceil_div(a, divisor), a << count, a >> count]
        results += [wt.popcount(a), wt.first_set(a), wt.last_set(a)]
    if is_float(a.dtype):
        results += [a / b, a // b, a % b, wt.sqrt(a), wt.rsqrt(a), wt.floor(a), wt.ceil(a)]
        results += [wt.fma(a, b, a), wt.fma(a, b, -(a * b))]
        results += [wt.trunc(a), wt.rint(a), wt.copysign(wt.where(wt.isnan(a), 1, a), b)]
    return results


exact = wt.device(exact_operations)


@wt.kernel
def everything(warp, a, b, integers, floats):
    i = warp.grid.thread
    for n, value in enumerate(exact(a[i], b[i])):
        if is_float(value.dtype):
            floats[n, i] = value.astype(wt.f64)
        else:
            integers[n, i] = value.astype(wt.i64)


def pairs(dtype):
    """Every pair of awkward values, and random ones, in whole warps."""
    a, b = (grid.ravel() for grid in np.meshgrid(edges(dtype), edges(dtype)))
    more = sample(dtype, (2, 2048 - len(a)))
    return np.concatenate([a, more[0]]), np.concatenate([b, more[1]])


def arguments(dtype):
    return *pairs(dtype), np.zeros((110, 2048), np.int64), np.zeros((110, 2048))
