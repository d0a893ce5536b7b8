"""Python that kernels do not have, and what to write instead."""

from __future__ import annotations

import ast
import difflib
import inspect
import types
from typing import Any

import numpy as np

from .._core.errors import Code, CompileError
from .._core.lanes import OutOfRange, Role
from .._lang.block import Block, Grid
from .._lang.buffer import Buffer
from .._lang.context import compile_error
from .._lang.group import GroupContext
from .._lang.operands import describe
from .._lang.values import AnyValue
from . import suggestions
from .annotations import SCOPES
from .objects import at_run_time

_SYNTAX: dict[type[ast.AST], tuple[str, str]] = {
    ast.Try: ("`try`", "test for the case with `if`: a GPU has no exceptions"),
    ast.TryStar: ("`try`", "test for the case with `if`: a GPU has no exceptions"),
    ast.Raise: ("`raise`", "use `assert`, or store an error code in a Buffer"),
    ast.Global: ("`global`", "pass a Buffer, and store the value in it"),
    ast.Nonlocal: ("`nonlocal`", "return the new value"),
    ast.Import: ("`import`", "import at the top of the file"),
    ast.ImportFrom: ("`import`", "import at the top of the file"),
    ast.ClassDef: ("`class`", "define it outside; a NamedTuple can hold kernel values"),
    ast.Delete: ("`del`", "leave it out: variables cost nothing after their last use"),
    ast.Match: ("`match`", "use `if` and `elif`"),
    ast.Yield: ("`yield`", "return a tuple or a list"),
    ast.YieldFrom: ("`yield`", "return a tuple or a list"),
    ast.Await: ("`await`", "call a `@wt.device` helper directly"),
    ast.DictComp: ("a dict comprehension", "use a list or a tuple"),
    ast.SetComp: ("a set comprehension", "use a list or a tuple"),
    ast.Attribute: (
        "assigning to an attribute",
        "use a variable, or make a new NamedTuple by `._replace`",
    ),
}

# What one of our classes calls the member that another has by this name.
_COUNTERPARTS = {
    "rank": "lane",
    "lane": "rank",
    "size": "width",
    "width": "size",
    "reduce_sum": "sum",
    "reduce_min": "min",
    "reduce_max": "max",
}


LIST_INDEX_FIX = (
    "loop with Python's `range`, which is unrolled; choose by `wt.where`; or index a Buffer, "
    "such as `warp.local(f32, n)` or `wt.table(values, f32)`"
)


def unsupported(node: ast.AST) -> CompileError:
    what, fix = _SYNTAX.get(
        type(node),
        (f"this kind of Python ({type(node).__name__})", "compute it outside the kernel"),
    )
    return compile_error(Code.UNSUPPORTED, f"{what} cannot be used in a kernel", fix)


_NO_NUMBERS: dict[type, str] = {
    Buffer: "let each thread load one element, as in `x[i]`; or test `is not None`",
    GroupContext: "open the group by `with ... as g:`",
    Role: "ask `role.contains(warp.lane)`, or write `with warp.only(role):`",
    **dict.fromkeys(SCOPES, "use one of its ids, such as `warp.lane` or `warp.block.index`"),
}


def check_holds_a_number(thing: Any, use: str) -> None:
    """Python would quietly take these as true, and as unequal to every number."""
    if isinstance(thing, types.MethodType):
        raise compile_error(Code.TYPE, f"the method `{thing.__name__}` cannot be {use}", "call it")
    if fix := _NO_NUMBERS.get(type(thing)):
        name = "group" if isinstance(thing, GroupContext) else type(thing).__name__
        raise compile_error(Code.TYPE, f"a {name} cannot be {use}", fix)


