"""Random kernels that are mostly index arithmetic, and a check of the prover against the simulator.

Each access and assertion has a line of its own. Those that the prover leaves open are blanked until
the kernel is proved, so what is left sits at the edge of what the prover believes.
"""

import contextlib
import random
from typing import NamedTuple

import numpy as np

import warptypes as wt
from warptypes._prove import prover
from warptypes._prove.execution import COVERED, Execution
from warptypes._prove.launches import Launches
from warptypes._prove.queries import Facts
from warptypes._prove.reasoning import Reasoner
from warptypes._prove.solver import Deadline, Solver, find_z3
from warptypes._prove.unknowns import Names
from warptypes._verify.proving import call_of

from .texts import module_from

HEADER = """\
import warptypes as wt
from warptypes import Buffer, PerLane, SingleLane, Uniform, Warp, i8, i32, i64, u8, u32, u64

B, N = Buffer[i32], Uniform[i32]

@wt.kernel
def k(warp: Warp, x: B, out: B, table: B, count: B, n: N, m: N) -> None:
    block, grid = warp.block, warp.grid
    t, i, lane = block.thread, grid.thread, warp.lane
    s, cell, mine = block.shared(i32, 2 * block.threads), block.shared(i32, 2), warp.local(i32, 4)
    a, b, c, u = i, t, PerLane(0), Uniform.from_const(1)
"""
REQUIREMENTS = (
    *("out.size >= x.size", "out.size >= grid.threads", "x.size >= grid.threads", "n >= 0"),
    *("0 < m <= 8", "0 <= n <= x.size", "x.size <= 2**30", "grid.blocks == 1", "n & (n - 1) == 0"),
    *["n > 0 and m > 0 and n * m <= out.size"] * 2,
    *("table.shape[0] >= grid.blocks", "0 < n <= 64"),
)
LEADERS = ("t == 0", "lane == 0", "t == 1")
EDGES = (0, 1, 2, 3, 4, 7, 8, 31, 32, 33, 63, 64)
EXTREMES = (-(2**31), -(2**31) + 1, -65, -1, 2**30, 2**31 - 33, 2**31 - 1)


