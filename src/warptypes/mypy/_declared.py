"""What mypy's types say of a value."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from types import GenericAlias
from typing import Any, Literal, cast

from mypy.maptype import map_instance_to_supertype
from mypy.types import (
    AnyType,
    Instance,
    LiteralType,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypeOfAny,
    UnionType,
    get_proper_type,
)

from .._core import scalars
from .._core.scalars import BY_NAME, DType
from .._lang.block import Block, Grid
from .._lang.buffer import Buffer, PerLaneBuffer
from .._lang.group import Group
from .._lang.values import PerLane, SingleLane, Uniform
from .._lang.warp import Tile, Warp


def fullname(thing: Any) -> str:
    return f"{thing.__module__}.{thing.__qualname__}"


KINDS = {
    fullname(kind): kind.__name__
    for kind in (PerLane, Uniform, SingleLane, Buffer, Warp, Tile, Group, Block, Grid)
} | {fullname(PerLaneBuffer): Buffer.__name__}
VALUES = ("PerLane", "Uniform", "SingleLane")
# NumPy's stubs have a class for each scalar type from 2.6 on. Before, most were one of these.
_NUMPY_KINDS = {"numpy.signedinteger": "i", "numpy.unsignedinteger": "u", "numpy.floating": "f"}
_BY_FULLNAME = {f"numpy.{dtype.name}": dtype for dtype in BY_NAME.values()} | {
    f"{scalars.__name__}.{name}": dtype for name, dtype in BY_NAME.items()
}


def kind_of(typ: Type | None) -> str:
    """The name of our class that it is, or nothing."""
    typ = get_proper_type(typ)
    return KINDS.get(typ.type.fullname, "") if isinstance(typ, Instance) else ""


def dtype_of(typ: Type | None) -> DType | None:
    """The dtype of one of our scalar types."""
    typ = get_proper_type(typ)
    if not isinstance(typ, Instance):
        return None
    kind = _NUMPY_KINDS.get(typ.type.fullname)
    if kind and typ.args and isinstance(bits := get_proper_type(typ.args[0]), Instance):
        return BY_NAME.get(kind + bits.type.name.removeprefix("_").removesuffix("Bit"))
    return _BY_FULLNAME.get(typ.type.fullname)


def sequence_item(typ: ProperType | None) -> Type | None:
    for base in typ.type.mro if isinstance(typ, Instance) else ():
        if base.fullname == "typing.Iterable":
            return map_instance_to_supertype(cast(Instance, typ), base).args[0]
    return None


def members_of(typ: Type) -> list[ProperType]:
    """Those of a union, or else the type itself."""
    proper = get_proper_type(typ)
    if isinstance(proper, UnionType):
        return [member for item in proper.items for member in members_of(item)]
    return [proper]


def weakest_value(types: list[Type]) -> ProperType | None:
    """Of the kernel values among these types, the one that promises least."""
    values = [m for typ in types for m in members_of(typ) if kind_of(m) in VALUES]
    best = min(values, key=lambda member: VALUES.index(kind_of(member)), default=None)
    if isinstance(best, Instance) and any(
        kind_of(m) == kind_of(best) and m != best for m in values
    ):
        return best.copy_modified(args=[AnyType(TypeOfAny.special_form) for _ in best.args])
    return best


def hint_of(typ: Type | None, class_named: Callable[[str], Any]) -> Any:
    """The `typing` object for a type, with Any for what has none."""
    typ = get_proper_type(typ)
    if (dtype := dtype_of(typ)) is not None:
        return dtype.type
    if isinstance(typ, LiteralType) and not typ.is_enum_literal():
        return Literal[typ.value]
    if isinstance(typ, UnionType):
        return functools.reduce(operator.or_, (hint_of(item, class_named) for item in typ.items))
    if isinstance(typ, TupleType) and typ.partial_fallback.type.fullname == "builtins.tuple":
        return tuple[tuple(hint_of(item, class_named) for item in typ.items)]  # type: ignore[misc]
    typ = typ.partial_fallback if isinstance(typ, TupleType) else typ
    if not isinstance(typ, Instance):
        return type(None) if isinstance(typ, NoneType) else Any
    kind, args = class_named(typ.type.fullname), [hint_of(arg, class_named) for arg in typ.args]
    if kind is Any or not args:
        return kind
    return GenericAlias(kind, (*args, ...) if kind is tuple else tuple(args))
