"""Reads annotations, and checks values against them."""

from __future__ import annotations

import sys
import types
import typing
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._core import scalars
from .._core.aggregates import rebuild
from .._core.errors import Code, CompileError, Span
from .._core.scalars import ALL_NAMES, DType, canonical, name_of
from .._lang.block import Block, Grid
from .._lang.buffer import Buffer, PerLaneBuffer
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
from .environment import Environment
from .live import OUR_TYPE_NAMES, LiveEnvironment
from .source import Source, written_annotations

SCOPES = (Warp, Tile, Group, Block, Grid)
PLAIN: dict[type, tuple[type, ...]] = {  # with what a launch may give for each
    bool: (bool, np.bool_),
    int: (int, np.integer),
    float: (int, float, np.integer, np.floating),
    str: (str,),
}
_TYPED = (Buffer, Uniform, PerLane, SingleLane)

TypeVars = dict[TypeVar, DType]


class Annotation(NamedTuple):
    """`kind` is one of our classes, `tuple`, `list`, a union, or None for a constant."""

    kind: Any = None
    element: Any = None  # a dtype, a TypeVar, a union of scalar types, a Python class, or None
    lane: int | None = None
    parts: tuple[Annotation, ...] = ()  # of a tuple or a union; one part stands for all of a list's


def annotation_of(
    written: Any,
    source: Source,
    span: Span,
    environment: Environment | None = None,
    local_names: Mapping[str, Any] | None = None,
) -> Annotation:
    """Postponed annotations are evaluated one by one, so that an error can name its place."""

    enclosing: list[type] = []  # NamedTuples whose fields are being read

    def evaluated(hint: Any) -> Any:
        hint = getattr(hint, "__forward_arg__", hint)
        if not isinstance(hint, str):
            return hint
        try:
            found = (environment or LiveEnvironment()).annotation(source, hint, local_names or {})
        except (NameError, AttributeError, TypeError, SyntaxError) as error:
            fix = "import what it names at run time, not under `if TYPE_CHECKING:`"
            raise CompileError(
                Code.TYPE, f"the annotation `{hint}` cannot be read: {error}", fix, span
            ) from None
        return evaluated(found)

    def parse(hint: Any) -> Annotation:
        hint = evaluated(hint)
        origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
        if type(origin).__name__ == "TypeAliasType":
            return parse(origin.__value__[args] if args else origin.__value__)
        if origin is typing.Annotated or origin is typing.Final:
            return parse(args[0]) if args else Annotation()
        if origin is typing.Union or origin is types.UnionType:
            return Annotation(typing.Union, parts=tuple(map(parse, args)))
        if origin is tuple or origin is list:
            kind = list if origin is list or ... in args else tuple
            return (
                Annotation(kind, parts=tuple(parse(arg) for arg in args if arg is not ...))
                if args
                else Annotation()
            )
        if isinstance(origin, type) and issubclass(origin, tuple) and origin not in enclosing:
            fields = _field_hints(origin, args)
            enclosing.append(origin)
            parts = tuple(map(parse, fields))
            enclosing.pop()
            return Annotation(tuple, origin, parts=parts) if parts else Annotation()
        if any(origin is scope for scope in SCOPES):
            return Annotation(origin)
        origin = Buffer if origin is PerLaneBuffer else origin
        if not any(origin is kind for kind in _TYPED):
            return Annotation(None, origin if any(origin is kind for kind in PLAIN) else None)
        lanes = typing.get_args(args[1]) if len(args) > 1 else ()
        element = evaluated(args[0]) if args else Any
        return Annotation(origin, _element(element, span), lanes[0] if len(lanes) == 1 else None)

    return parse(written)


def _field_hints(kind: Any, args: tuple[Any, ...]) -> list[Any]:
    """The types of a NamedTuple's fields, given those of its type parameters. Any if unreadable."""
    module = vars(sys.modules[kind.__module__]) if kind.__module__ in sys.modules else {}
    own = {parameter.__name__: parameter for parameter in getattr(kind, "__type_params__", ())}
    given = dict(zip(getattr(kind, "__parameters__", ()), args, strict=False))
    written: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        written |= written_annotations(base)

    def hint_of(field: str) -> Any:
        hint = written.get(field, Any)
        try:
            hint = getattr(hint, "__forward_arg__", hint)
            hint = eval(hint, OUR_TYPE_NAMES | module | own) if isinstance(hint, str) else hint
        except (NameError, AttributeError, TypeError, SyntaxError):
            return Any
        if typing.get_origin(hint) and (free := getattr(hint, "__parameters__", ())):
            return hint[tuple(given.get(parameter, parameter) for parameter in free)]
        return given.get(hint, hint) if isinstance(hint, TypeVar) else hint

    return [hint_of(field) for field in getattr(kind, "_fields", ())] if written else []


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


