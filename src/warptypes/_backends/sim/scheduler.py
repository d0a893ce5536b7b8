"""Runs one chunk: decides which threads go next, and when none ever can.

The task at the lowest node runs, and tasks that meet are merged. Threads leave that order only if
they wait in a loop, or if a seed delays them. From then on, collectives hold their threads until
the whole scope has arrived, as the hardware does.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from . import faults, no_progress
from .chunk import Mask, Values
from .deadlock import Deadlock
from .loops import Verdict
from .machine import Machine
from .plan import Node, Plan
from .schedule import Schedule
from .tasks import Task

_FOREVER = 2**63  # a delay that lasts until no other thread can run


class Scheduler:
    def __init__(self, plan: Plan, machine: Machine, schedule: Schedule | None) -> None:
        self._plan, self._nodes = plan, plan.nodes
        self._machine, self._schedule = machine, schedule
        self._clocks = machine.memory.detector.clocks
        self._clocks.in_order = schedule is None
        # Each of these three has at most one task for a node.
        self._ready: dict[int, Task] = {}
        self._held: dict[int, Task] = {}  # until other threads have caught up
        self._waiting: dict[int, Task] = {}  # at the start of a loop, for memory to change
        self._awaited: dict[int, int | None] = {}  # the fingerprint that each of those last saw
        self._delayed: dict[Task, int] = {}  # by the seed, until that many accesses have been made
        self._accesses = self._iterations = self._furthest = 0
        self._splits: dict[int, tuple[Mask, Mask, Mask]] = {}  # by join: two sides, and the whole
        self._forced: Task | None = None
        # A wait at which 64 lanes in step are stuck. From there on, the lanes run apart.
        self._hang: faults.Found | None = None

    @cached_property
    def _deadlock(self) -> Deadlock:
        return Deadlock(self._plan, self._waiting, self._held)

    def run(self, registers: list[Any]) -> None:
        machine, ready = self._machine, self._ready
        ready[0] = Task(0, machine.chunk.everyone, registers)
        while ready or self._unblock():
            task = ready.pop(min(ready))
            if self._clocks.in_order:  # a step count then includes the other side of each branch
                task.steps = machine.steps
            self._run(task)
        if self._hang:
            machine.on_hang(self._hang)

    def _put(self, tasks: dict[int, Task], task: Task) -> None:
        there = tasks.setdefault(task.pc, task)
        if there is not task:
            # A branch's own mask is worth having back, for the thread numbers that it caches.
            *sides, whole = self._splits.pop(task.pc, (None, None, None))
            rejoins = there.mask in sides and task.mask in sides
            there.absorb(task, self._nodes[task.pc].live, whole if rejoins else None)

    def _run(self, task: Task) -> None:
        """Until it ends, is blocked, or is no longer the lowest."""
        machine, nodes, ready = self._machine, self._nodes, self._ready
        while True:
            node = nodes[task.pc]
            if not self._clocks.in_order and (node.first or node.in_step or node.in_step_at_64):
                admitted = self._admit(task, node)
                if admitted is None:
                    return
                task = admitted
            registers = machine.registers = task.registers
            mask = task.mask
            machine.steps = task.steps = task.steps + node.cost
            machine.work += node.cost
            for step, ending in node.steps:
                step(machine, mask)
                for slot in ending:
                    registers[slot] = None
            if node.target is None:
                task.pc += 1
                if task.pc == len(nodes):
                    machine.finished += 1
                    return
            elif node.condition is not None:
                self._branch(task, node, registers[node.condition])
            else:
                task.pc = node.target
                if node.loop and not self._repeats(task, node):
                    return
            if ready and min(ready) <= task.pc:
                return self._put(ready, task)

    def _branch(self, task: Task, node: Node, condition: Values) -> None:
        assert node.target is not None
        whole = task.mask
        taken, rest = task.split(condition)
        if taken:
            taken.pc += 1
        if rest:
            rest.pc = node.target
        if taken and rest:
            self._put(self._ready, rest)
            self._splits[node.join] = taken.mask, rest.mask, whole

    def _repeats(self, task: Task, node: Node) -> bool:
        """Whether the task goes straight on to the loop's next iteration."""
        machine, watch = self._machine, node.watch
        assert node.loop
        self._iterations += 1
        if self._iterations % 16 == 0:
            machine.progress.tick(machine.chunk.first_block)
        machine.check_budget(node.loop.span, task.mask)
        if watch is None or (verdict := watch.end_iteration(machine, task.mask)) is Verdict.BUSY:
            return True
        alone = next(self._others(), None) is None
        if verdict is Verdict.ENDLESS or (verdict is Verdict.OVERDUE and alone):
            self._give_up(task, machine.settings.max_steps)
        if verdict is Verdict.WAITING and not watch.arrays and self._clocks.in_order:
            machine.stop(no_progress.stuck(node.loop, task.mask, no_progress.Obstacles()))
        if verdict is Verdict.POLLING and alone:
            return True
        seen = watch.fingerprint(machine)
        same = task.pc not in self._waiting or self._awaited[task.pc] == seen
        self._awaited[task.pc] = seen if same else None
        self._clocks.in_order = False
        self._put(self._waiting, task)
        return False

    def _give_up(self, task: Task, limit: int | None = None) -> None:
        """The task's loop does not end. If lanes are held in step, see if that is the cause."""
        held = [pc for pc in self._held if self._nodes[pc].in_step_at_64]
        if not held:
            self._machine.stop(self._deadlock.fault(task, limit))
        self._hang = self._deadlock.hang(task, held)
        for pc in held:
            self._put(self._ready, self._held.pop(pc))

    def _in_step(self, node: Node) -> bool:
        return node.in_step or (node.in_step_at_64 and not self._hang)

    def _others(self) -> Iterator[Task]:
        for tasks in (self._ready, self._held, self._waiting):
            yield from tasks.values()
        yield from self._delayed

    def _admit(self, task: Task, node: Node) -> Task | None:
        """Those of the task's threads that may run the node at this moment."""
        if task is self._forced:
            self._forced = None
            return task
        if node.convergence or self._in_step(node):
            self._put(self._held, task)
            return self._release(task.pc)
        if self._schedule and node.delay_chance:
            return self._after_delays(task, node, self._schedule)
        return task

    def _release(self, pc: int) -> Task | None:
        """Those of the threads held at a node that wait for nobody any more."""
        task, node = self._held.pop(pc), self._nodes[pc]
        if task.mask.lanes is None:
            return task
        in_step = self._in_step(node)
        free = self._caught_up(pc) if in_step else _complete(task.mask, node.convergence)
        going, staying = task.split(free)
        if staying:
            self._held[pc] = staying
        return going

    def _caught_up(self, pc: int) -> Values:
        """The warps that have no other lanes up to this node."""
        behind = np.zeros((1, 1, 1), bool)
        for other in self._others():
            if other.pc <= pc:
                assert other.mask.lanes is not None
                behind = behind | other.mask.lanes.any(axis=2, keepdims=True)
        return ~behind

    def _after_delays(self, task: Task, node: Node, schedule: Schedule) -> Task | None:
        assert node.first
        self._accesses += 1
        if due := [other for other, end in self._delayed.items() if end < self._accesses]:
            self._resume(due)
        if self._waiting and schedule.happens(0.25):
            self._wake(self._changed())
        self._furthest = max(self._furthest, task.steps)
        work = self._machine.work - self._machine.work_before
        allowed = schedule.may_delay(
            node.first, task.mask, len(self._delayed), work, self._furthest
        )
        if not allowed or _FOREVER in self._delayed.values():
            return task
        end = _FOREVER
        if (behind := schedule.behind_leaders(node.first, task.mask)) is None:
            if not schedule.happens(node.delay_chance):
                return task
            behind = schedule.laggards(task.mask, alone=not self._ready)
            end = self._accesses + schedule.duration()
        late, going = task.split(behind)
        if late:
            self._delayed[late] = end
        return going

    def _resume(self, tasks: list[Task]) -> None:
        for task in tasks:
            del self._delayed[task]
            self._put(self._ready, task)

    def _changed(self) -> list[int]:
        """The loops whose memory has changed since their threads began to wait."""
        watches, machine = self._plan.watches, self._machine
        return [pc for pc in self._waiting if watches[pc].fingerprint(machine) != self._awaited[pc]]

    def _wake(self, pcs: list[int]) -> None:
        for pc in pcs:
            self._put(self._ready, self._waiting.pop(pc))

    def _unblock(self) -> bool:
        """With nothing ready, find threads that can go on. False if all have finished."""
        if not (self._held or self._waiting or self._delayed):
            return False
        for pc in sorted(self._held):
            if self._in_step(self._nodes[pc]) and (task := self._release(pc)):
                self._put(self._ready, task)
                return True
        if self._schedule and self._delayed:
            delayed = list(self._delayed)
            self._resume(delayed[-1:] if self._schedule.happens(0.5) else delayed)
        elif changed := self._changed():
            self._wake(changed)
        elif self._waiting:
            if self._deadlock.is_certain(self._machine):
                self._give_up(min(self._waiting.values(), key=lambda task: task.mask.threads[0]))
            self._wake(list(self._waiting))
        elif self._held:  # only after a fault that was not raised, such as a false `assume_uniform`
            self._forced = self._held.pop(min(self._held))
            self._put(self._ready, self._forced)
        return bool(self._ready)


def _complete(mask: Mask, size: int) -> Values:
    """Whether all of each thread's aligned run of `size` threads is in the mask."""
    chunk, lanes = mask.chunk, mask.lanes
    assert lanes is not None
    blocks, warps, width = chunk.shape
    if lanes.shape[2] == 1:
        return lanes if size <= width else np.asarray(lanes.all(axis=1, keepdims=True))
    here = mask.broadcast().reshape(blocks, -1)
    here[:, chunk.block_threads - chunk.program.padding :] = True  # nobody waits for padding
    complete = np.asarray(here.reshape(-1, size).all(axis=1))
    if size < width:
        return complete.repeat(size).reshape(chunk.shape)
    return complete.reshape(blocks, warps if size == width else 1, 1)
