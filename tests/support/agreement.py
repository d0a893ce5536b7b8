"""Holds a launch on CuPy arrays, on a GPU or on the mock device, to the simulator."""

import numpy as np

from warptypes._core.aggregates import flatten, map_leaves

from .host import assert_same_bits


def to_gpu(value):
    """An array goes as its bits, since CuPy makes no fp8 arrays. Anything else stays as it is."""
    import cupy

    if not isinstance(value, np.ndarray):
        return value
    return cupy.asarray(value.view(f"u{value.itemsize}")).view(value.dtype)


def agree(launch, *args, what=""):
    """Runs it both ways, and compares every array bit for bit. `args` end with the results."""
    there = map_leaves(to_gpu, args)
    launch(*args)
    launch(*there)
    for n, (got, want) in enumerate(zip(flatten(there)[0], flatten(args)[0], strict=True)):
        if isinstance(want, np.ndarray):
            assert_same_bits(got.get(), want, f"argument {n} {what}")
