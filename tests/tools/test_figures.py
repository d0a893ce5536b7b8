"""The pictures of memory, of a block and of fragments; folding; and both warps of a race."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from support.texts import kernel_of

import warptypes as wt
from warptypes import bf16, f16, f32, f64, i32, u8


def verdicts(figure):
    return re.findall(r"(?m)^  (\d+ (?:pass|sector).*)", figure.text(200))


def assert_well_drawn(figure):
    """Any renderer can draw it, and nothing lies off the paper."""
    svg = figure.svg()
    image = ElementTree.fromstring(svg)
    assert "var(" not in svg and "currentColor" not in svg
    for box in image.iter("{http://www.w3.org/2000/svg}rect"):
        for start, size in (("x", "width"), ("y", "height")):
            assert 0 <= float(box.get(start)) <= float(image.get(size)) - float(box.get(size))
    assert svg in figure.html() and svg in figure._repr_html_()
    return int(image.get("height"))


@pytest.mark.parametrize(
    ("dtype", "access", "verdict"),
    [
        (f32, "s[lane] = 1", "1 pass: no bank conflict"),
        (f32, "s[0] = 1", "1 pass: no bank conflict"),
        (u8, "s[lane] = 1", "1 pass: no bank conflict"),
        (f32, "s[2 * lane] = 1", "2 passes: a 2-way bank conflict"),
        (f32, "s[32 * lane] = 1", "32 passes: a 32-way bank conflict"),
        (f32, "s.store(32 * lane, 1, where=lane > 28)", "3 passes: a 3-way bank conflict"),
        (f64, "s[lane] = 1", "2 passes: no bank conflict, but a pass moves only 128 bytes"),
        (f32, "s.store_vector(8 * lane, [1] * 4)", "8 passes: a 2-way bank conflict"),
    ],
)
def test_lanes_to_banks_agree_with_the_report(dtype, access, verdict):
    launch = kernel_of(f"s, lane = warp.block.shared(x.dtype, 1024), warp.lane\n{access}", "x")[
        1, 32
    ]
    figure = wt.trace(launch, np.zeros(1, dtype)).memory("s")
    assert verdicts(figure) == [verdict]
    (row,) = wt.simulate(launch, np.zeros(1, dtype)).accesses
    assert (f"{row.ways}-way" in verdict) == (row.ways > 1)
    assert_well_drawn(figure)


def test_lanes_to_sectors_show_the_first_and_the_worst(width):
    body = "for step in wt.range(1, 10):\n    x[warp.lane * step] = 1"
    trace = wt.trace(kernel_of(body, "x").using(width=width)[1, 32], np.zeros(320, f32))
    assert verdicts(trace.memory("x")) == [
        "4 sectors: 128 bytes move, and 128 are wanted",
        "32 sectors: 1,024 bytes move, and 128 are wanted",
    ]
    assert "worst of 9 requests" in trace.memory("x").svg()
    assert_well_drawn(trace.memory("x"))
    with pytest.raises(KeyError, match="it uses x"):
        trace.memory("y")


TREE = """\
t = warp.block.thread
for half in (64, 32, 16):
    if t < half and t + half < 100:
        x[t] += x[t + half]
    warp.block.sync()"""


def test_a_block_as_warps_by_steps():
    trace = wt.trace(kernel_of(TREE, "x")[2, 100], np.ones(100, i32), block=0)
    rows = [line.split("|")[0].split()[:-1] for line in trace.warps().text(100).splitlines()[4:]]
    assert [row for row in rows if "." in row] == [
        ["32", "4", ".", "."],
        ["32", ".", ".", "."],
        ["16", ".", ".", "."],
    ]
    assert rows[0] == ["32", "32", "32", "4"]
    assert sum(row[0].startswith("=") for row in rows) == 3
    assert "# half = 32" in trace.warps().text() and "(half = 32)" in trace.text()
    assert_well_drawn(trace.warps())


def test_a_long_loop_is_folded_unless_a_limit_is_given():
    body = "total = wt.PerLane(0)\nfor k in wt.range(32):\n    total += x[k] * x[warp.lane]"
    launch, x = kernel_of(body, "x")[1, 32], np.arange(32, dtype=i32)
    short, whole = wt.trace(launch, x), wt.trace(launch, x, limit=200)
    assert "29 more iterations" in short.text() and "more iterations" not in whole.text()
    assert "k  31 in all" in short.text()
    assert assert_well_drawn(short) < 900 < 3000 < assert_well_drawn(whole)
    assert len(short.values("total")) == 33
    assert "more iterations" in short.warps().text()


@pytest.mark.parametrize("threads", (16, 8))
def test_a_race_shows_both_warps(threads):
    body = "t = warp.grid.thread\nx[t] = t\nout[t] = x[15 - t]"
    launch = kernel_of(body, "x, out").using(width=8)[16 // threads, threads]
    trace = wt.trace(launch, np.zeros(16, i32), np.zeros(16, i32))
    mine, other = trace.text(100).split("The other warp of the race")
    assert "[race]" in mine and "makes the other access" in other and "x[t] = t" in other
    assert_well_drawn(trace)


def test_an_output_left_unwritten_blames_no_lane():
    trace = wt.trace(kernel_of("x[warp.lane] = 1", "x")[1, 32], wt.output(np.zeros(40, i32)))
    assert "[unwritten]" in trace.text() and "at fault" not in trace.text()


TILE = """\
tile, lane = warp.block.shared(x.dtype, (16, 16)), warp.lane
at = lane // 2, lane % 2 * 8
tile.copy_async(at, x, at, 8)
warp.wait_copies()
warp.sync()
a = warp.load_matrix(tile, (lane % 16, lane // 16 * 8), 4)
b = warp.load_matrix(tile, (lane % 16, 0), 2, transpose=True)
mine = warp.local(f32, 1)
mine[0] = warp.mma(a, b, [1.0] * 4)[0] + wt.table([1, 2], f32)[lane % 2]"""


@pytest.mark.parametrize("dtype", (f16, bf16))
def test_fragments_are_put_back_into_matrices(dtype):
    x = np.random.default_rng(0).integers(-5, 5, (16, 16))
    trace = wt.trace(kernel_of(TILE, "x").using(traps=True)[1, 32], x.astype(dtype))
    text = trace.fragments().text()

    def matrix(name):
        return np.loadtxt(text.split(f"\n{name}: values\n")[1].splitlines()[:16])

    np.testing.assert_array_equal(matrix("a"), x)
    np.testing.assert_array_equal(matrix("b"), x[:, :8])
    np.testing.assert_array_equal(matrix("result"), x @ x[:, :8] + 1)
    assert trace.fault is None and "load_matrix [7]" in trace.text()
    assert verdicts(trace.memory("tile"))[1] == "2 passes: a 2-way bank conflict"
    for figure in trace, trace.fragments(), trace.memory("x"), trace.warps():
        assert_well_drawn(figure)
    with pytest.raises(IndexError, match="this trace has 1"):
        trace.fragments(1)