class Writer:
    def __init__(self, rng):
        self.rng, self.lines, self.counters = rng, [], []

    def pick(self, *choices):
        return self.rng.choice(choices)

    def atom(self):
        return self.pick(
            "a", "b", "c", "a", "b", "t", "i", "lane", *self.counters * 3, self.uniform()
        )

    def uniform(self):
        return self.pick("n", "m", "u", "x.size", "block.index", "warp.index", "grid.threads")

    def number(self):
        return self.pick(*EDGES, "block.threads", "block.threads - 1", -1)

    def value(self, depth=2):
        if not depth or self.rng.random() < 0.3:
            return self.atom()
        v, w, k = self.value(depth - 1), self.value(depth - 1), self.pick(1, 2, 3, 4, 8, 32, 33)
        return self.pick(
            *(f"({v} + {w})", f"({v} - {w})", f"({v} + {k})", f"({v} - {k})", f"({v} * {k})"),
            *(f"({v} // {k})", f"({v} % {k})", f"({v} % -{k})", f"({v} >> {k % 7})", f"(~{v})"),
            *(f"({v} & {k - 1})", f"({v} & -{k})", f"({v} ^ {k})", f"({v} | {k})", f"abs({v})"),
            *(f"({v} * {self.pick('n', 'm', 'u')} + {w})", f"({v} {self.pick(*'&|^')} {w})"),
            *(f"min({v}, {w})", f"max({v}, {w})", f"({v} << ({w} & {self.pick(3, 31)}))"),
            *(f"({v} {self.pick('//', '%')} ({w} | 1))", f"wt.ceil_div({v}, {k})"),
            f"{v}.astype({self.pick('u8', 'i8')}).astype(i32)",
            f"({v}.astype({self.pick('u32', 'i64', 'u64')}) * {k} // 3).astype(i32)",
            f"wt.{self.pick('popcount', 'first_set', 'last_set')}({v})",
            f"({v} if {self.test(0)} else {w})",
        )

    def test(self, depth=1):
        right = self.pick(self.number(), self.number(), self.atom(), self.value(depth))
        return f"{self.value(depth)} {self.pick('<', '<=', '>=', '>', '==', '!=')} {right}"

    def scope(self):
        return self.pick("warp", "warp", "block", "warp.tile(8)")

    def collective(self):
        scope, lanes, v = self.scope(), self.pick("warp", "warp.tile(4)"), self.value(1)
        small = self.pick(f"{v} % 3", f"({self.test(0)}).astype(i32)", f"{v} % 5 - 1", v)
        sums = self.pick("sum", "exclusive_sum", "inclusive_sum", "exclusive_sum", "min", "max")
        return self.pick(
            *[f"{scope}.{sums}({small})"] * 3,
            f"{scope}.count({self.test(0)})",
            f"{scope}.broadcast({v}, {self.pick(0, 1, 3)})",
            f"{lanes}.shuffle_{self.pick('up', 'down', 'xor')}({v}, {self.pick(1, 2, 3)})",
            f"{lanes}.shuffle({v}, {self.atom()} & {self.pick(3, 7)})",
            f"{lanes}.rank_in({lanes}.ballot({self.test(0)}))",
            f"wt.first_set({lanes}.{self.pick(f'ballot({self.test(0)})', f'match_any({v})')})",
            f"{lanes}.sort({v})",
            f"{scope}.assume_uniform({self.pick(v, f'{v} // 32', 'a', 'u')})",
        )

    def access(self, index=None):
        index = index or self.pick(self.atom(), self.value(1), self.value(2))
        array, v = self.pick("out", "out", "s", "s", "x"), self.pick(self.atom(), 7, "u")
        guard = self.pick(*[f"0 <= {index} < {array}.size"] * 4, f"{index} < {array}.size", "True")
        action = self.pick(
            *[f"{array}[{index}] = {v}", f"c = {array}[{index}]"] * 3,
            f"{array}[{index}] += 1",
            f"{array}.atomic_add({index}, 1)",
            f"{array}.store_vector({index}, ({v}, b))",
        )
        return f"if {guard}: {action}"

    def probes(self, name):
        """Claims about a variable, of which the prover should believe only the true ones."""
        for _ in range(3):
            other = self.pick(self.number(), self.number(), self.atom(), self.value(1))
            yield f"assert {name} {self.pick('<', '<=', '>=', '>', '!=', '<=', '>=')} {other}"
        yield self.access(self.pick(name, f"{name} + {self.atom()}", f"{name} + t - lane"))

    def idiom(self):
        """Lines that hand something between threads, each right or nearly so."""
        pick, test = self.pick, self.test(0)
        sync, leader = f"{pick('block', 'block', 'block', 'warp')}.sync()", pick(*LEADERS)
        amount = pick(1, 1, 2, 0, "b % 3")
        order = pick("acq_rel", "acq_rel", "release", "acquire", "relaxed")
        member = pick("rank", "size", "broadcast(t, 0)", "shuffle(t, 1)", "shuffle_down(t, 1)")
        take, give = pick(
            ("cas(1, 0, 1, order='{}') != 0", 0),
            (f"exchange(1, {pick(1, 1, 'block.index')}, order='{{}}') != 0", 0),
            (f"load(1, order='{{}}') != block.index{pick('', '', ' // 2')}", "block.index + 1"),
        )
        kept = f"i < x.size and {pick('x[i] > 0', 'True', test)}"
        return pick(
            [
                f"if {leader}:",
                f"    while count.atomic_{take.format(pick('acquire', 'acquire', order))}: pass",
                pick(sync, sync, "pass"),
                f"if {pick(leader, 'True')} and t < out.size: out[t] += 1",
                pick(sync, sync, "pass"),
                f"if {pick(leader, leader, 't == 0')}: count.atomic_store(1, {give}, "
                f"order='{pick('release', 'release', order)}')",
            ],
            [
                f"if {pick(leader, test, 'True')}: cell[0] = {pick('t', 'u', 'a')}; a = cell[0]",
                f"if a {pick('>', '!=', '<=')} {self.number()}: cell[0] = a; b = cell[0]",
            ],
            [
                f"c = ({kept}).astype(i32)",
                f"b = {pick('warp', 'block')}.sum(c) + {pick(0, 0, 1)}",
                f"if {leader}: a = count.atomic_add(0, b); assert a + b <= x.size",
                f"if {kept}: out[count.atomic_add(1, {amount})] = i",
            ],
            [
                f"a, b = {pick('i // 8, i % 8', 'block.index, t', '2 * warp.index, lane')}",
                f"if {pick(0, 1, 1, 2)} <= a < n - {pick(0, 1, 1, 2)} and b < m: "
                f"out[a * m + b {pick('+', '-')} {pick(0, 'm', '2 * m', 1)}] = i",
            ],
            [
                f"s[{pick('t', 't + 1', '2 * t')}] = {self.value(1)}",
                sync,
                f"a = s[{pick('t', 't ^ 1', 'block.threads - 1 - t', 0)}]",
            ],
            [
                f"if {leader}: cell[0] = {pick(0, 0, 'n', 'i')}",
                sync,
                f"a = cell.atomic_add(0, {amount})",
                *pick([], [sync, "b = cell[0]"]),
            ],
            [
                f"a = count.atomic_add({pick(0, 0, 't & 1')}, {amount})",
                pick("pass", "wt.assume(a >= 0)"),
            ],
            [
                f"votes = warp.ballot({test})",
                "a = count.atomic_add(0, SingleLane(wt.popcount(votes), 0)).broadcast()",
                "a += warp.rank_in(votes)",
                f"if {pick(test, test, 'True')} and 0 <= a < out.size: out[a] = i",
            ],
            [
                f"with warp.{pick(f'only({test})', f'partition({self.value(1)})')} as g:",
                "    s[t] = i",
                f"    {pick('g.sync()', 'g.sync()', 'pass')}",
                f"    a = g.{member}",
                f"    b = s[{pick('a', 'g.broadcast(t, 0)', 't ^ 1')}]",
            ],
            [
                "if i < out.size: out[i] = t",
                pick(sync, sync, "pass"),
                f"if {leader}: c = count.atomic_add(1, 1, order='{order}')",
                sync,
                "a = block.broadcast(c, 0)",
                f"if a == grid.blocks - {pick(1, 1, 2)} and t < out.size: b = out[t]",
            ],
            [
                "if block.index == 0 and t < out.size: out[t] = t",
                pick(sync, sync, "pass"),
                f"if {pick('i == 0', 'i == 0', leader)}: count.atomic_store(1, 1, order='{order}')",
                f"a = count.atomic_load(1, order='{pick('acquire', 'acquire', 'relaxed')}')",
                f"if a {pick('== 1', '!= 0', '>= 0')} and t + 1 < out.size: b = out[t + 1]",
            ],
            [
                "s.copy_async(t, x, i, 1, where=i < x.size)",
                pick("warp.commit_copies()", "pass"),
                f"warp.wait_copies(pending={pick(0, 0, 1)})",
                pick(sync, "pass"),
                f"a = s[{pick('t', 't ^ 1', '(t + 32) % block.threads')}]",
            ],
            [f"mine[{pick(1, 'b & 3')}] = {self.value(1)}", f"a = mine[{pick(1, 'b & 3')}]"],
            [
                "if i < x.size: a = x[i]",
                f"wt.assume({pick('0 <= a < 4', '0 <= a < out.size', 'a != 0')})",
            ],
            ["if 0 <= a < table.shape[0] and 0 <= b < table.shape[1]: table[a, b] = i"],
        )

    def block(self, indent, depth, statements):
        for _ in range(statements):
            self.statement(indent, depth)

    def emit(self, indent, *lines):
        self.lines += ["    " * indent + line for line in lines]

    def statement(self, indent, depth):
        kind, name = self.rng.randrange(13 if depth else 9), self.pick("a", "b", "c")
        if kind < 2:
            self.emit(indent, f"{name} = {self.value()}", *self.probes(name))
        elif kind < 4:
            self.emit(indent, f"{name} {self.pick('=', '=', '+=')} {self.collective()}")
            self.emit(indent, *self.probes(name))
        elif kind < 6 or kind == 12:
            self.emit(indent, *self.idiom(), *self.probes("a"))
        elif kind == 6:
            self.emit(indent, self.access(), f"{self.scope()}.sync()", self.access())
        elif kind == 7:
            step = self.pick("u += 1", "u *= 2", "u //= 2", "u = 1 - u", "u += m", "a += 32")
            self.emit(indent, self.pick(step, f"a += {self.value(1)} % 3"), self.access())
        elif kind == 8:
            word = self.pick("break", "continue") if self.counters else "return"
            self.emit(indent, f"if {self.pick(self.test(), f'{self.uniform()} > 3')}: {word}")
        elif kind == 9:  # an unrolled loop gives one line several checks
            heads = f"if {self.test()}:", f"if {self.uniform()} > 1:", "for _ in range(2):"
            self.emit(indent, self.pick(*heads))
            self.block(indent + 1, depth - 1, 2)
        else:
            self.loop(indent, depth)
            self.emit(indent, *self.probes(self.pick("a", "b", "u")))

    def loop(self, indent, depth):
        j = f"j{len(self.lines)}"
        if self.rng.random() < 0.6:
            bounds = self.pick(
                *("i, x.size, grid.threads", "t, n, block.threads", "0, x.size, 32", "3", "m"),
                *("n, 0, -1", "lane, 70, 32", "a, b", "block.index, n, grid.blocks", "t, n, m"),
            )
            self.emit(indent, f"for {j} in wt.range({bounds}):")
        else:
            start, test, step = self.pick(
                ("Uniform.from_const(1)", "< n", "*= 2"),
                ("Uniform.from_const(16)", "> 0", ">>= 1"),
                ("n", "> 0", "//= 2"),
                ("i", "< x.size", "+= grid.threads"),
                ("t", "< n", "+= 1 + (a & 3)"),
                ("m", "!= 0", "-= 1"),
            )
            self.emit(indent, f"{j} = {start}", f"while {j} {test}:", f"    {j} {step}")
        self.counters.append(j)
        self.emit(indent + 1, self.access(j))
        self.block(indent + 1, depth - 1, 2)
        self.counters.pop()


