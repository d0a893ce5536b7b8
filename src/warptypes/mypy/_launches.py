"""Holds a launch's arguments against the kernel's parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias, cast

from mypy import nodes
from mypy.argmap import map_actuals_to_formals
from mypy.checker import TypeChecker
from mypy.erasetype import erase_typevars
from mypy.plugin import FunctionContext, FunctionSigContext, MethodContext, MethodSigContext
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    NoneType,
    Parameters,
    ProperType,
    TupleType,
    Type,
    TypeOfAny,
    TypeVarType,
    UnionType,
    get_proper_type,
)

from .._core.errors import Code, CompileError
from .._core.scalars import DTYPES, DType, is_float, name_of
from .._lang.apply import constant_of
from .._runtime.launch import Launch
from .._runtime.markers import Like
from ._declared import dtype_of, fullname, kind_of, members_of
from ._eager import literal
from ._messages import fail, forget_mismatch_at

METHODS = {
    fullname(method)
    for name, method in vars(Launch).items()
    if name == "__call__" or (name[0] != "_" and "args" in getattr(method, "__annotations__", ()))
}

_ANYTHING = AnyType(TypeOfAny.special_form)
# For each TypeVar: what an earlier argument has shown it to be.
_Bound = dict[str, str]
# The cause and the fix, if no launch would take an argument.
_Problem: TypeAlias = tuple[str, str] | None
_NUMBERS = "bool", "int", "float"


def parameters_of(launch: Type | None) -> Parameters | None:
    launch = get_proper_type(launch)
    found = (
        get_proper_type(launch.args[0]) if isinstance(launch, Instance) and launch.args else None
    )
    return found if isinstance(found, Parameters) and not found.is_ellipsis_args else None


def takes_launch(function: nodes.SymbolNode | None) -> bool:
    """Whether it is called as `f(launch, *args)`, as `wt.simulate` is."""
    typ = get_proper_type(getattr(function, "type", None))
    if not isinstance(typ, CallableType) or typ.arg_kinds[1:2] != [nodes.ARG_STAR]:
        return False
    first = get_proper_type(typ.arg_types[0])
    return isinstance(first, Instance) and first.type.fullname == fullname(Launch)


def _is_converted(declared: Type) -> bool:
    """Whether a launch takes other types for it, such as an array for a Buffer."""
    return any(
        kind_of(member)
        or isinstance(member, TypeVarType)
        or any(map(_is_converted, _items(member)))
        for member in members_of(declared)
    )


def _items(typ: ProperType) -> Sequence[Type]:
    """Of a tuple that is no NamedTuple."""
    if isinstance(typ, TupleType):
        return typ.items if typ.partial_fallback.type.fullname == "builtins.tuple" else ()
    return typ.args if isinstance(typ, Instance) and typ.type.fullname == "builtins.tuple" else ()


def has_launch_fields(kind: nodes.SymbolNode | None) -> bool:
    """Whether it is a NamedTuple that may be filled with arrays and numbers, for a launch."""
    if not (isinstance(kind, nodes.TypeInfo) and kind.is_named_tuple and kind.tuple_type):
        return False
    return any(
        kind_of(member) in ("Buffer", "Uniform") or any(map(_is_converted, _items(member)))
        for field in kind.tuple_type.items
        for member in members_of(field)
    )


def filling(checker: TypeChecker, ctx: FunctionSigContext | MethodSigContext) -> CallableType:
    """The signature with which such a NamedTuple is made. Host values are checked here."""
    default, types, bound = ctx.default_signature, [], _Bound()
    for declared, name, given in zip(default.arg_types, default.arg_names, ctx.args, strict=True):
        typ = None
        if len(given) == 1 and _is_converted(declared):
            with checker.msg.filter_errors():
                typ = checker.get_expression_type(given[0])
        if typ is None or not _is_from_the_host(typ, declared):
            types.append(declared)
        else:
            _check(checker, name, declared, typ, given[0], bound)
            types.append(_ANYTHING)
    if types == default.arg_types:
        return default
    erased = erase_typevars(default.copy_modified(arg_types=types, variables=[]))
    return cast(CallableType, erased)


def check_filled(checker: TypeChecker, ctx: FunctionContext | MethodContext) -> None:
    """As `filling`, where mypy has already held the arguments to the fields' own types."""
    made = get_proper_type(ctx.default_return_type)
    if not (isinstance(made, TupleType) and has_launch_fields(made.partial_fallback.type)):
        return
    bound = _Bound()
    for declared, name, given, types in zip(
        made.items, ctx.callee_arg_names, ctx.args, ctx.arg_types, strict=False
    ):
        if len(given) == 1 and _is_converted(declared) and _is_from_the_host(types[0], declared):
            forget_mismatch_at(checker, given[0])
            _check(checker, name, declared, types[0], given[0], bound)


