"""The plugin follows names without running them, and tries samples of what it cannot know."""

import textwrap

import pytest
from corpus import marks
from support import checkers

LIBRARY = """
    import functools
    from collections.abc import Iterator
    from dataclasses import dataclass
    from enum import Enum, auto
    from typing import Final, NamedTuple

    import numpy as np

    import warptypes as wt
    from warptypes import PerLane, Warp, f32, i32, u32

    ROW: Final = 4 * 2
    LOW, HIGH = 4, 12
    EVEN = wt.Role.even(32)
    SQUARES = wt.table([n * n for n in range(16)], i32)
    WEIGHTS = wt.table(np.arange(4) / 4, f32)
    FROM_DISK = wt.table(np.load("weights.npy"), f32)
    swapped = wt.intrinsic("brev.b32 %0, %1;", (u32,), u32, simulate=lambda a: a)
    SIZES = {name: 1 << n for n, name in enumerate(("one", "two", "four"))}

    class Shape(NamedTuple):
        lanes: int
        rows: int = 2

        @property
        def items(self) -> int:
            return self.lanes * self.rows

    SHAPE = Shape(ROW)

    class Mode(Enum):
        SAFE = auto()
        FAST = auto()

    @dataclass(frozen=True)
    class Settings:
        lanes: int = 3

    class Scaler:
        def __init__(self, lanes: int) -> None:
            self.lanes = lanes

        @wt.device
        def total(self, warp: Warp, v: PerLane[i32]) -> PerLane[i32]:
            return warp.tile(self.lanes).sum(v)

    def powers(n: int) -> Iterator[int]:
        try:
            yield from (1 << k for k in range(n))
        except ValueError:
            return

    TOTAL = sum(powers(2))
    TOTAL *= 2

    @functools.cache
    def log2(n: int) -> int:
        return 0 if n == 1 else 1 + log2(n // 2)

    @wt.device
    def total(warp: Warp, v: PerLane[i32]) -> PerLane[i32]:
        return warp.tile(ROW).sum(v)
"""

STUB = "from warptypes import Warp\ndef helper(warp: Warp) -> None: ...\n"

# Each file must give exactly the errors and the notes that it marks.
FILES = {}