class Proved(NamedTuple):
    launch: wt.Launch
    text: str
    zeroed: tuple


def arguments(rng, launch, zeroed, extreme):
    """Random ones that meet the requirements, with a launch for them; or None."""
    data = np.random.default_rng(rng.randrange(2**32))
    numbers = EDGES + EXTREMES if extreme else EDGES

    def array(*shape):
        choices = rng.choice([numbers, (0, 1), (1,), (0, 1, 2, 3), (rng.choice(numbers),)])
        return data.choice(np.array(choices, np.int32), shape)

    for _ in range(300):
        blocks, threads = rng.choice([1, 1, 2, 3]), launch._block[0]
        sizes = (*EDGES, 100, 200, 400, blocks * threads, blocks * threads)
        shapes = [[rng.choice(sizes)], [rng.choice(sizes)], rng.choices(EDGES, k=2), [2]]
        scalars = rng.choices(numbers, k=2)
        attempt = launch._kernel[blocks, threads]
        with contextlib.suppress(wt.LaunchError):
            likes = [wt.like(np.int32, shape) for shape in shapes]
            call_of(attempt, attempt._bind((*likes, *scalars), {}), any_sizes=True)
            arrays = [array(*shape) for shape in shapes]
            arrays[-1] *= not zeroed
            return attempt, [*arrays, *scalars]
    return None


