"""`all_reduce` with an operator that adds is a sum, and a sort moves values of any type."""

import operator

import numpy as np
import pytest

import warptypes as wt
from warptypes import PerLane, Warp, f8e4m3, f32, i32


@wt.device
def sum_and_max(a, b):
    return b[0] + a[0], wt.maximum(a[1], b[1])


@wt.kernel
def add_up(warp, out, whole_block: bool, item: int, one_lane: bool):
    scope = warp.block if whole_block else warp
    total = scope.all_reduce((warp.lane, warp.lane), sum_and_max)[item]
    if not one_lane or warp.lane == 0:
        out.atomic_add(0, total)


@pytest.mark.parametrize("whole_block", [False, True])
def test_every_lane_adds_the_total(whole_block):
    out = np.zeros(1, i32)
    with pytest.raises(wt.CompileError) as caught:
        add_up[1, 40](out, whole_block, 0, False)
    assert caught.value.code == "warp-replicated"
    add_up[1, 32](out, whole_block, 0, True)
    assert out[0] == 496
    add_up[1, 32](out, whole_block, 1, False)  # a maximum is no sum
    assert out[0] == 496 + 32 * 31


def test_a_total_stays_uniform():
    @wt.kernel
    def k(warp, out):
        total: wt.Uniform[i32] = warp.block.all_reduce(warp.lane, operator.add)
        tile = warp.tile(4)
        if total > 0 and tile.all_reduce(warp.lane, operator.add) > 6:
            out[warp.lane] = tile.sum(total)

    out = np.zeros(8, i32)
    k[1, 8](out)
    assert out.tolist() == [0] * 4 + [112] * 4
    assert Warp(4).all_reduce(PerLane([1, 2, 3, 4]), operator.add).get() == 10


def test_sort_pairs_moves_fp8_values():
    @wt.kernel
    def k(warp, x):
        x[warp.lane] = warp.sort_pairs(-warp.lane, x[warp.lane])[1]

    x = np.arange(8).astype(f8e4m3)
    k[1, 8](x)
    assert x.astype(f32).tolist() == list(range(7, -1, -1))


def test_a_total_can_be_proved_about():
    pytest.importorskip("z3")

    @wt.kernel
    def k(warp, out):
        out.atomic_add(warp.all_reduce(warp.lane, operator.add), 1)

    assert wt.prove(k[1, 4], np.zeros(7, i32), sizes="given").verdict != "refuted"
    assert wt.prove(k[1, 4], np.zeros(6, i32), sizes="given").verdict == "refuted"
