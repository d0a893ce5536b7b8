"""Decides when a chunk's blocked threads are blocked for good, and works out why."""

from __future__ import annotations

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from ..._ir.nodes import Op, Space
from ..._ir.operations import OPS
from . import faults, no_progress
from .loops import Watch
from .machine import Machine
from .plan import Plan
from .tasks import Task

_REPEATS = 4  # of one state, as a seed may take another way out of it


class Deadlock:
    """`waiting` are the tasks at the start of a loop, and `held` those before a collective."""

    def __init__(self, plan: Plan, waiting: dict[int, Task], held: dict[int, Task]) -> None:
        self._plan, self._waiting, self._held = plan, waiting, held
        self._states: Counter[bytes] = Counter()

    def is_certain(self, machine: Machine) -> bool:
        """No thread can run, and nothing that a loop waits for has changed."""
        state = self._state(machine)
        self._states[state] += 1
        return self._states[state] > _REPEATS

    def _state(self, machine: Machine) -> bytes:
        watches = self._plan.watches
        state = hashlib.blake2b(repr([w.fingerprint(machine) for w in watches.values()]).encode())
        for tasks in (self._waiting, self._held):
            for pc, task in sorted(tasks.items()):
                state.update(b"%d" % pc + task.mask.threads.tobytes())
                irrelevant = watches[pc].irrelevant if tasks is self._waiting else set()
                for slot in set(self._plan.nodes[pc].live) - irrelevant:
                    if isinstance(values := task.registers[slot], np.ndarray):
                        state.update(task.mask.pick(values).tobytes())
        return state.digest()

    def fault(self, task: Task, limit: int | None) -> faults.Found:
        """Of a task at the start of a loop, in which it is stuck or has run for `limit` steps."""
        watch, chunk = self._plan.watches[task.pc], task.mask.chunk
        stores, unstarted = self._stores(watch), chunk.first_block + chunk.blocks
        may_help = unstarted < math.prod(chunk.grid) and any(
            store.array.space is Space.GLOBAL for store in stores.values()
        )
        others = {pc: op for pc, op in stores.items() if not self._is_left_to_waiters(op, watch)}
        blocker = next(self._blockers(others, self._held), None)
        obstacles = no_progress.Obstacles(blocker, unstarted if may_help else None)
        if limit is None:
            return no_progress.stuck(watch.loop, task.mask, obstacles)
        return no_progress.too_long(
            watch.loop, task.mask, limit, obstacles if watch.may_wait else None
        )

    def hang(self, task: Task, held: list[int]) -> faults.Found:
        """Of a task that waits for the lanes of its own warp that are held at these nodes."""
        self._states.clear()
        watch = self._plan.watches[task.pc]
        return no_progress.hang(
            watch.loop, task.mask, next(self._blockers(self._stores(watch), held), None)
        )

    def _stores(self, watch: Watch) -> dict[int, Op]:
        """By node: those that could end the loop."""
        return {
            pc: op
            for pc, node in enumerate(self._plan.nodes)
            if (op := node.first) and OPS[op.name].writes and op.array in watch.arrays
        }

    def _is_left_to_waiters(self, store: Op, watch: Watch) -> bool:
        """Whether it is under the same test of the thread as the wait, such as `thread == 0`."""
        dependences = self._plan.traits.dependences
        tests = dependences.conditions(watch.loop)
        return bool(tests) and all(
            any(dependences.alike(test, other) for other in dependences.conditions(store))
            for test in tests
        )

    def _blockers(
        self, stores: dict[int, Op], held: Iterable[int]
    ) -> Iterator[no_progress.Blocker]:
        nodes = self._plan.nodes
        for start in sorted(held):
            for pc, store in stores.items():
                if pc > start:
                    yield no_progress.Blocker(store.span, nodes[start].span, nodes[start].in_step)
