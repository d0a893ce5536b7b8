"""Other orders: a seed is one run, seeds differ, and a kernel that is right stays right."""

import random

import numpy as np
import pytest
from support.random_kernels import accepted_kernel
from support.texts import arguments, kernel_from

import warptypes as wt
from warptypes._backends.sim import plan
from warptypes._backends.sim.schedule import Schedule
from warptypes._ir.operations import OPS, Kind

SEEDS = range(8)


def outcomes(case, blocks=2, threads=64, seeds=SEEDS):
    kernel, results = kernel_from(case), []
    for seed in seeds:
        x, out = np.zeros(8, np.int32), np.zeros(blocks * threads, np.int32)
        kernel.using(schedule=seed)[blocks, threads](x, out)
        results.append(tuple(out.tolist()))
    return results


TICKETS = "out[i] = x.atomic_add(0, 1)"


def test_the_default_order_is_that_of_the_text_and_the_threads():
    case = f"if i % 2 == 1:\n    {TICKETS}\nelse:\n    {TICKETS}"
    assert outcomes(case, seeds=[None]) == [tuple(i // 2 + 64 * (1 - i % 2) for i in range(128))]


def test_a_seed_is_one_run():
    runs = outcomes(TICKETS, seeds=[*SEEDS, 2**70, *SEEDS, 2**70])
    assert runs[:9] == runs[9:] and len(set(runs)) == 9
    assert all(sorted(run) == list(range(128)) for run in runs)


def handover(producer, consumer):
    store = f"if i == {producer}:\n    x.atomic_store(0, 1)\n"
    return store + f"if i == {consumer}:\n    out[0] = x.atomic_load(0)"


# In each, out[0] is 0 in some orders and 1 in others.
EITHER_WAY = {
    "two lanes": handover(0, 1),
    "two warps": handover(0, 32),
    "two blocks": handover(0, 64),
    "a later block": handover(64, 0),
    "the sides of a branch": "if i == 0:\n    out[0] = x.atomic_add(0, 1)\nelif i == 1:\n"
    "    x.atomic_add(0, 1)",
    "two stores in one step": "if i < 2:\n    x.atomic_store(0, i)\nwarp.sync()\n"
    "if i == 0:\n    out[0] = x.atomic_load(0)",
    "a warp that runs far ahead": "for k in wt.range(20):\n    x.atomic_add(i // 32, 1)\n"
    "if i == 0:\n    out[0] = (x.atomic_load(1) + x.atomic_load(2) < 1000).astype(i32)",
    "a count that no barrier completes": "x.atomic_add(warp.block.index, 1)\n"
    "if i == 0:\n    out[0] = (x.atomic_load(0) == 64).astype(i32)",
}


@pytest.mark.parametrize("name", EITHER_WAY)
def test_eight_seeds_show_both_orders(name):
    assert {run[0] for run in outcomes(EITHER_WAY[name], seeds=[None, *SEEDS])} == {0, 1}


@pytest.mark.parametrize("threads", [64, 80])
def test_collectives_and_groups_gather_threads_that_were_delayed(threads):
    case = """
        s, t, v = warp.block.shared(i32, 80), warp.block.thread, PerLane(0)
        for k in wt.range(3):
            for _ in wt.range(i % 3):
                x.atomic_add(0, 1)
            v += warp.tile(4).sum(i + k)
            if i % 5 < 3:
                x.atomic_add(1, 1)
                with warp.active() as g:
                    x.atomic_add(2, 1)
                    v += g.inclusive_sum(v)
                if i % 7 == k:
                    continue
            v += 1
        s[t] = v
        x.atomic_add(3, 1)
        warp.block.sync()
        out[i] = s[t ^ 5] + warp.block.sum(v)
        """
    assert len(set(outcomes(case, threads=threads, seeds=[None, *SEEDS]))) == 1


@pytest.mark.parametrize(
    ("case", "free"),
    [
        ("out[i] = x[i]", True),
        ("x.atomic_add(0, i)\nout.atomic_max(0, i)", True),
        ("out[i] = x.atomic_load(0)", True),
        (TICKETS, False),
        ("x.atomic_add(0, i)\nx.atomic_max(0, i)", False),
        ("x.view(f32).atomic_add(0, i.astype(f32))", False),
        ("x.atomic_store(0, i)", False),
        ("x.atomic_add(0, i)\nout[i] = x.atomic_load(0)", False),
    ],
)
@pytest.mark.parametrize("traps", [False, True])
def test_which_kernels_cannot_depend_on_order(case, free, traps):
    launch = kernel_from(case).using(traps=traps)[2, 128]
    variant = launch._variant(launch._bind(arguments(), {}))
    assert variant.executable._simulator.order_free == free


def test_a_fault_names_the_seed_and_the_coordinates():
    kernel = kernel_from("v = x[i]").using(schedule=5)
    with pytest.raises(wt.KernelFault) as caught:
        kernel[(2, 3), (8, 4, 2)](*arguments(64 * 5 + 43))
    assert "block (1, 2, 0), thread (3, 1, 1), warp 1, lane 11" in str(caught.value)
    assert "under `schedule=5`" in str(caught.value)


@pytest.mark.parametrize("loop", ["for k in wt.range(10**9):", "while out[i] < 10**9:"])
def test_a_budget_bounds_every_loop(loop):
    launch, (x, out) = kernel_from(f"{loop}\n    out[i] += 1")[2, 128], arguments()
    with pytest.raises(wt.KernelFault, match="budget of 5,000 steps") as caught:
        launch._simulate(launch._bind((x, out), {}), budget=5000)
    assert (caught.value.code, caught.value.lineno) == ("no-progress", 4)
    assert not out.any()


@pytest.mark.parametrize("seed", range(3))
def test_random_kernels_give_the_same_bits_in_any_order(seed, monkeypatch):
    monkeypatch.setattr(Schedule, "may_delay", lambda self, op, mask, delayed, *_: delayed < 4)
    monkeypatch.setattr(
        plan, "delay_chances", lambda ops: dict.fromkeys(filter(delayable, ops), 0.1)
    )
    text, launch, args, _ = accepted_kernel(random.Random(seed), (32, 64)[seed % 2])
    results = []
    for schedule in (None, seed):
        arrays = [arg.copy() for arg in args]
        launch._with(schedule=schedule)(*arrays)
        results.append([array.tobytes() for array in arrays])
    assert results[0] == results[1], text


def delayable(op):
    """Far more than a seed would choose, so that threads part ways everywhere."""
    return OPS[op.name].kind is not Kind.COLLECTIVE
