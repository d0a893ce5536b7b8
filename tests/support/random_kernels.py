"""Random kernels with nested branches, loops, exits, helpers, tiles and groups.

Collectives are put anywhere. Each one that the compiler refuses is then blanked, so what is left
sits right at the edge of what the analysis accepts.
"""

import numpy as np

import warptypes as wt
from warptypes._core.scalars import name_of

from .samples import DTYPES, sample
from .texts import module_from

BLOCKS = 2
MAX_DEPTH = 4
I32 = np.dtype("i4")

IDS = [
    *("warp.lane", "warp.grid.thread", "warp.block.thread", "warp.index", "warp.block.index"),
    *(f"warp.grid.thread // {n}" for n in (2, 8, 12, 32, 64, 96)),
    *("(warp.lane >> 3)", "warp.tile(8).index", "(warp.grid.thread - warp.lane)"),
    *("(warp.block.thread + 16 * warp.index) // 16", "(warp.block.thread + 4) // 8"),
]
REDUCTIONS = {
    "sum": "iuf",
    "min": "biuf",
    "max": "biuf",
    "inclusive_sum": "iuf",
    "exclusive_sum": "iuf",
}
LANE_REDUCTIONS = {"bit_and": "biu", "bit_or": "biu", "bit_xor": "biu"}


