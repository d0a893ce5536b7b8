"""What a report counts, against figures worked out by hand and a lane-by-lane model."""

import textwrap
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.texts import arguments, kernel_from, module_from

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, f32, i32
from warptypes._backends.sim import cost_rules


def report_of(case, blocks=1, threads=32, args=None, **options):
    launch = kernel_from("lane = warp.lane\n" + case).using(**options)[blocks, threads]
    return wt.simulate(launch, *(args or arguments(2048)))


@pytest.mark.parametrize(
    ("line", "requests", "sectors", "useful_bytes"),
    [
        ("v = x[lane]", 1, 4, 128),
        ("v = x[31 - lane]", 1, 4, 128),
        ("v = x[lane + 1]", 1, 5, 128),
        ("v = x[2 * lane]", 1, 8, 128),
        ("v = x[8 * lane]", 1, 32, 128),
        ("v = x[0]", 1, 1, 4),
        ("v = x.load(lane, where=lane < 9, other=0)", 1, 2, 36),
        ("v = x.load_vector(4 * lane, 4)", 1, 16, 512),
        ("v = x.load_vector(8 * lane, 8)", 2, 64, 1024),
        ("v = x.load_vector(3 * lane, 3)", 3, 36, 384),
        ("v = x.load_vector(4 * lane + 1, 4)", 4, 65, 512),
        ("if lane > 40:\n    v = x[lane]", 0, 0, 0),
    ],
)
def test_sectors(line, requests, sectors, useful_bytes):
    (row,) = report_of(line).accesses
    assert (row.requests, row.sectors, row.useful_bytes) == (requests, sectors, useful_bytes)
    assert row.ways == 1


@pytest.mark.parametrize(("step", "sectors"), [(1, 4), (-1, 4), (2, 8), (-8, 32)])
def test_sectors_follow_strides(step, sectors):
    x, out = arguments(2048)
    assert report_of("v = x[lane]", args=(x[::step], out)).totals.sectors == sectors


@pytest.mark.parametrize(
    ("dtype", "line", "ways", "conflicts"),
    [
        ("f32", "s[lane] = 1", 1, 0),
        ("f32", "s[2 * lane] = 1", 2, 1),
        ("f32", "s[3 * lane] = 1", 1, 0),
        ("f32", "s[32 * lane] = 1", 32, 31),
        ("f32", "s[0] = 1", 1, 0),
        ("f32", "s[lane // 4 * 32] = 1", 8, 7),
        ("u8", "s[lane] = 1", 1, 0),
        ("f16", "s[64 * lane] = 1", 32, 31),
        ("f64", "s[lane] = 1", 1, 0),
        ("f64", "s[2 * lane] = 1", 2, 2),
        ("f32", "s.store_vector(4 * lane, (1, 1, 1, 1))", 1, 0),
        ("f32", "s.store_vector(8 * lane, (1, 1, 1, 1))", 2, 4),
        ("i32", "s.atomic_add(lane % 8, 1)", 4, 3),
        ("i32", "v = s.atomic_load(0)", 1, 0),
    ],
)
def test_banks(dtype, line, ways, conflicts):
    (row,) = report_of(f"s = warp.block.shared({dtype}, 2048)\n{line}", blocks=3).accesses
    assert (row.array, row.space, row.sectors) == ("s", "shared", 0)
    assert (row.requests, row.ways, row.bank_conflicts) == (3, ways, 3 * conflicts)


def test_atomics_on_one_address_collide():
    report = report_of("out.atomic_add(lane % 4, 1)\nv = x.atomic_load(0)", blocks=2)
    assert [(row.kind, row.ways) for row in report.accesses] == [("atomic", 8), ("atomic", 1)]
    assert (report.totals.atomic_collisions, report.totals.bank_conflicts) == (14, 0)


