"""The inner loop of the tensor-core GEMM example, beside the same algorithm in CUDA.

    python benchmarks/gemm/instructions.py [ARCH]

It needs nvcc, cuobjdump and nvdisasm, but no GPU.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = str(HERE.parents[1] / "tests"), str(HERE.parents[1] / "examples" / "modern")

import gemm  # noqa: E402
from support import sass  # noqa: E402

import warptypes as wt  # noqa: E402

SHOWN = "HMMA", "LDSM", "LDGSTS"


def by_hand(arch):
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder, "by_hand.cubin")
        command = [
            "nvcc",
            "-std=c++17",
            f"-arch={arch}",
            "-cubin",
            "-o",
            cubin,
            HERE / "by_hand.cu",
        ]
        subprocess.run(command, check=True)
        return cubin.read_bytes()


def main(arch="sm_90"):
    matrix = wt.like(wt.bf16, (4096, 4096))
    ours = gemm.gemm[(32, 32), gemm.THREADS].compile(matrix, matrix, matrix, arch=arch)
    print(f"{arch:<10}", *(f"{head:>10}" for head in ("loop", *SHOWN, "registers", "stack")))
    lengths = []
    for name, cubin in ("warptypes", ours), ("by hand", by_hand(arch)):
        loop, usage = sass.longest_loop(cubin), sass.resources(cubin)
        counts = Counter(opcode.partition(".")[0] for opcode in loop)
        figures = len(loop), *(counts[opcode] for opcode in SHOWN), usage["REG"], usage["STACK"]
        print(f"{name:<10}", *(f"{figure:>10}" for figure in figures))
        lengths.append(len(loop))
    print(f"Ours is {lengths[0] / lengths[1]:.2f} times as long; the target is 1.10.")


if __name__ == "__main__":
    main(*sys.argv[1:])
