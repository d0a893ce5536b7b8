"""Buffers of any shape, vectors, shared memory and atomics, on both back ends."""

import numpy as np
import pytest
from corpus.memory import block_collectives, hand_over, ids, mirror_twice, reverse_runs
from support.host import assert_same_bits, build, run_on_both, run_on_host, source_of
from support.samples import DTYPES, sample

import warptypes as wt
from warptypes import SingleLane, f32, i32

WORDS = [dtype for dtype in DTYPES if dtype.itemsize >= 4]


def simulate(launch, *args):
    launch(*args)


back_ends = pytest.mark.parametrize("run", [simulate, run_on_host])


@wt.kernel
def copy_3d(warp, x, out, scale):
    bx, by, bz = warp.block.index_xyz
    tx, ty, tz = warp.block.thread_xyz
    nx, ny, nz = warp.block.threads_xyz
    at = (bz * nz + tz).astype(wt.u8), (by * ny + ty).astype(wt.u64), bx * nx + tx
    if all(i.astype(i32) < n for i, n in zip(at, x.shape, strict=True)):
        out[at] = x[at] * scale[()]


VIEWS = {
    "plain": lambda a: a,
    "transposed": lambda a: np.ascontiguousarray(a.T).T,
    "reversed": lambda a: a[::-1, :, ::-1].copy()[::-1, :, ::-1],
    "strided": lambda a: a.repeat(3, 2)[..., 1::3],
}


@back_ends
@pytest.mark.parametrize("view", VIEWS)
def test_any_strides(view, run):
    x = np.arange(5 * 7 * 11, dtype=f32).reshape(5, 7, 11)
    out = VIEWS[view](np.zeros_like(x))
    run(copy_3d[(2, 4, 3), (8, 2, 2)], VIEWS[view](x), out, np.array(2, f32))
    assert_same_bits(out, 2 * x)


def test_byte_order_alignment_and_broadcasts_in_the_simulator():
    x = np.broadcast_to(np.arange(8, dtype=">f4"), (2, 2, 8))
    for out in (np.zeros(x.shape, ">f4"), np.zeros(x.shape, "u1,f4")["f1"]):
        copy_3d[1, (8, 2, 2)](x, out, np.array(2, f32))
        np.testing.assert_array_equal(out, 2 * x)


