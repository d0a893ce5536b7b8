"""Reading values back at the prompt."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.cupy import to_host
from .._core.errors import Code
from .._core.scalars import name_of
from .._ir.nodes import Const, Var
from .apply import Payload
from .context import CURRENT_KERNEL, compile_error
from .data import Data
from .lanewise import check_lane


def _known(payload: Payload, what: str) -> Const | Data:
    if CURRENT_KERNEL.get() or isinstance(payload, Var):
        raise compile_error(
            Code.UNSUPPORTED,
            f"{what} reads a value back to Python, which cannot be done inside a kernel",
            "use the value as it is; to see it, `print` it or store it in a Buffer",
        )
    return payload


def _shaped(data: Data, array: Any, one: bool) -> Any:
    array = array[:, 0] if one else array
    return array if data.batched else array[0, ...]


def array(payload: Payload, one: bool) -> Any:
    """`one`: the value has one element a warp."""
    data = _known(payload, "`.array`")
    if isinstance(data, Const):
        return np.asarray(data.value)
    return _shaped(data, data.array if one else data.lanes(), one)


def get(payload: Payload, one: bool, owner: int | None, lane: int | None) -> Any:
    data = _known(payload, "`.get()`")
    if lane is not None:
        check_lane(lane, data, "lane")
        if owner not in (None, lane):
            raise compile_error(
                Code.SINGLE_LANE,
                f"this SingleLane exists in lane {owner} alone, not in lane {lane}",
                "call `.get()`, or `.broadcast()` it first",
            )
    if isinstance(data, Const):
        return data.value
    if lane is not None:
        data, one = data.column(lane), True
    values = to_host(array(data, one))[()]
    if data.held is None or one:
        return values
    return np.ma.masked_array(values, ~to_host(_shaped(data, data.held, False)))


def equal(a: Payload, b: Payload) -> bool:
    _known(a, "`.equals`")
    x, y = (np.ma.asarray(get(payload, False, None, None)) for payload in (a, b))
    if x.dtype != y.dtype or (x.ndim and y.ndim and x.shape != y.shape):
        return False
    same = (x == y) | ((x != x) & (y != y))
    return bool(
        np.ma.filled(same, True).all() and (np.ma.getmaskarray(x) == np.ma.getmaskarray(y)).all()
    )


def show(kind: str, payload: Payload, uniform: bool, owner: int | None) -> str:
    head = f"{kind}[{name_of(payload.dtype)}{'' if owner is None else f', lane {owner}'}]"
    if isinstance(payload, Var) or CURRENT_KERNEL.get():
        return f"<{head} in a kernel>"
    values = get(payload, uniform or owner is not None, owner, None)
    return f"{head}({values!s})".replace("\n", "\n" + " " * (len(head) + 1))
