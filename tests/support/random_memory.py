"""Random kernels that move and combine vectors, on arrays of random layouts.

They reach what the code generator specialises: alignment, constant offsets, guarded vectors and
packed narrow floats. A long run, from the tests folder:
`python -m support.random_memory FIRST_SEED COUNT`, with `--gpu` as for `support.fuzz`.
"""

import random
from collections import Counter
from typing import NamedTuple

import numpy as np

import warptypes as wt
from warptypes._core.scalars import BF16, is_float, is_fp8, name_of, unsigned

from . import fuzz, host
from .agreement import to_gpu
from .samples import ALL_DTYPES, sample
from .texts import module_from

BLOCKS, VALUES, COLUMNS = 2, 8, 32
# Every array has a row for each thread, or is one row, so that no access races.
ROWS = {"x": "i", "out": "i", "tile": "t", "own": None, "table": None}


class Writer:
    def __init__(self, rng, dtype, copies):
        self.rng, self.dtype, self.copies = rng, dtype, copies
        self.lines = []

    def condition(self):
        rng = self.rng
        return f"({rng.choice(['i', 'k', 'i // 4', 'warp.index'])} + {rng.randrange(3)}) % 3 < 2"

    def column(self, n, multiple=1):
        """Where `n` elements fit in a row, in one of the ways that people write an index."""
        rng = self.rng
        step = rng.choice([multiple, max(n // multiple, 1) * multiple, 8 * multiple])
        start = rng.randrange(0, COLUMNS - n + 1, rng.choice([step, multiple]))
        places, back = (COLUMNS - n - start) // step + 1, rng.randrange(1, 9)
        free = f"{rng.choice(['i', 'k', '(i + k)', 'warp.block.index'])} % {places}"
        text = rng.choice(
            [
                f"{start}",
                f"{free} * {step} + {start}",
                f"({free} - {back}) * {step} + {start + back * step}",
                f"{start + (places - 1) * step} - {step} * ({free})",
            ]
        )
        cast = rng.choice(["i32"] * 4 + ["i64", "u32", "u8"])
        return text if cast == "i32" else f"PerLane({text}).astype({cast})"

    def place(self, names, n, guard=""):
        """A Buffer and an index. Where the guard fails, the index may be anything."""
        name, column = self.rng.choice(names), self.column(n)
        if guard and self.rng.random() < 0.5:
            column = f"wt.where({guard}, PerLane({column}).astype(i32), -77)"
        if ROWS[name] is None:
            return name, column
        if self.rng.random() < 0.3:
            return f"{name}.row({ROWS[name]})", column
        return name, f"({ROWS[name]}, {column})"

    def formula(self, depth=2):
        """Of `a` and `b`, which are neighbours in two vectors, and `c`, which all share."""
        rng, name = self.rng, name_of(self.dtype)
        if not depth:
            return rng.choice("aabbc")
        p, q, r = (self.formula(rng.randrange(depth)) for _ in range(3))
        forms = [p, f"wt.where({p} < {q}, {q}, {r})", f"warp.lane.astype({name})"]
        forms += [f"{p}.view({name_of(unsigned(self.dtype))}).astype({name})"]
        forms += [f"({p}.astype({wide}) * 1.37).astype({name})" for wide in ("f32", "f64", "bf16")]
        if self.dtype != bool and not is_fp8(self.dtype):
            forms += [f"({p} {sign} {q})" for sign in "+-*"] * 2
            forms += [f"(-{p})", f"abs({p})", f"wt.maximum({p}, {q})", f"wt.minimum({p}, {q})"]
            forms += [f"wt.fma({p}, {q}, {r})"] * 2 * is_float(self.dtype)
        return rng.choice([f for f in forms if not (".view" in f and is_float(self.dtype))])

    def run_of(self, n):
        start = self.rng.randrange(0, VALUES - n + 1, self.rng.choice([1, n]))
        return f"{self.rng.choice('vw')}[{start}:{start + n}]"

    def computed(self, n):
        pairs = f"zip({self.run_of(n)}, {self.run_of(n)})"
        return f"[{self.formula()} for a, b in {pairs}]"

    def statement(self):
        rng, n = self.rng, self.rng.choice([1, 2, 3, 4, 4, 6, 8, 8])
        guard = self.condition() * (rng.random() < 0.5)
        where = f", where={guard}" * bool(guard)
        kind = rng.randrange(9)
        if kind < 3:
            buffer, index = self.place(list(ROWS), n, guard)
            other = f", other={rng.choice(['c', self.run_of(n)])}" * bool(guard)
            return [f"{self.run_of(n)} = {buffer}.load_vector({index}, {n}{where}{other})"]
        if kind < 6:
            buffer, index = self.place(["out", "out", "tile", "own"], n, guard)
            return [f"{buffer}.store_vector({index}, {self.computed(n)}{where})"]
        if kind == 6:
            (source, i), (target, j) = self.place(list(ROWS), 1), self.place(["out", "own"], 1)
            return [f"c = {source}[{i}]", f"{target}.store({j}, c{where})"]
        if kind == 7 and self.copies:
            n = max(rng.choice([4, 8, 16]) // self.dtype.itemsize, 1)
            to, source = self.column(n, n), self.column(n, n)
            copy = f"tile.copy_async((t, {to}), x, (i, {source}), {n}{where})"
            return [copy, "warp.wait_copies()"]
        return [f"{self.run_of(n)} = {self.computed(n)}"]

    def block(self, depth):
        rng, indent = self.rng, "    " * (depth + 1)
        for _ in range(rng.randint(1, 3) + 5 * (depth == 0)):
            kind = rng.randrange(8) if depth < 2 else 7
            if kind == 0:
                self.lines.append(f"{indent}if {self.condition()}:")
                self.block(depth + 1)
            elif kind == 1:
                self.lines.append(f"{indent}for k in wt.range({rng.choice(['2', 'i % 3'])}):")
                self.block(depth + 1)
            elif kind == 2 and not depth:
                run = self.run_of(2)
                self.lines.append(f"{indent}{run} = warp.shuffle_down(tuple({run}), 1)")
            else:
                self.lines += [indent + line for line in self.statement()]

    def text(self):
        self.block(0)
        body = "\n".join(self.lines)
        return f"""\
@wt.kernel
def k(warp, x, out, last):
    i, t, k = warp.grid.thread, warp.block.thread, PerLane(0)
    tile = warp.block.shared(x.dtype, (warp.block.threads, {COLUMNS}))
    own = warp.local(x.dtype, {COLUMNS})
    for j in wt.range({COLUMNS}):
        tile[t, j], own[j] = out[i, j], x[i, {COLUMNS - 1} - j]
    v, w, c = [x[i, j] for j in range({VALUES})], [out[i, j] for j in range({VALUES})], x[0, 0]
{body}
    last.store_vector((i, 0, 0), v + w)
    for j in wt.range({COLUMNS}):
        last[i, 1, j], last[i, 2, j] = tile[t, j], own[j]
"""


class Strided(NamedTuple):
    """A matrix inside a larger one, which NumPy and CuPy both know how to slice."""

    whole: np.ndarray
    rows: slice
    columns: slice
    transposed: bool

    def within(self, whole):
        return (whole.T if self.transposed else whole)[self.rows, self.columns]


def strided(rng, dtype, rows, aligned):
    skip, spare = (rng.choice([0, 16] if aligned else [0, 0, 1, 2, 4]) for _ in range(2))
    step, transposed = (1, False) if aligned else (rng.choice([1, 1, 1, 2]), rng.random() < 0.15)
    shape = rows, skip + COLUMNS * step + spare
    whole = sample(dtype, shape[::-1] if transposed else shape, rng.randrange(2**32), awkward=0.1)
    order = slice(None, None, rng.choice([1, 1, -1]))
    return Strided(whole, order, slice(skip, skip + COLUMNS * step, step), transposed)


class Case:
    def __init__(self, seed, width, checked=False):
        rng = random.Random(seed)
        dtype = rng.choice([*ALL_DTYPES, *[BF16, np.dtype("f2")] * 4])
        threads, copies = rng.choice([width, 2 * width, width + 8]), rng.random() < 0.4
        rows = BLOCKS * threads
        self.text = f"seed {seed}, {name_of(dtype)}:\n{(text := Writer(rng, dtype, copies).text())}"
        kernel = module_from(text, table=wt.table(sample(dtype, COLUMNS, seed), dtype))["k"]
        self.launch = kernel.using(width=width, checked=checked)[BLOCKS, threads]
        self._matrices = strided(rng, dtype, rows, copies), strided(rng, dtype, rows, False)
        self._last = np.zeros((rows, 3, COLUMNS), dtype)

    def arrays(self, place=np.copy):
        """Fresh memory, and the kernel's arguments in it."""
        wholes = [*(place(matrix.whole) for matrix in self._matrices), place(self._last)]
        return wholes, [*map(Strided.within, self._matrices, wholes), wholes[-1]]

    def compare(self, got):
        want, args = self.arrays()
        self.launch(*args)
        for a, b in zip(got, want, strict=True):
            host.assert_same_bits(a, b, self.text)


def check(seeds):
    runs = []
    for seed in seeds:
        language, width = fuzz.BACK_ENDS[seed % len(fuzz.BACK_ENDS)]
        case = Case(seed, width)
        wholes, args = case.arrays()
        runs.append((case, wholes, args, host.source_of(case.launch, *args, language=language)))
    host.build([source for *_, source in runs])
    for case, wholes, args, source in runs:
        host.run_source(source, case.launch, *args)
        case.compare(wholes)
    return Counter(kernels=len(runs))


def check_on_gpu(seeds):
    for seed in seeds:
        with fuzz.device_for(seed):
            case = Case(seed, (32, 32, 64)[seed % 3], checked=seed % 7 == 0)
            wholes, args = case.arrays(to_gpu)
            case.launch(*args)
            case.compare([whole.get() for whole in wholes])
    return Counter(kernels=len(seeds))


if __name__ == "__main__":
    fuzz.main(check, check_on_gpu, __doc__)
