"""Decides when a chunk's blocked threads are blocked for good, and works out why."""

from __future__ import annotations

import hashlib
import math
from collections import Counter

import numpy as np

from ..._ir.nodes import Space
from ..._ir.operations import OPS
from . import faults
from .machine import Machine
from .plan import Plan
from .tasks import Task

_REPEATS = 4  # of one state, as a seed may take another way out of it


class Deadlock:
    """`waiting` are the tasks at the start of a loop, and `held` those before a collective."""

    def __init__(self, plan: Plan, waiting: dict[int, Task], held: dict[int, Task]) -> None:
        self._plan, self._waiting, self._held = plan, waiting, held
        self._states: Counter[bytes] = Counter()

    def check(self, machine: Machine) -> None:
        """No thread can run, and nothing that a loop waits for has changed."""
        state = self._state(machine)
        self._states[state] += 1
        if self._states[state] > _REPEATS:
            machine.stop(self._fault())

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

    def _fault(self) -> faults.Found:
        task = min(self._waiting.values(), key=lambda task: task.mask.threads[0])
        nodes, watch, chunk = self._plan.nodes, self._plan.watches[task.pc], task.mask.chunk
        stores = [
            (pc, op)
            for pc, node in enumerate(nodes)
            if (op := node.first) and OPS[op.name].writes and op.array in watch.arrays
        ]
        blockers = (
            faults.Blocker(store.span, nodes[held].span, nodes[held].in_step)
            for held in sorted(self._held)
            for pc, store in stores
            if pc > held
        )
        unstarted = chunk.first_block + chunk.blocks
        may_help = unstarted < math.prod(chunk.grid) and any(
            store.array.space is Space.GLOBAL for _, store in stores
        )
        return faults.stuck(
            watch.loop, task.mask, next(blockers, None), unstarted if may_help else None
        )
