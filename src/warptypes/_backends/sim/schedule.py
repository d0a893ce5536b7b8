"""The choices that a seed makes: resident blocks, delayed threads, and the order of atomics.

This is delay-bounded scheduling. Threads run in the default order, but before an access some of
them may be held back while the others go on. Only there can an order make a difference.
"""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import count

import numpy as np

from ..._core.scalars import is_integer
from ..._ir.nodes import Array, Op, Space
from ..._ir.operations import OPS
from .chunk import Mask, Values

_COMMUTING = {f"atomic_{name}" for name in ("add", "min", "max", "and", "or", "xor")}
# Delayed threads run the same code again later, at the cost of the whole chunk. So delays stop
# while a chunk has taken this many times the steps of the default order.
_SMALL_CHUNK_THREADS = 2**13
_SLOWDOWN = {True: 4.0, False: 1.5}  # by whether the chunk is small
_MOST_DELAYED = {True: 4, False: 1}
_FREE_STEPS = 1500  # more for a launch's first chunk, if it is small
_DURATIONS = (1, 3, 12, *[4096] * 7)  # in accesses by the other threads


def commutes(op: Op) -> bool:
    """Whether no order of this atomic's threads can be told from another."""
    return (
        op.name in _COMMUTING
        and (not op.results or "unread" in op.attrs)
        and op.attrs["order"] == "relaxed"
        and is_integer(op.attrs.get("dtype", op.array.dtype))
    )


def ignores_order(ops: list[Op]) -> bool:
    """Whether every schedule gives the same results and meets the same races."""
    atomics: dict[Array, list[Op]] = defaultdict(list)
    for op in ops:
        if OPS[op.name].atomic:
            atomics[op.array].append(op)
    return all(
        len({(op.name, op.attrs.get("dtype")) for op in on_array}) == 1
        and all(commutes(op) or op.name == "atomic_load" for op in on_array)
        for on_array in atomics.values()
    )


def delay_chances(ops: list[Op]) -> dict[Op, float]:
    """For each operation whose time can matter: a few delays a run, and most of them at atomics."""
    written = {op.array for op in ops if OPS[op.name].writes and op.array.space is not Space.LOCAL}
    uses = [op for op in ops if OPS[op.name].reads or OPS[op.name].writes]
    atomic = [op for op in uses if op.array in written and OPS[op.name].atomic]
    others = [op for op in uses if op.array in written and not OPS[op.name].atomic]
    others += [op for op in ops if op.name == "print"]
    return {op: min(0.7, 4 / len(atomic)) for op in atomic} | {
        op: min(0.3 if atomic else 0.5, 2 / len(others)) for op in others
    }


class Schedule:
    def __init__(self, seed: int, order_matters: bool) -> None:
        self._seed, self._order_matters = seed, order_matters
        self._random = random.Random(seed)
        self._generator = np.random.default_rng(seed)
        self._led: set[Op] = set()

    def waves(self, most: int, may_wait: bool) -> Iterator[int]:
        """How many blocks are resident together, wave after wave.

        Of any four seeds in a row, one starts with single blocks and one with a few. Later waves
        grow, so that a large launch stays quick.
        """
        resident = (most, 1, most, self._random.randint(2, 6))[self._seed % 4]
        for wave in count():
            yield min(resident, most)
            if resident >= most:
                resident = max(1, most - self._random.randrange(most // 8 + 1))
            elif wave >= (64 if may_wait else 4):
                resident *= 8

    def permutation(self, length: int) -> Values:
        return self._generator.permutation(length)

    def may_delay(self, op: Op, mask: Mask, delayed: int, work: int, furthest: int) -> bool:
        """`work` is the chunk's steps so far, and `furthest` the most that one thread has taken."""
        chunk = mask.chunk
        small = chunk.size <= _SMALL_CHUNK_THREADS
        if not small and not (self._order_matters and OPS[op.name].atomic):
            return False
        free = _FREE_STEPS if small and not chunk.first_block else 0
        return delayed < _MOST_DELAYED[small] and work <= _SLOWDOWN[small] * furthest + free

    def behind_leaders(self, op: Op, mask: Mask) -> Values | None:
        """Two orders that chance seldom gives, though they show most missing syncs and waits.

        In one seed of eight, each block's first warp runs ahead of the others as far as it can. In
        another, the last block does. Gives the threads that stay behind.
        """
        blocks, warps, _ = mask.chunk.shape
        if self._seed % 8 not in (4, 6) or op in self._led or not OPS[op.name].atomic:
            return None
        if self._seed % 8 == 4:
            behind = np.arange(warps).reshape(1, -1, 1) > 0
        else:
            behind = np.arange(blocks).reshape(-1, 1, 1) < blocks - 1
        if mask.where(behind) in (None, mask):
            return None
        self._led.add(op)
        return behind

    def happens(self, chance: float) -> bool:
        return self._random.random() < chance

    def duration(self) -> int:
        return self._random.choice(_DURATIONS)

    def laggards(self, mask: Mask, alone: bool) -> Values:
        """Which threads to hold back. If the mask's are `alone` in running, it is not all."""
        blocks, warps, width = mask.chunk.shape
        if alone or self.happens(0.6):
            shapes = [(blocks, 1, 1), (1, warps, 1), (blocks, warps, 1)]
            self._random.shuffle(shapes)
            # Lanes of a warp part ways only now and then, unless there is nothing else to part.
            if self.happens(0.15):
                shapes.insert(0, (1, 1, width))
            for shape in [*shapes, (1, 1, width)] if alone else shapes:
                if (chosen := self._some(mask, shape)) is not None:
                    return chosen
        return np.full((1, 1, 1), not alone)

    def _some(self, mask: Mask, shape: tuple[int, int, int]) -> Values | None:
        """Some of the blocks, warps or lanes that the mask has threads of, but not all."""
        others = tuple(axis for axis, extent in enumerate(shape) if extent == 1)
        present = np.flatnonzero(mask.broadcast().any(axis=others))
        if len(present) < 2:
            return None
        if self.happens(0.5):  # else the earlier ones lag, which the default order never shows
            self._generator.shuffle(present)
        most = len(present) - 1
        chosen = np.zeros(shape, bool)
        chosen.flat[
            present[: self._random.choice((1, most, *[self._random.randint(1, most)] * 2))]
        ] = 1
        return chosen
