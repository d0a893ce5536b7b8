"""Python that kernels do not have, and what to write instead."""

from __future__ import annotations

import ast
import difflib
import types
from typing import Any

from .._errors import CompileError
from .._lanes import Role
from .._lang.buffer import Buffer
from .._lang.context import refuse
from .._lang.group import Opening
from .._lang.operands import describe
from .claims import SCOPES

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

# What people who know CUDA or Numba try first.
_SPELLINGS = {
    "syncthreads": "warp.block.sync()",
    "syncwarp": "warp.sync()",
    "shfl": "warp.shuffle",
    "shfl_xor": "warp.shuffle_xor",
    "shfl_up": "warp.shuffle_up",
    "shfl_down": "warp.shuffle_down",
    "laneid": "warp.lane",
    "lane_id": "warp.lane",
    "thread": "warp.block.thread, or warp.grid.thread",
    "threadIdx": "warp.block.thread_xyz",
    "blockIdx": "warp.block.index_xyz",
    "shared": "warp.block.shared",
    "activemask": "with warp.active() as g:",
    "sync_threads": "warp.block.sync()",
    "atomic_sub": "atomic_add(i, -v)",
    "atomic_inc": "atomic_add(i, 1)",
    "rank": "lane",
    "lane": "rank",
    "size": "width",
    "width": "size",
    "reduce_sum": "sum",
    "reduce_min": "min",
    "reduce_max": "max",
}


def unsupported(node: ast.AST) -> CompileError:
    what, fix = _SYNTAX.get(
        type(node),
        (f"this kind of Python ({type(node).__name__})", "compute it outside the kernel"),
    )
    return refuse("warp-unsupported", f"{what} cannot be used in a kernel", fix)


_NO_NUMBERS: dict[type, str] = {
    Buffer: "load an element, as in `x[i]`; or test `is not None`",
    Opening: "open the group by `with ... as g:`",
    Role: "ask `role.contains(warp.lane)`, or write `with warp.only(role):`",
    **dict.fromkeys(SCOPES, "use one of its ids, such as `warp.lane` or `warp.block.index`"),
}


def check_holds_a_number(thing: Any, use: str) -> None:
    """Python would quietly take these as true, and as unequal to every number."""
    if isinstance(thing, types.MethodType):
        raise refuse("warp-type", f"the method `{thing.__name__}` cannot be {use}", "call it")
    if fix := _NO_NUMBERS.get(type(thing)):
        name = "group" if isinstance(thing, Opening) else type(thing).__name__
        raise refuse("warp-type", f"a {name} cannot be {use}", fix)


def no_attribute(owner: Any, name: str) -> CompileError:
    if isinstance(owner, Opening):
        return refuse(
            "warp-unsupported", "this group is not open yet", "open it: `with warp.only(...) as g:`"
        )
    public = [known for known in dir(owner) if not known.startswith("_")]
    ours = type(owner).__module__.startswith("warptypes")
    guess = _SPELLINGS.get(name.strip("_").removesuffix("_sync"), "") if ours else ""
    if not guess or (guess.isidentifier() and guess not in public):
        guess = next(iter(difflib.get_close_matches(name, public, 1)), "")
    if guess:
        fix = f"did you mean `{guess}`?"
    else:
        fix = f"it has {', '.join(public)}" if ours else "check the spelling"
    if hasattr(owner, "__name__"):
        subject = f"`{owner.__name__}`"
    else:
        subject = f"a {type(owner).__name__}" if ours else describe(owner)
    return refuse("warp-unsupported", f"{subject} has no `{name}`", fix)


def python_error(error: Exception) -> CompileError:
    """Plain Python failed while the kernel was being compiled."""
    code = "warp-type" if isinstance(error, TypeError) else "warp-unsupported"
    if isinstance(error, ValueError) and "must be in" in str(error):  # a LaneId, WarpId or Role
        code = "warp-range"
    return refuse(
        code,
        f"{type(error).__name__}: {error}",
        "this part is plain Python, run when compiling: mend it as you would anywhere",
    )
