"""A trap is reported at the line that made the value, if the value is then used."""

import itertools

import numpy as np
import pytest
from support.texts import arguments, kernel_from, marked_lines, module_from, text_of

import warptypes as wt
from warptypes import f32, i32
from warptypes._core.scalars import DTYPES, is_signed
from warptypes._ir.operations import OPS, Kind
from warptypes._ir.traps import WRAPPING

# Lane 3 of each warp has a wrapped `big`, a NaN `nan` and an overflowed `inf`.
VALUES = """
odd = (warp.lane == 3).astype(i32)
big = (odd << 30) * 4{big}
nan = wt.sqrt(-odd.astype(f32)){nan}
inf = wt.exp(odd.astype(f32) * 100){inf}
f = warp.block.shared(f32, 128)
t = warp.block.thread
"""
RCP = wt.intrinsic("rcp.rn.f32 %0, %1;", (f32,), f32, simulate=np.reciprocal)
CODES = {"big": "overflow", "nan": "nan", "inf": "overflow"}


def with_values(body, blamed=""):
    return VALUES.format(**{n: "  # !" * (n == blamed) for n in CODES}) + body


def fault_of(case, width=32):
    with pytest.raises(wt.KernelFault) as caught:
        kernel = module_from(text_of(case), RCP=RCP)["k"]
        kernel.using(traps=True, width=width)[2, 128](*arguments())
    assert [caught.value.lineno] == marked_lines(case), str(caught.value)
    return caught.value


REACH_A_USE = [
    ("big", "out[i] = big + 1"),
    ("big", "v = x[big]"),
    ("big", "if big > 0:\n    out[i] = 1"),
    ("big", "assert big >= 0"),
    ("big", "for j in wt.range(big):\n    out[i] = j"),
    ("big", "f[t] = big.astype(f32) + 1"),
    ("big", "f[t] = wt.where(big > 0, 1.0, 2.0)"),
    ("big", "out[i] = (big.astype(u32) >> 3).astype(i32)"),
    ("big", "out.atomic_max(0, big)"),
    ("big", "out[i] = warp.shuffle(i, big)"),
    ("big", "v = warp.shuffle_down(big, 3)\nif warp.lane == 0:\n    out[i] = v"),
    ("big", "out[i] = warp.broadcast(big, 3)"),
    ("big", "out[i] = warp.block.broadcast(big, 67)"),
    ("big", "v = warp.block.min(big)\nif t == 0:\n    out[i] = v"),
    ("big", "v = warp.count(big > 0)\nif t == 0:\n    out[i] = v"),
    ("big", "v = warp.sort(big)\nif t == 0:\n    out[i] = v"),
    ("big", "_, v = warp.sort_pairs(-odd, big)\nif t == 0:\n    out[i] = v"),
    ("big", "v = warp.scan(big, lambda a, b: a | b)\nif t == 9:\n    out[i] = v"),
    (
        "big",
        "with warp.only(t % 2 == 1) as g:\n    v = g.max(big)\n    if t == 1:\n        out[i] = v",
    ),
    ("big", "with warp.partition(big) as g:\n    pass"),
    ("big", "v = PerLane(0)\nfor j in wt.range(3):\n    out[i] = v\n    v = big"),
    ("big", "v = PerLane(0)\nif x[0] == 0:\n    v = big\n    f[t] = 0\nw = v\nv = i\nout[i] = w"),
    ("big", "out[warp.grid.warp] = SingleLane(big, 3)"),
    ("big", "v = warp.tile(4).inclusive_sum(big)"),
    ("big", "mine = warp.local(i32, 2)\nmine[0] = big"),
    ("big", "out.store(i, 1, where=big > 0)"),
    ("big", "out[i] = warp.shuffle_xor((i, big), 1)[1]"),
    ("big", "out[i] = warp.block.all_reduce(big, wt.maximum)"),
    ("big", "f.copy_async(t, x.view(f32), big, 1)"),
    ("nan", "f[t] = nan.astype(f8e4m3).astype(f32)"),
    ("nan", "f[t] = nan * 2"),
    ("nan", "f[t] = wt.maximum(nan, 0.0)"),
    ("nan", "out[i] = nan.astype(i32)"),
    ("nan", "f[t] = wt.where(nan > 0, 1.0, 2.0)"),
    ("nan", "f[t] = warp.max(nan)"),
    ("inf", "f[t] = inf / inf"),
    ("inf", "f[t] = 1 / warp.all_reduce(inf, lambda a, b: a + b)"),
    ("inf", "v = inf\nfor n in wt.range(5):\n    v += warp.shuffle_xor(v, 1 << n)\nf[t] = 1 / v"),
    ("inf", "if inf > 5:\n    out[i] = 1"),
    ("inf", "f[t] = 1 / warp.block.sum(inf)"),
]


