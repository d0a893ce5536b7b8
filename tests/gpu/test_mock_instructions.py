"""The mock device's instructions against NumPy, ml_dtypes, exact fractions and CuTe's layouts.

Nothing here comes from warptypes, since the mock device is the check on it.
"""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from support.host import assert_same_bits
from support.mock_device.handwritten import evaluate, run

pytestmark = pytest.mark.usefixtures("mock")

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
BYTES = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}
ALL_16_BITS = np.arange(2**16, dtype="u2")


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def as_type(bits, dtype):
    return bits.astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


def random_floats(dtype, shape):
    return as_type(np.random.default_rng(0).integers(0, 2**64, shape, "u8"), dtype)


@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_conversions_of_every_half_and_of_every_tie(name):
    halves = ALL_16_BITS.view(FLOATS[name])
    wide = halves.astype("f4")
    assert_same_bits(as_type(evaluate(f"cvt.f32.{name}", halves), "f4"), wide)
    ties = ((wide.astype("f8") + np.roll(wide, 1)) / 2).astype("f4")
    x = np.concatenate([ties, np.nextafter(ties, np.inf), np.float32([65520, 3.4e38])])
    pairs = evaluate(f"cvt.rn.{name}x2.f32", x, x[::-1].copy())
    assert_same_bits(as_type(pairs >> 16, halves.dtype), x.astype(halves.dtype))
    assert_same_bits(as_type(pairs, halves.dtype), x[::-1].astype(halves.dtype))


@pytest.mark.parametrize("name", BYTES)
def test_fp8_saturates(name):
    dtype, x = BYTES[name], ALL_16_BITS.view("f2").astype("f4")
    largest = float(ml_dtypes.finfo(dtype).max)
    pairs = evaluate(f"cvt.rn.satfinite.{name}x2.f32", np.float32(1), x)
    assert_same_bits(as_type(pairs, dtype), x.clip(-largest, largest).astype(dtype))
    assert (as_type(pairs >> 8, dtype) == 1).all()
    back = evaluate(f"cvt.rn.f16x2.{name}x2", ALL_16_BITS).astype("u4").view("f2")
    assert_same_bits(back, ALL_16_BITS.view(dtype).astype("f2"))


@pytest.mark.parametrize("name", FLOATS)
def test_arithmetic(name):
    a, b = random_floats(FLOATS[name], (2, 4096))
    packed = a.itemsize == 2
    for opcode, function in {"add": np.add, "sub": np.subtract, "mul": np.multiply}.items():
        if packed:
            found = evaluate(f"{opcode}.rn.{name}x2", a.view("u4"), b.view("u4")).astype("u4")
        else:
            found = evaluate(f"{opcode}.rn.{name}", a, b).astype(f"u{a.itemsize}")
        assert_same_bits(found.view(a.dtype), function(a, b), opcode)


@pytest.mark.parametrize("name", ["f16", "bf16", "f32"])
def test_fma_rounds_once(name):
    """A product that is a tie, plus the least subnormal, must round away from the even side."""
    dtype = FLOATS[name]
    facts = ml_dtypes.finfo(dtype)
    a, b = np.array([192, 128 * (1 + 3 * float(facts.eps))], dtype)
    tie, step = Fraction(float(a)) * Fraction(float(b)), Fraction(2**14 * float(facts.eps))
    c = np.array([facts.smallest_subnormal, 0, -facts.smallest_subnormal], dtype)
    found = as_type(evaluate(f"fma.rn.{name}", a, b, c), dtype)
    assert [Fraction(float(x)) - tie for x in found] == [step / 2, -step / 2, -step / 2]


def f32(x):
    return int(np.float32(x).view("u4"))


def f64(x):
    return int(np.float64(x).view("u8"))


NAN = f32(np.nan)
# The opcode, its operands, and the low 32 bits of the result, by the PTX manual.
EXAMPLES = [
    ("add.rp.f32", f32(1), f32(1e-30), f32(1) + 1),
    ("add.rz.f32", f32(-1), f32(1e-30), f32(-1) - 1),
    ("mul.rz.f32", f32(3e38), f32(3e38), 0x7F7FFFFF),
    ("add.rm.f64", f64(1), f64(-1e-300), 0xFFFFFFFF),
    ("add.ftz.f32", 1, 1, 0),
    ("add.f32", 1, 1, 2),
    ("add.sat.f32", NAN, 0, 0),
    ("max.f32", NAN, f32(2), f32(2)),
    ("max.NaN.f32", NAN, f32(2), 0x7FFFFFFF),
    ("min.f32", 0, f32(-0.0), f32(-0.0)),
    ("copysign.f32", f32(-1), f32(2), f32(-2)),
    ("ex2.approx.ftz.f32", f32(-130), 0),
    ("lg2.approx.f32", f32(8), f32(3)),
    ("rsqrt.approx.f32", f32(-0.0), f32(-np.inf)),
    ("cvt.rzi.s32.f32", f32(-3e9), 2**31),
    ("cvt.rni.s32.f32", f32(2.5), 2),
    ("cvt.rzi.s32.f32", NAN, 0),
    ("cvt.rzi.s32.f64", f64(np.nan), 2**31),
    ("cvt.rn.f32.u64", 2**63 + 2**39 + 1, f32(2**63) + 1),
    ("cvt.rn.f16.f64", f64(1 + 2**-11 + 2**-40), 0x3C01),
    ("cvt.sat.u8.s32", 2**32 - 5, 0),
    ("cvt.s32.s8", 0x180, 2**32 - 128),
    ("set.ltu.u32.f32", NAN, 0, 2**32 - 1),
    ("set.ne.u32.f32", NAN, 0, 0),
    ("mul.hi.s32", 2**32 - 1, 2, 2**32 - 1),
    ("mul.hi.u64", 2**63, 6, 3),
    ("div.s32", 2**32 - 7, 2, 2**32 - 3),
    ("shl.b32", 1, 33, 0),
    ("shr.s32", 2**31, 40, 2**32 - 1),
    ("shf.l.wrap.b32", 0x80000000, 1, 33, 3),
    ("bfe.s32", 0x80, 4, 4, 2**32 - 8),
    ("bfi.b32", 0xF, 0x10001, 4, 2, 0x10031),
    ("bfind.shiftamt.u32", 1, 31),
    ("brev.b32", 1, 2**31),
    ("prmt.b32", 0x03028100, 0x07060504, 0x9074, 0xFF000704),
    ("lop3.b32", 0xF0, 0xCC, 0xAA, 0x1A, 0x1A),
    ("dp4a.s32.u32", 0x02FF, 0x03FF, 1000, 751),
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example[0])
def test_edge_cases(example):
    opcode, *operands, result = example
    assert int(evaluate(opcode, *map(np.uint64, operands))) % 2**32 == result


