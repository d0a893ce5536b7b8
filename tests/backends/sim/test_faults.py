"""Every fault but races, and what `wt.simulate` reports."""

import io
import pickle
import tracemalloc

import numpy as np
import pytest
from support.texts import arguments, kernel_from, marked_lines

import warptypes as wt
from warptypes._backends.sim import progress, simulator

FAULTS = [
    ("out-of-bounds", "v = x[i - 1]  # !", "block 0, warp 0, lane 0 reads x[-1], but x has 256"),
    ("out-of-bounds", "out[i + 1] = 2  # !", "block 1, warp 3, lane 31 writes out[256]"),
    ("out-of-bounds", "v = x[(i * 0 - 1).astype(i8)]  # !", "x[-1]"),
    ("out-of-bounds", "v = x[u64(2**64 - 1)]  # !", f"x[{2**64 - 1}]"),
    ("out-of-bounds", "v = x.load_vector(i, 2)  # !", "x[256]"),
    ("out-of-bounds", "x.atomic_or(300, 1)  # !", "(and 255 more) does an atomic on x[300]"),
    ("out-of-bounds", "s = warp.block.shared(i32, (4, 9))\ns[0, i] = 1  # !", "`s.shape[1]`"),
    ("out-of-bounds", "v = wt.where(i > 0, x[i - 1], 0)  # !", "every lane computes both"),
    ("uninitialized", "s = warp.block.shared(f32, 4)\ns.atomic_add(1, 1.0)  # !", "reads s[1]"),
    (
        "uninitialized",
        "s = warp.block.shared(i32, 128)\nif i < 128:\n    s[i] = 1\nv = s[i % 128]  # !",
        "block 1",
    ),
    ("not-uniform", "v = warp.tile(4).assume_uniform(i // 3)  # !", "is given 1, but the tile's"),
    ("not-uniform", "v = warp.block.assume_uniform(warp.index)  # !", "warp 1, lane 0"),
    ("bad-lane", "v = warp.shuffle(i, warp.lane - 1)  # !", "is -1, outside this warp's 0..31"),
    ("bad-lane", "v = warp.tile(8).shuffle_down(i, x[0] + 8)  # !", "is 8, outside this tile's"),
    ("bad-lane", "v = warp.shuffle(i, (i * 0).astype(i64) + 2**32)  # !", "4294967296"),
    (
        "bad-lane",
        "with warp.only(i % 32 < 3) as g:\n    v = g.broadcast(i, 3)  # !",
        "group's 0..2",
    ),
    ("bad-lane", "with warp.active() as g:\n    v = g.shuffle(i, i)  # !", "counts by `g.rank`"),
    ("out-of-bounds", "v = x.load_vector(i, 3)  # !", "its last element's index"),
    (
        "bad-lane",
        "one = SingleLane(1, 5)\nif i % 2 == 0:\n    x.atomic_add(0, one)  # !",
        "lane 5 does not",
    ),
    ("bad-arithmetic", "v = 7 % x[i]  # !", "the integer 7 is divided by zero"),
    ("bad-arithmetic", "v = wt.ceil_div(i, 0)  # !", "divided by zero"),
    ("bad-arithmetic", "v = i.astype(u8) >> i  # !", "shifted by 8, outside 0..7"),
    ("bad-arithmetic", "for k in wt.range(0, 9, i):  # !\n    pass", "step of `wt.range` is 0"),
    ("assertion", "v = x[i]\nassert v < 100, f'{{{i}}} is big'  # !", "{30} is big, with v = 100"),
    ("assertion", "assert warp.width == 64  # !", "the assertion fails"),
    ("no-progress", "while True:  # !\n    pass", "can never leave"),
    (
        "no-progress",
        "n = PerLane(0)\nwhile x[i] > 0:  # !\n    n += 1\n    out[i] = n",
        "can never leave",
    ),
    ("no-progress", "v = i % 2\nwhile v < 2:  # !\n    v = 1 - v", "can never leave"),
    # A barrier over the grid.
    (
        "no-progress",
        "x.atomic_add(0, 1)\nwhile x.atomic_load(0) < 256:  # !\n    pass",
        "started before",
    ),
]


@pytest.mark.parametrize(("code", "case", "words"), FAULTS)
def test_fault(code, case, words):
    case = "out[i] = 1\n" + case
    launch, (x, out) = kernel_from(case)[2, 128], arguments()
    with pytest.raises(wt.KernelFault) as caught:
        launch(x, out)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.code, [error.lineno]) == (code, marked_lines(case)), str(error)
    assert words in str(error)
    assert not out.any() and (x == arguments()[0]).all()
    assert (code, error.lineno) in [(f.code, f.lineno) for f in wt.simulate(launch, x, out).faults]


def test_the_step_limit_can_be_raised():
    kernel = kernel_from("while out[i] < 500:\n    out[i] += 1")
    x, out = arguments()
    with pytest.raises(wt.KernelFault, match=r"after 100 steps(.|\n)*max_steps=1_000"):
        kernel.using(max_steps=100)[2, 128](x, out)
    kernel.using(max_steps=1000)[2, 128](x, out)  # 30,000 steps, but it is seen to close on 500
    assert (out == 500).all()