@pytest.mark.parametrize(("blamed", "body"), REACH_A_USE)
def test_reported_where_it_was_made(blamed, body):
    assert fault_of(with_values(body, blamed)).code == CODES[blamed]


HARMLESS = [
    "out[i] = wt.where(odd == 1, 0, big)",
    "if odd == 0:\n    out[i] = big",
    "out[i] = big if odd == 0 else 1",
    "if odd == 0 and big >= 0:\n    out[i] = 1",
    "if odd == 1 or nan >= 0:\n    out[i] = 1",
    "out[i] = wt.where(odd == 0, wt.where(big > 0, 1, 2), 3)",
    "out[i] = x.load(big, where=odd == 0, other=0)",
    "v = big\nif odd == 1:\n    v = x[i]\nout[i] = v",
    "out[i] = warp.broadcast(big, 2)",
    "v = warp.shuffle_xor(big, 1)\nif warp.lane != 2:\n    out[i] = v",
    "v = warp.tile(4).max(big)\nif warp.lane > 3:\n    out[i] = v",
    "_, v = warp.sort_pairs(-odd, big)\nif warp.lane > 0:\n    out[i] = v",
    "with warp.only(odd == 0) as g:\n    out[i] = g.sum(big) + g.max(big)",
    "out[warp.grid.warp] = SingleLane(big, 0)",
    "out.store(i, big, where=odd == 0)",
    "f.copy_async(t, x.view(f32), big, 1, where=odd == 0)\nwarp.wait_copies(pending=0)",
    "f[t] = inf.astype(f8e5m2).astype(f32) + wt.erf(inf) + wt.log1p(-odd.astype(f32))",
    "out[i] = wt.isfinite(inf).astype(i32)",
    "f[t] = 1 / (1 + inf)",
    "v = inf + warp.shuffle_xor(inf, 1)\nif warp.lane > 3:\n    f[t] = v",
    "f[t] = wt.minimum(inf, 5.0)",
    "f[t] = warp.min(inf)",
    "f[t] = wt.where(wt.isnan(nan), 0.0, nan)",
    "f[t] = 0.0 if nan != nan else nan",
    "z = odd.astype(f32)\nf[t] = 1 / z + wt.rsqrt(z) + z**-1.0 - wt.log(z)",
    "v = wt.where(odd == 1, math.nan, math.inf)\nf[t] = v + warp.block.sum(v)",
    "f[t] = warp.inclusive_sum(wt.where(odd == 1, -math.inf, 1.0))",
    "out[i] = (x[i].astype(u32) * 2654435761).astype(i32) << 20",
    "out[i] = (x[i] * 1000).astype(i8).astype(i32)",
    "out[i] = (x[i].astype(f32) * 1e20).astype(i32)",
    # The library's own arithmetic wraps in each of these.
    "for j in wt.range(-(2**31) + t, 2**31 - 1, 2**30):\n    out[i] = j",
    "out[i] = warp.block.sum(wt.where(t % 4 < 2, 2**31 - 1, 1 - 2**31))",
    "out[i] = warp.exclusive_sum(wt.where(warp.lane >= warp.width - 2, 2**31 - 1, 0))",
    "out[i] = (warp.ballot(t >= 0) >> 32).astype(i32) ^ (warp.ballot(t > 5) & 0xFFFF).astype(i32)",
    "out[i] = warp.tile(32).ballot(t >= 0).astype(i32)",
]


