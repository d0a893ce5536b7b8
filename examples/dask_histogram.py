"""Count the bytes of a large file on many processes, with Dask.

    python examples/dask_histogram.py [FILE]

Routines pickle, so Dask can send one to its workers. Each worker reads and counts its own blocks of
the file. With no FILE, this counts a few megabytes of its own making.
"""

# mypy: allow-untyped-calls, no-warn-return-any
# Dask is only partly annotated.

import sys
import tempfile
from pathlib import Path

import dask.array as da
import numpy as np
from dask.distributed import Client
from numpy.typing import NDArray

import warptypes as wt
from warptypes import routines


def count_block(path: Path, block_bytes: int, block_id: tuple[int, int]) -> NDArray[np.uint32]:
    data = np.fromfile(path, np.uint8, count=block_bytes, offset=block_id[0] * block_bytes)
    if wt.gpu_available():
        import cupy

        return routines.byte_histogram(cupy.asarray(data)).get()[None]
    return routines.byte_histogram(data)[None]


def count_file(path: Path, block_bytes: int = 2**26) -> NDArray[np.uint64]:
    blocks = max(1, -(-path.stat().st_size // block_bytes))
    counts = da.map_blocks(
        count_block,
        path=path.resolve(),
        block_bytes=block_bytes,
        chunks=((1,) * blocks, (256,)),
        meta=np.empty((0, 0), np.uint32),
    )
    return counts.sum(axis=0, dtype=np.uint64).compute()  # a whole file may overflow a u32


def show(counts: NDArray[np.uint64]) -> None:
    print(f"{counts.sum()} bytes, of which the commonest is {counts.argmax():#04x}")


if __name__ == "__main__":
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        if len(sys.argv) > 1:
            show(count_file(Path(sys.argv[1])))
        else:
            with tempfile.TemporaryDirectory() as folder:
                sample = Path(folder, "sample.bin")
                data = np.random.default_rng(0).binomial(255, 0.25, 2_500_000).astype(np.uint8)
                data.tofile(sample)
                counts = count_file(sample, block_bytes=2**20)
                np.testing.assert_array_equal(counts, np.bincount(data, minlength=256))
                show(counts)
