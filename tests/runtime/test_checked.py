"""`checked=True` on a device raises the simulator's fault, word for word."""

import os

import numpy as np
import pytest
from support.texts import arguments, kernel_from

import warptypes as wt

COPY = """
    s, t = warp.block.shared(i32, 256), warp.block.thread
    s.copy_async({}, x, {})
    warp.wait_copies(pending=0)
    """
MATRIX = """
    s = warp.block.shared(wt.f16, 256)
    s.store_vector(4 * warp.block.thread, [wt.f16(1)] * 4)
    warp.block.sync()
    v = warp.load_matrix(s, {}, 2)
    """
FAULTY = {
    "store": "out[i + 3] = x[i]",
    "negative load": "out[i] = x[i - 70] + 1",
    "unused load": "v = x[i * 2]\nout[i] = 1",
    "wide index": "out[i] = x[i.astype(wt.i64) * 2**32]",
    "atomic": "out[i] = x.atomic_add(i + 100, 0)",
    "vector": "out[i] = sum(x.load_vector(2 * i - (i > 0).astype(i32), 2))",
    "shared": "s = warp.block.shared(i32, (8, 8))\ns[i % 64 // 7, i % 7] = 1\nout[i] = 2",
    "earliest iteration": """
        for n in wt.range(i, 300, 100):
            out[i] += x[n]
        """,
    "earlier iteration of a later line": """
        for n in wt.range(x[0] + 3):
            for m in wt.range(i % 3):
                out[i] += x[i + n * 60]
            out[i] += 9 // (i - 5 - n)
        """,
    "after returns": "if i % 2 == 0:\n    return\nout[i] = x[i + 9]",
    "shift": "out[i] = x[i] << (i - 1)",
    "assert": "assert x[i] < 99, 'too large'\nout[i] = x[i]",
    "lane": "v = warp.shuffle(x[i], warp.lane + 1)",
    "absent owner": "t = warp.reduce_sum(x[i])\nif warp.lane > 0:\n    out[warp.grid.warp] = t",
    "in a group": "with warp.only(x[i] > 50) as g:\n    out[i] = g.sum(x[i + 20])",
    "not uniform": """
        if warp.assume_uniform(i // 40) == 0:
            v = warp.sum(x[i])
            x.atomic_add(0, v * 0)
        """,
    "local": "a = warp.local(i32, 4)\nfor n in range(4):\n    a[n] = n\nout[i] = a[x[i] % 5]",
    "table": "out[i] = wt.table([3, 1, 4], i32)[x[i] % 4]",
    "row": "s = warp.block.shared(i32, (4, 16))\ns.row(i % 64 // 16)[i % 16 + 1] = 1",
    "guarded vector": "out.store_vector(2 * i, [i, i], where=i < 65)",
    "copy from": COPY.format("4 * t", "4 * i, 4, where=i < 33"),
    "copy to": COPY.format("8 * t", "0, 4"),
    "misaligned copy": COPY.format("4 * t", "t // 7, 4"),
    "matrix row": MATRIX.format("warp.lane * 32"),
    "misaligned matrix row": MATRIX.format("warp.lane * 4"),
    "assume": "wt.assume(x[i] < 100)",
    "floats shown": "v = warp.assume_uniform(x[i].astype(wt.f16) / 3)",
}


def fault_of(launch, *args):
    with pytest.raises(wt.KernelFault) as caught:
        launch(*args)
    return caught.value


@pytest.mark.parametrize("case", FAULTY)
def test_the_simulators_fault_and_good_stores(cupy, case):
    width = 64 if case in ("store", "in a group", "lane", "earliest iteration") else 32
    launch, args = kernel_from(FAULTY[case]).using(checked=True, width=width)[2, 64], arguments(128)
    there = [cupy.asarray(a) for a in args]
    got, want = fault_of(launch, *there), fault_of(launch, *args)
    assert (got.code, got.lineno, got._fix) == (want.code, want.lineno, want._fix)
    if case == "matrix row":  # the simulator names the lanes that get the row
        assert "lane 8 (and 31 more) reads s[256]" in got._cause
    else:
        assert got._cause == (_alone(want) if "wt.range" in FAULTY[case] else want._cause)
    wt.simulate(launch, *args)
    if want.code == "out-of-bounds" and "//" not in FAULTY[case]:
        np.testing.assert_array_equal(there[1].get(), args[1])


def _alone(fault):
    before, _, rest = fault._cause.partition(" (and ")
    return before + rest.partition(" more)")[2]


def test_a_right_kernel_gives_its_results(cupy, width):
    kernel = kernel_from("""
        s, t = warp.block.shared(i32, 64), warp.block.thread
        s[t] = x.load(i + 1, where=i + 1 < x.size, other=0) // (i + 1)
        warp.block.sync()
        v = warp.block.sum(s[63 - t])
        while v > 40:
            v -= 7
        out[i] = warp.shuffle(v + i, x[i] % 32)
        """).using(width=width)
    x, out = arguments(128)
    there = cupy.asarray(out)
    for _ in range(2):
        kernel.using(checked=True)[2, 64](cupy.asarray(x), there)
    kernel[2, 64](x, out)
    np.testing.assert_array_equal(there.get(), out)
    assert "fault" not in kernel[2, 64].source(x, out)


def test_a_loop_that_a_skipped_load_keeps_going_ends(cupy):
    kernel = kernel_from("if i == 0:\n    while x[i + 500] == 0:\n        pass")
    fault = fault_of(kernel.using(checked=True)[1, 32], *map(cupy.asarray, arguments(32)))
    assert "reads x[500]" in str(fault)


def test_blocks_in_two_dimensions_and_the_last_thread_first(cupy, mock):
    launch = kernel_from("out[i] = x[i + 1000]").using(checked=True)[(3, 2), (16, 4)]
    args = arguments(384)
    with mock.backwards():
        assert str(fault_of(launch, *map(cupy.asarray, args))) == str(fault_of(launch, *args))


@pytest.mark.parametrize("threads", [1, 45])
def test_a_partial_warp(cupy, threads):
    launch = kernel_from("out[i] = warp.block.sum(x[i + 3])").using(checked=True)[3, threads]
    args = arguments(3 * threads)
    there, here = fault_of(launch, *map(cupy.asarray, args)), fault_of(launch, *args)
    assert str(there).splitlines()[0] == str(here).splitlines()[0]


def test_it_compiles_for_amd():
    if not os.environ.get("ROCM_PATH"):
        pytest.skip("needs hipRTC")
    kernel = kernel_from("while x[i] > 0:\n    x[i] -= warp.lane // out[i]").using(checked=True)
    assert kernel[1, 64].compile(*arguments(), arch="gfx90a").startswith(b"\x7fELF")


def test_it_cannot_be_captured(cupy):
    launch = kernel_from("out[i] = x[i]").using(checked=True)[1, 32]
    with cupy.cuda.Stream(non_blocking=True) as stream:
        args = [cupy.asarray(a) for a in arguments(32)]
        launch(*args)
        stream.begin_capture()
        try:
            with pytest.raises(wt.LaunchError, match="graph"):
                launch(*args)
        finally:
            stream.end_capture()
