"""Time mypy on a file of 100 kernels, with the plugin and without."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from mypy.version import __version__

KERNELS = 100
RUNS = 5

HEADER = (
    "import warptypes as wt\nfrom warptypes import Buffer, PerLane, Warp, f32, i32\nLOW = {low}\n"
)
KERNEL = """
@wt.kernel
def softmax_{n}(warp: Warp, x: Buffer[f32], lengths: Buffer[i32], out: Buffer[f32]) -> None:
    row = warp.grid.warp
    if row >= x.shape[0]:
        return
    top = PerLane(LOW)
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


def cpu_seconds(folder: Path, *flags: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "mypy", "--strict", *flags, "kernels.py"]
    compiled = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as after an install
    subprocess.run(command, cwd=folder, env=compiled, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def text(low: int, last: int) -> str:
    """`low` is a constant that every kernel reads, and `last` a number in the last kernel."""
    kernels = [KERNEL.format(n=n) for n in (*range(KERNELS - 1), KERNELS + last)]
    return HEADER.format(low=-1e6 - low) + "".join(kernels)


def main() -> None:
    edits = {
        "cold cache": [text(0, 0)],
        "one kernel edited": [text(0, n + 1) for n in range(RUNS)],
        "a shared constant edited": [text(n + 1, 0) for n in range(RUNS)],
    }
    print(f"mypy {__version__}, {KERNELS} kernels, median CPU seconds")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "without.ini").write_text("[mypy]\ncache_dir = without\n")
        (folder / "with.ini").write_text("[mypy]\ncache_dir = with\nplugins = warptypes.mypy\n")
        for label, versions in edits.items():
            times: dict[str, list[float]] = {"without": [], "with": []}
            for version in versions:
                (folder / "kernels.py").write_text(version)
                for setting, samples in times.items():
                    samples.append(cpu_seconds(folder, f"--config-file={setting}.ini"))
            plain, checked = map(statistics.median, times.values())
            added = checked / plain - 1
            print(f"{label:25} {plain:5.2f} without, {checked:5.2f} with: {added:+.0%}", flush=True)


if __name__ == "__main__":
    main()
