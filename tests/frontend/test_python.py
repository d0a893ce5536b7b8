"""A kernel without collectives means what Python means, one thread at a time."""

from types import SimpleNamespace

import numpy as np
import pytest
from corpus.python import CASES
from support.host import build, run_on_both, run_on_host, source_of
from support.texts import arguments, kernel_from, module_from, text_of

import warptypes as wt


class PlainBuffer(list):
    size = property(len)


def as_plain_python(case):
    def unchanged(x):
        return x

    class PerLane(int):
        __class_getitem__ = classmethod(lambda cls, item: cls)

    plain = SimpleNamespace(kernel=unchanged, device=unchanged, range=range)
    function = module_from(text_of(case), wt=plain, PerLane=PerLane)["k"]
    x, out = (PlainBuffer(array.tolist()) for array in arguments())
    for thread in range(x.size):
        function(SimpleNamespace(grid=SimpleNamespace(thread=thread)), x, out)
    return out


@pytest.mark.parametrize("name", CASES)
def test_simulator(name):
    x, out = arguments()
    kernel_from(CASES[name])[2, 128](x, out)
    assert out.tolist() == as_plain_python(CASES[name])


def test_emitted_cuda(width):
    launches = {name: kernel_from(case).using(width=width)[2, 128] for name, case in CASES.items()}
    build([source_of(launch, *arguments()) for launch in launches.values()])
    for name, launch in launches.items():
        x, out = arguments()
        run_on_host(launch, x, out)
        assert out.tolist() == as_plain_python(CASES[name]), name


def test_range_never_wraps():
    kernel = kernel_from("""
        for k in wt.range(2**31 - 10 + i % 5, 2**31 - 1, 4):
            out[i] += 1
        for b in wt.range(u8(250), 255, (x[i] + 1).astype(u8)):
            out[i] += 10
        for u in wt.range(u32(7), 0, -3):
            out[i] += 1000 * u.astype(i32)
        for k in wt.range(-(2**31) + 5, -(2**31), -(2**31)):
            out[i] += 100
        """)
    x, out = arguments()
    want = [len(range(n % 5, 9, 4)) + 10 * len(range(0, 5, v + 1)) + 12100 for n, v in enumerate(x)]
    for run in (
        lambda *args: kernel[2, 128](*args),
        lambda *args: run_on_host(kernel[2, 128], *args),
    ):
        out[:] = 0
        run(x, out)
        np.testing.assert_array_equal(out, want)


def test_rows_are_chosen_and_carried_like_their_indices():
    kernel = kernel_from("""
        both = warp.local(i32, (2, 2))
        both[0, 0], both[0, 1] = x[i], i
        now, then = both.row(0), both.row(1)
        for k in wt.range(x[i] % 4):
            then[0], then[1] = now[1], now[0] + now[1]
            now, then = then, now
        powers = wt.table([[1, 2], [3, 4]], i32)
        out[i] = now[0] * (powers.row(0) if i % 2 else powers.row(1))[1]
        """)
    x, out = arguments()
    run_on_both(kernel[2, 128], x, out)
    want = [[v, i, v + i, v + 2 * i][v % 4] * (2 if i % 2 else 4) for i, v in enumerate(x)]
    np.testing.assert_array_equal(out, want)


def test_a_choice_of_numbers_takes_the_dtype_that_it_meets():
    @wt.device
    def weight(v) -> wt.PerLane[wt.f64]:
        return 0.1 if v > 9 else 2 if v > 3 else 0

    @wt.kernel
    def choose(warp, small, wide):
        lane = warp.lane
        small[lane] = 255 if lane > 9 else 0
        wide[lane] = weight(lane) + (wide[lane] if lane == 0 else 1 if lane > 20 else 0)

    small, wide, lane = np.zeros(32, np.uint8), np.full(32, 7.0), np.arange(32)
    run_on_both(choose[1, 32], small, wide)
    np.testing.assert_array_equal(small, 255 * (lane > 9))
    weights = np.select([lane > 9, lane > 3], [0.1, 2])
    np.testing.assert_array_equal(wide, weights + 7 * (lane == 0) + (lane > 20))
    with pytest.raises(wt.CompileError, match="255 does not fit i8"):
        choose[1, 32](small.view(np.int8), wide)


def test_print_is_the_same_on_both_back_ends(capfd):
    launch = kernel_from("""
        v = x[i].astype(f32) / 8
        if i == 1:
            print("100% \\"é\\"?", i - 2, (v, v > 1), f"{v:.2f}|{i + 9:04x}|{warp.width}", sep=";")
        print("total", warp.reduce_sum(i.astype(u64)), end="!\\n")
        """)[1, 32]
    want = '100% "é"?;-1;(4.625, True);4.62|000a|32\ntotal 496!\n'
    launch(*arguments())
    assert capfd.readouterr().out == want
    run_on_host(launch, *arguments())
    assert capfd.readouterr().out == want


@pytest.mark.parametrize(("dtype", "bits"), [(np.uint32, 32), (np.uint64, 64)])
def test_a_choice_of_wide_numbers_takes_the_other_sides_dtype(dtype, bits):
    flip = module_from(
        "@wt.kernel\ndef flip(warp, u, bits: int):\n    v = u[warp.lane]\n"
        "    u[warp.lane] = v ^ (2**bits - 1 if v >> bits - 1 else 2 ** (bits - 1))\n"
    )["flip"]
    floats = np.linspace(-9, 9, 32, dtype=f"f{bits // 8}")
    keys = floats.view(dtype).copy()
    flip[1, 32](keys, bits)
    assert (keys[1:] > keys[:-1]).all()
