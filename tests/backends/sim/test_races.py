"""The race detector against a reference, and on the patterns that people rely on."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.texts import arguments, kernel_from, marked_lines
from support.vector_clocks import ReferenceDetector

import warptypes as wt
from warptypes._backends.sim import clocks, simulator
from warptypes._backends.sim.schedule import Schedule
from warptypes._passes import pipeline

THREADS = 192


def random_case(rng, nested_syncs_only):
    """A few threads use a few elements, so that about half of these kernels race."""
    pick = rng.choice
    cast = rng.sample([0, 1, 2, 9, 31, 32, 40, 63, 64, 65, 128, 191], rng.randint(2, 4))
    if rng.random() < 0.6:
        cast = [thread % pick([32, 64]) for thread in cast]
    syncs = ["warp.block.sync()"] * 3 + [
        "warp.sync()",
        "warp.tile(2).sync()",
        "warp.tile(16).sync()",
    ]
    syncs += ["if warp.index == 0: warp.sync()", "if warp.block.index == 1: warp.block.sync()"]
    orders = ["relaxed"]
    if not nested_syncs_only:
        orders += ["acquire", "release", "acq_rel", "acq_rel", "acq_rel"]
        syncs += [f"with warp.partition(i % {n}) as g: g.sync()" for n in (2, 3, 9)]
    lines = ["s = warp.block.shared(i32, 2)", "s[0] = s[1] = 0", "warp.block.sync()"]
    for _ in range(rng.randint(2, 7)):
        who = f"if i in {tuple(rng.sample(cast, pick([1, 1, 1, 2, len(cast)])))}: "
        array, at, order = pick(["out", "out", "s"]), pick([0, 0, 1]), f"order='{pick(orders)}'"
        ordinary = [f"v = {array}[{at}]", f"{array}[{at}] = {pick([1, 1, 2])}"]
        atomic = [
            f"v = {array}.atomic_load({at}, {order})",
            f"{array}.atomic_store({at}, 1, {order})",
        ]
        atomic += [
            f"{array}.atomic_add({at}, 1, {order})",
            f"{array}.atomic_cas({at}, 1, 2, {order})",
        ]
        lines.append(who + pick(ordinary * 5 + atomic))
        for _ in range(pick([0, 1, 1, 2])):
            handoff = (
                f"if i in {tuple(rng.sample(cast, 2))}: x.atomic_add({pick([0, 0, 1])}, 1, "
                f"order='{pick(orders)}')"
            )
            lines.append(pick(syncs + [handoff] * 12 * (not nested_syncs_only)))
    return "\n".join(lines)


def shuffled(length):
    return np.random.default_rng(length).permutation(length)


def racy_lines(case, chunk_threads, seed):
    """The racy lines, as found by our detector, and by the reference."""
    launch, found = kernel_from(case).using(schedule=seed)[THREADS // 64, 64], []
    reference = ReferenceDetector(THREADS, np.arange if seed is None else shuffled)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(simulator, "CHUNK_THREADS", chunk_threads)
        patch.setattr(pipeline, "inspectors", [])  # the passes are not what this tests
        patch.setattr(Schedule, "permutation", staticmethod(shuffled))
        binding = launch._bind((np.zeros(2, np.int32), np.zeros(2, np.int32)), {})
        launch._simulate(binding, on_fault=found.append, observer=reference)
    assert {fault.error.code for fault in found} <= {"race"}
    return [fault.error.lineno for fault in found], reference.racy_lines


@settings(max_examples=3, phases=[Phase.generate])
@given(st.integers(0, 2**32), st.booleans())
def test_against_vector_clocks(seed, nested_syncs_only):
    rng, outcomes = random.Random(seed), Counter()
    for _ in range(60):
        case = random_case(rng, nested_syncs_only)
        schedule = rng.choice([None, rng.randrange(100)])
        ours, reference = racy_lines(case, rng.choice([64, 128, 2**15]), schedule)
        assert ours[:1] == reference[:1], f"schedule={schedule}\n{case}"
        outcomes[bool(ours), bool(reference)] += 1
    assert outcomes[True, True] > 8 and outcomes[False, False] > 8


RACY = {
    "a reader in the middle": """
        v = out[0]  # !
        warp.sync()
        if i == 40:
            out[0] = v + 1  # !
        """,
    "equal bits do not excuse an earlier store": """
        if i == 0:
            out[0] = 1  # !
            out[0] = 2
        if i == 200:
            out[0] = 2  # !
        """,
    "a reader that a group's sync leaves out": """
        if i < 32:
            v = out[0]  # !
            with warp.only(i != 5) as g:
                g.sync()
                if i == 0:
                    out[0] = v + 1  # !
        """,
    "a reader that does not release": """
        if i in (0, 70, 200):
            v = out[0]  # !
            if i != 70:
                x.atomic_add(0, 1, order="release")
        if i == 255 and x.atomic_load(0, order="acquire") == 2:
            out[0] = 1  # !
        """,
    "one store, two values": "out[i // 2] = i  # !",
    "vectors that overlap": "if i < 64:\n    out.store_vector(2 * i, (i, i, i))  # !",
    "a tile's sync is not the warp's": """
        out[i] = i  # !
        warp.tile(8).sync()
        v = out[i ^ 8]  # !
        """,
    "a store after the release": """
        if i == 0:
            x.atomic_store(0, 1, order="release")
            out[0] = 1  # !
        if i == 200 and x.atomic_load(0, order="acquire") == 1:
            out[1] = out[0]  # !
        """,
    "a relaxed store ends a release sequence": """
        if i == 0:
            out[0] = 1  # !
            x.atomic_store(0, 1, order="release")
        if i == 1:
            x.atomic_store(0, 2)
        if i == 200 and x.atomic_load(0, order="acquire") == 2:
            out[1] = out[0]  # !
        """,
    "only one thread acquired": """
        if i == 0:
            out[0] = 1  # !
            x.atomic_store(0, 1, order="release")
        if i == 128:
            v = x.atomic_load(0, order="acquire")
        if i >= 128:
            out[i] = out[0]  # !
        """,
}


@pytest.mark.parametrize("chunk_threads", [128, 2**15])
@pytest.mark.parametrize("name", RACY)
def test_both_lines_are_named(name, chunk_threads, monkeypatch):
    monkeypatch.setattr(simulator, "CHUNK_THREADS", chunk_threads)
    x, out = arguments()
    with pytest.raises(wt.KernelFault) as caught:
        kernel_from(RACY[name])[2, 128](x, out)
    first, *_ = lines = marked_lines(RACY[name])
    assert (caught.value.code, caught.value.lineno) == ("race", lines[-1])
    assert f"at line {first}" in str(caught.value)
    assert not out.any() and (x == arguments()[0]).all()


@wt.kernel
def last_block_sums(warp, x, partials, ticket, order: str):
    block = warp.block
    partials[warp.grid.thread] = x[warp.grid.thread]
    block.sync()
    drawn = wt.PerLane(0)
    if block.thread == 0:
        drawn = ticket.atomic_add(0, 1, order=order)
    block.sync()
    if block.broadcast(drawn, 0) == warp.grid.blocks - 1:
        total = wt.PerLane(0)
        for k in wt.range(block.thread, partials.size, block.threads):
            total += partials[k]
        ticket[1] = block.sum(total)


def test_a_chain_through_every_chunk(several_chunks):
    x = np.ones(100 * 1024, np.int32)
    ticket = np.zeros(2, np.int32)
    last_block_sums[100, 1024](x, np.zeros_like(x), ticket, "acq_rel")
    assert ticket.tolist() == [100, x.size]
    for weaker in ("release", "acquire"):
        with pytest.raises(wt.KernelFault, match="no sync reaches between blocks"):
            last_block_sums[100, 1024](x, np.zeros_like(x), np.zeros(2, np.int32), weaker)


def test_a_lock_that_is_released_in_the_iteration_that_took_it():
    x, out = arguments()
    kernel_from("""
        while True:
            if x.atomic_cas(0, 0, 1, order="acquire") == 0:
                out[0] += 1
                x.atomic_store(0, 0, order="release")
                break
        """)[2, 64](x, out)
    assert out[0] == 128


def test_records_widen_when_events_outgrow_them(monkeypatch):
    begin = clocks.Clocks.__init__
    monkeypatch.setattr(clocks.Clocks, "__init__", lambda self, size: begin(self, 2**29))
    loop = "for k in wt.range(9):\n    out[i] += 1\n"
    x, out = arguments()
    kernel_from(loop)[2, 128](x, out)
    assert (out == 9).all()
    with pytest.raises(wt.KernelFault, match="race"):
        kernel_from(loop + "v = out[i ^ 1]")[2, 128](x, out)
