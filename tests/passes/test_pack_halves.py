"""Packed instructions give the simulator's bits, whatever order the program computes in."""

import operator
import random

import numpy as np
import pytest
from support import sass
from support.host import build, run_on_both, source_of
from support.samples import sample

import warptypes as wt
from warptypes import bf16, f8e4m3, f16, f32

STEPS = [
    (operator.add, 2),
    (operator.mul, 2),
    (wt.fma, 3),
    (wt.maximum, 2),
    (operator.neg, 1),
    (wt.sqrt, 1),
]


def random_plan(seed):
    """Each value is one step on earlier ones. Neighbours are mostly twins, in a random order."""
    rng, plan = random.Random(seed), []
    for new in range(4, 24, 2):
        step = rng.randrange(len(STEPS))
        low = tuple(2 * rng.randrange(new // 2) for _ in range(STEPS[step][1]))
        high = tuple(n + 1 if rng.random() < 0.8 else rng.randrange(new + 1) for n in low)
        plan += [(new, step, low), (new + 1, step, high)]
    ordered, done = [], set(range(4))
    while plan:
        ready = rng.choice([item for item in plan if done.issuperset(item[2])])
        plan.remove(ready)
        done.add(ready[0])
        ordered.append((*ready, rng.random() < 0.15))
    return tuple(ordered)


@wt.kernel
def planned(warp, x, out, seen, plan: tuple):
    values = [*x.load_vector(4 * warp.lane, 4), *[None] * 20]
    for new, step, operands, is_read_at_once in plan:
        values[new] = STEPS[step][0](*[values[n] for n in operands])
        if is_read_at_once:
            seen[new, warp.lane] = values[new]
    if warp.lane % 3 != 0:
        out.store_vector((warp.lane, 0), values[16:])
        out.store_vector((warp.lane, 8), values[8:16])


def test_random_programs():
    cases = []
    for seed in range(8):
        dtype, width = np.dtype((f16, bf16)[seed % 2]), 64 if seed % 3 == 0 else 32
        arrays = (
            sample(dtype, 256, seed, 0.05),
            np.zeros((64, 16), dtype),
            np.zeros((24, 64), dtype),
        )
        cases.append((planned.using(width=width)[1, width], *arrays, random_plan(seed)))
    sources = [source_of(*case) for case in cases]
    assert sum("wt::low_half" in source.kernel for source in sources) > 6
    build(sources)
    for case in cases:
        run_on_both(*case)


@wt.kernel
def eight(warp, function, out, x, y, z):
    i = 8 * warp.grid.thread
    operands = zip(*[array.load_vector(i, 8) for array in (x, y, z)], strict=True)
    out.store_vector(i, [function(*three).astype(out.dtype) for three in operands])


@pytest.mark.parametrize(
    ("function", "source", "target", "opcode", "most"),
    [
        (wt.fma, f16, f16, "HFMA2", 24),
        (wt.fma, bf16, bf16, "HFMA2", 24),
        (lambda x, y, z: x, f32, bf16, "F2FP", 20),
        (lambda x, y, z: x, f32, f8e4m3, "F2FP", 21),
    ],
)
def test_eight_values_take_four_instructions(function, source, target, opcode, most):
    pytest.importorskip("cuda.pathfinder")
    arrays = [wt.like(dtype, 2048) for dtype in (target, source, source, source)]
    found = sass.instructions(eight[1, 256].compile(function, *arrays, arch="sm_90"))
    assert sum(name.startswith(opcode) for name in found) == 4
    assert len(found) <= most