@pytest.mark.parametrize("body", HARMLESS)
def test_clean_and_unchanged(body, width):
    kernel, trapped, plain = kernel_from(with_values(body)), arguments(), arguments()
    kernel.using(traps=True, width=width)[2, 128](*trapped)
    kernel.using(width=width)[2, 128](*plain)
    np.testing.assert_array_equal(trapped, plain)


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("out[i] = x[i] * 2**26", "overflow", "37 * 67108864 does not fit i32 and wraps to"),
        ("out[i] = (x[i].astype(i64) * 2**60).astype(i32)", "overflow", "does not fit i64"),
        ("out[i] = (x[i].astype(f32) * 1000).astype(f16).astype(i32)", "overflow", "large for f16"),
        ("out[i] = wt.fma(x[i].astype(f32), 3e38, 0.0).astype(i32)", "overflow", "fma(37.0"),
        ("out[i] = (x[i].astype(f32) / 0).astype(i32)", "nan", "0.0 / 0.0 gives NaN"),
        ("out[i] = wt.expm1(x[i].astype(bf16)).astype(i32)", "overflow", "too large for bf16"),
        ("out[i] = RCP(x[i].astype(f32) * 1e-42).astype(i32)", "overflow", "lane 1"),
        ("v = warp.block.sum(x[i] + 2**24)", "overflow", "`block.sum` does not fit i32"),
        ("v = warp.sum(x[i].astype(i8))", "overflow", "`warp.sum` does not fit i8"),
        ("v = warp.inclusive_sum(x[i].astype(i64) + 2**58)", "overflow", "does not fit i64"),
        ("v = warp.sum(wt.where(i % 2 == 0, 3e38, -3e38))", "overflow", "too large for f32"),
        ("v = warp.sum(wt.where(i == 0, math.inf, -math.inf))", "nan", "`warp.sum` gives NaN"),
        ("out.atomic_add(0, 2**24)", "overflow", "give the array a wider type"),
        ("out[i] = warp.ballot(i >= 0).astype(i32)", "overflow", "0xffffffffffffffff loses"),
        ("out[i] = (~warp.match_any(i) & ~u64(1)).astype(i32)", "overflow", "loses set bits"),
    ],
)
def test_each_cause(line, code, words):
    fault = fault_of(line + "  # !", width=64)
    assert fault.code == code and words in str(fault)


def test_the_message_names_the_lane_that_made_it_and_the_use():
    body = "v = warp.shuffle_down(nan, 3)\nif i == 128:\n    f[t] = v"
    text = str(fault_of(with_values(body, "nan")))
    assert "sqrt(-1.0) gives NaN, in block 1, warp 0, lane 3" in text
    assert "the value reaches a store here" in text and "f[t] = v" in text


def test_a_trap_outlasts_many_harmless_ones():
    case = """
        kept = PerLane(0.0)
        for j in wt.range(40):
            v = wt.exp(i.astype(f32))  # !
            kept = wt.where(j == 0, v, kept)
        out[i] = kept.astype(i32)
        """
    assert "`exp` is too large for f32, in block 0, warp 2, lane 25" in str(fault_of(case))


