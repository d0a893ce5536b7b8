"""What can be reached from a Python object: kernel values, lists, and state that may change.

Only the kinds of object that are named here are understood. Any other is opaque, and the callers
assume the worst of it.
"""

from __future__ import annotations

import array
import builtins
import gc
import types
from collections import deque
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from itertools import chain
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from .._core.lanes import LaneId, Role, WarpId
from .._ir.nodes import Var
from .._lang.values import AnyValue
from .libraries import (
    finish_import,
    globals_named,
    is_pure,
    is_pure_module,
    is_users,
    module_of,
    package_of,
)
from .source import written_annotations
from .tallies import tallies_of

MAX_WATCHED_BYTES = 1 << 20  # a larger array costs too much to compare at each launch

ATOMS = frozenset(
    {types.NoneType, types.EllipsisType, types.NotImplementedType, types.CodeType, object}
    | {bool, int, float, complex, str, bytes, range, LaneId, WarpId, Role}
)
_CONTAINERS = (list, tuple, set, frozenset, deque)
_DESCRIPTORS = (property, cached_property, classmethod, staticmethod)
_DEFINITIONS = (
    types.BuiltinFunctionType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.ClassMethodDescriptorType,
    types.MemberDescriptorType,
    types.GetSetDescriptorType,
    type(np.sum),
    np.ufunc,
)
CACHED_FUNCTION = type(lru_cache(abs))
_TYPING_NAMES = (
    "__annotate_func__ __annotations__ __annotations_cache__ __orig_bases__ __parameters__ "
    "__type_params__".split()
)
_IMMUTABLE_MODULES = ("datetime", "pathlib", "pathlib._local", "uuid")
_HEAP_TYPE = 1 << 9
MISSING = object()

# Gives an object's present state: the objects that it refers to, or an array's bytes.
Reader: TypeAlias = Callable[[], "list[Any] | bytes"]


class _Empty(NamedTuple):
    pass


class Holder:
    """One of the compiler's own objects, which tells what it keeps of the kernel's."""

    __slots__ = ()
    is_data: ClassVar[bool] = False  # it stands for what it holds, as a binding in a list does

    def held(self) -> Iterable[Any]:
        return ()


class TrackedList(list[Any], Holder):
    """The base of KernelList."""


