"""`wt.trace`, and what it gives."""

from __future__ import annotations

import math
import os
import shutil
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..._core.errors import KernelFault, LaunchError, user_facing
from ..._core.geometry import Dims
from ..._core.lanes import LaneId, WarpId
from ..._runtime.arrays import ArrayArg
from ..._runtime.launch import Launch, configured
from ..._runtime.parameters import Binding
from .page import as_fragment, as_page
from .recorder import Enough, Recorder
from .steps import Picture
from .svg import as_svg
from .text import as_text

DEFAULT_LIMIT = 200


class Trace:
    """One warp's run, from `wt.trace`. Print it, show it in a notebook, or save it."""

    __module__ = "warptypes"

    def __init__(self, picture: Picture, block: int, warp: int, fault: KernelFault | None) -> None:
        self._picture, self._block, self._warp, self._fault = picture, block, warp, fault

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

    def text(self, columns: int | None = None) -> str:
        """Plain text, with the lanes folded to fit `columns`; by default, the terminal's width."""
        return as_text(self._picture, columns or shutil.get_terminal_size((100, 24)).columns)

    def svg(self) -> str:
        """An SVG image, which follows the viewer's light or dark theme."""
        return as_svg(self._picture)

    def html(self) -> str:
        """One HTML page that needs no other file."""
        return as_page(self._picture)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a `.html`, `.svg` or `.txt` file, and give its path."""
        file = Path(path)
        forms = {".html": self.html, ".htm": self.html, ".svg": self.svg, ".txt": self.text}
        if file.suffix.lower() not in forms:
            raise ValueError(f"a trace is saved as .html, .svg or .txt, not as {file.name!r}")
        file.write_text(forms[file.suffix.lower()](), encoding="utf-8", newline="\n")
        return file

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return as_fragment(self._picture)


@user_facing
def trace(
    launch: Launch[...],
    /,
    *args: Any,
    block: int | tuple[int, ...] | None = None,
    warp: int | WarpId | None = None,
    limit: int = DEFAULT_LIMIT,
    **kwargs: Any,
) -> Trace:
    """Run on the simulator, and record what one warp's lanes do, line by line.

    `block` and `warp` choose the warp. With neither, it is that of the first fault, or else the
    first warp. A fault is shown, not raised, and leaves the arrays as they were; without one they
    get the results. A run of more than `limit` steps, or rows, keeps its start and its end.
    """
    launch = configured(launch, "wt.trace")
    binding = launch._bind(args, kwargs)
    program = launch._variant(binding, 32, traced=True).executable.program
    width, threads = program.width, program.threads
    if not _is_integer(limit) or limit < 1:
        raise LaunchError(f"limit={limit!r} is no number of steps", "give an int of at least 1")

    def warp_of(thread: int) -> tuple[int, int]:
        return divmod(thread // width, threads // width)

    def record(place: tuple[int, int]) -> Recorder:
        return _run(launch, binding, Recorder(*place, width, threads, int(limit)))

    place = (
        0 if block is None else _block_number(block, launch._grid),
        0 if warp is None else _number(warp, threads // width, "warp", "a block has"),
    )
    recorder = record(place)
    found, elsewhere = recorder.found, ""
    if found and not recorder.holds(found.thread):
        there = warp_of(found.thread)
        if block is None and warp is None:
            with redirect_stdout(None):  # the kernel has printed once already
                place, recorder = there, record(there)
        else:
            elsewhere = (
                "The launch's first fault is in another warp: "
                f"trace it with `block={there[0]}, warp={there[1]}`.\n{found.error}"
            )
    steps = [*recorder.first, *recorder.last]
    where = f"block {place[0]}, warp {place[1]}, {width} lanes"
    picture = Picture(
        program.name,
        where if math.prod(launch._grid) else "no blocks, so nothing ran",
        width,
        steps,
        len(recorder.first),
        recorder.count - len(steps),
        elsewhere,
    )
    return Trace(picture, *place, found.error if found else None)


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