def known_dtype(annotation: Annotation, bound: TypeVars) -> DType | None:
    if isinstance(annotation.element, TypeVar):
        return bound.get(annotation.element)
    return annotation.element if isinstance(annotation.element, np.dtype) else None


def dtype_mismatch(annotation: Annotation, dtype: DType, bound: TypeVars) -> str:
    """What is wanted instead, or nothing if the dtype fits. A new TypeVar is bound to it."""
    element, wanted = annotation.element, known_dtype(annotation, bound)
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


def _admits(annotation: Annotation, value: Any, bound: TypeVars) -> bool:
    """Whether the class and dtype fit. The analysis checks uniformity later."""
    if annotation.kind in (tuple, list):
        return isinstance(value, tuple | list)
    if isinstance(value, AnyValue | Buffer):
        kinds = (Uniform, PerLane) if isinstance(value, PerLane) else type(value).__mro__
        return annotation.kind in kinds and not dtype_mismatch(annotation, value.dtype, dict(bound))
    return annotation.kind is (type(value) if isinstance(value, SCOPES) else None)


def enforce(annotation: Annotation, value: Any, what: str, bound: TypeVars) -> Any:
    """The value as the annotation has it: a Python number becomes a typed one."""
    kind = annotation.kind
    if kind is typing.Union:
        fitting = [part for part in annotation.parts if _admits(part, value, bound)]
        fitting.sort(key=lambda part: part.kind is Uniform)  # the weakest annotation decides
        typed = [part for part in annotation.parts if part.kind is not None]
        return enforce((fitting or typed or annotation.parts)[0], value, what, bound)
    # A NamedTuple's fields are not checked: `warp.reduce` fills the same class with SingleLanes.
    if kind is None or (kind is tuple and annotation.element):
        return value
    if kind in (tuple, list):
        return _enforce_items(annotation, value, what, bound)
    if kind in (Uniform, PerLane) and isinstance(value, SingleLane):
        raise single_lane_misused(f"{what}, which is a {kind.__name__}")
    if kind in (Uniform, PerLane) and (
        isinstance(value, int | float | np.generic) or choice_of(value)
    ):
        value = Uniform._of(payloads([value], what, known_dtype(annotation, bound))[0])
    if not isinstance(value, PerLane if kind is Uniform else kind):
        code = Code.SINGLE_LANE if kind is SingleLane else Code.TYPE
        raise compile_error(
            code,
            f"{what} must be a {kind.__name__}, but is {describe(value)}",
            "pass one, or change the annotation",
        )
    if kind in SCOPES:
        return value
    if wanted := dtype_mismatch(annotation, value.dtype, bound):
        fix = "convert it by `.astype`, or change the annotation"
        if value.dtype == scalars.U64:
            fix = "annotate it as u64, which a ballot needs; convert by `.astype` only a number"
        raise compile_error(
            Code.TYPE, f"{what} must hold {wanted}, but holds {name_of(value.dtype)}", fix
        )
    if kind is SingleLane and annotation.lane not in (None, value._owner):
        raise compile_error(
            Code.SINGLE_LANE,
            f"{what} must be in lane {annotation.lane}, but is in lane {value._owner}",
            f"move it: `SingleLane(x.broadcast(), {annotation.lane})`",
        )
    if kind is Uniform:
        require_uniform(value, f"{what} is annotated Uniform, so it")
    return kind._of(value._payload, names=value._names) if kind in (Uniform, PerLane) else value


def _enforce_items(annotation: Annotation, value: Any, what: str, bound: TypeVars) -> Any:
    if not isinstance(value, tuple | list):
        raise compile_error(
            Code.TYPE,
            f"{what} must be a tuple or a list, but is {describe(value)}",
            "pass one, or change the annotation",
        )
    parts = annotation.parts * len(value) if annotation.kind is list else annotation.parts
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
        return rebuild(value, items)
    return value  # the very list, which a helper may fill
