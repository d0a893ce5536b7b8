"""Values and collectives outside kernels, against plain NumPy."""

import traceback
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
import pytest
from support.host import assert_same_bits
from support.samples import DTYPES, sample

import warptypes as wt
from warptypes import LaneId, PerLane, Role, SingleLane, Uniform, Warp, WarpId, f32, i32, u64


def mask_of(flags):
    return sum(1 << n for n, flag in enumerate(flags) if flag)


def expectations(row):
    """For the values of one scope: a call, and what each member must get from it."""
    n, bits = len(row), row.view(f"u{row.itemsize}")
    rank = np.arange(n)
    yield lambda s, x: s.shuffle(x, 0), row[[0] * n]
    yield lambda s, x: s.broadcast(x, LaneId(0)), row[[0] * n]
    yield lambda s, x: s.shuffle_up(x, 1), row[np.maximum(rank - 1, 0)]
    yield lambda s, x: s.shuffle_down(x, 2), row[np.where(rank + 2 < n, rank + 2, rank)]
    yield lambda s, x: s.min(x), row.min().repeat(n)
    yield lambda s, x: s.max(x), row.max().repeat(n)
    yield lambda s, x: s.scan(x, wt.maximum), np.maximum.accumulate(row)
    yield lambda s, x: s.ballot(x == 1), np.full(n, mask_of(row == 1), u64)
    yield lambda s, x: s.count(x == 1), np.full(n, (row == 1).sum(), i32)
    yield lambda s, x: s.any(x == 1), np.full(n, (row == 1).any())
    yield lambda s, x: s.all(x != 1), np.full(n, (row != 1).all())
    yield lambda s, x: s.match_any(x), np.array([mask_of(bits == b) for b in bits], u64)
    yield lambda s, x: s.match_all(x), np.full(n, (bits == bits[0]).all())
    yield lambda s, x: s.rank_in(s.ballot(x == 1)), ((row == 1).cumsum() - (row == 1)).astype(i32)
    if row.dtype.kind != "b":
        sums = row.cumsum(dtype=row.dtype)
        yield lambda s, x: s.sum(x), sums[[-1] * n]
        yield lambda s, x: s.inclusive_sum(x), sums
        yield lambda s, x: s.exclusive_sum(x), sums - row
    if row.dtype.kind in "biu":
        yield lambda s, x: s.bit_and(x), np.bitwise_and.reduce(row).repeat(n)
        yield lambda s, x: s.bit_or(x), np.bitwise_or.reduce(row).repeat(n)
        yield lambda s, x: s.bit_xor(x), np.bitwise_xor.reduce(row).repeat(n)


@contextmanager
def scope_of(kind, warp):
    """A scope, and the lanes of each of its instances."""
    lanes = np.arange(warp.width)
    if kind == "warp":
        yield warp, [lanes]
    elif kind == "tile":
        yield warp.tile(8), lanes.reshape(-1, 8)
    elif kind == "only":
        with warp.only(warp.lane % 3 != 0) as group:
            yield group, [lanes[lanes % 3 != 0]]
    else:
        with warp.partition(warp.lane % 5) as group:
            yield group, [lanes[key::5] for key in range(5)]


@pytest.mark.parametrize("kind", ["warp", "tile", "only", "partition"])
@pytest.mark.parametrize("dtype", [*DTYPES, np.dtype(wt.bf16)], ids=str)
def test_collectives(dtype, kind, width):
    data = np.random.default_rng(width).integers(0, 7, width).astype(dtype)
    with scope_of(kind, Warp(width)) as (scope, teams):
        for cases in zip(*(expectations(data[lanes]) for lanes in teams), strict=True):
            got = np.asarray(PerLane(cases[0][0](scope, PerLane(data))).get())
            for lanes, (_, want) in zip(teams, cases, strict=True):
                assert_same_bits(got[lanes], want)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("size", [1, 4, None])
def test_sorts_are_stable_with_nan_last(dtype, size, width):
    warp, data = Warp(width), sample(dtype, (3, width), awkward=0.7)
    scope = warp.tile(size) if size else warp
    rows = data.reshape(-1, scope.width)
    order = rows.argsort(kind="stable")
    keys, origins = scope.sort_pairs(PerLane(data), scope.lane)
    assert_same_bits(origins.get().reshape(rows.shape), order.astype(i32))
    assert_same_bits(keys.get().reshape(rows.shape), np.take_along_axis(rows, order, 1))
    assert scope.sort(PerLane(data)).get().tobytes() == keys.get().tobytes()


