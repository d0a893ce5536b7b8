"""Runs a loop's rounds, under the watchdog's eye."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import count

from ..._ir.nodes import Op, Operand, Region
from . import faults, watchdog
from .chunk import Mask
from .machine import Machine, Step, Stopped


def repeating(loop: Region, body: Step, slot: Callable[[Operand], int]) -> Step:
    deciders = cache(lambda: watchdog.Deciders(loop))

    def repeats(machine: Machine, mask: Mask, seen: set[bytes]) -> bool:
        """Memory can be large, so it is looked at only when the variables have repeated."""
        values = [machine.registers[slot(v)] for v in deciders().variables]
        state = watchdog.digest([mask.lanes, *values])
        if state in seen:
            state += watchdog.digest([machine.memory.storages[a].data for a in deciders().arrays])
            if state in seen:
                return True
        seen.add(state)
        return False

    def sampled(machine: Machine, mask: Mask) -> tuple[Mask | None, dict[Op, float]]:
        gaps: dict[Op, float] = {}
        outer, machine.gaps = machine.gaps, gaps
        going = body(machine, mask)
        machine.gaps = outer
        return going, {op: gaps[op] for op in deciders().comparisons if op in gaps}

    def run(machine: Machine, mask: Mask) -> None:
        patience = watchdog.Patience(machine.steps, machine.settings.max_steps)
        look, seen = watchdog.FIRST_LOOK, set[bytes]()
        for rounds in count(1):
            gaps = None
            if loop.counted or machine.steps < patience.next_sample:
                going = body(machine, mask)
            else:
                going, gaps = sampled(machine, mask)
            if going is None:
                return
            mask = going
            if rounds % 16 == 0:
                machine.progress.tick(machine.chunk.first_block)
            if loop.counted or (rounds < look and gaps is None):
                continue
            where = loop, machine.chunk, int(mask.threads[0]), len(mask.threads)
            if gaps is not None and not patience.goes_on(gaps, machine.steps):
                machine.on_fault(faults.too_long(*where, machine.settings.max_steps))
                raise Stopped
            if rounds >= look and repeats(machine, mask, seen):
                machine.on_fault(faults.stuck(*where))
                raise Stopped
            if rounds == look + watchdog.LOOK_ROUNDS:
                look, seen = 2 * look, set()

    return run
