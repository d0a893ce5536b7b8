"""`mma`, `load_matrix` and `copy_async`, against the PTX manual's layouts and exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from support import sass
from support.agreement import agree
from support.texts import kernel_of

import warptypes as wt
from warptypes import Uniform, bf16, f16, f32, i32, u16

# "Matrix fragments for mma.m16n8k16 with floating point type" in the PTX manual: the row and column
# of a lane's value i.
GROUP, IN_GROUP = np.arange(32)[:, None] >> 2, np.arange(32)[:, None] % 4
I8, I4 = np.arange(8), np.arange(4)
A_AT = GROUP + np.where(np.isin(I8, (0, 1, 4, 5)), 0, 8), IN_GROUP * 2 + (I8 & 1) + 8 * (I8 >= 4)
B_AT = IN_GROUP * 2 + (I4 & 1) + 8 * (I4 >= 2), GROUP + 0 * I4
C_AT = GROUP + 8 * (I4 >= 2), IN_GROUP * 2 + (I4 & 1)


@wt.kernel
def on_fragments(warp, a, b, c):
    at = warp.grid.warp, warp.lane, 0
    c.store_vector(at, warp.mma(a.load_vector(at, 8), b.load_vector(at, 4), c.load_vector(at, 4)))


def product(a, b, c, run):
    """Of stacks of matrices."""
    fragments = [np.ascontiguousarray(m[:, *at]) for m, at in ((a, A_AT), (b, B_AT), (c, C_AT))]
    run(*fragments)
    d = np.zeros_like(c)
    d[:, *C_AT] = fragments[2]
    return d


def exponent(x, least):
    return max(math.frexp(x)[1] - 1, least)


def chip_dot(row, column, c, length, bits, least):
    """The measured model, one dot product at a time, in exact fractions."""
    for k in range(0, 16, length):
        pairs = zip(row[k : k + length], column[k : k + length], strict=True)
        terms = [(x * y, exponent(x, least) + exponent(y, least)) for x, y in pairs if x * y]
        terms += [(c, exponent(c, -126))] * (c != 0)
        unit = Fraction(2) ** (max((e for _, e in terms), default=0) - bits)
        total = sum(math.trunc(Fraction(term) / unit) for term, _ in terms) * unit
        last_place = Fraction(2) ** (exponent(float(total), -126) - 23)
        c = float(math.trunc(total / last_place) * last_place)
    return c


@pytest.mark.parametrize(("arch", "length", "bits"), [("sm_80", 8, 24), ("sm_90", 16, 25)])
@pytest.mark.parametrize(
    ("dtype", "least", "scales"),
    [(f16, -14, (-24, 6)), (bf16, -126, (-8, 8)), (bf16, -126, (-80, -55)), (bf16, -126, (40, 60))],
)
def test_the_bits_of_each_chip(mock, arch, length, bits, dtype, least, scales):
    rng = np.random.default_rng(0)

    def matrix(*shape):
        values = rng.normal(size=shape) * 2.0 ** rng.integers(*scales, shape)
        return np.where(rng.random(shape) < 0.1, 0, values)

    a, b = matrix(1, 16, 16).astype(dtype), matrix(1, 16, 8).astype(dtype)
    c = (matrix(1, 16, 8) * matrix(1, 16, 8)).astype(f32)
    with mock.device(arch):
        d = product(a, b, c, lambda *args: agree(on_fragments.using(arch=arch)[1, 32], *args))
    rows, columns = a[0].astype(float).tolist(), b[0].T.astype(float).tolist()
    for m, n in np.ndindex(16, 8):
        assert d[0, m, n] == chip_dot(rows[m], columns[n], float(c[0, m, n]), length, bits, least)


def test_many_warps_and_values_that_are_not_finite():
    rng = np.random.default_rng(1)
    a, b, c = (
        rng.integers(-8, 8, (300, *shape)).astype(f32) for shape in ((16, 16), (16, 8), (16, 8))
    )
    a[0, 3, 5], b[299, 2, 2], c[7, 0, 0] = np.inf, np.nan, -np.inf
    d = product(a.astype(bf16), b.astype(bf16), c, on_fragments[100, 96])
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(d, (a[..., None] * b[:, None]).sum(2) + c)


@pytest.mark.parametrize("transpose", (False, True))
@pytest.mark.parametrize("n", (1, 2, 4))
def test_load_matrix(cupy, n, transpose):
    @wt.kernel
    def k(warp, x, rows, out):
        tile = warp.block.shared(u16, (32, 24))
        tile.store_vector((warp.lane, 0), x.load_vector((warp.lane, 0), 24))
        warp.sync()
        out.store_vector((warp.lane, 0), warp.load_matrix(tile, (rows[warp.lane], 8), n, transpose))

    x, out = np.arange(32 * 24, dtype=u16).reshape(32, 24), np.zeros((32, 2 * n), u16)
    rows = np.random.default_rng(0).permutation(32).astype(i32)
    rows[8 * n :] = 1000  # these lanes name no row
    agree(k[1, 32], x, rows, out)
    matrices = x[rows[: 8 * n], 8:16].reshape(n, 8, 8)
    matrices = matrices.transpose(0, 2, 1) if transpose else matrices
    np.testing.assert_array_equal(
        out, matrices.reshape(n, 32, 2).transpose(1, 0, 2).reshape(32, -1)
    )


@wt.kernel
def staged_sum(warp, x, out, n: int, pending: int):
    """Adds the rows of x through two stages, of which one is always being filled."""
    t, stages = warp.block.thread, warp.block.shared(x.dtype, (2, warp.block.threads * n))
    total = [wt.PerLane(0.0)] * n
    stages.copy_async((0, t * n), x, (0, t * n), n, where=t * n < x.shape[1])
    warp.commit_copies()
    for row in wt.range(x.shape[0]):
        inside = row + 1 < x.shape[0] and t * n < x.shape[1]
        stages.copy_async(((row + 1) % 2, t * n), x, (row + 1, t * n), n, where=inside)
        warp.commit_copies()
        warp.wait_copies(pending=pending)
        values = stages.load_vector((row % 2, t * n), n)
        total = [s + v.astype(f32) for s, v in zip(total, values, strict=True)]
    warp.wait_copies()
    out.store_vector(t * n, total)


@pytest.mark.parametrize(
    ("n", "arch", "width"),
    [(2, "sm_90", 32), (4, "sm_80", 32), (8, "sm_90", 32), (8, "sm_75", 32), (8, "sm_90", 64)],
)
def test_a_pipeline_of_copies(mock, n, arch, width):
    x, out = np.random.default_rng(0).integers(0, 9, (5, 48 * n)).astype(f16), np.ones(64 * n, f32)
    with mock.device(arch):
        agree(staged_sum.using(width=width)[1, 64], x, out, n, 1)
    np.testing.assert_array_equal(out, np.pad(x.sum(0), (0, 16 * n)))


def test_a_source_with_gaps_is_copied_element_by_element(cupy):
    x, out = np.arange(512, dtype=f32).reshape(128, 4), np.zeros(128, f32)
    there = cupy.asarray(out)
    staged_sum[1, 32](x.T, out, 4, 1)
    staged_sum[1, 32](cupy.asarray(x).T, there, 4, 1)
    assert out.tolist() == there.get().tolist() == x.sum(1).tolist()


def test_waiting_for_too_few_batches_is_a_race():
    with pytest.raises(wt.KernelFault) as caught:
        staged_sum[1, 32](np.zeros((3, 128), f32), np.zeros(128, f32), 4, 2)
    assert caught.value.code == "race"


def aligned(*shape):
    room = np.zeros(math.prod(shape) + 8, f16)
    return room[-room.ctypes.data % 16 // 2 :][: math.prod(shape)].reshape(shape)


@wt.kernel
def one_tile(warp, x, start: Uniform[i32], source: Uniform[i32], row: Uniform[i32]):
    tile = warp.block.shared(f16, (32, 16))
    tile.store_vector((warp.lane, 0), [0] * 16)
    tile.copy_async((warp.lane, start), x, (warp.lane, source), 8)
    warp.wait_copies()
    warp.sync()
    x[warp.lane, 0] = warp.load_matrix(tile, (warp.lane, row), 1)[0]


@pytest.mark.parametrize(
    ("x", "starts", "words"),
    [
        (aligned(32, 16), (4, 0, 0), r"tile\[0, 4\] is 8 bytes past"),
        (aligned(32, 16), (0, 1, 0), r"x\[0, 1\] is 2 bytes past"),
        (aligned(32, 16), (0, 0, 2), "`load_matrix` needs"),
        (aligned(32, 12), (0, 0, 0), r"x\[1, 0\] is 8 bytes past"),
        (aligned(32, 16)[:, 1:], (0, 0, 0), r"x\[0, 0\] is 2 bytes past"),
    ],
)
def test_misaligned_addresses(x, starts, words):
    with pytest.raises(wt.KernelFault, match=words) as caught:
        one_tile[1, 32](x, *starts)
    assert caught.value.code == "misaligned"


def test_an_index_can_make_up_for_the_start_of_a_view(cupy):
    x = aligned(32, 16)
    x[:, 8] = 3
    there = cupy.asarray(x)
    for array in x, there:
        one_tile[1, 32](array[:, 1:], 0, 7, 0)
    assert x[:, 1].tolist() == there.get()[:, 1].tolist() == [3, 0, 0, 0] * 8


def test_the_instructions_are_the_hardwares():
    def opcodes(launch, *args):
        return {i.split(".")[0] for i in sass.instructions(launch.compile(*args))}

    assert {"LDGSTS", "LDSM"} <= opcodes(one_tile[1, 32], aligned(32, 16), 0, 0, 0)
    fragments = wt.like(bf16, (1, 32, 8)), wt.like(bf16, (1, 32, 4)), wt.like(f32, (1, 32, 4))
    found = opcodes(on_fragments[1, 32], *fragments)
    assert "HMMA" in found and "PRMT" not in found


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda *args: on_fragments.using(width=64)[1, 64](*args), "warps of 32"),
        (lambda *args: on_fragments[1, 48](*args), "whole warps"),
        (lambda *args: on_fragments.using(arch="sm_75")[1, 32](*args), "sm_80 or later"),
        (lambda *args: on_fragments[1, 32].compile(*args, arch="sm_75"), "sm_80 or later"),
        (lambda *args: on_fragments[1, 32].source(*args, target="hip"), "NVIDIA"),
        (lambda *args: on_fragments[1, 64].compile(*args, arch="gfx90a"), "NVIDIA"),
    ],
)
def test_targets_without_tensor_cores(attempt, words):
    with pytest.raises(wt.CompileError, match=f"`warp.mma` needs.*{words}"):
        attempt(aligned(2, 64, 8), aligned(2, 64, 4), np.zeros((2, 64, 4), f32))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("warp.mma([x[0]] * 8, [x[0]] * 8, [0] * 4)", "`b` of `warp.mma` is 4 values"),
        ("warp.mma([x[0]] * 8, [x[0]] * 4, [x[0]] * 4)", "f32 meets f16"),
        ("warp.mma([x[0]] * 8, [x[0].astype(wt.bf16)] * 4, [0] * 4)", "f16 meets bf16"),
        ("warp.mma([1.0] * 8, [1.0] * 4, [0] * 4)", "both f16 or both bf16"),
        ("warp.mma([x[0]] * 8, [x[0]] * 4, [0] * 4, shape=(16, 8, 8))", "only the shape"),
        ("if warp.lane < 16: d = warp.mma([x[0]] * 8, [x[0]] * 4, [0] * 4)", "warp-divergent"),
        ("if warp.lane < 8: d = warp.load_matrix(tile, 0, 1)", "warp-divergent"),
        ("warp.load_matrix(x, 0, 4)", "is shared memory, but `x`"),
        ("warp.load_matrix(tile, 0, 3)", "1, 2 or 4"),
        ("warp.load_matrix(warp.block.shared(f32, 8), 0, 1)", "16-bit"),
        ("tile.copy_async(0, x, 0, 3)", "2 or 4 or 8 elements"),
        ("x.copy_async(0, tile, 0, 8)", "is shared memory, but `x`"),
        ("tile.copy_async(0, x.view(wt.u16), 0, 8)", "moves bits"),
        ("warp.wait_copies(pending=x.size)", "known when compiling"),
    ],
)
def test_refusals(line, words):
    with pytest.raises(wt.CompileError, match=words):
        kernel_of(f"tile = warp.block.shared(wt.f16, 64)\n{line}", "x")[1, 32](aligned(64))
