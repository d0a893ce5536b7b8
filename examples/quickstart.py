"""Run one warp kernel, on a GPU if there is one, and then watch a lane bug being caught."""

import importlib

import numpy as np

import warptypes as wt
from warptypes import Buffer, SingleLane, Warp, f32, i32


@wt.kernel
def keep_positive(warp: Warp, x: Buffer[f32], out: Buffer[f32], count: Buffer[i32]) -> None:
    i = warp.grid.thread  # PerLane[i32]
    v = x.load(i, where=i < x.size, other=0.0)  # PerLane[f32]
    votes = warp.ballot(v > 0)  # Uniform[u64]: a bit for each lane
    kept = SingleLane(wt.popcount(votes), 0)  # lives in lane 0 alone
    base = count.atomic_add(0, kept).broadcast()  # one atomic a warp
    if v > 0:  # the lanes split here
        out[base + warp.rank_in(votes)] = v


@wt.kernel
def sum_with_a_bug(warp: Warp, x: Buffer[f32], total: Buffer[f32]) -> None:
    i = warp.grid.thread
    if i < x.size:
        part = warp.reduce_sum(x[i])  # type: ignore[warp-divergent]
        total.atomic_add(0, part)


# The arrays choose the place: CuPy's run on the GPU, and NumPy's in the simulator.
on_gpu = wt.gpu_available()
xp = importlib.import_module("cupy" if on_gpu else "numpy")

data = np.random.default_rng(0).standard_normal(10_000, dtype=f32)
x, out, count = xp.asarray(data), xp.zeros(data.size, f32), xp.zeros(1, i32)
keep_positive.forall(x.size)(x, out, count)

# Warps reach the counter in any order, so compare the values sorted.
kept = out[: int(count[0])].tolist()
assert sorted(kept) == sorted(data[data > 0].tolist())
print("Ran on the GPU." if on_gpu else "Ran in the NumPy simulator, as CuPy finds no GPU.")
print(f"keep_positive kept {len(kept)} of {data.size} values, the same ones as NumPy.")

print("\nThe next kernel has a lane bug, on purpose. It is refused before it runs:\n")
try:
    sum_with_a_bug.forall(x.size)(x, xp.zeros(1, f32))
except wt.CompileError as error:
    print(error)
else:
    raise SystemExit("the bug was not caught")
