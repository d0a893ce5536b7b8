"""Launches through the real CuPy: other libraries' arrays, devices, and warm launches."""

from types import SimpleNamespace

import numpy as np
import pytest
from corpus.launches import Exporter, axpy

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, f32, i32
from warptypes._runtime.launch import Launch


def floats(n=40):
    return np.arange(n, dtype=f32)


def described(array, **changes):
    return SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__ | changes)


@pytest.fixture
def full_launches(monkeypatch):
    """Grows by one for each launch that is not a replay."""
    seen, run = [], Launch._run
    monkeypatch.setattr(Launch, "_run", lambda self, *args: seen.append(1) or run(self, *args))
    return seen


@pytest.mark.parametrize("wrap", [Exporter, lambda a: Exporter(a, "old"), described])
def test_other_libraries_arrays(cupy, wrap):
    x, y = cupy.asarray(floats(80)), cupy.asarray(np.zeros(40, f32))
    axpy[2, 32](1, wrap(x[::-2]), wrap(y))
    axpy[2, 32](1, wrap(x[:0]), wrap(y[:0]))
    np.testing.assert_array_equal(y.get(), floats(80)[::-2])


@pytest.mark.parametrize(
    ("wrap", "words"),
    [
        (lambda a: Exporter(a, "read-only"), "is read-only"),
        (lambda a: Exporter(a, "copy"), "as a copy"),
        (lambda a: described(a, data=(a.data.ptr, True)), "is read-only"),
    ],
)
def test_read_but_not_written(cupy, wrap, words):
    x, y = cupy.asarray(floats()), cupy.asarray(floats())
    axpy[2, 32](1, wrap(x), y)
    with pytest.raises(wt.LaunchError, match=words):
        axpy[2, 32](1, x, wrap(y))
    np.testing.assert_array_equal(y.get(), 2 * floats())


def test_refused(cupy):
    x, y, host = cupy.asarray(floats()), cupy.asarray(floats()), floats()
    for args, words in [
        ((x, host), "`x` is on GPU 0, but `y` is on the host"),
        ((described(x, mask=x), y), "has a mask"),
        ((described(x, typestr=">f4"), y), "byte-swapped"),
        ((described(x, strides=(2,)), y), "not aligned"),
        ((described(x, typestr="what"), y), "cannot be read"),
        ((described(x, data=(host.ctypes.data, False)), y), "no GPU has"),
        ((wt.like(f32, 40), y), "no memory"),
    ]:
        with pytest.raises(wt.LaunchError, match=words):
            axpy[2, 32](1, *args)
    with pytest.raises(wt.LaunchError, match="runs on NumPy arrays"):
        wt.simulate(axpy[2, 32], 1, x, y)


def test_warm_launches_take_other_addresses_scalars_and_keywords(cupy, full_launches):
    launch, xs = Launch(axpy, (2, 1, 1), (32, 1, 1)), [cupy.asarray(floats() + n) for n in range(4)]
    y, want = cupy.asarray(np.zeros(40, f32)), np.zeros(40, f32)
    for a, x in zip((1.0, 2.5, -0.5, 3.0), xs, strict=True):
        launch(a, x, y=wt.output(y), times=1)
        want += f32(a) * x.get()
    assert len(full_launches) == 1
    launch(1.0, xs[0], y=y, times=2)
    np.testing.assert_array_equal(y.get(), want + 2 * floats())
    for a, words in (1e39, "cannot hold"), (np.float64(1), "must hold f32"):
        with pytest.raises(wt.LaunchError, match=words):
            launch(a, xs[0], y=y, times=1)


def test_warm_launches_still_see_overlap_and_aliases(cupy, full_launches):
    launch, both = Launch(axpy, (1, 1, 1), (32, 1, 1)), cupy.asarray(floats(64))
    want = floats(64)
    for x, y in [(0, 32), (32, 0), (0, 0), (32, 32), (0, 16), (16, 0), (32, 0), (16, 16)]:
        launch(1, both[x : x + 16], both[y : y + 16])
        want[y : y + 16] += want[x : x + 16]
    assert len(full_launches) == 2
    np.testing.assert_array_equal(both.get(), want)
    for x, y in (0, 12), (12, 0):
        with pytest.raises(wt.LaunchError, match="overlaps"):
            launch(1, both[x : x + 16], both[y : y + 16])
    launch(1, both[0:32:2], both[32::2])
    launch(1, both[0:32:2], both[1:32:2])
    with pytest.raises(wt.LaunchError, match="overlaps"):
        launch(1, both[4:36:2], both[0:32:2])


