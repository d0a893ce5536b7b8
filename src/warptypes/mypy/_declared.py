"""What mypy's types say of a value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from mypy.expandtype import expand_type_by_instance
from mypy.maptype import map_instance_to_supertype
from mypy.nodes import Context, TypeInfo
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    LiteralType,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypeOfAny,
    TypeVarType,
    UnionType,
    get_proper_type,
)

from .._analysis.skeleton import Operand
from .._core.scalars import BOOL, DTYPES, DType
from .._lang.block import Block, Grid
from .._lang.buffer import Buffer
from .._lang.group import Group
from .._lang.values import PerLane, SingleLane, Uniform
from .._lang.warp import Tile, Warp
from ._state import State
from ._values import (
    ANY_LANE,
    GREATEST_TILE,
    LEAST_TILE,
    NONE,
    THE_BLOCK,
    THE_GRID,
    THE_WARP,
    UNKNOWN,
    Computed,
    Items,
    Memory,
    Plain,
    Team,
    Value,
)


def fullname(thing: Any) -> str:
    return f"{thing.__module__}.{thing.__qualname__}"


KINDS = {
    fullname(kind): kind.__name__
    for kind in (PerLane, Uniform, SingleLane, Buffer, Warp, Tile, Group, Block, Grid)
}
VALUES = ("PerLane", "Uniform", "SingleLane")
_SEQUENCES = ("builtins.tuple", "builtins.list", "typing.Sequence", "typing.Iterable")
_SAMPLES = {"builtins.int": 1, "builtins.float": 1.0, "builtins.bool": True}
_NUMPY_KINDS = {"numpy.signedinteger": "i", "numpy.unsignedinteger": "u", "numpy.floating": "f"}
_BY_NAME = {f"{dtype.kind}_{8 * dtype.itemsize}Bit": dtype for dtype in DTYPES}
_BY_NAME |= {"numpy.bool": BOOL, "numpy.float64": _BY_NAME["f_64Bit"]}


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
        return _BY_NAME.get(kind + bits.type.name)
    return _BY_NAME.get(typ.type.fullname)


def element_of(typ: Type | None) -> DType | None:
    """The dtype of a value or a Buffer."""
    typ = get_proper_type(typ)
    return (
        dtype_of(typ.args[0]) if isinstance(typ, Instance) and kind_of(typ) and typ.args else None
    )


def sample_of(typ: Type | None) -> Any:
    """A number of this type, if it is one."""
    typ = get_proper_type(typ)
    typ = typ.fallback if isinstance(typ, LiteralType) else typ
    if (dtype := dtype_of(typ)) is not None:
        return np.ones((), dtype)[()]
    return _SAMPLES.get(typ.type.fullname) if isinstance(typ, Instance) else None


def owner_of(single: Instance) -> int:
    lane = get_proper_type(single.args[1]) if len(single.args) > 1 else None
    return lane.value if isinstance(lane, LiteralType) and type(lane.value) is int else ANY_LANE


def fields_of(info: TypeInfo) -> tuple[str, ...]:
    """Of a NamedTuple."""
    found = (base.metadata["namedtuple"] for base in info.mro if "namedtuple" in base.metadata)
    return tuple(next(found, {}).get("fields", ()))


def sequence_item(typ: ProperType | None) -> Type | None:
    is_sequence = isinstance(typ, Instance) and typ.type.fullname in _SEQUENCES
    return typ.args[0] if is_sequence and isinstance(typ, Instance) and typ.args else None


def iterator_item(typ: Type | None) -> Type | None:
    """What `next` gives, if it is an iterator such as those of `itertools`."""
    typ = get_proper_type(typ)
    method = typ.type.get_method("__next__") if isinstance(typ, Instance) else None
    signature = get_proper_type(method.type) if method else None
    if not (method and isinstance(typ, Instance) and isinstance(signature, CallableType)):
        return None
    return expand_type_by_instance(signature.ret_type, map_instance_to_supertype(typ, method.info))


def weakest(typ: Type | None) -> ProperType | None:
    """The member of a union that promises least, and a TypeVar's bound."""
    typ = get_proper_type(typ)
    if isinstance(typ, TypeVarType):
        return weakest(UnionType(typ.values) if typ.values else typ.upper_bound)
    if not isinstance(typ, UnionType):
        return typ
    order = ["PerLane", "Tile", "Group", "Warp", "Block", "Uniform", "SingleLane", "Buffer", ""]
    members = [weakest(member) for member in typ.items]

    def rank(member: ProperType | None) -> tuple[int, bool, bool]:
        kind = kind_of(member)
        plain = not isinstance(member, TupleType) and sequence_item(member) is None
        return order.index(kind if kind in order else ""), plain, isinstance(member, NoneType)

    best = min(members, key=rank, default=None)
    rivals = [member for member in members if rank(member) == rank(best) and member != best]
    if rivals and isinstance(best, Instance) and kind_of(best):  # they differ in dtype or lane
        return best.copy_modified(args=[AnyType(TypeOfAny.special_form) for _ in best.args])
    # Of several plain types, no one can stand for the rest.
    return typ if rank(best)[:2] == (len(order) - 1, True) else best


def value_of(
    state: State, declared: Type | None, name: str, place: Context, key: Callable[[str], Operand]
) -> Value:
    """A value of which only the type is known. `key` makes one of the class that it is given."""

    def make(declared: Type | None, depth: int) -> Value:
        typ = weakest(declared)
        kind = kind_of(typ)
        if typ is None or isinstance(typ, AnyType) or depth > 6:
            return UNKNOWN
        if kind in VALUES and isinstance(typ, Instance):
            owner = owner_of(typ) if kind == "SingleLane" else None
            return Computed(key(kind), element_of(typ), owner)
        if kind == "Buffer":
            return Memory(name, element_of(typ))
        if kind == "Tile":
            size = Plain(multiple=GREATEST_TILE, sample=1)
            return Team(kind, LEAST_TILE, GREATEST_TILE, size)
        if kind:
            return {"Warp": THE_WARP, "Block": THE_BLOCK, "Grid": THE_GRID}.get(kind, UNKNOWN)
        if isinstance(typ, TupleType):
            items = tuple(make(item, depth + 1) for item in typ.items)
            return Items(items, fields=fields_of(typ.partial_fallback.type))
        if (item := sequence_item(typ)) is not None and isinstance(typ, Instance):
            some = Items((make(item, depth + 1),), exact=False)
            return state.new_list(some) if typ.type.name == "list" else some
        if isinstance(get_proper_type(declared), TypeVarType) and sample_of(typ) is None:
            return UNKNOWN  # it may stand for a kernel's value
        return NONE if isinstance(typ, NoneType) else Plain(sample=sample_of(typ))

    return make(declared, 0)
