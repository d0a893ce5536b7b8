"""Inputs for the routines, and their check against NumPy."""

import numpy as np

from support.host import assert_same_bits
from warptypes import routines
from warptypes._core.scalars import BOOL, compute_type, is_fp8, is_integer

TILE = 8192  # elements of four bytes or fewer


def values(dtype, n, seed=0):
    """Integers over their whole range; floats whose sums are exact in any order."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if is_integer(dtype):
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, n, dtype, endpoint=True)
    if dtype == BOOL:
        return (random.random(n) < 0.4) & (np.arange(n) > n // 2)
    return random.integers(-4, 5, n).astype(dtype)


def check_all(x, width=None):
    """Routines that between them use every kernel that takes x's dtype."""
    native = np.array(x, x.dtype.newbyteorder("="))
    wide = compute_type(native.dtype)
    if is_fp8(native.dtype):
        assert_same_bits(routines.reduce(x, "max", width=width), native.max())
    else:
        total, sums = native.sum(dtype=wide), native.cumsum(dtype=wide)
        assert_same_bits(routines.reduce(x, width=width), total.astype(native.dtype))
        assert_same_bits(routines.scan(x, width=width), sums.astype(native.dtype))
    assert_same_bits(routines.compare(x, ">", 0, width=width), native > 0)
    assert_same_bits(routines.select(x, ">", 0, width=width), native[native > 0])
