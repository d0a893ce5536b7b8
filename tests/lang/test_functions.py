"""The math functions, their fast forms, and how they treat Python's numbers."""

import inspect
import math

import numpy as np
import pytest
from support.host import assert_same_bits, run_on_host

import warptypes as wt
from warptypes import PerLane, f32, f64, i32
from warptypes._core.scalars import BF16, F32, F64, float_info
from warptypes._ir.elementwise import ELEMENTWISE
from warptypes._lang import functions

REFERENCES = {
    **{
        getattr(wt, name): getattr(math, name)
        for name in "exp exp2 expm1 log log2 log1p sin cos tanh erf".split()
    },
    wt.rsqrt: lambda x: x**-0.5,
}


@wt.kernel
def transcendentals(warp, x, out, fast: bool):
    v = x[warp.lane]
    for n, function in enumerate(REFERENCES):
        out[n, warp.lane] = function(v, fast=fast).astype(f64)
    out[len(REFERENCES), warp.lane] = (v**1.5).astype(f64)


def on_each_back_end(x, fast, cupy):
    simulated, emitted = np.zeros((2, len(REFERENCES) + 1, 32))
    launch, there = transcendentals[1, 32], cupy.asarray(emitted)
    launch(x, simulated, fast)
    run_on_host(launch, x, emitted, fast)
    launch(cupy.asarray(x), there, fast)
    return simulated, emitted, there.get()


@pytest.mark.parametrize("dtype", [F32, F64, BF16], ids=str)
def test_transcendentals_are_close(dtype, cupy):
    x = np.geomspace(0.01, 9, 32).astype(dtype)
    want = [list(map(f, x.tolist())) for f in (*REFERENCES.values(), lambda v: v**1.5)]
    for got in on_each_back_end(x, False, cupy):
        np.testing.assert_allclose(got, want, rtol=4 * float(float_info(dtype).eps))


def test_fast_forms_are_near_and_flush_subnormals(cupy):
    x = np.concatenate([np.geomspace(0.01, 3, 30), [1e-40, -130]]).astype(f32)
    want = [list(map(f, x[:30].tolist())) for f in REFERENCES.values()]
    for got in on_each_back_end(x, True, cupy):
        np.testing.assert_allclose(got[:-1, :30], want, rtol=2**-10, atol=2**-20)
        row = dict(zip(REFERENCES, got, strict=False))
        assert (row[wt.rsqrt][30], row[wt.log][30], row[wt.exp2][31]) == (np.inf, -np.inf, 0)
        assert row[wt.log1p][30] > 0


def test_fast_holds_for_one_call_alone():
    @wt.kernel
    def both(warp, x):
        x[warp.lane] = wt.exp2(x[warp.lane], fast=True) + wt.exp2(x[warp.lane])

    kernel = both[1, 32].source(np.zeros(32, f32)).partition("__global__")[2]
    assert kernel.count("wt::fast_exp2(") == kernel.count("::exp2f(") == 1
    with pytest.raises(wt.CompileError, match="compile-time bool"):
        wt.exp(PerLane(1.0), fast=PerLane(True))


def test_rounding_and_signs():
    x = PerLane([-2.5, -1.5, -0.5, -0.2, 0.5, 1.5, 2.7, math.inf] * 4)
    assert_same_bits(wt.rint(x).get()[:8], f32([-2, -2, -0.0, -0.0, 0, 2, 3, math.inf]))
    assert_same_bits(wt.trunc(x).get()[:8], f32([-2, -1, -0.0, -0.0, 0, 1, 2, math.inf]))
    assert wt.copysign(3, x)[2:6] == [-3, -3, 3, 3]
    assert wt.isinf(x)[6:8] == wt.isfinite(x)[7:9] == [False, True]


def test_python_ints_get_pythons_results():
    assert (wt.popcount(2**100 - 1), wt.first_set(-8), wt.last_set(2**70)) == (100, 3, 70)
    assert (wt.first_set(0), wt.last_set(0), wt.popcount(i32(-1))) == (-1, -1, 32)
    assert (wt.abs(-(2**63)), wt.minimum(2**63, -1)) == (2**63, -1)
    assert wt.ceil_div(2**70 + 1, 2) == 2**69 + 1
    assert (wt.maximum(1, 2.5), wt.rint(2.5), wt.log2(2**80), wt.isinf(1e300)) == (
        2.5,
        2,
        80,
        False,
    )
    for function in wt.popcount, wt.last_set:
        with pytest.raises(wt.CompileError, match=r"negative(.|\n)*i32\(n\)"):
            function(-1)
    with pytest.raises(wt.KernelFault, match="divided by zero"):
        wt.ceil_div(1, 0)


def test_each_function_is_declared_exported_and_documented():
    ours = inspect.getmembers(functions, lambda f: inspect.getmodule(f) is functions)
    assert len(ours) > 25
    for name, function in ours:
        assert name in ELEMENTWISE and name in wt.__all__ and function.__doc__
        assert not ELEMENTWISE[name].fast or "fast" in inspect.signature(function).parameters
