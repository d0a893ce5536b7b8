"""Rows, views, guarded accesses, local arrays, tables and large arrays."""

import pickle

import numpy as np
import pytest
from support import sass
from support.agreement import agree
from support.texts import kernel_of

import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp, bf16, f16, f32, i32, i64, u8, u32


def error_of(body, *args, threads=32):
    with pytest.raises(wt.WarpError) as caught:
        wt.kernel(body)[1, threads](*args)
    return caught.value


@wt.kernel
def scale_rows(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    plane = x.row(warp.block.index)
    for r in wt.range(plane.shape[0]):
        row, c = plane.row(r), warp.lane * 4
        values = row.load_vector(c, 4, where=c + 4 <= row.size, other=(1, 2, 3, 4))
        total = warp.sum(sum(values)) + plane.size.astype(f32)
        target = out.row(warp.block.index).row(r)
        target.store_vector(c, [v + total for v in values], where=c + 4 <= row.size)
        target.store(row.size - 1, total, where=warp.lane == 31)


@pytest.mark.parametrize("columns", (41, 42, 45))
def test_rows_with_guarded_vectors(cupy, width, columns):
    x = np.arange(2 * 3 * columns, dtype=f32).reshape(2, 3, columns)
    out, whole = np.zeros_like(x), columns // 4 * 4
    agree(scale_rows.using(width=width)[2, width], x, out)
    total = x[..., :whole].sum(2) + 10 * (width - whole // 4) + 3 * columns
    np.testing.assert_array_equal(out[..., :whole], x[..., :whole] + total[..., None])
    np.testing.assert_array_equal(out[..., -1], total)


def test_a_row_keeps_the_index_that_it_was_made_with():
    @wt.kernel
    def k(warp, x, out):
        i = PerLane(0)
        while i < 3:
            row = x.row(i)
            i += 1
            out[i - 1] = row[0]

    out = np.zeros(3, i32)
    k[1, 32](np.array([[5], [6], [7]], i32), out)
    assert out.tolist() == [5, 6, 7]


def test_a_load_from_a_row_is_as_uniform_as_both_indices():
    def guarded_sync(pick):
        def k(warp, x):
            if x.row(pick(warp))[0] > 0:
                warp.sync()

        return k

    x = np.ones((32, 2), i32)
    wt.kernel(guarded_sync(lambda warp: warp.index))[1, 32](x)
    assert error_of(guarded_sync(lambda warp: warp.lane), x).code == "warp-divergent"


def test_a_row_past_the_end_is_out_of_bounds_only_when_it_is_read():
    def k(warp, x, limit: Uniform[i32]):
        x[0, 0] = warp.max(x.row(warp.lane).load(1, where=warp.lane < limit, other=0))

    x = np.arange(8, dtype=i32).reshape(4, 2)
    wt.kernel(k)[1, 32](x, 4)
    assert x[0, 0] == 7
    assert error_of(k, x, 5).code == "out-of-bounds"


def test_a_view_loads_stores_and_does_atomics_on_the_bits(cupy):
    @wt.kernel
    def k(warp, x, signs, top):
        bits = x.view(u32)
        signs[warp.lane] = bits[warp.lane] >> 31
        bits[warp.lane] &= 0x7FFFFFFF
        top.view(i32).atomic_max(0, x[warp.lane].view(i32))

    x, signs, top = np.linspace(-40, 22, 32, dtype=f32), np.zeros(32, u32), np.zeros(1, f32)
    before = x.copy()
    agree(k[1, 32], x, signs, top)
    np.testing.assert_array_equal(signs, before < 0)
    np.testing.assert_array_equal(x, abs(before))
    assert top[0] == 40


@wt.kernel
def count_digits(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    mine = warp.local(i32, (2, 4))
    for half in range(2):
        mine.row(half).store_vector(0, [0] * 4)
    for j in wt.range(x.shape[1]):
        digit = x[warp.grid.thread, j]
        mine[digit // 4, digit % 4] += 1
    for half in range(2):
        out.store_vector((warp.grid.thread, 4 * half), mine.load_vector((half, 0), 4))


def test_each_lane_has_its_own_local_array(cupy, width):
    x, out = np.random.default_rng(0).integers(0, 8, (128, 9), i32), np.zeros((128, 8), i32)
    agree(count_digits.using(width=width)[2, 64], x, out)
    np.testing.assert_array_equal(out, (x[:, :, None] == np.arange(8)).sum(1))


def test_a_local_array_with_constant_indices_stays_in_registers():
    @wt.kernel
    def k(warp, x):
        window = warp.local(f32, 8)
        window.store_vector(0, x.load_vector(warp.lane * 8, 8))
        for step in wt.range(x.size):
            for j in range(7):
                window[j] += window[j + 1] * step.astype(f32)
        x[warp.lane * 8] = window[0]

    assert sass.resources(k[1, 32].compile(np.zeros(256, f32)))["STACK"] == 0


def reads_local(warp, out, at: Uniform[i32], votes: bool):
    mine = warp.local(i32, 4)
    mine[0] = 1
    if votes and mine[0] > 0:
        warp.sync()
    out[warp.lane] = mine[at]


@pytest.mark.parametrize(
    ("at", "votes", "code"),
    [(0, True, "warp-divergent"), (1, False, "uninitialized"), (4, False, "out-of-bounds")],
)
def test_mistakes_with_a_local_array(at, votes, code):
    assert error_of(reads_local, np.zeros(32, i32), at, votes).code == code


LEVELS = wt.table([[-np.inf, -0.5], [0.1, np.nan]], bf16)


def test_tables_from_outside_and_inside(cupy):
    @wt.kernel
    def k(warp, codes, out, squares):
        code = codes[warp.lane]
        out[warp.lane] = LEVELS[code >> 1 & 1, code & 1]
        inner = wt.table([n * n for n in range(256)], i64)
        squares[warp.lane] = inner[code] + inner[3] + inner.size.astype(i64)

    codes, out, squares = np.arange(224, 256).astype(u8), np.zeros(32, bf16), np.zeros(32, i64)
    agree(k[1, 32], codes, out, squares)
    np.testing.assert_array_equal(out[:4].astype(f32), [-np.inf, -0.5, f32(bf16(0.1)), np.nan])
    np.testing.assert_array_equal(squares, codes.astype(i64) ** 2 + 265)


def test_a_table_is_a_copy_that_works_in_eager_mode_and_pickles():
    values = np.arange(64, dtype=">i4")[::2]
    table = pickle.loads(pickle.dumps(wt.table(values, i32)))
    values[:] = 0
    assert table[Warp(32).lane].get().tolist() == list(range(0, 64, 2))
    with pytest.raises(wt.KernelFault, match="out-of-bounds"):
        table[Warp(32).lane + 1]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("wt.table([1, 2], i32)[0] = 1", "read-only"),
        ("wt.table([1, 2], i32).atomic_add(0, 1)", "read-only"),
        ("wt.table([[1, 2], [3]], i32)", "differ in length"),
        ("wt.table([1.5], i32)", "does not fit"),
        ("wt.table([warp.lane], i32)", "warp.local"),
        ("wt.table([], i32)", "1 to 65,536"),
        ("wt.table(np.zeros(10**5, i32), i32)", "1 to 65,536"),
        ("wt.table(i32, [1])", "values first"),
        ("warp.local(i32, 4).atomic_add(0, 1)", "no atomics"),
        ("warp.local(i32, 10**6)", "the most is"),
        ("warp.local(i32, x.size)", "known when compiling"),
        ("x.row(0).row(0)", "no rows"),
        ("x.view(wt.f64)", "same size"),
        ("x.load_vector(0, 4, where=warp.lane < 3)", "other=0"),
        ("x.load_vector(0, 4, where=warp.lane < 3, other=(1, 2))", "has 2 values"),
        ("x.store(0, 1, where=warp.lane)", "x != 0"),
        ("x.store(0, warp.reduce_sum(x[0]), where=warp.lane < 3)", "only lane 0"),
    ],
)
def test_refusals(line, words):
    with pytest.raises(wt.CompileError, match=words):
        kernel_of(line, "x")[1, 32](np.zeros(8, i32))


@pytest.mark.parametrize("arch", ("sm_75", "sm_80", "sm_90"))
@pytest.mark.parametrize("dtype", (f16, bf16))
def test_half_atomics_round_each_sum(mock, arch, dtype):
    @wt.kernel
    def k(warp, totals):
        totals.atomic_add(warp.block.thread % 3, 1)

    limit = 2048 if dtype is f16 else 256  # from here on, adding 1 changes nothing
    totals = np.array([0, limit - 9, -32], dtype)
    with mock.device(arch):
        agree(k[1, 96], totals)
    assert totals.tolist() == [32, limit, 0]


@pytest.mark.parametrize("dtype", (i32, i64))
def test_shared_atomics_have_the_scope_of_the_block(cupy, dtype):
    @wt.kernel
    def k(warp, out):
        flag, data = warp.block.shared(dtype, 1), warp.block.shared(dtype, 1)
        flag[0] = 0
        warp.block.sync()
        if warp.block.thread == 0:
            data[0] = 7
            flag.atomic_store(0, 1, order="release")
        if warp.index == 1:
            while flag.atomic_load(0, order="acquire") == 0:
                pass
            out[warp.lane] = data[0]

    out = np.zeros(32, dtype)
    agree(k[1, 64], out)
    assert set(out) == {7}
    fences = {i for i in sass.instructions(k[1, 64].compile(out)) if i.startswith("MEMBAR")}
    assert all(fence.endswith(".CTA") for fence in fences)
    assert ".gpu" not in k[1, 64].source(out)


@wt.kernel
def corner(warp: Warp, x: Buffer[u8], out: Buffer[i64]) -> None:
    last = x.row(x.shape[0] - 1)
    out[0], out[1] = x.size64, last[last.size64 - 1].astype(i64)


def test_a_large_array_gets_wide_offsets_and_a_small_one_does_not():
    out = np.zeros(2, i64)
    corner[1, 32](np.broadcast_to(u8(9), (3, 2**32)), out)
    assert out.tolist() == [3 * 2**32, 9]
    assert "i64 x_stride0" in corner[1, 32].source(wt.like(u8, (3, 2**30)), out)
    assert "i32 x_stride0" in corner[1, 32].source(wt.like(u8, (3, 2**20)), out)


@pytest.mark.parametrize(
    ("read", "fits"),
    [
        ("x.shape[1]", True),
        ("x.row(0).row(0).size", True),
        ("x.size", False),
        ("x.row(0).size", False),
    ],
)
def test_only_a_size_that_does_not_fit_refuses_the_launch(read, fits):
    launch = kernel_of(f"out[0] = {read}", "x, out")[1, 32]
    x, out = np.broadcast_to(u8(0), (2**31, 2**16, 2**15 + 1)), np.zeros(1, i32)
    if fits:
        launch(x, out)
        assert out[0] in x.shape
    else:
        with pytest.raises(wt.LaunchError, match="size64"):
            launch(x, out)
