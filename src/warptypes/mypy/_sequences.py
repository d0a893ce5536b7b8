"""Tuples and lists, kept item by item where their length is known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mypy.nodes import Context

from .._frontend.refusals import LIST_INDEX_FIX
from ._plain import all_known
from ._state import State
from ._values import NONE, UNKNOWN, Computed, Counting, Items, ListOf, Memory, Plain, Value, known

MAX_ITEMS = 64  # of a longer sequence, one item stands for all


class Sequences:
    def __init__(self, state: State) -> None:
        self._state = state

    def _refuse(self, place: Context, cause: str, fix: str) -> None:
        self._state.report("warp-unsupported", place, cause, fix)

    def rounds(self, source: Value, place: Context) -> Items:
        """What going through it gives, when compiling."""
        if row := self._state.contents(source, place):
            return replace(row, items=tuple(self._state.usable(item, place) for item in row.items))
        if isinstance(source, Counting):
            cause = "`wt.range` loops at run time, so only a `for` statement can go through it"
            self._refuse(place, cause, "write a `for` statement; or use `range`, which is unrolled")
        return Items((Plain() if isinstance(source, Plain) else UNKNOWN,), exact=False)

    def joined(self, rows: Sequence[Items], place: Context) -> Items:
        items = tuple(item for row in rows for item in row.items)
        if all(row.exact for row in rows) and len(items) <= MAX_ITEMS:
            return Items(items)
        return self._state.summary(items, place)

    def _like(self, original: Value, row: Items) -> Value:
        return self._state.new_list(row) if isinstance(original, ListOf) else row

    def operate(self, symbol: str, left: Value, right: Value, place: Context) -> Value:
        if not isinstance(left, Items | ListOf):
            left, right = right, left
        row = self.rounds(left, place)
        if symbol == "+":
            return self._like(left, self.joined([row, self.rounds(right, place)], place))
        if symbol != "*":
            return Plain()
        n = right.value if isinstance(right, Plain) else None
        if type(n) is int and n <= MAX_ITEMS:
            return self._like(left, self.joined([row] * n, place))
        return self._like(left, self._state.summary(row.items, place))

    def unpacked(self, value: Value, stars: list[bool], place: Context) -> list[Value]:
        """An item for each target."""
        row, count = self.rounds(value, place), len(stars)
        items, spare = list(row.items), len(row.items) - count + 1
        if row.exact and True in stars and spare >= 0:
            star = stars.index(True)
            items[star : star + spare] = [self._state.new_list(Items(row.items[star:][:spare]))]
        if row.exact and len(items) == count:
            return items
        if row.exact:
            cause = f"{len(items)} values cannot be unpacked into {count} names"
            self._state.report("warp-type", place, cause, "make the two counts agree")
        some = self._state.summary(items, place)
        one = some.items[0] if some.items else UNKNOWN
        return [self._state.new_list(some) if star else one for star in stars]

    def _position(self, row: Items, index: Value, place: Context) -> int | None:
        if isinstance(index, Computed):
            cause = "the index of a list or tuple must be known when compiling, but this one is not"
            self._refuse(place, cause, LIST_INDEX_FIX)
        n = index.value if isinstance(index, Plain) else None
        inside = row.exact and isinstance(n, int) and -len(row.items) <= n < len(row.items)
        return n if inside else None

    def item(self, container: Value, index: Value, place: Context) -> Value:
        state = self._state
        if isinstance(container, Computed):
            fix = "to read another lane, use `warp.shuffle(x, lane)`"
            self._refuse(place, "a kernel value cannot be indexed", fix)
            return UNKNOWN
        row = state.contents(container, place)
        if row is None:
            self._position(Items(()), index, place)
            return Plain() if isinstance(container, Plain) else UNKNOWN
        n = self._position(row, index, place)
        if n is not None:
            return state.usable(row.items[n], place)
        picked = state.blend(self.rounds(row, place).items, place)
        if isinstance(index, Computed):
            return UNKNOWN
        return Plain() if isinstance(picked, Plain) and not row.exact else picked

    def sliced(self, container: Value, bounds: list[Value], place: Context) -> Value:
        if isinstance(container, Memory):
            fix = "index one element, or use `load_vector`"
            self._refuse(place, "a Buffer cannot be sliced", fix)
        row, numbers = self._state.contents(container, place), all_known(bounds)
        if row is None:
            return Plain() if isinstance(container, Plain) else UNKNOWN
        if row.exact and numbers and all(n is None or type(n) is int for n in numbers):
            if numbers[2] != 0:
                return self._like(container, Items(row.items[slice(*numbers)]))
        return self._like(container, self._state.summary(row.items, place))

    def set_item(self, container: Value, index: Value, value: Value, place: Context) -> None:
        state = self._state
        if isinstance(container, Plain):
            cause = "a kernel can change only its own lists and Buffers"
            self._refuse(place, cause, "copy it by `list(...)`, or pass an array as a Buffer")
        for cell in container.cells if isinstance(container, ListOf) else ():
            row = state.contents(ListOf((cell,)), place)
            if row is None:
                continue
            n = self._position(row, index, place)
            items = list(row.items)
            if n is not None and isinstance(container, ListOf) and len(container.cells) == 1:
                items[n] = value
            else:  # any of them may be the one
                for k in range(len(items)) if n is None else (n,):
                    items[k] = state.blend([items[k], value], place)
            state.bind(cell, replace(row, items=tuple(items)), place)

    def method(self, made: ListOf, name: str, args: list[Value], place: Context) -> Value:
        state = self._state
        row = state.contents(made, place)
        if row is None:
            return UNKNOWN
        if name == "copy":
            return state.new_list(row)
        if name in ("index", "count"):
            return Plain()
        result: Value = NONE
        if name in ("append", "extend") and args:
            more = Items((args[0],)) if name == "append" else self.rounds(args[0], place)
            row = self.joined([row, more], place)
        elif name == "reverse":
            row = replace(row, items=row.items[::-1])
        elif name == "clear":
            row = Items(())
        elif name == "pop":
            index = args[0] if args else known(-1)
            result, n = self.item(row, index, place), self._position(row, index, place)
            kept = tuple(
                item for k, item in enumerate(row.items) if n not in (k, k - len(row.items))
            )
            row = state.summary(kept, place) if n is None else Items(kept)
        else:
            row = state.summary([*row.items, *args[1:]], place)
        for cell in made.cells:
            state.bind(
                cell, row if len(made.cells) == 1 else state.summary(row.items, place), place
            )
        return result

    def counted(self, bounds: list[Value], place: Context) -> Items:
        """What Python's `range` gives."""
        if any(isinstance(bound, Computed) for bound in bounds):
            cause = "`range` is unrolled when compiling, but this bound exists only at run time"
            self._refuse(place, cause, "write `wt.range`")
        numbers = all_known(bounds)
        if numbers and len(numbers) <= 3 and all(type(n) is int for n in numbers):
            if 0 not in numbers[2:] and not (whole := range(*numbers))[MAX_ITEMS:]:
                return Items(tuple(map(known, whole)))
        return Items((Plain(sample=1),), exact=False)

    def zipped(self, sources: Sequence[Value], place: Context) -> Items:
        rows = [self.rounds(source, place) for source in sources]
        if all(row.exact for row in rows):
            return Items(tuple(map(Items, zip(*(row.items for row in rows), strict=False))))
        items = tuple(self._state.blend(row.items, place) for row in rows)
        return Items((Items(items),), exact=False)
