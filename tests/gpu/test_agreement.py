"""A GPU against the simulator. Other files have `gpu` tests of their own."""

import random

import numpy as np
import pytest
from corpus import launches, memory, python
from support.host import assert_same_bits
from support.random_kernels import accepted_kernel
from support.samples import sample
from support.texts import arguments, kernel_from

pytestmark = pytest.mark.gpu


def agree(cupy, launch, *args, what=""):
    there = [cupy.asarray(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
    launch(*args)
    launch(*there)
    for got, want in zip(there, args, strict=True):
        if isinstance(want, np.ndarray):
            assert_same_bits(got.get(), want, what)


@pytest.mark.parametrize("seed", range(40))
def test_random_kernels(cupy, seed, width):
    text, launch, args, _ = accepted_kernel(random.Random(seed), width)
    agree(cupy, launch, *args, what=text)


@pytest.mark.parametrize("name", python.CASES)
def test_python_semantics(cupy, name):
    agree(cupy, kernel_from(python.CASES[name])[2, 128], *arguments())


def test_ids_and_shared_memory(cupy, width):
    def using(kernel):
        return kernel.using(width=width)

    flag, data = np.zeros(1, np.int32), np.zeros(1, np.int32)
    agree(cupy, using(memory.hand_over)[1, 128], flag, data, np.zeros(128, np.int32))
    agree(cupy, using(memory.ids)[(3, 1, 2), (16, 8)], np.zeros((768, 15), np.int32))
    agree(cupy, using(memory.mirror_twice)[2, 64], np.zeros(128, np.int32), 7000)
    x = sample(np.dtype("f4"), 384)
    agree(cupy, using(memory.block_collectives)[2, 192], x, np.zeros((384, 9), "f4"))


@pytest.mark.parametrize(("skip", "step"), [(0, 1), (1, 1), (0, 2)])
def test_vectors_on_views(cupy, skip, step):
    x = cupy.arange(128 * step + skip, dtype="f4")[skip::step]
    out = cupy.zeros(128 + skip, "f4")[skip:]
    memory.reverse_runs[1, 32](x, out, 4)
    assert_same_bits(out.get(), x.get().reshape(32, 4)[:, ::-1].ravel())


def test_repeated_launches_on_a_stream(cupy):
    with cupy.cuda.Stream(non_blocking=True):
        x, y = cupy.ones(2**20, "f4"), cupy.zeros(2**20, "f4")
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