class Reach:
    """All that can be reached from `roots`.

    With a `home`, the kernel's package, it reads the user's code for the globals that it names.
    It then leaves out that code's tallies, unless they are among the ids in `made`.
    With `holders`, it looks into the kernel's closures and iterators, which Python code cannot.
    """

    def __init__(
        self,
        roots: Iterable[Any],
        home: str | None = None,
        holders: bool = False,
        into_lists: bool = True,
        made: Container[Hashable] = (),
    ) -> None:
        self.run_time = False  # something that exists only in the kernel
        self.variables: list[Var] = []
        self.lists: list[Any] = []
        self.holders: list[Holder] = []
        self.mutable: dict[int, tuple[object, Reader]] = {}
        self.opaque: list[object] = []  # objects with state that cannot be read
        self.closed = True  # nothing but `mutable` can change what code does with all this
        self.size = 0
        self.cached = False  # a result may be an older object that `mutable` lacks
        self.tallies: set[Hashable] = set()
        self.globals: set[Hashable] = set()  # that the code names, but for its tallies
        self._made = made
        self._home, self._code = home or "", home is not None
        self._holders, self._into_lists = holders, into_lists
        seen: dict[int, object] = {}
        stack = list(roots)
        while stack:
            item = stack.pop()
            if type(item) not in ATOMS and id(item) not in seen:
                seen[id(item)] = item
                inside = list(self._visit(item))
                if not ATOMS.issuperset(map(type, inside)):
                    stack += inside

    def _visit(self, item: Any) -> Iterable[Any]:
        kind = type(item)
        if isinstance(item, AnyValue | Var):
            self.run_time = True
            payload = item if isinstance(item, Var) else item._payload
            self.variables += [payload] if isinstance(payload, Var) else []
            return ()
        if kind is tuple or kind is frozenset:
            return item  # type: ignore[no-any-return]
        if isinstance(item, TrackedList):
            self.lists.append(item)
            return item.held() if self._into_lists else ()
        if isinstance(item, Holder):
            self.holders.append(item)
            return item.held() if self._holders or item.is_data else ()
        if isinstance(item, np.generic | np.dtype):
            return ()
        if kind is types.FunctionType:
            return self._function(item)
        if isinstance(item, type):
            return self._class(item)
        if isinstance(item, types.ModuleType):
            self.closed = False  # code could read any of its names
            return ()
        if kind is super:
            return (item.__self__,)
        if kind in (types.MethodType, types.MethodWrapperType):
            return item.__self__, getattr(item, "__func__", None)
        if isinstance(item, _DEFINITIONS):
            owner = getattr(item, "__self__", None)
            if owner is not None and not isinstance(owner, types.ModuleType):
                return (owner,)
            self.closed &= is_pure(item)
            return ()
        if kind is CACHED_FUNCTION:
            self.cached = True
            return (item.__wrapped__,)
        return self._instance(item)

    def _watch(self, item: object, read: Reader) -> list[Any]:
        self.mutable[id(item)] = item, read
        state = read()
        self.size += len(state) // 64 if isinstance(state, bytes) else len(state)
        return [] if isinstance(state, bytes) else state

    def _unknown(self, item: object) -> tuple[()]:
        self.opaque.append(item)
        self.closed = False
        return ()

    def _function(self, function: types.FunctionType) -> Iterable[Any]:
        module, cells = module_of(function), function.__closure__ or ()
        if package_of(module) == "warptypes":
            return ()
        if not self._code:
            return *cells, function.__defaults__, function.__kwdefaults__
        if not is_users(module, self._home):
            self.closed &= is_pure(function)
            # A library's decorator may hold a function of the user's.
            is_wrapper = "<locals>" in function.__code__.co_qualname and self.closed
            if is_wrapper and module in ("dataclasses", "reprlib"):
                return (getattr(function, "__wrapped__", None),)
            return cells if is_wrapper else ()
        if function.__code__.co_filename == "<string>" and function.__name__.startswith("__"):
            # `dataclass` wrote it, and it refers only to the defaults of fields.
            return gc.get_referents(*cells)
        paths = globals_named(function.__code__)
        self.closed &= paths is not None
        for name, keys in tallies_of(function).items():
            if not any(key in self._made for key in keys):
                self.tallies |= keys
                paths = tuple(path for path in paths or () if path[0] != name)
                cells = tuple(cell for cell in cells if id(cell) not in keys)
        places = {(id(n), name): (n, name) for p in paths or () for n, name in _places(function, p)}
        named = list(places.values())
        self.globals.update(places)

        def read() -> list[Any]:
            state = [function.__code__, function.__defaults__, function.__kwdefaults__]
            state += [names.get(name, MISSING) for names, name in named]
            state += function.__dict__.values()
            return state

        state = self._watch(function, read)
        ends = [_end_of(function, path) for path in paths or ()]
        return *cells, *state[:3], *ends, *function.__dict__.values()

    def _class(self, kind: type) -> Iterable[Any]:
        if not self._code or not is_users(kind.__module__, self._home):
            self.closed &= is_pure(kind) or kind.__module__ == "_abc"
            return ()
        written_annotations(kind)  # Python 3.14 adds them to the members at their first use
        members = vars(kind)
        code = (types.FunctionType, CACHED_FUNCTION, *_DESCRIPTORS)
        used = [v for k, v in members.items() if isinstance(v, code) or not k[0] == k[-1] == "_"]
        if issubclass(kind, tuple):  # a NamedTuple is only its fields, unless it has more members
            generated = _generated_names(kind)
            used = [v for k, v in members.items() if k not in generated]
            used = [v for v in used if not isinstance(v, types.GetSetDescriptorType)]
        if used or not issubclass(kind, tuple):
            self._watch(kind, partial(list, members.values()))
        return [*kind.__bases__, *used]

    def _instance(self, item: Any) -> Iterable[Any]:
        kind: Any = type(item)
        module = kind.__module__
        if module.startswith("warptypes."):
            if not module.startswith("warptypes._lang"):
                return ()
            self.run_time |= not callable(item)  # a Buffer, a scope or a range
            return [v for v in _fields(item) if isinstance(v, AnyValue | Var | tuple)]
        if package_of(module) in ("typing", "typing_extensions", "abc", "dataclasses"):
            return ()
        if kind is types.CellType:
            return self._watch(item, partial(gc.get_referents, item))
        if isinstance(item, np.ndarray | bytearray | array.array):
            return self._array(item)
        if isinstance(item, _DESCRIPTORS):
            return [getattr(item, name, None) for name in ("fget", "func", "__func__")]
        if isinstance(item, Iterator) and not is_users(module, self._home):
            self._unknown(item)
            return () if self._code else gc.get_referents(item)
        if not all(is_pure_module(c.__module__) or is_users(c.__module__, self._home)
                   for c in kind.__mro__):  # fmt: skip
            self._unknown(item)
            return () if self._code else _fields(item)
        if isinstance(item, tuple) and not hasattr(item, "__dict__"):
            return kind, *tuple.__iter__(item)
        if kind is partial:
            return item.func, item.args, item.keywords
        if isinstance(item, (dict, *_CONTAINERS)) or kind is types.SimpleNamespace:
            return self._watch(item, state_reader(item))
        if hasattr(item, "__dict__") or _slots(kind):
            return self._watch(item, state_reader(item))
        if kind.__flags__ & _HEAP_TYPE and not is_pure_module(module):
            return (kind,)
        return [part for part in gc.get_referents(item) if part is not kind]  # such as a slice

    def _array(self, item: Any) -> Iterable[Any]:
        if not isinstance(item, np.ndarray):
            return self._watch(item, partial(bytes, item))
        if item.nbytes > MAX_WATCHED_BYTES or item.dtype.hasobject:
            self._unknown(item)
        else:
            self._watch(item, partial(_array_state, item))
        bases = [item.base] if isinstance(item.base, np.ndarray | bytearray | memoryview) else []
        return [*bases, *item.flat] if item.dtype.hasobject else bases


