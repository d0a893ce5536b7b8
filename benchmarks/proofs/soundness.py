"""Looks for false proofs, in random kernels and in mutants of them.

    python benchmarks/proofs/soundness.py [FIRST_SEED LAST_SEED]

Each seed gives a kernel at the edge of what the prover proves. It is run on hostile inputs and
schedules. One of its mutants is run too, and if that faults, the prover must not prove it.
"""

import random
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support import index_kernels, mutants

import warptypes as wt

RUNS = 8
SECONDS = 5  # for each attempt at a proof, after which the seed is given up


def try_mutant(proved, seed, counts):
    rng = random.Random(seed)
    launch, args = index_kernels.arguments(rng, proved.launch, proved.zeroed, False) or (None, ())
    if launch is None or not (mutations := mutants.mutations_of(launch, *args)):
        return
    mutation = rng.choice(mutations)
    with mutants.mutant(launch, mutation) as broken:
        try:
            found = index_kernels.attack(proved, broken, seed, RUNS)
        except wt.CompileError:
            return
        counts["mutants"] += 1
        if found:
            counts["mutants that fault"] += 1
            if index_kernels.attempt_proof(broken, args, proved.zeroed, seed % 20 == 19).proved:
                counts["false proofs"] += 1
                print(f"seed {seed}, {mutation}", *found, proved.text, sep="\n")


def main(first=0, last=999):
    counts = Counter({"false proofs": 0})
    for seed in range(first, last + 1):
        if proved := index_kernels.proved_kernel(seed, SECONDS):
            counts["proved kernels"] += 1
            if found := index_kernels.attack(proved, proved.launch, seed, RUNS):
                counts["false proofs"] += 1
                print(f"seed {seed}", *found, proved.text, sep="\n")
            try_mutant(proved, seed, counts)
        if seed % 10 == 9 or seed == last:
            print(
                f"to seed {seed}:",
                ", ".join(f"{n} {what}" for what, n in counts.items()),
                flush=True,
            )
    return 1 if counts["false proofs"] else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
