"""The Hypothesis strategies give what they promise, and nothing outside it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

import warptypes as wt
from warptypes import f32, i32
from warptypes._core.scalars import DTYPES
from warptypes.testing import arrays, sizes


def examples(strategy):
    seen = []
    settings(max_examples=250)(given(strategy)(lambda value: seen.append(value)))()
    return seen


def test_sizes_reach_the_edges():
    seen = examples(sizes())
    assert 0 in seen and max(seen) > 1024
    for rest in (31, 0, 1):
        assert sum(n > 16 and n % 32 == rest for n in seen) >= 5


def test_arrays_hold_what_breaks_kernels():
    seen = examples(arrays(f32, 200))
    assert any(np.isnan(x).any() for x in seen)
    assert any((x[:32] == -np.inf).all() or (x[-32:] == -np.inf).all() for x in seen)
    assert any((x == np.finfo(f32).max).any() for x in seen)
    assert any(1 < len(np.unique(x)) < x.size // 10 for x in seen)
    assert any(x.strides[0] < 0 for x in seen) and any(x.strides[0] > 4 for x in seen)
    assert any(x.flags.c_contiguous and x.ctypes.data % 16 for x in seen)
    assert any((x == -(2**31)).any() for x in examples(arrays(i32, 40)))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@settings(max_examples=5)
@given(data=st.data())
def test_shapes_and_bounds(dtype, data):
    x = data.draw(arrays(dtype, shape=(sizes(1, 40), 3)))
    assert (x.dtype, x.shape[1], x.flags.writeable) == (dtype, 3, True) and 1 <= len(x) <= 40
    bounded = data.draw(arrays(dtype, sizes(max_size=99), min_value=0.1, max_value=9.7))
    assert ((0.1 <= bounded.astype(float)) & (bounded.astype(float) <= 9.7)).all()
    tame = data.draw(arrays(dtype, 50, allow_nan=False, allow_infinity=False, strided=False))
    assert np.isfinite(tame).all() and tame.flags.c_contiguous


@pytest.mark.parametrize(
    "make",
    [
        lambda: sizes(5, 4),
        lambda: arrays(np.complex64),
        lambda: arrays(wt.u8, max_value=-1),
        lambda: arrays(i32, min_value=0.2, max_value=0.8),
    ],
)
def test_impossible_requests(make):
    with pytest.raises(InvalidArgument):
        make()
