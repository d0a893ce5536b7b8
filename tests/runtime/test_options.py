"""`using`, `wt.output`, `wt.like`, and copies of a launch's arrays."""

import copy
import pickle

import numpy as np
import pytest
from corpus.launches import axpy

import warptypes as wt
from warptypes import f32
from warptypes._verify.copies import copied

ALL = dict(
    width=64,
    fast_math=True,
    max_steps=9,
    min_blocks=2,
    schedule=0,
    traps=True,
    checked=True,
    arch="sm_80",
    budget=10**6,
)


class Stream:
    __hash__ = None

    def __init__(self, answer=(0, 16)):
        self.__cuda_stream__ = lambda: answer


def floats(n=40):
    return np.arange(n, dtype=f32)


def test_options_add_up_and_pickle():
    kernel = axpy
    for name, value in ALL.items():
        kernel = kernel.using(**{name: value})
    assert kernel is axpy.using(**ALL) is pickle.loads(pickle.dumps(kernel))
    assert kernel._options._asdict() == ALL | {"stream": None}
    assert axpy.using(traps=True).using(traps=False) is axpy


def test_a_kernel_with_a_stream_copies_but_does_not_pickle():
    kernel = axpy.using(stream=Stream())
    assert copy.deepcopy(kernel) is kernel
    with pytest.raises(wt.LaunchError, match="belongs to one process"):
        pickle.dumps(kernel)


def test_many_seeds_keep_few_kernels():
    for seed in range(1000):
        axpy.using(schedule=seed)
    assert len(axpy._family) <= 64


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: axpy.using(width=np.arange(2)), "is no warp's width"),
        (lambda: axpy.using(fast_math=np.arange(2)), "True or False"),
        (lambda: axpy.using(traps="no"), "True or False"),
        (lambda: axpy.using(schedule=-1), "not a seed"),
        (lambda: axpy.using(schedule=True), "not a seed"),
        (lambda: axpy.using(min_blocks=0), "from 1 to 32"),
        (lambda: axpy.using(arch="hopper"), '"sm_90"'),
        (lambda: axpy.using(stream=16), "a CuPy or torch stream"),
        (lambda: axpy.using(stream=Stream((1, 16))), "(0, handle)"),
        (lambda: wt.output([1]), "takes an array"),
        (lambda: wt.like(4, f32), "a dtype first"),
        (lambda: wt.like(f32, (2, -1)), "negative"),
        (lambda: wt.like(f32, (2**40, 2**40)), "no array can have"),
        (lambda: axpy[1, 64](2, wt.like(f32, 40), floats()), "`x` is a `wt.like`"),
    ],
)
def test_refused(call, words):
    with pytest.raises(wt.LaunchError) as caught:
        call()
    assert words in str(caught.value)
    assert caught.value.filename == __file__


def test_like_gives_the_source_of_a_dense_array():
    source, x = axpy[1, 64].source, floats()
    assert source(2, wt.like(f32, 40), wt.output(wt.like(f32, 40))) == source(2, x, floats())
    both = wt.like(f32, [40])
    assert source(2, both, both) == source(2, x, x) != source(2, x, floats())


@pytest.mark.parametrize(
    "x", [floats(80)[::-2], floats(41)[1:], np.broadcast_to(f32(3), 40), floats().astype(">f4")]
)
def test_copies_keep_layout_and_aliases(x):
    for y in x, floats():
        original = axpy[1, 64]._bind((2, x, y), {})
        arguments = copied(original).arguments()
        assert list(arguments) == ["a", "x", "y", "times"]
        twin = arguments["x"]
        assert (twin is arguments["y"]) == (x is y)
        assert not np.shares_memory(twin, x) and (twin == x).all()
        assert (twin.strides, twin.dtype) == (x.strides, x.dtype)
        assert (twin.ctypes.data - x.ctypes.data) % 256 == 0
