"""Every wait that must end does, in any order; the others are `no-progress`."""

import numpy as np
import pytest
from support.texts import kernel_from, marked_lines

import warptypes as wt
from warptypes._backends.sim.observer import Observer

HEAD = "t, b = warp.block.thread, warp.block.index\n"
TAKE, GIVE = "x.atomic_cas(0, 0, 1, order='acquire')", "x.atomic_store(0, 0, order='release')"

# Each is launched as 3 blocks of 64 on zeros, and leaves this in out[0].
ENDING = {
    "a lock for each thread": (
        f"if t % 32 < 5:\n    while {TAKE} != 0:\n        pass\n    out[0] += 1\n    {GIVE}",
        30,
    ),
    "a lock for each warp": (
        f"""
if warp.lane == 0:
    while {TAKE} != 0:
        pass
warp.sync()
total = warp.sum(i)
if warp.lane == 31:
    out[0] += total
warp.sync()
if warp.lane == 0:
    {GIVE}""",
        191 * 96,
    ),
    "a ticket lock with backoff": (
        """
if t % 16 == 0:
    ticket, delay = x.atomic_add(1, 1), PerLane(1)
    while x.atomic_load(0, order="acquire") != ticket:
        for _ in wt.range(delay):
            pass
        delay += 1
    out[0] += 1
    x.atomic_add(0, 1, order="release")""",
        12,
    ),
    "a semaphore that undoes its attempt": (
        """
if t % 8 == 0:
    while x.atomic_add(0, 1, order="acquire") != 0:
        x.atomic_add(0, -1)
    out[0] += 1
    x.atomic_add(0, -1, order="release")""",
        24,
    ),
    "a chain of blocks": (
        """
while warp.block.any(t == 0 and x.atomic_load(0, order="acquire") != b):
    pass
warp.block.sync()
if t == 40:
    out[0] = 10 * out[0] + b + 1
    x.atomic_store(0, b + 1, order="release")""",
        123,
    ),
    "a chain of lanes, from the last": (
        """
if i < 12:
    while x.atomic_load(0, order="acquire") != 11 - t:
        pass
    out[0] = t + 5
    x.atomic_add(0, 1, order="release")""",
        5,
    ),
    "a store on the other side of a branch": (
        """
if i == 0:
    while x.atomic_load(0) == 0:
        pass
    out[0] = x.atomic_load(0)
elif i == 1:
    x.atomic_store(0, 7)""",
        7,
    ),
    "a wait that scans several flags": (
        """
if i == 0:
    k = PerLane(0)
    while x.atomic_load(k) == 0:
        k = (k + 1) % 7
    out[0] = k
if i == 33:
    x.atomic_store(5, 1)""",
        5,
    ),
    "a wait in a counted loop": (
        """
if i == 0:
    for _ in wt.range(2**31 - 1):
        if x.atomic_load(0) != 0:
            break
    out[0] = x.atomic_load(0)
if i == 33:
    x.atomic_store(0, 4)""",
        4,
    ),
    "a wait for another warp, in a Group": (
        """
with warp.only(t < 5) as g:
    while g.any(x.atomic_load(b) == 0):
        pass
    out.atomic_add(0, g.sum(t * 0 + 1) * (t == 0).astype(i32))
if t == 32:
    x.atomic_store(b, 1)""",
        15,
    ),
    "a wait for another tile": (
        """
tile = warp.tile(16)
if t // 16 == 0:
    while tile.any(x.atomic_load(b) == 0):
        pass
    out.atomic_add(0, 1)
if t == 16:
    x.atomic_store(b, 1)""",
        48,
    ),
    "a wait that counts its turns in the same array": (
        """
if i == 0:
    while x.atomic_load(0) == 0:
        x.atomic_add(1, 1)
    out[0] = (x.atomic_load(1) < 1000).astype(i32)
if i == 33:
    x.atomic_store(0, 1)""",
        1,
    ),
    "a wait that calls for help after many turns": (
        """
if i == 0:
    n = PerLane(0)
    while x.atomic_load(0) == 0:
        n += 1
        if n == 30:
            out.atomic_store(0, 1)
if i == 33:
    while out.atomic_load(0) == 0:
        pass
    x.atomic_store(0, 1)""",
        1,
    ),
    "a producer that takes longer than the step limit": (
        """
if t == 0:
    while x.atomic_load(b) == 0:
        pass
    out.atomic_add(0, 1)
if t == 32:
    for k in wt.range(150):
        x.atomic_add(5, 1)
    x.atomic_store(b, 1)""",
        3,
    ),
}