def _instead(owner: Any, name: str, ours: bool) -> str:
    public = [known for known in dir(owner) if not known.startswith("_")]
    is_package = getattr(owner, "__name__", "") == "warptypes"
    if ours and _COUNTERPARTS.get(name) in public:
        return f"did you mean `{_COUNTERPARTS[name]}`?"
    if isinstance(owner, AnyValue) and name in ("x", "y", "z"):
        return "ids count through all dimensions: leave it out, or use `warp.block.thread_xyz`"
    if type(owner) is tuple and len(owner) == 3 and name in ("x", "y", "z"):
        return "unpack it, as in `x, y, z = warp.block.thread_xyz`"
    if isinstance(owner, Grid) and name in dir(Block) and not name.startswith(("thread", "index")):
        return (
            "blocks run in any order, so a grid has no barrier, collectives or shared memory: "
            "combine the blocks' results with atomics, or do the rest in a second launch"
        )
    if ours and name == "thread":
        return "use `warp.block.thread`, or `warp.grid.thread`"
    if (ours or is_package) and (fix := suggestions.fix_for_name(name)):
        return fix
    # Among functions of numbers, a name that is merely alike is a different function.
    if alike := difflib.get_close_matches(name, public, 1, cutoff=0.8 if is_package else 0.6):
        return f"did you mean `{alike[0]}`?"
    if is_package:
        functions = ", ".join(suggestions.FUNCTIONS)
        return f"collectives are methods of the Warp, and the `wt.` functions are {functions}"
    return f"it has {', '.join(public)}" if ours else "check the spelling"


def check_indexable(node: ast.Subscript, container: Any, index: Any) -> None:
    if isinstance(container, AnyValue):
        fix = "to read another lane, use `warp.shuffle(x, lane)`"
        if isinstance(node.value, ast.Subscript):
            fix = "a Buffer takes all its indices at once, as in `x[i, j]`, one a dimension"
        raise compile_error(Code.UNSUPPORTED, "a kernel value cannot be indexed", fix)
    if isinstance(container, list | tuple | dict | np.ndarray) and at_run_time(index):
        fix = (
            "pass the array to the kernel as a Buffer, or make it a constant `wt.table(values, "
            "f32)`. For scratch space, use `warp.local(f32, n)` or `warp.block.shared(f32, n)`"
        )
        raise compile_error(
            Code.UNSUPPORTED,
            f"`{ast.unparse(node.value)}` is looked up when compiling, but this index is known "
            "only at run time",
            LIST_INDEX_FIX if isinstance(container, list | tuple) else fix,
        )


def check_arguments(method: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
    """Python's own message would name the private class that defines the method."""
    signature = inspect.signature(method)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        needed = [name for name, p in signature.parameters.items() if p.default is p.empty]
        raise compile_error(
            Code.TYPE,
            f"`{method.__name__}` is given {len(args) + len(kwargs)} argument(s): {error}",
            f"write `.{method.__name__}({', '.join(needed)})`",
        ) from None


def check_axis(name: str, shape: Any, axis: Any) -> None:
    if isinstance(shape, tuple) and isinstance(axis, int) and not -len(shape) <= axis < len(shape):
        raise compile_error(
            Code.TYPE,
            f"`{name}` has {len(shape)} dimension(s), so it has no axis {axis}",
            "pass an array of the shape that the kernel expects, or reshape it",
        )


def no_attribute(owner: Any, name: str) -> CompileError:
    if isinstance(owner, GroupContext):
        return compile_error(
            Code.UNSUPPORTED, "this group is not open yet", "open it: `with warp.only(...) as g:`"
        )
    ours = type(owner).__module__.startswith("warptypes")
    if hasattr(owner, "__name__"):
        subject = f"`{owner.__name__}`"
    else:
        subject = f"a {type(owner).__name__}" if ours else describe(owner)
    return compile_error(
        Code.UNSUPPORTED, f"{subject} has no `{name}`", _instead(owner, name, ours)
    )


def python_error(error: Exception) -> CompileError:
    """Python failed while the kernel was being compiled."""
    code = Code.TYPE if isinstance(error, TypeError) else Code.UNSUPPORTED
    if isinstance(error, OutOfRange):
        code = Code.RANGE
    return compile_error(
        code,
        f"{type(error).__name__}: {error}",
        "this part is ordinary Python, run when compiling: fix it as you would anywhere",
    )
