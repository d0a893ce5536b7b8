"""What a trace records: the values, the arrows, the faults and the limit."""

# ruff: noqa: F841, B007
import subprocess
import sys

import numpy as np
import pytest

import warptypes as wt
from warptypes import Buffer, PerLane, SingleLane, Uniform, Warp, f32, i32


def steps(trace, label=None):
    return [step for step in trace._picture.steps if label in (None, step.label)]


def labels(trace):
    return [step.label for step in steps(trace)]


def lanes(flags):
    return np.flatnonzero(flags).tolist()


def digits(n):
    return np.random.default_rng(n).integers(0, 10, n).astype(i32)


@wt.kernel
def doubled(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    v = x[i]
    out[i] = 2 * v


@pytest.mark.parametrize("block", [0, 3, 599])  # 599 is in a later chunk
def test_it_shows_the_chosen_warp_and_the_arrays_get_the_results(width, block, several_chunks):
    x = np.arange(600 * 128, dtype=i32)
    out = np.zeros_like(x)
    trace = wt.trace(doubled.using(width=width)[600, 128], x, out, block=block, warp=wt.WarpId(1))
    (v,) = trace.values("v")
    assert v.tolist() == x[block * 128 + width :][:width].tolist()
    assert (trace.block, trace.warp, trace.fault, trace.left_out) == (block, wt.WarpId(1), None, 0)
    assert np.array_equal(out, 2 * x)


def test_a_block_may_be_named_by_its_coordinates():
    x = np.arange(6 * 32, dtype=i32)
    trace = wt.trace(doubled[(3, 2), 32], x=x, out=x.copy(), block=(2, 1))
    assert trace.block == 5 and trace.values("i")[0][0] == 5 * 32


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ({"block": 2}, "the launch has 2 blocks"),
        ({"block": -1}, "0..1"),
        ({"block": (0, 1)}, "along y"),
        ({"block": wt.WarpId(0)}, "no block WarpId"),
        ({"warp": 2}, "a block has 2 warps"),
        ({"warp": wt.LaneId(1)}, "no warp LaneId"),
        ({"warp": 0.5}, "no warp 0.5"),
        ({"limit": 0}, "at least 1"),
    ],
)
def test_a_bad_choice_is_refused(choice, words):
    with pytest.raises(wt.LaunchError, match=words):
        wt.trace(doubled[2, 64], digits(128), digits(128), **choice)


def test_a_bare_kernel_is_refused_and_no_blocks_is_an_empty_picture():
    with pytest.raises(wt.LaunchError, match=r"wt.trace\(kernel\[blocks, threads\]"):
        wt.trace(doubled, digits(32), digits(32))
    trace = wt.trace(doubled.forall(0), digits(0), digits(0))
    assert "nothing ran" in str(trace) and "nothing ran" in trace.svg()


def test_an_unknown_variable_lists_the_known_ones():
    with pytest.raises(KeyError, match="shows i, v"):
        wt.trace(doubled[1, 32], digits(32), digits(32)).values("w")


def test_strided_and_big_endian_arrays_give_the_same_picture():
    x = digits(32)
    odd = np.repeat(x, 2).astype(">i4")[::2]
    assert str(wt.trace(doubled[1, 32], odd, x * 0)) == str(wt.trace(doubled[1, 32], x, x * 0))


def test_branches_show_their_test_and_idle_lanes(width):
    @wt.kernel
    def split(warp: Warp, x: Buffer[i32]) -> None:
        v = x.load(warp.lane, where=warp.lane < 20, other=0)
        if v > 2 and x[0] >= 0:
            a = v + 1
        else:
            b = v - 1

    x = digits(20)
    trace = wt.trace(split.using(width=width)[1, width], x)
    taken = np.pad(x, (0, width - 20)) > 2
    (test,) = steps(trace, "taken")  # and none for `where=` or `and`
    assert test.active.all() and np.array_equal(test.values, taken)
    assert np.array_equal(trace.values("a")[0].mask, ~taken)
    assert np.array_equal(trace.values("b")[0].mask, taken)
    assert "| else:" in str(trace)


def test_loops_show_who_leaves():
    @wt.kernel
    def looping(warp: Warp) -> None:
        for k in wt.range(warp.lane % 4):
            if k == 1:
                break

    trace = wt.trace(looping[1, 32])
    assert [k.count() for k in trace.values("k")] == [24, 16]
    assert lanes(steps(trace, "leaving")[0].active) == [n for n in range(32) if n % 4 > 1]
    assert lanes(~steps(trace, "looping on")[0].values) == list(range(0, 32, 4))


