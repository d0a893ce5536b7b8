"""Ready routines for NumPy and CuPy arrays of any length, written in the kernel language.

NumPy arrays run on the simulator and CuPy arrays on their GPU, with the same results.
"""

from ._filters import compact, compare, select
from ._histogram import byte_histogram, count_bytes
from ._place import RoutineError
from ._reduce import reduce
from ._registry import REGISTRY, Routine
from ._scan import scan

__all__ = [
    "REGISTRY",
    "Routine",
    "RoutineError",
    "byte_histogram",
    "compact",
    "compare",
    "count_bytes",
    "reduce",
    "scan",
    "select",
]
