"""What annotations claim about values, and holding values to those claims."""

from __future__ import annotations

import types
import typing
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._core import scalars
from .._core.errors import Code, CompileError, Span
from .._core.scalars import ALL_NAMES, DType, canonical, name_of
from .._lang.block import Block, Grid
from .._lang.buffer import Buffer
from .._lang.context import compile_error
from .._lang.group import Group
from .._lang.operands import choice_of, describe, payloads
from .._lang.values import (
    AnyValue,
    PerLane,
    SingleLane,
    Uniform,
    require_uniform,
    single_lane_misused,
)
from .._lang.warp import Tile, Warp
from .source import Source

SCOPES = (Warp, Tile, Group, Block, Grid)
PLAIN: dict[type, tuple[type, ...]] = {  # with what a launch may give for each
    bool: (bool, np.bool_),
    int: (int, np.integer),
    float: (int, float, np.integer, np.floating),
    str: (str,),
}
_TYPED = (Buffer, Uniform, PerLane, SingleLane)
# For names that were imported under `if TYPE_CHECKING:` alone.
_KNOWN = {kind.__name__: kind for kind in (*SCOPES, *_TYPED)} | {
    name: getattr(scalars, name) for name in (*ALL_NAMES.split(), "Scalar", "Integer", "Float")
}

TypeVars = dict[TypeVar, DType]


class Claim(NamedTuple):
    """`kind` is one of our classes, `tuple`, `list`, a union, or None for any plain value."""

    kind: Any = None
    element: Any = None  # a dtype, a TypeVar, a union of scalar types, a plain type, or None
    lane: int | None = None
    parts: tuple[Claim, ...] = ()  # of a tuple or a union; one part stands for all of a list's


def claim_of(
    annotation: Any, source: Source, span: Span, names: Mapping[str, Any] | None = None
) -> Claim:
    """Postponed annotations are evaluated one by one, so that an error can name its place."""
    function = source.function
    parameters = {p.__name__: p for p in getattr(function, "__type_params__", ())}
    namespace = _KNOWN | function.__globals__ | source.type_names | parameters | dict(names or {})

    def parse(hint: Any) -> Claim:
        hint = getattr(hint, "__forward_arg__", hint)
        if isinstance(hint, str):
            try:
                return parse(eval(hint, namespace))
            except (NameError, AttributeError, TypeError, SyntaxError) as error:
                fix = "import what it names at run time, not under `if TYPE_CHECKING:`"
                raise CompileError(
                    Code.TYPE, f"the annotation `{hint}` cannot be read: {error}", fix, span
                ) from None
        origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
        if type(origin).__name__ == "TypeAliasType":
            return parse(origin.__value__[args] if args else origin.__value__)
        if origin is typing.Annotated or origin is typing.Final:
            return parse(args[0]) if args else Claim()
        if origin is typing.Union or origin is types.UnionType:
            return Claim(typing.Union, parts=tuple(map(parse, args)))
        if origin is tuple or origin is list:
            kind = list if origin is list or ... in args else tuple
            return (
                Claim(kind, parts=tuple(parse(arg) for arg in args if arg is not ...))
                if args
                else Claim()
            )
        if any(origin is scope for scope in SCOPES):
            return Claim(origin)
        if not any(origin is kind for kind in _TYPED):
            return Claim(None, origin if any(origin is kind for kind in PLAIN) else None)
        lanes = typing.get_args(args[1]) if len(args) > 1 else ()
        element = getattr(args[0], "__forward_arg__", args[0]) if args else Any
        element = eval(element, namespace) if isinstance(element, str) else element
        return Claim(origin, _element(element, span), lanes[0] if len(lanes) == 1 else None)

    return parse(annotation)


def _element(hint: Any, span: Span) -> Any:
    if hint is Any:
        return None
    members = typing.get_args(hint)
    if isinstance(hint, TypeVar) or (members and all(canonical(m) is not None for m in members)):
        return hint
    dtype = canonical(hint)
    if dtype is None:
        shown = getattr(hint, "__name__", hint)
        raise CompileError(
            Code.TYPE, f"`{shown}` is not an element type", f"use one of {ALL_NAMES}", span
        )
    return dtype


def known_dtype(claim: Claim, bound: TypeVars) -> DType | None:
    if isinstance(claim.element, TypeVar):
        return bound.get(claim.element)
    return claim.element if isinstance(claim.element, np.dtype) else None


