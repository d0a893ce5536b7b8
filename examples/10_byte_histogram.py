"""Shared memory: count the bytes of a real file.

    python 10_byte_histogram.py [FILE]

Atomics on 256 global counters would make every thread queue up. So each block counts in shared
memory of its own, and adds that to the result once. Three phases need two barriers between them.
"""

import sys
from pathlib import Path

import numpy as np

import warptypes as wt
from warptypes import Buffer, Warp, u8, u32


@wt.kernel
def histogram(warp: Warp, data: Buffer[u8], counts: Buffer[u32]) -> None:
    block = warp.block
    local = block.shared(u32, 256)
    for byte in wt.range(block.thread, 256, block.threads):
        local[byte] = 0  # shared memory starts as garbage
    block.sync()

    for i in wt.range(warp.grid.thread, data.size, warp.grid.threads):
        local.atomic_add(data[i], 1)
    block.sync()  # the lanes made different numbers of turns, but they rejoin after the loop

    for byte in wt.range(block.thread, 256, block.threads):
        if local[byte] > 0:
            counts.atomic_add(byte, local[byte])


path = Path(sys.argv[1] if len(sys.argv) > 1 else __file__)
data = np.fromfile(path, u8)
counts = np.zeros(256, u32)
histogram[64, 256](data, counts)
np.testing.assert_array_equal(counts, np.bincount(data, minlength=256))

print(f"The commonest of the {data.size} bytes of {path.name}:")
for byte in np.argsort(counts)[::-1][:5]:
    print(f"{counts[byte]:>10}  {bytes([byte])!r}")