def test_warm_launches_take_tuples(cupy, full_launches):
    @wt.kernel
    def add(warp: Warp, job: tuple[Buffer[i32], tuple[Uniform[i32], int]]) -> None:
        out, (value, times) = job
        out[warp.lane] += value * times

    out = cupy.asarray(np.zeros(32, i32))
    for value, times in (1, 1), (2, 1), (3, 10), (4, 10), (5, 1):
        add[1, 32]((out, (value, times)))
    assert (len(full_launches), out.get()[0]) == (2, 78)


def test_a_warm_launch_sees_a_changed_global(cupy):
    @wt.kernel
    def fill(warp, out):
        out[warp.lane] = value

    out = cupy.asarray(np.zeros(32, i32))
    for value in 1, 1, 2:
        fill[1, 32](out)
        assert out.get()[0] == value


def test_variants_that_differ_only_in_dynamic_shared_memory(cupy):
    @wt.kernel
    def staged(warp: Warp, x: Buffer[f32], capacity: int) -> None:
        room, t = warp.block.shared(f32, capacity), warp.block.thread
        room[t] = x[t]
        warp.block.sync()
        x[t] = room[31 - t]

    x = cupy.asarray(floats(32))
    for capacity in 15000, 13000, 15000:
        staged[1, 32](x, capacity)
    np.testing.assert_array_equal(x.get(), floats(32)[::-1])


def test_more_shared_memory_than_the_device_has(cupy, mock):
    @wt.kernel
    def staged(warp: Warp, x: Buffer[f32]) -> None:
        room = warp.block.shared(f32, 20000)
        room[warp.lane] = x[warp.lane]

    with mock.device("sm_75"), pytest.raises(wt.LaunchError, match="80000 bytes of shared"):
        staged[1, 32](cupy.asarray(floats()))


def test_the_arrays_device_runs_it(cupy, mock):
    for number in 1, 1, 0:
        with cupy.cuda.Device(number):
            x, y = cupy.asarray(floats()), cupy.asarray(floats())
        with mock.recording() as seen:
            axpy[2, 32](1, x, described(y) if number == 0 else y)
            axpy[0, 32](1, x, y)
        assert [launch.device for launch in seen.launches] == [number]
    assert cupy.cuda.Device().id == 0


def test_a_device_newer_than_nvrtc_gets_ptx(cupy, mock):
    with mock.device("sm_990"):
        x = cupy.asarray(floats())
        axpy[2, 32](2, x, x)
        np.testing.assert_array_equal(x.get(), 3 * floats())


def test_eager_values_stay_on_their_device(cupy, mock):
    with cupy.cuda.Device(1):
        x = wt.PerLane(cupy.asarray(np.arange(32, dtype=i32)))
    warp = wt.Warp()
    with mock.recording() as seen, warp.only(x < 20), warp.only(warp.lane >= 10) as group:
        assert group.sum(x).get()[10] == sum(range(10, 20))
    assert {launch.device for launch in seen.launches} == {1}


def test_a_device_too_old_is_refused_in_a_line(cupy, mock):
    with mock.device("sm_61"):
        x = cupy.asarray(floats())
        axpy[2, 32](2, x, x)
        with pytest.raises(wt.LaunchError, match="needs sm_70 or later, but the target is sm_61"):
            wt.routines.scan(x)


def test_requirements_hold_at_warm_launches(cupy, full_launches):
    @wt.kernel
    def fill(warp: Warp, out: Buffer[i32], n: Uniform[i32]) -> None:
        wt.require(n <= out.size)
        out[0] = 1

    out = cupy.asarray(np.zeros(4, i32))
    fill[1, 1](out, 4)
    with pytest.raises(wt.LaunchError, match="n = 5"):
        fill[1, 1](out, 5)
    assert len(full_launches) == 1
