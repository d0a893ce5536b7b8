"""Seeded inputs that include each type's awkward values."""

import numpy as np

from warptypes._core.scalars import BF16, F8E4M3, F8E5M2, float_info, is_float

# NumPy's own types, and then with those of ml_dtypes.
DTYPES = [np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split()]
NUMBERS = DTYPES[1:]
INTEGERS = [dtype for dtype in DTYPES if dtype.kind in "iu"]
FLOATS = [dtype for dtype in DTYPES if dtype.kind == "f"]
FP8 = [F8E4M3, F8E5M2]
ALL_DTYPES = [*DTYPES, BF16, *FP8]


def edges(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if is_float(dtype):
        info = float_info(dtype)
        near = [0.0, 0.1, 0.5, 1, 1.5, 2.5, 7, 127.9, 255.5, 2**15, np.inf, np.nan]
        far = [x for x in (2.0**31, 2.0**32, 2.0**63, 2.0**64) if x < float(info.max)]
        values = np.array([*near, *far, info.max, info.tiny, info.smallest_subnormal], dtype)
        return np.concatenate([values, -values])
    info = np.iinfo(dtype)
    return np.array(
        [
            n
            for n in (info.min, info.min + 1, -7, -2, -1, 0, 1, 2, 7, info.max - 1, info.max)
            if n >= info.min
        ],
        dtype,
    )


def sample(dtype, shape, seed=0, awkward=0.2):
    rng = np.random.default_rng(seed)
    if is_float(dtype):
        values = (rng.normal(size=shape) * 10.0 ** rng.integers(-2, 3, shape)).astype(dtype)
    else:
        values = rng.integers(0, 2 if dtype.kind == "b" else 2**64, shape, np.uint64).astype(dtype)
    return np.where(rng.random(shape) < awkward, rng.choice(edges(dtype), shape), values)
