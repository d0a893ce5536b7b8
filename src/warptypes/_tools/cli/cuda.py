"""`warptypes cuda FILE:KERNEL`: a kernel's source, for arguments made up from its annotations."""

from __future__ import annotations

import argparse
import ast
import inspect
import runpy
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ..._core.lanes import WIDTHS
from ..._core.scalars import ALL_NAMES, DTYPES, F32, I32, name_of
from ..._frontend.annotations import Annotation, TypeVars, dtype_mismatch
from ..._lang.buffer import Buffer
from ..._lang.values import Uniform
from ..._runtime.kernel import FORALL_THREADS, Kernel

HELP = "print a kernel's CUDA or HIP source"


def _extents(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kernel", metavar="FILE:KERNEL", help="the file is run, as by an import")
    parser.add_argument(
        "given",
        nargs="*",
        metavar="NAME=VALUE",
        help="a constant (lanes=8), a dtype (x=f64), or a dtype and a rank (x=f64:2)",
    )
    parser.add_argument(
        "--threads",
        type=_extents,
        default=FORALL_THREADS,
        metavar="X[,Y[,Z]]",
        help="the block's shape, which the source is made for; default: %(default)s",
    )
    parser.add_argument(
        "--blocks", type=_extents, metavar="X[,Y[,Z]]", default=(2, 2, 2), help="default: any grid"
    )
    parser.add_argument("--width", type=int, choices=WIDTHS)
    parser.add_argument("--target", choices=("cuda", "hip"), default="cuda")
    parser.add_argument("--fast-math", action="store_true")


def _give_up(message: str) -> NoReturn:
    sys.exit(f"warptypes cuda: {message}")


def _load(place: str) -> Kernel[...]:
    file, _, name = place.rpartition(":")
    if not Path(file).is_file():
        _give_up(f"{place!r} does not name a file and a kernel, as in kernels.py:softmax")
    sys.path.insert(0, str(Path(file).parent))
    with redirect_stdout(sys.stderr):  # only the source goes to stdout
        names = runpy.run_path(file, run_name=Path(file).stem)
    kernels = {key: value for key, value in names.items() if isinstance(value, Kernel)}
    if name not in kernels:
        _give_up(f"{file} has no kernel {name!r}; it has {', '.join(kernels) or 'none'}")
    return kernels[name]


def _rank(tree: ast.AST, name: str) -> int:
    """As many dimensions as the kernel's own text gives the array."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript) and ast.unparse(node.value) == name:
            return len(node.slice.elts) if isinstance(node.slice, ast.Tuple) else 1
    return 1


def _typed(name: str, annotation: Annotation, given: str, tree: ast.AST, bound: TypeVars) -> Any:
    spelled, _, rank = given.partition(":")
    fitting = (
        d
        for d in (F32, I32, *DTYPES)
        if (name_of(d) == spelled if spelled else not dtype_mismatch(annotation, d, bound))
    )
    dtype = next(fitting, None)
    if dtype is None or not (rank or "1").isdecimal():
        _give_up(f"{name}={given} should be like f32 or f32:2, with one of {ALL_NAMES}")
    dtype_mismatch(annotation, dtype, bound)  # binds its TypeVar
    if annotation.kind is Uniform:
        return dtype.type(0)
    return np.zeros((2,) * (int(rank) if rank else _rank(tree, name)), dtype)


def _constant(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def run(options: argparse.Namespace) -> int:
    kernel = _load(options.kernel).using(width=options.width, fast_math=options.fast_math or None)
    declared, tree = kernel._variants.parameters.annotations, kernel._source.tree
    given = dict(item.partition("=")[::2] for item in options.given)
    if unknown := given.keys() - declared.keys():
        _give_up(f"{tree.name} has no parameter {unknown.pop()!r}; it has {', '.join(declared)}")
    arguments, bound = {}, TypeVars()
    for name in sorted(declared, key=lambda name: name not in given):
        annotation, text = declared[name], given.get(name, "")
        if annotation.kind in (Buffer, Uniform):
            arguments[name] = _typed(name, annotation, text, tree, bound)
        elif text.partition(":")[0] in ALL_NAMES.split():
            arguments[name] = _typed(name, Annotation(Buffer), text, tree, bound)
        elif name in given:
            arguments[name] = _constant(text)
        elif kernel._source.signature.parameters[name].default is inspect.Parameter.empty:
            _give_up(
                f"the source depends on `{name}`: add {name}=VALUE, or {name}=f32 for an array"
            )
    launch = kernel[options.blocks, options.threads]
    print(launch._source(launch._target(options.target), launch._bind((), arguments)).text, end="")
    return 0