@pytest.mark.parametrize(("space", "kept"), [("global", 0), ("shared", 32)])
def test_f32_atomics_flush_subnormals_only_in_global_memory(space, kept):
    where = {"global": "[a]", "shared": "[s]"}[space]
    body = f"""ld.param.u64 a, [p0]; st.{space}.u32 {where}, 0; bar.sync 0;
        red.{space}.add.f32 {where}, 0f00000001; bar.sync 0;
        ld.{space}.u32 r0, {where}; st.u32 [out], r0;"""
    assert (run(body) == kept).all()


@pytest.mark.parametrize(("name", "total"), [("f16", 512), ("bf16", 256)])
def test_half_atomics_round_each_sum(name, total):
    body = f"""ld.param.u64 a, [p1]; ld.u16 r0, [in]; atom.cta.add.noftz.{name} r1, [a], r0;"""
    found = run(body, np.ones(512, FLOATS[name]), threads=512)
    assert found.view(FLOATS[name])[0, 0] == total


def layout(shape, strides):
    """A CuTe layout as a table by lane and value. The first mode varies fastest."""
    offsets = np.tensordot(strides, np.indices(shape), 1)
    return offsets.ravel(order="F").reshape(32, -1, order="F")


# From CUTLASS's mma_traits_sm80.hpp: offsets in A (m, k), B (n, k) and C (m, n), by columns.
A = layout((4, 8, 2, 2, 2), (32, 1, 16, 8, 128))
B = layout((4, 8, 2, 2), (16, 1, 8, 64))
C = layout((4, 8, 2, 2), (32, 1, 16, 8))


def mma(name, a, b, c):
    a, b, c = a.astype(FLOATS[name]), b.astype(FLOATS[name]), c.astype("f4")
    parts = [m.ravel("F")[table].copy().view("u4") for m, table in ((a, A), (c, C), (b, B), (b, B))]
    body = f"""ld.v4.b32 {{r0, r1, r2, r3}}, [in]; ld.v4.b32 {{r6, r7, r8, r9}}, [in+16];
        ld.v2.b32 {{r4, r5}}, [in+32];
        mma.sync.aligned.m16n8k16.row.col.f32.{name}.{name}.f32
          {{r6, r7, r8, r9}}, {{r0, r1, r2, r3}}, {{r4, r5}}, {{r6, r7, r8, r9}};
        st.v4.b32 [out], {{r6, r7, r8, r9}};"""
    d = np.zeros(128, "f4")
    d[C] = run(body, np.hstack(parts), words=4).view("f4")
    return d.reshape(16, 8, order="F")


@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_mma_has_cutlass_fragments(name):
    a, b, c = (np.random.default_rng(1).integers(-9, 9, s) for s in ((16, 16), (8, 16), (16, 8)))
    np.testing.assert_array_equal(mma(name, a, b, c), a @ b.T + c)


@pytest.mark.parametrize(("arch", "kept"), [("sm_80", 0), ("sm_90", 2**-21)])
def test_mma_cuts_products_at_the_chips_precision(mock, arch, kept):
    with mock.device(arch):
        d = mma("f16", np.full((16, 16), 2**-12), np.full((8, 16), 2**-13), np.ones((16, 8)))
    assert (d == 1 + kept).all()


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("transposed", [False, True])
def test_ldmatrix_has_cutlass_fragments(count, transposed):
    """The layouts are those of copy_traits_sm75.hpp, in elements."""
    want = layout((4, 8, 2, count), (16, 1, 8, 64) if transposed else (2, 8, 1, 64))
    results = ", ".join(f"r{n}" for n in range(count))
    body = f"""ld.v4.b32 {{r0, r1, r2, r3}}, [in]; xor.b32 r4, lane, 5; shl.b32 r4, r4, 4;
        st.shared.v4.b32 [r4], {{r0, r1, r2, r3}}; bar.warp.sync -1;
        ldmatrix.sync.aligned.m8n8.x{count}{".trans" * transposed}.shared.b16 {{{results}}}, [r4];
        st.v4.b32 [out], {{r0, r1, r2, r3}};"""
    found = run(body, np.arange(256, dtype="u2"), words=4).view("u2")
    np.testing.assert_array_equal(found[:, : 2 * count], want)
