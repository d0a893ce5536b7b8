"""Tiles: a sparse matrix times a vector.

A row with six entries would leave most of a warp idle. A Tile is a run of 2, 4, 8 or more lanes
that acts as a small warp, so each row can have one. A tile's collectives need only that tile's
lanes.
"""

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Warp, f32, i32


@wt.kernel
def matvec(
    warp: Warp,
    starts: Buffer[i32],
    columns: Buffer[i32],
    values: Buffer[f32],
    x: Buffer[f32],
    y: Buffer[f32],
    lanes: int,  # a plain int is a constant: each value compiles a variant
) -> None:
    """The matrix is in CSR form: a row's entries are `starts[row]` up to `starts[row + 1]`."""
    tile = warp.tile(lanes)
    row = tile.grid_index
    if row < y.size:  # this splits the warp, but never a tile
        part = PerLane(f32(0))
        for k in wt.range(starts[row] + tile.lane, starts[row + 1], tile.width):
            part += values[k] * x[columns[k]]
        total = tile.sum(part)
        if tile.lane == 0:
            y[row] = total


rng = np.random.default_rng(12)
dense = rng.random((203, 300), dtype=f32) * (rng.random((203, 300)) < 0.02)
rows, columns = np.nonzero(dense)
starts = np.searchsorted(rows, np.arange(len(dense) + 1)).astype(i32)
x = rng.random(300, dtype=f32)

for lanes in (32, 8, 4):
    y = np.zeros(len(dense), f32)
    launch = matvec.forall(y.size * lanes)
    report = wt.simulate(launch, starts, columns.astype(i32), dense[rows, columns], x, y, lanes)
    assert not report.faults
    np.testing.assert_allclose(y, dense @ x, rtol=1e-5)
    busy = next(line.active_share for line in report.lines if line.text.startswith("part +="))
    print(f"{lanes:>2} lanes a row: {busy:.0%} of the lanes are busy in the inner loop")
