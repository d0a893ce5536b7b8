"""The state of a chunk as it runs, and the steps that need more than their operands."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn

import numpy as np

from ..._core.errors import Span
from ..._ir.nodes import Op
from . import faults, no_progress
from .chunk import Chunk, Mask, Values, bits_of
from .memory import Memory
from .observer import Observer
from .primitives import tiles_of
from .progress import Progress
from .settings import Settings
from .storage import Storage


class Stopped(Exception):
    """The run cannot go on past the fault that was just noted."""


@dataclass
class Machine:
    memory: Memory
    grid: tuple[int, int, int]
    settings: Settings
    on_fault: faults.Handler
    on_hang: faults.Handler  # for a wait that ends only if the 64 lanes of a warp run apart
    observer: Observer | None
    progress: Progress
    is_real: bool  # unlike a rehearsal
    work: int = 0  # the steps of the launch so far
    polls: int = 0  # its iterations of loops that may wait

    def begin(self, chunk: Chunk) -> None:
        self.chunk, self.work_before = chunk, self.work
        # These two belong to the threads that are running.
        self.registers: list[Any] = []
        self.steps = 0
        self.finished = 0  # how many tasks have reached the kernel's end
        self.memory.begin(chunk)

    def stop(self, found: faults.Found) -> NoReturn:
        self.on_fault(found)
        raise Stopped

    def check_budget(self, span: Span, mask: Mask) -> None:
        budget = self.settings.budget
        # A run whose results are thrown away has other chunks, which the launch is not to pay for.
        spent = self.work if self.is_real else self.work - self.work_before
        if budget is not None and spent > budget:
            self.stop(no_progress.over_budget(span, mask, budget))

    def identify(self, op: Op, args: list[Values], mask: Mask) -> list[Values]:
        chunk, name = self.chunk, op.name
        _, warps, width = chunk.shape
        if name == "lane":
            return [_in_block(0, (1, 1, width))]
        if name == "warp":
            return [_in_block(0, (1, warps, 1))]
        if name == "thread":
            return [_in_block(0, (1, warps, width))]
        count = _in_block if chunk.blocks == 1 else _count
        if name == "grid_thread":
            return [count(chunk.first_thread, chunk.shape)]
        axis = op.attrs.get("axis")
        if name in ("block", "block_along"):
            block = count(chunk.first_block, (chunk.blocks, 1, 1))
            return [
                block if axis is None else block // math.prod(self.grid[:axis]) % self.grid[axis]
            ]
        if "array" in op.attrs:
            number = _describe(name, self.memory.storages[op.array], axis)
        else:
            number = math.prod(self.grid) if axis is None else self.grid[axis]
        return [np.full((1, 1, 1), number).astype(op.results[0].dtype)]

    def present(self, op: Op, args: list[Values], mask: Mask) -> list[Values]:
        width = self.chunk.width
        if mask.lanes is None:
            return [np.full((1, 1, 1), (1 << width) - 1, np.uint64)]
        return [tiles_of(width, width).ballot(mask.lanes)]

    def check(self, op: Op, args: list[Values], mask: Mask) -> list[Values]:
        if failed := mask.where(~args[0]):
            thread = int(failed.threads[0])
            values = [self.chunk.at(arg, thread) for arg in args[1:]]
            self.on_fault(faults.failed_check(op, self.chunk, thread, len(failed.threads), values))
        return []

    def print(self, op: Op, args: list[Values], mask: Mask) -> list[Values]:
        if self.is_real:
            texts, formats = op.attrs["texts"], op.attrs["formats"]
            lines = [texts[0]] * len(mask.threads)
            for arg, spec, text in zip(args, formats, texts[1:], strict=True):
                values = mask.pick(bits_of(arg) if spec[-1] in "xX" else arg).tolist()
                lines = [
                    line + f"%{spec}" % v + text for line, v in zip(lines, values, strict=True)
                ]
            print("".join(lines), end="")
        return []


def _describe(what: str, storage: Storage, axis: int | None) -> int:
    data = storage.given
    if what == "address_bits":
        return data.ctypes.data & 15
    if axis is None:
        return storage.size
    if what == "extent":
        return storage.shape[axis]
    if data.shape[axis] <= 1:  # its stride is never used, and may be anything
        return int(axis == data.ndim - 1)
    return int(data.strides[axis] // data.itemsize)


def _count(start: int, shape: tuple[int, int, int]) -> Values:
    return np.arange(start, start + math.prod(shape), dtype=np.int32).reshape(shape)


_in_block = lru_cache(64)(_count)  # small enough to keep

# Runs a statement in the threads of a mask.
Step = Callable[[Machine, Mask], None]
