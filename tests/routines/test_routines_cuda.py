"""The routines as emitted code: on the host, in machine code, and on a GPU if there is one."""

from contextlib import contextmanager

import numpy as np
import pytest
from support import host, mock_device, sass
from support.agreement import to_gpu
from support.routine_kernels import CALLS, cubin_of, footprint
from support.routines import TILE, check_all, values

import warptypes as wt
from warptypes import f16, f32, f64, i8, i32, routines, u8, u32
from warptypes._core.scalars import DTYPES


def twins(args):
    """Copies, in which identical views stay identical."""
    copies = {}
    return [
        copies.setdefault((a.ctypes.data, a.strides, a.dtype), a.copy())
        if isinstance(a, np.ndarray)
        else a
        for a in args
    ]


@contextmanager
def recorded_launches():
    """Gives each launch with its arguments before and after the simulator has run it."""
    launches, simulate = [], wt.Launch.__call__

    def record(launch, *args):
        before = twins(args)
        simulate(launch, *args)
        launches.append((launch, before, twins(args)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wt.Launch, "__call__", record)
        yield launches


def assert_same_on_host(launches):
    host.build([host.source_of(launch, *args) for launch, args, _ in launches])
    for launch, args, results in launches:
        host.run_on_host(launch, *args)
        for got, want in zip(args, results, strict=True):
            if isinstance(want, np.ndarray):
                host.assert_same_bits(got, want, repr(launch))


def test_emitted_code_gives_the_simulators_bits():
    noise = np.random.default_rng(0).standard_normal(2 * TILE + 9)
    with recorded_launches() as launches:
        for width, dtype, narrow in ((32, f32, i8), (64, f64, f16)):
            x = noise.astype(dtype)
            routines.reduce(x, width=width)
            routines.scan(x, width=width)
            routines.reduce(values(narrow, 5 * TILE), "min", width=width)
            routines.compare(x, "<=", x[::-1], width=width)
            routines.byte_histogram(values({32: u8, 64: u32}[width], 40_001), width=width)
        routines.select(values(i32, TILE + 9), ">", 0)
        routines.compact(noise, noise > 0, width=64)
    assert_same_on_host(launches)


def test_gpu_arrays_stay_where_they_are(cupy, mock):
    x = values(i32, 1001)
    there = cupy.asarray(x)
    with mock.recording() as recorded:
        total = routines.reduce(there)
        assert routines.scan(there[:0]).shape == (0,)
    assert [work.kind for work in recorded.work] == ["launch"]
    assert (total.get().shape, total.get()) == ((), x.sum(dtype=i32))
    kept = routines.select(there, ">", routines.reduce(there[:0]))
    np.testing.assert_array_equal(kept.get(), x[x > 0])
    for limit in (-(10**9), 10**9) * 3:  # a repeated launch must not keep its old scalar
        assert routines.select(there, ">", limit).size == np.sum(x > limit)
    with pytest.raises(routines.RoutineError, match="`x` is on GPU 0, but `mask` is on the host"):
        routines.compact(there, x > 0)


# How many 16-byte loads and stores the kernel has for each lane of a thread; and at sm_90 the
# registers of CUB's kernel and its KiB in flight, from benchmarks/instructions.py.
MACHINE_CODE = {
    "reduce": (8, 0, 32, 128),
    "scan": (8, 8, 64, 96),
    "select": (8, 0, 56, 76.5),
    "compact": (8, 0, 56, 67.5),
    "histogram": (2, 0, 40, 18),
}


@pytest.mark.parametrize(("name", "width"), [*((name, 32) for name in MACHINE_CODE), ("scan", 64)])
def test_machine_code_keeps_up_with_cubs(name, width):
    pytest.importorskip("cuda.pathfinder")
    loads, stores, registers, kib_in_flight = MACHINE_CODE[name]
    cubin = cubin_of(lambda: CALLS[name](width))
    wide = [opcode[:3] for opcode in sass.instructions(cubin) if ".128" in opcode]
    assert wide.count("LDG") >= loads * width // 32
    assert wide.count("STG") >= stores * width // 32
    found = footprint(cubin)
    assert found.spill_bytes == 0
    assert found.registers <= registers * width // 32
    assert found.bytes_in_flight >= 1024 * kib_in_flight


def test_mixed_dtypes_keep_their_subnormals(cupy, mock):
    """CuPy's own kernels flush them, so none may do the converting."""
    x = np.array([1e-40, -1e-40, 0, 1], f32)
    there = cupy.asarray(x)
    with mock.recording() as recorded:
        assert routines.compare(there, ">", np.float64(0)).tolist() == [True, False, False, True]
        zeros = cupy.zeros(4, i32)
        host.assert_same_bits(routines.select(there, "<", zeros).get(), x[1:2])
        assert routines.compare(zeros, "<", there).tolist() == [True, False, False, True]
    assert {work.name.partition("_")[0] for work in recorded.launches} == {"compare", "select"}


@pytest.mark.gpu
def test_fp8_arrays_that_must_be_copied():
    x = values(wt.f8e4m3, 600).reshape(20, 30)
    kept = routines.select(to_gpu(x).T, ">", 3)
    host.assert_same_bits(kept.get(), x.T[x.T > 3])


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_on_a_gpu(dtype, width, monkeypatch):
    def on_gpu(routine):
        return lambda x, *args, **options: routine(to_gpu(x), *args, **options).get()

    for name in ("reduce", "scan", "compare", "select"):
        monkeypatch.setattr(routines, name, on_gpu(getattr(routines, name)))
    check_all(values(dtype, 3 * TILE + 5), width)


@pytest.mark.gpu
def test_float_results_repeat_on_a_gpu():
    import cupy

    tiles, repeats = (35, 1) if mock_device.installed() else (1100, 10)
    x = np.random.default_rng(0).standard_normal(tiles * TILE, f32)
    there, total, sums = cupy.asarray(x), routines.reduce(x), routines.scan(x)
    for _ in range(repeats):
        host.assert_same_bits(routines.reduce(there).get(), total)
        host.assert_same_bits(routines.scan(there).get(), sums)