def dtype_mismatch(claim: Claim, dtype: DType, bound: TypeVars) -> str:
    """What the claim wants instead, or nothing if the dtype fits. A new TypeVar is bound to it."""
    element, wanted = claim.element, known_dtype(claim, bound)
    if wanted is not None:
        because = (
            f" (as {element.__name__} is in an earlier argument)"
            if isinstance(element, TypeVar)
            else ""
        )
        return "" if wanted == dtype else name_of(wanted) + because
    allowed = typing.get_args(element)
    if isinstance(element, TypeVar):
        allowed = (
            element.__constraints__ or typing.get_args(element.__bound__) or (element.__bound__,)
        )
    classes = tuple(c for c in (typing.get_origin(a) or a for a in allowed) if isinstance(c, type))
    fitting = [d for d in scalars.DTYPES if not classes or issubclass(d.type, classes)]
    if dtype not in fitting:
        return "one of " + " ".join(map(name_of, fitting))
    if isinstance(element, TypeVar):
        bound[element] = dtype
    return ""


def _admits(claim: Claim, value: Any, bound: TypeVars) -> bool:
    """Whether the value is of the claim's class and dtype; uniformity is the analysis' to judge."""
    if claim.kind in (tuple, list):
        return isinstance(value, tuple | list)
    if isinstance(value, AnyValue | Buffer):
        kinds = (Uniform, PerLane) if isinstance(value, PerLane) else (type(value),)
        return claim.kind in kinds and not dtype_mismatch(claim, value.dtype, dict(bound))
    return claim.kind is (type(value) if isinstance(value, SCOPES) else None)


def enforce(claim: Claim, value: Any, what: str, bound: TypeVars) -> Any:
    """The value as the claim has it: a plain number becomes a typed one."""
    kind = claim.kind
    if kind is typing.Union:
        fitting = [part for part in claim.parts if _admits(part, value, bound)]
        fitting.sort(key=lambda part: part.kind is Uniform)  # the weakest claim decides
        typed = [part for part in claim.parts if part.kind is not None]
        return enforce((fitting or typed or claim.parts)[0], value, what, bound)
    if kind is None:
        return value
    if kind in (tuple, list):
        return _enforce_items(claim, value, what, bound)
    if kind in (Uniform, PerLane) and isinstance(value, SingleLane):
        raise single_lane_misused(f"{what}, which is a {kind.__name__}")
    if kind in (Uniform, PerLane) and (
        isinstance(value, int | float | np.generic) or choice_of(value)
    ):
        value = Uniform._of(payloads([value], what, known_dtype(claim, bound))[0])
    if not isinstance(value, PerLane if kind is Uniform else kind):
        code = Code.SINGLE_LANE if kind is SingleLane else Code.TYPE
        raise compile_error(
            code,
            f"{what} must be a {kind.__name__}, but is {describe(value)}",
            "pass one, or change the annotation",
        )
    if kind in SCOPES:
        return value
    if wanted := dtype_mismatch(claim, value.dtype, bound):
        raise compile_error(
            Code.TYPE,
            f"{what} must hold {wanted}, but holds {name_of(value.dtype)}",
            "convert it by `.astype`, or change the annotation",
        )
    if kind is SingleLane and claim.lane not in (None, value._owner):
        raise compile_error(
            Code.SINGLE_LANE,
            f"{what} must be in lane {claim.lane}, but is in lane {value._owner}",
            f"move it: `SingleLane(x.broadcast(), {claim.lane})`",
        )
    if kind is Uniform:
        require_uniform(value, f"{what} is annotated Uniform, so it")
    return kind._of(value._payload, names=value._names) if kind in (Uniform, PerLane) else value


def _enforce_items(claim: Claim, value: Any, what: str, bound: TypeVars) -> Any:
    if not isinstance(value, tuple | list):
        raise compile_error(
            Code.TYPE,
            f"{what} must be a tuple or a list, but is {describe(value)}",
            "pass one, or change the annotation",
        )
    parts = claim.parts * len(value) if claim.kind is list else claim.parts
    if len(parts) != len(value):
        raise compile_error(
            Code.TYPE,
            f"{what} must have {len(parts)} items, but has {len(value)}",
            "change it, or the annotation",
        )
    items = [
        enforce(part, item, f"an item of {what}", bound)
        for part, item in zip(parts, value, strict=True)
    ]
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(items)
    return value  # the very list, which a helper may fill
