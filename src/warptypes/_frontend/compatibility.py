"""Whether two bindings can share a variable, and what to say when they cannot."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._core.aggregates import is_aggregate, rebuild
from .._core.errors import Code, CompileError, Span
from .._core.scalars import F32, I32, I64, U64, DType, default_dtype, fit, name_of
from .._lang.apply import constant_of
from .._lang.buffer import Buffer
from .._lang.operands import choice_of, common_dtype
from .._lang.values import AnyValue
from .bindings import Poison
from .constants import fingerprint
from .lists import KernelList

NUMBERS = (int, float, np.generic)


def same(a: Any, b: Any) -> bool:
    """Whether either can stand for the other. Two objects that can change never do."""
    if a is b:
        return True
    if type(a) is not type(b) or is_aggregate(a):
        return False
    if isinstance(a, AnyValue):
        return a._payload is b._payload and a._owner == b._owner
    if isinstance(a, Buffer):
        return are_alike(a, b) and all(map(same, a._fixed, b._fixed))
    return isinstance(a, Hashable | slice) and bool(fingerprint(a) == fingerprint(b))


def parts_of(value: Any) -> tuple[Any, ...] | None:
    """What may differ between paths in a tuple, or in a Buffer: the indices that `row` fixed."""
    if isinstance(value, Buffer):
        return value._fixed
    return value if is_aggregate(value) else None


def with_parts(like: Any, parts: Sequence[Any]) -> Any:
    if isinstance(like, Buffer):
        return type(like)._of(like._array, tuple(parts), like._dtype)
    return rebuild(like, parts)


def are_alike(a: Any, b: Any) -> bool:
    """Whether two tuples or Buffers differ at most in their parts."""
    if isinstance(a, Buffer) and isinstance(b, Buffer):
        return a._array is b._array and (a.ndim, a.dtype) == (b.ndim, b.dtype)
    return is_aggregate(a) and type(a) is type(b) and len(a) == len(b)


def are_lists_or_tuples(values: Sequence[Any]) -> bool:
    return all(type(value) in (tuple, KernelList) for value in values)


def _how_to_start(old: Any, new: Any) -> str:
    """The text of a first value that has the dtype of what is assigned later."""
    if isinstance(old, np.generic):
        return f"{name_of(old.dtype)}({old!s})"
    dtype = new.dtype if isinstance(new, AnyValue | np.generic) else None
    if isinstance(new, float) and dtype is None:
        dtype = F32
    if dtype is None or dtype == default_dtype(old) or fit(old, dtype) is None:
        return repr(old)
    return repr(float(old)) if dtype == F32 else f"{name_of(dtype)}({old!r})"


def constant_changed(what: str, old: Any, new: Any, span: Span | None) -> Poison:
    if isinstance(old, NUMBERS):
        start = _how_to_start(old, new)
        fix = (
            f"start it as `PerLane({start})`, or as `Uniform.from_const({start})` if the whole "
            "warp agrees on it"
        )
    elif isinstance(old, Buffer):
        fix = (
            "put its use inside each branch; or, to swap two buffers, make one of shape `(2, n)` "
            "and swap `both.row(0)` and `both.row(1)`"
        )
    else:
        fix = (
            "only kernel values, and tuples and lists of them, can change at run time; put its "
            "use inside each branch"
        )
    cause = f"{what} is a compile-time value, but run-time control flow would change it"
    return Poison(Code.UNSUPPORTED, cause, fix, span)


def changed_length(what: str, span: Span | None) -> Poison:
    return Poison(
        Code.UNSUPPORTED,
        f"run-time control flow would change the length or type of {what}, which is fixed when "
        "compiling",
        "give it all its items first, as in `[PerLane(0)] * n`, and assign to them",
        span,
    )


def numbers_in(values: Sequence[Any]) -> list[Any]:
    choices = [choice for choice in map(choice_of, values) if choice]
    numbers = [value for value in values if isinstance(value, NUMBERS)]
    return numbers + [number for choice in choices for number in choice.numbers]


def wide_enough(numbers: Sequence[Any]) -> DType | None:
    """The narrowest dtype that holds a choice of ints until it meets a typed value."""
    holding = (d for d in (I32, I64, U64) if all(fit(n, d) is not None for n in numbers))
    return next(holding, None)


def unify(values: Sequence[Any], what: str, span: Span | None) -> DType | Poison:
    """The dtype of a variable that is to hold these numbers and values."""
    owners = {value._owner for value in values if isinstance(value, AnyValue)}
    if len(owners) > 1:
        return Poison(
            Code.SINGLE_LANE,
            f"{what} is a SingleLane on one path, and on another is not, or is in another lane",
            "make it one kind: start it as `SingleLane(0, 0)`, or `.broadcast()` the SingleLane",
            span,
        )
    try:
        dtype = common_dtype(values, what)
        for number in numbers_in(values):
            constant_of(number, dtype)
        return dtype
    except CompileError as error:
        return Poison(error.code, error._cause, error._fix, span)
