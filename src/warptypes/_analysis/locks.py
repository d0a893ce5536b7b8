"""Loads under a lock. Threads that hold it in turn read different values at one index."""

from __future__ import annotations

from .._core.scopes import BLOCK, LANE
from .._ir.accesses import accesses_of
from .._ir.nodes import Const, Op, Program, ops_in
from .._ir.operations import OPS


def locked_loads(program: Program) -> dict[Op, int]:
    """Each with the widest scope that may hold the lock together: one that syncs under it."""
    ops = [op for op in ops_in(program.body) if "array" in op.attrs or op.name == "sync"]
    taken: list[int] = []
    sections: list[list[Op]] = []
    for n, op in enumerate(ops):
        order = op.attrs.get("order")
        if order in ("release", "acq_rel"):
            start = next((m for m in reversed(taken) if _unlocks(ops[m], op)), n)
            sections.append(ops[start:n])
        if order in ("acquire", "acq_rel"):
            taken.append(n)
    written = {a.array for op in ops if sections for a in accesses_of(op) if a.writes}
    found: dict[Op, int] = {}
    for section in sections:
        scopes = [op.attrs["scope"] for op in section if op.name == "sync"]
        together = max((scope for scope in scopes if isinstance(scope, int)), default=LANE)
        for op in section:
            if op.name in ("load", "load_vector") and op.array in written:
                found[op] = min(together, found.get(op, BLOCK))
    return found


def _unlocks(acquire: Op, release: Op) -> bool:
    """To wait for one flag and then raise another, as a chained scan does, is to hold no lock."""
    if acquire.array is not release.array:
        return False
    pairs = zip(acquire.args[: acquire.array.rank], release.args, strict=False)
    return OPS[acquire.name].writes or all(
        a is b or (isinstance(a, Const) and isinstance(b, Const) and a.value == b.value)
        for a, b in pairs
    )
