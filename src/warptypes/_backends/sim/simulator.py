"""One launch on NumPy, chunk after chunk."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..._core.errors import Code
from ..._ir.nodes import Array, Program, Region, ops_in, shared_arrays, walk
from ..._ir.operations import OPS, RELEASING, Kind
from ..._passes.pipeline import for_simulator
from . import faults
from .chunk import Chunk
from .machine import Machine, Stopped
from .memory import Memory
from .observer import Observer
from .plan import Plan
from .progress import Progress
from .races import Use, uses_of, worth_recording
from .settings import DEFAULT_MAX_STEPS, Settings
from .storage import Storage
from .watchdog import Deciders

CHUNK_THREADS = 2**17  # larger chunks are no faster
# For a `while` loop, whose limit must come within seconds, and where threads have their own clocks.
_SMALL_CHUNK_THREADS = 2**15
CHUNK_SHARED_ELEMENTS = 2**20
_REHEARSED_BLOCKS = 8
_SLOW_ROUND_THREADS = 4096


class Simulator:
    """Runs one expanded program."""

    def __init__(self, program: Program) -> None:
        self._program = program = for_simulator(program)
        self._plans: dict[bool, Plan] = {}
        self._shared = shared_arrays(program)
        accesses = [op for op in ops_in(program.body) if OPS[op.name].kind is Kind.ACCESS]
        uses: dict[Array, set[Use]] = defaultdict(set)
        for op in accesses:
            uses[op.array].update(uses_of(op))
        self._recorded = {array: worth_recording(used) for array, used in uses.items()}
        self._releasing = frozenset(
            op.array for op in accesses if op.attrs.get("order") in RELEASING
        )
        syncs = [op for op in ops_in(program.body) if op.name == "sync"]
        self._syncs_nest = not (any(op.args for op in syncs) or self._releasing)
        self._lanes_sync = any(
            op.args or op.attrs.get("size", program.width) < program.width for op in syncs
        )
        self._written = {op.array for op in accesses if OPS[op.name].writes}
        whiles = [
            s for s in walk(program.body) if isinstance(s, Region) and s.loop and not s.counted
        ]
        self._may_not_end = bool(whiles)
        self._may_wait = any(OPS[op.name].atomic for op in accesses) and any(
            Deciders(loop).may_wait for loop in whiles
        )

    def run(
        self,
        grid: tuple[int, int, int],
        args: Sequence[Any],
        settings: Settings | None = None,
        on_fault: faults.Handler = faults.raise_it,
        observer: Observer | None = None,
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> None:
        """`args` go with the program's parameters. If this raises, the arrays are as they were."""
        settings = settings or Settings(max_steps)
        program, blocks = self._program, math.prod(grid)
        together = min(self._blocks_in_a_chunk(), blocks)
        backups = [
            (a, a.copy()) for p, a in zip(program.params, args, strict=True) if p in self._written
        ]
        progress = Progress(program.name, blocks)

        def restore() -> None:
            for array, backup in backups:
                array[...] = backup

        def run_blocks(count: int, step: int, handler: faults.Handler, real: bool) -> None:
            watcher = observer if real else None
            memory = self._memory(args, step, handler, watcher)
            machine = Machine(memory, grid, settings, handler, watcher, progress, prints=real)
            with suppress(Stopped):
                self._run_chunks(machine, args, count, step)

        def in_rehearsal(found: faults.Found) -> None:
            if found.error.code == Code.NO_PROGRESS or on_fault is faults.raise_it:
                on_fault(found)

        try:
            with np.errstate(all="ignore"):
                if count := self._blocks_to_rehearse(blocks, together):
                    run_blocks(count, 1, in_rehearsal, real=False)
                    restore()
                run_blocks(blocks, together, on_fault, real=True)
        except BaseException:
            restore()
            raise
        finally:
            progress.clear()

    def _blocks_in_a_chunk(self) -> int:
        threads = CHUNK_THREADS
        if self._may_not_end or self._lanes_sync or self._releasing:
            threads = min(threads, _SMALL_CHUNK_THREADS)
        shared = sum(math.prod(array.shared_shape or ()) for array in self._shared)
        fitting = min(threads // self._program.threads, CHUNK_SHARED_ELEMENTS // max(1, shared))
        return max(1, fitting)

    def _blocks_to_rehearse(self, blocks: int, together: int) -> int:
        """The first blocks may run once more, each by itself, as on a very small GPU.

        That shows a wait for a later block, which running in step would hide. It also brings an
        endless loop to the step limit far sooner than a whole chunk would.
        """
        if self._may_wait:
            return min(blocks - 1, _REHEARSED_BLOCKS)
        return int(self._may_not_end and together * self._program.threads > _SLOW_ROUND_THREADS)

    def _memory(
        self, args: Sequence[Any], blocks: int, on_fault: faults.Handler, observer: Observer | None
    ) -> Memory:
        program = self._program
        storages = {
            p: Storage(p, a)
            for p, a in zip(program.params, args, strict=True)
            if isinstance(p, Array)
        }
        for array in self._shared:
            storages[array] = Storage(
                array, np.zeros((blocks, *(array.shared_shape or ())), array.dtype)
            )
        return Memory(
            storages,
            self._recorded,
            self._releasing,
            self._syncs_nest,
            blocks * program.threads,
            on_fault,
            observer,
        )

    def _run_chunks(self, machine: Machine, args: Sequence[Any], blocks: int, step: int) -> None:
        program, observed = self._program, machine.observer is not None
        if observed not in self._plans:
            self._plans[observed] = Plan(program, observed)
        plan = self._plans[observed]
        scalars = [
            (plan.slot(param), np.full((1, 1, 1), arg))
            for param, arg in zip(program.params, args, strict=True)
            if not isinstance(param, Array)
        ]
        for first in range(0, blocks, step):
            chunk = Chunk(first, min(step, blocks - first), program.threads, program.width)
            registers = plan.registers.copy()
            for slot, value in scalars:
                registers[slot] = value
            machine.begin(chunk, registers)
            plan.run(machine, chunk.everyone)
            machine.progress.tick(first + chunk.blocks)