@settings(max_examples=60)
@given(
    size=st.sampled_from([1, 2, 4, 8, 16]),
    width=st.sampled_from([8, 32, 64]),
    spread=st.sampled_from([2, 40, 300]),
    seed=st.integers(0, 2**32),
    updates=st.booleans(),
)
def test_the_rules_lane_by_lane(size, width, spread, seed, updates):
    rng = np.random.default_rng(seed)
    addresses, active = rng.integers(0, spread, (3, width)) * size, rng.random((3, width)) < 0.7
    active[:, 0] = True
    requests = cost_rules.Requests(addresses, active, size)
    wanted = [row[on].tolist() for row, on in zip(addresses, active, strict=True)]
    touched = [{a + n for a in row for n in range(size)} for row in wanted]
    sectors = sum(len({byte // 32 for byte in row}) for row in touched)
    assert cost_rules.traffic_of(requests) == (sectors, sum(map(len, touched)))
    assert cost_rules.collisions(requests).tolist() == [max(Counter(w).values()) for w in wanted]
    together = min(width, 32, 128 // size)
    for part, passes in enumerate(cost_rules.bank_passes(requests, updates).flat):
        row, on = (x.reshape(-1, together)[part] for x in (addresses, active))
        words = [(a + n) // 4 for a in row[on] for n in range(0, size, 4)]
        banks = Counter(word % 32 for word in (words if updates else set(words)))
        assert passes == max(banks.values(), default=0)


def test_a_row_for_each_access_in_the_text():
    report = report_of("for n in range(3):\n    out[lane] += x[lane] + x[lane + 32 * n]")
    rows = [(row.text, row.kind, row.requests) for row in report.accesses]
    assert sorted(rows) == [
        ("out[lane]", "load", 3),
        ("out[lane]", "store", 3),
        ("x[lane + 32 * n]", "load", 3),
        ("x[lane]", "load", 3),
    ]


def test_tensor_core_instructions():
    case = """
s = warp.block.shared(f16, (16, {pitch}))
s.copy_async((lane // 2, lane % 2 * 8), x.view(f16), 8 * lane, 8)
warp.wait_copies(pending=0)
warp.sync()
a = warp.load_matrix(s, (lane % 16, lane // 16 * 8), 4)
out.view(f32).store_vector(4 * lane, warp.mma(a, a[:4], (0.0, 0.0, 0.0, 0.0)))
"""
    head = "@wt.kernel\ndef k(warp, x, out):\n    lane = warp.lane"
    for pitch, ways in (64, 8), (72, 1):
        k = module_from(head + textwrap.indent(case.format(pitch=pitch), "    "))["k"]
        report = wt.simulate(k[2, 32], np.zeros(256, np.int16), np.zeros(128, i32))
        source, _, matrices, _ = report.accesses
        assert [row.requests for row in report.accesses] == [2] * 4 and source.sectors == 2 * 16
        assert (matrices.ways, matrices.bank_conflicts) == (ways, 2 * 4 * (ways - 1))
        assert not report.faults and report.totals.flops == 2 * 2 * 16 * 8 * 16


def test_local_arrays_move_no_sectors():
    (row,) = report_of("mine = warp.local(i32, 4)\nmine[lane % 4] = 1", threads=64).accesses
    assert (row.space, row.requests, row.sectors, row.ways) == ("local", 2, 0, 1)


def test_a_branch_costs_a_warp_both_sides():
    case = "if {}:\n    out[i] = x[i] + 1\nelse:\n    out[i] = x[i] - 1"
    split, whole = (report_of(case.format(t), threads=64) for t in ("i & 1 == 0", "i & 32 == 0"))
    assert split.totals.warp_instructions - whole.totals.warp_instructions == 2 * 3


@wt.kernel
def naive(warp: Warp, a: Buffer[f32], b: Buffer[f32], c: Buffer[f32]) -> None:
    (x, y, _), (left, top, _) = warp.block.thread_xyz, warp.block.index_xyz
    total = PerLane(0.0)
    for k in wt.range(a.shape[1]):
        total += a[16 * top + y, k] * b[k, 16 * left + x]
    c[16 * top + y, 16 * left + x] = total


@wt.kernel
def tiled(warp: Warp, a: Buffer[f32], b: Buffer[f32], c: Buffer[f32]) -> None:
    (x, y, _), (left, top, _) = warp.block.thread_xyz, warp.block.index_xyz
    rows, columns = warp.block.shared(f32, (16, 16)), warp.block.shared(f32, (16, 16))
    total = PerLane(0.0)
    for start in wt.range(0, a.shape[1], 16):
        rows[y, x] = a[16 * top + y, start + x]
        columns[y, x] = b[start + y, 16 * left + x]
        warp.block.sync()
        for k in range(16):
            total = wt.fma(rows[y, k], columns[k, x], total)
        warp.block.sync()
    c[16 * top + y, 16 * left + x] = total


def matmul(kernel, **options):
    a = np.ones((64, 64), f32)
    return wt.simulate(kernel.using(**options)[(4, 4), (16, 16)], a, a.copy(), a.copy())


def test_tiling_shows_in_the_totals():
    before, after = matmul(naive), matmul(tiled)
    assert (before.totals.sectors, after.totals.sectors) == (33_280, 4_608)
    assert before.totals.flops == after.totals.flops == 2 * 64**3
    assert (before.totals.barriers, after.totals.barriers) == (0, 16 * 4 * 2)
    assert str(before).index("33,280") < str(before).index("sectors/request")
    assert "4,608  (7.2x fewer)" in str(wt.compare(naive=before, tiled=after))


def test_traps_change_no_figure():
    case = """
v = warp.shuffle_xor(x[i] * 3, x[1] % 2)
if v > 30:
    out.atomic_add(v % 7, v)
total = warp.block.sum(v.astype(f32) * 2)
x.atomic_max(2000, total.astype(i32))
"""
    plain, other = (report_of(case, 3, 128, traps=on) for on in (False, True))
    assert not other.faults and plain.totals == other.totals and plain.totals.barriers == 6
    assert [n.active_share for n in plain.lines] == [n.active_share for n in other.lines]


class Cells(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_html_keeps_source_and_names_as_text():
    report = report_of("out[lane * 99] = 1  # <script>&lt;")
    shown = Cells(report._repr_html_())
    assert "out[lane * 99] = 1  # <script>&lt;" in shown.texts and "out-of-bounds" in shown.texts[0]
    compared = Cells(wt.compare(**{"<b>": report, "again": report})._repr_html_())
    assert {"<b>", "out-of-bounds"} <= set(compared.texts)
    assert shown.tags | compared.tags == {"div", "pre", "table", "thead", "tbody", "tr", "th", "td"}


@pytest.mark.parametrize("reports", [{}, {"a": np.zeros(3, i32)}])
def test_compare_takes_reports(reports):
    with pytest.raises(wt.LaunchError, match="name the reports"):
        wt.compare(**reports)


def test_an_empty_grid_costs_nothing():
    report = report_of("out[i] = 1", blocks=0)
    assert report.totals == wt.Totals() and "no faults" in str(report)
