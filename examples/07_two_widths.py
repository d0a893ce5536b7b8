"""One text at 32 and 64 lanes.

NVIDIA's warps have 32 lanes, and AMD's have 32 or 64. A kernel suits both if it says `warp.width`
wherever it would say 32, and keeps ballots in the u64 that they come in. The simulator runs either.
"""

import numpy as np

import warptypes as wt
from warptypes import Buffer, Warp, f32, i32


@wt.kernel
def first_negative(warp: Warp, x: Buffer[f32], found: Buffer[i32]) -> None:
    """The column of each row's first negative value, or -1. A block is one warp, with one row."""
    row = warp.block.index
    for start in wt.range(0, x.shape[1], warp.width):
        column = start + warp.lane
        votes = warp.ballot(x.load((row, column), where=column < x.shape[1], other=0.0) < 0)
        if votes != 0:
            found[row] = start + wt.first_set(votes)
            return
    found[row] = -1


@wt.kernel
def reverse_64(warp: Warp, x: Buffer[f32]) -> None:
    """Written for one width: it should say `warp.width - 1`."""
    x[warp.lane] = warp.shuffle_xor(x[warp.lane], 63)


x = np.ones((4, 150), f32)
x[0, 3] = x[1, 40] = x[1, 41] = x[2, 149] = -1
expected = np.where((x < 0).any(axis=1), (x < 0).argmax(axis=1), -1)

for width in (32, 64):
    found = np.zeros(len(x), i32)
    first_negative.using(width=width)[len(x), width](x, found)
    np.testing.assert_array_equal(found, expected)
    print(f"{width} lanes: {found}")

line = np.arange(64, dtype=f32)
reverse_64.using(width=64)[1, 64](line)
np.testing.assert_array_equal(line, np.arange(64)[::-1])
try:
    reverse_64.using(width=32)[1, 32](line)
except wt.CompileError as error:
    print(f"\n{error}")
else:
    raise SystemExit("the bug was not caught")
