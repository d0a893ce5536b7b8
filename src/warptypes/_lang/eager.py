"""Runs one operation at once, as a kernel of one step on the same back ends."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from .._core.cupy import device_made_current, module_of
from .._core.errors import Code, CompileError, KernelFault, LaunchError, caller_span
from .._core.scalars import DType
from .._core.scopes import GroupId
from .._ir.nodes import Attrs, Const
from .._ir.operations import OPS, Kind
from .context import EagerRuntime, EagerStep, compile_error
from .data import Data

_ANY_GROUP = GroupId()
_MAKE_MASKS = ("ballot", "match_any", "present", "partition")
_KEEP_MASKS = ("and", "or", "xor", "invert")

# Inside `with warp.only(...)`: which lanes are there.
PRESENT: ContextVar[Data | None] = ContextVar("present", default=None)


@contextmanager
def only(condition: Data) -> Iterator[None]:
    _device([condition, *filter(None, [PRESENT.get()])])
    token = PRESENT.set(
        condition._replace(array=_where_held([condition], condition.lanes()), held=None)
    )
    try:
        yield
    finally:
        PRESENT.reset(token)


def _where_held(operands: Sequence[Data], mask: Any = None) -> Any:
    """The lanes that are present and hold all the operands; None if that is all of them."""
    present = PRESENT.get()
    masks = [
        m for m in (mask, present and present.array, *(d.held for d in operands)) if m is not None
    ]
    if not masks:
        return None
    xp = next((module_of(m) for m in masks if module_of(m) is not np), np)
    with device_made_current(*masks):
        mask = xp.asarray(masks[0])
        for other in masks[1:]:
            mask = mask & xp.asarray(other)
    return mask


def _common_shape(operands: Sequence[Data], width: int | None) -> tuple[int, int]:
    widths = {d.width for d in operands} | ({width} if width else set())
    if len(widths) > 1:
        raise compile_error(
            Code.RANGE,
            f"values of {' and '.join(map(str, sorted(widths)))} lanes meet here",
            "make the Warp and all its values one width",
        )
    batches = {len(d.array) for d in operands if d.batched}
    if len(batches) > 1:
        raise compile_error(
            Code.RANGE,
            f"batches of {' and '.join(map(str, sorted(batches)))} warps meet here",
            "give them the same number of warps",
        )
    return batches.pop() if batches else 1, widths.pop() if widths else 32


def _device(operands: Sequence[Data]) -> int | None:
    places = {EagerRuntime.installed.device_of(d.array) for d in operands if not d.portable}
    if len(places) > 1:
        raise LaunchError(
            "values on different devices meet here",
            "put their arrays in one place, with `cupy.asarray(a)` or `a.get()`",
        )
    return places.pop() if places else None


def run(
    name: str,
    args: Sequence[Data | Const],
    dtypes: tuple[DType, ...],
    attrs: Attrs,
    width: int | None,
    everywhere: bool,
) -> list[Data | Const]:
    """`everywhere`: the operands are uniform, so the result does not depend on who is present."""
    operands = [arg for arg in args if isinstance(arg, Data)]
    scalar = not operands and width is None
    present = None if scalar or everywhere else PRESENT.get()
    involved = [*operands, *([present] if present else [])]
    shape, device = _common_shape(involved, width), _device(involved)
    held = None if scalar or everywhere else _where_held(operands)
    if OPS[name].kind is Kind.COLLECTIVE and held is not None:
        with device_made_current(held):
            wanted = module_of(held).asarray(present.array) if present else True
            complete = not held.size or bool((held == wanted).all())
        if not complete:
            raise compile_error(
                Code.UNBOUND,
                "some lanes have no such value: it was computed inside `with warp.only(...)`",
                "use it inside that `with`, or read one lane by `.get(LaneId(n))`",
            )
    if isinstance(attrs.get("scope"), GroupId):
        attrs = {**attrs, "scope": _ANY_GROUP}
    kinds = tuple((arg.dtype, isinstance(arg, Const)) for arg in args)
    step = EagerStep(name, kinds, dtypes, tuple(attrs.items()), shape[1], device is not None)
    inputs = [np.ones((1, 1), bool) if held is None else held]
    inputs += [arg.value if isinstance(arg, Const) else arg.array for arg in args]
    try:
        results = EagerRuntime.installed.launch(step, shape, inputs, device)
    except (KernelFault, CompileError) as error:
        error._span = caller_span()
        raise
    if scalar:
        return [Const(result[0, 0]) for result in results]
    held = held if held is None else module_of(held).broadcast_to(held, shape)
    batched, portable = any(d.batched for d in involved), all(d.portable for d in involved)
    is_mask = name in _MAKE_MASKS or (name in _KEEP_MASKS and any(d.is_mask for d in operands))
    return [
        Data(r, dtype, shape[1], batched, held, portable, is_mask)
        for r, dtype in zip(results, dtypes, strict=True)
    ]
