"""Holds a launch on CuPy arrays, on a GPU or on the mock device, to the simulator."""

import numpy as np

from .host import assert_same_bits


def agree(launch, *args, what=""):
    """Runs it both ways, and compares every array bit for bit. `args` end with the results."""
    import cupy

    there = [cupy.asarray(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
    launch(*args)
    launch(*there)
    for n, (got, want) in enumerate(zip(there, args, strict=True)):
        if isinstance(want, np.ndarray):
            assert_same_bits(got.get(), want, f"argument {n} {what}")
