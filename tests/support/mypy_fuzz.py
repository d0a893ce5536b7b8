"""Holds the plugin to the launch, on random kernels with helpers, lists and parameters.

A long run, from the tests folder: `python -m support.mypy_fuzz FIRST_SEED COUNT`.
"""

import argparse
import itertools
import random
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import warptypes as wt
from warptypes._analysis.convergence import convergence_errors
from warptypes._passes import pipeline

from . import checkers
from .random_kernels import BLOCKS, I32, Writer
from .texts import module_from

BATCH = 100
NAMES = ", ".join(name for name in wt.__all__ if name not in ("range", "abs"))
HEADER = (
    f"from typing import Final, Literal\nimport warptypes as wt\nfrom warptypes import {NAMES}\n"
)
LIBRARY = HEADER + '''
LANES: Final = 2 * 4

def halves(n: int) -> list[int]:
    return [] if n == 1 else [n // 2, *halves(n // 2)]

@wt.device
def butterfly(tile: Tile, v: PerLane[i32]) -> PerLane[i32]:
    for distance in halves(tile.width):
        v += tile.shuffle_xor(v, distance)
    return v

@wt.device
def doubled(items: list[PerLane[i32]]) -> list[PerLane[i32]]:
    return [item * 2 for item in items]

@wt.device
def put(items: list[PerLane[i32]], v: PerLane[i32]) -> None:
    items[0] = v

@wt.device
def when(p, action) -> None:
    if p:
        action()

@wt.device
def first(warp: Warp, v: PerLane[i32]) -> Uniform[i32]:
    return warp.broadcast(v, 0)
'''  # fmt: skip
IMPORTS = "from library import LANES, butterfly, doubled, first, halves, put, when\n"
PARAMETERS = {"n": "int", "flag": "bool", "mode": 'Literal["sum", "max"]'}
CASES = {"flag": (True, False), "mode": ("sum", "max")}
# The width, the threads of a block, and `n`. The first is tried for every kernel.
LAUNCHES = [
    (width, threads, n)
    for n in (4, 2, 8, 16, 32, 64, 128, 256, 3)
    for threads in (128, 192, 256, 1024)
    for width in (32, 64)
]


class TypedWriter(Writer):
    """Short kernels with annotations, some of which have mistakes that lowering finds."""

    most_lines = 10

    def __init__(self, rng):
        super().__init__(rng)
        self.dtypes = self.dtypes[:2]
        self.parameters = [name for name in PARAMETERS if rng.random() < 0.4]

    def condition(self, depth=1):
        tests = {"n": "i // n % 2 == 0", "flag": "flag", "mode": 'mode == "sum"'}
        if self.parameters and self.rng.random() < 0.25:
            return tests[self.rng.choice(self.parameters)]
        return super().condition(depth)

    def simple(self, groups):
        rng, (to, v, w) = self.rng, (self.variable(I32) for _ in range(3))
        size = rng.choice(["LANES", "2", *["n"] * ("n" in self.parameters)])
        if rng.random() < 0.01:
            return rng.choice(
                [
                    f"{to} = {v} + 0.5",
                    f"warp.sum({v})",
                    f"{to} = warp.shuffle({v}, warp.width)",
                    f"{to} = warp.reduce_sum({v}) + {w}",
                    f"{to} = v_i32_list[{v}]",
                    f"{to} = undefined",
                ]
            )
        if rng.random() < 0.65:
            return super().simple(groups)
        return rng.choice(
            [
                f"{to} = butterfly(warp.tile({size}), {v})",
                f"{to} = first(warp, {v})",
                f"{to} = sum(doubled([{v}, {w}]))",
                f"{to} = sum([{v} + k for k in range({size})])",
                f"{to} = max([{v}, *[warp.shuffle_xor({w}, d) for d in halves({size})]])",
                f"put(v_i32_list, {v})",
                f"v_i32_list[0], v_i32_list[1] = doubled([{w}, {v}])",
                f"when({self.condition(0)}, lambda: warp.tile({size}).sync())",
                f"tally.atomic_add(0, warp.sum({v}))",
            ]
        )

    def state(self):
        return ", ".join([super().state(), *self.parameters])

    def text(self):
        def annotated(name):
            if name in PARAMETERS or name == "warp":
                return f"{name}: {PARAMETERS.get(name, 'Warp')}"
            return f"{name}: Buffer[{name.partition('_')[2] or 'i32'}]"

        before, _, rest = super().text().partition("def k(")
        names, _, after = rest.partition("):")
        parameters = ", ".join(map(annotated, [*names.split(", "), *self.parameters]))
        return f"{before}def k({parameters}) -> None:{after}"