def _array_state(item: np.ndarray[Any, Any]) -> bytes:
    return item.tobytes() + repr((item.shape, item.dtype.str)).encode()


def slow_reader(item: object) -> Reader | None:
    """For an opaque object whose state can be compared while compiling, if not at each launch."""
    if type(item) is np.ndarray and not item.dtype.hasobject:
        return partial(_array_state, item)
    return list if type(item).__module__ in _IMMUTABLE_MODULES else None


def _generated_names(kind: type) -> set[str]:
    """The members that `namedtuple` and `NamedTuple` give a class."""
    if "_fields" not in vars(kind):
        return {"__module__", "__doc__", "__slots__", "__firstlineno__", "__static_attributes__"}
    return {*kind._fields, *vars(_Empty), *_TYPING_NAMES}  # type: ignore[attr-defined]


def _places(
    function: types.FunctionType, path: tuple[str, ...]
) -> Iterator[tuple[dict[str, Any], str]]:
    """The namespaces and names that a dotted name goes through, as far as modules lead."""
    names = function.__globals__
    for name in path:
        with suppress(Exception):  # the function may never get to this name
            finish_import(names, name)
        yield names, name
        value = names.get(name)
        if not isinstance(value, types.ModuleType) or is_pure(value):
            return
        names = vars(value)


def _end_of(function: types.FunctionType, path: tuple[str, ...]) -> Any:
    """The first object along a dotted name that is no module."""
    value = function.__globals__.get(path[0], getattr(builtins, path[0], None))
    for name in path[1:]:
        if not isinstance(value, types.ModuleType):
            break
        if package_of(value.__name__) in ("sys", "os"):
            break  # whose attributes stand for the whole process
        value = getattr(value, name, None) if is_pure(value) else vars(value).get(name, value)
    return value


@lru_cache(maxsize=1024)
def _slots(kind: type) -> tuple[Any, ...]:
    members = (v for c in kind.__mro__ if "__slots__" in vars(c) for v in vars(c).values())
    return tuple(v for v in members if isinstance(v, types.MemberDescriptorType))


def _fields(item: object) -> list[Any]:
    """Slots, and then names and values from `__dict__`, so that a new attribute comes last."""
    values = []
    for slot in _slots(type(item)):  # type: ignore[arg-type]
        value = MISSING
        with suppress(AttributeError):
            value = slot.__get__(item)
        values.append(value)
    return [*values, *chain.from_iterable(getattr(item, "__dict__", {}).items())]


def state_reader(item: Any) -> Reader:
    """For a container or an instance of a Python class. It runs none of the object's own code."""
    kind: Any = type(item)
    if kind in _CONTAINERS:
        return partial(list, item)
    if kind is dict:
        return lambda: list(chain.from_iterable(item.items()))
    base: Any = next((c for c in kind.__mro__ if c in (dict, *_CONTAINERS)), None)

    if base is None and kind.__dictoffset__ and not _slots(kind):
        return lambda: [type(item), *chain.from_iterable(item.__dict__.items())]

    def read() -> list[Any]:
        state = [type(item), *_fields(item)]
        if base is not dict:
            return state + list(base.__iter__(item) if base else ())
        keys = item if module_of(kind) == "collections" else dict.keys(item)  # in their order
        state.append(getattr(item, "default_factory", None))
        return state + [part for key in keys for part in (key, dict.__getitem__(item, key))]

    return read


def at_run_time(value: Any) -> bool:
    """Whether it is, or holds, something that exists only in the kernel."""
    if type(value) in ATOMS or isinstance(value, AnyValue):
        return type(value) not in ATOMS
    return Reach([value]).run_time
