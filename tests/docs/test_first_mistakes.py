"""The mistakes of a student's first week, and the words that each message must hold."""

import numpy as np
import pytest

import warptypes as wt
from warptypes import PerLane, Warp, f32


def integer_sum(warp, x):
    total = 0
    for j in wt.range(x.size):
        total += x[j]


def whole_array(warp, x):
    x[0] = warp.sum(x)


def true_division(warp, x):
    x[warp.lane + 32 / 2] = 0


def atomic_without_an_index(warp, x):
    x.atomic_add(1.0)


def shuffle_with_a_mask(warp, x):
    x[0] = warp.shuffle_down(0xFFFFFFFF, x[0], 1)


def grid_barrier(warp, x):
    warp.grid.sync()


def numpy_scratch(warp, x):
    scratch = np.zeros(32, f32)
    scratch[warp.lane] = 1


def no_warp(x):
    x[0] = 1


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (integer_sum, "`PerLane(0.0)`"),
        (whole_array, "load one element"),
        (true_division, "divide with `//`"),
        (atomic_without_an_index, "write `.atomic_add(index, value)`"),
        (shuffle_with_a_mask, "write `.shuffle_down(x, distance)`"),
        (grid_barrier, "a second launch"),
        (numpy_scratch, "`warp.block.shared(f32, n)`"),
        (no_warp, "first parameter is always its Warp"),
    ],
)
def test_the_fix(function, words):
    with pytest.raises(wt.WarpError) as caught:
        wt.kernel(function)[1, 32](np.zeros(64, f32))
    assert words in str(caught.value)


def test_blocks_and_threads_the_wrong_way_round():
    @wt.kernel
    def number(warp, x):
        x[warp.block.thread] = warp.grid.thread.astype(f32)

    with pytest.raises(wt.KernelFault, match=r"did you mean `\[1, 64\]`"):
        number[64, 1](np.zeros(64, f32))


def test_the_wrong_way_round_with_no_fault_to_show_it(recwarn):
    @wt.kernel
    def fill(warp, x, by_block: bool):
        x[warp.grid.thread if by_block else warp.block.thread] = 1

    fill[64, 1](np.zeros(64, f32), True)
    fill[1, 64](np.zeros(64, f32), False)
    assert not recwarn
    with pytest.warns(UserWarning, match=r"same work.*did you mean `\[1, 64\]`") as caught:
        fill[64, 1](np.zeros(64, f32), False)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("decorator", (wt.kernel, wt.device))
@pytest.mark.parametrize("options", ({}, {"fast_math": True}))
def test_a_decorator_with_brackets(decorator, options):
    with pytest.raises(wt.CompileError, match=r"no brackets(.|\n)*`k\.using\(") as caught:
        decorator(**options)
    assert caught.value.filename == __file__


def test_launching_a_helper():
    with pytest.raises(wt.LaunchError, match=r"`@wt\.kernel` instead"):
        wt.device(grid_barrier)[1, 32]


def test_a_list_for_a_value():
    with pytest.raises(wt.CompileError, match=r"wrap it in `PerLane\(\.\.\.\)`"):
        Warp(4).sum([1, 2, 3, 4])
    assert int(Warp(4).sum(PerLane([1, 2, 3, 4]))) == 10


def test_reports_compared_without_names():
    @wt.kernel
    def fill(warp, x):
        x[warp.lane] = 1

    reports = [wt.simulate(fill[1, n], np.zeros(32, f32)) for n in (8, 32)]
    assert str(wt.compare(*reports)).split()[:4] == ["report", "1", "report", "2"]
