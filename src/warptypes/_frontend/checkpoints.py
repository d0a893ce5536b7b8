"""What the kernel's lists held when each open branch, region and loop began.

A list is recorded when it is first changed, so a construct pays only for the lists that it uses.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import Any, TypeAlias

from .lists import AtLoopHead, Contents, KernelList

Rows: TypeAlias = dict[int, tuple[KernelList, Contents]]  # by the moment at which each was made


@dataclass(eq=False)
class Checkpoint:
    moment: int
    rows: Rows = field(default_factory=dict)  # of the older lists that have changed since


@dataclass(eq=False)
class LoopEntry:
    moment: int
    carry: Callable[[Any], Any]
    heads: dict[int, tuple[KernelList, AtLoopHead]] = field(default_factory=dict)


class Checkpoints:
    def __init__(self, check_change: Callable[[KernelList], None]) -> None:
        self._check_change = check_change
        self.loops: list[LoopEntry] = []
        self._open: list[Checkpoint] = []
        self._on_this_path: dict[int, weakref.ref[KernelList]] = {}  # oldest first
        self._now = count(1).__next__

    def new_list(self, items: Iterable[Any]) -> KernelList:
        items = list(items)  # a generator may open and close checkpoints
        made = KernelList(items, self, self._now())
        self._on_this_path[made.moment] = weakref.ref(made)
        return made

    @contextmanager
    def checkpoint(self) -> Iterator[Checkpoint]:
        self._open.append(Checkpoint(self._now()))
        try:
            yield self._open[-1]
        finally:
            self._open.pop()

    @contextmanager
    def loop(self, carry: Callable[[Any], Any]) -> Iterator[LoopEntry]:
        self.loops.append(LoopEntry(self._now(), carry))
        try:
            yield self.loops[-1]
        finally:
            self.loops.pop()

    def check_change(self, made: KernelList) -> None:
        self._check_change(made)

    def enter_loops(self, made: KernelList) -> None:
        """At its first use in a loop, a list is changed as if the loop had only just begun."""
        for loop in self.loops:
            if loop.moment > made.entered:
                self.record(made, loop.moment)
                head = AtLoopHead(made.snapshot(), loop.carry)
                loop.heads[made.moment], made.entered = (made, head), loop.moment
                made.restore(head.contents)

    def record(self, made: KernelList, changed_at: float = float("inf")) -> None:
        for checkpoint in reversed(self._open):
            if checkpoint.moment < made.moment or made.moment in checkpoint.rows:
                return
            if checkpoint.moment < changed_at:
                checkpoint.rows[made.moment] = made, made.snapshot()

    def _younger_than(self, checkpoint: Checkpoint) -> list[int]:
        return list(takewhile(checkpoint.moment.__lt__, reversed(self._on_this_path)))

    def since(self, checkpoint: Checkpoint) -> Rows:
        """The lists that have been changed or made since then, as they are now."""
        rows = {key: (made, made.snapshot()) for key, (made, _) in checkpoint.rows.items()}
        for key in reversed(self._younger_than(checkpoint)):
            if (made := self._on_this_path[key]()) is None:
                del self._on_this_path[key]
            else:
                rows[key] = made, made.snapshot()
        return rows

    def rewind(self, checkpoint: Checkpoint) -> None:
        for made, contents in checkpoint.rows.values():
            made.restore(contents)
        self.keep_only(checkpoint, ())

    def keep_only(self, checkpoint: Checkpoint, lists: Iterable[KernelList]) -> None:
        """Of the lists made since the checkpoint, just these are on the path from here on."""
        for key in self._younger_than(checkpoint):
            del self._on_this_path[key]
        for made in sorted(lists, key=lambda made: made.moment):
            self._on_this_path[made.moment] = weakref.ref(made)
