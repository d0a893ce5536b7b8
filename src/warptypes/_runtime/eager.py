"""Eager mode: runs one operation at once, as a kernel of one step on the same back ends."""

from __future__ import annotations

from contextlib import nullcontext
from functools import lru_cache
from typing import Any, cast

import numpy as np

from .._backends.sim.settings import Settings
from .._core.cupy import module_of, to_host
from .._core.errors import LaunchError, Span
from .._core.scalars import BOOL, DType, unsigned
from .._ir.builder import Builder
from .._ir.nodes import Array, Attrs, Operand, Program, Var
from .._lang.context import EagerRuntime, EagerStep
from .._passes.checks import checks_to_flag
from .._passes.pipeline import to_primitives
from . import driver
from .arrays import adopt
from .executable import Arg, Executable
from .ordering import ordered

_WARPS_A_BLOCK = 4
_NOWHERE = Span("", 1, "")


@lru_cache(maxsize=1024)
def _executable(step: EagerStep) -> Executable:
    """Its parameters: where it runs, the operands, the results and, on a GPU, a flag for faults."""
    program = Program(step.name, _NOWHERE, step.width, (step.width * _WARPS_A_BLOCK, 1, 1))
    b = Builder(program.body, _NOWHERE)
    present = Array("present", BOOL, 2)
    inputs = [
        Var(dtype, "x") if scalar else Array("x", dtype, 2) for dtype, scalar in step.operands
    ]
    outputs = [Array("result", dtype, 2) for dtype in step.results]
    program.params = [present, *inputs, *outputs]
    at = b("add", b("multiply", b("block"), _WARPS_A_BLOCK), b("warp")), b("lane")

    def read(source: Array | Var) -> Operand:
        return source if isinstance(source, Var) else b("load", *at, to=source.dtype, array=source)

    with b.when(b("lt", at[0], b("extent", array=present, axis=0))), b.when(read(present)):
        results = b.emit(
            step.name, tuple(map(read, inputs)), step.results, cast(Attrs, dict(step.attrs))
        )
        for output, result in zip(outputs, results, strict=True):
            b.note("store", *at, result, array=output)
    program = to_primitives(program)
    return Executable(checks_to_flag(program) if step.on_gpu else program)


class Launcher(EagerRuntime):
    def adopt(self, array: Any) -> tuple[Any, DType]:
        adopted = adopt(array, "the array")
        if adopted.data is None:
            raise LaunchError("a `wt.like` holds no values", "pass an array")
        if not adopted.streams:
            return adopted.data, adopted.dtype
        # Later steps run on CuPy's stream, of which the array's library knows nothing.
        assert adopted.device is not None
        with ordered([adopted], adopted.device, driver.current_stream(adopted.device)):
            bits = adopted.data.view(unsigned(adopted.dtype)).copy()
        return bits.view(adopted.dtype), adopted.dtype

    def device_of(self, array: Any) -> int | None:
        return adopt(array, "a value").device

    def launch(
        self, step: EagerStep, shape: tuple[int, int], inputs: list[Any], device: int | None
    ) -> list[Any]:
        executable, grid = _executable(step), (-(-shape[0] // _WARPS_A_BLOCK), 1, 1)
        with nullcontext() if device is None else driver.on_device(device):
            xp = next((module_of(x) for x in inputs if module_of(x) is not np), np)
            results = [xp.zeros(shape, dtype) for dtype in step.results]
            arrays = [
                x if isinstance(x, np.generic) else xp.broadcast_to(xp.asarray(x), shape)
                for x in inputs
            ]
            flags = [
                xp.zeros(1, bool) for _ in executable.program.params[len(arrays) + len(results) :]
            ]
            args: list[Arg] = [
                x if isinstance(x, np.generic) else adopt(x, "a value")
                for x in (*arrays, *results, *flags)
            ]
            if device is None:
                executable.simulate(grid, args, Settings())
            else:
                executable.launch(driver.gpu(device), grid, args)
                if any(flag.get()[0] for flag in flags):  # the simulator can say what went wrong
                    copies = [x if isinstance(x, np.generic) else to_host(x) for x in inputs]
                    self.launch(step._replace(on_gpu=False), shape, copies, None)
        return results


EagerRuntime.installed = Launcher()
