"""A slow, simple race detector: a vector clock a thread, and every access ever made."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from warptypes._backends.sim.observer import Observer
from warptypes._ir.nodes import Op, Space


class Access(NamedTuple):
    thread: int
    time: int
    writes: bool
    atomic: bool
    stored: int | None  # by an ordinary store


class ReferenceDetector(Observer):
    """Follows a run of a kernel on one-dimensional i32 arrays that start as zeros."""

    def __init__(self, threads, atomic_order=np.arange):
        self.atomic_order = atomic_order
        self.clocks = np.eye(threads, dtype=int)
        self.values = defaultdict(int)
        self.history = defaultdict(list)
        self.published = {}
        self.racy_lines = []

    def statement(self, op, mask, operands):
        if not isinstance(op, Op) or not (op.name == "sync" or "array" in op.attrs):
            return
        chunk = mask.chunk
        rows = list(
            zip(
                (mask.threads + chunk.first_thread).tolist(),
                *(mask.pick(v).tolist() for v in operands),
                strict=True,
            )
        )
        if "order" in op.attrs:
            rows = [rows[n] for n in self.atomic_order(len(rows))]
        if op.name == "sync":
            scopes = defaultdict(list)
            for thread, *members in rows:
                scopes[thread // op.attrs.get("size", chunk.block_threads), *members].append(thread)
            for members in scopes.values():
                self.clocks[members] = self.clocks[members].max(0)
                self.clocks[members, members] += 1
        else:
            for thread, index, *values in rows:
                block = thread // chunk.block_threads if op.array.space is Space.SHARED else None
                self._access(op, thread, (op.array, block, index), values)

    def _access(self, op, thread, place, values):
        name, order, clock = op.name, op.attrs.get("order"), self.clocks[thread]
        writes = "load" not in name and not (
            name == "atomic_cas" and self.values[place] != values[0]
        )
        if order in ("acquire", "acq_rel") and place in self.published:
            np.maximum(clock, self.published[place], out=clock)
        mine = Access(
            thread, clock[thread], writes, order is not None, values[0] if name == "store" else None
        )
        for other in self.history[place]:
            excused = (mine.atomic and other.atomic) or (
                mine.stored is not None and mine.stored == other.stored
            )
            if (writes or other.writes) and not excused and other.time > clock[other.thread]:
                self.racy_lines.append(op.span.lineno)
        self.history[place].append(mine)
        if writes:
            self.values[place] = values[-1] + (self.values[place] if name == "atomic_add" else 0)
            if name in ("store", "atomic_store"):
                self.published.pop(place, None)
            if order in ("release", "acq_rel"):
                self.published[place] = np.maximum(clock, self.published.get(place, 0))
                clock[thread] += 1