FILES["following"] = """
    import abc, copy, dataclasses, itertools
    from collections.abc import Iterator

    import library
    from library import *
    from library import Mode, Settings
    from library import total as row_total

    @wt.kernel
    def helpers_of_another_module(warp: Warp, x: Buffer[i32]) -> None:
        v = x[warp.lane]
        if row_total(warp, v) > 0:
            warp.tile(8).sync()
            warp.tile(16).sync()  # expect: warp-divergent
        if v > 0:
            v = library.total(warp, v)  # expect: warp-divergent
        if Scaler(4).total(warp, x[warp.lane]) > 0:
            warp.tile(4).sync()
            warp.tile(8).sync()  # expect: warp-divergent

    @wt.kernel
    def constants_are_exact(warp: Warp) -> None:
        a = warp.tile(HIGH - LOW), warp.tile(SHAPE.items), warp.tile(SIZES["four"])
        b = warp.tile(HIGH)  # expect: warp-range
        c = warp.tile(SHAPE.items + 1)  # expect: warp-range
        d = warp.tile(Settings().lanes)  # expect: warp-range
        e = warp.tile(log2(32))  # expect: warp-range
        h = warp.tile(TOTAL)  # expect: warp-range
        g = Scaler(3).total(warp, warp.lane)  # expect: warp-range
        f = warp.tile(SIZES["four"] * 3)  # expect: warp-range

    @wt.kernel
    def made_by_our_functions(warp: Warp, x: Buffer[f32], n: Buffer[u32]) -> None:
        x[warp.lane] = WEIGHTS[warp.lane % 4] + FROM_DISK[warp.lane, 0]
        SQUARES[0] = 1  # expect: warp-type
        if SQUARES[x.size] > 0 and swapped(n[0]) > 0:
            warp.sync()
        if swapped(n[warp.lane]) > 0:
            warp.sync()  # expect: warp-divergent
        with warp.only(EVEN):
            warp.sync()  # expect: warp-divergent

    LANES = int(os.environ["LANES"])
    STEPS: list[int] = []
    STEPS.append(1)

    @wt.kernel
    def other_constants_are_sampled(warp: Warp, x: Buffer[i32]) -> None:
        v = warp.tile(LANES).shuffle_xor(x[warp.lane], STEPS[0])
        if warp.grid.thread // (4 * LANES) == 0:
            warp.block.sync()
        if v > LANES:
            warp.sync()  # expect: warp-divergent

    def make(lanes: int, op: Literal["sum", "max"]) -> wt.Kernel[[Buffer[i32]]]:
        half = lanes // 2

        @wt.kernel
        def made(warp: Warp, x: Buffer[i32]) -> None:
            tile = warp.tile(half)
            x[warp.lane] = tile.sum(x[0]) if op == "sum" else tile.max(x[0])
            if warp.lane == half:
                warp.sync()  # expect: warp-divergent

        return made

    def larger(a: PerLane[i32], b: PerLane[i32]) -> PerLane[i32]:
        return a if a > b else b  # expect: warp-uniform

    @wt.kernel
    def python_cannot_branch(warp: Warp, x: Buffer[i32]) -> None:
        x[0] = warp.reduce(x[warp.lane], larger)  # expect: warp-unsupported

    class Steps(abc.ABC):
        def __init__(self) -> None:
            self.sizes = [2, 12]

        def __iter__(self) -> Iterator[int]:
            yield from self.sizes

    class Key(NamedTuple):
        value: PerLane[i32]

        @wt.device
        def __eq__(self, other: Any) -> Any:
            return self.value == other.value

    @wt.kernel
    def the_standard_library(warp: Warp) -> None:
        v = sum(itertools.chain.from_iterable([copy.copy([warp.lane])]))
        a = warp.tile(next(iter(Steps())) * dataclasses.replace(Settings(), lanes=4).lanes)
        b = warp.tile(max(Steps()))  # expect: warp-range
        if Key(v) == Key(warp.lane):
            warp.sync()  # expect: warp-divergent

    def undecorated(warp: Warp) -> None:
        if warp.lane == 0:
            warp.sync()  # expect: warp-divergent

    by_a_call = wt.kernel(undecorated)

    @wt.kernel
    def forgot_the_decorator(warp: Warp) -> None:
        undecorated(warp)  # expect: warp-unsupported
        v = adder(1)(warp.lane)  # expect: warp-unsupported

    def adder(n: int) -> Callable[[PerLane[i32]], PerLane[i32]]:
        def add(v: PerLane[i32]) -> PerLane[i32]:
            return v + n

        return add
"""

