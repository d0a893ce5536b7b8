"""One launch on NumPy, chunk after chunk."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import count, repeat
from typing import Any

import numpy as np

from ..._core.errors import Code
from ..._core.geometry import Dims
from ..._ir.nodes import Array, Program, Space, Var
from ..._passes.pipeline import for_simulator
from . import faults
from .backup import Backup
from .chunk import Chunk, Values
from .machine import Machine, Stopped
from .memory import Memory
from .observer import Observer
from .plan import Plan
from .progress import Progress
from .residency import REHEARSED_BLOCKS
from .schedule import Schedule
from .scheduler import Scheduler
from .settings import Settings
from .storage import Storage
from .tables import is_large, untouched
from .traits import Traits

CHUNK_THREADS = 2**17  # larger chunks are no faster
# For a `while` loop, whose limit must come within seconds, and where threads have their own clocks.
_SMALL_CHUNK_THREADS = 2**15
_SERIAL_CHUNK_THREADS = 256  # where threads get through a loop one at a time
CHUNK_SHARED_ELEMENTS = 2**20
_CHUNK_LOCAL_ELEMENTS = 2**22
_CONTENDED_ITERATIONS = 3  # of a block by itself
_SLOW_ITERATION_THREADS = 4096
_LOOK_PAST_RACES, _LOOK_PAST_STEPS = 32, 10_000


class _FirstFault(Exception):
    def __init__(self, found: faults.Found) -> None:
        self.found = found


def _stop(found: faults.Found) -> None:
    raise _FirstFault(found)


class Simulator:
    """Runs one expanded program."""

    def __init__(self, program: Program) -> None:
        self._traits = Traits(for_simulator(program))
        self._plans: dict[bool, Plan] = {}

    @property
    def order_free(self) -> bool:
        """Whether a launch that is clean in one order has the same results in every order."""
        return self._traits.order_free

    def run(
        self,
        grid: Dims,
        args: Sequence[Any],
        settings: Settings | None = None,
        on_fault: faults.Handler = faults.raise_it,
        observer: Observer | None = None,
        on_hang: faults.Handler | None = None,
    ) -> None:
        """`args` go with the program's parameters. If this raises, the arrays are as they were.

        `on_hang` takes the place of `on_fault` for a wait that would end if the 64 lanes of a warp
        could run apart. The run goes on as if they could.
        """
        settings, on_hang = settings or Settings(), on_hang or on_fault
        launch = _Launch(self._traits, self._plans, grid, args, settings, on_fault, on_hang)
        try:
            with np.errstate(all="ignore"):
                try:
                    return launch.run(observer)
                except _FirstFault as first:
                    found = first.found
                launch.look_past(found)
            raise found.error
        except BaseException:
            launch.restore()
            raise
        finally:
            launch.progress.clear()


class _Launch:
    def __init__(
        self,
        traits: Traits,
        plans: dict[bool, Plan],
        grid: Dims,
        args: Sequence[Any],
        settings: Settings,
        on_fault: faults.Handler,
        on_hang: faults.Handler,
    ) -> None:
        program = traits.program
        self._program, self._traits, self._plans = program, traits, plans
        self._grid, self._blocks, self._settings = grid, math.prod(grid), settings
        self._raises = on_fault is faults.raise_it
        self._on_fault, self._on_hang = _stop if self._raises else on_fault, on_hang
        if settings.schedule is not None:
            self._on_fault = faults.naming_seed(self._on_fault, settings.schedule)
            self._on_hang = faults.naming_seed(on_hang, settings.schedule)
        self._scalars: dict[Var, Values] = {}
        self._arrays: dict[Array, tuple[Values, bool, Backup | None]] = {}  # a Storage's arguments
        self._outputs: list[Array] = []
        threads = self._blocks * program.threads
        for place, (param, arg) in enumerate(zip(program.params, args, strict=True)):
            if isinstance(param, Array):
                large = is_large(arg.size, threads)
                backup = Backup(arg, large) if param in traits.first_write else None
                self._arrays[param] = arg, large, backup
                if place in settings.outputs:
                    self._outputs.append(param)
            else:
                self._scalars[param] = np.array(arg, ndmin=3)
        self.progress = Progress(program.name, self._blocks)

    @property
    def _backups(self) -> list[Backup]:
        return [backup for _, _, backup in self._arrays.values() if backup]

    def restore(self) -> None:
        for backup in self._backups:
            backup.restore()

    def run(self, observer: Observer | None) -> None:
        together = 1
        if self._blocks > 1:
            together = self._blocks_in_a_chunk()
            with suppress(Stopped):
                together = self._rehearse(together)
        seed, traits = self._settings.schedule, self._traits
        schedule = None if seed is None else Schedule(seed, not traits.order_free)
        waves = schedule.waves(together, bool(traits.polls)) if schedule else repeat(together)
        machine = self._machine(together, self._on_fault, observer, schedule, is_real=True)
        try:
            self._run_chunks(machine, self._blocks, waves, schedule)
        except Stopped:
            return
        for array in self._outputs:
            self._check_written(machine.memory.storages[array])
        if machine.memory.residency and (runs := machine.memory.residency.waves()):
            # Try each block that may wait as the last one to have started.
            with ExitStack() as stack:
                for backup in self._backups:
                    stack.enter_context(backup.set_aside())
                with suppress(Stopped):
                    self._trial([n for blocks in runs for n in _cut(blocks, together)])

    def look_past(self, first: faults.Found) -> None:
        """The sync that cures a first race may be too little for the next. If so, advise more."""
        blocks, sync, races = first.thread // self._program.threads + 1, first.sync, count()
        if not sync or blocks > REHEARSED_BLOCKS:
            return

        def on_fault(found: faults.Found) -> None:
            nonlocal sync
            if found.error.code != Code.RACE or next(races) > _LOOK_PAST_RACES:
                raise Stopped
            if found.sync and sync and found.sync.replaces(sync):
                sync = found.sync
                first.error._fix = f"{found.error._fix}. Other threads go on to race here too"

        self.restore()
        self._settings = self._settings._replace(budget=_LOOK_PAST_STEPS)
        with suppress(Stopped):
            machine = self._machine(blocks, on_fault, None, None, is_real=False)
            self._run_chunks(machine, blocks, repeat(blocks), None)

    def _blocks_in_a_chunk(self) -> int:
        traits, threads = self._traits, CHUNK_THREADS
        if traits.may_not_end or traits.lanes_sync or traits.releasing:
            threads = min(threads, _SMALL_CHUNK_THREADS)
        shared, local = (sum(a.size for a in arrays) for arrays in (traits.shared, traits.local))
        threads = min(threads, _CHUNK_LOCAL_ELEMENTS // max(1, local))
        fitting = min(threads // self._program.threads, CHUNK_SHARED_ELEMENTS // max(1, shared))
        return max(1, min(fitting, self._blocks))

    def _rehearse(self, together: int) -> int:
        """The first blocks may run once more, each by itself, as on a very small GPU.

        That shows a wait for a later block, which running in step would hide. It also brings an
        endless loop to the step limit far sooner than a whole chunk would. Gives how many blocks
        should then run together.
        """
        traits, threads = self._traits, self._program.threads
        is_wide = together * threads > _SLOW_ITERATION_THREADS
        blocks = min(self._blocks - 1, REHEARSED_BLOCKS if traits.polls else 1)
        if not (traits.polls or (traits.may_not_end and is_wide)):
            return together
        apart, iterations = self._trial([1] * blocks)
        if not is_wide or iterations < blocks * _CONTENDED_ITERATIONS:
            return together
        # A retry loop on one address lets one thread through in each iteration, however many run.
        # Each iteration costs the whole chunk, so a large chunk makes it quadratic.
        pair, _ = self._trial([2])
        serial = pair > 1.5 * apart / blocks
        return max(1, _SERIAL_CHUNK_THREADS // threads) if serial else together

    def _trial(self, waves: list[int]) -> tuple[int, int]:
        """Run the first blocks and undo it. Gives the steps, and the iterations of waits."""

        def on_fault(found: faults.Found) -> None:
            if self._raises or found.error.code == Code.NO_PROGRESS:
                self._on_fault(found)

        machine = self._machine(max(waves), on_fault, None, None, is_real=False)
        try:
            self._run_chunks(machine, sum(waves), iter(waves), None)
        finally:
            self.restore()
        return machine.work, machine.polls

    def _machine(
        self,
        blocks: int,
        on_fault: faults.Handler,
        observer: Observer | None,
        schedule: Schedule | None,
        is_real: bool,
    ) -> Machine:
        traits, threads = self._traits, blocks * self._program.threads
        storages = {array: Storage(array, *given) for array, given in self._arrays.items()}
        for array in self._outputs:
            storages[array].unset = storages[array].table(bool, True)
        for array in (*traits.shared, *traits.local):
            rows = blocks if array.space is Space.SHARED else threads
            storages[array] = Storage(array, np.zeros((rows, *array.shape), array.dtype))
        for array in traits.tables:
            storages[array] = Storage(array, np.asarray(array.values))
        memory = Memory(storages, traits, threads, on_fault, observer, schedule)
        on_hang = self._on_hang if is_real else faults.ignore
        return Machine(
            memory, self._grid, self._settings, on_fault, on_hang, observer, self.progress, is_real
        )

    def _run_chunks(
        self, machine: Machine, blocks: int, waves: Iterator[int], schedule: Schedule | None
    ) -> None:
        observed = machine.observer is not None
        if observed not in self._plans:
            self._plans[observed] = Plan(self._traits, observed)
        plan, first = self._plans[observed], 0
        while first < blocks:
            chunk = Chunk(self._program, self._grid, first, min(next(waves), blocks - first))
            registers = plan.registers.copy()
            for param, value in self._scalars.items():
                registers[plan.slot(param)] = value
            machine.begin(chunk)
            Scheduler(plan, machine, schedule).run(registers)
            if self._settings.budget is not None:
                machine.check_budget(self._program.span, chunk.everyone)
            first += chunk.blocks
            self.progress.tick(first)

    def _check_written(self, output: Storage) -> None:
        assert output.unset is not None
        unset, first = untouched(output.unset, True)
        if unset:
            span = self._traits.first_write.get(output.array, self._program).span
            self._on_fault(faults.unwritten(output, unset, first, span))


def _cut(blocks: int, most: int) -> list[int]:
    return [min(most, blocks - first) for first in range(0, blocks, most)]