@pytest.mark.parametrize("step", ["v += 2", "v = v * 1103515245 + 12346"])
def test_an_endless_loop_that_never_repeats(step):
    kernel = kernel_from(f"v = 2 * i\nwhile v != 1:\n    {step}").using(max_steps=2000)
    with pytest.raises(wt.KernelFault, match="no end in sight"):
        kernel[2, 128](*arguments())


def test_a_counted_loop_has_no_limit():
    x, out = arguments()
    kernel_from("for k in wt.range(2000):\n    out[i] += 1").using(max_steps=10)[2, 128](x, out)
    assert (out == 2000).all()


def test_an_interrupt_leaves_the_arrays_alone(monkeypatch):
    def interrupt(self, blocks_done):
        raise KeyboardInterrupt

    monkeypatch.setattr(progress.Progress, "tick", interrupt)
    x, out = arguments()
    with pytest.raises(KeyboardInterrupt):
        kernel_from("out[i] = 5").forall(128, threads=128)(x, out[::2])
    assert not out.any()


@pytest.mark.parametrize("terminal", [True, False])
def test_a_progress_bar_on_terminals_alone(terminal, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(simulator, "CHUNK_THREADS", 128)
    kernel_from("out[i] = 5")[2, 128](*arguments())
    assert ("simulating k [############............] 1/2 blocks" in screen.getvalue()) == terminal
    assert screen.getvalue().endswith(" \r") == terminal


def test_a_report_goes_on_and_groups_by_line():
    x, out = arguments(200)
    report = wt.simulate(
        kernel_from("""
            for k in wt.range(3):
                v = x[i]
            out[i] = i
            x.atomic_add(i + 190, 0)
            """)[2, 128],
        x,
        out,
    )
    outside = [fault for fault in report.faults if fault.code == "out-of-bounds"]
    assert [(fault.lineno, fault.count) for fault in outside] == [(5, 168), (6, 56), (7, 246)]
    counts = report.out_of_bounds_loads, report.out_of_bounds_stores, report.out_of_bounds_atomics
    assert counts == (168, 56, 246)
    assert out.tolist() == list(range(200))
    assert "168 times in all" in repr(report)


def test_figures_for_each_line():
    case = """
        s = warp.block.shared(i32, 32 * 33)
        d = warp.block.shared(f64, 32)
        lane = warp.lane
        v = x[lane]
        v = x[lane * 8]
        v = x[lane + 1]
        v = x.load_vector(lane * 4, 4)
        s[lane * 32] = 1
        s[lane * 33] = 1
        v = s[0 * lane]
        d[lane] = 1.0
        s.atomic_add(0, 1)
        if lane < 8:
            out[lane] = 1
        """
    lines = wt.simulate(kernel_from(case)[1, 32], *arguments()).lines
    assert [line.sectors_per_request for line in lines if line.global_requests] == [4, 32, 5, 16, 1]
    assert [line.bank_conflicts for line in lines if line.shared_requests] == [31, 0, 0, 0, 31]
    assert [(line.text, line.active_share) for line in lines[-2:]] == [
        ("if lane < 8:", 1),
        ("out[lane] = 1", 0.25),
    ]


def test_memory_is_a_copy_and_a_few_words_an_element():
    kernel = kernel_from(
        "out[i] = x[i]\nwarp.block.sync()\nv = out[i ^ 1] + out[i ^ 2]\nwarp.block.sync()\n"
        "out[i] = v"
    )

    def peak(n):
        x, out = arguments(2 * n)[0][::2], np.zeros(n, np.int32)
        tracemalloc.start()
        kernel.forall(n)(x, out)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2**8)  # compiles
    assert round((peak(2**20) - peak(2**19)) / 2**19) <= 4 + 16


@pytest.mark.parametrize(("index", "shown"), [(512, 512), (-8, -8), (504, 511)])
def test_load_matrix_names_the_lane_that_gave_the_bad_row(index, shown):
    kernel = kernel_from(f"""
        s = warp.block.shared(f16, 508)
        for k in wt.range(warp.lane, 508, 32):
            s[k] = 0
        warp.sync()
        v = warp.load_matrix(s, wt.where(warp.lane == 13, {index}, warp.lane * 8), 4)
        out[i] = v[2].astype(i32)
        """)
    with pytest.raises(wt.KernelFault) as caught:
        kernel[1, 32](np.zeros(32, np.int32), np.zeros(32, np.int32))
    assert f"warp 0, lane 13 reads s[{shown}]" in str(caught.value)
    assert "clamp its index" in str(caught.value)


def test_a_scalar_that_nothing_reads():
    @wt.kernel
    def k(warp, out, unused: wt.Uniform[wt.i32]):
        out[0] = 1

    out = np.zeros(1, np.int32)
    k[1, 32](out, 5)
    assert out[0] == 1