FILES["samples"] = """
    from typing import TypedDict

    from library import Mode, Settings

    @wt.kernel
    def every_case_counts(warp: Warp, early: bool, how: Literal["a", "b"], mode: Mode) -> None:
        p = warp.lane > 3
        if not early and how == "b" and mode is Mode.FAST and p:
            warp.sync()  # expect: warp-divergent

    @wt.kernel
    def each_arm_counts(warp: Warp, x: Buffer[N], n: int, op: str, bias: Buffer[N] | None) -> None:
        p = warp.lane > 3
        if n > 100:
            if p:
                warp.sync()  # expect: warp-divergent
        for k in range(1, n):
            x[k] = x[k].get()  # expect: warp-unsupported
        if op == "max":
            x[0] = warp.tile(4).max(x[0])
        elif op == "sum":
            warp.sum(x[0])  # expect: warp-dropped
        else:
            raise ValueError(op)
        if bias is None:
            x.atomic_add(0, warp.sum(x[warp.lane]))  # expect: warp-replicated

    @wt.kernel
    def some_launch_is_right(warp: Warp, x: Buffer[Any], n: int, settings: Settings) -> None:
        i = warp.grid.thread
        if n != 24:
            raise ValueError(n)
        if i // 64 == 0:
            x[i] = warp.shuffle(x[i] & 1, 63) + warp.tile(settings.lanes).sum(x[i])
        if i // 192 == 0:
            warp.block.sync()

    @wt.kernel
    def a_branch_may_guard_a_range(warp: Warp, n: int) -> None:
        if n > 16:
            warp.tile(n * n).sync()

    @wt.kernel
    def a_tile_of_one_lane_is_no_excuse(warp: Warp, n: int) -> None:
        tile = warp.tile(n)
        if tile.lane == 0:
            tile.sync()  # expect: warp-divergent

    @wt.device
    def cell(a: Buffer[Any], i: PerLane[i32]) -> PerLane[Any]:
        return a[i, i]

    @wt.kernel
    def ranks_and_dtypes_are_found(
        warp: Warp, a: Buffer[Any], b: Buffer[Any], c: Buffer[Any], d: Buffer[Any]
    ) -> None:
        i = warp.lane
        d[i] = wt.sqrt(c.row(0).row(1)[i])
        v = cell(a, i) + cell(b, i)
        if v & 1:
            warp.sync()  # expect: warp-divergent

    @wt.kernel
    def no_rank_or_dtype_fits(warp: Warp, x: Buffer[f32], y: Buffer[N]) -> None:
        x[0, 0] = 1
        x[0] = 1  # expect: warp-type
        a = wt.sqrt(y[0])  # type: ignore
        b = wt.popcount(y[0])  # expect: warp-type

    @wt.kernel
    def rows_of_a_block_differ(warp: Warp, x: Buffer[f32]) -> None:
        _, row, _ = warp.block.thread_xyz
        if row < x.shape[0]:
            x[row, 0] = warp.sum(x[row, warp.lane])
            warp.block.sync()  # expect: warp-divergent

    @wt.device
    def a_helper_alone(tile: Tile, g: wt.Group, f: Callable[[], PerLane[i32]], other: Any) -> None:
        print(other.anything)
        if f() > 0:
            tile.sync()  # expect: warp-divergent
        if g.max(f()) > 0:
            g.sync()
        if g.rank > 0:
            g.sync()  # expect: warp-divergent

    @wt.device
    def fetch(stage: Buffer[N], x: Buffer[N], own: wt.PerLaneBuffer[i32], warp: Warp) -> None:
        stage.copy_async((0, 0), x, 0, 8)
        if own[0] > 0:
            warp.sync()  # expect: warp-divergent

    @wt.kernel
    def unannotated(warp, a, b, c, lanes):  # type: ignore[no-untyped-def]
        staged, at = warp.block.shared(f16, (16, 16)), (warp.lane // 2, warp.lane % 2 * 8)
        staged.copy_async(at, a, at, 8)
        total = warp.mma([b[0]] * 8, [b[1]] * 4, [c[0]] * 4, shape=(16, 8, 16))
        if warp.tile(lanes).any(total[0] > 0) and warp.lane > 3:
            warp.sync()  # expect: warp-divergent

    @wt.kernel
    def staged_in_a_loop(warp, a, b, c, start):  # type: ignore[no-untyped-def]
        tile, at = warp.block.shared(bf16, (32, 16)), (warp.grid.warp, warp.lane, 0)
        for source in (a, b):
            inside = warp.lane < source.shape[1]
            tile.copy_async((warp.lane, start), source, (warp.lane, 0), 8, where=inside)
        left = warp.load_matrix(tile, (warp.lane % 16, 0), 4)
        c.store_vector(at, warp.mma(left, b.load_vector((0, 0), 4), c.load_vector(at, 4)))

    @wt.kernel
    def a_rank_and_a_size_together(warp: Warp, q: Buffer[f32], size: int) -> None:
        alias, each = q, size // warp.width
        alias.row(0).store_vector(0, alias.row(1).load_vector(warp.lane * each, each))

    @wt.kernel
    def lists_meet_tuples(warp: Warp, a: Buffer[f16], c: Buffer[f32]) -> None:
        sums, last = [[PerLane(0.0)] * 4 for _ in range(2)], [PerLane(0.0)] * 4
        for k in wt.range(a.size):
            sums[1] = warp.mma(a.load_vector(k, 8), a.load_vector(k, 4), last)
            last = c.load_vector(warp.lane * 4, 4)
        c.store_vector(warp.lane * 4, sums[1])

    class Options(TypedDict, total=False):
        lanes: int
        early: bool

    @wt.kernel
    def mappings(warp: Warp, options: Options, limits: dict[str, int]) -> None:
        warp.tile(options["lanes"]).sync()
        if options["early"] and warp.lane > limits["last"]:
            warp.sync()  # expect: warp-divergent

    @wt.device
    def waits(s: SingleLane[i32, Literal[0]]) -> Uniform[i32]:
        return s.broadcast()

    @wt.kernel
    def given_a_function(warp: Warp, f: Callable[[Any], Any], g: Any = abs) -> None:
        first = warp.reduce_sum(g(warp.lane))
        if warp.lane > 3:
            v = f(first)  # expect: warp-divergent

    def launch_with_functions() -> None:
        given_a_function[1, 32](lambda s: s)
        wt.simulate(given_a_function.using(width=64)[1, 64], f=waits)

    @wt.device
    def fills_its_lists(warp: Warp, sums: list[list[PerLane[f32]]], v: PerLane[f32]) -> None:
        for k in wt.range(warp.lane):
            sums[0][1] += v
        sums.append([v])

    class Monoid(Protocol):
        def combine(self, a: PerLane[f32], b: PerLane[f32]) -> PerLane[f32]: ...

    class Template:
        @wt.device
        def step(self, v: PerLane[f32]) -> PerLane[f32]:
            raise NotImplementedError

        @wt.device
        def methods_that_other_classes_define(self, warp: Warp, m: Monoid, v: PerLane[f32]) -> None:
            if m.combine(warp.all_reduce(v, m.combine), self.step(v)) > 0:
                warp.sync()  # expect: warp-divergent

    class Base:
        @wt.device
        def apply(self, v: PerLane[i32]) -> PerLane[i32]:
            return v

    class Derived(Base):
        @wt.device
        def apply(self, v: PerLane[i32]) -> PerLane[i32]:
            return super().apply(v) + 1

    @wt.kernel
    def through_super(warp: Warp) -> None:
        if Derived().apply(warp.lane) > 3:
            warp.sync()  # expect: warp-divergent

    class Pair(NamedTuple, Generic[N]):
        values: Buffer[N]
        size: Uniform[i32]
        lanes: int = 8

    @wt.kernel
    def aggregates(warp: Warp, p: Pair[f32], q: tuple[Buffer[bf16], Uniform[f32]]) -> None:
        best = [p.values[warp.lane], q[0][0].astype(f32) * q[1]]
        best[0] = -math.inf
        own = warp.local(i32, 4)
        own[0] = p.size
        if p.size > 0:
            p.values[0] = warp.tile(p.lanes).all_reduce(best[1], lambda a, b: a + b)
        if own[0] > 0:
            warp.sync()  # expect: warp-divergent

    @wt.kernel
    def tensor_cores(warp: Warp, a: Buffer[f16], c: Buffer[f32], n: int) -> None:
        wt.require(a.size >= 256 and n > 0)
        staged = warp.block.shared(f16, (16, 16))
        staged.copy_async((warp.lane // 2, warp.lane % 2 * 8), a, warp.lane * 8, 8)
        warp.wait_copies(pending=0)
        warp.sync()
        left = warp.load_matrix(staged, (warp.lane % 16, warp.lane // 16 * 8), 4)
        total = warp.mma(left, left[:4], c.load_vector(warp.lane * 4, 4), shape=(16, 8, 16))
        if warp.lane < 16:
            total = warp.mma(left, left[:4], total, shape=(16, 8, 16))  # expect: warp-divergent

    def launch(tensor: Any) -> None:
        floats, halves = np.zeros(4, f32), np.zeros(4, bf16)
        pair = Pair(floats, 3)
        aggregates[1, 32](pair._replace(values=tensor), (wt.output(halves), 2.0))
        aggregates[1, 32].resources(Pair(wt.like(f32, 4), size=3), (wt.like(bf16, 4), 2.0))
        aggregates[1, 32](Pair[f32](floats, size=3), (halves, 2.0))
        pair = Pair[f32](halves, 3)  # expect: launch
        aggregates[1, 32](Pair(floats, 1.5), (halves, 2.0))  # expect: launch
        aggregates[1, 32](pair, (wt.output(floats), 2.0))  # expect: launch
        aggregates[1, 32](pair, (halves,))  # expect: launch
        aggregates[1, 32](pair, halves)  # expect: launch
        aggregates[1, 32].source(pair, (wt.like(f16, 4), 2.0))  # expect: launch
"""

