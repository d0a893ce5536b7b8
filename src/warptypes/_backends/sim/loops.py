"""Watches a loop that may wait, or may never end."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from ..._ir.nodes import Operand, Region
from .chunk import Mask, Values, bits_of
from .machine import Machine
from .watchdog import Deciders, Patience

# A loop that reads no atomic is looked at from this iteration on, for a few iterations at a time.
_FIRST_LOOK = 32
_LOOK_LENGTH = 6
# Iterations over unchanging memory, after which other threads get a turn. While all threads are in
# the default order, that is put off so that a loop which ends by itself leaves the order alone.
_LONG_POLL, _LONG_POLL_IN_ORDER = 64, 1024
_NO_FINGERPRINT = np.full((1, 1, 1), -1)


class Verdict(Enum):
    BUSY = auto()
    WAITING = auto()  # its state has repeated, so only other threads can end it
    POLLING = auto()  # it is probably waiting
    OVERDUE = auto()  # for the first time
    ENDLESS = auto()


class _State(NamedTuple):
    """Never changed in place, as threads that part ways each take it along."""

    iteration: int
    patience: Patience
    fewest: int  # threads that were in the loop
    finished: int  # as Machine's
    threads: int  # at the last snapshot
    overdue: bool = False


class Watch:
    """Its state is in registers, so it follows threads as they part and reunite.

    It finds cycles by Brent's method: a snapshot at each power of two, compared with what follows.
    """

    def __init__(
        self,
        loop: Region,
        deciders: Deciders,
        live: set[int],
        slot: Callable[[Operand], int],
        register: Callable[[], int],
    ) -> None:
        self.loop, self.arrays, self.may_wait = loop, deciders.arrays, deciders.may_wait
        self._first_look = 0 if deciders.may_wait else _FIRST_LOOK
        self._snapshots = {s: register() for s in sorted(live & set(map(slot, deciders.variables)))}
        self._state, self._memory, self.samples = register(), register(), register()
        self.registers = (self._state, self._memory, self.samples, *self._snapshots.values())
        self.irrelevant = {*self.registers, *map(slot, deciders.others)}  # to the loop's end

    def fingerprint(self, machine: Machine) -> int:
        """Of the memory that the loop tests."""
        storages = machine.memory.storages
        return abs(hash(tuple(storages[array].fingerprint() for array in self.arrays))) >> 1

    def enter(self, machine: Machine, mask: Mask) -> None:
        registers = machine.registers
        registers[self._state] = _State(
            0, _patience(machine), mask.count, machine.finished, mask.count
        )
        registers[self._memory] = _NO_FINGERPRINT
        for variable, snapshot in self._snapshots.items():
            registers[snapshot] = registers[variable]

    def start_iteration(self, machine: Machine, mask: Mask) -> None:
        registers = machine.registers
        state: _State = registers[self._state]
        n = state.iteration
        if n >= self._first_look and not n & n - 1:
            if state.threads != mask.count:
                registers[self._state] = state._replace(threads=mask.count)
            registers[self._memory] = np.full((1, 1, 1), self.fingerprint(machine))
            for variable, snapshot in self._snapshots.items():
                registers[snapshot] = registers[variable]
        due = not self.loop.counted and state.patience.wants_sample(machine.steps)
        registers[self.samples] = {} if due else None

    def end_iteration(self, machine: Machine, mask: Mask) -> Verdict:
        registers = machine.registers
        n, patience, fewest, finished, threads, overdue = registers[self._state]
        machine.polls += self.may_wait
        verdict = Verdict.BUSY if n < self._first_look else self._look(machine, mask, n)
        if self.may_wait and (mask.count < fewest or machine.finished > finished):
            # As with a lock: other threads are getting through, so a long wait is no fault.
            patience, fewest, finished = (
                _patience(machine),
                min(fewest, mask.count),
                machine.finished,
            )
        elif registers[self.samples] is not None:
            patience = patience.after(dict(registers[self.samples]), machine.steps)
            if patience is None:
                verdict = Verdict.OVERDUE if self.may_wait and not overdue else Verdict.ENDLESS
                patience, overdue = _patience(machine), True
        n = n + 1 if verdict is Verdict.BUSY else self._first_look
        registers[self._state] = _State(n, patience, fewest, finished, threads, overdue)
        return verdict

    def _look(self, machine: Machine, mask: Mask, n: int) -> Verdict:
        if not self.may_wait and (since := n - (1 << n.bit_length() - 1)) >= _LOOK_LENGTH:
            for array in self.arrays if since == _LOOK_LENGTH else ():
                machine.memory.storages[array].stop_watching()
            return Verdict.BUSY
        registers = machine.registers
        # Threads that leave change a Group. Out of order, the scheduler looks at all of them.
        in_order = machine.memory.detector.clocks.in_order
        if in_order and mask.count != registers[self._state].threads:
            return Verdict.BUSY
        if mask.where(registers[self._memory] != self.fingerprint(machine)):
            return Verdict.BUSY
        if all(_same(mask, registers[a], registers[b]) for a, b in self._snapshots.items()):
            return Verdict.WAITING
        is_long = n + 1 >= (_LONG_POLL_IN_ORDER if in_order else _LONG_POLL)
        polls = self.may_wait and is_long and not n & n + 1
        return Verdict.POLLING if polls else Verdict.BUSY


def _patience(machine: Machine) -> Patience:
    return Patience(machine.settings.max_steps, machine.steps, machine.steps)


def _same(mask: Mask, a: Values, b: Values) -> bool:
    return a is b or not mask.where(bits_of(a) != bits_of(b))
