"""DLPack on the host, from libraries old, new and unwilling."""

import gc
import weakref

import numpy as np
import pytest
from corpus.launches import Exporter, axpy

import warptypes as wt
from warptypes import f32


def floats(n=40):
    return np.arange(n, dtype=f32)


versioned = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="NumPy exports no flags before 2.1"
)


@pytest.mark.parametrize("how", ["as it is", "old"])
def test_strided_views_are_shared(how):
    x, y = floats(80), np.zeros((40, 3), f32)
    axpy.forall(40)(1, Exporter(x[::-2], how), Exporter(y[:, 1], how))
    np.testing.assert_array_equal(y, np.outer(x[::-2], [0, 1, 0]))
    axpy[1, 32](1, Exporter(x[:0], how), Exporter(y[:0, 0], how))


@pytest.mark.parametrize(
    ("how", "words"),
    [
        pytest.param("read-only", "is read-only", marks=versioned),
        pytest.param("copy", "as a copy", marks=versioned),
        pytest.param("flagged copy", "as a copy", marks=versioned),
        ("old and immutable", "is read-only"),
    ],
)
def test_read_but_not_written(how, words):
    y = floats()
    axpy.forall(40)(1, Exporter(floats(), how), y)
    np.testing.assert_array_equal(y, 2 * floats())
    with pytest.raises(wt.LaunchError, match=words):
        axpy.forall(40)(1, floats(), Exporter(y, how))


def test_the_export_is_released():
    x = floats()
    alive = weakref.ref(x)
    axpy.forall(40)(1, Exporter(x), floats())
    del x
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("array", "words"),
    [(floats().astype(complex), "dtype complex128"), (floats().astype(">f4"), "by DLPack")],
)
def test_refused(array, words):
    with pytest.raises(wt.LaunchError, match=words):
        axpy.forall(40)(1, Exporter(array), floats())
