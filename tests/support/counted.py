"""The kernels whose instructions are counted against CUB's."""

import numpy as np

import warptypes as wt

# CUB's counts at sm_90, from benchmarks/instructions.py.
CASES = {
    ("sum", "f4"): 24,
    ("sum", "i4"): 16,
    ("max", "f4"): 35,
    ("inclusive_sum", "i4"): 24,
    ("inclusive_sum", "f4"): 24,
}


@wt.kernel
def one_collective(warp, x, out, collective: str):
    i = warp.grid.thread
    result = getattr(warp, collective)(x[i])
    out[i] = result.broadcast() if collective.startswith("reduce") else result


def our_cubin(collective, dtype, arch="sm_90"):
    x, out = np.zeros((2, 256), dtype)
    return one_collective[1, 256].compile(x, out, collective, arch=arch)
