"""Warp-level GPU kernels in typed Python: checked by mypy, simulated on NumPy, run by CuPy."""

from typing import TYPE_CHECKING

from . import _old_names as _old_names
from ._backends.cuda.resources import Resources
from ._backends.sim.report import AccessStats, Fault, LineStats, Report, Totals
from ._backends.sim.report_comparison import Comparison, compare
from ._core.errors import CompileError, KernelFault, LaunchError, WarpError
from ._core.lanes import LaneId, Role, WarpId
from ._core.scalars import (
    Float,
    Integer,
    Number,
    Scalar,
    bf16,
    bool_,
    f8e4m3,
    f8e5m2,
    f16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    u8,
    u16,
    u32,
    u64,
)
from ._lang.allocation import table
from ._lang.block import Block, Grid
from ._lang.buffer import Buffer, PerLaneBuffer
from ._lang.contracts import assume, require
from ._lang.functions import (
    abs,
    ceil,
    ceil_div,
    copysign,
    cos,
    erf,
    exp,
    exp2,
    expm1,
    first_set,
    floor,
    fma,
    isfinite,
    isinf,
    isnan,
    last_set,
    log,
    log1p,
    log2,
    maximum,
    minimum,
    popcount,
    rint,
    rsqrt,
    sin,
    sqrt,
    tanh,
    trunc,
    where,
)
from ._lang.group import Group
from ._lang.intrinsics import Intrinsic, intrinsic
from ._lang.ranges import range
from ._lang.values import PerLane, SingleLane, Uniform
from ._lang.warp import Tile, Warp
from ._runtime.driver import gpu_available
from ._runtime.kernel import Kernel, device, kernel
from ._runtime.launch import Launch, simulate
from ._runtime.markers import like, output
from ._verify.check import check

__all__ = [
    "AccessStats",
    "Block",
    "Buffer",
    "Comparison",
    "CompileError",
    "Fault",
    "Figure",
    "Float",
    "Grid",
    "Group",
    "Integer",
    "Intrinsic",
    "Kernel",
    "KernelFault",
    "LaneId",
    "Launch",
    "LaunchError",
    "LineStats",
    "Number",
    "PerLane",
    "PerLaneBuffer",
    "Proof",
    "Report",
    "Resources",
    "Role",
    "Scalar",
    "SingleLane",
    "Tile",
    "Totals",
    "Trace",
    "Uniform",
    "Warp",
    "WarpError",
    "WarpId",
    "abs",
    "assume",
    "bf16",
    "bool_",
    "ceil",
    "ceil_div",
    "check",
    "compare",
    "copysign",
    "cos",
    "device",
    "erf",
    "exp",
    "exp2",
    "expm1",
    "f8e4m3",
    "f8e5m2",
    "f16",
    "f32",
    "f64",
    "first_set",
    "floor",
    "fma",
    "gpu_available",
    "i8",
    "i16",
    "i32",
    "i64",
    "intrinsic",
    "isfinite",
    "isinf",
    "isnan",
    "kernel",
    "last_set",
    "like",
    "log",
    "log1p",
    "log2",
    "maximum",
    "minimum",
    "output",
    "popcount",
    "prove",
    "range",
    "require",
    "rint",
    "rsqrt",
    "simulate",
    "sin",
    "sqrt",
    "table",
    "tanh",
    "trace",
    "trunc",
    "u8",
    "u16",
    "u32",
    "u64",
    "where",
]


def load_ipython_extension(shell: object) -> None:
    """For `%load_ext warptypes`: check each kernel and helper when its cell has run."""
    from ._tools import ipython

    ipython.load(shell)


def unload_ipython_extension(shell: object) -> None:
    """For `%unload_ext warptypes`."""
    from ._tools import ipython

    ipython.unload(shell)


if TYPE_CHECKING:
    # Not `testing`, for which every user's type checker would have to read Hypothesis.
    from . import routines as routines
    from . import wire as wire
    from ._tools.pictures.figure import Figure
    from ._tools.pictures.trace import Trace, trace
    from ._verify.proof import Proof
    from ._verify.proving import prove
else:

    def __getattr__(name):
        """The subpackages, the pictures and the prover load when first used."""
        if name in ("routines", "testing", "wire"):
            return __import__(f"{__name__}.{name}", fromlist=["_"])
        if name in ("trace", "Trace", "Figure"):
            return getattr(__import__(f"{__name__}._tools.pictures.trace", fromlist=["_"]), name)
        if name in ("prove", "Proof"):
            return getattr(__import__(f"{__name__}._verify.proving", fromlist=["_"]), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__, "routines", "wire"})
