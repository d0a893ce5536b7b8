"""Time warptypes on an NVIDIA GPU, beside CUB, CuPy, torch and a device copy.

    python benchmarks/gpu.py

It needs NumPy, CuPy and this checkout, and uses nvcc and torch if they are there. Every result is
checked against NumPy or torch before it is timed. The exit status is 1 if one of ours is wrong.
"""

import argparse
import importlib.util
import math
import shlex
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))  # so nothing need be installed

import gpu_cub
import gpu_modern
from gpu_report import OURS, Job, Row, Target, table

import warptypes as wt
from warptypes import Buffer, Warp, f32, routines

ROUNDS = 7
CALLS = 10  # a round, back to back, so that the GPU need not wait for Python
LAUNCHES = 500  # a round; too few to fill the driver's queue
COLUMNS = 1024  # of the softmax

BARE = """
extern "C" __global__ void twice(const float* x, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 2 * x[i];
}
"""


@wt.kernel
def twice(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    i = warp.grid.thread
    if i < x.size:
        out[i] = 2 * x[i]


@wt.kernel
def softmax(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    row = warp.grid.warp
    if row < x.shape[0]:
        columns = [first + warp.lane for first in range(0, COLUMNS, warp.width)]
        values = [x[row, column] for column in columns]
        peak = warp.max(max(values))
        powers = [wt.exp(value - peak) for value in values]
        scale = 1 / warp.sum(sum(powers))
        for column, power in zip(columns, powers, strict=True):
            out[row, column] = power * scale


def to_host(result) -> np.ndarray:
    if not hasattr(result, "cpu"):
        return result.get()
    return (result.float() if result.is_floating_point() else result).cpu().numpy()


def is_right(result, job: Job) -> bool:
    got = to_host(result)
    return got.shape == job.answer.shape and np.allclose(got, job.answer, job.tolerance, job.floor)


def device_seconds(cupy, call) -> float:
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    call()  # keeps the GPU busy while the first timed call is being queued
    start.record()
    for _ in range(CALLS):
        call()
    end.record()
    end.synchronize()
    return cupy.cuda.get_elapsed_time(start, end) / 1000 / CALLS


def host_seconds(cupy, call) -> float:
    cupy.cuda.get_current_stream().synchronize()
    start = time.perf_counter()
    for _ in range(LAUNCHES):
        call()
    return (time.perf_counter() - start) / LAUNCHES


def measure(cupy, job: Job) -> Row:
    row, calls = Row(job.name, job.targets), {}
    for name, call in job.calls.items():
        if call and is_right(call(), job):
            calls[name] = call
        elif call:
            row.wrong.append(name)
    if job.moved:
        source, copy = cupy.zeros(job.moved // 2, np.uint8), cupy.empty(job.moved // 2, np.uint8)
        calls["copy"] = lambda: copy.data.copy_from_device_async(source.data, source.nbytes)
    clock = device_seconds if job.moved else host_seconds
    # They take turns, so that a change of clock speed affects them alike.
    rounds = [{name: clock(cupy, call) for name, call in calls.items()} for _ in range(ROUNDS)]
    row.seconds = {name: statistics.median(times[name] for times in rounds) for name in calls}
    return row


def float_jobs(cupy, cub, torch, size: int) -> Iterator[Job]:
    # Sums of small whole numbers are exact in any order, so every answer must be too.
    host = np.random.default_rng(0).integers(-8, 9, size // 4, np.int8).astype(f32)
    host[-3] = 11
    x = cupy.asarray(host)
    t, kept = torch and torch.from_dlpack(x), host[host > 0]

    def calls(ours, cubs, cupys, torchs):
        return {OURS: ours, "CUB": cubs, "CuPy": cupys, "torch": torch and torchs}

    targets = (Target("CUB"),)
    sums = calls(lambda: routines.reduce(x, "sum"), cub.sum(x), x.sum, lambda: t.sum())
    yield Job("sum, f32", (*targets, Target("copy", 0.9)), host.sum(), size, sums)
    maxima = calls(lambda: routines.reduce(x, "max"), cub.max(x), x.max, lambda: t.max())
    yield Job("max, f32", targets, host.max(), size, maxima)
    scans = calls(lambda: routines.scan(x), cub.scan(x), x.cumsum, lambda: t.cumsum(0))
    yield Job("scan, f32", targets, host.cumsum(), 2 * size, scans)
    selects = calls(
        lambda: routines.select(x, ">", 0), cub.select(x), lambda: x[x > 0], lambda: t[t > 0]
    )
    yield Job("select x > 0, f32", targets, kept, size + kept.nbytes, selects)


def histogram_job(cupy, cub, torch, name: str, host: np.ndarray) -> Job:
    x = cupy.asarray(host)
    t = torch and torch.from_dlpack(x)
    answer = sum(np.bincount(part, minlength=256) for part in np.array_split(host, 64))
    calls = {
        OURS: lambda: routines.byte_histogram(x),
        "CUB": cub.histogram(x),
        "CuPy": lambda: cupy.bincount(x, minlength=256),
        "torch": torch and (lambda: torch.bincount(t, minlength=256)),
    }
    return Job(f"histogram, {name}", (Target("CUB"),), answer, host.nbytes, calls)


def softmax_job(cupy, torch, size: int) -> Job:
    host = np.random.default_rng(2).standard_normal((size // 4 // COLUMNS, COLUMNS), f32)
    x, out = cupy.asarray(host), cupy.empty(host.shape, f32)
    t = torch and torch.from_dlpack(x)

    def ours():
        softmax.forall(32 * len(host))(x, out)
        return out

    def by_arrays(module, a):
        powers = module.exp(a - a.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)

    calls = {
        OURS: ours,
        "CuPy": lambda: by_arrays(cupy, x),
        "torch": torch and (lambda: t.softmax(1)),
    }
    name = f"softmax, rows of {COLUMNS}"
    return Job(name, (Target("torch"),), by_arrays(np, host), 2 * size, calls, 1e-5)


def launch_job(cupy) -> Job:
    host = np.arange(32, dtype=f32)
    x, out, bare_out = cupy.asarray(host), cupy.zeros(32, f32), cupy.zeros(32, f32)
    kernel, n = cupy.RawKernel(BARE, "twice"), np.int32(32)

    def ours():
        twice[1, 32](x, out)
        return out

    def bare():
        kernel((1,), (32,), (x, bare_out, n))
        return bare_out

    calls = {OURS: ours, "CuPy": bare}
    return Job("host time of a warm launch", (Target("CuPy", 0.5),), 2 * host, 0, calls)


def jobs(cupy, cub, torch, size: int) -> Iterator[Job]:
    yield from float_jobs(cupy, cub, torch, size)
    random_bytes = np.random.default_rng(1).integers(0, 256, size, np.uint8)
    yield histogram_job(cupy, cub, torch, "random bytes", random_bytes)
    yield histogram_job(cupy, cub, torch, "one repeated byte", np.full(size, 0x41, np.uint8))
    yield softmax_job(cupy, torch, size)
    if torch:
        yield from gpu_modern.jobs(torch, "cuda", max(64, math.isqrt(size // 16) // 64 * 64))
    yield launch_job(cupy)


def report(cupy, cub, torch, size: int) -> int:
    facts = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
    print(f"{facts['name'].decode()}; {size / 2**20:g} MiB of input; median of {ROUNDS} rounds.")
    print(f"{cub.name}; CuPy {cupy.__version__}; torch {torch.__version__ if torch else 'absent'}.")
    print("`copy` moves as many bytes as the job must. The launch's peer is a bare RawKernel.\n")
    rows = [measure(cupy, job) for job in jobs(cupy, cub, torch, size)]
    print(table(rows))
    return int(any(OURS in row.wrong for row in rows))


def torch_on_gpu():
    if importlib.util.find_spec("torch") is None:
        return None
    import torch

    return torch if torch.cuda.is_available() else None


def main(argv=None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--mib", type=int, default=1024, help="size of each input, 1 to 2047")
    parser.add_argument("--no-nvcc", action="store_true", help="use the CUB compiled into CuPy")
    options = parser.parse_args(argv)
    if not 1 <= options.mib <= 2047:
        parser.error("--mib must be 1 to 2047, as CUB is given 32-bit sizes")
    if not wt.gpu_available():
        print("This benchmark needs CuPy and an NVIDIA GPU. Nothing was timed.", file=sys.stderr)
        return 2
    import cupy
    from cupy.cuda import cub as bundled

    nvcc = None if options.no_nvcc else cupy.cuda.get_nvcc_path()
    with tempfile.TemporaryDirectory() as folder:
        if nvcc:
            arch = f"sm_{cupy.cuda.Device().compute_capability}"
            cub = gpu_cub.Built(cupy, gpu_cub.build(shlex.split(nvcc), arch, Path(folder)))
        else:
            cub = gpu_cub.Bundled(cupy, bundled)
        return report(cupy, cub, torch_on_gpu(), options.mib * 2**20)


if __name__ == "__main__":
    sys.exit(main())