FILES["unchecked"] = """
    import pathlib

    import absent  # type: ignore[import-not-found]
    from stubbed import helper

    def noisy(n: int) -> int:
        pathlib.Path("ran").write_text("")
        return n

    def wrapped(function: Any) -> Any:
        return absent.wrap(function)

    class Noisy:
        open("ran", "w")
        lanes = 4

    @wrapped
    @wt.device
    def hidden(warp: Warp) -> None:
        warp.sync()

    BY_MAP = list(map(open, ["ran"], ["w"]))
    BY_METHOD = list(map(f64(1).tofile, ["ran"]))
    BY_NUMPY = [np.save][0]("ran", 1) or object()
    BY_EVAL = eval("open('ran', 'w')")
    BY_DUNDER = getattr(noisy, "__globals__")["__builtins__"]["open"]("ran", "w")

    @wt.kernel
    def k(warp: Warp, f: Callable[[Warp], None], anything: object, unread: object) -> None:
        a = absent.helper(warp)  # note: warp-unchecked
        helper(warp)  # note: warp-unchecked
        hidden(warp)  # note: warp-unchecked
        f(warp)  # note: warp-unchecked
        print(anything)  # note: warp-unchecked
        print(absent.other)  # type: ignore[warp-unchecked]
        print(BY_MAP)  # note: warp-unchecked
        print(BY_METHOD)
        print(BY_NUMPY)  # note: warp-unchecked
        print(BY_EVAL)  # note: warp-unchecked
        print(BY_DUNDER)  # note: warp-unchecked
        tile = warp.tile(noisy(Noisy.lanes))
        if a > 0:
            warp.sync()
        if tile.lane == 0:
            warp.sync()  # expect: warp-divergent

    @wt.kernel
    def too_few_samples(warp: Warp, n: int) -> None:
        if n * n != 1369:
            raise ValueError(n)  # note: warp-unchecked
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("following")


@pytest.fixture(scope="module")
def reported(folder):
    (folder / "library.py").write_text(textwrap.dedent(LIBRARY))
    (folder / "stubbed.pyi").write_text(STUB)
    for name, body in FILES.items():
        (folder / f"{name}.py").write_text(checkers.text_of(body), newline="\r\n")
    return checkers.run(folder, *folder.glob("*.py"))


@pytest.mark.parametrize("name", [*FILES, "library"])
def test_exactly_the_marked_errors_and_notes(reported, name):
    text = checkers.text_of(FILES.get(name, ""))
    notes = {(m.line, m.code) for m in reported if m.file == f"{name}.py" and m.severity == "note"}
    assert checkers.errors_in(reported, f"{name}.py") == set(marks(text).items())
    assert {note for note in notes if note[1]} == set(marks(text, "note").items())


def test_none_of_the_checked_code_runs(reported, folder):
    assert not list(folder.glob("ran*"))


def said_on(reported, name, fragment):
    lines = checkers.text_of(FILES[name]).splitlines()
    return [m.text for m in reported if m.file == f"{name}.py" and fragment in lines[m.line - 1]]


def test_an_error_in_a_helper_is_shown_at_the_call_with_its_own_place(reported):
    error, inside, *_ = said_on(reported, "following", "Scaler(3)")
    assert error.startswith("A tile of 3 lanes")
    assert "library.py:" in inside and inside.endswith("in `warp.tile(self.lanes)`")


def test_an_error_of_some_cases_names_them(reported):
    case = next(m.text for m in reported if m.text.startswith("with early"))
    assert case == "with early=False, how='b', mode=<Mode.FAST: 2>"
