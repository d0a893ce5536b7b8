"""How much work a kernel may ask of the compiler. docs/python.md lists these limits."""

from __future__ import annotations

import itertools
import math
import operator
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._core.errors import Code, CompileError, Span
from .._lang.context import KernelContext, compile_error
from .objects import Holder

MAX_STEPS = 100_000  # statements and iterations run while compiling, and operations made
MAX_BRANCHES = 10_000  # run-time branches, a loop's test among them
MAX_NESTING = 100  # run-time branches, loops and inlined calls inside one another
MAX_ITEMS = 100_000  # in one sequence or iterator, or bits in one int
MAX_ITEMS_IN_ALL = 5_000_000  # or elements in one NumPy array
MAX_PRINTED_VALUES = 32  # CUDA's limit

_SEQUENCES = (list, tuple, str, bytes, bytearray)
# Functions whose integer arguments say how large the result is.
_ALLOCATORS = (np.zeros, np.ones, np.empty, np.full, np.eye, np.identity, bytes, bytearray)


class Budget:
    def __init__(self, context: KernelContext) -> None:
        self._context = context
        self._steps = self._items = self._branches = self._nesting = 0
        self._unrolling: list[tuple[Span, list[int]]] = []

    @property
    def exhausted(self) -> bool:
        return (
            max(self._steps, self._context.operations) > MAX_STEPS
            or self._items > MAX_ITEMS_IN_ALL
            or self._branches > MAX_BRANCHES
        )

    def _past(self, limit: str) -> CompileError:
        here = (self._context.builder.span,)
        longest = max(self._unrolling, key=lambda loop: loop[1][0], default=here)
        return CompileError(
            Code.UNSUPPORTED,
            f"unrolling and inlining here go past the limit of {limit}",
            "a loop on compile-time values runs while compiling: make sure that it ends, or loop "
            "at run time with `wt.range`",
            longest[0],
        )

    def step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS or self._context.operations > MAX_STEPS:
            raise self._past(f"{MAX_STEPS:,} steps")

    def branch(self) -> None:
        self._branches += 1
        if self._branches > MAX_BRANCHES:
            raise self._past(f"{MAX_BRANCHES:,} run-time branches")

    def count_items(self, count: int) -> None:
        self._items += count
        if self._items > MAX_ITEMS_IN_ALL:
            raise self._past(f"{MAX_ITEMS_IN_ALL:,} items in all sequences")
        if self._context.operations > MAX_STEPS:
            raise self._past(f"{MAX_STEPS:,} steps")

    def made(self, value: Any, limit: int = MAX_ITEMS) -> None:
        """Count what Python has just made."""
        if isinstance(value, _SEQUENCES):
            check_length(len(value), limit)
            self.count_items(len(value))
        elif isinstance(value, np.ndarray) and value.base is None:
            self.count_items(value.size)
        elif type(value) is int:
            _check_bits(value.bit_length())

    def unrolled(self, items: Iterable[Any], span: Span) -> Iterator[Any]:
        """Counts the iterations, so that the limit can blame the right loop."""
        entry = span, [0]
        self._unrolling.append(entry)
        try:
            for item in items:
                entry[1][0] += 1
                self.step()
                yield item
        finally:
            self._unrolling = [other for other in self._unrolling if other is not entry]

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._nesting >= MAX_NESTING:
            raise too_deep()
        self._nesting += 1
        try:
            yield
        finally:
            self._nesting -= 1


def too_deep() -> CompileError:
    return compile_error(
        Code.UNSUPPORTED,
        f"this is nested too deeply: the limit is {MAX_NESTING} branches, loops and calls",
        "flatten it with early exits or a table in a Buffer, and split long expressions",
    )


def least_length(items: Any) -> float:
    """How many items it is sure to have left, or 0 if that is not known."""
    kind = type(items)
    if kind is range:
        return max(0, -((items.start - items.stop) // items.step))
    if kind in (itertools.count, itertools.repeat):
        return operator.length_hint(items, -1) % sys.maxsize
    return getattr(items, "least_length", 0) if isinstance(items, Holder) else 0


def check_length(length: float, limit: int = MAX_ITEMS) -> None:
    if length > limit:
        raise compile_error(
            Code.UNSUPPORTED,
            f"this has over {limit:,} items, too many to go through when compiling",
            "loop at run time with `wt.range`, and pass large data in a Buffer",
        )


def _check_bits(bits: float) -> None:
    if bits > MAX_ITEMS:
        raise compile_error(
            Code.UNSUPPORTED,
            f"this number has over {MAX_ITEMS:,} bits",
            "take a remainder as you go, as in `pow(base, exponent, modulus)`",
        )


def check_cost(function: Any, args: Sequence[Any]) -> None:
    """Refuse, before it runs, a single operation of Python or NumPy whose result is too large."""
    sizes = [abs(int(arg)) for arg in args if isinstance(arg, int | np.integer)]
    if function in (operator.mul, operator.imul):
        for arg in args:
            if sizes and isinstance(arg, _SEQUENCES):
                check_length(len(arg) * sizes[0])
    elif len(args) == 2 and type(args[0]) is type(args[1]) is int and args[0] and args[1] > 0:
        if function is operator.lshift:
            _check_bits(args[1])
        elif function is operator.pow or function is pow:
            _check_bits((sizes[0].bit_length() - 1) * args[1])
    if function in (math.factorial, math.perm) and sizes:
        _check_bits(sizes[-1])
    elif function is math.comb and len(sizes) == 2:
        _check_bits(min(sizes[1], sizes[0] - sizes[1]))
    elif function is np.arange and sizes and len(sizes) == len(args):
        check_length(len(range(*args[:3])), MAX_ITEMS_IN_ALL)
    elif function in _ALLOCATORS and args:
        shape = args[0] if isinstance(args[0], tuple) else args[:1]
        elements = math.prod(int(n) for n in shape if isinstance(n, int | np.integer))
        check_length(elements ** (2 if function in (np.eye, np.identity) else 1), MAX_ITEMS_IN_ALL)
