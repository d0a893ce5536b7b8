"""Time mypy on a file of 100 kernels, with the plugin and without."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mypy.version import __version__

KERNELS = 100
ROUNDS = 15

HEADER = "import warptypes as wt\nfrom warptypes import Buffer, PerLane, Warp, f32, i32\n"
KERNEL = """
@wt.kernel
def softmax_{n}(warp: Warp, x: Buffer[f32], lengths: Buffer[i32], out: Buffer[f32]) -> None:
    row = warp.grid.warp
    if row >= x.shape[0]:
        return
    top = PerLane(-1e30)
    for c in wt.range(warp.lane, lengths[row], warp.width):
        top = wt.maximum(top, x[row, c])
    for distance in (1, 2, 4, 8, 16):
        top = wt.maximum(top, warp.shuffle_xor(top, distance))
    part = PerLane(0.0)
    for c in wt.range(warp.lane, lengths[row], warp.width):
        part += wt.exp(x[row, c] - top)
    total = warp.sum(part) + {n}
    for c in wt.range(warp.lane, x.shape[1], warp.width):
        out[row, c] = wt.exp(x[row, c] - top) / total if c < lengths[row] else 0.0
"""


def seconds(folder: Path, *flags: str) -> dict[str, float]:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "mypy", "--strict", *flags, "kernels.py"]
    compiled = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as after an install
    subprocess.run(command, cwd=folder, env=compiled, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return {"elapsed": time.perf_counter() - start, "CPU": cpu}


def main() -> None:
    text = HEADER + "".join(KERNEL.format(n=n) for n in range(KERNELS))
    times: dict[str, list[dict[str, float]]] = {"without": [], "with": []}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "without.ini").write_text("[mypy]\ncache_dir = without\n")
        (folder / "with.ini").write_text("[mypy]\ncache_dir = with\nplugins = warptypes.mypy\n")
        for turn in range(1 + ROUNDS):  # the first is cold; then only the kernels are stale
            (folder / "kernels.py").write_text(text + "#\n" * turn)
            for setting, samples in times.items():
                samples.append(seconds(folder, f"--config-file={setting}.ini"))
    print(f"mypy {__version__}, {KERNELS} kernels, seconds")
    for label, part in (("cold cache", slice(1)), ("after an edit", slice(1, None))):
        for clock in ("elapsed", "CPU"):
            plain, checked = (
                statistics.median(run[clock] for run in runs[part]) for runs in times.values()
            )
            added = checked / plain - 1
            print(f"{label:14} {clock:8} {plain:5.2f} without, {checked:5.2f} with: {added:+.0%}")


if __name__ == "__main__":
    main()
