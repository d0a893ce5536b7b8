"""What people who know CUDA, Numba or NumPy try first, and our way to write it."""

from __future__ import annotations

from .._core.scalars import canonical, name_of
from .._ir.operations import OPS
from .._lang import functions

FUNCTIONS = [name for name in vars(functions) if name in OPS]

_SPELLINGS = {
    "syncthreads": "warp.block.sync()",
    "sync_threads": "warp.block.sync()",
    "syncwarp": "warp.sync()",
    "shfl": "warp.shuffle",
    "shfl_xor": "warp.shuffle_xor",
    "shfl_up": "warp.shuffle_up",
    "shfl_down": "warp.shuffle_down",
    "activemask": "with warp.active() as g:",
    "laneid": "warp.lane",
    "lane_id": "warp.lane",
    "warpsize": "warp.width",
    "threadidx": "warp.block.thread",
    "blockidx": "warp.block.index",
    "blockdim": "warp.block.threads",
    "griddim": "warp.grid.blocks",
    "grid": "warp.grid.thread",
    "gridsize": "warp.grid.threads",
    "shared": "warp.block.shared(f32, shape)",
    "local": "warp.local(f32, n)",
    "atomic": "x.atomic_add(i, v)",
    "atomicadd": "x.atomic_add(i, v)",
    "atomic_sub": "x.atomic_add(i, -v)",
    "atomic_inc": "x.atomic_add(i, 1)",
    **{name: f"x.{name}(i, ...)" for name, row in OPS.items() if row.atomic},
    "popc": "wt.popcount",
    "ffs": "wt.first_set(m) + 1",
}

# Functions of `math`, NumPy and C that ours can make.
_RECIPES = {
    **dict.fromkeys(("fabs", "absolute"), "`wt.abs`"),
    **dict.fromkeys(("fmin", "min"), "`wt.minimum`, or `warp.min` over the lanes"),
    **dict.fromkeys(("fmax", "max"), "`wt.maximum`, or `warp.max` over the lanes"),
    **dict.fromkeys(("pow", "power", "square"), "`x ** y`"),
    "round": "`wt.rint`, and then `.astype(i32)` for an integer",
    "sum": "`warp.sum` over the lanes",
    "clip": "`wt.minimum(wt.maximum(x, low), high)`",
    "log10": "`wt.log(x) / math.log(10)`",
    "tan": "`wt.sin(x) / wt.cos(x)`",
    **{name: f"`wt.{name}`" for name in FUNCTIONS},
}


def dtype_name(kind: type) -> str:
    dtype = canonical(kind)
    return "f32" if dtype is None else name_of(dtype)


def _normalized(name: str) -> str:
    return name.strip("_").removesuffix("_sync").lower()


def fix_for_name(name: str) -> str:
    """Nothing, if it is no name that we know from elsewhere."""
    name = _normalized(name)
    if name in _SPELLINGS:
        return f"use `{_SPELLINGS[name]}`"
    recipe = _RECIPES.get(name) or _RECIPES.get(name.removesuffix("f"))
    return f"use {recipe}" if recipe else ""


def fix_for_function(name: str) -> str:
    ours = ", ".join(FUNCTIONS)
    return fix_for_name(name) or f"make it from operators and the `wt.` functions: {ours}"
