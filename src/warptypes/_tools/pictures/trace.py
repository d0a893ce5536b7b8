"""`wt.trace`, and what it gives."""

from __future__ import annotations

import math
from contextlib import redirect_stdout, suppress
from typing import Any, NamedTuple

import numpy as np

from ..._backends.sim.faults import Found
from ..._core.errors import Code, KernelFault, LaunchError, user_facing
from ..._core.geometry import Dims
from ..._core.lanes import LaneId, WarpId
from ..._runtime.arrays import ArrayArg
from ..._runtime.launch import Launch, configured
from ..._runtime.parameters import Binding
from .figure import Figure
from .fragments import FragmentsFigure, Product
from .memory import MemoryFigure, MemoryLog
from .recorder import Enough, Recorder
from .steps import Picture, Step
from .svg import as_svg
from .text import as_text
from .warps import BlockLog, WarpsFigure

DEFAULT_LIMIT = 200


class _Logs(NamedTuple):
    memory: MemoryLog
    lines: BlockLog
    products: list[Product]


class Trace(Figure):
    """One warp's run, from `wt.trace`. Print it, show it in a notebook, or save it."""

    __module__ = "warptypes"
    _caption = (
        "Each column is a lane, and time runs down. A dot is a lane that does not run the line. "
        "Greater values have stronger shades, and a long bar is one value that its lanes share. "
        "Arrows run from the lane that gives to the lane that gets. Floats are rounded: point at a "
        "cell for its exact value."
    )
    _logs: _Logs | None = None

    def __init__(
        self, picture: Picture, block: int, warp: int, fault: KernelFault | None, logs: _Logs
    ) -> None:
        self._picture, self._block, self._warp, self._fault = picture, block, warp, fault
        self._logs = logs

    @property
    def block(self) -> int:
        """The number of the block that is shown."""
        return self._block

    @property
    def warp(self) -> WarpId:
        """The warp that is shown, within its block."""
        return WarpId(self._warp)

    @property
    def fault(self) -> KernelFault | None:
        """The launch's first fault, in whichever warp. If there is one, no array was changed."""
        return self._fault

    @property
    def left_out(self) -> int:
        """How many steps did not fit the limit."""
        return self._picture.left_out

    def values(self, name: str) -> list[np.ma.MaskedArray[Any, np.dtype[Any]]]:
        """What a variable got, each time that is shown. Lanes that got nothing are masked."""
        named = [step for step in self._picture.steps if step.named]
        if not any(step.label == name for step in named):
            names = ", ".join(dict.fromkeys(step.label for step in named)) or "no variable"
            raise KeyError(f"{name} is not in this trace, which shows {names}")
        return [np.ma.array(s.values, mask=~s.active, copy=True) for s in named if s.label == name]

    @property
    def _title(self) -> str:
        return f"{self._picture.kernel}: {self._picture.place}"

    def _text(self, columns: int) -> str:
        return as_text(self._picture, columns)

    def svg(self) -> str:
        """An SVG image, which follows the viewer's light or dark theme."""
        return as_svg(self._picture)

    def _recorded(self) -> _Logs:
        if self._logs is None:
            raise ValueError("this trace was pickled by version 0.1; trace the launch again")
        return self._logs

    def memory(self, name: str) -> Figure:
        """Each of this warp's accesses to an array: lanes to banks, or lanes to sectors.

        `name` is the array's parameter, or the variable that shared memory was first given to. An
        access that runs many times shows its first request, and its worst if that is worse. Local
        arrays and tables have no picture.
        """
        arrays = self._recorded().memory.arrays
        if not arrays.get(name):
            used = ", ".join(known for known in arrays if arrays[known]) or "none"
            raise KeyError(
                f"{name} is not an argument or a shared array that this warp accesses; it uses "
                f"{used}. A row or a view goes by the name of its array"
            )
        return MemoryFigure(self._picture.kernel, self._picture.place, [*arrays[name].values()])

    def warps(self) -> Figure:
        """The whole block: which lanes of each warp run each line, and where the barriers are."""
        picture = self._picture
        return WarpsFigure(picture.kernel, self._block, self._recorded().lines, picture.folds)

    def fragments(self, n: int = 0) -> Figure:
        """The matrices of this warp's `mma` number `n`, with the lane that holds each element."""
        products, picture = self._recorded().products, self._picture
        if not _is_integer(n) or not 0 <= n < len(products):
            raise IndexError(f"there is no mma {n!r}: this trace has {len(products)}")
        return FragmentsFigure(picture.kernel, picture.place, products[n], n, len(products))


