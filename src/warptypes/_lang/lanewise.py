"""Collectives and lane checks on bare payloads, for values and scopes to share."""

from __future__ import annotations

from collections.abc import Sequence

from .._core.errors import Code
from .._core.lanes import WIDTHS
from .._core.scalars import BOOL, I32, DType
from .._core.scopes import WARP, GroupId, ScopeId, scope_name
from .._ir.nodes import Const
from .._ir.operations import OPS, Result
from .apply import Payload, apply, constant_of
from .context import CURRENT_KERNEL, compile_error
from .data import Data
from .eager import PRESENT


def check_lane(lane: int, beside: Payload | int | None, what: str) -> None:
    """`beside` tells the width in eager mode: a value, or the width itself."""
    context = CURRENT_KERNEL.get()
    known = context.program if context else beside
    width = known if isinstance(known, int) else getattr(known, "width", max(WIDTHS))
    if not 0 <= lane < width:
        raise compile_error(
            Code.RANGE,
            f"{what} {lane} is not in a warp of {width} lanes",
            f"keep it in 0..{width - 1}; `warp.width` gives the width",
        )


def require_flow(scope: ScopeId, what: str) -> None:
    if CURRENT_KERNEL.get():
        apply("require_flow", (), (), scope=scope, what=what)
    elif PRESENT.get() is not None and not isinstance(scope, GroupId):
        raise compile_error(
            Code.DIVERGENT,
            f"{what} needs every lane of the {scope_name(scope)}, but `with warp.only(...)` "
            "leaves some out",
            "call it on the group, or move it out of the `with`",
        )


def collective(
    name: str, scope: ScopeId, width: int | None, args: Sequence[Payload], what: str
) -> Sequence[Payload]:
    """`width` is None for a method of a value, which has no Warp at hand."""
    gives = OPS[name].gives
    dtypes: tuple[DType, ...] = (
        (args[0].dtype if gives is None else gives,) if name != "sync" else ()
    )
    if name == "sort_pairs":
        dtypes += (args[1].dtype,)
    if CURRENT_KERNEL.get() is None:
        require_flow(scope, what)
        if name == "sync":
            return ()
    results = apply(name, args, dtypes, width=width, scope=scope, what=what)
    shared = scope == WARP and OPS[name].result is Result.SHARED
    return [r.column(0) if shared and isinstance(r, Data) else r for r in results]


def harmless_outside(owner: int, divisor: Payload) -> Payload:
    """Only a SingleLane's owner may fault; the other lanes divide or shift by 1."""
    (lane,) = apply("lane", (), (I32,), scope=WARP)
    (is_owner,) = apply("eq", (lane, constant_of(owner, I32)), (BOOL,))
    return apply("where", (is_owner, divisor, Const(divisor.dtype.type(1))), (divisor.dtype,))[0]
