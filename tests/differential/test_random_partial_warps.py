"""Random kernels in blocks whose last warp is partial."""

import random

import numpy as np
import pytest
from support.agreement import agree
from support.random_kernels import accepted_kernel

import warptypes as wt
from warptypes._backends.sim.observer import Observer
from warptypes._core.scopes import BLOCK, WARP, GroupId
from warptypes._ir.nodes import Op


class RollCall(Observer):
    """At each collective, all the lanes that its scope has are there."""

    def statement(self, statement, mask, operands):
        op = statement.attrs.get("op") if isinstance(statement, Op) else None
        if op and not isinstance(op.scope, GroupId):
            chunk = mask.chunk
            size = {WARP: chunk.width, BLOCK: chunk.block_threads}.get(op.scope, op.scope)
            exists = np.arange(chunk.block_threads) < np.prod(chunk.program.block)
            here = mask.broadcast().reshape(chunk.blocks, -1, size)
            assert (here == here.any(2, keepdims=True) & exists.reshape(-1, size)).all(), op.span


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(40))
def test_the_analysis_holds_and_the_back_ends_agree(seed):
    rng = random.Random(seed)
    while True:  # until no shuffle reads a lane that is missing
        try:
            text, launch, args, _ = accepted_kernel(
                rng, (32, 64)[seed % 2], rng.choice([1, 8, 16, 22])
            )
            copies = [arg.copy() for arg in args]
            launch._simulate(launch._bind(copies, {}), traced=True, observer=RollCall())
            break
        except wt.KernelFault as fault:
            assert fault.code == "bad-lane", f"{fault}\n{text}"
    agree(launch, *args, what=text)
