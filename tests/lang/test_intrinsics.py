"""Functions that users make from PTX."""

import numpy as np
import pytest
from support.host import assert_same_bits

import warptypes as wt
from warptypes import PerLane, SingleLane, Uniform, Warp, bf16, f16, f32, f64, i8, i32, i64, u32

high = wt.intrinsic(
    "mul.hi.u32 %0, %1, %2;",
    (u32, u32),
    u32,
    simulate=lambda a, b: a.astype(np.uint64) * b >> 32,
)
# It sets its result before it reads its last operand, and has a register and awkward comments.
twice_plus = wt.intrinsic(
    '.reg .s32 t; // "$1" \\ ??/ {\nmov.b32 t, %1; add.s32 %0, t, t; /* ) */ add.s32 %0, %0, %1;',
    (i32,),
    i32,
    simulate=lambda x: 3 * x,
)
CONVERSIONS = [
    (wt.intrinsic(f"{ptx} %0, %1;", (source,), result, simulate=meaning), source)
    for ptx, source, result, meaning in [
        ("neg.f16", f16, f16, np.negative),
        ("cvt.rn.bf16.f32", f32, bf16, lambda x: x),
        ("cvt.rn.f64.s64", i64, f64, lambda x: x.astype(f64)),
        ("shr.s16 %0, %1, 1; mov.b16 %0, %0; //", i8, i8, lambda x: x >> 1),
    ]
]


@wt.kernel
def uses_them(warp, x, out):
    v = x[warp.lane]
    tripled = v
    for _ in wt.range(x.size // 16):
        tripled = twice_plus(tripled)
    results = [high(v.view(u32), 0x9E3779B9), tripled, twice_plus(twice_plus(v)), twice_plus(5)]
    results += [function(v.astype(source)) for function, source in CONVERSIONS]
    for n, result in enumerate(results):
        out[n, warp.lane] = result.astype(f64)


def test_the_ptx_agrees_with_its_meaning(cupy):
    x, out = np.arange(-16, 16, dtype=i32) * 37, np.zeros((8, 32))
    there = cupy.asarray(out)
    uses_them[1, 32](x, out)
    uses_them[1, 32](cupy.asarray(x), there)
    assert out[0].tolist() == [n % 2**32 * 0x9E3779B9 >> 32 for n in x.tolist()]
    assert_same_bits(out[1], 9.0 * x)
    assert_same_bits(there.get(), out)


def test_hip_refuses_it_at_its_line():
    with pytest.raises(wt.CompileError, match=r"wt.intrinsic(.|\n)*twice_plus\(tripled\)"):
        uses_them[1, 32].source(np.zeros(32, i32), np.zeros((8, 32)), target="hip")


def test_it_keeps_its_operands_category():
    warp = Warp(32)
    operands = [warp.lane, warp.sum(warp.lane), warp.reduce_sum(warp.lane), 2]
    assert [type(twice_plus(x)) for x in operands] == [PerLane, Uniform, SingleLane, Uniform]
    assert twice_plus(warp.lane)[5] == 15


def test_it_can_be_made_in_a_kernel_or_passed_to_one():
    @wt.kernel
    def both(warp, x, given):
        made = wt.intrinsic("neg.s32 %0, %1;", (i32,), i32, simulate=np.negative)
        x[warp.lane] = made(given(warp.lane))

    x = np.zeros(32, i32)
    both[1, 32](x, twice_plus)
    assert x.tolist() == [-3 * n for n in range(32)]


def made(ptx="neg.f32 %0, %1;", operands=(f32,), result=f32, simulate=np.negative):
    return wt.intrinsic(ptx, operands, result, simulate=simulate)


X = PerLane([1.0] * 32)


@pytest.mark.parametrize(
    ("message", "misuse"),
    [
        ("not a str", lambda: made(b"neg.f32 %0, %1;")),
        ("never sets", lambda: made("")),
        ("never sets", lambda: made("neg.f32 %1, %1; // %0")),
        ("semicolon", lambda: made("neg.f32 %0, %1")),
        ("has 1 operand", lambda: made("add.f32 %0, %1, %2;")),
        ("no operand", lambda: made("mov.u32 %0, %laneid;")),
        ("no operand", lambda: made("mov.u32 %0, %%tid.x;")),
        ("`ld`", lambda: made("ld.global.f32 %0, [%1];")),
        ("`shfl`", lambda: made("{ .reg .pred p; @p shfl.sync.idx.b32 %0, %1, 0, 31, -1; }")),
        ("`again`", lambda: made("again: neg.f32 %0, %1; bra again;")),
        ("`.shared`", lambda: made(".shared .b32 s; neg.f32 %0, %1;")),
        ("not matched", lambda: made("} neg.f32 %0, %1; {")),
        ("ASCII", lambda: made("neg.f32 %0, %1; // \N{MINUS SIGN}")),
        ("10,000", lambda: made("neg.f32 %0, %1;" * 1000)),
        ("with the comma", lambda: made(operands=f32)),
        ("with the comma", lambda: made(operands=())),
        ("not an element type", lambda: made(operands=(float,))),
        ("bool_", lambda: made(result=wt.bool_)),
        ("not a function", lambda: made(simulate="neg")),
        ("given 2 operands", lambda: made()(X, X)),
        ("given keywords", lambda: made()(x=X)),
        ("f32 meets i32", lambda: made()(X.astype(i32))),
        ("gave shape", lambda: made(simulate=np.sum)(X)),
        ("gave bool_", lambda: made(simulate=np.isnan)(X)),
        ("raised TypeError", lambda: made(simulate=lambda: 0)(X)),
    ],
)
def test_misuse(message, misuse):
    with pytest.raises(wt.CompileError, match=message) as caught:
        misuse()
    assert caught.value.filename == __file__
