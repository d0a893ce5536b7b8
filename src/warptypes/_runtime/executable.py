"""A checked program, ready for either back end."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from .._backends.cuda.emit import EmittedKernel, Target, emit, for_hardware
from .._backends.cuda.parameters import COLLECTIVE_SHARED_BYTES
from .._backends.cuda.toolchain import check_needs
from .._backends.sim.settings import Settings
from .._backends.sim.simulator import Simulator
from .._core.errors import KernelFault, LaunchError
from .._core.geometry import Dims
from .._ir.accesses import accesses_of
from .._ir.layouts import Layout
from .._ir.nodes import Array, Program, ops_in
from .._ir.operations import OPS
from .._passes.checks import certain_failure
from . import driver, tensors
from .arrays import ArrayArg, check_written, tensors_to_write
from .checked import Checker
from .ordering import launch_stream
from .streams import ChosenStream

Arg: TypeAlias = ArrayArg | np.generic  # one for each of the program's parameters


def views_of(args: Sequence[Arg]) -> list[Any]:
    return [arg.view if isinstance(arg, ArrayArg) else arg for arg in args]


class Executable:
    def __init__(self, program: Program) -> None:
        """`program` is expanded."""
        self.program = program
        accesses = [op for op in ops_in(program.body) if "array" in op.attrs]
        written = {op.array for op in accesses if OPS[op.name].writes}
        self.written = [n for n, param in enumerate(program.params) if param in written]
        self._vectored = {
            a.array for op in accesses for a in accesses_of(op) if a.length > 1 or a.alignment
        }
        self._lowered: dict[Target, Program] = {}
        self._loaded: dict[object, driver.Loaded] = {}

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator(self.program)

    @cached_property
    def _checker(self) -> Checker:
        return Checker(self.program)

    @cached_property
    def repeats_its_block(self) -> bool:
        """Whether all blocks do the same: none asks which it is, and no atomic tells them apart."""
        ids = "grid_thread", "block", "block_along"
        return not any(op.name in ids or OPS[op.name].atomic for op in ops_in(self.program.body))

    def _written(self, args: Sequence[Arg]) -> list[ArrayArg]:
        return [arg for n in self.written if isinstance(arg := args[n], ArrayArg)]

    def check_arrays(self, args: Sequence[Arg]) -> None:
        arrays = [arg for arg in args if isinstance(arg, ArrayArg)]
        for array in self._written(args):
            check_written(array, arrays)

    def simulate(self, grid: Dims, args: Sequence[Arg], settings: Settings, **hooks: Any) -> None:
        changed = tensors_to_write(self._written(args))
        values = [a.data if isinstance(a, ArrayArg) else a for a in args]
        self._simulator.run(grid, values, settings, **hooks)
        tensors.mark_written(changed)

    def _layouts(self, args: Sequence[Arg]) -> dict[Array, Layout]:
        layouts = {}
        for param, arg in zip(self.program.params, args, strict=True):
            if isinstance(param, Array) and isinstance(arg, ArrayArg):
                layouts[param] = Layout.of(arg.view, param in self._vectored)
        return layouts

    def source(self, target: Target, grid: Dims, args: Sequence[Arg]) -> EmittedKernel:
        if target not in self._lowered:
            if check := certain_failure(self.program.body):
                raise KernelFault(
                    check.attrs["code"],
                    check.attrs["cause"].format(),
                    check.attrs["fix"],
                    check.span,
                )
            self._lowered[target] = for_hardware(self.program, target)
        lowered = self._lowered[target]
        # Checked mode adds its record to the parameters.
        layouts = {p: Layout() for p in lowered.params if isinstance(p, Array)}
        layouts |= self._layouts(args)
        source = emit(self.program, lowered, target, layouts, flat_grid=grid[1:] == (1, 1))
        check_needs(source, self.program.arch)
        return source

    def load(self, device: driver.Gpu, grid: Dims, args: Sequence[Arg]) -> driver.Loaded:
        key = device, grid[1:] == (1, 1), *self._layouts(args).values()
        if key not in self._loaded:
            source = self.source(device.target, grid, args)
            if source.shared_bytes + COLLECTIVE_SHARED_BYTES > device.shared_bytes:
                raise LaunchError(
                    f"{self.program.name} needs {source.shared_bytes} bytes of shared memory, and "
                    f"a block on this GPU can have {device.shared_bytes - COLLECTIVE_SHARED_BYTES}",
                    "make the shared arrays smaller",
                )
            self._loaded[key] = driver.Loaded(source, device)
        return self._loaded[key]

    def launch(
        self,
        device: driver.Gpu,
        grid: Dims,
        args: Sequence[Arg],
        chosen: ChosenStream | None = None,
    ) -> None:
        tensors.mark_written(tensors_to_write(self._written(args)))
        if not math.prod(grid):  # CuPy would run one block
            return
        loaded = self.load(device, grid, args)
        arrays = [arg for arg in args if isinstance(arg, ArrayArg)]
        with launch_stream(arrays, device.number, chosen) as stream:
            if self.program.checked:
                self._checker.launch(loaded, grid, views_of(args), stream)
            else:
                loaded(grid, loaded.pack(views_of(args)), stream)
