"""Holds random kernels to the convergence rule, and the back ends to each other.

A long run, from the tests folder: `python -m support.fuzz FIRST_SEED COUNT`. With `--gpu` the
kernels run through CuPy, on a GPU or on the mock device, in place of g++.
"""

import argparse
import random
from collections import Counter
from contextlib import nullcontext

import numpy as np

from warptypes._backends.cuda.emit import Target, for_hardware
from warptypes._backends.sim.observer import Observer
from warptypes._backends.sim.simulator import Simulator
from warptypes._core.scopes import BLOCK, WARP, GroupId
from warptypes._ir.nodes import Exit, If, Op

from . import host, mock_device
from .agreement import agree
from .random_kernels import accepted_kernel

BATCH = 50
ARCHITECTURES = ["sm_90", "sm_80", "sm_90", "sm_75", "sm_120"]
BACK_ENDS = [("cuda", 32), ("cuda", 32), ("cuda", 64), ("hip", 64), ("cuda", 64), ("hip", 32)]


class RollCall(Observer):
    """Checks, on the lanes that really ran, all that the analysis claimed."""

    def __init__(self):
        self.collectives = 0

    def statement(self, statement, mask, operands):
        chunk = mask.chunk
        here = mask.place(np.ones(len(mask.threads), bool))

        def all_or_none(flags, size):
            runs = flags.reshape(-1, size)
            assert (runs.all(1) == runs.any(1)).all(), f"lanes are missing at {statement.span}"

        if isinstance(statement, If | Exit) and statement.uniform:
            all_or_none(here, chunk.width)
            if isinstance(statement, If):
                all_or_none(here & operands[0], chunk.width)
        op = statement.attrs.get("op") if isinstance(statement, Op) else None
        if op is None or op.name in ("present", "partition"):
            return
        self.collectives += 1
        if isinstance(op.scope, GroupId):
            present = np.packbits(here, axis=2, bitorder="little").view(f"<u{chunk.width // 8}")
            absent = operands[len(op.args) - 1] & ~present.astype(np.uint64)
            assert not mask.pick(absent).any(), f"members are missing at {statement.span}"
        else:
            all_or_none(
                here, {WARP: chunk.width, BLOCK: chunk.block_threads}.get(op.scope, op.scope)
            )
        if op.converged:
            all_or_none(here, chunk.width)


def _copies(args):
    return [arg.copy() for arg in args]


def _compare(got, want, what):
    for a, b in zip(got, want, strict=True):
        host.assert_same_bits(a, b, what)


def check(seeds):
    """Gives counts of what was checked."""
    counts, cases = Counter(), []
    for seed in seeds:
        language, width = BACK_ENDS[seed % len(BACK_ENDS)]
        text, launch, args, refused = accepted_kernel(random.Random(seed), width)
        what = f"seed {seed}, {language} at {width}:\n{text}"
        want = _copies(args)
        roll_call = RollCall()
        try:
            launch._simulate(launch._bind(want, {}), traced=True, observer=roll_call)
            if (language, width) == ("cuda", 64):
                expanded = launch._variant(launch._bind(args, {}), 32).executable.program
                paired = _copies(args)
                Simulator(for_hardware(expanded, Target("cuda", 32))).run(launch._grid, paired)
                _compare(paired, want, "two lanes a thread, in the simulator")
            cases.append(
                (seed, launch, args, want, what, host.source_of(launch, *args, language=language))
            )
        except Exception as error:
            error.add_note(what)
            raise
        counts.update(kernels=1, collectives_run=roll_call.collectives, lines_refused=refused)
    host.build([case[-1] for case in cases])
    for seed, launch, args, want, what, source in cases:
        try:
            host.run_source(source, launch, *args, backwards=seed % 5 == 0)
            _compare(args, want, "on the host")
        except Exception as error:
            error.add_note(what)
            raise
    return counts


def device_for(seed):
    """The mock device takes turns among its architectures, as the emitted code differs by them."""
    arch = ARCHITECTURES[seed % len(ARCHITECTURES)]
    return mock_device.device(arch) if mock_device.installed() else nullcontext()


def check_on_gpu(seeds):
    counts = Counter()
    for seed in seeds:
        width = (32, 64)[seed % 2]
        text, launch, args, _ = accepted_kernel(random.Random(seed), width)
        try:
            with device_for(seed):
                agree(launch, *args)
        except Exception as error:
            error.add_note(f"seed {seed}, at {width}:\n{text}")
            raise
        counts.update(kernels=1)
    return counts


def main(on_host, on_gpu, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--gpu", action="store_true")
    options, total = parser.parse_args(), Counter()
    run, end = on_gpu if options.gpu else on_host, options.first + options.count
    for start in range(options.first, end, BATCH):
        total += run(range(start, min(start + BATCH, end)))
        print(dict(total), flush=True)


if __name__ == "__main__":
    main(check, check_on_gpu, __doc__)
