"""The tensor-core GEMM example in our simulator, beside `tl.dot` in Triton's interpreter.

    python benchmarks/gemm/simulator.py [PYTHON]

PYTHON is an interpreter that has `triton`; the default is this one.
"""

import json
import subprocess
import sys
from pathlib import Path

import job

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples" / "modern"))

import gemm


def main(python=sys.executable):
    printed = subprocess.check_output([python, Path(__file__).with_name("on_triton.py")])
    (version, theirs), ours = json.loads(printed), job.seconds(gemm.run)
    print(f"{job.SIZE} cubed: {ours:.2f} s with every check, and Triton {version} {theirs:.2f} s.")
    print(f"Ours takes {ours / theirs:.1f} times as long; the target is 10.")


if __name__ == "__main__":
    main(*sys.argv[1:])
