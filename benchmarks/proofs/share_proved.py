"""How many kernels of the examples and routines `wt.prove` proves, and how long it takes.

    python benchmarks/proofs/share_proved.py [WORD]

The time is the CPU time of the first call, with z3's, and includes the search for suggestions.
"""

import os
import statistics
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support import launches

import warptypes as wt


def outcome(recorded):
    """What becomes of a kernel, and the seconds that it took."""
    start = sum(os.times()[:4])
    proof = wt.prove(recorded.launch, **recorded.arguments)
    seconds = sum(os.times()[:4]) - start
    if proof or proof.suggestions:
        return "proved as written" if proof else "proved with the suggested lines", seconds
    if proof._outcome.if_zeroed:
        return "proved with the suggested lines and zeroed counters", seconds
    given = wt.prove(recorded.launch, **recorded.arguments, sizes="given")
    if given.verdict == "refuted":
        return "faults on some data, so it needs wt.assume", seconds
    return "proved only for the given sizes" if given else "open", seconds


def report(recordings):
    results = {}
    for recorded in recordings:
        if recorded.name not in results:
            kind, seconds = results[recorded.name] = outcome(recorded)
            print(f"{recorded.name:55} {seconds:5.2f} s  {kind}", flush=True)
    for kind, count in Counter(kind for kind, _ in results.values()).most_common():
        print(f"{count:4} of {len(results)}: {kind}")
    print(f"median: {statistics.median(seconds for _, seconds in results.values()):.2f} s")


def main(word=""):
    found = [one for script in launches.example_scripts() for one in launches.launches_of(script)]
    report(one for one in (*found, *launches.launches_of_routines(5000)) if word in one.name)


if __name__ == "__main__":
    main(*sys.argv[1:])
