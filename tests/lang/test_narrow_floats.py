"""f16, bf16 and fp8 against the PTX manual's rules, on each back end and each branch of the C++."""

from functools import cache

import numpy as np
import pytest
from support import float_formats as formats
from support.float_formats import LAYOUTS, assert_same_values, bits_of, decode, every_pattern
from support.host import run_on_host
from support.samples import edges

import warptypes as wt
from warptypes import PerLane, Warp, bf16, f8e4m3, f8e5m2, f16, f32, f64

NARROW = list(LAYOUTS)
HALVES = NARROW[:2]
SMALL = [*NARROW, *map(np.dtype, "i1 u1 i2 u2".split())]
WIDE = [np.dtype(code) for code in "f4 f8 i4 u4 i8 u8".split()]


# sm_75 has no bf16 or fp8 instructions, sm_80 has some, and sm_90 has all.
@pytest.fixture(params=["simulator", "host", "sm_75", "sm_80", "sm_90", "gpu"])
def run(request):
    """Runs a launch on arrays of NumPy's own types."""
    if request.param == "simulator":
        return lambda launch, *args: launch(*args)
    if request.param == "host":
        return run_on_host
    if request.param == "gpu" and not wt.gpu_available():
        pytest.skip("needs a GPU")
    cupy = request.getfixturevalue("cupy")

    def on_device(launch, *args):
        there = [cupy.asarray(arg) for arg in args]
        launch(*there)
        for arg, result in zip(args, there, strict=True):
            arg[...] = result.get()

    def on_mock(launch, *args):
        with request.getfixturevalue("mock").device(request.param):
            on_device(launch, *args)

    return on_device if request.param == "gpu" else on_mock


def near_ties(dtype):
    """The values that rounding twice gets wrong are those next to a tie."""
    ties = [formats.ties(narrow) for narrow in NARROW]
    points = np.concatenate([part for t in ties for part in (t[:130], t[130::61], t[-2:])])
    if dtype.kind == "f":
        points = points[points <= np.finfo(dtype).max].astype(dtype)
        near = np.concatenate([points, np.nextafter(points, 0), np.nextafter(points, np.inf)])
        return np.concatenate([edges(dtype), near, -near])
    whole = {int(point) + d for point in points[points >= 1] for d in (-1, 0, 1)}
    info = np.iinfo(dtype)
    near = [n for n in (*whole, *(-n for n in whole)) if info.min <= n <= info.max]
    return np.array([info.min, info.max, *sorted(near)], dtype)


@cache
def inputs_of(dtype):
    return every_pattern(dtype) if dtype in SMALL else near_ties(dtype)


@cache
def rounded(source, dtype):
    x = inputs_of(source)
    if dtype == f32:
        return decode(x).astype(f32)
    if x.dtype == dtype:
        return x
    if x.dtype.kind in "iu" and x.itemsize == 8:
        return formats.round_exactly(x.tolist(), dtype)
    return formats.round_floats(decode(x) if x.dtype in LAYOUTS else x.astype(f64), dtype)


def unsigned(dtype):
    return np.dtype(f"u{dtype.itemsize}")


SOURCES = [*SMALL, *WIDE]
COUNTS = [len(inputs_of(source)) for source in SOURCES]


# Neighbours in a vector store are made by packed instructions, and other values one by one.
@wt.kernel
def convert(warp, x, alone, halves, bytes_):
    i = 2 * warp.grid.thread
    for s, source in enumerate(SOURCES):
        if i < COUNTS[s]:
            pair = [x[s, i + k].astype(unsigned(source)).view(source) for k in range(2)]
            for t, target in enumerate([*NARROW, np.dtype(f32)] if source in NARROW else NARROW):
                for k in range(2):
                    alone[s, t, i + k] = (
                        pair[k].astype(target).view(unsigned(target)).astype(wt.u32)
                    )
                if t < len(NARROW):
                    packed = halves if target.itemsize == 2 else bytes_
                    bits = [v.astype(target).view(unsigned(target)) for v in pair]
                    packed.store_vector((s, t % 2, i), bits)


# Each of sm_80's conversions is also sm_75's or sm_90's.
@pytest.mark.parametrize("run", ["simulator", "host", "sm_75", "sm_90", "gpu"], indirect=True)
def test_conversions_round_once(run):
    x = np.zeros((len(SOURCES), 2**16), wt.u64)
    for row, source, count in zip(x, SOURCES, COUNTS, strict=True):
        row[:count] = bits_of(inputs_of(source))
    alone = np.zeros((len(SOURCES), 5, 2**16), wt.u32)
    halves, bytes_ = (np.zeros((len(SOURCES), 2, 2**16), dtype) for dtype in (wt.u16, wt.u8))
    run(convert[128, 256], x, alone, halves, bytes_)
    for s, (source, count) in enumerate(zip(SOURCES, COUNTS, strict=True)):
        for t, target in enumerate(NARROW):
            packed = (halves if target.itemsize == 2 else bytes_)[s, t % 2, :count]
            for bits in (alone[s, t, :count].astype(packed.dtype), packed):
                assert_same_values(bits.view(target), rounded(source, target), f"{source} {target}")
        if source in NARROW:
            assert_same_values(alone[s, 4, :count].view(f32), rounded(source, f32), str(source))


PACKED = [
    lambda a, b, c: a + b,
    lambda a, b, c: a - b,
    lambda a, b, c: a * b,
    lambda a, b, c: wt.fma(a, b, c),
    lambda a, b, c: wt.minimum(a, b),
    lambda a, b, c: wt.maximum(a, b),
    lambda a, b, c: wt.copysign(-abs(a), b),
    lambda a, b, c: a / b,
]


