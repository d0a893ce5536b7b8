"""What a row of the table means to the convergence analysis."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from .._core.errors import Span
from .._core.scalars import DType, is_integer
from .._core.scopes import BLOCK, LANE, GroupId, ScopeId
from .._ir.operations import OPS, Form, Kind, Result
from . import skeleton
from .skeleton import Operand

OWN_SOURCES = "use `shuffle(x, lane)`, where each lane names its own source"
_THROUGH_SHARED = "for threads to name their own sources, go through shared memory and a sync"


def keeps_ids(source: DType, target: DType) -> bool:
    """Whether an id still counts up after this `astype`."""
    return is_integer(source) and is_integer(target) and target.itemsize >= source.itemsize


def demands(
    name: str, operands: Sequence[Operand], scope: ScopeId, what: str, span: Span
) -> list[skeleton.Statement]:
    """What an operation asks of the flow and of its operands. `what` names it in messages."""
    row = OPS[name]
    if name == "atomic_add":
        return [skeleton.AddOnce(operands[-1], operands[:-1], span)]
    if not row.convergent:
        return []
    found: list[skeleton.Statement] = [skeleton.RequireFlow(scope, what, span)]
    if row.agreed:
        agreed = f"the {row.agreed} of {what}"
        fix = _THROUGH_SHARED if scope == BLOCK else OWN_SOURCES
        found.append(skeleton.RequireValue(operands[1], scope, agreed, span, fix=fix))
    return found


def result(
    name: str, target: Hashable, operands: Sequence[Operand], scope: ScopeId, span: Span
) -> skeleton.Assign:
    """The assignment of an operation's result to a temporary."""
    row = OPS[name]
    assign = skeleton.Assign(target, operands, span, row.form, temporary=True)
    if row.form is Form.ID:
        assert isinstance(scope, int)
        assign.scope = scope
    elif row.result is Result.VARYING:
        assign.cap = LANE
    elif row.result is Result.AS_SOURCE:
        assign.reads, assign.cap = operands[1:], scope
    elif row.result is Result.SHARED:
        assign.floor = scope
        # Equal operands give equal results in every warp or tile, but groups differ in size.
        assign.cap = scope if row.kind is Kind.ID or isinstance(scope, GroupId) else BLOCK
    elif row.form in (Form.DIVIDE, Form.REMAINDER):
        if not isinstance(operands[1], skeleton.Constant):
            assign.form = Form.OTHER
    return assign
