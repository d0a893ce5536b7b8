"""Holds a launch's arguments against the kernel's parameters."""

from __future__ import annotations

from mypy import nodes
from mypy.argmap import map_actuals_to_formals
from mypy.checker import TypeChecker
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    Parameters,
    Type,
    TypeOfAny,
    TypeVarType,
    UnionType,
    get_proper_type,
)

from .._core.errors import CompileError
from .._core.scalars import DTYPES, DType, name_of
from .._lang.apply import constant_of
from ._declared import dtype_of, kind_of, sample_of
from ._messages import fail
from ._prompt import literal

_ANYTHING = AnyType(TypeOfAny.special_form)
# For each TypeVar: what an earlier argument has shown it to be.
_Bound = dict[str, str]


def parameters_of(launch: Type | None) -> Parameters | None:
    launch = get_proper_type(launch)
    found = (
        get_proper_type(launch.args[0]) if isinstance(launch, Instance) and launch.args else None
    )
    return found if isinstance(found, Parameters) and not found.is_ellipsis_args else None


def _members(typ: Type) -> list[Type]:
    proper = get_proper_type(typ)
    if isinstance(proper, UnionType):
        return [member for item in proper.items for member in _members(item)]
    return [typ]


def _is_converted(typ: Type) -> bool:
    return any(kind_of(member) or isinstance(member, TypeVarType) for member in _members(typ))


def signature(default: CallableType, parameters: Parameters) -> CallableType:
    """With the kernel's parameters in place of `*args` and `**kwargs`.

    Arrays and numbers are compared afterwards: an expected type would bend what `np.zeros` gives.
    """
    anything = Instance(default.fallback.type.mro[-1], [])  # `object`
    own = list(zip(default.arg_types, default.arg_kinds, default.arg_names, strict=True))
    theirs = zip(parameters.arg_types, parameters.arg_kinds, parameters.arg_names, strict=True)
    rows = [
        *(row for row in own if row[1].is_positional()),
        *((anything if _is_converted(typ) else typ, kind, name) for typ, kind, name in theirs),
        *(row for row in own if row[1].is_named() and row[2] not in parameters.arg_names),
    ]
    types, kinds, names = map(list, zip(*rows, strict=True)) if rows else ([], [], [])
    return default.copy_modified(arg_types=types, arg_kinds=kinds, arg_names=names)


def check_arguments(
    checker: TypeChecker, call: nodes.CallExpr, parameters: Parameters, skipped: int
) -> None:
    """The first `skipped` arguments of the call are not the kernel's."""
    args, kinds, names = call.args[skipped:], call.arg_kinds[skipped:], call.arg_names[skipped:]
    if any(kind.is_star() for kind in kinds):
        return
    formals = parameters.arg_kinds, parameters.arg_names
    actuals = map_actuals_to_formals(kinds, names, *formals, lambda _: _ANYTHING)
    bound: _Bound = {}
    for declared, name, given in zip(parameters.arg_types, formals[1], actuals, strict=True):
        typ = checker.lookup_type_or_none(args[given[0]]) if len(given) == 1 else None
        if typ is not None and all(map(kind_of, choices := _members(declared))):
            problems = [_problem(choice, typ, args[given[0]], bound) for choice in choices]
            if all(problems) and (problem := problems[0]):
                subject = f"`{name}`" if name else "this parameter"
                fail(checker, "launch", args[given[0]], f"{subject} {problem[0]}", problem[1])


def _problem(
    declared: Type, given: Type, argument: nodes.Expression, bound: _Bound
) -> tuple[str, str] | None:
    """The cause and the fix, if no launch would take the argument."""
    wanted, typ = get_proper_type(declared), get_proper_type(given)
    assert isinstance(wanted, Instance)
    typ = getattr(typ, "partial_fallback", None) or getattr(typ, "fallback", typ)
    if not isinstance(typ, Instance) or typ.type.fallback_to_any or typ.type.is_protocol:
        return None
    is_ndarray = typ.type.has_base("numpy.ndarray")
    is_plain = typ.type.fullname.startswith("builtins.") and typ.type.name != "object"
    if kind_of(wanted) == "Buffer":
        if is_plain or typ.type.has_base("numpy.generic"):
            return f"is a Buffer, but is given a `{typ.type.name}`", "pass a NumPy or GPU array"
        dtype = get_proper_type(typ.args[1]) if is_ndarray and len(typ.args) > 1 else None
        element = dtype.args[0] if isinstance(dtype, Instance) and dtype.args else None
        return _mismatch(wanted.args[0], _name_of(element), bound)
    if is_plain and sample_of(typ) is None:
        return f"is a Uniform, which takes one number, not a `{typ.type.name}`", "pass a number"
    if is_ndarray and "tuple[()]" not in str(typ):
        return (
            "is a Uniform, which takes one number, not an array",
            "check the order of the arguments",
        )
    if not is_plain:
        return _mismatch(wanted.args[0], _name_of(typ), bound)
    target, number = dtype_of(wanted.args[0]), literal(argument)
    try:
        if target is not None and number is not None:
            constant_of(number, target)
    except CompileError:
        assert target is not None
        cause = f"is a Uniform[{name_of(target)}], which cannot hold {number!r}"
        return cause, "pass a value that fits, or annotate a wider type"
    if target is not None and target.kind != "f" and typ.type.name == "float":
        return f"is a Uniform[{name_of(target)}], which cannot hold a float", "pass an int"
    return None


def _name_of(scalar: Type | None) -> str:
    """Nothing, where the type leaves the dtype open."""
    if (dtype := dtype_of(scalar)) is not None:
        return name_of(dtype)
    typ = get_proper_type(scalar)
    foreign = ("complex128", "str_", "bytes_", "object_", "datetime64")
    return typ.type.name if isinstance(typ, Instance) and typ.type.name in foreign else ""


def _allowed(element: Type) -> list[DType]:
    typ = get_proper_type(element)
    if isinstance(typ, TypeVarType):
        element = UnionType(typ.values) if typ.values else typ.upper_bound
    found = [dtype_of(member) for member in _members(element)]
    return [dtype for dtype in found if dtype is not None] if all(found) else list(DTYPES)


def _mismatch(element: Type, given: str, bound: _Bound) -> tuple[str, str] | None:
    allowed = [name_of(dtype) for dtype in _allowed(element)]
    variable = element.name if isinstance(element, TypeVarType) else ""
    wanted = " or ".join(allowed) if len(allowed) < 3 else "one of " + " ".join(allowed)
    if variable in bound:
        allowed = [bound[variable]]
        wanted = f"{bound[variable]} (as {variable} is in an earlier argument)"
    if given and given not in allowed:
        fix = "check the order of the arguments, or convert it by `.astype`"
        return f"must hold {wanted}, but holds {given}", fix
    if variable and given:
        bound[variable] = given
    return None