class _Analysed(Exception):
    pass


def _stop_after_the_analysis(program):
    raise _Analysed(convergence_errors(program))


class Case:
    """A random kernel, with most of the lines that a launch refuses blanked."""

    def __init__(self, seed, library):
        rng = random.Random(seed)
        self.writer, self._library = TypedWriter(rng), library
        self.lines = self.writer.text().splitlines()
        self.first = self.lines.index("@wt.kernel") + 1
        names = [name for name in CASES if name in self.writer.parameters]
        values = itertools.product(*(CASES[name] for name in names))
        self.cases = [dict(zip(names, picked, strict=True)) for picked in values]
        self._load()
        if rng.random() < 0.6:
            refused = {n for case in self.cases for n, _ in self.launch(LAUNCHES[0], case)[0]}
            for n in rng.sample(sorted(refused), max(len(refused) - (rng.random() < 0.3), 0)):
                line = self.lines[n - 1]
                if not line.endswith(":"):
                    self.lines[n - 1] = line[: -len(line.lstrip())] + "pass"
            self._load()

    @property
    def text(self):
        return "\n".join(self.lines) + "\n"

    def _load(self):
        self._kernel = module_from(self.text, **self._library)["k"]

    def launch(self, shape, case):
        """The kernel's lines and codes that are refused; and whether lowering got to the end."""
        width, threads, n = shape
        args = [wt.like(I32, 4), wt.like(I32, 4)]
        for dtype in self.writer.dtypes:
            args += [wt.like(dtype, 4), wt.like(dtype, (4, 4))]
        constants = case | ({"n": n} if "n" in self.writer.parameters else {})
        with mock.patch.object(pipeline, "check_convergence", _stop_after_the_analysis):
            try:
                self._kernel.using(width=width)[BLOCKS, threads].source(*args, **constants)
            except _Analysed as analysed:
                return set(map(self._place, analysed.args[0])), True
            except wt.CompileError as error:
                return {self._place(error)}, False
        raise AssertionError("the analysis did not run")

    def _place(self, error):
        span = error._span
        while span.filename != self._kernel._source.filename or span.lineno < self.first:
            span = span.caller
        return span.lineno, error.code

    def compare(self, reported):
        """One word for how mypy's errors in the kernel stand to the launches'."""
        results = [self.launch(LAUNCHES[0], case) for case in self.cases]
        found = set().union(*(errors for errors, _ in results))
        if reported == found:
            return "same errors" if found else "both accept"
        # A launch stops at its first error of lowering, and mypy goes on.
        stopped = not all(whole for _, whole in results)
        if reported - found and not stopped:
            return "FALSE ERROR"
        for case, (errors, _) in zip(self.cases, results, strict=True):
            for error in errors - reported:
                if all(error in self.launch(shape, case)[0] for shape in LAUNCHES):
                    return "MISSED"
        return "depends on the launch" if found - reported else "more after the first error"


def check(seeds, folder):
    """For each seed, how mypy and the launch compare."""
    library = {k: v for k, v in module_from(LIBRARY).items() if not k.startswith("__")}
    cases = {seed: Case(seed, library) for seed in seeds}
    (folder / "library.py").write_text(LIBRARY)
    for seed, case in cases.items():
        (folder / f"random_{seed}.py").write_text(HEADER + IMPORTS + case.text)
    messages = checkers.run(folder, *(f"random_{seed}.py" for seed in seeds))
    assert not [m for m in messages if m.file == "library.py" and m.code.startswith("warp-")]
    offset, outcomes = (HEADER + IMPORTS).count("\n"), {}
    for seed, case in cases.items():
        own = [m for m in messages if m.file == f"random_{seed}.py" and m.code.startswith("warp-")]
        reported = {(m.line - offset, m.code) for m in own if m.line - offset >= case.first}
        is_unchecked = any(m.code == "warp-unchecked" for m in own)
        outcomes[seed] = "UNCHECKED" if is_unchecked else case.compare(reported)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    options, total = parser.parse_args(), Counter()
    end = options.first + options.count
    for start in range(options.first, end, BATCH):
        with tempfile.TemporaryDirectory() as folder:
            outcomes = check(range(start, min(start + BATCH, end)), Path(folder))
        total.update(outcomes.values())
        print(dict(total), {s: o for s, o in outcomes.items() if o.isupper()}, flush=True)


if __name__ == "__main__":
    main()
