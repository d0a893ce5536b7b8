"""Arguments, shapes, variants and pickling."""

import pickle
import warnings

import numpy as np
import pytest
from corpus.launches import axpy
from numpy.lib.stride_tricks import as_strided
from support.texts import arguments, kernel_from, module_from, text_of

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, f32, i32
from warptypes._runtime import driver


@wt.kernel
def fill(warp: Warp, out: Buffer[i32], value: Uniform[i32]) -> None:
    for i in wt.range(warp.grid.thread, out.size, warp.grid.threads):
        out[i] = value


def floats(n=40):
    return np.arange(n, dtype=f32)


def read_only(array):
    array.flags.writeable = False
    return array


SHARED = floats(80)
REFUSED = [
    (lambda: axpy[1, 64](2, floats()), "missing a required argument: 'y'"),
    (lambda: axpy[1, 64](2, floats(), floats(), 1, 2), "pass (a, x, y, times)"),
    (lambda: axpy[1, 64](2, floats(), np.zeros(40)), "`y` of axpy must hold f32 (as N is"),
    (lambda: axpy[1, 64](2, floats() > 0, floats() > 0), "`x` of axpy must hold one of i8"),
    (lambda: axpy[1, 64](2, floats().astype(complex), floats()), "`x` has dtype complex128"),
    (lambda: axpy[1, 64](2, [1.0], floats()), "`x` must be an array, but is a list"),
    (lambda: axpy[1, 64](2, np.ma.masked_array(floats()), floats()), "`x.filled(0)`"),
    (lambda: axpy[1, 64](np.float64(2), floats(), floats()), "`a` of axpy must hold f32"),
    (lambda: axpy[1, 64](floats(), floats(), floats()), "`a` is a Uniform"),
    (lambda: axpy[1, 64](2, floats(), floats(), floats()), "`times` is a constant"),
    (lambda: fill[1, 32](np.zeros(4, i32), 2**31), "`value` is a Uniform[i32], which cannot"),
    (lambda: axpy[1, 64](2, floats(), floats(), 2.5), "`times` is annotated `int`"),
    (lambda: fill[1, 32](np.zeros(4, i32), 1.0), "cannot hold 1.0"),
    (lambda: axpy[1, 64](2, floats(), read_only(floats())), "`y`, which is read-only"),
    (lambda: axpy[1, 64](2, SHARED[1:41], SHARED[:40]), "`y`, which overlaps `x`"),
    (lambda: axpy[1, 64](2, floats(), as_strided(floats(), (40,), (0,))), "share memory"),
    (lambda: axpy[1, 64](2, np.broadcast_to(f32(0), 2**31), floats()), "2**31 elements"),
    (lambda: axpy[1, 0](2, floats(), floats()), "threads=0"),
    (lambda: axpy[1, 2048](2, floats(), floats()), "more than the 1024"),
    (lambda: axpy[2**21, 1024](2, floats(), floats()), "2**31 threads"),
    (lambda: axpy[(1, 2**16), 32](2, floats(), floats()), "long dimension first"),
    (lambda: axpy[40 / 32, 32], "forall"),
    (lambda: axpy.forall(floats(), floats()), "forall(x.size)(x, y)"),
    (lambda: axpy[-1, 32], "negative"),
    (lambda: axpy[(1, 1, 1, 1), 32], "one to three"),
    (lambda: axpy[32], "axpy[blocks, threads]"),
    (lambda: axpy(2, floats(), floats()), "axpy[blocks, threads]"),
    (lambda: axpy.using(width=24), "32 or 64"),
    (lambda: wt.simulate(axpy, 2, floats(), floats()), "kernel[blocks, threads]"),
    (lambda: axpy[1, 64].source(2, floats(), floats(), target="metal"), '"cuda" or "hip"'),
    (lambda: axpy[1, 64].compile(2, floats(), floats(), arch="90"), '"sm_90"'),
]


@pytest.mark.parametrize(("launch", "words"), REFUSED)
def test_refused(launch, words):
    with pytest.raises(wt.LaunchError) as caught:
        launch()
    assert words in str(caught.value)
    assert (caught.value.code, caught.value.filename) == ("launch", __file__)


@pytest.mark.parametrize("dtype", ["u1", "i8", "f2", "f8"])
def test_one_text_for_every_dtype(dtype):
    x, y = np.arange(40).astype(dtype), np.ones(40, dtype)
    axpy.forall(40)(2, x, y=y, times=np.int64(2))
    np.testing.assert_array_equal(y, 4 * x + 1)


def test_views_that_may_share_a_buffer():
    both = floats()
    axpy.forall(40)(1, both, both[:])
    np.testing.assert_array_equal(both, 2 * floats())
    axpy.forall(20)(-1, both[::2], both[1::2])
    assert (both[1::2] == 2).all()
    axpy.forall(40)(0.5, read_only(floats()), both)


def test_identical_views_are_one_buffer_to_the_race_detector():
    x, _ = arguments()
    with pytest.raises(wt.KernelFault, match="race"):
        module_from(text_of("out[i] = x[i ^ 1]"))["k"][2, 128](x, x)