MOVES = {
    "shuffle": lambda team, v: team.shuffle(v, (v.astype(i32) * 7) % 4),
    "up": lambda team, v: team.shuffle_up(v, 3),
    "down": lambda team, v: team.shuffle_down(v, 2),
    "xor": lambda team, v: team.shuffle_xor(v, 1),
    "broadcast": lambda team, v: team.broadcast(v, 2),
    "sort": lambda team, v: team.sort(v),
}


@pytest.mark.parametrize("move", MOVES)
def test_every_arrow_starts_at_the_lane_that_had_the_value(width, move):
    do = MOVES[move]

    @wt.kernel
    def moving(warp: Warp, x: Buffer[f32]) -> None:
        v = x[warp.lane]
        a = do(warp, v)
        b = do(warp.tile(8), v)
        if move != "sort":
            with warp.only(warp.lane % 4 != 1) as g:
                c = do(g, v)
            with warp.partition(warp.lane % 2) as g:
                d = do(g, v)

    x = np.random.default_rng(0).permutation(width).astype(f32)
    x[5] = np.nan
    moved = [s for s in steps(wt.trace(moving.using(width=width)[1, width], x)) if s.via]
    assert len(moved) == (2 if move == "sort" else 4)
    for step in moved:
        assert np.array_equal(step.values[step.active], x[step.sources][step.active], True)