def attempt_proof(launch, args, zeroed, thorough, seconds=60):
    """The prover's own outcome, with no counterexamples or suggestions."""
    call = call_of(launch, launch._bind(tuple(args), {}), True, zeroed)
    return prover.prove(call, find_z3(), Deadline(seconds), None, thorough)


def leaves_a_check_open(launch, args, zeroed=(), thorough=True):
    """Quicker than a whole attempt, as it stops at the first such check."""
    call, names = call_of(launch, launch._bind(tuple(args), {}), True, zeroed), Names()
    launches, deadline = Launches(call, names), Deadline(600)
    with contextlib.closing(Solver(find_z3(), deadline)) as solver:
        reasoner = Reasoner(solver, Facts(), launches.facts, patient=False)
        checks = Execution(launches, names, deadline).obligations()
        return not all(reasoner.discharges(check, thorough) for check in checks)


def proved_kernel(seed, seconds=60):
    """A kernel that the prover proves, or None if this seed leads to none in time."""
    rng = random.Random(seed)
    writer = Writer(rng)
    required = ["count.size == 2", *rng.sample(REQUIREMENTS, rng.randrange(5))]
    writer.emit(1, *(f"wt.require({condition})" for condition in required))
    writer.block(1, 2, rng.choice([1, 2, 3]))
    lines, zeroed = HEADER.splitlines() + writer.lines, ("count",) * (rng.random() < 0.5)
    threads, width = rng.choice(
        [(32, 32), (64, 32), (64, 32), (96, 32), (40, 32), (64, 64), (24, 8)]
    )
    for _ in range(12):
        text = "\n".join(lines) + "\n"
        try:
            launch = module_from(text)["k"].using(width=width)[2, threads]
            if not (call := arguments(rng, launch, zeroed, extreme=False)):
                return None
            outcome = attempt_proof(*call, zeroed, thorough=seed % 20 == 19, seconds=seconds)
            if outcome.proved:
                return Proved(launch, text, zeroed)
            if not outcome.finished:
                return None
            doubted = {rng.choice(check.spans).lineno for check in outcome.open}
        except (wt.CompileError, SyntaxError) as error:  # the latter, if a `break` lost its loop
            doubted = {error.lineno}
        for lineno in doubted:
            line = lines[lineno - 1]
            indent = line[: len(line) - len(line.lstrip())]
            lines[lineno - 1] = indent + ("if True:" if line.endswith(":") else "pass")
    return None


def first_fault(launch, args):
    """The first fault of a kind that proofs cover, unless an assumption fails in the run."""
    faults = []
    with contextlib.suppress(wt.KernelFault):
        binding = launch._bind(tuple(args), {})
        launch._simulate(binding, budget=3000, on_fault=lambda found: faults.append(found.error))
    if any("wt.assume" in fault._span.text for fault in faults):
        return None
    return next((fault for fault in faults if fault.code in COVERED), None)


def attack(proved, launch, seed, runs):
    """Run on hostile inputs and schedules. Gives the first fault, with its arguments, if any."""
    rng = random.Random(seed)
    for run in range(runs):
        if call := arguments(rng, launch, proved.zeroed, extreme=run % 2):
            attempt, args = call
            shown = [getattr(arg, "shape", arg) for arg in args]
            if fault := first_fault(attempt._with(schedule=run or None), args):
                return fault, attempt, shown
    return None
