"""Values of which only the annotation is known."""

from __future__ import annotations

import ast
import enum
import types
import typing
from collections import abc
from typing import Any, Literal, TypeVar, cast

import numpy as np

from .._core import scalars
from .._core.errors import Code, CompileError
from .._core.lanes import LaneId, Role, WarpId
from .._core.scalars import F32, I32, U32, DType, canonical
from .._frontend.annotations import SCOPES, Annotation, TypeVars, annotation_of, dtype_mismatch
from .._frontend.environment import Environment
from .._frontend.objects import at_run_time
from .._frontend.source import Source, written_annotations
from .._ir.nodes import Array, Program, Space, Var
from .._lang.buffer import Buffer, PerLaneBuffer
from .._lang.group import Group
from .._lang.intrinsics import Intrinsic
from .._lang.values import PerLane, SingleLane, Uniform
from .._lang.warp import Tile, Warp
from . import usage
from .samples import Sample, Unknown, unchecked

_DTYPES = tuple(dict.fromkeys((F32, I32, U32, *reversed(scalars.DTYPES))))
_SEQUENCES = (tuple, list, abc.Sequence, abc.Iterable, abc.Collection)
_QUALIFIERS = typing.Annotated, typing.Final, typing.ClassVar, typing.Required, typing.NotRequired
_LENGTHS, _TILES, _FLOATS = (4, 2, 1, 3, 8), (8, 4, 2, 16, 32), (1.0, 0.5, 0.0, -1.0, 2.0)
_MOST_DEPTH, _EXTENT = 8, 128