def zeros():
    return np.zeros(8, np.int32), np.zeros(8, np.int32)


@pytest.mark.parametrize("name", ENDING)
def test_a_wait_that_must_end(name):
    case, expected = ENDING[name]
    kernel = kernel_from(HEAD + case).using(max_steps=3000 if "limit" in name else None)
    for seed in (None, 0, 3):
        x, out = zeros()
        kernel.using(schedule=seed)[3, 64](x, out)
        assert out[0] == expected, seed


SPIN = "while x.atomic_load(0) == 0:  # !\n        pass\n"
ENDLESS = {
    "a store that never comes": (f"if i == 5:\n    {SPIN}", "update what the loop tests"),
    "a wait that counts its turns in the same array": (
        "while x.atomic_load(0) == 0:  # !\n    x.atomic_add(1, 1)",
        "nothing that it tests changes",
    ),
    "a wait that for ever hides what it waits for": (
        "while x.atomic_add(0, 1) != 0:  # !\n    pass",
        "its own updates do not hide it",
    ),
    "a turn that a later block has, with a barrier after it": (
        f"if t == 0:\n    {SPIN}warp.block.sync()\nif t == 0:\n    x.atomic_store(0, 1)",
        "fix: if a later block",
    ),
    "a store behind a barrier": (
        f"if t == 0:\n    {SPIN}warp.block.sync()\nx.atomic_store(0, 1)",
        "wait for this one at line 8, and never reach the store at line 9",
    ),
    "a store behind a vote": (
        f"if t == 0:\n    {SPIN}if warp.tile(4).any(t == 1):\n    x.atomic_store(0, 1)",
        "at line 8",
    ),
    "a lane of the same warp, around a Group": (
        "with warp.only(t == 0) as g:\n    while g.any(x.atomic_load(0) == 0):  # !\n        pass\n"
        "if t == 1:\n    x.atomic_store(0, 1)",
        "stays in step around a Group",
    ),
    "a later block": (
        f"if b == 2:\n    x.atomic_store(0, 1)\nelse:\n    {SPIN}",
        "block 1 may not start",
    ),
    "a lock around a Group": (
        f"while {TAKE} != 0:  # !\n    pass\nwith warp.active() as g:\n    v = g.sum(i)\n"
        f"    out[0] = v\n{GIVE}",
        "within one iteration",
    ),
    "a lock that is never given back": (f"while {TAKE} != 0:  # !\n    pass", "(and 62 more)"),
    "a cycle of flags": (
        "k = i % 3\nwhile x.atomic_load(k) == 0:  # !\n    k = (k + 1) % 5",
        "can never leave",
    ),
    "two warps that answer each other for ever": (
        "while True:  # !\n    while x.atomic_load(0) != warp.index:\n        pass\n"
        "    warp.sync()\n    if warp.lane == 0:\n        x.atomic_store(0, 1 - warp.index)\n"
        "    warp.sync()",
        "loop",
    ),
}


@pytest.mark.parametrize("seed", [None, 2])
@pytest.mark.parametrize("name", ENDLESS)
def test_a_wait_that_need_not_end(name, seed):
    case, words = HEAD + ENDLESS[name][0], ENDLESS[name][1]
    with pytest.raises(wt.KernelFault) as caught:
        kernel_from(case).using(schedule=seed, max_steps=4000 if "for ever" in name else None)[
            3, 64
        ](*zeros())
    error = caught.value
    assert (error.code, [error.lineno]) == ("no-progress", marked_lines(case)), str(error)
    assert words in str(error)
    assert ("schedule=2" in str(error)) == (seed == 2)


@pytest.mark.parametrize("waiter", [3, 20, 298])
def test_a_wait_for_a_later_block_anywhere_in_the_grid(waiter):
    case = f"if b == {waiter + 1}:\n    x.atomic_store(0, 1)\nif b == {waiter}:\n    {SPIN}"
    with pytest.raises(wt.KernelFault, match=f"block {waiter + 1} may not start"):
        kernel_from(HEAD + case)[300, 32](*zeros())


LATER = {
    "after a lock": f"if t == 0 and b > 15:\n    while {TAKE} != 0:\n        pass\n    {GIVE}\n"
    "if b == 21:\n    x.atomic_store(1, 1)\nwhile b == 20 and x.atomic_load(1) == 0:\n    pass",
    "in one block of many that read a counter": "x.atomic_add(0, 1)\n"
    "while x.atomic_load(0) < 32 * (b + 1 + (b == 20).astype(i32)):\n    pass",
    "with a first look before the loop": "if t == 0 and b // 2 == 10:\n"
    "    n = x.atomic_add(0, 1) + 1\n    while n < 2:\n        n = x.atomic_add(0, 0)",
}


