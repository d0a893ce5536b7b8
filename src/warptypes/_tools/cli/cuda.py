"""`warptypes cuda FILE:KERNEL`: a kernel's source, for arguments made up from its annotations."""

from __future__ import annotations

import argparse
import ast
import runpy
import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from ..._core.aggregates import LEAF, Structure, leaf_names, unflatten
from ..._core.errors import WarpError
from ..._core.lanes import WIDTHS
from ..._core.scalars import ALL_NAMES, DTYPES, F32, I32, name_of
from ..._frontend.annotations import Annotation, TypeVars, dtype_mismatch
from ..._lang.buffer import Buffer
from ..._lang.values import Uniform
from ..._runtime.kernel import FORALL_THREADS, Kernel
from ..._runtime.leaves import is_constant
from ..._runtime.markers import like

HELP = "print a kernel's CUDA or HIP source"


def _extents(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kernel", metavar="FILE:KERNEL", help="the file is run, as by an import")
    parser.add_argument(
        "given",
        nargs="*",
        metavar="NAME=VALUE",
        help="a constant (lanes=8), a dtype (x=f64), or a dtype and a rank (x=f64:2); "
        "an item of a tuple is pair.keys or pair[0]",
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
    parser.add_argument("--checked", action="store_true", help="with the checks of checked=True")


def _give_up(message: str) -> NoReturn:
    sys.exit(f"warptypes cuda: {message}")


def _load(place: str) -> Kernel[...]:
    file, _, name = place.rpartition(":")
    if not Path(file).is_file():
        _give_up(f"{place!r} does not name a file and a kernel, as in kernels.py:softmax")
    sys.path.insert(0, str(Path(file).parent))
    module = ModuleType(Path(file).stem)
    try:
        with redirect_stdout(sys.stderr):  # only the source goes to stdout
            vars(module).update(runpy.run_path(file, run_name=module.__name__))
    except WarpError:
        raise
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != file:
            frames = frames.tb_next
        told = "".join(traceback.format_exception(type(error), error, frames))
        _give_up(f"{file} does not run:\n{told.rstrip()}")
    sys.modules.setdefault(module.__name__, module)  # where a NamedTuple's annotations are read
    kernels = {key: value for key, value in vars(module).items() if isinstance(value, Kernel)}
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
    return like(dtype, (16,) * (int(rank) if rank else _rank(tree, name)))


def _constant(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _leaves(name: str, annotation: Annotation, found: dict[str, Annotation]) -> Structure:
    """Adds the parameter to `found`, or its items if it is a tuple that a launch takes apart."""
    if annotation.kind is not tuple or is_constant(annotation):
        found[name] = annotation
        return LEAF
    kind = annotation.element or tuple
    names = leaf_names(Structure(kind, (LEAF,) * len(annotation.parts)), name)
    parts = zip(names, annotation.parts, strict=True)
    return Structure(kind, tuple(_leaves(item, part, found) for item, part in parts))


def run(options: argparse.Namespace) -> int:
    kernel = _load(options.kernel).using(
        width=options.width, fast_math=options.fast_math or None, checked=options.checked or None
    )
    source = kernel._source
    declared: dict[str, Annotation] = {}
    structures = {
        name: _leaves(name, annotation, declared)
        for name, annotation in kernel._variants.parameters.annotations.items()
    }
    given = dict(item.partition("=")[::2] for item in options.given)
    if unknown := given.keys() - declared.keys():
        names = ", ".join(declared)
        _give_up(f"{source.tree.name} has no parameter {unknown.pop()!r}; it has {names}")
    values = {
        name: parameter.default
        for name, parameter in source.signature.parameters.items()
        if parameter.default is not parameter.empty
    }
    bound = TypeVars()
    for name in sorted(declared, key=lambda name: name not in given):
        annotation, text = declared[name], given.get(name, "")
        if annotation.kind in (Buffer, Uniform):
            values[name] = _typed(name, annotation, text, source.tree, bound)
        elif text.partition(":")[0] in ALL_NAMES.split():
            values[name] = _typed(name, Annotation(Buffer), text, source.tree, bound)
        elif name in given:
            values[name] = _constant(text)
        elif name not in values:
            _give_up(
                f"the source depends on `{name}`: add {name}=VALUE, or {name}=f32 for an array"
            )
    arguments = {
        name: unflatten(structure, [values[leaf] for leaf in leaf_names(structure, name)])
        for name, structure in structures.items()
    }
    launch = kernel[options.blocks, options.threads]
    print(launch._source(launch._target(options.target), launch._bind((), arguments)).text, end="")
    return 0
