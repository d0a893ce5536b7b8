"""The product on Triton's interpreter, in the example's tiles. It prints its version and time."""

import json
import os
import sys
from pathlib import Path

import job

os.environ["TRITON_INTERPRET"] = "1"
sys.path.append(str(Path(__file__).parents[1] / "simulator"))

import triton
import triton.language as tl
from host_tensor import HostTensor


@triton.jit
def gemm(a, b, c, SIZE: tl.constexpr, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(1) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(0) * TILE + tl.arange(0, TILE)
    a += rows[:, None] * SIZE + tl.arange(0, DEPTH)[None, :]
    b += columns[None, :] * SIZE + tl.arange(0, DEPTH)[:, None]
    sums = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, SIZE, DEPTH):
        sums = tl.dot(tl.load(a + k), tl.load(b + k), sums)
    tl.store(c + rows[:, None] * SIZE + columns[None, :], sums.to(tl.float16))


def launch(*arrays):
    tiles = job.SIZE // 128
    gemm[tiles, tiles](*map(HostTensor, arrays), SIZE=job.SIZE, TILE=128, DEPTH=32)


print(json.dumps([triton.__version__, job.seconds(launch)]))
