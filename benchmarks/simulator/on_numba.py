"""The jobs on Numba's CUDA simulator. It has no collectives, so they use barriers and atomics."""

import os
from importlib.metadata import version

import jobs

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"

from numba import cuda, float32


@cuda.jit
def block_sum(x, out):
    sums, t = cuda.shared.array(jobs.BLOCK, float32), cuda.threadIdx.x
    sums[t] = x[cuda.grid(1)]
    for level in reversed(range(jobs.BLOCK.bit_length() - 1)):
        cuda.syncthreads()
        if t < 1 << level:
            sums[t] += sums[t + (1 << level)]
    if t == 0:
        out[cuda.blockIdx.x] = sums[0]


@cuda.jit
def histogram(x, bins):
    cuda.atomic.add(bins, x[cuda.grid(1)], 1)


@cuda.jit
def compaction(x, out, count):
    if (v := x[cuda.grid(1)]) > 0:
        out[cuda.atomic.add(count, 0, 1)] = v


def launcher(kernel):
    return lambda blocks, *arrays: kernel[blocks, jobs.BLOCK](*arrays)


jobs.report(version("numba-cuda"), map(launcher, (block_sum, histogram, compaction)))
