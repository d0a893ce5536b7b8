"""Calls and operators: of the library, of Python's builtins, of helpers and of local functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from mypy import nodes
from mypy.nodes import Context
from mypy.types import CallableType, Instance, TupleType, Type, TypeVarType, get_proper_type

from .._analysis.skeleton import Operand, RequireFlow
from .._core.scalars import BOOL
from .._core.scopes import BLOCK, LANE, WARP
from .._frontend import suggestions
from .._frontend.calls import TRANSPARENT
from .._ir.operations import OPS
from .._lang import functions, ranges
from .._lang.values import Uniform
from . import _plain as plain
from ._declared import (
    KINDS,
    VALUES,
    element_of,
    fields_of,
    fullname,
    iterator_item,
    kind_of,
    sequence_item,
    value_of,
    weakest,
)
from ._operations import Operations
from ._paths import Paths
from ._sequences import Sequences
from ._state import State
from ._values import (
    NONE,
    UNKNOWN,
    Closure,
    Computed,
    Items,
    ListOf,
    Memory,
    Method,
    Plain,
    Team,
    Value,
    key_of,
    known,
    leaves,
)

_CONSTRUCTORS = {name: kind for name, kind in KINDS.items() if kind in VALUES}
_CONSTRUCTORS |= {fullname(Uniform.from_const): "Uniform", fullname(ranges.range): "Range"}
_FUNCTIONS = {f"{functions.__name__}.{name}": name for name in suggestions.FUNCTIONS}


def require_as_declared(
    state: State, declared: Type | None, value: Value, what: str, place: Context
) -> Value:
    """Hold a value to an annotation. A plain number becomes a typed one."""
    if isinstance(get_proper_type(declared), TypeVarType):
        return value
    typ = weakest(declared)
    kind = kind_of(typ)
    if kind in ("Uniform", "PerLane"):
        if isinstance(value, Computed) and value.owner is not None:
            if not _admits_single_lane(declared):
                cause = f"a SingleLane exists in one lane alone, so it cannot be {what}"
                fix = "call `.broadcast()` on it to hand it to every lane"
                state.report("warp-single-lane", place, f"{cause}, which is a {kind}", fix)
        elif kind == "Uniform":
            state.require_uniform(value, f"{what} is annotated Uniform, so it", place)
        if isinstance(value, Plain) and value.sample is not None and kind_of(declared):
            return Computed(key_of(value), element_of(typ))
    elif isinstance(value, Items | ListOf) and (row := state.contents(value, place)):
        parts = typ.items if isinstance(typ, TupleType) else [sequence_item(typ)] * len(row.items)
        if len(parts) == len(row.items):
            pairs, what = zip(parts, row.items, strict=True), f"an item of {what}"
            items = tuple(require_as_declared(state, *pair, what, place) for pair in pairs)
            if isinstance(value, Items) or any(isinstance(item, Plain) for item in row.items):
                row = replace(row, items=items)
                return row if isinstance(value, Items) else state.new_list(row)
    return value


def _admits_single_lane(declared: Type | None) -> bool:
    members = getattr(get_proper_type(declared), "items", ())
    return any(kind_of(member) == "SingleLane" for member in members)


class Calls:
    def __init__(
        self,
        state: State,
        paths: Paths,
        sequences: Sequences,
        inline: Callable[[nodes.FuncItem, Context], Value],
    ) -> None:
        self._state, self._paths, self._sequences, self._inline = state, paths, sequences, inline
        self.operations = Operations(state, self._apply)

    def _apply(self, function: Value, args: list[Value], place: Context) -> Value:
        return self.call(function, args, {}, place)

    def operate(self, symbol: str, operands: list[Value], place: Context) -> Value:
        if symbol not in plain.OPERATORS:
            return self.opaque(operands, place)
        if any(isinstance(operand, Items | ListOf) for operand in operands):
            return self._sequences.operate(symbol, operands[0], operands[-1], place)
        if any(isinstance(operand, Computed) for operand in operands):
            return self.operations.pure(plain.OPERATORS[symbol][1], operands, place)
        numbers = [operand for operand in operands if isinstance(operand, Plain)]
        return plain.operate(symbol, numbers) if len(numbers) == len(operands) else UNKNOWN

    def opaque(self, operands: Sequence[Value], place: Context) -> Value:
        """A result of which nothing is known but that it follows from the operands."""
        keys = [value.key for value in self._state.computed_in(operands)]
        return Computed(self._state.derived(keys, place)) if keys else UNKNOWN

    def as_bool(self, test: Computed, place: Context) -> Computed:
        return Computed(self._state.derived([test.key], place), BOOL)

    def lazily(
        self, conjunction: bool, operands: Sequence[Callable[[], Value]], place: Context
    ) -> Value:
        """`and` or `or`: only the lanes that are still undecided evaluate the next operand."""
        value = operands[0]() if operands else known(conjunction)
        for following in operands[1:]:
            test = self.operations.truth(value, place)
            arms: list[Callable[[], Value]] = [
                following,
                partial(_itself, value if test is not UNKNOWN else test),
            ]
            then, otherwise = arms if conjunction else arms[::-1]
            value = self._paths.branch(test, place, then, otherwise, "the result of `and` or `or`")
        return value

    def member(self, node: nodes.MemberExpr, owner: Value) -> Plain | None:
        """A method that is written in a class."""
        info = owner.node if isinstance(owner, Plain) else None
        on_class = isinstance(info, nodes.TypeInfo)
        if not on_class:
            typ = weakest(self._state.type_of(node.expr))
            info = getattr(
                typ.partial_fallback if isinstance(typ, TupleType) else typ, "type", None
            )
        symbol = info.get(node.name) if isinstance(info, nodes.TypeInfo) else None
        found = symbol.node if symbol else None
        if not isinstance(found, nodes.FuncDef | nodes.Decorator):
            return None
        function = found.func if isinstance(found, nodes.Decorator) else found
        if function.is_property:
            return None
        bound = function.is_class or not (on_class or function.is_static)
        return Plain(fullname=found.fullname, node=found, bound=bound, receiver=owner)

    def has_effect(self, function: Value) -> bool:
        """Whether a call may be made for its effect alone."""
        if isinstance(function, Method):
            atomic = function.name in OPS and OPS[function.name].atomic
            return atomic or isinstance(function.owner, ListOf)
        name = function.fullname if isinstance(function, Plain) else ""
        library = name.startswith(("warptypes._", "builtins."))
        return not library

    def call(
        self,
        function: Value,
        args: list[Value],
        kwargs: dict[str, Value],
        place: Context,
        counted: bool = True,
    ) -> Value:
        """Unless the arguments are `counted`, one of them stands for any number."""
        if isinstance(function, Method):
            return self._method(function, args, kwargs, place)
        if isinstance(function, Closure):
            return self._closure(function, args, kwargs, place, counted)
        everything = [*args, *kwargs.values()]
        if isinstance(function, Computed):
            self._state.report(
                "warp-type", place, "this is a value, not a method", "drop the brackets"
            )
            return function
        if not isinstance(function, Plain):
            return self._helper(Plain(), args, kwargs, place)
        name = function.fullname
        if name in _CONSTRUCTORS and everything:
            return self.operations.construct(_CONSTRUCTORS[name], everything, place)
        if name in _FUNCTIONS:
            return self._function(_FUNCTIONS[name], everything, place)
        if name in plain.NAMERS:
            numbers = plain.all_known(args)
            return (
                Plain()
                if numbers is None or kwargs
                else plain.evaluated(plain.NAMERS[name], numbers)
            )
        if name.endswith(".lanes.Role.contains") and self._state.computed_in(everything):
            return self.as_bool(self._state.computed_in(everything)[0], place)
        if isinstance(function.node, nodes.TypeInfo) and (fields := fields_of(function.node)):
            given = dict(zip(fields, args, strict=False)) | kwargs
            spare = args[-1] if args and not counted else UNKNOWN
            return Items(tuple(given.get(field, spare) for field in fields), fields=fields)
        if name == "builtins.sum":
            args = everything  # with its `start=`
        if name.startswith("builtins.") and (found := self._builtin(name[9:], args, place)):
            return found
        if name == "functools.reduce" and len(args) > 1:
            items = [*args[2:], *self._twice(args[1], place)]
            return reduce(lambda a, b: self._apply(args[0], [a, b], place), items or [UNKNOWN])
        of_a_tuple = isinstance(function.receiver, Items)  # a launch runs a NamedTuple's methods
        if isinstance(function.node, nodes.Decorator) or of_a_tuple or not (name or function.known):
            return self._helper(function, args, kwargs, place)
        return self._plain_python(function, everything, place)

    def _method(
        self, method: Method, args: list[Value], kwargs: dict[str, Value], place: Context
    ) -> Value:
        owner = method.owner
        if isinstance(owner, ListOf):
            return self._sequences.method(owner, method.name, args, place)
        if isinstance(owner, Items):  # `_replace`
            pairs = zip(owner.fields, owner.items, strict=False)
            return replace(owner, items=tuple(kwargs.get(*pair) for pair in pairs))
        return self.operations.method(method, args, kwargs, place)

    def _function(self, name: str, args: list[Value], place: Context) -> Value:
        if any(isinstance(arg, Computed) for arg in args):
            return self.operations.pure(name, args, place)
        if UNKNOWN in args:
            return UNKNOWN
        return Plain(symbol=(name, *(getattr(arg, "symbol", arg) for arg in args)))

    def _twice(self, source: Value, place: Context) -> list[Value]:
        """The items to fold. One that stands for many meets itself."""
        row = self._sequences.rounds(source, place)
        return list(row.items * (1 if row.exact else 2))

    def _builtin(self, name: str, args: list[Value], place: Context) -> Value | None:
        state, sequences = self._state, self._sequences
        if name == "print":
            return NONE
        if name in ("isinstance", "hasattr", "callable", "type") or name.startswith("str."):
            return Plain()
        if name == "range":
            return sequences.counted(args, place)
        if name == "zip":
            return sequences.zipped(args, place)
        if not args:
            if name == "list":
                return state.new_list(Items(()))
            return Items(()) if name == "tuple" else None
        first = args[0]
        if name == "bool":
            test = self.operations.truth(first, place)
            return self.as_bool(test, place) if isinstance(test, Computed) else Plain()
        if name == "getattr" and isinstance(first, Team | Memory | Computed) and len(args) > 1:
            wanted = getattr(args[1], "value", None)
            if isinstance(wanted, str):
                return self.operations.attribute(first, wanted, place)
        if name == "abs":
            return self._function("abs", args[:1], place)
        if name in ("divmod", "pow") and len(args) == 2:
            results = [
                self.operate(s, args, place) for s in (("**",) if name == "pow" else ("//", "%"))
            ]
            return results[0] if name == "pow" else Items(tuple(results))
        if name in ("min", "max"):
            items = self._twice(first, place) if len(args) == 1 else args
            if (numbers := plain.all_known(items)) and all(type(n) is int for n in numbers):
                return known((min if name == "min" else max)(numbers))
            pair = partial(self._function, f"{name}imum", place=place)
            return reduce(lambda a, b: pair([a, b]), items or [UNKNOWN])
        if name == "sum":
            items = [*(args[1:] or [known(0)]), *self._twice(first, place)]
            return reduce(lambda a, b: self.operate("+", [a, b], place), items)
        if name in ("any", "all"):
            tests = [partial(self.operations.truth, v, place) for v in self._twice(first, place)]
            found = self.lazily(name == "all", tests, place)
            return self.as_bool(found, place) if isinstance(found, Computed) else Plain()
        if name == "map" and len(args) > 1:
            row = sequences.zipped(args[1:], place)
            calls = [list(item.items) for item in row.items if isinstance(item, Items)]
            return replace(row, items=tuple(self._apply(first, each, place) for each in calls))
        if name not in ("len", "tuple", "list", "reversed", "enumerate"):
            return None
        if name == "len" and isinstance(first, Memory):
            self.operations.checked(".__len__", [first], place, rank=2)  # `shape[0]` suits any rank
            return UNKNOWN
        row = Items((whole := sequences.rounds(first, place)).items, whole.exact)
        if name == "len":
            return known(len(row.items)) if row.exact else Plain()
        if name == "enumerate":
            length = known(len(row.items)) if row.exact and len(args) == 1 else Plain()
            return sequences.zipped([sequences.counted([length], place), row], place)
        if name == "reversed":
            return replace(row, items=row.items[::-1])
        return row if name == "tuple" else state.new_list(row)

    def _plain_python(self, function: Plain, args: list[Value], place: Context) -> Value:
        """A function that a launch runs while compiling."""
        state, name = self._state, function.fullname
        scalar = isinstance(function.value, type) and issubclass(function.value, np.generic)
        if not state.at_run_time(*args):
            numbers = plain.all_known(args)
            if scalar and numbers:
                return plain.evaluated(function.value, numbers)
            receiver = getattr(function.receiver, "symbol", None)
            symbols = (getattr(arg, "symbol", arg) for arg in args)
            return Plain(symbol=(name or function.symbol, receiver, *symbols))
        module, short = name.partition(".")[0], name.rpartition(".")[2]
        if scalar or name in ("builtins.int", "builtins.float"):
            cause = "this makes a constant, and the value exists only at run time"
            state.report("warp-unsupported", place, cause, "convert it by `.astype(...)`")
        elif module in ("math", "numpy") and short != "prod":
            ours = suggestions.fix_for_function(short)
            cause = f"`{module}.{short}` cannot take a value that exists only at run time"
            state.report("warp-unsupported", place, cause, ours)
        elif module not in (*TRANSPARENT, "math") and not short.startswith("_make"):
            cause = f"`{short}` is plain Python, but is given a value that exists only at run time"
            if isinstance(function.node, nodes.TypeInfo):
                state.report("warp-unsupported", place, cause, "hold the values in a NamedTuple")
            elif isinstance(function.node, nodes.FuncDef):
                state.report("warp-unsupported", place, cause, f"put `@wt.device` on `{short}`")
        keys = [value.key for value in state.computed_in(args)]
        typ = state.type_of(place) if isinstance(place, nodes.Expression) else None

        def typed(typ: Type | None) -> Value:
            found = value_of(state, typ, "the buffer", place, lambda _: state.derived(keys, place))
            return self.opaque(args, place) if found is UNKNOWN else found

        if (item := iterator_item(typ)) is not None:
            return Items((typed(item),), exact=False)
        found = typed(typ)
        if name == "functools.partial":
            return Plain(receiver=Items(tuple(args)))
        return found

    def _hand_over(self, name: str, args: Sequence[Value], place: Context) -> None:
        for team in args:
            if isinstance(team, Team) and team.kind != "Grid":
                if not team.open:
                    self.operations.checked(".size", [team], place)
                    continue
                what = f"{name}, which is given the {team.kind.lower()},"
                self._state.body.append(RequireFlow(team.needs, what, place))

    def _closure(
        self,
        closure: Closure,
        args: list[Value],
        kwargs: dict[str, Value],
        place: Context,
        counted: bool,
    ) -> Value:
        state, function = self._state, closure.function
        name = "`lambda`" if isinstance(function, nodes.LambdaExpr) else f"`{function.name}`"
        self._hand_over(name, [*args, *kwargs.values()], place)
        declared = function.type.arg_types if isinstance(function.type, CallableType) else []
        for n, argument in enumerate(function.arguments):
            variable = argument.variable
            value = kwargs.get(variable.name) or closure.defaults.get(variable, UNKNOWN)
            if argument.kind == nodes.ARG_STAR:
                value = Items(tuple(args[n:])) if counted else state.summary(args, place)
            elif argument.kind.is_positional():
                if args and (n < len(args) or not counted):
                    value = args[min(n, len(args) - 1)]
                if n < len(declared):
                    what = f"`{variable.name}` of {name}"
                    value = require_as_declared(state, declared[n], value, what, place)
            state.bind(variable, value, place)
        return self._inline(function, place)

    def _signature(self, function: Plain, place: Context) -> CallableType | None:
        if isinstance(function.node, nodes.Decorator):
            declared = get_proper_type(function.node.func.type)
            if isinstance(declared, CallableType):
                return declared
        callee = self._state.type_of(place.callee) if isinstance(place, nodes.CallExpr) else None
        found = get_proper_type(callee)
        return found if isinstance(found, CallableType) and not function.node else None

    def _helper(
        self, function: Plain, args: list[Value], kwargs: dict[str, Value], place: Context
    ) -> Value:
        """A function that is known by its signature."""
        state, everything = self._state, [*args, *kwargs.values()]
        called = getattr(getattr(place, "callee", None), "name", "")
        name = f"`{function.node.name if function.node else called or 'this function'}`"
        self._hand_over(name, everything, place)
        state.calls += 1
        signature = self._signature(function, place)
        if signature is None:
            return self.opaque([*everything, function.receiver or NONE], place)
        positions = range(function.bound, function.bound + len(args))
        formals = [signature.argument_by_position(n) or signature.var_arg() for n in positions]
        formals += map(signature.argument_by_name, kwargs)
        for formal, value in zip(formals, everything, strict=True):
            if formal:
                what = f"`{formal.name}` of {name}" if formal.name else f"an argument of {name}"
                require_as_declared(state, formal.typ, value, what, place)
                self._may_fill(value, formal.typ, place)
        return self._result(signature, [*everything, function.receiver or NONE], place)

    def _may_fill(self, value: Value, declared: Type, place: Context) -> None:
        """A helper may change a list that it is given."""
        state, typ = self._state, get_proper_type(declared)
        if isinstance(value, ListOf) and isinstance(typ, Instance) and typ.type.name == "list":
            if kind_of(typ.args[0]) == "PerLane":
                for cell in value.cells:
                    item = state.varying(place, element_of(typ.args[0]))
                    row = state.contents(ListOf((cell,)), place)
                    length = len(row.items) if row and row.exact else 0
                    state.bind(cell, Items((item,) * max(length, 1), exact=length > 0), place)

    def _result(self, signature: CallableType, args: list[Value], place: Context) -> Value:
        state, declared = self._state, signature.ret_type
        given = list(leaves(Items(tuple(args)), state.bindings))
        keys = [value.key for value in given if isinstance(value, Computed)]
        # No annotation says "the same in the block", which a helper with the block may achieve.
        has_block = any(isinstance(v, Team) and v.kind in ("Warp", "Block") for v in given)

        def key(kind: str) -> Operand:
            if kind == "PerLane":
                return state.derived((), place, cap=LANE)
            return state.derived(() if has_block else keys, place, floor=WARP, cap=BLOCK)

        if isinstance(get_proper_type(declared), TypeVarType):  # as its arguments are
            typ = state.type_of(place) if isinstance(place, nodes.Expression) else None
            return value_of(state, typ, "", place, lambda kind: state.derived(keys, place))
        result = value_of(state, declared, "the buffer", place, key)
        if isinstance(result, Plain) and isinstance(result.sample, int | float) and keys:
            return self.opaque(args, place)  # `not p` and `1 if p else 0` have plain types
        if isinstance(result, Memory):
            result.name = "shared"
        return self.opaque(args, place) if result is UNKNOWN else result


def _itself(value: Value) -> Value:
    return value
