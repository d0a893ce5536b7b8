"""The routines on the simulator, against NumPy."""

import mmap
import operator
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.host import assert_same_bits
from support.routines import TILE, check_all, values

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, f32, i32, routines, u8, u32, u64
from warptypes._core.scalars import DTYPES
from warptypes.routines import REGISTRY, RoutineError, _place, _prefix

pytestmark = pytest.mark.filterwarnings("error")

OPS = dict(zip("== != < <= > >=".split(), "eq ne lt le gt ge".split(), strict=True))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_scalar_type(dtype):
    x, width = values(dtype, 2 * TILE + 77), (32, 64)[DTYPES.index(dtype) % 2]
    check_all(x, width)
    assert_same_bits(routines.reduce(x, "min", width=width), x.min())
    assert_same_bits(routines.reduce(x, "max", width=width), x.max())


@settings(max_examples=8)
@given(st.integers(0, 5), st.integers(-5, 5), st.integers(0, 3))
def test_lengths_around_tiles_at_any_alignment(tiles, extra, offset):
    x = values(i32, max(0, tiles * TILE + extra) + offset)[offset:]
    check_all(x)
    assert_same_bits(routines.scan(x, exclusive=True), x.cumsum(dtype=i32) - x)
    assert_same_bits(routines.compact(x, x % 3 == 0), x[x % 3 == 0])


