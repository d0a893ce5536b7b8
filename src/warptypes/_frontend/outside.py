"""Objects from outside the kernel: it may not change them, and its variant depends on them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._core.errors import Code, CompileError, Span
from .._ir.builder import Builder
from .._lang.context import compile_error
from .constants import Call, Dependencies, Watch, fingerprint
from .lists import KernelList
from .objects import MISSING, Reach, Reader

_MAX_CHECKED_AT_ONCE = 2000  # larger inputs are checked once, at the end, and not after each call
_ITEMS_PER_CALL = 100  # comparing this many costs about as much as repeating a small call


class Outside:
    def __init__(self, b: Builder) -> None:
        self._b = b
        self.watches: dict[int, Watch] = {}
        self._calls: list[tuple[Call, bool]] = []  # with whether all its inputs are watched
        self.repeatable = True  # no object of the kernel's has changed, so calls can be repeated
        self._unknown = False
        self._tallies: dict[Hashable, Span] = {}
        self._globals: set[Hashable] = set()

    def note_tallies(self, reach: Reach) -> None:
        self._tallies = dict.fromkeys(reach.tallies, self._b.span) | self._tallies
        self._globals |= reach.globals

    def watch(self, subject: object, read: Reader) -> Watch:
        if id(subject) not in self.watches:
            self.watches[id(subject)] = Watch(subject, read, read(), self._b.span)
        return self.watches[id(subject)]

    def depend_on(self, call: Call | None, watches: list[Watch], closed: bool) -> None:
        """`closed`: the watches cover all that the code could read."""
        if call:
            self._calls.append((call, closed))
            return
        self._unknown |= not closed
        for watch in watches:
            watch.strict = True

    def check_call(self, call: Call | None, watches: list[Watch], size: int, redo: bool) -> bool:
        """Whether the call just made has filled in a cache. `redo` tests if its result is fixed."""
        changed = [watch for watch in watches if size <= _MAX_CHECKED_AT_ONCE and watch.changed()]
        self._check_caches(changed, call, self._b.span)
        if call and redo and self.repeatable and not call.repeats():
            raise _differs_each_time()
        return bool(changed)

    def _check_caches(self, changed: list[Watch], call: Call | None, span: Span | None) -> None:
        """The one change that code may make outside is to fill in a cache."""
        for watch in changed:
            now = watch.read()
            if not _only_filled_in(watch.state, now) or Reach(now).variables:
                raise _changes_outside(_described(watch.subject), span or watch.span)
            watch.state = now
        if changed and call and not (call.repeats() and not any(map(Watch.changed, changed))):
            raise _changes_outside(_described(changed[0].subject), span)

    def forget_call(self, function: object) -> None:
        """The result of the call just made is dropped, so there is no need to repeat it."""
        if self._calls and self._calls[-1][0].function is function and not self._calls[-1][1]:
            self._calls.pop()

    def finish(self, dependencies: Dependencies | None, is_made: Callable[[object], bool]) -> None:
        watches = list(self.watches.values())
        changed = [w for w in watches if not is_made(w.subject) and w.changed()]
        self._check_caches(changed, None, None)
        if dependencies is None:
            return
        for key, span in self._tallies.items():
            if key in self.watches or key in self._globals or dependencies.has_read(key):
                raise _changes_outside("a counter or a log", span)
        calls = [call for call, _ in self._calls]
        repeated = [call for call, closed in self._calls if not closed]
        dependencies.unknown = self._unknown or bool(repeated and not self.repeatable)
        dependencies.strict = [w for w in watches if w.strict or not self.repeatable]
        if self.repeatable:
            inputs = [watch for watch in watches if not watch.strict]
            size = sum(len(w.state) // (64 if type(w.state) is bytes else 1) for w in inputs)
            if size > _MAX_CHECKED_AT_ONCE + _ITEMS_PER_CALL * len(calls):
                inputs, repeated = [], calls
            dependencies.inputs, dependencies.calls = inputs, calls
            dependencies.repeated = repeated


def repeatable(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], result: Any, reaches: list[Reach]
) -> Call | None:
    """The call, if a launch can make it again without the kernel."""
    given = [arg for arg in (*args, *kwargs.values()) if isinstance(arg, KernelList)]
    if any(reach.run_time or reach.holders for reach in reaches):
        return None
    if len(given) < sum(len(reach.lists) for reach in reaches) or isinstance(result, Iterator):
        return None
    gives = Reach([result], holders=True)
    if gives.run_time or gives.lists or gives.holders:
        return None

    def copied(arg: Any) -> Any:
        return list(arg) if isinstance(arg, KernelList) else arg

    keywords = {name: copied(arg) for name, arg in kwargs.items()}
    return Call(function, list(map(copied, args)), keywords, fingerprint(result))


def is_data(value: Any) -> bool:
    if type(value) in (tuple, list):
        return all(map(is_data, value))
    if isinstance(value, np.ndarray):
        return type(fingerprint(value)) is tuple
    return isinstance(value, int | float | str | np.generic)


def _only_filled_in(then: Any, now: Any) -> bool:
    if type(now) is bytes or len(now) < len(then):
        return False
    return all(a is b or a is None or a is MISSING for a, b in zip(then, now, strict=False))


def _described(subject: object) -> str:
    name = getattr(subject, "__name__", None)
    return f"what `{name}` holds or names" if name else f"a {type(subject).__name__}"


def _changes_outside(what: str, span: Span | None) -> CompileError:
    return CompileError(
        Code.UNSUPPORTED,
        f"this changes {what} from outside the kernel, but it runs only once, when compiling, "
        "for all threads and launches",
        "do it before the launch, and pass the result in; to keep results, use `functools.cache`",
        span,
    )


def _differs_each_time() -> CompileError:
    return compile_error(
        Code.UNSUPPORTED,
        "this gives another result each time, but it runs only once, when compiling, for all "
        "threads and launches",
        "call it before the launch, and pass the result in as a `Uniform` or a Buffer",
    )
