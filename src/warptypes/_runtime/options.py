"""What `kernel.using(...)` can choose."""

from __future__ import annotations

import operator
import reprlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._backends.cuda.toolchain import target_of
from .._backends.sim.settings import DEFAULT_MAX_STEPS
from .._core.errors import LaunchError
from .._core.geometry import count
from .._core.lanes import SIMULATED_WIDTHS
from .streams import ChosenStream, chosen_stream

DEFAULT_ARCH = "sm_90"
_MAX_BLOCKS_PER_SM = 32


class Options(NamedTuple):
    width: int | None = None  # None: the device's, and 32 in the simulator
    fast_math: bool = False
    max_steps: int = DEFAULT_MAX_STEPS
    stream: ChosenStream | None = None  # None: the current one
    min_blocks: int | None = None
    schedule: int | None = None  # None: the default order
    traps: bool = False
    checked: bool = False
    arch: str = DEFAULT_ARCH  # where no device says otherwise
    budget: int | None = None  # None: a launch may take any number of steps

    def updated(self, **given: Any) -> Options:
        """With a user's choices, of which None leaves an option as it is."""
        return self._replace(
            **{name: _READERS[name](v, name) for name, v in given.items() if v is not None}
        )


def _width(value: Any, name: str) -> int:
    if not isinstance(value, int | float | np.number) or value not in SIMULATED_WIDTHS:
        raise LaunchError(
            f"{name}={reprlib.repr(value)} is no warp's width",
            "use 32 or 64; the simulator also takes 4, 8 and 16",
        )
    return int(value)


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer):
        raise LaunchError(f"{name}={reprlib.repr(value)} is not a bool", "use True or False")
    return bool(value)


def _integer(value: Any) -> int | None:
    try:
        return None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        return None


def _seed(value: Any, name: str) -> int:
    seed = _integer(value)
    if seed is None or seed < 0:
        raise LaunchError(f"{name}={reprlib.repr(value)} is not a seed", "give an int from 0 up")
    return seed


def _min_blocks(value: Any, name: str) -> int:
    blocks = _integer(value)
    if blocks is None or not 1 <= blocks <= _MAX_BLOCKS_PER_SM:
        raise LaunchError(
            f"{name}={reprlib.repr(value)} is not a number of blocks that one SM can hold",
            f"give an int from 1 to {_MAX_BLOCKS_PER_SM}",
        )
    return blocks


def _arch(value: Any, name: str) -> str:
    target_of(value)
    return str(value)


_READERS: dict[str, Callable[[Any, str], Any]] = {
    "width": _width,
    "fast_math": _flag,
    "max_steps": count,
    "budget": count,
    "stream": chosen_stream,
    "min_blocks": _min_blocks,
    "schedule": _seed,
    "traps": _flag,
    "checked": _flag,
    "arch": _arch,
}
