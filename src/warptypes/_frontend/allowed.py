"""The Python functions that a kernel may call, and those that it may give a run-time value."""

from __future__ import annotations

import builtins
import operator
import types
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NewType

import numpy as np

from .._core.errors import Code, CompileError
from .._lang.context import compile_error
from .._lang.values import AnyValue
from . import suggestions
from .helpers import Closure, Decorated, Helper
from .libraries import is_pure_module, module_of, package_of
from .lists import KernelList
from .objects import at_run_time
from .output import Text
from .state import State

# The other builtin functions look at the running frame, or at identities that compiling changes.
_BUILTINS = frozenset(
    "abs all any ascii bin callable chr dir divmod format getattr hasattr hash hex isinstance "
    "issubclass iter len max min next oct open ord pow print repr round sorted sum vars".split()
)
# These hand values on, or use only their operators. None turns one into text, or compares two by
# identity, as `list.count` does.
_TAKE_VALUES = {
    "builtins": "abs all any bool callable divmod enumerate filter getattr hasattr isinstance iter "
    "dict len list map max min next pow reversed slice sorted sum tuple type zip",
    "operator": "abs add and_ attrgetter concat eq floordiv ge getitem gt index inv invert "
    "itemgetter le lshift lt matmul methodcaller mod mul ne neg not_ or_ pos pow rshift setitem "
    "sub truediv truth xor iadd iand ifloordiv ilshift imod imul ior ipow irshift isub itruediv "
    "ixor call length_hint",
    "functools": "partial reduce wraps update_wrapper",
    "itertools": "accumulate batched chain from_iterable combinations compress cycle dropwhile "
    "combinations_with_replacement filterfalse islice pairwise permutations product repeat "
    "starmap takewhile tee zip_longest count groupby",
    "math": "prod",
    "copy": "copy",
    "typing": "assert_type cast reveal_type",
    "typing_extensions": "assert_type cast reveal_type",
}
_METHODS_THAT_TAKE_VALUES = {
    list: "append extend insert pop clear copy reverse sort __getitem__ __setitem__ __len__",
    tuple: "__getitem__ __len__",
    dict: "get items keys values copy pop setdefault update __getitem__",
}
_READING_METHODS = frozenset(
    "copy count index get items keys values difference intersection isdisjoint issubset issuperset "
    "symmetric_difference union most_common elements total __contains__ __getitem__ __len__".split()
)
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)


