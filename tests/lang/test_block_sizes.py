"""Blocks with a partial warp, narrow warps, and the collectives that take tuples."""

from typing import NamedTuple

import numpy as np
import pytest
from support.agreement import agree
from support.host import run_on_both
from support.texts import kernel_of

import warptypes as wt
from warptypes import PerLane, Warp, f32, i32, i64

SCOPES = {
    "warp": lambda warp: warp,
    "tile": lambda warp: warp.tile(4),
    "block": lambda warp: warp.block,
}


@wt.device
def then(first, second):
    """Composes affine maps, which is associative but not commutative."""
    return first[0] * second[0], first[1] * second[0] + second[1]


def composed(values):
    offset = 0
    for value in values:
        offset = (offset * 3 + int(value) + 2**31) % 2**32 - 2**31
    return offset


EVERYWHERE = {
    "sum": (lambda s, x: s.sum(x), np.sum),
    "float sum": (lambda s, x: s.sum(x.astype(f32)), np.sum),
    "min": (lambda s, x: s.min(x), np.min),
    "max": (lambda s, x: s.max(-x), lambda v: (-v).max()),
    "count": (lambda s, x: s.count(x > 0), len),
    "all": (lambda s, x: s.all(x > 0), lambda v: True),
    "any": (lambda s, x: s.any(x <= 0), lambda v: False),
    "broadcast": (lambda s, x: s.broadcast((x, -x), 0)[1], lambda v: -v[0]),
    "inclusive": (lambda s, x: s.inclusive_sum(x), np.cumsum),
    "exclusive": (lambda s, x: s.exclusive_sum(x.astype(f32)), lambda v: v.cumsum() - v),
    "all_reduce": (lambda s, x: s.all_reduce((PerLane(3), x), then)[1], composed),
}


def mask_of(bits):
    return np.uint64(sum(1 << n for n, bit in enumerate(bits) if bit)).view(i64)


IN_A_WARP = {
    "ballot": (lambda s, x: s.ballot(x != 3), lambda v: mask_of(v != 3)),
    "bit_and": (lambda s, x: s.bit_and(x | 64), lambda v: np.bitwise_and.reduce(v | 64)),
    "match_any": (lambda s, x: s.match_any(x % 2), lambda v: [mask_of(v % 2 == n % 2) for n in v]),
    "match_all": (lambda s, x: s.match_all(x > 0), lambda v: True),
    "down": (lambda s, x: s.shuffle_down(x, 2), lambda v: np.r_[v[2:], v[-2:]]),
    "up": (lambda s, x: s.shuffle_up(x, 1), lambda v: np.r_[v[0], v[:-1]]),
    "sort": (lambda s, x: s.sort(x), np.sort),
    "pairs": (lambda s, x: s.sort_pairs(x, s.lane)[1], lambda v: v.argsort(kind="stable")),
    "scan": (lambda s, x: s.scan(x, wt.maximum), np.maximum.accumulate),
}


def collectives_of(scope):
    return EVERYWHERE | ({} if scope == "block" else IN_A_WARP)


@wt.kernel
def every_collective(warp, x, out, scope: str):
    i = warp.grid.thread
    for row, (collective, _) in enumerate(collectives_of(scope).values()):
        out[row, i] = collective(SCOPES[scope](warp), x[i]).astype(i64)


def check_collectives(run, width, threads, scope):
    x = np.random.default_rng(threads).integers(1, 20, 2 * threads, i32)
    out = np.zeros((len(collectives_of(scope)), x.size), i64)
    run(every_collective.using(width=width)[2, threads], x, out, scope)
    size = {"warp": width, "tile": 4, "block": threads}[scope]
    for row, (name, (_, expected)) in zip(out, collectives_of(scope).items(), strict=True):
        for block in (0, threads):
            for first in range(0, threads, size):
                members = slice(block + first, block + min(first + size, threads))
                np.testing.assert_array_equal(row[members], expected(x[members]), name)


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize(
    ("width", "threads"),
    [
        (32, 1),
        (32, 10),
        (32, 97),
        (32, 128),
        (32, 1001),
        (64, 33),
        (64, 180),
        (4, 70),
        (8, 72),
        (16, 17),
    ],
)
def test_collectives_cover_the_lanes_that_exist(width, threads, scope):
    check_collectives(lambda launch, *args: launch(*args), width, threads, scope)


@pytest.mark.parametrize(
    ("width", "threads", "scope"),
    [(32, 45, "warp"), (32, 97, "block"), (32, 46, "tile"), (64, 100, "warp"), (64, 161, "block")],
)
def test_emitted_code_agrees(cupy, width, threads, scope):
    check_collectives(agree, width, threads, scope)


def test_hip_agrees():
    check_collectives(lambda *args: run_on_both(*args, language="hip"), 64, 131, "block")


