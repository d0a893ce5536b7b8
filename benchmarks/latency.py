"""How long the small things take: the import, a first launch, a warm launch, and compiling.

python benchmarks/latency.py
"""

import importlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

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
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
