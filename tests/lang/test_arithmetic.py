"""Every pure operation on every type's awkward values: by definition, and on both back ends."""

import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from corpus.arithmetic import arguments, everything, pairs
from support.host import assert_same_bits, build, run_on_both, source_of
from support.samples import ALL_DTYPES, FLOATS, FP8, INTEGERS, edges, sample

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
@pytest.mark.parametrize("dtype", [d for d in ALL_DTYPES if d not in FP8], ids=str)  # as CuPy has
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
def powers(warp, x, exponent: wt.Uniform[wt.f32], out):
    out[0, warp.lane] = x[warp.lane] ** 0.5
    out[1, warp.lane] = x[warp.lane] ** exponent


def test_a_power_of_a_half_is_pow_and_not_sqrt():
    x, out = np.resize(np.array([-np.inf, -0.0, 4, -1], wt.f32), 32), np.zeros((2, 32), wt.f32)
    run_on_both(powers[1, 32], x, 0.5, out)
    assert_same_bits(out[:, :4], np.array([[np.inf, 0.0, 2, np.nan]] * 2, wt.f32))


def test_literals_ignore_print_options():
    @wt.kernel
    def fill(warp, out):
        out[warp.lane] = 0.123456789

    with np.printoptions(legacy="1.13"):
        assert "0.12345679f" in fill[1, 32].source(np.zeros(32, wt.f32))
        assert repr(PerLane(0.123456789)) == "PerLane[f32](0.12345679)"


def test_no_asm_ties_an_operand_to_its_result():
    """NVRTC can lose the copy into a tied register."""
    preludes = list(Path(wt.__file__).parent.rglob("*.cuh"))
    assert preludes and not [path.name for path in preludes if '"+' in path.read_text()]


@wt.kernel
def tenths(warp, out):
    p = warp.lane >= 0
    values = [PerLane(0.1, out.dtype), wt.Uniform(0.1, out.dtype)]
    for made in PerLane(0.1), wt.Uniform.from_const(0.1), wt.where(p, 0.1, 2), 0.1 if p else 2.0:
        values.append(made.astype(out.dtype))
    for n, value in enumerate(values):
        out[n, warp.lane] = value


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_python_float_rounds_once_to_the_type_asked_for(dtype):
    out = np.zeros((6, 32), dtype)
    tenths[1, 32](out)
    assert set(out.flat) == {dtype.type(0.1)}


def test_a_typed_float_is_already_rounded():
    for rounded in PerLane(wt.f32(0.1)), PerLane(0.1, wt.f32), PerLane(0.1) * 1:
        assert rounded.astype(wt.f64).get() == float(wt.f32(0.1))
    assert wt.SingleLane(0.1, 0).astype(wt.f64).get() == 0.1


def test_a_scalar_that_speaks_dlpack_is_still_a_number():
    class Speaking(wt.f32):  # as every scalar is from NumPy 2.6 on
        __dlpack__, __dlpack_device__ = np.ones(()).__dlpack__, np.ones(()).__dlpack_device__

    assert PerLane(Speaking(1.5)).get() == 1.5


def test_a_ballot_is_never_advised_to_lose_lanes():
    @wt.kernel
    def votes(warp, out):
        out[0] = warp.ballot(warp.lane > 0)

    with pytest.raises(wt.CompileError, match="make the u32 side u64") as caught:
        votes[1, 32](np.zeros(1, wt.u32))
    assert "astype(u32)" not in str(caught.value)


def test_a_python_number_takes_the_other_sides_dtype():
    assert (PerLane(wt.u8(250)) + 10).get() == 4
    assert (PerLane(wt.f64(1)) * 0.1).get() == 0.1
    assert [PerLane(n).dtype for n in (True, 1, 1.0)] == [wt.bool_, i32, wt.f32]
    assert (wt.u64(1) << PerLane(63)).get() == 2**63
    assert PerLane(1.0).view(wt.u32).get() == 0x3F800000