GRID = values(i32, 9000).reshape(90, 100)
LAYOUTS = {
    "reversed": GRID.ravel()[::-2],
    "transposed": GRID.T,
    "big-endian": GRID.astype(">i4"),
    "read-only": np.broadcast_to(GRID[0, 0], (9000,)),
    "unaligned": np.frombuffer(b"." + GRID.tobytes(), i32, offset=1),
    "no dimensions": np.array(5, i32),
    "empty": np.empty((3, 0), i32),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(layout):
    x = LAYOUTS[layout]
    check_all(x)
    assert_same_bits(routines.compact(x, x > 0), x.astype(i32)[x > 0])
    words = x.view(x.dtype.str.replace("i", "u"))
    assert_same_bits(routines.byte_histogram(words), REGISTRY["byte_histogram"].reference(words))


def test_float_results_depend_on_neither_width_nor_pieces(monkeypatch):
    x = np.random.default_rng(1).standard_normal(35 * TILE + 5, f32)
    total, sums = routines.reduce(x), routines.scan(x)
    np.testing.assert_allclose(sums, x.cumsum(dtype=float), atol=1e-3)
    np.testing.assert_allclose(total, x.sum(dtype=float), atol=1e-3)
    monkeypatch.setattr(_place, "PIECE", 16 * TILE)
    assert_same_bits(routines.reduce(x, width=64), total)
    assert_same_bits(routines.scan(x, width=64), sums)


def test_long_arrays_are_split(monkeypatch):
    monkeypatch.setattr(_place, "PIECE", 4 * TILE)
    x = values(i32, 9 * TILE + 3)
    check_all(x)
    assert_same_bits(routines.select(x, "<", x[::-1]), x[x < x[::-1]])
    assert_same_bits(routines.byte_histogram(x.view(u32)), REGISTRY["byte_histogram"].reference(x))


@wt.kernel
def subwarps_before(warp: Warp, tree: Buffer[u64], out: Buffer[u64]) -> None:
    subwarp = warp.tile(32)
    total = subwarp.grid_index.astype(u64) * 0x1_0000_0001
    out[subwarp.grid_index] = _prefix.sum_before_subwarp(
        warp, tree, 4, warp.block.index, total, u64(0)
    )


def test_upper_levels_of_the_tree():
    tiles = 32 * 32 + 40
    out, totals = np.zeros(8 * tiles, u64), np.arange(8 * tiles, dtype=u64) * 0x1_0000_0001
    subwarps_before[tiles, 256](np.zeros(_prefix.tree_shape(tiles, out.dtype), u64), out)
    assert_same_bits(out, totals.cumsum() - totals)
    assert [_prefix.levels_for(n) for n in (1, 2**20, 2**20 + 1)] == [4, 4, 5]


def test_nan_and_signed_zeros():
    zeros = np.array([-0.0, -0.0, 0.0], f32)
    assert_same_bits(routines.scan(zeros), zeros.cumsum())
    assert_same_bits(routines.scan(zeros, exclusive=True)[0], f32(0))
    assert_same_bits(routines.reduce(zeros, "min"), f32(-0.0))
    assert_same_bits(routines.reduce(zeros[:0]), f32(0))
    x = np.array([1, np.inf, np.nan, 2], f32)
    assert all(np.isnan(routines.reduce(x, op)) for op in ("sum", "min", "max"))
    assert_same_bits(routines.scan(x, exclusive=True), np.array([0, 1, np.inf, np.nan], f32))
    payloads = np.array([0x7F800001, 0xFFC12345], u32)
    assert_same_bits(routines.compact(payloads.view(f32), [True, True]).view(u32), payloads)


@pytest.mark.parametrize("dtype", [wt.f16, wt.bf16])
def test_halves_are_summed_as_f32(dtype):
    ones = np.ones(5 * TILE, dtype)
    assert routines.reduce(ones) == routines.scan(ones)[-1] == 5 * TILE


def test_the_extremes_of_fp8_are_its_own_elements():
    x = np.array([-np.inf, 1, np.inf], wt.f8e5m2)
    assert [routines.reduce(x, op) for op in ("min", "max")] == [-np.inf, np.inf]
    assert routines.reduce(np.array([-448], wt.f8e4m3), "max") == -448
    assert np.isnan(routines.reduce(np.array([1, np.nan], wt.f8e5m2), "min"))


def test_bf16_and_fp8_are_compared_as_f32():
    x = np.array([0.1, 256, np.nan, -448], wt.f8e4m3)
    for other in 1000, 257, 0.1, wt.bf16(256), x[::-1].astype(wt.bf16):
        assert_same_bits(routines.compare(x, "<", other), x.astype(f32) < np.asarray(other, f32))


@pytest.mark.parametrize("op", OPS)
def test_comparisons_answer_as_numpy_does(op):
    floats = np.array([-np.inf, -0.0, 0.1, 2, np.nan, np.inf], f32)
    octets = np.array([0, 1, 2, 127, 128, 255], u8)
    numbers = 2, -1, 256, 2**80, True, np.int64(-3), np.uint64(2**63), 1.5, np.nan
    for x, others in (
        (floats, (0, 0.1, np.float64(0.1), np.nan, np.array(2, f32), floats[::-1], octets)),
        (octets, numbers),
        (octets > 1, (True, 0, 2, -1, 0.5, octets > 127)),
    ):
        for other in others:
            assert_same_bits(routines.compare(x, op, other), getattr(operator, OPS[op])(x, other))


def test_a_float_too_large_for_the_dtype_is_an_infinity():
    assert routines.compare(np.array([1, np.inf], f32), "==", 1e300).tolist() == [False, True]


def test_kinds():
    flags, codes = np.array([0, 1, 2, 255], u8), np.array([7, 3, 7], u32)
    assert routines.compare(flags, "==", True).tolist() == [False, True, False, False]
    assert routines.compare(flags, "==", True, kind="bool").tolist() == [False, True, True, True]
    assert routines.compare(flags, "==", flags[::-1], kind="bool").tolist() == [0, 1, 1, 0]
    assert routines.select(flags, "==", True, kind="bool").tolist() == [1, 2, 255]
    assert routines.compact(codes, flags[:3], kind="symbol").tolist() == [3, 7]
    for refused in (
        lambda: routines.compare(codes, "==", 7, kind="bool"),
        lambda: routines.select(flags, "==", 7, kind="symbol"),
        lambda: routines.compact(codes, codes > 3, kind="f32"),
    ):
        with pytest.raises(RoutineError, match="cannot hold a column of kind"):
            refused()


def test_a_small_selection_does_not_hold_a_large_buffer():
    assert routines.select(np.arange(1000, dtype=i32), ">", 990).base is None


def test_histogram_of_bytes_and_words(width):
    words = np.array([0x141, 0x41, 0xFFFFFF00], u32)
    assert routines.byte_histogram(words, width=width)[[0, 0x41]].tolist() == [1, 2]
    assert routines.byte_histogram(b"A" * 70_001, width=width)[0x41] == 70_001
    data = values(u8, 1000)
    with mmap.mmap(-1, 1000) as mapped:
        mapped.write(data.tobytes())
        for source in (data, bytearray(data), memoryview(data), mapped):
            counts = routines.byte_histogram(source, count=777, width=width)
            assert_same_bits(counts, np.bincount(data[:777], minlength=256).astype(u32))
    assert not routines.byte_histogram(b"", width=width).any()


@wt.kernel
def count_some(warp: Warp, x: Buffer[u8], count: Uniform[i32], bins: Buffer[u32]) -> None:
    routines.count_bytes(warp, x, count, bins)


@pytest.mark.parametrize("shape", ((1, 64), (40, 1024), ((2, 3), (64, 3))), ids=str)
def test_the_histograms_helper_takes_any_grid_and_count(shape, width, several_chunks):
    x = values(u8, 3001)
    for count in (-5, 31, 3000, 2**31 - 1):
        bins = np.ones(256, u32)
        assert not wt.simulate(count_some.using(width=width)[shape], x, count, bins).faults
        np.testing.assert_array_equal(bins, 1 + np.bincount(x[: max(count, 0)], minlength=256))


@wt.kernel
def count_twice(warp: Warp, x: Buffer[u8], bins: Buffer[u32]) -> None:
    for _ in wt.range(2):
        routines.count_bytes(warp, x, 3, bins)


def test_the_histograms_helper_in_a_loop():
    bins = np.zeros(256, u32)
    count_twice[2, 64](np.full(5, 9, u8), bins)
    assert bins[9] == bins.sum() == 6


X = np.arange(4)
REFUSALS = {
    "no minimum": lambda: routines.reduce(X[:0], "min"),
    "no maximum": lambda: routines.reduce(X[:0], "max"),
    "a sum in f8e4m3": lambda: routines.reduce(X.astype(wt.f8e4m3)),
    "a sum in f8e5m2": lambda: routines.scan(X.astype(wt.f8e5m2)),
    "no reduction": lambda: routines.reduce(X, "mean"),
    "no warp's width": lambda: routines.scan(X[:0], width=16),
    "dtype complex128": lambda: routines.scan(X * 1j),
    "dtype object": lambda: routines.scan(None),
    "no array": lambda: routines.scan([[1], []]),
    "masked array": lambda: routines.scan(np.ma.masked_less(X, 1)),
    "no comparison": lambda: routines.compare(X, "=", 1),
    "no real number": lambda: routines.compare(X, "==", "1"),
    "too large for any float": lambda: routines.compare(X / 2, "<", 10**400),
    "`other` has shape": lambda: routines.select(X, "<", X[1:]),
    "holds both i64 and u64": lambda: routines.compare(X, "<", X.astype(u64)),
    "`mask` has shape": lambda: routines.compact(X, X[1:] > 0),
    "must hold bool_ or u8": lambda: routines.compact(X, X),
    "must hold u8 or u32": lambda: routines.byte_histogram(X),
    "has 3 elements": lambda: routines.byte_histogram(b"abc", 4),
    "count=-1": lambda: routines.byte_histogram(b"abc", -1),
    "no whole number": lambda: routines.byte_histogram(b"abc", 1.5),
    "could overflow": lambda: routines.byte_histogram(np.broadcast_to(u8(1), (2**16, 2**16))),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_callers_line(message):
    with pytest.raises(wt.LaunchError, match=message) as caught:
        REFUSALS[message]()
    assert caught.value.filename == __file__
    assert "fix:" in str(caught.value)


@pytest.mark.parametrize("id", REGISTRY)
def test_registry_entries_hold_after_pickling(id):
    routine = pickle.loads(pickle.dumps(REGISTRY[id]))
    assert routine.id == id
    assert_same_bits(routine.reference(*routine.sample), routine.answer)
    assert_same_bits(routine.run(*routine.sample), routine.answer)


def test_public_names_pickle_as_themselves():
    for name in set(routines.__all__) - {"REGISTRY"}:
        assert pickle.loads(pickle.dumps(getattr(routines, name))) is getattr(routines, name)