@back_ends
def test_ids(run, width):
    out, t = np.zeros((768, 15), i32), np.arange(768)
    run(ids.using(width=width)[(3, 1, 2), (16, 8)], out)
    want = [t % width, t % 128 // width, t % 128, t // 128, t // width, t % width // 4, t // 4]
    want += [768, 768 // width, 6, 3, 1, 2, 128 // width, out.size]
    np.testing.assert_array_equal(out.T, np.broadcast_arrays(*want))


def test_vectors_at_any_alignment():
    cases = [
        (
            sample(np.dtype(code), 32 * n * step + skip)[skip::step],
            np.zeros(32 * n + skip, code)[skip:],
            n,
        )
        for code, n in (
            ("?", 16),
            ("u1", 16),
            ("f2", 2),
            ("f4", 4),
            ("f4", 3),
            ("i4", 8),
            ("f8", 2),
        )
        for skip, step in ((0, 1), (1, 1), (0, 2))
    ]
    build([source_of(reverse_runs[1, 32], *case) for case in cases])
    for x, out, n in cases:
        for run in (simulate, run_on_host):
            out[:] = 0
            run(reverse_runs[1, 32], x, out, n)
            assert_same_bits(out, x.reshape(32, n)[:, ::-1].ravel())


@back_ends
def test_any_nonzero_byte_is_true(run):
    x, out = np.arange(32, dtype=np.uint8).view(bool), np.zeros(32, bool)
    run(reverse_runs[1, 32], x, out, 1)
    assert out.view(np.uint8).tolist() == [0] + [1] * 31


@wt.kernel
def update(warp, slots, values, table, old, name: str, order: str):
    i = warp.grid.thread
    if name == "cas":
        old[i] = table.atomic_cas(slots[i], values[(i + 1) % values.size], values[i], order=order)
    else:
        old[i] = getattr(table, f"atomic_{name}")(slots[i], values[i], order=order)


STEPS = {
    "add": np.add,
    "min": wt.minimum,
    "max": wt.maximum,
    "exchange": lambda old, new: new,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "cas": None,
}


def atomic_cases(dtype):
    rng = np.random.default_rng(1)
    slots = np.where(rng.random(128) < 0.5, 0, rng.integers(0, 30, 128)).astype(i32)
    for name, order in zip(STEPS, ["relaxed", "acquire", "release", "acq_rel"] * 2, strict=True):
        if dtype.kind != "f" or name not in ("and", "or", "xor"):
            values = rng.choice(sample(dtype, 3 if name == "cas" else 128, awkward=0.05), 128)
            yield slots, values, values[:30].copy(), np.zeros(128, dtype), name, order


@pytest.mark.parametrize("dtype", WORDS, ids=str)
def test_atomics_take_effect_one_after_another(dtype):
    for slots, values, table, old, name, order in atomic_cases(dtype):
        want, want_old = table.copy(), old.copy()
        with np.errstate(all="ignore"):
            for i, slot in enumerate(slots):
                want_old[i] = want[slot]
                if name != "cas":
                    want[slot] = STEPS[name](want[slot], values[i])
                elif want[slot].tobytes() == values[(i + 1) % 128].tobytes():
                    want[slot] = values[i]
        update[2, 64](slots, values, table, old, name, order)
        assert_same_bits(table, want, name)
        assert_same_bits(old, want_old, name)


def test_emitted_atomics():
    cases = [case for dtype in WORDS for case in atomic_cases(dtype)]
    build([source_of(update[2, 64], *case) for case in cases])
    for slots, values, table, old, name, order in cases:
        if values.dtype.kind != "f" or name not in ("min", "max"):
            run_on_both(update[2, 64], slots, values, table, old, name, order)
        else:  # a retry loop, in which the threads take turns differently
            emitted = table.copy()
            update[2, 64](slots, values, table, old, name, order)
            run_on_host(update[2, 64], slots, values, emitted, old, name, order)
            assert_same_bits(emitted, table)


@pytest.mark.parametrize("language", ["cuda", "hip"])
def test_lanes_may_wait_for_an_earlier_store(language, width):
    out = np.zeros(128, i32)
    run_on_both(
        hand_over.using(width=width)[1, 128],
        np.zeros(1, i32),
        np.zeros(1, i32),
        out,
        language=language,
    )
    assert out.tolist() == [42] * 127 + [0]


@wt.kernel
def leader_work(warp, counter, out):
    last = warp.width - 1
    ticket = counter.atomic_add(warp.grid.warp, SingleLane(warp.lane, last))
    out[warp.grid.warp] = ticket + 630 // SingleLane(warp.lane, last)


def test_only_the_owner_acts(width):
    counter, out = np.full(2, 5, i32), np.zeros(2, i32)
    run_on_both(leader_work.using(width=width)[1, 2 * width], counter, out)
    assert counter.tolist() == [4 + width] * 2
    assert out.tolist() == [5 + 630 // (width - 1)] * 2


@pytest.mark.parametrize("size", [64, 20_000])
def test_each_inlined_place_has_its_own_shared_memory(size):
    out, t = np.zeros(128, i32), np.arange(128)
    run_on_both(mirror_twice[2, 64], out, size)
    np.testing.assert_array_equal(out, 2 * t + t.reshape(2, 64).sum(1).repeat(64))
    assert ("shared_pool" in mirror_twice[2, 64].source(out, size)) == (size > 6000)


@pytest.mark.parametrize("threads", [64, 192, 1024])
def test_block_collectives(threads, width):
    x = np.random.default_rng(0).integers(0, 10, (2, threads)).astype(f32)
    x[1] = x[1] % 5 + 1
    out = np.zeros((2 * threads, 9), f32)
    run_on_both(block_collectives.using(width=width)[2, threads], x.ravel(), out)
    for row, got in zip(x, out.reshape(2, threads, 9), strict=True):
        want = [row.sum(), row.min(), row.max(), row.cumsum(), row.cumsum() - row]
        want += [(row > 3).sum(), (row > 8).any(), (row > 0).all(), row[-1]]
        np.testing.assert_array_equal(got.T, np.broadcast_arrays(*want))


@wt.kernel
def accumulate(warp, x, out):
    row = warp.grid.warp
    scale = x[0]  # every lane needs this one
    for _ in wt.range(3):
        out[row] += warp.reduce_sum(x[warp.lane] * scale) * scale
        out[row] = wt.maximum(out[row] // 2, SingleLane(scale, 0))


def test_an_owner_adds_to_its_element_without_a_race():
    out = np.zeros(2, i32)
    run_on_both(accumulate[1, 64], np.full(32, 2, i32), out)
    assert out.tolist() == [224, 224]
