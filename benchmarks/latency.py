"""How long the small things take: the import, a first launch, a warm launch, and compiling.

python benchmarks/latency.py
PYTHONPATH=tests python -m support.mock_device benchmarks/latency.py --launches   # with no GPU
"""

import importlib
import math
import os
import subprocess
import sys
import tempfile
import time
import timeit
from itertools import cycle
from pathlib import Path

import numpy as np

import warptypes as wt
from warptypes._runtime import driver, tensors

HEAD = (
    "import warptypes as wt\n\n@wt.kernel\ndef k(warp, x, out, count):\n    i = warp.grid.thread\n"
)
SMALL = """\
    v = x.load(i, where=i < x.size, other=0)
    votes = warp.ballot(v > 0)
    first = count.atomic_add(0, wt.SingleLane(wt.popcount(votes), 0)).broadcast()
    if v > 0:
        out[first + warp.rank_in(votes)] = v
"""
ARRAYS = "np.arange(32, dtype='i4'), np.zeros(32, 'i4'), np.zeros(1, 'i4')"


def in_new_process(folder, setup, statement):
    """The best of several runs, in CPU seconds of the main thread."""
    code = (
        f"import time\n{setup}\nt = time.thread_time()\n{statement}\nprint(time.thread_time() - t)"
    )
    compiled = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as after an install
    command = [sys.executable, "-c", code]
    return min(float(subprocess.check_output(command, cwd=folder, env=compiled)) for _ in range(7))


def long_kernel(statements, depth):
    """Ordinary statements, in nests of branches and loops that are `depth` deep."""
    lines = ["    v = x[i]"]
    while len(lines) < statements:
        for level in range(1, depth + 1):
            head = "for k in wt.range(count[0]):" if level % 4 == 0 else f"if v > {level}:"
            lines += [
                "    " * level + head,
                "    " * (level + 1) + f"v = v * 3 + x[i] % {level + 1}",
            ]
        lines += [f"    w{len(lines)} = warp.sum(v)", "    out[i] = v"]
    return "\n".join(lines[:statements]) + "\n        pass\n" * lines[statements - 1].endswith(":")


def load(folder, name, body):
    Path(folder, f"{name}.py").write_text(HEAD + body)
    importlib.invalidate_caches()
    return importlib.import_module(name).k


def seconds(action):
    start = time.thread_time()
    action()
    return time.thread_time() - start


@wt.kernel
def axpy(warp, a: wt.Uniform[wt.f32], x, y):
    i = warp.grid.thread
    if i < x.size:
        y[i] += a * x[i]


def microseconds(launches):
    """The best time of one call of each, which take turns."""
    best = dict.fromkeys(launches, math.inf)
    for _ in range(40):
        for name, launch in launches.items():
            taken = timeit.timeit(launch, number=500, timer=time.thread_time)
            best[name] = min(best[name], 1e6 * taken / 500)
    return best


def leave_out_cuda():
    """Time our Python alone: no CUDA function is called, and CPU tensors pose as a GPU's."""
    load = driver.Loaded.__init__

    def load_and_disconnect(self, *args):
        load(self, *args)
        self._function, self._current_device = lambda *args: None, int

    driver.Loaded.__init__ = load_and_disconnect
    tensors.gpu_of, tensors.stream_getter = lambda tensor, name: 0, lambda: int


def warm_gpu_launches():
    """Each call takes other arrays, as the layers of a model do."""
    import cupy
    import torch

    if not torch.cuda.is_available():
        leave_out_cuda()
        print("torch has no GPU here, so these times leave out CuPy's launch and CUDA's")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    arrays = cycle([(cupy.empty(32, "f4"), cupy.empty(32, "f4")) for _ in range(100)])
    torchs = cycle([[torch.empty(32, device=device) for _ in "xy"] for _ in range(100)])
    launches = {
        "CuPy arrays": lambda: axpy[1, 32](2.0, *next(arrays)),
        "torch tensors": lambda: axpy[1, 32](2.0, *next(torchs)),
    }
    for when in "", ", with torch's compiler loaded":
        best = microseconds(launches)
        ratio = best["torch tensors"] / best["CuPy arrays"]
        times = ", ".join(f"{taken:.1f} us on {name}" for name, taken in best.items())
        print(f"warm launch{when}: {times} ({ratio:.2f}x)")
        importlib.import_module("torch._dynamo")


def main(folder):
    sys.path.insert(0, folder)
    x, out, count = np.arange(32, dtype="i4"), np.zeros(32, "i4"), np.zeros(1, "i4")
    small = load(folder, "small", SMALL)

    numpy, ours = (in_new_process(folder, "", f"import {name}") for name in ("numpy", "warptypes"))
    print(f"import: {1e3 * ours:.0f} ms, {ours / numpy:.2f}x NumPy's (target 2x)")
    first = in_new_process(folder, "import numpy as np, small", f"small.k[1, 32]({ARRAYS})")
    print(f"first simulated launch: {1e3 * first:.1f} ms (target 50)")
    warm = sorted(seconds(lambda: small[1, 32](x, out, count * 0)) for _ in range(1001))[500]
    print(f"warm one-warp launch: {1e3 * warm:.2f} ms (target 0.5)")
    for depth in (1, 49):
        for statements in (1000, 4000):
            kernel = load(folder, f"long_{depth}_{statements}", long_kernel(statements, depth))
            taken = seconds(lambda kernel=kernel: kernel[1, 32](x, out, count))
            print(
                f"{statements} statements, {depth} deep, to the end of a first launch: "
                f"{taken:.2f} s"
            )


if __name__ == "__main__":
    if "--launches" in sys.argv:
        warm_gpu_launches()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(scratch)
