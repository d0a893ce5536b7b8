"""Counters and logs outside the kernel, which a function adds to and never reads.

People keep them to see when a kernel compiles. As long as nothing else in the kernel reads one, no
result can depend on it.
"""

from __future__ import annotations

import sys
import types
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF")
_STORES = ("STORE_GLOBAL", "STORE_DEREF")


def tallies_of(function: types.FunctionType) -> dict[str, set[Hashable]]:
    """By name, each with the keys under which any other use of it is recorded."""
    code, found = function.__code__, dict[str, set[Hashable]]()
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    for name, kind in _only_added_to(code).items():
        value: Any = function.__globals__.get(name)
        owners = function.__globals__, sys.modules.get(function.__module__)
        keys: set[Hashable] = {(id(owner), name) for owner in owners}
        if name in cells:
            value, keys = _contents(cells[name]), {id(cells[name])}
        if type(value) is kind:
            found[name] = keys | {id(value)} if kind is list else keys
    return found


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # it has no value yet
        return None


@lru_cache(maxsize=1024)
def _only_added_to(code: types.CodeType) -> dict[str, type]:
    """The outer names that occur only as `name.append` or as `name += constant`."""
    import dis

    if any(isinstance(const, types.CodeType) for const in code.co_consts):
        return {}
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    uses: dict[str, set[type | None]] = {}
    n = 0
    while n < len(steps):
        first, *rest = steps[n : n + 4]
        after = [
            (step.opname, step.argrepr if k == 1 else step.argval) for k, step in enumerate(rest)
        ]
        kind: type | None = None
        if first.opname in _LOADS:
            match after:
                case [("LOAD_METHOD" | "LOAD_ATTR", "append"), *_]:
                    kind = list
                case [("LOAD_CONST" | "LOAD_SMALL_INT", int()), ("BINARY_OP", "+="), (store, name)]:
                    kind = int if store in _STORES and name == first.argval else None
        if first.opname.endswith(("_GLOBAL", "_DEREF")) and first.argval not in code.co_cellvars:
            uses.setdefault(first.argval, set()).add(kind)
        n += 4 if kind is int else 1
    return {name: kind for name, (kind, *others) in uses.items() if kind and not others}