@user_facing
def trace(
    launch: Launch[...],
    /,
    *args: Any,
    block: int | tuple[int, ...] | None = None,
    warp: int | WarpId | None = None,
    limit: int | None = None,
    **kwargs: Any,
) -> Trace:
    """Run on the simulator, and record what one warp's lanes do, line by line.

    `block` and `warp` choose the warp. With neither, it is that of the first fault, or else the
    first warp. A fault is shown, not raised, and leaves the arrays as they were; without one they
    get the results. A run of more than `limit` steps, or rows, keeps its start and its end. With
    no `limit`, 200 steps are kept, and a long picture leaves out the middle iterations of loops.
    """
    launch = configured(launch, "wt.trace")
    binding = launch._bind(args, kwargs)
    program = launch._variant(binding, 32, traced=True).executable.program
    width, threads = program.width, program.threads
    if limit is not None and (not _is_integer(limit) or limit < 1):
        raise LaunchError(f"limit={limit!r} is no number of steps", "give an int of at least 1")

    def warp_of(thread: int) -> tuple[int, int]:
        return divmod(thread // width, threads // width)

    def record(place: tuple[int, int], rival_of: Found | None = None) -> Recorder:
        recorder = Recorder(*place, program, int(limit or DEFAULT_LIMIT), rival_of)
        return _run(launch, binding, recorder)

    def picture_of(place: tuple[int, int], steps: list[Step]) -> Picture:
        where = f"block {place[0]}, warp {place[1]}, {width} lanes"
        where = where if math.prod(launch._grid) else "no blocks, so nothing ran"
        return Picture(program.name, where, width, steps, 0, 0, "", folds=limit is None)

    place = (
        0 if block is None else _block_number(block, launch._grid),
        0 if warp is None else _number(warp, threads // width, "warp", "a block has"),
    )
    recorder = record(place)
    found, elsewhere, rival = recorder.found, "", None
    with redirect_stdout(None):  # the kernel has printed once already
        if found and found.error.code == Code.UNWRITTEN:
            elsewhere = f"The launch has a fault when it ends.\n{found.error}"
        elif found and not recorder.holds(found.thread):
            there = warp_of(found.thread)
            if block is None and warp is None:
                place, recorder = there, record(there)
            else:
                elsewhere = (
                    "The launch's first fault is in another warp: "
                    f"trace it with `block={there[0]}, warp={there[1]}`.\n{found.error}"
                )
        if found and not elsewhere and found.other >= 0 and not recorder.holds(found.other):
            there = warp_of(found.other)
            rival = picture_of(there, record(there, found).steps_before_rival())
    steps = [*recorder.first, *recorder.last]
    picture = picture_of(place, steps)._replace(
        cut_at=len(recorder.first),
        left_out=recorder.count - len(steps),
        elsewhere=elsewhere,
        rival=rival,
    )
    logs = _Logs(recorder.memory, recorder.lines, recorder.products)
    return Trace(picture, *place, found.error if found else None, logs)


def _run(launch: Launch[...], binding: Binding, recorder: Recorder) -> Recorder:
    arrays = [a.data for a in binding.args if isinstance(a, ArrayArg) and a.device is None]
    backups = [(array, array.copy()) for array in arrays if array.flags.writeable]
    with suppress(Enough):
        launch._simulate(binding, traced=True, on_fault=recorder.note_fault, observer=recorder)
    recorder.finish()
    if recorder.found:
        for array, backup in backups:
            array[...] = backup
    return recorder


def _is_integer(n: object) -> bool:
    return isinstance(n, int | np.integer) and not isinstance(n, bool | LaneId)


def _number(given: Any, count: int, noun: str, whole: str) -> int:
    n = given.get() if isinstance(given, WarpId) and noun == "warp" else given
    if not _is_integer(n) or not 0 <= n < count:
        raise LaunchError(
            f"there is no {noun} {given!r} to trace: {whole} {count} {noun}{'s' * (count != 1)}",
            f"give an int in 0..{count - 1}" if count else "launch at least one block",
        )
    return int(n)


def _block_number(block: Any, grid: Dims) -> int:
    if not isinstance(block, tuple) or not 1 <= len(block) <= 3:
        return _number(block, math.prod(grid), "block", "the launch has")
    return sum(
        _number(n, grid[axis], "block", f"along {'xyz'[axis]} the launch has")
        * math.prod(grid[:axis])
        for axis, n in enumerate(block)
    )
