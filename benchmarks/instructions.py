"""Instructions for load, warp collective, store: ours beside CUB's. It needs no GPU.

    python benchmarks/instructions.py [ARCH]

CUB's side needs nvcc. Both need cuobjdump and nvdisasm, which the `interop` extra installs.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.counted import CASES, our_cubin
from support.sass import instructions

CUB = """
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cuda/functional>
extern "C" __global__ void theirs(const {ctype}* x, {ctype}* out) {{
  using Algorithm = cub::{algorithm}<{ctype}>;
  __shared__ Algorithm::TempStorage scratch[32];
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  {ctype} v = x[i];
  Algorithm warp(scratch[threadIdx.x / 32]);
  {call};
  out[i] = v;
}}
"""
CALLS = {
    "sum": ("WarpReduce", "v = warp.Sum(v)"),
    "max": ("WarpReduce", "v = warp.Reduce(v, cuda::maximum<>{})"),
    "inclusive_sum": ("WarpScan", "warp.InclusiveSum(v, v)"),
}


def cub_cubin(collective, dtype, arch):
    algorithm, call = CALLS[collective]
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "theirs.cu"), Path(folder, "theirs.cubin")
        ctype = {"f4": "float", "i4": "int"}[dtype]
        source.write_text(CUB.format(ctype=ctype, algorithm=algorithm, call=call))
        subprocess.run(
            ["nvcc", "-std=c++17", f"-arch={arch}", "-cubin", "-o", cubin, source], check=True
        )
        return cubin.read_bytes()


def main(arch="sm_90"):
    print(f"{arch:<20}{'warptypes':>10}{'CUB':>6}")
    for collective, dtype in CASES:
        ours, theirs = (
            len(instructions(f(collective, dtype, arch))) for f in (our_cubin, cub_cubin)
        )
        print(f"{f'{collective} {dtype[0]}32':<20}{ours:>10}{theirs:>6}")


if __name__ == "__main__":
    main(*sys.argv[1:])
