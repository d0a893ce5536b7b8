"""Our simulator, with every check on, beside Triton's interpreter and Numba's simulator.

    python benchmarks/simulator/run.py [--peers PYTHON]

PYTHON is an interpreter that has `triton` and `numba-cuda`; the default is this one.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import jobs

import warptypes as wt
from warptypes import Buffer, SingleLane, Warp, f32, i32, u8

THREADS = 2**20
# Numba's runs an OS thread for each CUDA thread, and would take many minutes at the full size.
PEERS = {"triton": (THREADS, 50), "numba": (2**12, 2000)}  # threads, and our target ratio


@wt.kernel
def block_sum(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    total = warp.block.sum(x[warp.grid.thread])
    if warp.block.thread == 0:
        out[warp.block.index] = total


@wt.kernel
def staged_block_sum(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    block = warp.block
    partials = block.shared(f32, block.warps)
    partials[warp.index] = warp.reduce_sum(x[warp.grid.thread])
    block.sync()
    if warp.index == 0:
        mine = partials.load(warp.lane, where=warp.lane < block.warps, other=0)
        out[block.index] = warp.reduce_sum(mine)


@wt.kernel
def tree_block_sum(warp: Warp, x: Buffer[f32], out: Buffer[f32]) -> None:
    block, t = warp.block, warp.block.thread
    sums = block.shared(f32, block.threads)
    sums[t] = x[warp.grid.thread]
    for level in reversed(range(block.threads.bit_length() - 1)):
        block.sync()
        if t < 1 << level:
            sums[t] += sums[t + (1 << level)]
    if t == 0:
        out[block.index] = sums[0]


@wt.kernel
def histogram(warp: Warp, x: Buffer[u8], bins: Buffer[i32]) -> None:
    bins.atomic_add(x[warp.grid.thread], 1)


@wt.kernel
def compaction(warp: Warp, x: Buffer[f32], out: Buffer[f32], count: Buffer[i32]) -> None:
    v = x[warp.grid.thread]
    votes = warp.ballot(v > 0)
    first = count.atomic_add(0, SingleLane(wt.popcount(votes), 0)).broadcast()
    if v > 0:
        out[first + warp.rank_in(votes)] = v


CASES = [  # the name, the job's number among the peers' figures, the job, and our kernel
    ("block sum by `block.sum`", 0, jobs.block_sum, block_sum),
    ("block sum by warp sums and shared memory", 0, jobs.block_sum, staged_block_sum),
    ("block sum by a tree in shared memory", 0, jobs.block_sum, tree_block_sum),
    ("byte histogram by atomics", 1, jobs.histogram, histogram),
    ("compaction by ballot", 2, jobs.compaction, compaction),
]


def run_peer(python, name, threads):
    script = Path(__file__).with_name(f"on_{name}.py")
    done = subprocess.run([python, script, str(threads)], capture_output=True, text=True)
    if done.returncode:
        print(f"{name}: left out, as it does not run here: {done.stderr.splitlines()[-1]}")
        return None
    figures = json.loads(done.stdout)
    print(f"{name} {figures['version']}, threads a second: {[round(s) for s in figures['speeds']]}")
    return figures["speeds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", default=sys.executable, metavar="PYTHON")
    python = parser.parse_args().peers
    peers = {name: run_peer(python, name, threads) for name, (threads, _) in PEERS.items()}
    for title, number, job, kernel in CASES:

        def launch(blocks, *arrays, kernel=kernel):
            kernel[blocks, jobs.BLOCK](*arrays)

        ours, larger = jobs.speed(job, launch, THREADS, 7), jobs.speed(job, launch, 10 * THREADS, 2)
        ratios = [
            f"{ours / speeds[number]:,.0f}x {name} (target {PEERS[name][1]})"
            for name, speeds in peers.items()
            if speeds
        ]
        scaling = f"ten times the threads takes {10 * ours / larger:.1f}x"
        print(f"{title}: {ours / 1e6:.0f} M threads a second", *ratios, scaling, sep="; ")


if __name__ == "__main__":
    main()
