"""What a loop carries from one round to the next.

The body is read with a guess at the bindings. If its end does not fit them, it is read again.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

from mypy.nodes import Context, SymbolNode

from .._analysis.skeleton import Assign, Operand, Statement
from .._frontend.merging import changed_length
from .._ir.operations import Form
from ._merging import mixed_owners, plain_changed, spoilt, unbound
from ._state import Bindings, State
from ._values import (
    ANY_LANE,
    UNKNOWN,
    Computed,
    Items,
    ListOf,
    Memory,
    Plain,
    Spoilt,
    Value,
    is_none,
    key_of,
    same,
)


class _Changing:
    """The symbol of a plain value that differs from round to round."""


def named(name: Hashable) -> str:
    return f"`{name.name}`" if isinstance(name, SymbolNode) else "this list"


def changed(start: Bindings, end: Bindings) -> set[Hashable]:
    """The names and cells that a round has bound anew, with the lists that those names had."""
    names = {name for name, value in start.items() if not same(value, end.get(name, UNKNOWN))}
    waiting = [start[name] for name in names]
    for value in waiting:
        if isinstance(value, Items):
            waiting += value.items
        elif isinstance(value, ListOf):
            waiting += [start[cell] for cell in value.cells if cell in start and cell not in names]
            names.update(value.cells)
    return names


def carried(value: Value, copies: list[Statement], place: Context) -> Value:
    """The value in variables of the loop's own."""
    if isinstance(value, Computed):
        variable = object()
        copies.append(Assign(variable, [value.key], place, Form.COPY))
        return Computed(variable, value.dtype, value.owner, value.names)
    if isinstance(value, Items):
        return replace(value, items=tuple(carried(item, copies, place) for item in value.items))
    return value


def moves(state: State, heads: Bindings, place: Context) -> list[Statement]:
    """Move the bindings at the end of a round into the loop's variables, all at once."""
    sources: dict[Hashable, Operand] = {}

    def move(head: Value, now: Value) -> None:
        if isinstance(head, Computed):
            sources[head.key] = key_of(now)
        elif isinstance(head, ListOf):
            if not same(head, now):
                state.step()
                move(heads.get(head.cells[0], UNKNOWN), now)
        elif isinstance(head, Items) and (row := state.contents(now, place)):
            if not head.exact:
                row = state.summary(row.items, place)
            for pair in zip(head.items, row.items, strict=False):
                move(*pair)

    # A name that is bound to another list overrides what its first list holds.
    for name in sorted(heads, key=lambda name: isinstance(name, SymbolNode)):
        move(heads[name], state.bindings.get(name, UNKNOWN))
    spares = {target: object() for target, source in sources.items() if source is not target}
    return [
        *(Assign(spare, [sources[target]], place, Form.COPY) for target, spare in spares.items()),
        *(Assign(target, [spare], place, Form.COPY) for target, spare in spares.items()),
    ]


@dataclass
class Widening:
    """Makes the bindings at a loop's `entry` fit those at its `end`. The state is at the entry."""

    state: State
    entry: Bindings
    end: Bindings
    place: Context
    run_time: bool
    changed: bool = False

    def run(self) -> bool:
        """Whether anything had to change."""
        for name in list(self.entry):
            self._binding(name, self.end.get(name, UNKNOWN))
        return self.changed

    def _binding(self, name: Hashable, now: Value) -> None:
        old = self.entry.get(name, UNKNOWN)
        new = self._widened(old, now, name)
        if new is not old:
            self.entry[name], self.changed = new, True

    def _widened(self, old: Value, now: Value, name: Hashable) -> Value:
        if old is now or isinstance(old, Spoilt) or same(old, now):
            return old
        if isinstance(now, Spoilt):
            return now
        blamed = self.state.assigned_at.get(name)
        if isinstance(now, ListOf):
            self.state.step()
            held = self.end.get(now.cells[0], UNKNOWN)
            if isinstance(old, ListOf):
                self._binding(old.cells[0], held)
                return old
            now = held
        if isinstance(old, Computed):
            if clash := mixed_owners([old, now], named(name), blamed):
                if self.run_time:
                    return clash
                if isinstance(now, Computed) and None not in (old.owner, now.owner):
                    return replace(old, owner=ANY_LANE)
            if isinstance(now, Computed) and old.dtype is not None and now.dtype is not old.dtype:
                return old if self.run_time else replace(old, dtype=None)
            return old
        if isinstance(old, Items) and isinstance(now, Items):
            return self._items(old, now, name)
        if self.run_time and isinstance(old, Plain | Memory) and now is not UNKNOWN:
            return (
                unbound(named(name))
                if is_none(old)
                else plain_changed(named(name), old, now, blamed)
            )
        if isinstance(now, Computed | Items) and (isinstance(old, Plain) or old is UNKNOWN):
            return self._blank(now)
        if isinstance(old, Plain) and not isinstance(old.symbol, _Changing):
            return self._blank(now if isinstance(now, Plain) else Plain())
        return old

    def _items(self, old: Items, now: Items, name: Hashable) -> Value:
        if old.exact and now.exact and len(old.items) == len(now.items):
            items = tuple(
                self._widened(a, b, name) for a, b in zip(old.items, now.items, strict=True)
            )
            return old if items == old.items else replace(old, items=items)
        if self.run_time and old.exact:
            if not now.exact:  # the lengths may well agree
                return old
            return spoilt(changed_length(named(name), None), self.state.assigned_at.get(name))
        if not old.items and now.items:
            return Items((self._blank(now.items[-1]),), exact=False)
        short = self.state.summary(old.items, self.place) if old.exact else old
        if short.items and now.items and not self.run_time:
            item = self._widened(short.items[0], now.items[-1], name)
            return short if item is short.items[0] else replace(short, items=(item,))
        return short

    def _blank(self, like: Value) -> Value:
        """A value of the same shape that tells nothing, for the first round."""
        if isinstance(like, Computed):
            return replace(like, key=key_of(UNKNOWN))
        if isinstance(like, Items):
            return replace(like, items=tuple(map(self._blank, like.items)))
        if isinstance(like, ListOf):
            self.state.step()
            cell = object()
            self.entry[cell] = self._blank(self.end.get(like.cells[0], UNKNOWN))
            return ListOf((cell,))
        return Plain(symbol=_Changing()) if isinstance(like, Plain) else like
