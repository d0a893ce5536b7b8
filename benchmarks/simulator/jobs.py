"""The three jobs that every simulator runs: their data, their checks, and how they are timed."""

import json
import sys
import time

import numpy as np

BLOCK = 256


def block_sum(n):
    x, out = np.random.default_rng(0).random(n, np.float32), np.zeros(n // BLOCK, np.float32)
    return (x, out), lambda: np.allclose(out, x.reshape(-1, BLOCK).sum(axis=1), rtol=1e-5)


def histogram(n):
    x, bins = np.random.default_rng(0).integers(0, 256, n, np.uint8), np.zeros(256, np.int32)
    return (x, bins), lambda: np.array_equal(bins, np.bincount(x, minlength=256))


def compaction(n):
    x = np.random.default_rng(0).standard_normal(n, np.float32)
    out, count = np.zeros_like(x), np.zeros(1, np.int32)
    return (x, out, count), lambda: np.array_equal(np.sort(out[: count[0]]), np.sort(x[x > 0]))


def speed(job, launch, n, repeats):
    """Threads a CPU second, in the best run. `launch` takes the number of blocks and the arrays."""
    best = float("inf")
    for _ in range(repeats):
        arrays, is_right = job(n)
        start = time.process_time()
        launch(n // BLOCK, *arrays)
        best = min(best, time.process_time() - start)
        assert is_right(), f"{job.__name__} gave a wrong result"
    return n / best


def report(version, launches):
    """A peer's figures, for the number of threads on its command line."""
    jobs = block_sum, histogram, compaction
    speeds = [
        speed(job, launch, int(sys.argv[1]), 2) for job, launch in zip(jobs, launches, strict=True)
    ]
    print(json.dumps({"version": version, "speeds": speeds}))
