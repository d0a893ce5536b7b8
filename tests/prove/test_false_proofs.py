"""Kernels that fault only through wrapping, data or timing, which a careless prover would prove."""

import numpy as np
import pytest
from support.index_kernels import leaves_a_check_open
from support.texts import kernel_from, kernel_of

pytest.importorskip("z3")

FAULTY = {
    "a counter that wraps": """
        if out.size > 0:
            slot = out.atomic_add(0, 2**30)
            if 0 <= slot < x.size: x[slot] = i""",
    "a counter that also falls": """
        if out.size > 0:
            slot = out.atomic_add(0, 1 if i < 5 else -1)
            if 0 <= slot < x.size: x[slot] = i""",
    "a counter that is reset": """
        if out.size > 0:
            slot = out.atomic_add(0, 1)
            out.atomic_store(0, 0)
            if 0 <= slot < x.size: x[slot] = i""",
    "an assumption in the other branch": """
        if i < x.size:
            j = x[i]
            if i > 0: wt.assume(0 <= j < out.size)
            v = out[j]""",
    "an assumption of other lanes": """
        j = x.load(i, where=i < x.size, other=0)
        if warp.lane > 0: wt.assume(0 <= j < out.size)
        v = out[warp.broadcast(j, 0)]""",
    "a sync that may not run": """
        s = warp.block.shared(i32, 64)
        s[warp.block.thread] = i
        for _ in wt.range(x.size): warp.block.sync()
        v = s[63 - warp.block.thread]""",
    "a slot that nobody stored to": """
        s = warp.block.shared(i32, 64)
        if warp.block.thread < 63: s[warp.block.thread] = 0
        warp.block.sync()
        assert s[63 - warp.block.thread] == 0""",
    "a store that a loop replaces": """
        s = warp.local(i32, 1)
        s[0] = 0
        for _ in wt.range(x.size):
            assert s[0] == 0
            s[0] = 1""",
    "a stride that doubles past the largest i32": """
        d = Uniform.from_const(1)
        while d < x.size:
            assert d > 0
            d *= 2""",
    "the magnitude of the least i32": """
        if i < x.size and abs(x[i]) < out.size: v = out[abs(x[i])]""",
    "a sum of lanes that wraps": """
        assert warp.sum(max(x.load(i, where=i < x.size, other=0), 0)) >= 0""",
    "an owner that left the loop": """
        for _ in wt.range(warp.lane):
            if out.size > 0: out.atomic_add(0, SingleLane(warp.lane, 0))""",
    "a flag that may be set already": """
        if out.size > 0 and x.size > 0:
            if i == 0:
                x[0] = 1
                out.atomic_store(0, 1, order="release")
            if i == 64 and out.atomic_load(0, order="acquire") == 1: v = x[0]""",
    "a ticket that may not start at zero": """
        if out.size > 0 and x.size >= warp.grid.blocks and warp.block.thread == 0:
            x[warp.block.index] = 1
            if out.atomic_add(0, 1, order="acq_rel") == warp.grid.blocks - 1: v = x[0]""",
    "a sync of another partition": """
        s = warp.block.shared(i32, 64)
        with warp.partition(i & 1) as g:
            s[warp.block.thread] = i
            g.sync()
            v = s[warp.block.thread ^ 1]""",
    "a racing store that is read back": """
        s = warp.block.shared(i32, 1)
        s[0] = i
        if s[0] > 5: s[0] = i; v = s[0]""",
    "a racing store that another lane reads back": """
        s, v = warp.block.shared(i32, 1), PerLane(0)
        if warp.lane < 2: s[0] = i; v = s[0]
        if warp.broadcast(v, 0) < warp.broadcast(v, 1): s[0] = 0; v = s[0]""",
    "a racing start of a counter": """
        s = warp.block.shared(i32, 1)
        s[0] = i
        if s.atomic_add(0, 0) >= 0: s[0] = i; s.atomic_add(0, 0)""",
    "a false promise that is made twice": """
        for _ in range(2): i = i.assume_uniform()""",
    "an addition that may also hit another cell": """
        wt.require(out.size >= 2 and warp.grid.blocks <= 2)
        out.atomic_exchange(1, 0)
        slot = out.atomic_add(0, 1)
        out.atomic_add(i & 1, -2)
        if 0 <= slot < x.size: x[slot] = i""",
    "a load that a handoff puts before an addition": """
        s, count, slots = [warp.block.shared(i32, 2) for _ in range(3)]
        t = warp.block.thread
        if t == 0: s[0] = 0
        warp.block.sync()
        if t == 0:
            while s.atomic_load(0, order="acquire") == 0: pass
            slot = count.atomic_add(0, 1)
            if 0 <= slot < 2: slots[slot] = 1
        if t == 32:
            seen = count[0]
            s.atomic_store(0, 1, order="release")
            if 0 <= seen < 2: slots[seen] = 2""",
    "a store that each holder of a lock replaces": """
        lock, s = warp.block.shared(i32, 1), warp.block.shared(i32, 1)
        while lock.atomic_cas(0, 0, 1, order="acquire") != 0: pass
        s[0] = i
        lock.atomic_store(0, 0, order="release")
        warp.block.sync()
        assert s[0] == i""",
}


@pytest.mark.parametrize("name", FAULTY)
def test_it_is_not_proved(name):
    args = np.zeros(8, np.int32), np.zeros(8, np.int32)
    assert leaves_a_check_open(kernel_from(FAULTY[name])[2, 64], args)


TAKE, GIVE = 'atomic_cas(0, 0, 1, order="acquire") != 0', 'atomic_store(0, 0, order="release")'
TURN = 'atomic_load(0, order="acquire") != {}', 'atomic_store(0, {} + 1, order="release")'
BROKEN_LOCKS = {
    "a relaxed swap": (TAKE.replace("acquire", "relaxed"), GIVE),
    "a relaxed store": (TAKE, GIVE.replace("release", "relaxed")),
    "a swap that may leave 0": (TAKE.replace("0, 1", "0, i & 1"), GIVE),
    "a second release": (TAKE, f"{GIVE}; out.{GIVE}"),
    "another write": (TAKE, f"{GIVE}; out.atomic_and(0, 0)"),
    "a turn that two threads have": [text.format("i // 2") for text in TURN],
}


@pytest.mark.parametrize("name", BROKEN_LOCKS)
def test_a_broken_lock_orders_nothing(name):
    body = "if x.size > 0 and out.size > 0:\n  while out.{}: pass\n  x[0] = i\n  out.{}"
    launch = kernel_from(body.format(*BROKEN_LOCKS[name]))[2, 64]
    args = np.zeros(1, np.int32), np.zeros(1, np.int32)
    assert leaves_a_check_open(launch, args, thorough=False)


def test_a_scalar_named_blocks_does_not_limit_the_grid():
    body = "wt.require(blocks == 1 and x.size > 0 and warp.grid.blocks_xyz[0] == 1)\n"
    kernel = kernel_of(body + "x[0] = warp.block.index", "x, blocks: Uniform[i32]")
    args = np.zeros(1, np.int32), 1
    assert leaves_a_check_open(kernel[(1, 1), 32], args)