SIGNED = [dtype for dtype in DTYPES if is_signed(dtype)]
EXACT = {
    "a + b": lambda a, b: a + b,
    "a - b": lambda a, b: a - b,
    "a * b": lambda a, b: a * b,
    "a // b": lambda a, b: a // b,
    "wt.ceil_div(a, b)": lambda a, b: -(-a // b),
    "a % b": lambda a, b: a % b,
    "-a": lambda a, b: -a,
    "wt.abs(a)": lambda a, b: abs(a),
}


@pytest.mark.parametrize("dtype", SIGNED, ids=str)
@pytest.mark.parametrize("expression", EXACT)
def test_wraps_are_those_of_unbounded_integers(expression, dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    root = int(high**0.5)
    edges = [low, low + 1, low // 2, -root - 1, -2, -1, 0, 1, 2, root, root + 1, high // 2, high]
    pairs = [(a, b or 1) for a, b in itertools.product(edges, repeat=2)]
    text = f"""
@wt.kernel
def k(warp, x, out):
    i = warp.grid.thread
    if i < out.size:
        a, b = x[i, 0], x[i, 1]
        out[i] = {expression}
"""
    launch = module_from(text)["k"].using(traps=True).forall(len(pairs))
    for fits in (True, False):
        chosen = [p for p in pairs if (low <= EXACT[expression](*p) <= high) == fits]
        x = np.array(chosen, dtype).reshape(-1, 2)
        faults = wt.simulate(launch, x, np.zeros(len(x), dtype)).faults
        assert sum(fault.count for fault in faults) == (0 if fits else len(x))


def test_every_signed_operation_is_known_to_wrap_or_not():
    """An operation that is added to the table must be put on one side."""
    silent = {"left_shift", "right_shift", "intrinsic"}
    cannot = {"remainder", "and", "or", "xor", "invert", "minimum", "maximum", "where"}
    signed = {
        name
        for name, row in OPS.items()
        if row.kind is Kind.PURE and row.gives is None and np.dtype(i32) in row.takes.dtypes
    }
    public = {name for name in signed if OPS[name].symbol or name in wt.__all__}
    assert public - silent - cannot == WRAPPING


def test_emitted_code_has_no_traps():
    kernel = kernel_from(with_values("out.atomic_add(i, warp.sum(x[i]) + warp.shuffle(big, x[i]))"))
    sources = [kernel.using(traps=on)[2, 128].source(*arguments()) for on in (False, True)]
    assert sources[0] == sources[1]


def test_a_bad_lane_is_counted_once():
    kernel = kernel_from(with_values("out[i] = warp.shuffle(big, 99 * (i == 0).astype(i32))"))
    report = wt.simulate(kernel.using(traps=True)[2, 128], *arguments())
    assert [f.count for f in report.faults if f.code == "bad-lane"] == [1]


@pytest.mark.parametrize(
    ("a", "c", "code"),
    [
        ("PerLane(1e30)", "0.0", "overflow"),
        ("PerLane(math.inf)", "-math.inf", "nan"),
        ("wt.sqrt(PerLane(-1.0))", "0.0", "nan"),
        ("PerLane(2.0)", "-math.inf", None),
    ],
)
def test_mma_is_a_sum_over_lanes(a, c, code):
    case = f"a = {a}.astype(bf16)\nv = warp.mma((a,) * 8, (a,) * 4, ({c},) * 4)"
    report = wt.simulate(kernel_from(case).using(traps=True)[1, 32], *arguments())
    assert [fault.code for fault in report.faults] == ([code] if code else [])


@pytest.mark.parametrize("seed", [None, 0, 1])
def test_a_partial_warp_has_no_traps_from_absent_lanes(seed):
    case = """
        v = x[i].astype(f32) + 1
        out[i] = (warp.block.sum(1 / v) + warp.max(v / v)).astype(i32) + warp.inclusive_sum(i * 3)
        out.atomic_add(i, warp.shuffle_down(i * 2, 9) + warp.block.max(i + 1))
        """
    assert not wt.simulate(
        kernel_from(case).using(traps=True, schedule=seed)[3, 70], *arguments()
    ).faults


def test_a_race_is_explained_alike_with_traps():
    case = """
        if warp.index == 0:
            out[1 + warp.lane] = 1
            out.atomic_add(0, 1)
        else:
            while out.atomic_load(0, order="acquire") < 32:
                pass
            x[i] = out[1 + warp.lane]
        """
    kernel = kernel_from(case)
    reports = [wt.simulate(kernel.using(traps=on)[1, 64], *arguments()) for on in (False, True)]
    without, with_traps = ([str(fault) for fault in report.faults] for report in reports)
    assert without == with_traps and "release" in without[0]


def test_a_float_atomic_that_overflows():
    text = "@wt.kernel\ndef k(warp, x):\n    x.atomic_add(0, 3e38)\n"
    with pytest.raises(wt.KernelFault, match="too large for f32"):
        module_from(text)["k"].using(traps=True)[1, 32](np.zeros(1, f32))
