"""A GPU against the simulator. Other files have `gpu` tests of their own."""

import numpy as np
import pytest
from corpus import launches, memory, python
from support import fuzz
from support.agreement import agree
from support.host import assert_same_bits
from support.samples import sample
from support.texts import arguments, kernel_from

import warptypes as wt

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("seed", range(80))
def test_random_kernels(seed):
    assert fuzz.check_on_gpu([seed])["kernels"] == 1


@pytest.mark.parametrize("name", python.CASES)
def test_python_semantics(name):
    agree(kernel_from(python.CASES[name])[2, 128], *arguments())


def test_ids_and_shared_memory(width):
    def using(kernel):
        return kernel.using(width=width)

    flag, data = np.zeros(1, np.int32), np.zeros(1, np.int32)
    agree(using(memory.hand_over)[1, 128], flag, data, np.zeros(128, np.int32))
    agree(using(memory.ids)[(3, 1, 2), (16, 8)], np.zeros((768, 15), np.int32))
    agree(using(memory.mirror_twice)[2, 64], np.zeros(128, np.int32), 7000)
    x = sample(np.dtype("f4"), 384)
    agree(using(memory.block_collectives)[2, 192], x, np.zeros((384, 9), "f4"))


@wt.kernel
def extremes(warp, x, low, high, order: str):
    i = warp.grid.thread
    low.atomic_min(i % low.size, x[i], order=order)
    high.atomic_max(i % low.size, x[i], order=order)


@pytest.mark.parametrize("dtype", ("f4", "f8"))
@pytest.mark.parametrize("order", ("relaxed", "release"))
def test_float_atomics_that_mostly_change_nothing(dtype, order):
    x = sample(np.dtype(dtype), 512, awkward=0.03)
    args = x, x[:16].copy(), x[16:32].copy(), order
    agree(extremes[4, 128], *args)
    assert ("/* releases */" in extremes[4, 128].source(*args)) == (order == "release")


@pytest.mark.parametrize(("skip", "step"), [(0, 1), (1, 1), (0, 2)])
def test_vectors_on_views(cupy, skip, step):
    x = cupy.arange(128 * step + skip, dtype="f4")[skip::step]
    out = cupy.zeros(128 + skip, "f4")[skip:]
    memory.reverse_runs[1, 32](x, out, 4)
    assert_same_bits(out.get(), x.get().reshape(32, 4)[:, ::-1].ravel())


def test_repeated_launches_on_a_stream(cupy):
    with cupy.cuda.Stream(non_blocking=True):
        x, y = cupy.ones(2**16, "f4"), cupy.zeros(2**16, "f4")
        for a in range(5):
            launches.axpy.forall(x.size)(a, x, y)
        assert (y.get() == 10).all()


def test_torch_tensors_on_their_own_stream(cupy):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs torch with a real GPU")
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.ones(2**24, device="cuda").cumsum(0).clamp(max=1)
        y = torch.zeros(2**25, device="cuda")[::2]
        launches.axpy.forall(len(x))(2, x, y)
        assert bool((y == 2).all())