class Writer:
    """With `plain`, the text uses only what Python itself can run, one thread at a time."""

    most_lines = 45  # after which nothing more is nested

    def __init__(self, rng, plain=False):
        self.rng, self.plain = rng, plain
        self.dtypes = [I32] if plain else [I32, *rng.sample([d for d in DTYPES if d != I32], 2)]
        self.lines = []
        self.names = 0
        self.helpers = 0

    def fresh(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def variable(self, dtype):
        name = f"v_{name_of(dtype)}"
        return self.rng.choice([f"{name}_a", f"{name}_b", f"{name}_list[0]", f"{name}_list[1]"])

    def small(self, n):
        """An i32 in 0..n-1, of any degree of uniformity."""
        pick = self.rng.choice
        return (
            f"({pick([self.variable(I32), pick(['i'] if self.plain else IDS)])} + "
            f"{self.rng.randrange(n)}) % {n}"
        )

    def condition(self, depth=1):
        rng = self.rng
        kind = rng.randrange(7 if depth else 4)
        if kind < 3:
            return f"{self.small(rng.choice([2, 3, 5]))} {rng.choice(['==', '!=', '<'])} 1"
        if kind == 3:
            dtype = rng.choice(self.dtypes)
            return (
                f"{self.value(dtype, 1)} {rng.choice(['<', '>=', '==', '!='])} "
                f"{self.variable(dtype)}"
            )
        if kind == 4:
            return f"not 0 < {self.small(4)} <= {self.small(5)}"
        return f"({self.condition(0)} {rng.choice(['and', 'or'])} {self.condition(0)})"

    def value(self, dtype, depth=2):
        rng = self.rng
        if depth == 0 or rng.random() < 0.25:
            return self.variable(dtype)
        a, b = self.value(dtype, depth - 1), self.value(dtype, depth - 1)
        forms = [lambda: f"({a} if {self.condition(0)} else {b})"]
        texts = (
            []
            if dtype.kind == "b"
            else [f"({a} + {b})", f"({a} - 3)", f"({a} * {b})", f"(-{a})", f"abs({a})"]
        )
        if dtype.kind != "f":
            texts += [f"({a} ^ {b})", f"({a} & ~{b})", f"({a} | {b})"]
        if dtype.kind in "iu":
            texts += [f"({a} // ({b} | 1))", f"({a} % ({b} | 1))", f"({a} >> 1)", f"({a} % 8)"]
        if dtype.kind == "f":
            texts += [f"({a} / {b})", f"wt.fma({a}, {b}, {a})", f"wt.sqrt({a})", f"wt.floor({a})"]
        if not self.plain:
            texts += [f"wt.minimum({a}, {b})", f"wt.maximum({a}, {b})"]
            forms += [
                lambda: f"{self.value(rng.choice(self.dtypes), depth - 1)}.astype({name_of(dtype)})"
            ] * 2
            forms.append(lambda: f"({rng.choice(IDS)}).astype({name_of(dtype)})")
        choice = rng.choice(forms + texts)
        return choice() if callable(choice) else choice

    def collective(self, groups):
        rng, dtype = self.rng, self.rng.choice([I32, *self.dtypes])
        tile = f"warp.tile({rng.choice([1, 2, 8, 16, 32])})"
        scope = rng.choice(["warp", "warp", tile, tile, "warp.block", *groups * 3])
        x, p, to = self.value(dtype, 1), self.condition(0), name_of(dtype)
        size = (
            f"{scope}.{'size' if scope in groups else 'threads' if 'block' in scope else 'width'}"
        )
        names = REDUCTIONS if "block" in scope else REDUCTIONS | LANE_REDUCTIONS
        calls = [f"{scope}.{name}({x})" for name, kinds in names.items() if dtype.kind in kinds]
        calls += [f"{scope}.{name}({p}).astype({to})" for name in ("any", "all", "count")]
        calls += [
            f"{scope}.broadcast({x}, {self.small(7)} % {size})",
            f"{scope}.broadcast({x}, {size} - 1)",
        ]
        if "block" not in scope:
            key, step = self.small(3), f"{self.small(40)} % {size}"
            calls += [f"{scope}.shuffle{way}({x}, {step})" for way in ("", "_up", "_down")]
            calls += [
                f"({mask} % 1000003).astype({to})"
                for mask in (f"{scope}.ballot({p})", f"{scope}.match_any({key})")
            ]
            calls += [f"{scope}.match_all({key}).astype({to})", f"{scope}.scan({x}, wt.maximum)"]
        if scope in ("warp", tile):
            calls += [f"{scope}.shuffle_xor({x}, {size} - 1)", f"{scope}.shuffle_xor({x}, {step})"]
            calls += [f"{scope}.sort_pairs({self.small(5)}, {x})[1]"] * (rng.random() < 0.3)
        if scope == "warp":
            calls += [f"warp.reduce_max({x}).broadcast()", f"SingleLane({x}, 5).broadcast()"]
        return (
            f"{scope}.sync()"
            if rng.random() < 0.05
            else f"{self.variable(dtype)} = {rng.choice(calls)}"
        )

    def simple(self, groups):
        rng, dtype = self.rng, self.rng.choice(self.dtypes)
        kind = rng.random()
        if kind < 0.5 and not self.plain:
            return self.collective(groups)
        if kind < 0.6:
            return f"log[i] = log[i] * 31 + {self.variable(I32)}"
        if kind < 0.65:
            return "{0}, {1} = {1}, {0}".format(self.variable(dtype), self.variable(dtype))
        if kind < 0.7 and not self.plain:
            return f"tally.atomic_add({self.small(4)}, {self.variable(I32)} + 1)"
        if kind < 0.75:
            return f"{self.variable(I32)} = PerLane({rng.randrange(4)})"
        return f"{self.variable(dtype)} = {self.value(dtype)}"

    def block(self, depth, in_loop, groups, leave):
        """`leave` is this function's `return` statement."""
        rng, indent = self.rng, "    " * (depth + 1)

        def nest(head, *first, in_loop=in_loop, groups=groups):
            self.lines += [indent + head, *(f"{indent}    {line}" for line in first)]
            self.block(depth + 1, in_loop, groups, leave)

        for _ in range(rng.randint(1, 3) + 3 * (depth == 0)):
            kind = (
                rng.randrange(13) if depth < MAX_DEPTH and len(self.lines) < self.most_lines else 12
            )
            if kind == 0:
                nest(f"if {self.condition()}:")
                if rng.random() < 0.5:
                    nest(rng.choice(["else:", f"elif {self.condition()}:"]))
            elif kind == 1:
                k = self.fresh("k")
                bounds = rng.choice(
                    [self.small(4), "3", f"{self.small(3)}, 5, 2", f"2, {self.small(3)} - 1, -1"]
                )
                nest(
                    f"for {k} in wt.range({bounds}):", f"{self.variable(I32)} += {k}", in_loop=True
                )
                if rng.random() < 0.2:
                    nest("else:")
            elif kind == 2 and rng.random() < 0.5:
                nest(f"for {self.fresh('j')} in range(2):", in_loop=True)
            elif kind == 2:
                fuel = self.fresh("fuel")
                self.lines.append(f"{indent}{fuel} = PerLane(3)")
                nest(f"while {fuel} > 0 and {self.condition(0)}:", f"{fuel} -= 1", in_loop=True)
            elif kind in (3, 4) and not self.plain:
                g = self.fresh("g")
                opening = rng.choice(
                    [
                        f"only({self.condition(0)})",
                        "active()",
                        f"partition({self.small(3)})",
                        "only(Role.odd(warp.width))",
                    ]
                )
                nest(f"with warp.{opening} as {g}:", self.collective([g] * 9), groups=[*groups, g])
            elif kind in (5, 6) and (in_loop or rng.random() < 0.3):
                word = rng.choice([leave(), *["break", "continue"] * 2 * in_loop])
                self.lines += [f"{indent}if {self.condition()}:", f"{indent}    {word}"]
            elif kind == 7 and self.helpers and leave() == "return":
                self.lines.append(f"{indent}{self.variable(I32)} = helper({self.state()})")
            else:
                self.lines.append(indent + self.simple(groups))

    def state(self):
        variables = (f"v_{name_of(d)}_{part}" for d in self.dtypes for part in ("a", "b", "list"))
        return ", ".join([*["warp"] * (not self.plain), "i", "log", "tally", *variables])

    def text(self):
        rng, names = self.rng, [name_of(dtype) for dtype in self.dtypes]
        helper = []
        if rng.random() < 0.4:
            self.block(1, False, [], lambda: f"return {self.variable(I32)}")
            helper = [
                "@wt.device",
                f"def helper({self.state()}):",
                *(line[4:] for line in self.lines),
            ]
            helper.append(f"    return {self.variable(I32)}")
            self.lines, self.helpers = [], 1
        self.block(0, False, [], lambda: "return")
        head = [
            f"def k(warp, log, tally, {', '.join(f'x_{n}, out_{n}' for n in names)}):",
            "    i = warp.grid.thread",
        ]
        tail = []
        for n in names:
            a, b, first, second = (
                f"x_{n}[{rng.choice(['i', 'i', '7'] if self.plain else IDS[:5])}]" for _ in range(4)
            )
            head.append(f"    v_{n}_a, v_{n}_b, v_{n}_list = {a}, {b}, [{first}, {second}]")
            tail += [
                f"    for n, v in enumerate([v_{n}_a, v_{n}_b, *v_{n}_list]):",
                f"        out_{n}[n, i] = v",
            ]
        return "\n".join([*helper, "@wt.kernel", *head, *self.lines, *tail, ""])


def arguments_for(dtypes, threads, seed):
    arrays = [np.zeros(threads, I32), np.zeros(4, I32)]
    for dtype in dtypes:
        arrays += [sample(dtype, threads, seed, awkward=0.1), np.zeros((4, threads), dtype)]
    return arrays


def accepted_kernel(rng, width, missing_lanes=0):
    """The text, launch and arguments of a random kernel, and how many of its lines were refused."""
    writer = Writer(rng)
    lines, threads = writer.text().splitlines(), width * rng.choice([1, 2, 3]) - missing_lanes
    args = arguments_for(writer.dtypes, BLOCKS * threads, rng.randrange(2**32))
    for refused in range(len(lines)):
        text = "\n".join(lines) + "\n"
        launch = module_from(text)["k"].using(width=width)[BLOCKS, threads]
        try:
            launch._variant(launch._bind(args, {}), width)
        except wt.CompileError as error:
            assert error.code in ("warp-divergent", "warp-uniform"), f"{error}\n{text}"
            line = lines[error.lineno - 1]
            lines[error.lineno - 1] = line[: -len(line.lstrip())] + "pass"
        else:
            return text, launch, args, refused
    raise AssertionError(f"never accepted:\n{text}")
