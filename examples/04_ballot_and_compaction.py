"""Ballots, and packing the values that pass a test.

A ballot turns one bool a lane into one integer that all lanes share. Counting its bits says how
much room the warp needs. Counting the bits below a lane's own gives that lane its place.
"""

import numpy as np

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, i32


@wt.kernel
def keep_multiples(
    warp: Warp, x: Buffer[i32], of: Uniform[i32], out: Buffer[i32], counts: Buffer[i32]
) -> None:
    """One warp a row. It walks along the row, and keeps the order."""
    row = warp.grid.warp
    if row >= x.shape[0]:
        return  # `row` is Uniform: whole warps leave, so the ballot below is safe
    filled = Uniform.from_const(0)
    for start in wt.range(0, x.shape[1], warp.width):  # all lanes make the same number of turns
        column = start + warp.lane
        inside = column < x.shape[1]
        v = x.load((row, column), where=inside, other=0)
        keep = inside & (v % of == 0)
        votes = warp.ballot(keep)
        if keep:
            out[row, filled + warp.rank_in(votes)] = v
        filled += wt.popcount(votes)
    if warp.lane == 0:
        counts[row] = filled


warp = Warp(32)
votes = warp.ballot(warp.lane % 3 == 0)
print("ballot, lane 0 first ", " ".join(f"{int(votes.get()):032b}"[::-1][:10]))
print("rank_in(ballot)      ", *warp.rank_in(votes).get()[:10])

x = np.random.default_rng(4).integers(0, 1000, (5, 100), dtype=i32)
out, counts = np.zeros_like(x), np.zeros(len(x), i32)
keep_multiples.forall(len(x) * 32)(x, 3, out, counts)
for row, packed, count in zip(x, out, counts, strict=True):
    np.testing.assert_array_equal(packed[:count], row[row % 3 == 0])
print("multiples of 3 in each row:", counts)
