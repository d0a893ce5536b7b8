"""Only its owner computes a SingleLane, so only the owner loads what goes into nothing else.

Without this, `y[row] += warp.reduce_sum(v)` would race with its own load in the other lanes.
"""

from __future__ import annotations

from collections import defaultdict

from .._ir.nodes import Assign, Op, Operand, Program, Statement, reads, walk, writes
from .._ir.operations import OPS, Kind

_EVERYONE = -1


def give_loads_to_owners(program: Program) -> Program:
    """Works in place."""
    statements = list(walk(program.body))
    if not any(isinstance(s, Op) and "owner" in s.attrs for s in statements):
        return program
    sources: dict[Operand, list[Operand]] = defaultdict(list)
    waiting: list[tuple[Operand, int]] = []
    for statement in statements:
        if _only_computes(statement):
            sources[writes(statement)[0]] += reads(statement)
            if isinstance(statement, Op) and OPS[statement.name].may_fault:
                waiting.append((statement.args[1], _EVERYONE))  # every lane checks it
        elif not (isinstance(statement, Op) and statement.name in ("require_value", "observe")):
            lane = (
                statement.attrs.get("owner", _EVERYONE) if isinstance(statement, Op) else _EVERYONE
            )
            waiting += [(operand, lane) for operand in reads(statement)]
    needed_in: dict[Operand, int] = {}
    while waiting:
        operand, lane = waiting.pop()
        known = needed_in.get(operand)
        if known not in (lane, _EVERYONE):
            lane = needed_in[operand] = lane if known is None else _EVERYONE
            waiting += [(source, lane) for source in sources.get(operand, ())]
    for op in statements:
        if isinstance(op, Op) and op.name == "load":
            if (lane := needed_in.get(op.results[0], _EVERYONE)) != _EVERYONE:
                op.attrs["owner"] = lane
    return program


def _only_computes(statement: Statement) -> bool:
    if not isinstance(statement, Op):
        return isinstance(statement, Assign)
    return OPS[statement.name].kind is Kind.PURE