def test_custom_operators_get_lower_lanes_first(width):
    def compose(f, g):  # of x -> a * x + b, which does not commute
        return f[0] * g[0], g[0] * f[1] + g[1]

    warp = Warp(width)
    a, b = sample(np.dtype(u64), (2, width), awkward=0) | 1
    want = [(1, 0)]
    for pair in zip(a.tolist(), b.tolist(), strict=True):
        want.append(tuple(n % 2**64 for n in compose(want[-1], pair)))
    scanned = warp.scan((PerLane(a), PerLane(b)), compose)
    assert list(zip(*(part.get().tolist() for part in scanned), strict=True)) == want[1:]
    reduced = warp.reduce((PerLane(a), PerLane(b)), compose)
    assert all(isinstance(part, SingleLane) for part in reduced)
    assert tuple(part.get() for part in reduced) == want[-1]


def test_extremes_propagate_nan_and_order_zeros(width):
    warp, zeros = Warp(width), np.resize(np.array([0.0, -0.0], f32), width)
    assert np.signbit(warp.min(PerLane(zeros)).get())
    assert not np.signbit(warp.max(PerLane(zeros)).get())
    zeros[5] = np.nan
    assert np.isnan(warp.reduce_min(PerLane(zeros)).get())


def test_categories():
    warp = Warp(32)
    total, top = warp.reduce_sum(warp.lane), warp.max(warp.lane)
    assert type(top + 1) is type(wt.sqrt(top.astype(f32))) is Uniform
    assert (
        type(top + warp.lane)
        is type(top.broadcast())
        is type(warp.tile(32).max(warp.lane))
        is PerLane
    )
    assert type(total * top) is type(wt.minimum(3, total)) is type(-total) is SingleLane
    assert (total + total - top).get(LaneId(0)) == 2 * 496 - 31
    assert SingleLane(warp.lane * 2, LaneId(7)).broadcast().get() == 14
    assert (top // SingleLane(warp.lane, 3)).get() == 10


def test_python_numbers_give_python_numbers():
    assert (wt.ceil_div(2**40 + 1, 2), wt.popcount(2**64 - 1), wt.sqrt(2)) == (
        2**39 + 1,
        64,
        2**0.5,
    )
    assert type(wt.maximum(1, 2)) is int
    assert type(wt.maximum(f32(1), 2)) is f32


def test_reading_back():
    warp, data = Warp(32), np.arange(64, dtype=i32).reshape(2, 32)
    x = PerLane(data)
    assert np.shares_memory(x.array, data) and not np.shares_memory(x.get(), data)
    assert x.get(LaneId(3)).tolist() == [3, 35]
    assert warp.sum(x).get().shape == warp.sum(x).array.shape == (2,)
    assert type(warp.sum(PerLane(data[0])).get()) is i32
    assert warp.sum(PerLane(1)).get() == 32
    assert x.equals(x + 0) and not x.equals(x + 1) and not x.equals(x.astype(f32))
    assert (x - x).equals(0) and PerLane(float("nan")).equals(PerLane(float("nan")))
    assert bool(warp.any(warp.lane > 30)) is True


def test_arrays_as_users_have_them():
    warp, data = Warp(32), np.arange(96, dtype=i32).reshape(3, 32)
    for twin in (data.astype(">i4"), np.asfortranarray(data), data.repeat(2, 1)[:, ::2]):
        assert_same_bits(warp.inclusive_sum(PerLane(twin)).get(), data.cumsum(1, dtype=i32))
        assert_same_bits(PerLane(twin).get(), data)
    assert warp.sum(PerLane(data[:0])).get().shape == (0,)


def test_repr_shows_the_lanes():
    warp = Warp(32)
    assert repr(warp.lane).startswith("PerLane[i32]([ 0  1  2")
    assert repr(warp.max(warp.lane)) == "Uniform[i32](31)"
    assert repr(SingleLane(1.5, 2)) == "SingleLane[f32, lane 2](1.5)"


def test_lists_go_in_and_out():
    x = PerLane([3, 1, 4, 1] * 8)
    assert (x.dtype, len(x), x[2], x[-1], x[LaneId(0)], x[:3]) == (i32, 32, 4, 1, 3, [3, 1, 4])
    assert list(x) == [3, 1, 4, 1] * 8 and type(x[0]) is int
    assert [PerLane([n, 0] * 16).dtype for n in (0.5, u64(1))] == [f32, u64]
    assert PerLane([True] * 32).dtype == wt.bool_
    assert PerLane([0.1] * 32, wt.f64)[5] == 0.1
    assert PerLane([range(32), range(32, 64)])[1] == [1, 33]
    warp = Warp(32)
    with warp.only(warp.lane > 0):
        assert list(x * 2)[:3] == [None, 2, 8]


def test_a_warp_that_fits_on_a_slide():
    assert list(Warp(4).inclusive_sum(PerLane([1, 2, 3, 4]))) == [1, 3, 6, 10]
    assert repr(Warp(8).ballot(PerLane([True, False] * 4))).endswith("lanes {0, 2, 4, 6})")


def test_one_value_is_a_number():
    warp = Warp(32)
    total = warp.sum(warp.lane)
    assert (int(total), float(total), "abc"[total % 3]) == (496, 496.0, "b")
    assert round(warp.reduce_sum(warp.lane).astype(f32) / 3, 1) == 165.3


def test_format_specs():
    warp = Warp(32)
    assert f"{warp.sum(warp.lane):#x} {SingleLane(0.25, 0):.1%}" == "0x1f0 25.0%"
    assert f"{warp.lane.astype(wt.bf16) / 4:.2f}".startswith("[0.00 0.25 0.50")
    assert f"{warp.lane}" == repr(warp.lane)


def test_a_mask_prints_as_lanes():
    warp = Warp(32)
    votes = warp.ballot((warp.lane < 4) | (warp.lane == 9))
    assert repr(votes) == "Uniform[u64](0x20f: lanes {0-3, 9})"
    assert repr(votes & 0x203) == "Uniform[u64](0x203: lanes {0, 1, 9})"
    assert repr(wt.popcount(votes)) == "Uniform[i32](5)"
    assert repr(warp.match_any(warp.lane // 8)).startswith("PerLane[u64]([{0-7} {0-7}")


def test_a_notebook_shows_a_table():
    warp = Warp(32)

    def rows(value):
        table = ElementTree.fromstring(value._repr_html_())
        return [[cell.text for cell in row][1:] for row in table.iter("tr")]

    numbers = [str(n) for n in range(32)]
    assert rows(warp.lane) == [numbers, numbers]
    assert rows(warp.ballot(warp.lane == 1))[1] == ["0", "1"] + ["0"] * 30
    assert rows(warp.sum(PerLane(np.ones((2, 32), f32)))) == [["32.0"], ["32.0"]]
    assert len(rows(PerLane(np.zeros((1000, 32), i32)))) == 17
    assert warp.sum(warp.lane)._repr_html_() is None


def test_lanes_outside_a_group_hold_nothing():
    warp = Warp(32)
    with warp.only(Role.lanes(1, 4, "few")) as few:
        quotient = 12 // warp.lane  # lane 0 is not here to divide by zero
        assert few.size.get(LaneId(1)) == 3 and few.warp_mask.get(LaneId(2)) == 0b1110
        with warp.only(few.rank > 0) as fewer:
            assert fewer.sum(quotient).get(LaneId(3)) == 10
    assert quotient.get().compressed().tolist() == [12, 6, 4]
    for code, misuse in [
        ("bad-lane", lambda: quotient.get(LaneId(0))),
        ("warp-unbound", lambda: warp.sum(quotient + 1)),
        ("warp-divergent", lambda: few.sum(quotient)),
    ]:
        with pytest.raises(wt.WarpError) as caught:
            misuse()
        assert caught.value.code == code
    assert warp.sum(warp.lane).get() == 496


WARP = Warp(32)
X = PerLane(np.arange(32, dtype=i32))


def inside_only(action):
    with WARP.only(X < 4) as group:
        action(group)


MISUSES = [
    ("warp-type", lambda: X + X.astype(f32)),
    ("warp-type", lambda: X + np.int64(1)),
    ("warp-type", lambda: X + 0.5),
    ("warp-type", lambda: X + 2**31),
    ("warp-type", lambda: X.astype(wt.f16) + 1e6),
    ("warp-type", lambda: X + np.arange(32)),
    ("warp-type", lambda: X / X),
    ("warp-type", lambda: (X > 1) + (X > 2)),
    ("warp-type", lambda: X.astype(f32) & 1),
    ("warp-type", lambda: X.view(wt.f64)),
    ("warp-type", lambda: X.astype(complex)),
    ("warp-type", lambda: PerLane("one")),
    ("warp-type", lambda: PerLane(np.zeros(32, complex))),
    ("warp-type", lambda: PerLane(["one"] * 32)),
    ("warp-type", lambda: PerLane([0.5] * 32, i32)),
    ("warp-type", lambda: PerLane([X] * 32)),
    ("warp-type", lambda: PerLane(X, f32)),
    ("warp-type", lambda: X["one"]),
    ("warp-type", lambda: range(WARP.sum(X.astype(f32)))),
    ("warp-range", lambda: X[32]),
    ("warp-range", lambda: X[-33]),
    ("warp-range", lambda: PerLane([])),
    ("warp-range", lambda: PerLane([1, 2, 3])),
    ("warp-range", lambda: PerLane(range(10**12))),
    ("warp-range", lambda: PerLane([[0] * 32, [0] * 31])),
    ("warp-unsupported", lambda: list(PerLane(0))),
    ("warp-unsupported", lambda: np.asarray(X)),
    ("warp-type", lambda: WARP.ballot(X)),
    ("warp-type", lambda: WARP.shuffle(X, WarpId(1))),
    ("warp-type", lambda: WARP.lane == WarpId(1)),
    ("warp-range", lambda: PerLane(np.zeros(33, i32))),
    ("warp-range", lambda: Warp(64).sum(X)),
    ("warp-range", lambda: WARP.shuffle_xor(X, 32)),
    ("warp-range", lambda: WARP.shuffle_up(X, -1)),
    ("warp-range", lambda: WARP.tile(8).broadcast(X, 8)),
    ("warp-range", lambda: WARP.tile(8).tile(16)),
    ("warp-range", lambda: SingleLane(X, 40)),
    ("warp-range", lambda: X.get(LaneId(32))),
    ("warp-range", lambda: PerLane(np.zeros((2, 32), i32)) + PerLane(np.zeros((3, 32), i32))),
    ("warp-uniform", lambda: bool(X > 3)),
    ("warp-uniform", lambda: Uniform(X)),
    ("warp-uniform", lambda: Uniform.from_const(np.arange(32))),
    ("warp-uniform", lambda: WARP.broadcast(X, X)),
    ("warp-single-lane", lambda: WARP.reduce_sum(X) + X),
    ("warp-single-lane", lambda: SingleLane(1, 0) + SingleLane(1, 1)),
    ("warp-single-lane", lambda: WARP.sum(SingleLane(1, 0))),
    ("warp-single-lane", lambda: PerLane(SingleLane(1, 0))),
    ("warp-single-lane", lambda: Uniform.from_const(SingleLane(1, 0))),
    ("warp-single-lane", lambda: bool(SingleLane(1, 0) > 0)),
    ("warp-single-lane", lambda: WARP.reduce_sum(X).get(LaneId(1))),
    ("warp-divergent", lambda: inside_only(lambda g: WARP.sum(X))),
    ("warp-divergent", lambda: inside_only(lambda g: WARP.sync())),
    ("warp-divergent", lambda: inside_only(lambda g: SingleLane(1, 0).broadcast())),
    ("warp-divergent", lambda: inside_only(lambda g: inside_only(lambda _: g.sum(X)))),
    ("warp-unsupported", lambda: WARP.block),
    ("warp-unsupported", lambda: wt.range(3)),
    ("warp-unsupported", lambda: int(X)),
    ("not-uniform", lambda: X.assume_uniform()),
    ("bad-lane", lambda: WARP.shuffle(X, X + 1)),
    ("bad-lane", lambda: inside_only(lambda g: g.shuffle(X, 4))),
    ("bad-arithmetic", lambda: 1 // X),
    ("bad-arithmetic", lambda: X << X + 1),
]


@pytest.mark.parametrize(("code", "misuse"), MISUSES)
def test_misuse_is_named_at_the_users_line(code, misuse):
    with pytest.raises(wt.WarpError) as caught:
        misuse()
    error = caught.value
    assert (error.code, error.filename, error.lineno) == (
        code,
        __file__,
        misuse.__code__.co_firstlineno,
    )
    assert (
        sum(frame.filename != __file__ for frame in traceback.extract_tb(error.__traceback__)) <= 2
    )


def check_values_on_a_gpu(cupy, width):
    warp, data = Warp(width), sample(np.dtype(f32), (5, width), awkward=0)

    def work(x):
        with warp.only(x > 0) as group:
            positive = group.sum(x)
        return warp.sum(x), warp.shuffle(x, warp.lane ^ 1), warp.reduce_max(x) * 2, positive

    for there, here in zip(work(PerLane(cupy.asarray(data))), work(PerLane(data)), strict=True):
        assert isinstance(there.array, cupy.ndarray)
        assert there.equals(here)
    lanes = PerLane(cupy.asarray(np.arange(width, dtype=i32)))
    with pytest.raises(wt.KernelFault, match="is given 1, but the warp's first member has 0"):
        lanes.assume_uniform()
    with pytest.raises(wt.LaunchError, match="different devices"):
        lanes + PerLane(np.arange(width, dtype=i32))


def test_values_on_a_gpu(cupy, width):
    check_values_on_a_gpu(cupy, width)
