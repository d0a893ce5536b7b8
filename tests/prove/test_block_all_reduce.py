"""Proofs about kernels that combine a whole block's values by their own operator."""

import numpy as np
import pytest

import warptypes as wt
from warptypes import f32, i32

pytest.importorskip("z3")


@wt.device
def larger(a, b):
    return wt.maximum(a[0], b[0]), wt.where(b[0] > a[0], b[1], a[1])


@wt.kernel
def vote_for_largest(warp, x, votes, place):
    t = warp.block.thread
    _, best = warp.block.all_reduce((x[t], t), larger)
    votes.atomic_add(best, 1)
    place[0] = best


def proof(threads, places):
    x = np.arange(threads, dtype=f32)
    launch = vote_for_largest[1, threads]
    return wt.prove(launch, x, np.zeros(places, i32), np.zeros(1, i32), sizes="given", timeout=10)


@pytest.mark.parametrize("threads", [40, 128])
def test_an_argmax_is_proved(threads):
    assert proof(threads, threads).verdict == "proved"


def test_an_argmax_may_be_in_the_last_warp():
    assert proof(40, 39).verdict != "proved"
