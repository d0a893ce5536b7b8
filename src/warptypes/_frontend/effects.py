"""Runs Python code while compiling, and follows what it reads and changes.

Such code runs once, whichever way the lanes go. So it may change the kernel's lists, which joins
and loops follow, and objects made in the kernel, as long as every lane that later uses one has
passed the change. It may not change an object from outside.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, groupby
from typing import Any

from .._core.aggregates import is_aggregate, rebuild
from .._core.errors import Code, Span
from .._lang.context import KernelContext, compile_error
from .._lang.values import AnyValue
from .constants import Watch, differs
from .limits import Budget, check_length, least_length
from .lists import KernelList
from .objects import ATOMS, Holder, Reach, Reader, slow_reader, state_reader
from .outside import Outside, is_data, repeatable

_ITERATOR_ITEM_COST = 10  # in items of a list


@dataclass(eq=False, slots=True)
class History:
    """Of an object that the kernel has made."""

    noun: str
    made: int  # when
    undecided_at: Span | None = None  # a change that only some lanes have passed
    merged_at: Span | None = None  # from here on, some lanes hold an equal object in its place


class KernelIterator(Holder):
    """An iterator that the kernel has made. It reports each step, whoever takes it."""

    def __init__(
        self,
        effects: Effects,
        advance: Callable[[], Any],
        held: Callable[[], Iterable[Any]],
        lowers: bool = False,
        length: float = 0,
    ) -> None:
        self._effects, self._advance, self._held = effects, advance, held
        self.lowers = lowers  # a step may run the kernel's own text
        self.history, self._count = History("iterator", effects.now()), 0
        self._length = length

    @property
    def least_length(self) -> float:
        return self._length - self._count

    def held(self) -> Iterable[Any]:
        return self._held()

    def __iter__(self) -> KernelIterator:
        return self

    def __next__(self) -> Any:
        effects = self._effects
        effects.change(self.history)
        self._count += 1
        check_length(self._count - 1)
        effects.budget.count_items(_ITERATOR_ITEM_COST)
        outer, effects.on_value = effects.on_value, None
        try:
            item = self._advance()
        finally:
            effects.on_value = outer
        return effects.hand_over(item)

    def __repr__(self) -> str:
        return "<iterator>"


class Effects:
    def __init__(
        self,
        context: KernelContext,
        budget: Budget,
        new_list: Callable[[Iterable[Any]], KernelList],
        home: str,
    ) -> None:
        self._b, self.budget, self._new_list, self._home = context.builder, budget, new_list, home
        self._context = context
        self.now = count(1).__next__
        self.loop_began = 0  # when the innermost run-time loop did
        self.last_change = 0  # to any object of the kernel's but a list
        self._made: dict[int, tuple[object, History]] = {}
        self._changes: dict[History, tuple[int, Span]] = {}  # in the order of their last change
        self.outside = Outside(context.builder)
        self._reaches: dict[int, tuple[object, Reach]] = {}  # of objects from outside
        # While Python code runs: what to do if it is handed a run-time value.
        self.on_value: Callable[[], None] | None = None

    def is_made(self, thing: object) -> bool:
        return id(thing) in self._made

    def made(self, thing: Any) -> Any:
        history = History(type(thing).__name__, self.now())
        self._made[id(thing)] = thing, history
        if type(thing).__dictoffset__:  # `vars(thing)` is another way to the same state
            self._made[id(thing.__dict__)] = thing.__dict__, history
        return thing

    def change(self, history: History) -> None:
        self._use(history)
        if history.merged_at:
            raise compile_error(
                Code.UNSUPPORTED,
                f"after line {history.merged_at.lineno} the lanes may hold different "
                f"{history.noun} objects, so this one cannot be changed",
                f"make the {history.noun} once, ahead of the branch or loop; or change a copy",
            )
        if history.made < self.loop_began:
            raise compile_error(
                Code.UNSUPPORTED,
                f"a run-time loop changes this {history.noun}, but the loop's Python runs only "
                "once, when compiling",
                _fix_for(history),
            )
        self._changes.pop(history, None)
        self.last_change = self.now()
        self._changes[history] = self.last_change, self._b.span

    def _use(self, history: History) -> None:
        if history.undecided_at:
            raise compile_error(
                Code.UNSUPPORTED,
                f"line {history.undecided_at.lineno} changes this {history.noun} in only some "
                f"lanes, but there is one {history.noun} for them all",
                _fix_for(history),
            )

    def undecided_since(self, moment: int) -> None:
        """From here on there may be lanes that have not passed the changes since that moment."""
        while self._changes and next(reversed(self._changes.values()))[0] > moment:
            history, (_, span) = self._changes.popitem()
            history.undecided_at = span

    def freeze(self, objects: Mapping[int, tuple[object, Reader]]) -> bool:
        """The kernel relies on the present state of these objects, if all lanes agree on it."""
        histories = [self._made[key][1] for key in objects if key in self._made]
        if any(history.undecided_at for history in histories):
            return False
        for history in histories:
            history.merged_at = self._b.span
        for key in objects.keys() - self._made.keys():
            self.outside.watch(*objects[key]).strict = True
        return True

    def look_at(self, container: Any) -> None:
        """The compiler reads a list, dict or set of Python's, but not what its items hold."""
        if made := self._made.get(id(container)):
            self._use(made[1])
        elif type(container) in (list, dict, set):
            self.outside.watch(container, state_reader(container)).strict = True

    @contextmanager
    def running(self, on_value: Callable[[], None] | None, users: bool = False) -> Iterator[None]:
        """Python code runs; or with None, it has called back into the kernel's text."""
        context = self._context
        outer = self.on_value, context.runs_python
        self.on_value, context.runs_python = on_value, users
        try:
            yield
        finally:
            self.on_value, context.runs_python = outer

    def hand_over(self, value: Any) -> Any:
        """A closure or an iterator gives this to its caller, which may be Python code."""
        if self.on_value and type(value) not in ATOMS:
            reach = self._reach(value)
            if reach.run_time:
                self.on_value()
            self.outside.depend_on(None, self._inputs([reach])[1], reach.closed)
        return value

    def _reach(self, root: Any) -> Reach:
        if known := self._reaches.get(id(root)):
            return known[1]
        reach = Reach([root], self._home, made=self._made)
        is_constant = not (reach.run_time or reach.lists or reach.holders)
        if is_constant and reach.mutable and self._made.keys().isdisjoint(reach.mutable):
            self._reaches[id(root)] = root, reach
        return reach

    def _inputs(self, reaches: Sequence[Reach]) -> tuple[list[Any], list[Watch]]:
        """The kernel's objects among these, each with its state; and watches on the others."""
        own, watches = [], []
        for reach in reaches:
            self.outside.note_tallies(reach)
            for key, (subject, read) in reach.mutable.items():
                if made := self._made.get(key):
                    self._use(made[1])
                    own.append((made[1], read, read()))
                else:
                    watches.append(self.outside.watch(subject, read))
            for subject in reach.opaque:
                if not (made := self._made.get(id(subject))):
                    continue
                if read_slowly := slow_reader(subject):
                    self._use(made[1])
                    own.append((made[1], read_slowly, read_slowly()))
                else:
                    self.change(made[1])  # for all that can be seen
                    self.outside.repeatable = False
        return own, watches

    def run(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any] | None = None,
        invoke: Callable[[], Any] | None = None,
        on_value: Callable[[], None] = lambda: None,
        inputs: Sequence[Any] = (),
    ) -> Any:
        """Call a function, by `invoke` if that is given. It can also get at `inputs`.

        `on_value` is called if a closure or an iterator hands the function a run-time value.
        """
        kwargs = kwargs or {}
        invoke = invoke or (lambda: function(*args, **kwargs))
        roots = [function, *args, *kwargs.values(), *inputs]
        reaches = [self._reach(root) for root in roots if type(root) not in ATOMS]
        lists = [made for reach in reaches for made in reach.lists]
        if lists and (self.loop_began or any(reach.holders for reach in reaches)):
            self._fill_in(roots)
            reaches = [self._reach(root) for root in roots if type(root) not in ATOMS]
        contents = [made.contents for made in lists]
        own, watches = self._inputs(reaches)
        span = self._b.span
        with self.running(on_value, bool(own or watches)):
            result = invoke()
        self._b.span = span
        for made, before in zip(lists, contents, strict=True):
            if made.contents is before and differs(list(list.__iter__(made)), before):
                made.will_change()  # late, as `heapq` does not use the list's methods
                made.forget_contents()
        changed = [history for history, read, state in own if differs(read(), state)]
        for history in changed:
            self.change(history)
            self.outside.repeatable = False
        closed = all(reach.closed for reach in reaches)
        call, cached, outside = None, False, self.outside
        if watches or not closed:
            call = None if inputs else repeatable(function, args, kwargs, result, reaches)
            size, redo = sum(reach.size for reach in reaches), not closed and is_data(result)
            if cached := outside.check_call(call, watches, size, redo):
                self._reaches = {}
        for root in (
            roots if changed else ()
        ):  # what such an object has come to hold is the kernel's
            self._register(Reach([root]), ())
        if changed or cached:
            reaches = [Reach([root], self._home, made=self._made) for root in roots]
            watches = self._inputs(reaches)[1]
        outside.depend_on(call, watches, closed)
        return self._adopt(result, roots, reaches, on_value)

    def _fill_in(self, roots: list[Any]) -> None:
        """Put values in place of the bindings in every list that Python code is about to get."""
        done: set[int] = set()
        while lists := [m for m in Reach(roots, into_lists=False).lists if id(m) not in done]:
            for made in lists:
                made.check_readable()
            done.update(map(id, lists))
            roots = [made.contents for made in lists]

    def _register(self, found: Reach, older: Sequence[Reach]) -> None:
        subjects = [subject for subject, _ in found.mutable.values()] + found.opaque
        known = {id(subject) for reach in older for subject in reach.opaque}
        may_be_older = any(reach.cached or not reach.closed for reach in older)
        for subject in subjects:
            key = id(subject)
            if key not in self._made and key not in self.outside.watches and key not in known:
                self.made(subject)
                if may_be_older and key in found.mutable:
                    self.outside.watch(*found.mutable[key]).strict = True

    def _adopt(
        self, result: Any, roots: list[Any], older: list[Reach], on_value: Callable[[], None]
    ) -> Any:
        """What the call has made belongs to the kernel."""
        if type(result) in ATOMS or isinstance(result, AnyValue | Holder):
            return result
        is_new = id(result) not in self._made and id(result) not in self.outside.watches
        if is_new and isinstance(result, Iterator) and not hasattr(result, "__dict__"):
            if not any(result is subject for reach in older for subject in reach.opaque):
                return self._iterator(result, roots, older, on_value)
        if type(result) is list or is_aggregate(result):
            # A list that another object holds as well must stay the same list.
            others = [s for s, _ in Reach([result]).mutable.values() if type(s) is not list]
            shared = {key: s for key, (s, _) in Reach(others).mutable.items()}
            result = self._own_lists(result, shared)
        self._register(Reach([result]), older)
        return result

    def _own_lists(self, value: Any, done: dict[int, Any]) -> Any:
        """A new list, and the new lists inside it, become the kernel's."""
        key = id(value)
        if is_aggregate(value) and list in map(type, value):
            items = [self._own_lists(item, done) for item in value]
            return rebuild(value, items) if differs(items, value) else value
        if type(value) is not list or key in self._made or key in self.outside.watches:
            return value
        if key not in done:
            done[key] = value  # for one that holds itself
            is_nested = not ATOMS.issuperset(map(type, value))
            items = [self._own_lists(item, done) for item in value] if is_nested else value
            done[key] = self._new_list(items)
        return done[key]

    def _iterator(
        self, inner: Iterator[Any], roots: list[Any], older: list[Reach], on_value: Any
    ) -> KernelIterator:
        lowers = any(getattr(h, "lowers", True) for reach in older for h in reach.holders)
        lowers |= any(reach.mutable for reach in older)
        has_state = any(reach.mutable or reach.opaque for reach in older)

        def advance() -> Any:
            if has_state:
                return self.run(next, [], None, inner.__next__, on_value, roots)
            with self.running(on_value):
                return next(inner)

        def next_group() -> Any:
            """A step of a group is a step of the `groupby` too."""
            key, group = advance()
            self._made.pop(id(group), None)
            part = KernelIterator(self, group.__next__, lambda: [whole], lowers)
            part.history = whole.history
            return key, part

        if type(inner) is groupby:
            whole = KernelIterator(self, next_group, lambda: roots, lowers)
            return whole
        length = least_length(inner)
        if type(inner) is map:
            length = min(map(least_length, roots[2:]), default=0)
        return KernelIterator(self, advance, lambda: roots, lowers, length)


def _fix_for(history: History) -> str:
    if history.noun == "iterator":
        return "make it a list first, by `list(...)`"
    return (
        "keep what changes in a variable or a list of kernel values, such as `PerLane(0)`; or make "
        f"the {history.noun} inside the branch or loop that uses it"
    )
