"""A kernel's own lists. Each item is a variable, which joins and loops follow."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, count
from typing import Any, Protocol, SupportsIndex, TypeAlias

import numpy as np

from .._core.errors import Span
from .bindings import usable
from .objects import Holder, TrackedList

Contents: TypeAlias = tuple[Any, ...]  # a list's bindings at one moment


class AtLoopHead(Holder):
    """Stands for any item that a list had when this iteration of a run-time loop began.

    An item gets its loop variable when the loop first uses it, so the others cost nothing.
    """

    is_data = True

    def __init__(self, before: Contents, carry: Callable[[Any], Any]) -> None:
        self.before, self._carry = before, carry
        self._carried: dict[int, Any] = {}
        self.contents: Contents = (self,) * len(before)

    def item(self, n: int) -> Any:
        if n not in self._carried:
            self._carried[n] = self._carry(binding_at(self.before, n))
        return self._carried[n]

    def filled_in(self, contents: Contents) -> Contents:
        """The contents without this stand-in, once the loop has ended."""
        if contents is self.contents and not self._carried:
            return self.before
        items = list(self.before)
        for n, item in self._carried.items():
            items[n] = item
        for n in differences(contents, self.contents):
            items[n] = contents[n]
        return (*items[: len(contents)], *contents[len(items) :])

    def held(self) -> Iterable[Any]:
        return self.before


def binding_at(contents: Contents, n: int) -> Any:
    item = contents[n]
    return item.item(n) if type(item) is AtLoopHead else item


def bindings_in(contents: Contents) -> Contents:
    if AtLoopHead not in map(type, contents):
        return contents
    return tuple([binding_at(contents, n) for n in range(len(contents))])


def differences(a: Sequence[Any], b: Sequence[Any]) -> Iterator[int]:
    return compress(count(), map(operator.is_not, a, b) if a is not b else ())


class Keeper(Protocol):
    """Follows lists through branches and loops."""

    def check_change(self, made: KernelList) -> None: ...
    def enter_loops(self, made: KernelList) -> None: ...
    def record(self, made: KernelList) -> None: ...


def _reading(name: str, copies: bool = False) -> Any:
    """A method that looks at the items; or, if it `copies`, only moves them to a new list."""

    def method(self: KernelList, *args: Any) -> Any:
        items = [
            (list(bindings_in(a.contents)) if copies else list(a))
            if isinstance(a, KernelList)
            else a
            for a in (self, *args)
        ]
        if name == "__radd__":
            return items[1] + items[0] if isinstance(items[1], list) else NotImplemented
        if name in ("__add__", "__mul__", "__rmul__") and hasattr(type(args[0]), "__array_ufunc__"):
            if not isinstance(args[0], np.integer):
                return NotImplemented  # as Python lets an array take a list
        return getattr(list, name)(*items)

    method.__name__ = name
    return method


def _changing(name: str, moves_items: bool = True) -> Any:
    def method(self: KernelList, *args: Any, **kwargs: Any) -> Any:
        if name in ("extend", "__iadd__"):
            args = tuple(map(list, args))  # a generator may itself use this list
        self.will_change()
        if name in ("remove", "sort"):
            self.check_readable()
        elif moves_items:
            self.restore(bindings_in(self.contents))
        try:
            return usable(getattr(list, name)(self, *args, **kwargs))
        finally:
            self.forget_contents()

    method.__name__ = name
    return method


class KernelList(TrackedList):
    """All of `list`'s methods are wrapped, so that Python code sees values and never bindings."""

    written_at: Span | None = None
    # Once a join has chosen among lists: a token for each that this one may be, in some lane.
    origins: frozenset[object] = frozenset()
    _contents: Contents | None = None

    def __new__(cls, items: Iterable[Any] = (), *owner: Any) -> Any:
        """Python code that rebuilds a list by `type(old)(items)` gets an ordinary one."""
        return super().__new__(cls) if owner else list(items)

    def __init__(self, items: Iterable[Any], keeper: Keeper, moment: int) -> None:
        super().__init__(items)
        self._keeper, self.moment = keeper, moment  # when it was made, which names it
        self.entered = moment  # when the last loop began that it has a stand-in for

    def will_change(self) -> None:
        self._keeper.enter_loops(self)
        self._keeper.check_change(self)
        self._keeper.record(self)

    @property
    def contents(self) -> Contents:
        """Its bindings at this place in the kernel."""
        self._keeper.enter_loops(self)
        return self.snapshot()

    def snapshot(self) -> Contents:
        """The same tuple until the list changes."""
        if self._contents is None:
            self._contents = tuple(list.__iter__(self))
        return self._contents

    @property
    def copying_cost(self) -> int:
        """What a change adds to the work of compiling, in items made by Python."""
        return 0 if self._contents is None else len(self) // 32

    def forget_contents(self) -> None:
        self._contents = None

    def restore(self, contents: Contents) -> None:
        if contents is not self._contents:
            list.__setitem__(self, slice(None), contents)
            self._contents = contents

    def check_readable(self) -> None:
        """Put a value in place of each binding, for code that reads a list's memory directly."""
        values = tuple(self)
        if next(differences(values, self.contents), None) is not None:
            self._keeper.record(self)
            self.restore(values)

    def held(self) -> Iterable[Any]:
        return self.snapshot()

    def _binding(self, index: SupportsIndex) -> Any:
        self._keeper.enter_loops(self)
        item = list.__getitem__(self, index)
        return item.item(operator.index(index) % len(self)) if type(item) is AtLoopHead else item

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._binding(n) for n in range(len(self))[index]]
        return usable(self._binding(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        value = list(value) if isinstance(index, slice) else value
        self.will_change()
        if isinstance(index, slice):
            self.restore(bindings_in(self.contents))
        list.__setitem__(self, index, value)
        self.forget_contents()

    def __iter__(self) -> Iterator[Any]:
        n = 0
        while n < len(self):
            yield self[n]
            n += 1

    def __reversed__(self) -> Iterator[Any]:
        def backwards(n: int) -> Iterator[Any]:
            while 0 <= n < len(self):
                yield self[n]
                n -= 1

        return backwards(len(self) - 1)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return list, (list(self),)


KernelList.__name__ = "list"  # in messages, Python's own among them
for _name in "eq ne lt le gt ge contains repr".split():
    setattr(KernelList, f"__{_name}__", _reading(f"__{_name}__"))
for _name in "count", "index":
    setattr(KernelList, _name, _reading(_name))
for _name in "copy __add__ __radd__ __mul__ __rmul__".split():
    setattr(KernelList, _name, _reading(_name, copies=True))
for _name in "insert pop remove clear sort reverse __delitem__ __imul__".split():
    setattr(KernelList, _name, _changing(_name))
for _name in "append", "extend", "__iadd__":
    setattr(KernelList, _name, _changing(_name, moves_items=False))
