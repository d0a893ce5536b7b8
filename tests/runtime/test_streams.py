"""Which stream a launch takes, and what it is ordered against, as the mock device records it.

CPU tensors pose as the device's, and a CuPy stream as torch's current one.
"""

from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from corpus.launches import Exporter, axpy

import warptypes as wt
from warptypes import f32, routines
from warptypes._runtime import tensors
from warptypes._runtime.launch import Launch


@pytest.fixture
def ones(cupy, mock):
    def make():
        array = cupy.asarray(np.ones(32, f32))
        cupy.cuda.Device().synchronize()
        return array

    return make


@pytest.fixture
def new_stream(cupy, mock):
    return lambda: cupy.cuda.Stream(non_blocking=True)


@pytest.fixture
def posing(mock, new_stream, monkeypatch):
    torch = pytest.importorskip("torch")
    state = SimpleNamespace(torch=torch, stream=new_stream())
    monkeypatch.setattr(tensors, "gpu_of", lambda tensor, name: 0)
    monkeypatch.setattr(tensors, "stream_getter", lambda: lambda device: state.stream.ptr)
    with ExitStack() as stack:

        def tensor(dtype=torch.float32):
            made = torch.ones(32).to(dtype)
            stack.enter_context(mock.adopted(made.data_ptr(), made.nbytes))
            stack.callback(lambda: made)
            return made

        state.ones = tensor
        yield state


def waits(seen):
    return [call[0] for call in seen.calls if "Synchronize" in call[0] or "Wait" in call[0]]


def fresh(kernel=axpy):
    return Launch(kernel, (1, 1, 1), (32, 1, 1))


def test_cupys_current_stream_or_a_chosen_one(mock, ones, new_stream):
    x, y, first, second = ones(), ones(), new_stream(), new_stream()
    bare = SimpleNamespace(__cuda_stream__=second.__cuda_stream__)
    torchs = SimpleNamespace(cuda_stream=second.ptr, device=SimpleNamespace(index=0))
    with mock.recording() as seen, first:
        for stream in None, second, bare, torchs:
            for _ in range(2):
                axpy.using(stream=stream)[1, 32](1, x, y)
    assert [launch.stream for launch in seen.launches] == [first.ptr] * 2 + [second.ptr] * 6
    assert not waits(seen)


def test_a_stream_of_another_device(cupy, ones, new_stream):
    with cupy.cuda.Device(1):
        stream = new_stream()
    with pytest.raises(wt.LaunchError, match="stream is on GPU 1"):
        axpy.using(stream=stream)[1, 32](1, ones(), ones())


def test_dlpack_is_told_the_stream_and_the_host_waits(mock, ones, new_stream):
    x, y, stream = Exporter(ones()), ones(), new_stream()
    with mock.recording() as seen:
        axpy[1, 32](1, x, y)
    assert waits(seen) == ["cudaStreamSynchronize"]
    with stream:
        axpy[1, 32](1, x, y)
    axpy.using(stream=stream)[1, 32](1, x, y)
    assert x.streams == [1, stream.ptr, stream.ptr]


def test_an_interface_that_names_its_stream(mock, ones, new_stream):
    x, y, theirs = ones(), ones(), new_stream()
    interface = y.__cuda_array_interface__ | {"stream": theirs.ptr}
    with mock.recording() as seen:
        axpy.using(stream=theirs)[1, 32](1, x, y)
        axpy[1, 32](1, x, SimpleNamespace(__cuda_array_interface__=interface))
        axpy.using(stream=theirs)[1, 32](1, x, y)
    assert len(seen.launches) == 3 and not seen.hazards
    assert "cudaStreamSynchronize" not in waits(seen)


def test_tensors_go_to_torchs_current_stream(mock, posing, new_stream, monkeypatch):
    launch, x, y, streams = fresh(), posing.ones(), posing.ones(), [posing.stream, new_stream()]
    with mock.recording() as seen:
        launch(1, x, y)
        monkeypatch.setattr(Launch, "_run", None)  # the rest are warm
        launch(1, posing.ones(), y)
        posing.stream = streams[1]
        launch(1, x, y)
    assert [work.stream for work in seen.launches] == [streams[n].ptr for n in (0, 0, 1)]
    assert not waits(seen)
    assert (y.tolist(), x._version, y._version) == ([4] * 32, 0, 3)


def test_a_warm_launch_still_minds_autograd_and_odd_tensors(posing):
    torch, launch, x = posing.torch, fresh(), posing.ones()
    weight = torch.nn.Parameter(posing.ones())
    with torch.no_grad():
        launch(1, x, weight)
        launch(1, x, weight)
    assert weight._version == 2
    with pytest.raises(wt.LaunchError, match="requires a gradient"):
        launch(1, x, weight)
    launch(1, posing.ones(), x)
    for odd, words in (torch._neg_view(x), "copy"), (x.to_sparse(), "sparse"), (x.to("meta"), "no"):
        with pytest.raises(wt.LaunchError, match=words):
            launch(1, posing.ones(), odd)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_narrow_tensors(posing, name):
    @wt.kernel
    def scale(warp, x, by: wt.Uniform[wt.bf16]):
        x[warp.lane] = (x[warp.lane].astype(f32) * by.astype(f32)).astype(x.dtype)

    x = posing.ones(getattr(posing.torch, name))
    for by in 1.5, 4.0:
        scale[1, 32](x, by)
    assert x.float().tolist() == [6] * 32


def test_a_mix_is_ordered_against_torchs_stream(mock, posing, ones):
    x, t, own = ones(), posing.ones(), posing.ones()
    steps = [
        lambda: axpy[1, 32](1, x, t),
        lambda: routines.reduce(t),
        lambda: wt.PerLane(t) + 1,
    ]
    for step in steps * 2:
        with mock.recording() as seen:
            axpy[1, 32](1, own, t)
            step()
            axpy[1, 32](1, own, t)
        assert seen.launches[1].stream == 0 and not seen.hazards
        assert seen.launches[1].follows(seen.launches[0])
        assert seen.launches[-1].follows(seen.launches[1])


def test_a_chosen_stream_is_not_tied_to_torchs(mock, posing, new_stream):
    x, y, stream = posing.ones(), posing.ones(), new_stream()
    with mock.recording() as seen:
        for _ in range(2):
            axpy.using(stream=stream)[1, 32](1, x, y)
    assert [launch.stream for launch in seen.launches] == [stream.ptr] * 2 and not waits(seen)


def replayed_twice(stream, launch):
    launch()
    stream.synchronize()
    stream.begin_capture()
    try:
        launch()
    finally:
        graph = stream.end_capture()
    for _ in range(2):
        graph.launch(stream)
    stream.synchronize()


@pytest.mark.parametrize("wrap", [lambda array: array, Exporter])
def test_a_graph_holds_a_warm_launch(cupy, wrap):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, y = cupy.asarray(np.ones(32, f32)), cupy.asarray(np.ones(32, f32))
        replayed_twice(stream, lambda: axpy[1, 32](10, wrap(x), y))
        assert y.get().tolist() == [31] * 32


def test_a_graph_holds_a_launch_on_tensors(posing):
    launch, x, y = fresh(), posing.ones(), posing.ones()
    replayed_twice(posing.stream, lambda: launch(10, x, y))
    assert y.tolist() == [31] * 32