def _name_of(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _home_of(function: Any) -> str:
    """The module of a function, or of the class of a builtin method."""
    owner = getattr(function, "__self__", None)
    if owner is None or isinstance(owner, types.ModuleType) or hasattr(function, "__func__"):
        return str(getattr(function, "__module__", None) or module_of(function))
    return module_of(owner if isinstance(owner, type) else type(owner))


def check_callable(function: Any, args: Sequence[Any]) -> None:
    name = _name_of(function)
    is_builtin = getattr(function, "__self__", None) is builtins
    if is_builtin and (name not in _BUILTINS or (name in ("dir", "vars") and not args)):
        raise compile_error(
            Code.UNSUPPORTED,
            f"`{name}` cannot be used in a kernel",
            "use a variable, or do it before the launch",
        )
    home = _home_of(function)
    if package_of(home) in ("random", "secrets") or home.startswith("numpy.random"):
        raise compile_error(
            Code.UNSUPPORTED,
            "this would draw one number when compiling, for all threads and launches",
            "pass random numbers in a Buffer, or hash the thread's id",
        )


def check_own(state: State, thing: Any) -> None:
    if not isinstance(thing, KernelList) and not state.effects.is_made(thing):
        raise compile_error(
            Code.UNSUPPORTED,
            f"a kernel can change only its own lists and Buffers, not this {type(thing).__name__}",
            "for results, pass a NumPy or GPU array as an argument; for scratch space, copy it by "
            "`list(...)`",
        )


def check_own_iterator(state: State, iterator: Any) -> None:
    if not state.effects.is_made(iterator):
        raise compile_error(
            Code.UNSUPPORTED,
            "this iterator comes from outside the kernel, and compiling would use it up",
            "make it a tuple before the launch, by `tuple(...)`",
        )


def check_leaves_outside_alone(state: State, function: Any) -> None:
    """A change to a builtin container is refused before it is made. Others are seen after."""
    owner = getattr(function, "__self__", None)
    is_container = isinstance(owner, list | dict | set | deque) and not hasattr(
        function, "__func__"
    )
    if is_container and _name_of(function) not in _READING_METHODS:
        check_own(state, owner)


def check_constants(what: str, values: Iterable[Any]) -> None:
    if any(map(at_run_time, values)):
        raise compile_error(
            Code.UNSUPPORTED,
            f"{what} must be known when compiling",
            "use a tuple, a list or a dict that the kernel makes, with constants for its keys",
        )


def check_operands(function: Callable[..., Any], operands: Sequence[Any]) -> None:
    if any(isinstance(side, Text) for side in operands):
        raise Text.misused()
    if function is operator.mod and isinstance(operands[0], str | bytes):
        if at_run_time(operands[1]):
            raise _no_text("%")
    elif function in _COMPARISONS and not any(isinstance(side, AnyValue) for side in operands):
        builtin = filter(_compares_as_a_builtin, operands)
        if any(isinstance(s, tuple | list | dict | slice) and at_run_time(s) for s in builtin):
            raise compile_error(
                Code.UNSUPPORTED,
                "tuples of kernel values cannot be compared",
                "compare their items, joined by `and`",
            )


def _compares_as_a_builtin(side: Any) -> bool:
    return isinstance(side, KernelList) or type(type(side).__eq__) is types.WrapperDescriptorType


def _no_text(name: str) -> CompileError:
    return compile_error(
        Code.UNSUPPORTED,
        f"`{name}` cannot take a value that exists only at run time",
        "use a tuple; for text, `print` it or an f-string",
    )


def _takes_values(function: Any) -> bool:
    """Whether it is a library's function that is known to treat kernel values rightly."""
    name, package = _name_of(function), package_of(_home_of(function))
    owner = getattr(function, "__self__", None)
    kind = getattr(function, "__objclass__", type(owner))
    if issubclass(kind, tuple | list | dict) and not isinstance(owner, type):
        base = next(base for base in _METHODS_THAT_TAKE_VALUES if issubclass(kind, base))
        is_inherited = base is list or not hasattr(function, "__func__")
        if is_inherited:
            return name in _METHODS_THAT_TAKE_VALUES[base].split()
        return base is tuple  # a NamedTuple's own method
    for named in function, owner:
        if isinstance(named, type) and issubclass(named, tuple):
            return True
    if package == "builtins" and not isinstance(owner, types.ModuleType | None):
        return False
    return package == "warptypes" or name in _TAKE_VALUES.get(package, "").split()


def check_takes_values(function: Any, args: Sequence[Any], direct: bool) -> None:
    """A function of the user's that the text calls `direct`ly on values must be a helper."""
    name = _name_of(function)
    if isinstance(function, Decorated) and not isinstance(function, Helper):
        raise compile_error(
            Code.UNSUPPORTED,
            f"`{name}` is a kernel, which only a launch can run",
            "make it a `@wt.device` helper",
        )
    if isinstance(function, Helper | Closure | NewType):
        return
    if type(function) is partial:
        return check_takes_values(function.func, [*function.args, *args], False)
    if _takes_values(function):
        if name not in ("isinstance", "cast", "assert_type", "partial"):
            if package_of(_home_of(function)) in _TAKE_VALUES:  # as in `map(str, values)`
                for arg in filter(callable, args):
                    check_takes_values(arg, (), False)
        return
    is_python = isinstance(getattr(function, "__func__", function), types.FunctionType)
    is_users = not is_pure_module(_home_of(function))
    if name == "<lambda>" or (
        not direct and is_users and (is_python or hasattr(function, "__dict__"))
    ):
        return
    raise _refusal(function, name)


def _refusal(function: Any, name: str) -> CompileError:
    package = package_of(_home_of(function))
    cause = f"`{name}` cannot take a value that exists only at run time"
    if function in (int, float) or (
        isinstance(function, type) and issubclass(function, np.generic)
    ):
        dtype = {int: "i32", float: "f32"}.get(function) or suggestions.dtype_name(function)
        cause = f"`{name}(...)` makes a constant, and this value exists only at run time"
        fix = f"convert it by `.astype({dtype})`"
    elif function is range:
        cause = "`range` is unrolled when compiling, but this bound is known only at run time"
        fix = "write `wt.range`, which loops at run time"
    elif function is round:
        fix = suggestions.fix_for_function(name)
    elif package in ("math", "numpy"):
        cause = f"`{package}.{name}` cannot take a value that exists only at run time"
        fix = suggestions.fix_for_function(name)
    elif isinstance(getattr(function, "__self__", None), list | tuple):
        fix = "compare the items by `==`, as in `sum((v == key).astype(i32) for v in items)`"
    elif package == "builtins":
        return _no_text(name)
    elif isinstance(function, type):
        cause = f"`{name}` is Python that runs when compiling, but is given a run-time value"
        fix = "hold the values in a NamedTuple"
    elif is_pure_module(package):
        fix = "write it out with lists, operators and `wt.where`"
    else:
        cause = f"`{name}` is Python that runs when compiling, but is given a run-time value"
        fix = f"put `@wt.device` on `{name}`"
    return compile_error(Code.UNSUPPORTED, cause, fix)
