"""Asks the public classes what they make of a call, by making it on stand-ins.

So the rules for dtypes, ranges and SingleLanes, and their messages, are those of a launch.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._core import scopes
from .._core.errors import CompileError, Span
from .._core.lanes import WIDTHS
from .._core.scalars import I32, DType
from .._ir.builder import Builder
from .._ir.nodes import Array, Program, Var
from .._lang import group
from .._lang.buffer import Buffer
from .._lang.context import CURRENT_KERNEL, KernelContext
from .._lang.ranges import Range
from .._lang.values import AnyValue, PerLane, SingleLane, Uniform, compute
from .._lang.warp import Warp
from ._values import ANY_LANE, Computed, Items, Memory, Plain, Team, Value

_WIDEST, _MOST_THREADS = max(WIDTHS), 1024
_CLASSES = {kind.__name__: kind for kind in (PerLane, Uniform, SingleLane, Range)}


class Verdict(NamedTuple):
    error: CompileError | None = None
    dtype: DType | None = None  # of the result, if that is sure


class _Describer:
    """Describes values in a form that can be cached. What is not known is guessed."""

    def __init__(self, values: Sequence[Value], rank: int) -> None:
        self.exact, self._rank = True, rank
        typed = [value for value in values if isinstance(value, Computed | Memory)]
        self._dtype = next((value.dtype for value in typed if value.dtype is not None), I32)
        owners = [value.owner for value in typed if isinstance(value, Computed)]
        self._owner = next((owner for owner in owners if owner not in (None, ANY_LANE)), 0)

    def _known(self, dtype: DType | None, guess: DType) -> DType:
        self.exact &= dtype is not None
        return guess if dtype is None else dtype

    def __call__(self, value: Value) -> tuple[Any, ...]:
        if isinstance(value, Computed):
            owner = self._owner if value.owner == ANY_LANE else value.owner
            return "value", self._known(value.dtype, self._dtype), owner, value.names
        if isinstance(value, Memory):
            rank = self._rank if value.rank is None else value.rank
            return "memory", value.name, self._known(value.dtype, self._dtype), rank
        if isinstance(value, Team):
            size = value.size.value if value.kind == "Tile" and value.size.known else _WIDEST
            return "team", value.kind, size, value.open
        if isinstance(value, Items):
            return "tuple", *map(self, value.items)
        sample = value.sample if isinstance(value, Plain) else None
        if sample is None and not (isinstance(value, Plain) and value.known):
            self.exact, sample = False, 1
        return "plain", type(sample), sample


def _stand_in(description: tuple[Any, ...]) -> Any:
    match description:
        case ("value", dtype, owner, names):
            return (PerLane if owner is None else SingleLane)._of(Var(dtype), owner, names)
        case ("memory", name, dtype, rank):
            return Buffer._of(Array(name, dtype, rank))
        case ("team", kind, size, is_open):
            warp = Warp(_WIDEST)
            if kind != "Group":
                return warp.tile(size) if kind == "Tile" else warp if kind == "Warp" else warp.block
            made = group.Group(warp.active(), scopes.GroupId())
            made._open = is_open
            return made
        case ("tuple", *items):
            return tuple(map(_stand_in, items))
    return description[2]


def _no_helpers(*args: object) -> None:
    raise NotImplementedError


@lru_cache(maxsize=4096)
@np.errstate(all="ignore")
def _attempt(name: str, described: tuple[Any, ...], keywords: tuple[str, ...]) -> Verdict:
    span = Span("", 0, "")
    program = Program("", span, _WIDEST, (_MOST_THREADS, 1, 1))
    token = CURRENT_KERNEL.set(KernelContext(program, Builder(program.body, span), _no_helpers))
    result: Any
    try:
        args = [_stand_in(description) for description in described]
        named = {keyword: args.pop() for keyword in reversed(keywords)}
        if name in _CLASSES:
            result = _CLASSES[name](*args)
        elif name.startswith("."):
            result = getattr(args[0], name[1:])
            result = result(*args[1:], **named) if callable(result) else result
        else:
            result = compute(name, args)
    except CompileError as error:
        error._cause = error._cause.replace(f"warp of {_WIDEST}", "warp of 32 or 64")
        return Verdict(error.with_traceback(None))
    except (TypeError, AttributeError, ValueError, OverflowError):  # mypy has words for these
        return Verdict()
    finally:
        CURRENT_KERNEL.reset(token)
    result = result._start if isinstance(result, Range) else result
    return Verdict(None, result.dtype if isinstance(result, AnyValue | Buffer | Var) else None)


def probe(
    name: str, values: Sequence[Value], keywords: Sequence[str] = (), rank: int = 1
) -> Verdict:
    """`name` is a row of the table, a class, or `.attribute` of the first value.

    The last values are passed by `keywords`. `rank` is that of a Buffer whose own is not known.
    """
    describe = _Describer(values, rank)
    verdict = _attempt(name, tuple(map(describe, values)), tuple(keywords))
    if describe.exact:
        return verdict
    return Verdict(verdict.error if verdict.error and verdict.error.code != "warp-type" else None)
