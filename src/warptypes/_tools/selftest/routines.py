"""Every routine of the registry: on its sample, and on arrays of several tiles."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._core.scalars import BF16, F8E4M3, F8E5M2, F32, F64, name_of
from ...routines import REGISTRY, Routine
from ...routines._place import SURPLUS_BLOCKS
from .case import Case, Values

_SOME_TILES = 20_011
_MANY_TILES = 280_001  # enough to use the second level of a scan's tree


def _case(routine: Routine, name: str, args: Sequence[Any], answer: Values | None = None) -> Case:
    inputs = tuple(arg for arg in args if isinstance(arg, np.ndarray))
    is_float_sum = inputs[0].dtype in (F32, F64) and routine.id.startswith(("scan", "reduce.sum"))

    def run(arrays: Sequence[Any], width: int, surplus: int) -> Any:
        token = SURPLUS_BLOCKS.set(surplus)
        try:
            return routine.run(*arrays, *args[len(inputs) :], width=width)
        finally:
            SURPLUS_BLOCKS.reset(token)

    def expected(width: int) -> Values:
        if is_float_sum:
            return np.asarray(routine.reference(inputs[0].astype(np.float64)), inputs[0].dtype)
        return np.asarray(routine.reference(*args)) if answer is None else answer

    return Case(f"{routine.id}/{name}", inputs, run, expected, is_float_sum)


def cases() -> Iterator[Case]:
    random = np.random.default_rng(0)
    ints = random.integers(-(2**31), 2**31, _SOME_TILES, np.int32)
    floats = random.random(_MANY_TILES, np.float32)
    gappy = np.where(ints % 7 == 0, np.float32("nan"), floats[:_SOME_TILES] - np.float32(0.5))
    octets = ints.view(np.uint8)
    signs = np.tile(np.array([1, -1, 2, -2], BF16), _SOME_TILES // 4)  # its sums are exact
    subnormals = (ints & -0x7F80_0001).view(F32)
    arguments: dict[str, list[tuple[Any, ...]]] = {
        "reduce.sum": [(ints,), (floats,), (signs[:-1],)],
        "reduce.min": [(ints,), (floats,)],
        "reduce.max": [(ints,), (gappy,), (floats[:_SOME_TILES].astype(F8E4M3),)],
        "scan.inclusive": [(ints,), (floats,), (signs,)],
        "scan.exclusive": [(ints,), (floats[:_SOME_TILES].astype(np.float64),)],
        "byte_histogram": [(octets,), (ints.view(np.uint32),)],
        "compare": [(gappy, ">", 0)],
        "compact": [(ints, ints % 3 == 0)],
        "select": [(gappy, ">=", 0), (gappy.astype(F8E5M2), "<", 0.25)],
    }
    for routine in REGISTRY.values():
        yield _case(routine, "sample", routine.sample, routine.answer)
        for args in arguments[routine.id]:
            yield _case(routine, name_of(args[0].dtype), args)
    yield _case(REGISTRY["compare"], "subnormals", (subnormals, ">", np.float64(0)))
