"""The `no-progress` faults in words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..._core.errors import Code, KernelFault, Note, Span
from ..._ir.nodes import Region
from .chunk import Mask
from .faults import Found, who

_KEEP_IN_STEP = "Wait only for other warps, or take and release a lock within one iteration"


class Blocker(NamedTuple):
    """A store that could end a wait, and the place before it where its threads are held."""

    store: Span
    held_at: Span
    in_step: bool  # by a Group, rather than by a collective

    @property
    def notes(self) -> list[Note]:
        return [Note("they wait here", self.held_at), Note("the store", self.store)]

    @property
    def fix(self) -> str:
        held, store = self.held_at.lineno, self.store.lineno
        waiting = f"wait for this one at line {held}, and never reach the store at line {store}"
        if self.in_step:
            return (
                f"a warp stays in step around a Group, so its other lanes {waiting}. "
                f"{_KEEP_IN_STEP} of the loop"
            )
        return f"other threads {waiting}. If that is the awaited store, put it before line {held}"


class Obstacles(NamedTuple):
    """What may keep an awaited store from being made."""

    blocker: Blocker | None = None
    unstarted: int | None = None  # the first such block, if a later block could make the store

    @property
    def notes(self) -> list[Note]:
        return self.blocker.notes if self.blocker else []

    @property
    def fixes(self) -> list[str]:
        fixes = [self.blocker.fix] if self.blocker else []
        if self.unstarted is not None:
            fixes.append(
                f"if a later block is to make the store: block {self.unstarted} may not start "
                "until this one ends, so wait only for a block that started before it. For a "
                "barrier over the grid, use two launches"
            )
        return fixes


def _found(
    span: Span, mask: Mask, cause: str, fixes: list[str], notes: Sequence[Note] = ()
) -> Found:
    """`cause` has `{}` for the threads' name."""
    chunk = mask.chunk
    thread = chunk.first_thread + int(mask.threads[0])
    cause = cause.format(who(chunk.program, chunk.grid, thread, mask.count))
    error = KernelFault(Code.NO_PROGRESS, cause, ". Otherwise, ".join(fixes), span, notes)
    return Found(error, thread, mask.count)


def stuck(loop: Region, mask: Mask, obstacles: Obstacles) -> Found:
    cause = "{} can never leave this loop: nothing that it tests changes"
    fix = "update what the loop tests, or check that the store it waits for is made"
    return _found(loop.span, mask, cause, [*obstacles.fixes, fix], obstacles.notes)


def hang(loop: Region, mask: Mask, blocker: Blocker | None) -> Found:
    cause = "{} can never leave this loop: it waits for another lane of its own warp"
    fix = (
        "a warp of 64 lanes stays in step around a loop that reads an atomic, so no lane goes on "
        f"until all have left the loop. {_KEEP_IN_STEP}: `while True:`, and under `if` the lock "
        "is taken, the work, the release and `break`"
    )
    notes = [Note("that lane never gets to this store", blocker.store)] if blocker else []
    return _found(loop.span, mask, cause, [fix], notes)


def too_long(loop: Region, mask: Mask, limit: int, obstacles: Obstacles | None) -> Found:
    """A loop that tests no atomic has no `obstacles`."""
    cause = f"{{}} is still in this loop after {limit:,} steps, with no end in sight"
    longer = f"raise the limit: `kernel.using(max_steps={10 * limit:_})`"
    if obstacles is None:
        fix = f"if the loop does end, write it with `wt.range`, which has no limit, or {longer}"
        return _found(loop.span, mask, cause, [fix])
    fix = (
        "check that the loop's test can come true: that the store it waits for is made, and that "
        f"its own updates do not hide it. Only if the loop is long work, {longer}"
    )
    return _found(loop.span, mask, cause, [*obstacles.fixes, fix], obstacles.notes)


def over_budget(span: Span, mask: Mask, budget: int) -> Found:
    cause = f"the launch has used its budget of {budget:,} steps, and {{}} is still running"
    fix = "check the bounds of the loops, or share the work among more threads"
    return _found(span, mask, cause, [fix])
