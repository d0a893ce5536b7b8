"""`wt.require` and `wt.assume`, which need no solver."""

from typing import Any

import numpy as np
import pytest

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, f32, i32

B, N = Buffer[i32], Uniform[i32]


def zeros(*shape):
    return np.zeros(shape, i32)


@wt.kernel
def flat_rows(warp: Warp, x: B, rows: N, columns: N, stated: bool = True) -> None:
    if stated:
        wt.require(rows >= 0 and columns >= 0 and rows * columns <= x.size)
        wt.require(x.size // (columns + 1) < 2**31)
    for r in wt.range(warp.grid.warp, rows, warp.grid.warps):
        for c in wt.range(warp.lane, columns, warp.width):
            x[r * columns + c] = r


def test_a_requirement_does_not_wrap_and_shows_its_values():
    x = zeros(300)
    flat_rows[2, 64](x, 10, 30)
    assert x[-1] == 9
    with pytest.raises(wt.LaunchError) as caught:
        flat_rows[2, 64](x, 65536, 65536)
    text = str(caught.value)
    assert "`rows * columns <= x.size`" in text
    assert "rows = 65536, columns = 65536, x.size = 300" in text
    assert caught.value.filename == __file__


def test_a_requirement_emits_no_code():
    def statements(stated):
        text = flat_rows[2, 64].source(zeros(300), 10, 30, stated)
        return [line for line in text.splitlines() if not line.strip().startswith("//")]

    assert statements(True) == statements(False)


@wt.device
def needs_a_row_each(warp: Warp, x: B) -> None:
    wt.require(x.shape[0] >= warp.grid.warps)


@wt.kernel
def forms(warp: Warp, x: B, y: Buffer[Any] | None, n: N, eps: Uniform[f32]) -> None:
    rows, columns = x.shape
    cells = rows * columns * n
    needs_a_row_each(warp, x)
    wt.require(y is None or y.shape == x.shape)
    wt.require(0 < eps < 1 and n & (n - 1) == 0 and not cells > 2**32)
    wt.require(wt.ceil_div(columns, n) <= max(warp.grid.blocks_xyz[1], 2))
    wt.require(all(extent % 2 == 0 for extent in x.shape))


@pytest.mark.parametrize(
    ("grid", "args", "broken"),
    [
        (2, (zeros(2, 4), None, 2, 0.5), None),
        (2, (zeros(2, 4), zeros(2, 4), 2, 0.5), None),
        ((1, 4), (zeros(4, 4), None, 1, 0.5), None),
        (3, (zeros(2, 4), None, 2, 0.5), "warp.grid.warps = 3"),
        (2, (zeros(2, 4), zeros(4, 2), 2, 0.5), r"y.shape\[0\] = 4"),
        (2, (zeros(2, 4), zeros(8), 2, 0.5), "y.shape == x.shape"),
        (2, (zeros(2, 4), None, 2, float("nan")), "eps = nan"),
        (2, (zeros(2, 4), None, 3, 0.5), "n = 3"),
        (2, (zeros(2, 4), None, 2**30, 0.5), "cells = 8589934592"),
        (2, (zeros(2, 4), None, 0, 0.5), "undefined"),
        (2, (zeros(2, 4), None, 1, 0.5), "ceil_div"),
        (2, (zeros(2, 3), None, 2, 0.5), "extent % 2"),
    ],
)
def test_forms_of_requirement(grid, args, broken):
    if broken is None:
        assert not wt.simulate(forms[grid, 32], *args).faults
    else:
        with pytest.raises(wt.LaunchError, match=broken):
            forms[grid, 32](*args)


@wt.kernel
def misplaced(warp: Warp, x: B, n: N, how: str) -> None:
    if how == "data":
        wt.require(x[0] > 0)
    elif how == "loaded earlier":
        first = x[0]
        wt.require(first < n)
    elif how == "thread":
        wt.require(warp.grid.thread < n)
    elif how == "block":
        wt.require(warp.block.index < n)
    elif how == "branch":
        if n > 0:
            wt.require(x.size >= n)
    elif how == "loop":
        for _ in wt.range(n):
            wt.require(x.size >= n)
    elif how == "after a return":
        if n == 0:
            return
        wt.require(x.size >= n)
    elif how == "reassigned":
        if x.size > 4:
            n = x[0]
        wt.require(n > 0)
    elif how == "message":
        wt.require(n > 0, "n")
    elif how == "array":
        wt.require(x)


@pytest.mark.parametrize(
    "how",
    "data,loaded earlier,thread,block,branch,loop,after a return,reassigned,message,array".split(
        ","
    ),
)
def test_what_the_host_cannot_evaluate_is_a_compile_error(how):
    with pytest.raises(wt.CompileError) as caught:
        misplaced[1, 32](zeros(8), 4, how)
    with open(__file__) as file:
        assert "wt.require" in file.readlines()[caught.value.lineno - 1]


@wt.kernel
def gather(warp: Warp, x: B, where: B, out: B) -> None:
    j = where[warp.lane]
    wt.assume(0 <= j < x.size)
    out[warp.lane] = x[j]


def test_the_simulator_tests_an_assumption():
    gather[1, 32](zeros(9), zeros(32), zeros(32))
    with pytest.raises(wt.KernelFault, match="assumption is false, with j = 9") as caught:
        gather[1, 32](zeros(9), zeros(32) + 9, zeros(32))
    assert caught.value.code == "assertion"


@pytest.mark.parametrize("function", [wt.require, wt.assume])
def test_outside_a_kernel(function):
    with pytest.raises(wt.CompileError, match="only inside a kernel"):
        function(True)
