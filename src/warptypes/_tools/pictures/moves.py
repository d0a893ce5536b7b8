"""The steps of a collective: who gives what, and where it goes."""

from __future__ import annotations

import numpy as np

from ..._backends.sim.chunk import Values
from ..._core.scopes import BLOCK, GroupId
from ..._ir.nodes import Op
from ..._ir.operations import OPS, Result
from .names import Names
from .steps import Look, Step, owned

_SORTS = ("sort", "sort_pairs")


def steps_of(
    op: Op, operands: list[Values], active: Values, names: Names
) -> tuple[Step | None, list[Step]]:
    """The row that goes into a collective, if there is one, and those that come out."""
    args, results = operands[: len(op.args)], operands[len(op.args) :]
    if op.name == "present":
        return None, [Step(op.span, "group", active, active, Look.PRESENT)]
    if op.name == "partition":
        numbers = np.unique(_leaders(results[0], active), return_inverse=True)[1]
        return None, [Step(op.span, "group number", numbers - (not active.all()), active)]
    what = op.attrs["what"].strip("`").removeprefix("warp.")
    if op.name == "sync":
        return None, [Step(op.span, what, active, active, Look.SYNC)]
    if op.name in ("mma", "load_matrix"):
        return None, [Step(op.span, f"{what} [{n}]", v, active) for n, v in enumerate(results)]
    teams = _teams(op, args, active)
    given = Step(op.span, names.of(op.args[0], op.span) or "operand", args[0], active)
    result = Step(op.span, "result", results[0], active, passing=True, via=what)
    if op.name == "ballot":
        bits = given._replace(label=f"{what} bits", look=Look.BIT)
        return None, [bits, result._replace(label="mask", look=Look.MASK, via="", teams=teams)]
    if op.name == "match_any":
        return given, [result._replace(look=Look.MASK)]
    if op.name.startswith(("shuffle", "broadcast", *_SORTS)) and op.scope != BLOCK:
        result = result._replace(label="received", sources=_sources(op.name, args, teams))
        if "SingleLane" in op.attrs["what"]:
            given, result = owned(given, int(args[1][0])), result._replace(via="broadcast")
        elif OPS[op.name].agreed and (n := np.unique(args[1][active])).size == 1:
            result = result._replace(via=f"{what} {n[0]}")
        moved = [Step(op.span, "values", values, active) for values in results[1:]]
        return given, [result, *moved]
    if OPS[op.name].result is Result.SHARED:
        result = result._replace(teams=teams)
    return given, [owned(result, 0) if what.startswith("reduce_") else result]


def _leaders(masks: Values, active: Values) -> Values:
    lowest = [(mask & -mask).bit_length() - 1 for mask in masks.tolist()]
    return np.where(active, lowest, -1)


def _teams(op: Op, args: list[Values], active: Values) -> Values:
    if isinstance(op.scope, GroupId):
        return _leaders(args[-1], active)
    return np.where(active, np.arange(len(active)) // op.scope, -1)


def _sources(name: str, args: list[Values], teams: Values) -> Values:
    sources = np.arange(len(teams))
    for team in np.unique(teams[teams >= 0]):
        members = np.flatnonzero(teams == team)
        rank = np.arange(len(members))
        if name in _SORTS:
            wanted = np.argsort(args[0][members], kind="stable")
        else:
            n = args[1][members].astype(np.int64)
            moves = {"shuffle_up": rank - n, "shuffle_down": rank + n, "shuffle_xor": rank ^ n}
            wanted = moves.get(name, n)
        sources[members] = members[np.where((wanted >= 0) & (wanted < len(members)), wanted, rank)]
    return sources
