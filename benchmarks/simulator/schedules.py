"""What other orders and contended atomics cost the simulator, in CPU time.

python benchmarks/simulator/schedules.py
"""

import time

import jobs
import numpy as np
from run import CASES, THREADS

import warptypes as wt
from warptypes import Buffer, Warp, f32

SEEDS = range(8)
REPEATS = 5


@wt.kernel
def add_by_retrying(warp: Warp, total: Buffer[f32]) -> None:
    old = total.atomic_load(0)
    while True:
        seen = total.atomic_cas(0, old, old + 1)
        if seen == old:
            break
        old = seen


def seconds(launch, *arrays):
    start = time.process_time()
    launch(*arrays)
    return time.process_time() - start


def ratios(job, kernel):
    """Each seed's best run over the default order's. They take turns, and results are checked."""
    best = dict.fromkeys([None, *SEEDS], float("inf"))
    for seed in [*best] * REPEATS:
        arrays, is_right = job(THREADS)
        launch = kernel.using(schedule=seed)[THREADS // jobs.BLOCK, jobs.BLOCK]
        best[seed] = min(best[seed], seconds(launch, *arrays))
        assert is_right()
    return [best[seed] / best[None] for seed in SEEDS]


def main():
    for title, _, job, kernel in CASES:
        found = ratios(job, kernel)
        print(f"{title}: mean {np.mean(found):.1f}x, slowest seed {max(found):.1f}x (target 5)")
    for threads in (10_240, 20_480):
        total = np.zeros(1, f32)
        taken = seconds(add_by_retrying.forall(threads), total)
        print(f"retry loop, {threads} threads: {taken:.1f} s")
        assert total[0] == threads


if __name__ == "__main__":
    main()