@wt.kernel
def arithmetic(warp, x, alone, packed):
    i = 2 * warp.grid.thread
    for h, dtype in enumerate(HALVES):
        pair = [[x[h, n, i + k].view(dtype) for n in range(3)] for k in range(2)]
        for n, operation in enumerate(PACKED):
            for k in range(2):
                alone[h, n, i + k] = operation(*pair[k]).view(wt.u16)
            packed.store_vector((h, n, i), [operation(*abc).view(wt.u16) for abc in pair])


@cache
def operands_and_results(dtype):
    rng, special = np.random.default_rng(0), edges(dtype)
    a, b, c = rng.integers(0, 2**16, (3, 2048), wt.u16).view(dtype)
    a[: special.size**2], b[: special.size**2] = (g.ravel() for g in np.meshgrid(special, special))
    # Products that are ties, which only a tiny addend decides.
    a[-256:], b[-256:] = every_pattern(dtype)[0x4400:0x4500], 1.5
    c[-256:] = np.resize(np.array([1, 1, 0x8001, 0x8001], wt.u16), 256).view(dtype)
    x, y = decode(a), decode(b)
    one, zero = np.ones_like(a), np.full_like(a, -0.0)
    with np.errstate(all="ignore"):
        least = np.where(x == y, np.where(np.signbit(x), x, y), np.minimum(x, y))
        greatest = np.where(x == y, np.where(np.signbit(x), y, x), np.maximum(x, y))
        signed = np.where(bits_of(b) >> 15, -abs(x), abs(x))
        rest = [formats.round_floats(r, dtype) for r in (least, greatest, signed, x / y)]
    sums = [formats.fused(*abc) for abc in [(a, one, b), (b, -one, a), (a, b, zero), (a, b, c)]]
    return np.array([a, b, c]), [*sums, *rest]


def test_arithmetic_rounds_once(run):
    x = np.array([bits_of(operands_and_results(dtype)[0]) for dtype in HALVES])
    alone, packed = np.zeros((2, 2, len(PACKED), x.shape[2]), wt.u16)
    run(arithmetic[4, 256], x, alone, packed)
    for h, dtype in enumerate(HALVES):
        for n, want in enumerate(operands_and_results(dtype)[1]):
            for got in (alone[h, n], packed[h, n]):
                assert_same_values(got.view(dtype), want, f"operation {n} on {dtype}")


@wt.kernel
def dequantize(warp, x, wide, halves):
    i = 8 * warp.lane
    for n, dtype in enumerate(NARROW[2:]):
        staged = warp.block.shared(dtype, 256)
        staged.store_vector(i, [byte.view(dtype) for byte in x.load_vector(i, 8)])
        values = staged.load_vector(i, 8)
        wide.store_vector((n, i), [v.astype(f32) for v in values])
        halves.store_vector((n, i), [v.astype(f16).view(wt.u16) for v in values])


def test_fp8_vectors_widen_in_pairs(run):
    x, wide, halves = (
        np.arange(256, dtype=wt.u8),
        np.zeros((2, 256), f32),
        np.zeros((2, 256), wt.u16),
    )
    run(dequantize[1, 32], x, wide, halves)
    for n, dtype in enumerate(NARROW[2:]):
        assert_same_values(wide[n], rounded(dtype, f32))
        assert_same_values(halves[n].view(f16), rounded(dtype, np.dtype(f16)))


def test_the_manuals_extremes():
    finite = {dtype: decode(every_pattern(dtype)) for dtype in NARROW}
    largest = [values[np.isfinite(values)].max() for values in finite.values()]
    assert largest == [65504, 255 * 2.0**120, 448, 57344]
    assert [values[1] for values in finite.values()] == [2.0**-24, 2.0**-133, 2.0**-9, 2.0**-16]


def test_a_python_number_rounds_once():
    assert PerLane(1 + 2**-8 + 2**-40, bf16).get() == 1 + 2**-7
    assert PerLane(1 + 2**-11 + 2**-40, f16).get() == 1 + 2**-10
    assert PerLane(2**70 + 2**46 + 1, f32).get() == 2.0**70 + 2.0**47
    for number, dtype in [(500, f8e4m3), (np.inf, f8e4m3), (62000.0, f8e5m2), (1e39, bf16)]:
        with pytest.raises(wt.CompileError, match="does not fit"):
            PerLane(number, dtype)


@pytest.mark.parametrize("dtype", NARROW[2:], ids=str)
def test_fp8_moves_and_compares_but_does_not_compute(dtype):
    warp, data = Warp(32), every_pattern(dtype).reshape(8, 32)
    x = PerLane(data)
    assert warp.shuffle_xor(x, 31).get().tobytes() == data[:, ::-1].tobytes()
    np.testing.assert_array_equal((x < 1.5).get(), decode(data) < 1.5)
    refused = [lambda: x + x, lambda: -x, lambda: x**1, lambda: wt.exp(x), lambda: warp.sum(x)]
    for misuse in [*refused, lambda: wt.maximum(x, x), lambda: warp.max(x), lambda: warp.sort(x)]:
        with pytest.raises(wt.CompileError, match=r"for storage(.|\n)*astype\(f32\)"):
            misuse()


def test_the_advice_for_mixed_halves_loses_nothing():
    with pytest.raises(wt.CompileError, match=r"astype\(f32\)` on both sides"):
        PerLane(1, f16) + PerLane(1, bf16)
