"""What a join or a loop hides: which of several equal objects a lane holds, and of what class."""

from __future__ import annotations

from collections.abc import Sequence
from types import MethodType
from typing import Any

from .._core.aggregates import is_aggregate
from .._core.errors import Code, Span
from .._lang.buffer import Buffer
from .._lang.context import compile_error
from .._lang.values import AnyValue
from .bindings import Poison
from .compatibility import NUMBERS, same
from .constants import fingerprint
from .effects import Effects
from .lists import KernelList
from .objects import ATOMS, Holder, Reach, at_run_time


class Identities:
    def __init__(self, effects: Effects) -> None:
        self._effects = effects
        # Both by `id`. They keep their objects alive, so that no other gets the same one.
        self._merged: dict[int, object] = {}
        self._compared: dict[int, object] = {}
        self._mixed: Poison | None = None  # a list has stood for a tuple, or a tuple for a list
        self._told_apart = False

    def mix(self, items: Sequence[Any], what: str, span: Span | None) -> Poison | None:
        """Lets one sequence stand for a list and a tuple, unless Python can tell them apart."""
        problem = Poison(
            Code.UNSUPPORTED,
            f"{what} is a list on one path and a tuple on another, and the kernel can tell which",
            "make it one kind: wrap the list in `tuple(...)`, or the tuple in `list(...)`",
            span,
        )
        # Constants can be compared, hashed and turned into text, which would show the class.
        if self._told_apart or not (items and all(map(at_run_time, items))):
            return problem
        self._mixed = problem
        return None

    def tell_apart(self, value: Any) -> None:
        """The kernel is about to do something to it that differs between lists and tuples."""
        if type(value) in (tuple, KernelList) and at_run_time(value):
            self._told_apart = True
            if self._mixed:
                raise self._mixed.error()

    def merge(self, values: Sequence[Any]) -> bool:
        """Whether the first can stand for them all, in every lane. If so, none may change again."""
        first = values[0]
        if all(value is first for value in values):
            return True
        if type(first) in ATOMS or isinstance(
            first, AnyValue | Buffer | Holder | tuple | MethodType
        ):
            return all(same(value, first) for value in values)
        if any(type(value) is not type(first) for value in values):
            return False
        inside = Reach(values)
        if inside.run_time or inside.lists or inside.holders or inside.opaque:
            return all(same(value, first) for value in values)
        if any(fingerprint(value) != fingerprint(first) for value in values[1:]):
            return False
        # An object that Python compares by identity is the very same one in all of them.
        equal = {k: v for k, v in inside.mutable.items() if type(v[0]).__eq__ is not object.__eq__}
        merged = {key: subject for key, (subject, _) in equal.items()}
        # An `is` earlier in a loop has been answered for all of its iterations.
        if not merged.keys().isdisjoint(self._compared) or not self._effects.freeze(equal):
            return False
        self._merged |= merged
        return True

    def are_one(self, left: Any, right: Any) -> bool:
        """Python's `is`."""
        for value, other in (left, right), (right, left):
            if isinstance(value, AnyValue) and isinstance(other, (AnyValue, *NUMBERS)):
                raise compile_error(
                    Code.UNSUPPORTED,
                    "`is` does not look at what the lanes hold",
                    "compare with `==`",
                )
        if self._is_undecided(left, right):
            raise compile_error(
                Code.UNSUPPORTED,
                "run-time control flow may decide whether these are one object",
                "keep the condition that chose it in a variable, and test that",
            )
        if type(left) is type(right) and type(left) not in ATOMS:
            self._compared |= {id(left): left, id(right): right}
        return left is right

    def _is_undecided(self, left: Any, right: Any) -> bool:
        if id(left) in self._merged and id(right) in self._merged:
            return bool(fingerprint(left) == fingerprint(right))
        if left is right:
            return False
        if isinstance(left, KernelList) and isinstance(right, KernelList):
            return bool(left.origins & right.origins)
        if {type(left), type(right)} == {tuple, KernelList}:
            self.tell_apart(left)
        if isinstance(left, Buffer) and isinstance(right, Buffer):
            are_views = any(b._fixed or b.dtype != b._array.dtype for b in (left, right))
            return are_views and left._array is right._array
        return is_aggregate(left) and is_aggregate(right) and _may_be_copies(left, right)


def _may_be_copies(left: Any, right: Any) -> bool:
    """Whether a join or a loop could have made one of these from the other."""
    if is_aggregate(left) and is_aggregate(right):
        are_alike = type(left) is type(right) and len(left) == len(right)
        return are_alike and all(map(_may_be_copies, left, right))
    if any(isinstance(side, AnyValue | Buffer | Holder) for side in (left, right)):
        return True
    return bool(fingerprint(left) == fingerprint(right))
