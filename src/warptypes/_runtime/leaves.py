"""Decides what each argument is: a Buffer, a Uniform, a constant, or a tuple of those."""

from __future__ import annotations

import typing
from typing import Any, NamedTuple

import numpy as np

from .._core.aggregates import LEAF, Structure, is_aggregate, leaf_names
from .._core.errors import LaunchError
from .._core.scalars import canonical
from .._frontend.annotations import Annotation, dtype_mismatch
from .._lang.buffer import Buffer
from .._lang.values import Uniform
from .markers import Output, is_array
from .tensors import dtype_of_tensor, is_tensor

MAX_DEPTH = 32
_COMPOUND = (tuple, list, typing.Union)


class Leaf(NamedTuple):
    name: str  # as Python would spell it, such as `x` or `pair.keys`
    annotation: Annotation
    value: Any


def can_be_passed(annotation: Annotation) -> bool:
    kinds = None, Buffer, Uniform, *_COMPOUND
    return annotation.kind in kinds and all(map(can_be_passed, annotation.parts))


def is_constant(annotation: Annotation) -> bool:
    return annotation.kind in (None, *_COMPOUND) and all(map(is_constant, annotation.parts))


def _holds_array(value: Any, name: str, depth: int) -> bool:
    if depth > MAX_DEPTH:
        raise LaunchError(f"`{name}` nests tuples more than {MAX_DEPTH} deep", "flatten it")
    if is_aggregate(value):
        return any(_holds_array(item, name, depth + 1) for item in value)
    return is_array(value)


def take_apart(leaf: Leaf, untyped: bool, found: list[Leaf], depth: int = 0) -> Structure:
    """Append the argument's leaves to `found`. A tuple of nothing but constants is one leaf.

    `untyped`: the annotation says nothing, so an array is a Buffer.
    """
    name, annotation, value = leaf
    if annotation.kind is typing.Union:
        annotation = _choice(annotation, value)
    if annotation.kind in (tuple, list) and not is_constant(annotation):
        parts = _parts(name, annotation, value)
    elif annotation == Annotation() and is_aggregate(value) and _holds_array(value, name, depth):
        parts = (annotation,) * len(value)
    else:
        is_buffer = untyped and is_array(value)
        found.append(Leaf(name, Annotation(Buffer) if is_buffer else annotation, value))
        return LEAF
    names = leaf_names(Structure(type(value), (LEAF,) * len(value)), name)
    items = [
        take_apart(item, item.annotation == Annotation(), found, depth + 1)
        for item in map(Leaf, names, parts, value)
    ]
    return Structure(type(value), tuple(items))


def _parts(name: str, annotation: Annotation, value: Any) -> tuple[Annotation, ...]:
    """The annotation of each item."""
    wanted = annotation.element if isinstance(annotation.element, type) else tuple
    if not is_aggregate(value) or not _is_instance(value, wanted):
        raise LaunchError(
            f"`{name}` must be a {wanted.__name__}, but is a {type(value).__name__}",
            f"pass `{wanted.__name__}({'' if wanted is tuple else '*'}{name})`"
            if isinstance(value, tuple | list)
            else "check the order of the arguments",
        )
    parts = annotation.parts * len(value) if annotation.kind is list else annotation.parts
    if len(parts) != len(value):
        raise LaunchError(
            f"`{name}` must have {len(parts)} items, but has {len(value)}",
            "change it, or the annotation",
        )
    return parts


def _is_instance(value: Any, wanted: type) -> bool:
    """A notebook may have defined a NamedTuple again, so its fields count, not its identity."""
    return wanted is tuple or getattr(value, "_fields", None) == getattr(wanted, "_fields", ())


def _choice(union: Annotation, value: Any) -> Annotation:
    """The member that the value is meant for."""
    if is_aggregate(value):
        for part in union.parts:
            if part.kind in (tuple, list) and not is_constant(part):
                wanted = part.element if isinstance(part.element, type) else tuple
                fits = part.kind is list or len(part.parts) == len(value)
                if fits and _is_instance(value, wanted):
                    return part
    kind: type | None = Buffer if is_array(value) or isinstance(value, Buffer) else None
    if isinstance(value, int | float | np.generic):
        kind = Uniform
    choices = [part for part in union.parts if kind and part.kind is kind]
    if not choices and any(map(is_constant, union.parts)):
        return Annotation()
    dtype = _dtype_of(value.array if isinstance(value, Output) else value)
    fitting = (part for part in choices if dtype is None or not dtype_mismatch(part, dtype, {}))
    return next(fitting, (choices or union.parts)[0])


def _dtype_of(value: Any) -> np.dtype[Any] | None:
    return dtype_of_tensor(value) if is_tensor(value) else canonical(getattr(value, "dtype", None))
