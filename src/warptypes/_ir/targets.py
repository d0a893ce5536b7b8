"""Which GPUs have which operations."""

from __future__ import annotations

import re

from .._core.errors import Code, CompileError
from .nodes import Op, Program, ops_in
from .operations import OPS

_TENSOR_CORE_OPS = ("mma", "load_matrix")
_TENSOR_CORE_SM = 80
_INDEPENDENT_THREADS_SM = 70  # the first with a memory model, and with `match`


def sm_number(arch: str) -> int | None:
    """90 for "sm_90a", and None for what is not NVIDIA's."""
    found = re.fullmatch(r"(?:sm|compute)_(\d+)[a-z]?", arch)
    return int(found[1]) if found else None


def has_tensor_cores(arch: str) -> bool:
    return (sm_number(arch) or 0) >= _TENSOR_CORE_SM


def refuse_nvidia_only(program: Program) -> None:
    for op in ops_in(program.body):
        if op.name in _TENSOR_CORE_OPS:
            cause = f"{op.attrs['what']} needs an NVIDIA GPU, so it has no HIP code"
            fix = "on AMD, multiply with `wt.fma` and load with `load_vector`"
        elif op.name == "intrinsic":
            cause = "a `wt.intrinsic` is PTX, which only NVIDIA's GPUs run, so it has no HIP code"
            fix = "on AMD, write it with warptypes' own functions"
        else:
            continue
        raise CompileError(Code.UNSUPPORTED, cause, fix, op.span)


def least_sm(op: Op) -> int:
    """The oldest NVIDIA architecture that can run an operation; 0 if any can."""
    if op.name in _TENSOR_CORE_OPS:
        return _TENSOR_CORE_SM
    ordered = OPS[op.name].atomic and op.attrs["order"] != "relaxed"
    is_half = op.name == "atomic_add" and op.args[-1].dtype.itemsize == 2
    if ordered or is_half or op.name in ("atomic_load", "atomic_store", "match_any"):
        return _INDEPENDENT_THREADS_SM
    return 0
