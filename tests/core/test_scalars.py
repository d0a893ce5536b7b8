"""The scalar table."""

import re
from pathlib import Path

import numpy as np
import pytest

import warptypes as wt
from warptypes._core import scalars
from warptypes._core.scalars import BY_NAME, DTYPES, canonical, is_float, is_integer


def test_each_type_is_exported_and_in_its_unions():
    for name, dtype in BY_NAME.items():
        assert np.dtype(getattr(wt, name)) == dtype and issubclass(dtype.type, wt.Scalar)
        assert issubclass(dtype.type, wt.Integer) == is_integer(dtype)
        assert issubclass(dtype.type, wt.Float) == (is_float(dtype) and not scalars.is_fp8(dtype))


def test_byte_order_does_not_matter():
    for dtype in DTYPES:
        swapped = dtype.newbyteorder()
        assert canonical(swapped) is dtype and is_float(swapped) == is_float(dtype)
    assert canonical(np.longlong) == scalars.I64


@pytest.mark.parametrize("other", ["V1", "V2", "g", "F", "O", "S1", "T", "M8[s]", ">i4,>f4"])
def test_other_dtypes_are_none_of_ours(other):
    dtype = np.dtype(other)
    assert canonical(dtype) is None and not is_float(dtype) and not is_integer(dtype)


def test_no_source_asks_a_dtype_for_its_kind():
    """NumPy's `kind` is "V" for bfloat16, so such a test would be silently wrong."""
    asking = re.compile(r'dtype\.kind\b|\.kind (?:[=!]=|in|not in) "[biufcV]+"')
    paths = Path(wt.__file__).parent.rglob("*.py")
    assert [path.name for path in paths if asking.search(path.read_text())] == []
