"""Every pure operation on every type's awkward values: by definition, and on both back ends."""

import math
from fractions import Fraction

import numpy as np
import pytest
from corpus.arithmetic import arguments, everything, pairs
from support.host import assert_same_bits, build, run_on_both, run_on_host, source_of
from support.samples import ALL_DTYPES, FLOATS, INTEGERS, edges, sample

import warptypes as wt
from warptypes import PerLane, i32


def test_back_ends_agree():
    build([source_of(everything[8, 256], *arguments(dtype)) for dtype in ALL_DTYPES])
    for dtype in ALL_DTYPES:
        run_on_both(everything[8, 256], *arguments(dtype))


@pytest.mark.parametrize("dtype", ALL_DTYPES, ids=str)
def test_nvrtc_takes_it_all(dtype):
    pytest.importorskip("cuda.pathfinder")
    assert everything[8, 256].compile(*arguments(dtype), arch="sm_80").startswith(b"\x7fELF")


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ALL_DTYPES, ids=str)
def test_a_gpu_agrees(dtype):
    cupy, args = pytest.importorskip("cupy"), arguments(dtype)
    there = [cupy.asarray(arg) for arg in args]
    everything[8, 256](*args)
    everything[8, 256](*there)
    for got, want in zip(there, args, strict=True):
        assert_same_bits(got.get(), want)


def lanes(array):
    return PerLane(array.reshape(-1, 32))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_wrap_and_floor(dtype):
    a, b = pairs(dtype)
    b[b == 0] = 1
    mask = 2 ** (8 * dtype.itemsize) - 1
    definitions = [
        (lambda x, y: x * y - x, lambda x, y: x * y - x),
        (lambda x, y: x // y, lambda x, y: x // y),
        (lambda x, y: x % y, lambda x, y: x % y),
        (wt.ceil_div, lambda x, y: -(-x // y)),
        (lambda x, y: wt.popcount(x), lambda x, y: (x & mask).bit_count()),
        (lambda x, y: wt.first_set(x), lambda x, y: (x & -x).bit_length() - 1),
        (lambda x, y: wt.last_set(x), lambda x, y: (x & mask).bit_length() - 1),
    ]
    for ours, python in definitions:
        got = ours(lanes(a), lanes(b)).get().ravel().tolist()
        assert [n & mask for n in got] == [n & mask for n in map(python, a.tolist(), b.tolist())]


@pytest.mark.parametrize("source", FLOATS, ids=str)
@pytest.mark.parametrize("target", INTEGERS, ids=str)
def test_floats_saturate(source, target):
    x, info = np.resize(edges(source), 64), np.iinfo(target)
    want = [0 if math.isnan(v) else int(min(max(v, info.min), info.max)) for v in x.tolist()]
    assert lanes(x).astype(target).get().ravel().tolist() == want


def test_fma_rounds_once():
    a, b, c = sample(np.dtype(wt.f64), (3, 640), awkward=0)
    c[::2] = -(a * b)[::2]
    want = [float(Fraction(x) * Fraction(y) + Fraction(z)) for x, y, z in zip(a, b, c, strict=True)]
    assert wt.fma(lanes(a), lanes(b), lanes(c)).get().ravel().tolist() == want
    # Rounding to f64 first would land on a tie, and then round the wrong way.
    near_one = wt.f32(1 + 2**-12)
    assert wt.fma(near_one, near_one, wt.f32(2**-60)) == wt.f32(1 + 2**-11 + 2**-23)


@wt.kernel
def transcendentals(warp, x, out):
    v = x[warp.lane]
    for n, value in enumerate([wt.exp(v), wt.log(v), wt.sin(v), wt.cos(v), wt.tanh(v), v**1.5]):
        out[n, warp.lane] = value


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_transcendentals_are_close(dtype):
    x = np.linspace(0.1, 9, 32).astype(dtype)
    wide = x.astype(np.longdouble)
    want = np.array(
        [np.exp(wide), np.log(wide), np.sin(wide), np.cos(wide), np.tanh(wide), wide**1.5]
    )
    simulated, emitted = np.zeros((2, 6, 32), dtype)
    transcendentals[1, 32](x, simulated)
    run_on_host(transcendentals[1, 32], x, emitted)
    results = [simulated, emitted]
    if wt.gpu_available():
        cupy = pytest.importorskip("cupy")
        there = cupy.zeros((6, 32), dtype)
        transcendentals[1, 32](cupy.asarray(x), there)
        results.append(there.get())
    for got in results:
        np.testing.assert_array_max_ulp(got, want.astype(dtype), 4)


def test_a_python_number_takes_the_other_sides_dtype():
    assert (PerLane(wt.u8(250)) + 10).get() == 4
    assert (PerLane(wt.f64(1)) * 0.1).get() == 0.1
    assert [PerLane(n).dtype for n in (True, 1, 1.0)] == [wt.bool_, i32, wt.f32]
    assert (wt.u64(1) << PerLane(63)).get() == 2**63
    assert PerLane(1.0).view(wt.u32).get() == 0x3F800000
