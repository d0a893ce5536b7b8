"""Between blocks: the last one to arrive finishes the sum.

Blocks have no barrier. But each can store its part and then draw a ticket, and the one that draws
the last ticket knows that all parts are stored. It may read them only if the ticket orders memory.
Unlike a sum by `atomic_add`, this one adds in a fixed order, so it gives the same bits every time.
"""

from typing import Literal

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, f64, i32


@wt.kernel
def total_of(
    warp: Warp,
    x: Buffer[f64],
    parts: Buffer[f64],
    tickets: Buffer[i32],
    total: Buffer[f64],
    order: Literal["relaxed", "acq_rel"],
) -> None:
    block = warp.block
    mine = PerLane(f64(0))
    for i in wt.range(warp.grid.thread, x.size, warp.grid.threads):
        mine += x[i]
    part = block.sum(mine)

    ticket = PerLane(0)
    if block.thread == 0:
        parts[block.index] = part
        ticket = tickets.atomic_add(0, 1, order=order)
    block.sync()  # passes on to the other threads what thread 0 has acquired

    if block.broadcast(ticket, 0) == warp.grid.blocks - 1:
        mine = PerLane(f64(0))
        for i in wt.range(block.thread, parts.size, block.threads):
            mine += parts[i]
        total[0] = block.sum(mine)  # all threads store the same bits, which is no race


x = np.random.default_rng(14).random(10_000)
parts, total = np.zeros(8), np.zeros(1)

total_of[8, 128](x, parts, np.zeros(1, i32), total, "acq_rel")
np.testing.assert_allclose(total[0], x.sum())
print(f"The sum is {total[0]:.3f}, as NumPy has it. With a relaxed ticket:\n")

try:
    total_of[8, 128](x, parts, np.zeros(1, i32), total, "relaxed")
except wt.KernelFault as fault:
    print(fault)
else:
    raise SystemExit("the bug was not caught")