def test_groups_and_ids_in_a_partial_warp(cupy, width):
    @wt.kernel
    def k(warp, out):
        with warp.only(warp.lane % 2 == 1) as odd:
            out[warp.grid.thread, 0] = odd.sum(1)
        ids = warp.grid.warp, warp.tile(8).grid_index, warp.grid.warps, warp.grid.threads
        out.store_vector((warp.grid.thread, 1), warp.shuffle_up(ids, 0))

    out = np.zeros((140, 5), i32)
    agree(k.using(width=width)[2, 70], out)
    block, thread = np.divmod(np.arange(140), 70)
    warps = -(-70 // width)
    np.testing.assert_array_equal(out[:, 0], thread % 2 * np.where(thread < 64, width // 2, 3))
    np.testing.assert_array_equal(out[:, 1], block * warps + thread // width)
    np.testing.assert_array_equal(out[:, 2], block * 9 + thread // 8)
    assert out[0, 3:].tolist() == [2 * warps, 140]


@pytest.mark.parametrize(
    "value",
    [
        "warp.shuffle_xor(warp.lane, 8)",
        "warp.shuffle(warp.lane, 31 - warp.lane)",
        "warp.broadcast(warp.lane, 8)",
        "warp.broadcast(warp.index, 31)",
        "wt.SingleLane(1, 20).broadcast()",
    ],
)
def test_a_source_lane_that_is_not_there(value):
    with pytest.raises(wt.KernelFault) as caught:
        kernel_of(f"out[warp.block.thread] = {value}", "out")[1, 40](np.zeros(40, i32))
    assert caught.value.code == "bad-lane"


@pytest.mark.parametrize(
    ("value", "scope", "threads", "uniform"),
    [
        ("warp.grid.thread & ~31", "warp", 64, True),
        ("-32 & warp.block.thread", "warp", 48, True),
        ("warp.grid.thread | 31", "warp", 96, True),
        ("warp.grid.thread & 96", "warp", 96, True),
        ("warp.grid.thread & ~15", "warp", 64, False),
        ("warp.grid.thread & ~15", "warp.tile(16)", 48, True),
        ("warp.grid.thread & 33", "warp", 64, False),
        ("warp.grid.thread | 30", "warp", 64, False),
        ("(warp.grid.thread & 63) // 32", "warp", 64, True),
        ("((warp.grid.thread & ~31) + warp.lane) >> 5", "warp", 64, True),
        ("(warp.grid.thread + 1) & ~31", "warp", 64, False),
        ("warp.grid.thread & ~31", "warp", 48, False),
        ("warp.grid.thread // 32", "warp", 48, False),
        ("warp.grid.thread >> 6", "warp", 48, False),
        ("warp.grid.thread // 96", "warp.block", 48, True),
        ("warp.grid.thread.astype(wt.i64) // 48", "warp.block", 48, True),
        ("warp.grid.thread // 48", "warp", 40, False),
        ("(warp.block.thread + 48) // 32", "warp", 48, False),
        ("(warp.block.index * 48 + warp.block.thread) // 32", "warp", 48, False),
        ("warp.grid.thread // 4", "warp.tile(4)", 10, False),
        ("warp.tile(4).grid_index", "warp.tile(4)", 10, True),
    ],
)
def test_which_ids_are_uniform(value, scope, threads, uniform):
    launch = kernel_of(f"if ({value}) % 3 == 1:\n    {scope}.sync()", "")[3, threads]
    if uniform:
        launch()
        kernel_of(f"same = {scope}.assume_uniform({value})", "")[3, threads]()
    else:
        with pytest.raises(wt.CompileError, match="warp-divergent"):
            launch()


@pytest.mark.parametrize(
    ("shape", "threads"), [((70, 5), None), ((9, 7, 3), None), ((70, 5), (10, 3))]
)
def test_forall_over_a_grid(shape, threads):
    @wt.kernel
    def k(warp, out):
        at = warp.grid.thread_xyz[: out.ndim]
        if all(i < n for i, n in zip(at, out.shape, strict=True)):
            out.atomic_add(at, 1 if warp.grid.threads_xyz[0] >= out.shape[0] else 0)

    out = np.zeros(shape, i32)
    k.forall(shape, threads)(out)
    assert (out == 1).all()


class Entry(NamedTuple):
    key: PerLane[i32]
    rest: tuple[PerLane[f32], PerLane[i32]]


def test_a_narrow_warp_shuffles_a_named_tuple_in_eager_mode():
    warp = Warp(4)
    moved = warp.shuffle_xor(Entry(warp.lane, (warp.lane.astype(f32), -warp.lane)), 1)
    assert moved.key.get().tolist() == moved.rest[0].get().tolist() == [1, 0, 3, 2]
    assert warp.all_reduce(warp.lane + 1, lambda a, b: a * b).get() == 24


def test_no_gpu_has_a_narrow_warp():
    with pytest.raises(wt.LaunchError, match="no GPU has warps of 8"):
        kernel_of("pass", "").using(width=8)[1, 8].source()