def test_ballots_and_single_lanes(width):
    @wt.kernel
    def voting(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
        votes = warp.ballot(x[warp.lane] > 4)
        total = warp.reduce_sum(x[warp.lane])
        last = SingleLane(wt.popcount(votes), 5)
        out[0] = last
        shared = last.broadcast()

    x = digits(width)
    trace = wt.trace(voting.using(width=width)[1, width], x, np.zeros(1, i32))
    assert np.array_equal(steps(trace, "ballot bits")[0].values, x > 4)
    text = trace.text(200)
    assert f"votes  {sum(1 << n for n in lanes(x > 4)):#x} in all {width} lanes" in text
    assert f"total  {x.sum()} in lane 0 alone" in text
    assert f"out[0] =  {(x > 4).sum()} in lane 5 alone" in text
    assert "broadcast  from lane 5" in text
    assert trace.values("total")[0].compressed().tolist() == [x.sum()]


def test_a_helper_shows_its_own_lines_and_names():
    @wt.device
    def swapped(warp: Warp, mine: PerLane[i32]) -> PerLane[i32]:
        return warp.shuffle_xor(mine, 1)

    @wt.kernel
    def calling(warp: Warp, x: Buffer[i32]) -> None:
        v = x[warp.lane]
        w = swapped(warp, v)

    trace = wt.trace(calling[1, 32], digits(32))
    assert labels(trace) == ["v", "mine", "mine", "received", "w"]
    assert "return warp.shuffle_xor(mine, 1)  (called from line" in str(trace)


def test_every_kind_of_access_has_rows():
    @wt.kernel
    def touching(warp: Warp, x: Buffer[i32], grid: Buffer[i32], one: Buffer[i32]) -> None:
        staged = warp.block.shared(i32, 32)
        staged[warp.lane] = warp.block.index * 100 + warp.lane
        warp.block.sync()
        _ = 1 + staged[31 - warp.lane]
        a, b = x.load_vector(2 * warp.lane, 2)
        grid.atomic_cas((warp.lane // 8, warp.lane % 8), 0, a + b)
        one.atomic_add((), 1)

    x = digits(64)
    trace = wt.trace(touching[2, 32], x, np.zeros((4, 8), i32), np.zeros((), i32), block=1)
    assert steps(trace, "staged[...]")[0].values.tolist() == list(range(131, 99, -1))
    assert steps(trace, "x[... + 1]")[0].values.tolist() == x[1::2].tolist()
    assert labels(trace)[-5:] == [
        "index 0",
        "index 1",
        "expected",
        "grid[..., ...] cas",
        "one[] add",
    ]
    assert "block.sync  all 32 lanes" in str(trace)


@wt.kernel
def faulty(warp: Warp, x: Buffer[i32], out: Buffer[i32], code: str) -> None:
    lane = warp.lane
    out[lane] = 7
    staged = warp.block.shared(i32, 32)
    if code == "out-of-bounds":
        out[lane + 3] = 7
    elif code == "uninitialized":
        if lane < 29:
            staged[lane] = 1
        _ = staged[lane]
    elif code == "bad-lane":
        _ = warp.shuffle(lane, lane + 3)
    elif code == "bad-arithmetic":
        _ = 5 // wt.maximum(29 - lane, 0)
    elif code == "not-uniform":
        _ = warp.assume_uniform(lane // 29)
    elif code == "assertion":
        assert lane < 29
    elif code == "no-progress":
        while lane >= 29:
            _ = x[0]
    out[lane] = 8


@pytest.mark.parametrize(
    "code",
    "out-of-bounds uninitialized bad-lane bad-arithmetic not-uniform assertion no-progress".split(),
)
def test_a_fault_ends_the_picture_marks_its_lanes_and_leaves_the_arrays(code):
    out = np.zeros(32, i32)
    trace = wt.trace(faulty[1, 32], digits(32), out, code)
    with pytest.raises(wt.KernelFault) as raised:
        faulty[1, 32](digits(32), out, code)
    assert trace.fault.code == code and str(trace.fault) == str(raised.value)
    last = steps(trace)[-1]
    assert lanes(last.faulty) == [29, 30, 31] and last.span.lineno == trace.fault.lineno
    assert "at fault: lanes 29-31" in str(trace) and str(trace.fault) in str(trace)
    assert "at fault: lanes 29-31" in trace.svg()
    assert not out.any()


def test_a_race_marks_both_accesses():
    @wt.kernel
    def racing(warp: Warp, x: Buffer[i32]) -> None:
        x[warp.lane] = 1
        _ = x[warp.lane ^ 5]

    trace = wt.trace(racing[1, 32], digits(32))
    assert lanes(steps(trace)[-1].faulty) == [0] and steps(trace)[0].rival == 5
    assert "lane 5 makes the other access" in str(trace) and 'class="rival"' in trace.svg()


def test_a_store_without_its_owner_is_shown():
    @wt.kernel
    def orphan(warp: Warp, out: Buffer[i32]) -> None:
        total = warp.reduce_sum(warp.lane)
        if warp.lane > 29:
            out[0] = total

    trace = wt.trace(orphan[1, 32], digits(1))
    assert trace.fault.code == "bad-lane" and lanes(steps(trace)[-1].faulty) == [30, 31]


def test_with_no_choice_it_follows_the_fault_and_prints_once(capsys):
    @wt.kernel
    def chatty(warp: Warp, x: Buffer[i32]) -> None:
        if warp.grid.thread == 0:
            print("hello")
        x[warp.grid.thread] = 1

    trace = wt.trace(chatty[3, 64], digits(170))
    assert (trace.block, trace.warp) == (2, wt.WarpId(1))
    assert lanes(steps(trace)[-1].faulty) == list(range(10, 32))
    assert capsys.readouterr().out == "hello\n"


def test_a_fault_elsewhere_says_where_to_look_and_the_chosen_warp_runs_on():
    out = np.zeros(192, i32)
    trace = wt.trace(doubled[3, 64], digits(170), out, block=1)
    assert labels(trace) == ["i", "v", "out[i] ="] and trace.fault.code == "out-of-bounds"
    assert "`block=2, warp=1`" in str(trace) and "`block=2, warp=1`" in trace.svg()
    assert not out.any()


def test_a_warp_that_shares_the_fault_of_an_earlier_one_shows_its_own_lanes():
    trace = wt.trace(doubled[1, 64], digits(30), digits(64), warp=1)
    assert steps(trace)[-1].faulty.all() and "`block=0, warp=0`" in str(trace)


@wt.kernel
def counting(warp: Warp, x: Buffer[i32], n: Uniform[i32]) -> None:
    for k in wt.range(n):
        pass
    x[warp.lane] = 1


@pytest.mark.parametrize("limit", [1, 2, 7, 200, 501, 502, 600])
def test_a_long_run_keeps_its_start_and_its_end(limit):
    trace = wt.trace(counting[1, 32], digits(32), 499, limit=limit)
    whole = labels(wt.trace(counting[1, 32], digits(32), 499, limit=10**6))
    assert len(whole) == 502 and len(steps(trace)) == min(limit, 502)
    assert trace.left_out == max(0, 502 - limit) and labels(trace)[-1] == whole[-1]
    assert ("`limit=502` shows them all" in str(trace)) == (limit < 502)


def test_the_default_limit_and_a_fault_beyond_it():
    trace = wt.trace(counting[1, 32], digits(31), 1000)
    assert [int(k[0]) for k in trace.values("k")] == [*range(189), *range(993, 1000)]
    assert len(steps(trace)) == 200 and lanes(steps(trace)[-1].faulty) == [31]


def test_an_endless_loop_in_a_large_launch_is_shown():
    @wt.kernel
    def endless(warp: Warp) -> None:
        n = PerLane(0)
        while n != 1:
            n += 2

    trace = wt.trace(endless.using(max_steps=5000)[100, 256])
    assert trace.fault.code == "no-progress" and trace.values("n")[3][0] == 6
    assert steps(trace)[-1].label == "still looping"


def test_importing_warptypes_loads_no_pictures():
    code = "import sys, warptypes as wt; assert 'warptypes._tools' not in sys.modules; wt.Trace"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert {"trace", "Trace"} <= set(dir(wt))
