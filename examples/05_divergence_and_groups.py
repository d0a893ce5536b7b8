"""Divergence, and Groups.

When lanes disagree about an `if`, only some of them run its body. A collective of the whole warp
cannot stand there. Either move it out, or name the lanes that are left: they are a Group, which has
collectives of its own.
"""

import numpy as np

import warptypes as wt
from warptypes import Buffer, Warp, f32, i32

# Each kernel takes from every positive value the least positive value of its warp.


@wt.kernel
def divergent(warp: Warp, x: Buffer[f32]) -> None:
    i = warp.grid.thread
    if x[i] > 0:
        x[i] -= warp.min(x[i])  # type: ignore[warp-divergent]


@wt.kernel
def moved_out(warp: Warp, x: Buffer[f32]) -> None:
    i = warp.grid.thread
    least = warp.min(wt.where(x[i] > 0, x[i], np.inf))  # the others bring a value that cannot win
    if x[i] > 0:
        x[i] -= least


@wt.kernel
def with_a_group(warp: Warp, x: Buffer[f32]) -> None:
    i = warp.grid.thread
    with warp.only(x[i] > 0) as positive:
        x[i] -= positive.min(x[i])


@wt.kernel
def count_labels(warp: Warp, labels: Buffer[i32], counts: Buffer[i32]) -> None:
    """`partition` makes a Group for each key: one atomic for each label that a warp has."""
    i = warp.grid.thread
    if i < labels.size:
        with warp.partition(labels[i]) as alike:
            if alike.rank == 0:
                counts.atomic_add(labels[i], alike.size)


rng = np.random.default_rng(5)
data = rng.standard_normal((4, 32), dtype=f32)
least = np.where(data > 0, data, np.inf).min(axis=1, keepdims=True)
expected = np.where(data > 0, data - least, data).ravel()

try:
    divergent[1, 128](data.flatten())
except wt.CompileError as error:
    print(f"{error}\n")
else:
    raise SystemExit("the bug was not caught")

for kernel in (moved_out, with_a_group):
    x = data.flatten()
    kernel[1, 128](x)
    np.testing.assert_array_equal(x, expected)
    print(f"{kernel.__name__} agrees with NumPy")

labels, counts = rng.integers(0, 5, 1000, dtype=i32), np.zeros(5, i32)
count_labels.forall(labels.size)(labels, counts)
np.testing.assert_array_equal(counts, np.bincount(labels))
print("labels:", counts)
