"""What traps cost the simulator: CPU time with them, as a ratio to that without.

python benchmarks/simulator/traps.py
"""

import time

import jobs
import numpy as np
from run import CASES

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, f32

REPEATS = 15


@wt.kernel
def matmul(warp: Warp, a: Buffer[f32], c: Buffer[f32]) -> None:
    row, column = warp.grid.thread // a.shape[0], warp.grid.thread % a.shape[0]
    total = PerLane(0.0)
    for k in wt.range(a.shape[0]):
        total += a[row, k] * a[k, column]
    c[row, column] = total


@wt.kernel
def arithmetic(warp: Warp, x: Buffer[f32]) -> None:
    """The worst case: nearly every operation can trap, and none touches memory."""
    v, n = x[warp.grid.thread], warp.grid.thread
    for k in wt.range(200):
        v, n = v * 0.5 + 1, (n * 3 + k) % 1000
    x[warp.grid.thread] = v + n.astype(f32)


def ratio(kernel, threads, arrays):
    """The two take turns, and each has its best run counted."""
    best = {False: float("inf"), True: float("inf")}
    for traps in [False, True] * REPEATS:
        launch = kernel.using(traps=traps)[threads // jobs.BLOCK, jobs.BLOCK]
        copies, start = [array.copy() for array in arrays], time.process_time()
        launch(*copies)
        best[traps] = min(best[traps], time.process_time() - start)
    return best[True] / best[False]


def main():
    for title, _, job, kernel in CASES:
        print(f"{title}: {ratio(kernel, 2**19, job(2**19)[0]):.2f}x")
    for side in (16, 128):
        a, threads = np.ones((side, side), f32), side * side
        print(f"matrix product, {threads} threads: {ratio(matmul, threads, (a, a)):.2f}x")
        print(
            f"arithmetic alone, {threads} threads: {ratio(arithmetic, threads, [a.ravel()]):.2f}x"
        )


if __name__ == "__main__":
    main()
