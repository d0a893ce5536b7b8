"""The host's side of checked mode: makes the fault record, and reads a KernelFault from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._backends.sim import faults
from .._core.errors import KernelFault, LaunchError
from .._core.geometry import Dims
from .._core.scalars import U64, unsigned
from .._ir.nodes import Program, Space, walk
from .._passes.checked import HEADER, LOG_ENTRIES, LOG_LENGTH, FaultRecord, Site
from . import driver
from .arrays import adopt


class Checker:
    def __init__(self, program: Program) -> None:
        """`program` is the one that the checks were inserted in."""
        self._program, self._layout = program, FaultRecord(program)

    def launch(self, loaded: driver.Loaded, grid: Dims, views: Sequence[Any], stream: int) -> None:
        """Wait for the kernel, and raise its earliest fault."""
        if driver.is_capturing(stream):
            raise LaunchError(
                "a launch with checked=True waits for its kernel, so no CUDA graph can hold it",
                "capture the launch without `checked`",
            )
        with driver.on_stream(stream):
            record = driver.zeros(self._layout.size, U64)
            loaded(grid, loaded.pack([*views, adopt(record, "faults").view]), stream)
            if record[:HEADER].get()[LOG_LENGTH]:
                raise self._earliest(record.get().tolist(), grid, views)

    def _earliest(self, record: list[int], grid: Dims, views: Sequence[Any]) -> KernelFault:
        """The fault that the simulator would meet first, running all threads in step."""
        layout, program = self._layout, self._program
        position = {statement: n for n, statement in enumerate(walk(program.body))}

        def order(entry: list[int]) -> list[int]:
            number, rank = entry[:2]
            site, (iterations, thread) = layout.sites[number], _unranked(rank)
            steps: list[int] = []
            for loop, shift, mask in site.ranked_loops:
                steps += position[loop], iterations >> shift & mask
            return [*steps, position[site.op], number, thread]

        starts = range(layout.log, layout.size, layout.entry)[
            : min(record[LOG_LENGTH], LOG_ENTRIES)
        ]
        number, rank, *words = min((record[n : n + layout.entry] for n in starts), key=order)
        site = layout.sites[number]
        # In a loop the count spans iterations, which the simulator's does not.
        count = 1 if site.loops else record[HEADER + 2 * number + 1]
        who = faults.who(program, grid, _unranked(rank)[1], count)
        values = [
            np.array(word, unsigned(value.dtype)).view(value.dtype)[()]
            for word, value in zip(words, site.values, strict=False)
        ]
        return self._error(site, who, values, views)

    def _error(self, site: Site, who: str, values: list[Any], views: Sequence[Any]) -> KernelFault:
        op, access = site.op, site.access
        if access is None:
            return faults.check_error(op, who, values)
        array = access.array
        is_argument = array.space is Space.GLOBAL
        shape = views[self._program.params.index(array)].shape if is_argument else array.shape
        if op.name == "copy_async" and not access.writes:  # as the simulator runs it
            op = replace(op, name="load_vector", attrs={**op.attrs, "asynchronous": True})
        return faults.bounds_error(op, array, shape, who, list(map(int, values)), access.length)


def _unranked(rank: int) -> tuple[int, int]:
    """The iterations, and the thread in the grid."""
    return divmod(2**64 - 1 - rank, 2**32)