def _is_from_the_host(given: Type, declared: Type) -> bool:
    return not (_holds_values(given) or _needs_values(declared))


def _holds_values(typ: Type) -> bool:
    return any(kind_of(m) or any(map(_holds_values, _items(m))) for m in members_of(typ))


def _needs_values(declared: Type) -> bool:
    return all(kind_of(member) not in ("", "Buffer", "Uniform") for member in members_of(declared))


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
        if typ is not None and _is_converted(declared):
            _check(checker, name, declared, typ, args[given[0]], bound)


def _check(
    checker: TypeChecker,
    name: str | None,
    declared: Type,
    given: Type,
    argument: nodes.Expression,
    bound: _Bound,
) -> None:
    if problem := _union_problem(declared, given, argument, bound):
        subject = f"`{name}`" if name else "this parameter"
        fail(checker, Code.LAUNCH, argument, f"{subject} {problem[0]}", problem[1])


def _union_problem(
    declared: Type, given: Type, argument: nodes.Expression, bound: _Bound
) -> _Problem:
    problems = [_problem(member, given, argument, bound) for member in members_of(declared)]
    return problems[0] if all(problems) else None


def _tuple_problem(
    wanted: ProperType, given: ProperType, argument: nodes.Expression, bound: _Bound
) -> _Problem:
    if isinstance(given, Instance) and not given.type.has_base("builtins.tuple"):
        if given.type.has_base("numpy.ndarray") or given.type.name in _NUMBERS:
            return f"is a tuple, but is given a `{given.type.name}`", "pass a tuple"
    if not isinstance(given, TupleType):
        return None
    count = len(given.items)
    parts = _items(wanted) if isinstance(wanted, TupleType) else [*_items(wanted)] * count
    if len(parts) != count:
        return f"has {len(parts)} items, but is given {count}", "pass one for each"
    written = argument.items if isinstance(argument, nodes.TupleExpr) else []
    for n, (part, item) in enumerate(zip(parts, given.items, strict=True)):
        place = written[n] if len(written) == count else argument
        if problem := _union_problem(part, item, place, bound):
            return f"has an item {n} that {problem[0]}", problem[1]
    return None


def _problem(
    wanted: ProperType, given: Type, argument: nodes.Expression, bound: _Bound
) -> _Problem:
    typ = get_proper_type(given)
    if _items(wanted):
        return _tuple_problem(wanted, typ, argument, bound)
    if isinstance(wanted, NoneType) and isinstance(typ, Instance | TupleType):
        return "must be None", "pass None"
    if not isinstance(wanted, Instance) or kind_of(wanted) not in ("Buffer", "Uniform"):
        return None
    typ = getattr(typ, "partial_fallback", None) or getattr(typ, "fallback", typ)
    if not isinstance(typ, Instance) or typ.type.fallback_to_any or typ.type.is_protocol:
        return None
    is_builtin = typ.type.fullname.startswith("builtins.") and typ.type.name != "object"
    if kind_of(wanted) == "Buffer":
        if is_builtin or typ.type.has_base("numpy.generic"):
            return f"is a Buffer, but is given a `{typ.type.name}`", "pass a NumPy or GPU array"
        return _mismatch(wanted.args[0], _name_of(_element_of(typ)), bound)
    if is_builtin and typ.type.name not in _NUMBERS:
        return f"is a Uniform, which takes one number, not a `{typ.type.name}`", "pass a number"
    is_array = typ.type.has_readable_member("__dlpack__") or typ.type.fullname == fullname(Like)
    if is_array and not typ.type.has_base("numpy.generic") and "tuple[()]" not in str(typ):
        return (
            "is a Uniform, which takes one number, not an array",
            "check the order of the arguments",
        )
    if not is_builtin:
        return _mismatch(wanted.args[0], _name_of(typ), bound)
    target, number = dtype_of(wanted.args[0]), literal(argument)
    try:
        if target is not None and number is not None:
            constant_of(number, target)
    except CompileError:
        assert target is not None
        cause = f"is a Uniform[{name_of(target)}], which cannot hold {number!r}"
        return cause, "pass a value that fits, or annotate a wider type"
    if target is not None and not is_float(target) and typ.type.name == "float":
        return f"is a Uniform[{name_of(target)}], which cannot hold a float", "pass an int"
    return None


def _element_of(array: Instance) -> Type | None:
    """CuPy's arrays and tensors do not show theirs."""
    if array.type.fullname == fullname(Like):
        return array.args[0]
    if not array.type.has_base("numpy.ndarray") or len(array.args) < 2:
        return None
    dtype = get_proper_type(array.args[1])
    return dtype.args[0] if isinstance(dtype, Instance) and dtype.args else None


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
    found = [dtype_of(member) for member in members_of(element)]
    return [dtype for dtype in found if dtype is not None] if all(found) else list(DTYPES)


def _mismatch(element: Type, given: str, bound: _Bound) -> _Problem:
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
