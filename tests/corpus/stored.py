"""What tests/data/objects-0.1.pickle holds. Version 0.1 pickled `objects()` to make that file."""

import numpy as np

import warptypes as wt


@wt.kernel
def fill(warp, x):
    x[warp.lane] = warp.shuffle_xor(warp.lane, 1)


@wt.device
def double(x):
    return 2 * x


def objects():
    return {
        "ids": [wt.LaneId(3), wt.WarpId(2), wt.Role.even(32), wt.Warp(64).tile(4)],
        "values": [wt.Warp(32).lane, wt.Uniform.from_const(3), wt.SingleLane(1.5, 2)],
        "report": wt.simulate(fill[1, 32], np.zeros(8, np.int32)),
        "trace": wt.trace(fill[1, 32], np.zeros(32, np.int32)),
        "launch": fill.using(width=64)[1, 64],
        "helper": double,
    }
