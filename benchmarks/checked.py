"""The instructions and registers that `checked=True` adds, on sm_90. It needs no GPU.

    python benchmarks/checked.py

It needs NVRTC, and cuobjdump and nvdisasm, which the `interop` extra installs.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.sass import instructions

import warptypes as wt


@wt.kernel
def gather(warp, x, out, step: wt.Uniform[wt.i32], loads):
    i = warp.grid.thread
    out[i] = sum(x[step * n + i] for n in range(loads))


@wt.kernel
def row_sums(warp, x, out):
    row, part = warp.grid.warp, wt.PerLane(0.0)
    for column in wt.range(warp.lane, x.shape[1], warp.width, unroll=1):
        part += x[row, column]
    out[row] = warp.reduce_sum(part)


@wt.kernel
def copy(warp, x, out):
    out[warp.grid.thread] = x[warp.grid.thread]


def vector():
    return wt.like(wt.f32, 256)


if __name__ == "__main__":
    cases = {
        "copy": (copy, vector(), vector()),
        "8 loads": (gather, vector(), vector(), 1, 8),
        "16 loads": (gather, vector(), vector(), 1, 16),
        "row sums": (row_sums, wt.like(wt.f32, (8, 256)), vector()),
    }
    for name, (kernel, *args) in cases.items():
        launches = [kernel.using(checked=checked)[1, 256] for checked in (False, True)]
        counts = [len(instructions(launch.compile(*args))) for launch in launches]
        registers = [launch.resources(*args).registers for launch in launches]
        print("{}: {} to {} instructions, {} to {} registers".format(name, *counts, *registers))
