"""The kernels of the routines, and what each holds of a multiprocessor."""

import re
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import warptypes as wt
from warptypes import routines
from warptypes._backends.cuda.resources import block_limits

from . import sass

FLOATS, OCTETS = np.zeros(100, np.float32), np.zeros(100, np.uint8)
CALLS = {
    "reduce": lambda width: routines.reduce(FLOATS, width=width),
    "scan": lambda width: routines.scan(FLOATS, width=width),
    "select": lambda width: routines.select(FLOATS, ">", 0, width=width),
    "compact": lambda width: routines.compact(FLOATS, OCTETS, width=width),
    "histogram": lambda width: routines.byte_histogram(OCTETS, width=width),
}


class Footprint(NamedTuple):
    registers: int
    spill_bytes: int
    threads_per_sm: int
    bytes_in_flight: int  # on a multiprocessor


def footprint(cubin, pattern="", sm=90):
    """Of the kernel whose name matches `pattern`."""
    found = sass.functions(cubin).items()
    ((name, function),) = [item for item in found if re.search(pattern, item[0])]
    usage, threads = function.usage, sass.launch_bound(cubin, name)
    # From sm_90 on, the cubin counts the driver's own KiB, which `block_limits` adds.
    shared = max(usage["SHARED"] - 1024 * (sm >= 90), 0)
    resident = threads * min(block_limits(sm, threads, usage["REG"], shared).values())
    in_flight = resident * sass.bytes_in_flight(function.lines)
    return Footprint(usage["REG"], usage["STACK"], resident, in_flight)


def cubin_of(call, arch="sm_90"):
    """The machine code of the one launch that `call` makes. Nothing runs."""
    cubins = []

    def compile_only(launch, *args):
        cubins.append(launch.compile(*args, arch=arch))

    with patch.object(wt.Launch, "__call__", compile_only):
        call()
    (cubin,) = cubins
    return cubin
