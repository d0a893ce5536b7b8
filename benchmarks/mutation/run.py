"""How many deliberate mistakes `wt.check` finds in the routines and examples, with no reference.

    python benchmarks/mutation/run.py [WORD]

WORD picks the kernels whose names hold it. Each mutant runs on the launches that its example makes,
and on the same with one more block, where the kernel allows that. One that survives those also runs
on arrays that are one shorter, as a guard may do nothing at an example's own sizes.
"""

import runpy
import sys
from collections import Counter, defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

import numpy as np
from support import launches, mutants
from support.launches import Recorded

import warptypes as wt
from warptypes._verify.copies import copied

ROUTINE_SIZES = (5 * 8192 - 1, 4 * 8192 - 1, 2 * 8192 + 777, 4 * 8192)  # a tile has 8,192
MOST_LAUNCHES = 4  # of one kernel
SURVIVALS = ("warning", "another result", "the same result")


def outcome(launch, arguments, **options):
    """The code of the error that `wt.check` raises, or else "warning" or "clean"."""
    try:
        return "warning" if wt.check(launch, **arguments, **options).warnings else "clean"
    except wt.WarpError as error:
        return error.code


def with_outputs(recorded):
    """The arguments, with `wt.output` on each array that the kernel fills without reading."""
    launch, arguments = recorded.launch, dict(recorded.arguments)
    for name, value in recorded.arguments.items():
        if isinstance(value, np.ndarray) and value.flags.writeable:
            marked = arguments | {name: wt.output(value)}
            if outcome(launch, marked, widths=(), schedules=0) == "clean":
                arguments = marked
    return arguments


def strictest_options(launch, arguments):
    """What the right kernel needs to be told, or None if no launch like this one is right."""
    options = {}
    relaxed = {
        "schedule-dependent": {"expect": lambda *_: True},
        "width-dependent": {"widths": ()},
        **{code: {"widths": ()} for code in ("unwritten", "out-of-bounds", "warning")},
    }
    while (verdict := outcome(launch, arguments, **options)) != "clean":
        if relaxed.get(verdict, {}).keys() <= options.keys():
            return None
        options |= relaxed[verdict]
    return options


def trials_of(recordings):
    trials = []
    for recorded in recordings:
        launch, arguments = recorded.launch, with_outputs(recorded)
        x, y, z = launch._grid
        for one in launch, launch._kernel[(x + 1, y, z), launch._block]:
            if (options := strictest_options(one, arguments)) is not None:
                trials.append((Recorded(one, arguments), options))
    return trials


def shortened(recordings):
    """For each extent in each launch: the launch with 1 less wherever that extent occurs."""
    for launch, arguments in recordings[:MOST_LAUNCHES]:
        arrays = {name: a for name, a in arguments.items() if isinstance(a, np.ndarray)}
        for extent in sorted({n for array in arrays.values() for n in array.shape if n > 1}):
            cut = {
                name: array[tuple(slice(n - (n == extent)) for n in array.shape)].copy()
                for name, array in arrays.items()
            }
            yield Recorded(launch, arguments | cut)


def results_of(launch, arguments):
    binding = copied(launch._bind((), arguments))
    launch._simulate(binding)
    return [array.data.tobytes() for array in binding.arrays]


def verdict_on(mutation, trials):
    """The code of the error that catches it, or else what else tells it from the right kernel."""
    warned = changes = False
    for (launch, arguments), options in trials:
        right = results_of(launch, arguments)
        with mutants.mutant(launch, mutation) as broken:
            if (verdict := outcome(broken, arguments, **options)) not in ("clean", "warning"):
                return verdict
            warned |= verdict == "warning"
            changes |= results_of(broken, arguments) != right
    return "warning" if warned else "another result" if changes else "the same result"


def other_edges():
    """Sizes for guards that the examples' own do not test: an even width, and a tile and one."""
    gemm, attention = (
        runpy.run_path(str(launches.EXAMPLES / "modern" / name))["run"]
        for name in ("gemm.py", "flash_attention.py")
    )
    a, b, *qkv = np.random.default_rng(0).normal(size=(5, 65, 32)).astype(wt.bf16)
    with launches.recording() as found:
        gemm(a, b[:64], np.empty((65, 64), wt.bf16))
        attention(*(x[None] for x in qkv), np.empty((1, 65, 32), wt.bf16))
    return found


def kernels():
    found = defaultdict(list)
    for size in ROUTINE_SIZES:
        for recorded in launches.launches_of_routines(size):
            found[recorded.name].append(recorded)
    for script in (Path(__file__).with_name("handovers.py"), *launches.example_scripts()):
        for recorded in launches.launches_of(script):
            found[recorded.name].append(recorded)
    for recorded in other_edges():
        found[recorded.name].append(recorded)
    return found


def main(word=""):
    counts = defaultdict(Counter)
    for name, recordings in kernels().items():
        if word not in name:
            continue
        found = [mutants.mutations_of(one.launch, **one.arguments) for one in recordings]
        mutations = list(dict.fromkeys(mutation for some in found for mutation in some))
        trials = trials_of(recordings[:MOST_LAUNCHES]) if mutations else []
        assert trials or not mutations, f"{name} has a fault of its own"
        shorter = None
        for mutation in mutations:
            verdict = verdict_on(mutation, trials)
            if verdict in SURVIVALS[1:] and not name.startswith("_"):  # routines have their sizes
                shorter = trials_of(shortened(recordings)) if shorter is None else shorter
                verdict = verdict_on(mutation, trials + shorter)
            counts[mutation.kind][verdict if verdict in SURVIVALS else "fault"] += 1
            print(f"{verdict:<18} {name}: {mutation}", flush=True)
    print(f"\n| mutation | mutants | fault | {' | '.join(SURVIVALS)} |")
    for kind in mutants.KINDS:
        cells = [counts[kind].total(), *(counts[kind][name] for name in ("fault", *SURVIVALS))]
        print(f"| {kind} | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