@pytest.mark.parametrize("name", LATER)
def test_every_seed_finds_a_wait_for_a_later_block(name):
    kernel = kernel_from(HEAD + LATER[name])
    for seed in (None, 0, 2, 4):
        with pytest.raises(wt.KernelFault, match="block 21 may not start"):
            kernel.using(schedule=seed)[24, 32](*zeros())


@pytest.mark.parametrize("name", ENDING)
def test_64_lanes_wait_only_for_other_warps(name):
    hangs = "lock for each warp" not in name and "chain of blocks" not in name
    case, _ = ENDING[name]
    # Moving a partner from lane 32 or 33 to the next warp makes these waits right.
    moved = case.replace("== 33", "== 65").replace("== 32", "== 64")
    launch = kernel_from(HEAD + moved).using(width=64)[1, 128]
    faults = wt.simulate(launch, *zeros()).faults
    assert ["its own warp" in str(fault) for fault in faults] == [True] * (hangs and moved == case)


def test_check_warns_of_a_lock_that_hangs_at_another_width():
    kernel = kernel_from(HEAD + ENDING["a lock for each thread"][0].replace("< 5", "< 2"))
    (warning,) = wt.check(kernel[1, 64], *zeros(), schedules=0, expect=lambda *_: True).warnings
    assert ":6: warning" in warning and "hangs at width 64" in warning
    with pytest.raises(wt.KernelFault, match="within one iteration"):
        wt.check(kernel.using(width=64)[1, 64], *zeros())
    inside = (
        f"while t < 5:\n    if {TAKE} == 0:\n        out[0] += 1\n        {GIVE}\n        break"
    )
    launch = kernel_from(HEAD + inside).using(width=64)[2, 64]
    assert not wt.check(launch, *zeros(), schedules=1).warnings


def test_a_wait_that_never_ends_is_not_blamed_on_the_width():
    case = f"if t == 0:\n    {SPIN}x.atomic_store(0, 0)"
    with pytest.raises(wt.KernelFault, match="nothing that it tests changes"):
        kernel_from(HEAD + case).using(width=64)[1, 64](*zeros())


def test_a_later_block_that_is_known_to_have_started():
    case = """
if t == 0 and b == 21:
    x.atomic_store(1, 1)
    x.atomic_store(0, 1)
if t == 0 and b == 20 and x.atomic_load(1) == 1:
    while x.atomic_load(0) == 0:
        pass
out.atomic_add(0, 1)"""
    x, out = zeros()
    kernel_from(HEAD + case)[30, 32](x, out)
    assert out[0] == 960 and x[:2].tolist() == [1, 1]


@pytest.mark.parametrize("seed", [None, 0, 2])
@pytest.mark.parametrize(
    "loop",
    [
        "while True:\n    x.atomic_add(0, 1)\n    with warp.active() as g:\n"
        "        first = g.rank == 0\n    if first:\n        break",
        "n = PerLane(0)\nwhile warp.block.all(n < 64):\n    x.atomic_add(0, 1)\n"
        "    n += (i == 5).astype(i32)",
    ],
)
def test_threads_that_change_nothing_themselves_are_not_stuck(loop, seed):
    x, out = zeros()
    kernel_from(loop).using(width=64, schedule=seed)[1, 128](x, out)
    assert x[0] in (64 * 65, 64 * 128)


class Width(Observer):
    """Adds up the chunk's size at each statement, which is what running it costs."""

    total = 0

    def statement(self, statement, mask, operands):
        self.total += mask.chunk.size


def test_a_retry_loop_on_one_address_is_not_quadratic(monkeypatch):
    monkeypatch.setattr("warptypes._backends.sim.simulator._SLOW_ITERATION_THREADS", 256)
    kernel = kernel_from("""
        old = x.atomic_load(0)
        while True:
            seen = x.atomic_cas(0, old, old + 1)
            if seen == old:
                break
            old = seen
        out[i] = old
        """)

    def cost(threads):
        x, out, width = np.zeros(1, np.int32), np.zeros(threads, np.int32), Width()
        launch = kernel.forall(threads, threads=64)
        launch._simulate(launch._bind((x, out), {}), observer=width)
        assert out.tolist() == list(range(threads))
        return width.total

    assert cost(1024) == 2 * cost(512)
