"""Runs one operation at once, as a kernel of one step on the same back ends."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._errors import KernelFault, LaunchError, Span, caller_span
from .._flow.scopes import Group
from .._gpu import driver
from .._ir.builder import Builder
from .._ir.checks import checks_to_flag
from .._ir.expand import expand
from .._ir.nodes import Array, Const, Operand, Program, Var
from .._ir.table import OPS, Kind
from .._runtime.arrays import adopt
from .._runtime.executable import Arg, Executable
from .._scalars import BOOL, DType
from .context import refuse
from .data import Data, module_of, to_host

_WARPS_A_BLOCK = 4
_ANY_GROUP = Group()
_NOWHERE = Span("", 1, "")

# Inside `with warp.only(...)`: which lanes are there.
PRESENT: ContextVar[Data | None] = ContextVar("present", default=None)


@contextmanager
def only(condition: Data) -> Iterator[None]:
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
    mask = xp.asarray(masks[0])
    for other in masks[1:]:
        mask = mask & xp.asarray(other)
    return mask


class _Step(NamedTuple):
    name: str
    operands: tuple[tuple[DType, bool], ...]  # each one's dtype, and whether it is a scalar
    results: tuple[DType, ...]
    attrs: tuple[tuple[str, Any], ...]
    width: int
    on_gpu: bool


@lru_cache(maxsize=1024)
def _executable(step: _Step) -> Executable:
    """Its parameters: where it runs, the operands, the results and, on a GPU, a flag for faults."""
    program = Program(step.name, _NOWHERE, step.width, (step.width * _WARPS_A_BLOCK, 1, 1))
    b = Builder(program.body, _NOWHERE)
    present = Array("present", BOOL, 2)
    inputs = [
        Var(dtype, "x") if scalar else Array("x", dtype, 2) for dtype, scalar in step.operands
    ]
    outputs = [Array("result", dtype, 2) for dtype in step.results]
    program.params = [present, *inputs, *outputs]
    at = b("add", b("multiply", b("block"), _WARPS_A_BLOCK), b("warp")), b("lane")

    def read(source: Array | Var) -> Operand:
        return source if isinstance(source, Var) else b("load", *at, to=source.dtype, array=source)

    with b.when(b("lt", at[0], b("extent", array=present, axis=0))), b.when(read(present)):
        results = b.emit(step.name, tuple(map(read, inputs)), step.results, dict(step.attrs))
        for output, result in zip(outputs, results, strict=True):
            b.note("store", *at, result, array=output)
    program = expand(program)
    return Executable(checks_to_flag(program) if step.on_gpu else program)


def _common_shape(operands: Sequence[Data], width: int | None) -> tuple[int, int]:
    widths = {d.width for d in operands} | ({width} if width else set())
    if len(widths) > 1:
        raise refuse(
            "warp-range",
            "values of 32 and 64 lanes meet here",
            "make the Warp and all its values one width",
        )
    batches = {len(d.array) for d in operands if d.batched}
    if len(batches) > 1:
        raise refuse(
            "warp-range",
            f"batches of {' and '.join(map(str, sorted(batches)))} warps meet here",
            "give them the same number of warps",
        )
    return batches.pop() if batches else 1, widths.pop() if widths else 32


def _device(operands: Sequence[Data]) -> int | None:
    places = {adopt(d.array, "a value").device for d in operands if not d.portable}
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
    attrs: dict[str, Any],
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
        if (
            held.size
            and not (held == (module_of(held).asarray(present.array) if present else True)).all()
        ):
            raise refuse(
                "warp-unbound",
                "some lanes have no such value: it was computed inside `with warp.only(...)`",
                "use it inside that `with`, or read one lane by `.get(LaneId(n))`",
            )
    if isinstance(attrs.get("scope"), Group):
        attrs = {**attrs, "scope": _ANY_GROUP}
    kinds = tuple((arg.dtype, isinstance(arg, Const)) for arg in args)
    step = _Step(name, kinds, dtypes, tuple(attrs.items()), shape[1], device is not None)
    inputs = [np.ones((1, 1), bool) if held is None else held]
    inputs += [arg.value if isinstance(arg, Const) else arg.array for arg in args]
    try:
        results = _launch(step, shape, inputs, device)
    except KernelFault as fault:
        fault._span = caller_span()
        raise
    if scalar:
        return [Const(result[0, 0]) for result in results]
    held = held if held is None else module_of(held).broadcast_to(held, shape)
    batched, portable = any(d.batched for d in involved), all(d.portable for d in involved)
    return [
        Data(r, dtype, shape[1], batched, held, portable)
        for r, dtype in zip(results, dtypes, strict=True)
    ]


def _launch(
    step: _Step, shape: tuple[int, int], inputs: list[Any], device: int | None
) -> list[Any]:
    executable, grid = _executable(step), (-(-shape[0] // _WARPS_A_BLOCK), 1, 1)
    with nullcontext() if device is None else driver.on_device(device):
        xp = next((module_of(x) for x in inputs if module_of(x) is not np), np)
        results = [xp.zeros(shape, dtype) for dtype in step.results]
        arrays = [
            x if isinstance(x, np.generic) else xp.broadcast_to(xp.asarray(x), shape)
            for x in inputs
        ]
        flags = [xp.zeros(1, bool) for _ in executable.program.params[len(arrays) + len(results) :]]
        args: list[Arg] = [
            x if isinstance(x, np.generic) else adopt(x, "a value")
            for x in (*arrays, *results, *flags)
        ]
        if device is None:
            executable.simulate(grid, args)
        else:
            executable.launch(driver.gpu(device), grid, args)
            if any(flag.get()[0] for flag in flags):  # the simulator can say what went wrong
                copies = [x if isinstance(x, np.generic) else to_host(x) for x in inputs]
                _launch(step._replace(on_gpu=False), shape, copies, None)
    return results