class StandIns:
    """Makes the arguments of one sample, and adds to `program` the parameters that they need."""

    def __init__(
        self, source: Source, program: Program, sample: Sample, environment: Environment
    ) -> None:
        self._source, self._program, self._environment = source, program, environment
        self._sample, self._depth = sample, 0
        self.type_vars: TypeVars = {}
        self.warp = Warp(program.width)
        self.group: Group | None = None
        self.new_list: abc.Callable[[Any], Any] = list  # a helper may change the one it is given
        self.for_a_helper = False  # its arguments are being made

    def hint(self, written: Any) -> Any:
        """The `typing` object behind a postponed annotation, an alias or a qualifier."""
        written = getattr(written, "__forward_arg__", written)
        if isinstance(written, str):
            return self.hint(self._environment.annotation(self._source, written, {}))
        origin, args = typing.get_origin(written) or written, typing.get_args(written)
        if type(origin).__name__ == "TypeAliasType":
            return self.hint(origin.__value__[args] if args else origin.__value__)
        if origin in _QUALIFIERS:
            return self.hint(args[0]) if args else Any
        return self.hint(origin.__supertype__) if isinstance(origin, typing.NewType) else written

    def for_launch(self, parameter: ast.arg, written: Any) -> Any:
        """An argument of a kernel. With no annotation, a launch may pass an array or a constant."""
        hint, name = self.hint(written), parameter.arg
        if hint is Any and (written is Any or str(written).endswith("Any")):
            is_array = usage.may_be_an_array(self._source.tree, name)
            hints = (Buffer, int, float, str) if is_array else (int, Buffer, float, str)
            hint = self._sample.choose(f"{name}: type", Unknown.TYPE, hints)
        origin = typing.get_origin(hint) or hint
        if origin in (np.ndarray, PerLane, SingleLane, *SCOPES):
            cause, fix = f"a launch cannot pass `{name}`", "use `Buffer[T]` for an array"
            raise CompileError(Code.UNSUPPORTED, cause, fix, self._source.span(parameter))
        return self.make(hint, name)

    def make(self, written: Any, name: str, few: Unknown = Unknown.CASE) -> Any:
        """`few` is how to treat a type with few values, such as bool."""
        self._sample.guesses += 1
        self._depth += 1
        try:
            return self._make(self.hint(written) if self._depth < _MOST_DEPTH else Any, name, few)
        finally:
            self._depth -= 1

    def _make(self, hint: Any, name: str, few: Unknown) -> Any:
        origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
        choose, literals = self._sample.choose, self._sample.literals
        if origin is None or origin is types.NoneType:
            return None
        if origin is typing.Union or origin is types.UnionType:
            members = sorted(args, key=lambda member: member is types.NoneType)
            return self.make(choose(f"{name}: member", Unknown.CONSTANT, members), name, few)
        if origin in (Buffer, Uniform, PerLane, SingleLane):
            return self._typed(self._annotation(hint), name)
        if origin is PerLaneBuffer:
            element = self._annotation(types.GenericAlias(Buffer, args or Any))
            array = self._buffer(name, self._dtype(element, name), self._rank(name) + 1)
            return array.row(self.warp.grid.thread)
        if origin in SCOPES:
            return self._scope(origin, name)
        if origin is Literal or origin is bool:
            return choose(name, few, args or (True, False))
        if origin is int or origin is float:
            numbers: abc.Sequence[float] = literals.ints if origin is int else _FLOATS
            return choose(name, Unknown.CONSTANT, numbers)
        if origin is str:
            literals.add(None if literals.strings else "")
            return choose(name, Unknown.CONSTANT, literals.strings)
        if origin is tuple and args and ... not in args:
            return tuple(self.make(item, f"{name}[{n}]", few) for n, item in enumerate(args))
        if origin in _SEQUENCES and args:
            length = choose(f"len({name})", Unknown.CONSTANT, _LENGTHS)
            items = [self.make(args[0], f"{name}[...]", few) for _ in range(length)]
            return self.new_list(tuple(items)) if origin is list else tuple(items)
        if typing.is_typeddict(origin):
            return {k: self.make(v, f"{name}[{k!r}]", few) for k, v in _fields(origin).items()}
        if origin in (dict, abc.Mapping) and (keys := usage.keys_read(self._source.tree, name)):
            return {
                key: self.make(args[1] if args else int, f"{name}[{key!r}]", few) for key in keys
            }
        if origin in (LaneId, WarpId):
            return origin(0)
        if origin is Role:
            return Role.low_half(self._program.width)
        if origin is abc.Callable and args and self.hint(args[1]) is not Any:
            return self._function(args[1], name)
        if origin is Intrinsic and args:
            result = self._dtype(Annotation(Uniform, self._element(args[0], name)), name)
            return lambda *operands: _any_intrinsic(operands, result)
        if origin in (type, np.dtype) and args:
            dtype = self._dtype(Annotation(Uniform, self._element(args[0], name)), name)
            return dtype if origin is np.dtype else dtype.type
        if isinstance(origin, TypeVar) or canonical(origin) is not None:
            dtype = self._dtype(Annotation(Uniform, self._element(origin, name)), name)
            return dtype.type(1)
        if isinstance(origin, enum.EnumType):
            return choose(name, few, list[enum.Enum](origin))
        if isinstance(origin, type) and (_fields(origin) or hasattr(origin, "stands_for")):
            return self._instance(origin, args, _fields(origin), name, few)
        raise unchecked(f"the value of `{name}` is not known", "give it a more exact annotation")

    def _annotation(self, hint: Any) -> Annotation:
        return annotation_of(hint, self._source, self._program.span, self._environment)

    def _element(self, hint: Any, name: str) -> Any:
        kind = typing.get_origin(hint) or hint
        if isinstance(kind, type) and issubclass(kind, np.generic) and canonical(kind) is None:
            return cast(Any, TypeVar)(f"{name}.dtype", bound=kind)  # such as np.floating
        if isinstance(hint, TypeVar):
            bounds = hint.__constraints__ or typing.get_args(hint.__bound__) or [hint.__bound__]
            if any(canonical(bound) is None for bound in bounds):
                raise unchecked(f"the type of `{name}` is not known")
        try:
            return self._annotation(types.GenericAlias(Uniform, hint)).element
        except CompileError:
            raise unchecked(f"the value of `{name}` is not known") from None

    def _dtype(self, annotation: Annotation, name: str) -> DType:
        element = annotation.element
        if isinstance(element, np.dtype):
            return element
        options = [dtype for dtype in _DTYPES if not dtype_mismatch(annotation, dtype, {})]
        if not options:
            raise unchecked(f"the dtype of `{name}` is not known")
        if not isinstance(element, TypeVar):
            unknown = Unknown.ANY_DTYPE if element is None else Unknown.DTYPE
            return self._sample.choose(f"{name}.dtype", unknown, options)
        self.type_vars[element] = self._sample.choose(element.__name__, Unknown.DTYPE, options)
        return self.type_vars[element]

    def _typed(self, annotation: Annotation, name: str) -> Any:
        dtype = self._dtype(annotation, name)
        if annotation.kind is Buffer:
            spaces = [Space.GLOBAL, Space.SHARED] if self.for_a_helper else [Space.GLOBAL]
            space = self._sample.choose(f"{name}: space", Unknown.RANK, spaces)
            return self._buffer(name, dtype, self._rank(name), space)
        if annotation.kind is Uniform:
            self._program.params.append(variable := Var(dtype, name))
            return Uniform._of(variable)
        varying = self._buffer(name, dtype, 1)[self.warp.grid.thread]
        return varying if annotation.kind is PerLane else SingleLane(varying, annotation.lane or 0)

    def _rank(self, name: str) -> int:
        ranks = dict.fromkeys((usage.ranks(self._source.tree).get(name, 1), 1, 2, 3, 4, 0))
        return self._sample.choose(f"{name}.ndim", Unknown.RANK, list(ranks))

    def takes_a_function(self, name: str, written: Any) -> bool:
        hint = self.hint(written)
        is_typed = (typing.get_origin(hint) or hint) is abc.Callable
        return is_typed or usage.is_called(self._source.tree, name)

    def _function(self, result: Any, name: str) -> Any:
        is_checked_at_calls = self.for_a_helper
        return lambda *args, **kwargs: self.result(
            result, name, [*args, *kwargs.values()], is_checked_at_calls
        )

    def result(self, hint: Any, name: str, args: list[Any], is_checked_at_calls: bool) -> Any:
        """Of a call of a function whose text is not known."""
        value = self.make(hint, f"{name}()", Unknown.CONSTANT)
        is_constant = value is not None and not at_run_time([value, *args])
        if not (is_checked_at_calls or is_constant):
            self._sample.notes.append(unchecked(f"the text of `{name}` is not known"))
        return value

    def _buffer(
        self, name: str, dtype: DType, rank: int, space: Space = Space.GLOBAL
    ) -> Buffer[Any]:
        if space is not Space.GLOBAL:
            return Buffer._of(Array(name, dtype, rank, space, (_EXTENT,) * rank))
        self._program.params.append(array := Array(name, dtype, rank))
        return Buffer._of(array)

    def _scope(self, kind: type, name: str) -> Any:
        if kind is Tile:
            return self.warp.tile(self._sample.choose(f"{name}.width", Unknown.CONSTANT, _TILES))
        if kind is Warp or kind is Group:
            return self.warp if kind is Warp else self.group
        return getattr(self.warp, kind.__name__.lower())

    def _instance(
        self, kind: type, args: tuple[Any, ...], fields: dict[str, Any], name: str, few: Unknown
    ) -> Any:
        given = dict(zip(getattr(kind, "__parameters__", ()), args, strict=False))

        def field(key: str) -> Any:
            hint = self.hint(fields[key])
            free = getattr(hint, "__parameters__", ()) if typing.get_args(hint) else ()
            hint = hint[tuple(given.get(p, p) for p in free)] if free else hint
            return self.make(hint, f"{name}.{key}", few)

        if issubclass(kind, tuple):
            return tuple.__new__(kind, map(field, fields))
        # A field that cannot be sampled matters only if it is read.
        members = {key: property(lambda _, key=key: field(key)) for key in fields}  # type: ignore[misc]
        return object.__new__(
            type(kind.__name__, (kind,), members | {"__module__": kind.__module__})
        )


def _any_intrinsic(operands: tuple[Any, ...], result: DType) -> Any:
    dtypes = tuple(x.dtype if hasattr(x, "dtype") else scalars.default_dtype(x) for x in operands)
    return Intrinsic("", dtypes, result, print)(*operands)


def _fields(kind: type) -> dict[str, Any]:
    """The annotated attributes of a class of the user's."""
    is_library = kind.__module__.partition(".")[0] in ("builtins", "typing", "numpy", "warptypes")
    if is_library and not issubclass(kind, tuple):
        return {}
    bases = reversed(kind.__mro__)
    hints = {k: v for base in bases for k, v in written_annotations(base).items()}
    return {key: hints.get(key, Any) for key in getattr(kind, "_fields", hints)}
