"""One launch on NumPy, chunk after chunk."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..._core.errors import Code
from ..._ir.nodes import Array, Program, Region, Space, arrays_in, ops_in, walk
from ..._ir.operations import OPS, RELEASING, Kind
from ..._passes.pipeline import for_simulator
from . import faults
from .backup import Backup
from .chunk import Chunk
from .machine import Machine, Stopped
from .memory import Memory
from .observer import Observer
from .plan import Plan
from .progress import Progress
from .races import Use, uses_of, worth_recording
from .settings import Settings
from .storage import Storage
from .tables import is_large, untouched
from .watchdog import Deciders

CHUNK_THREADS = 2**17  # larger chunks are no faster
# For a `while` loop, whose limit must come within seconds, and where threads have their own clocks.
_SMALL_CHUNK_THREADS = 2**15
CHUNK_SHARED_ELEMENTS = 2**20
_CHUNK_LOCAL_ELEMENTS = 2**22
_REHEARSED_BLOCKS = 8
_SLOW_ROUND_THREADS = 4096


class Simulator:
    """Runs one expanded program."""

    def __init__(self, program: Program) -> None:
        self._program = program = for_simulator(program)
        self._plans: dict[bool, Plan] = {}
        self._shared, self._local, self._tables = (
            arrays_in(program, space) for space in (Space.SHARED, Space.LOCAL, Space.CONSTANT)
        )
        accesses = [op for op in ops_in(program.body) if OPS[op.name].kind is Kind.ACCESS]
        uses: dict[Array, set[Use]] = defaultdict(set)
        for op in accesses:
            uses[op.array].update(uses_of(op))
        self._recorded = {
            array: worth_recording(used)
            for array, used in uses.items()
            if array.space is not Space.LOCAL
        }
        self._releasing = frozenset(
            op.array for op in accesses if op.attrs.get("order") in RELEASING
        )
        syncs = [op for op in ops_in(program.body) if op.name == "sync"]
        self._syncs_nest = not (any(op.args for op in syncs) or self._releasing)
        self._lanes_sync = any(
            op.args or op.attrs.get("size", program.width) < program.width for op in syncs
        )
        self._first_write = {op.array: op for op in reversed(accesses) if OPS[op.name].writes}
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
    ) -> None:
        """`args` go with the program's parameters. If this raises, the arrays are as they were."""
        settings = settings or Settings()
        on_fault, raises = (
            faults.naming_seed(on_fault, settings.schedule),
            on_fault is faults.raise_it,
        )
        program, blocks = self._program, math.prod(grid)
        together = max(1, min(self._blocks_in_a_chunk(), blocks))
        arrays = {p: a for p, a in zip(program.params, args, strict=True) if isinstance(p, Array)}
        large = {p for p, a in arrays.items() if is_large(a.size, blocks * program.threads)}
        backups = {p: Backup(a, p in large) for p, a in arrays.items() if p in self._first_write}
        outputs = [p for n, p in enumerate(program.params) if n in settings.outputs]
        progress = Progress(program.name, blocks)

        def restore() -> None:
            for backup in backups.values():
                backup.restore()

        def run_blocks(count: int, step: int, handler: faults.Handler, real: bool) -> None:
            watcher = observer if real else None
            storages = {p: Storage(p, a, p in large, backups.get(p)) for p, a in arrays.items()}
            unwritten = [storage for p, storage in storages.items() if p in outputs]
            for storage in unwritten:
                storage.unset = storage.table(bool, True)
            memory = self._memory(storages, step, handler, watcher)
            machine = Machine(memory, grid, settings, handler, watcher, progress, prints=real)
            with suppress(Stopped):
                self._run_chunks(machine, args, count, step)
                for storage in unwritten if real else ():
                    self._check_written(storage, handler)

        def in_rehearsal(found: faults.Found) -> None:
            if found.error.code == Code.NO_PROGRESS or raises:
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

    def _check_written(self, output: Storage, on_fault: faults.Handler) -> None:
        assert output.unset is not None
        count, first = untouched(output.unset, True)
        if count:
            span = self._first_write.get(output.array, self._program).span
            on_fault(faults.unwritten(output, count, first, span))

    def _blocks_in_a_chunk(self) -> int:
        threads = CHUNK_THREADS
        if self._may_not_end or self._lanes_sync or self._releasing:
            threads = min(threads, _SMALL_CHUNK_THREADS)
        shared, local = (sum(a.size for a in arrays) for arrays in (self._shared, self._local))
        threads = min(threads, _CHUNK_LOCAL_ELEMENTS // max(1, local))
        fitting = min(threads // self._program.threads, CHUNK_SHARED_ELEMENTS // max(1, shared))
        return max(1, fitting)

    def _blocks_to_rehearse(self, blocks: int, together: int) -> int:
        """The first blocks may run once more, each by itself, as on a very small GPU.

        That shows a wait for a later block, which running in step would hide. It also brings an
        endless loop to the step limit far sooner than a whole chunk would.
        """
        if self._may_wait:
            return max(0, min(blocks - 1, _REHEARSED_BLOCKS))
        return int(self._may_not_end and together * self._program.threads > _SLOW_ROUND_THREADS)

    def _memory(
        self,
        storages: dict[Array, Storage],
        blocks: int,
        on_fault: faults.Handler,
        observer: Observer | None,
    ) -> Memory:
        program = self._program
        for arrays, rows in ((self._shared, blocks), (self._local, blocks * program.threads)):
            storages |= {a: Storage(a, np.zeros((rows, *a.shape), a.dtype)) for a in arrays}
        storages |= {a: Storage(a, np.ascontiguousarray(a.values)) for a in self._tables}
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
            chunk = Chunk(program, machine.grid, first, min(step, blocks - first))
            registers = plan.registers.copy()
            for slot, value in scalars:
                registers[slot] = value
            machine.begin(chunk, registers)
            plan.run(machine, chunk.everyone)
            machine.progress.tick(first + chunk.blocks)