def test_no_blocks_is_no_work_but_is_still_checked():
    out = np.zeros(4, i32)
    fill[0, 32](out, 7)
    fill[(2, 0), 32](out, 7)
    fill.forall(1)(out[:0], 7)
    assert not out.any()
    with pytest.raises(wt.CompileError):
        module_from(text_of("out[i] = 0.5"))["k"].forall(0)(*arguments())


@pytest.mark.parametrize(
    ("line", "refusal"),
    [
        ("out[0] = x[5, 2**31, 1] + x.shape[0]", ""),
        ("rows, columns, depth = x.shape\nout[0] = depth + 3", ""),
        ("out[0] = (x.size64 // x.shape64[1] - 7).astype(i32)", ""),
        ("out[0] = x.row(0).row(0).size + 3", ""),
        ("out[0] = x.size", "`x.size64`"),
        ("out[0] = x.shape[1]", "`x.shape64[1]`"),
        ("out[0] = x.row(0).size", "shape64|size64"),
    ],
)
def test_a_large_array_is_refused_only_if_its_size_is_read(line, refusal):
    launch, out = kernel_from(line.replace("2**31", "wt.i64(2**31)"))[1, 1], np.zeros(1, i32)
    x = np.broadcast_to(i32(-1), (6, 2**31 + 1, 2))
    if refusal:
        with pytest.raises(wt.LaunchError, match=refusal.replace("[", r"\[")):
            launch(x, out)
    else:
        launch(x, out)
        assert out[0] == 5


def test_other_libraries_arrays_on_the_host(tmp_path):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    out, mapped = np.zeros(4, i32), np.memmap(tmp_path / "a", i32, "w+", shape=4)
    fill[1, 32](Foreign(out), 7)
    fill[1, 32](mapped, np.array(7, i32))
    assert out.tolist() == mapped.tolist() == [7] * 4


def test_a_launch_sees_what_globals_hold_now():
    cell = module_from(
        text_of("""
        import types
        SCALE, TABLE, settings = 1, [0], types.SimpleNamespace(offset=0)
        EXTRA, hidden = 0, lambda: EXTRA
        @wt.device
        def helper(v):
            return v
        ---
        out[i] = helper(SCALE) + TABLE[0] + settings.offset + hidden()
        """)
    )

    def result():
        x, out = arguments(32)
        cell["k"][1, 32](x, out)
        return out[0]

    assert result() == 1
    cell["SCALE"] = 2
    assert result() == 2
    cell["TABLE"][0] = 10
    assert result() == 12
    cell["settings"].offset = 100
    assert result() == 112
    cell["helper"] = module_from("@wt.device\ndef helper(v):\n    return -v\n")["helper"]
    assert result() == 108
    cell["EXTRA"] = 1000
    assert result() == 1108


def test_equal_constants_of_other_types_are_other_variants():
    @wt.kernel
    def sign_of(warp, out, constant):
        out[0] = wt.PerLane(constant).astype(f32).view(i32)

    out = np.zeros(1, i32)
    sign_of[1, 32](out, 0.0)
    sign_of[1, 32](out, -0.0)
    assert out[0] == -(2**31)


def test_ever_new_variants_warn_once():
    @wt.kernel
    def store(warp: Warp, out: Buffer[i32], n: int) -> None:
        out[0] = n

    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        for n in range(40):
            store[1, 32](np.zeros(1, i32), n)
    assert [
        ("`n`" in str(w.message), "Uniform[i32]" in str(w.message), w.filename) for w in seen
    ] == [(True, True, __file__)]


def test_kernels_and_launches_pickle():
    assert pickle.loads(pickle.dumps(fill)) is fill
    assert pickle.loads(pickle.dumps(fill.using(width=64))) is fill.using(width=64)
    out = np.zeros(4, i32)
    pickle.loads(pickle.dumps(fill.using(width=64)[1, 64]))(out, 3)
    assert (out == 3).all()


def test_a_notebooks_kernel_takes_its_text_along():
    cloudpickle, linecache = pytest.importorskip("cloudpickle"), pytest.importorskip("linecache")
    kernel = module_from(
        text_of("@wt.device\ndef twice(v):\n    return 2 * v\n---\nout[i] = twice(x[i])")
    )["k"]
    x, out = arguments()
    kernel[2, 128](x, out.copy())
    sent = cloudpickle.dumps(kernel.using(width=64))
    del linecache.cache[kernel.__wrapped__.__code__.co_filename]
    pickle.loads(sent)[2, 128](x, out)
    assert (out == 2 * x).all()


@pytest.mark.skipif(wt.gpu_available(), reason="there is a GPU")
def test_real_cupy_arrays_without_a_driver():
    cupy = pytest.importorskip("cupy")
    driver.gpu.cache_clear()  # of what a mock device said
    memory = cupy.cuda.UnownedMemory(2**40, 4096, None, device_id=0)
    out = cupy.ndarray(100, i32, cupy.cuda.MemoryPointer(memory, 0))
    assert "out_stride0" in fill[1, 32].source(out[::2], 1)
    with pytest.raises(wt.LaunchError, match="nvidia-smi"):
        fill[1, 32](out, 1)
