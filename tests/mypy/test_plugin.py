"""The plugin beyond the corpus: signatures, code outside kernels, launches, and bad input."""

import pytest
from corpus import marks
from support import checkers
from support.checkers import HEADER, text_of

from warptypes.mypy._messages import readable

# Each file must give exactly the errors that it marks.
FILES = {}

FILES["natural"] = """
    @wt.device
    def normalised(warp: Warp, v: PerLane[F]) -> PerLane[F]:
        mean = warp.sum(v) / warp.width
        return (v - mean) * wt.rsqrt(warp.sum((v - mean) ** 2) + 1e-5)

    @wt.device
    def lowest_bit(v: PerLane[I]) -> PerLane[I]:
        return v & -v | (v >> 3) % 2

    @wt.kernel
    def saxpy(warp: Warp, a: Uniform[N], x: Buffer[N], y: Buffer[N], unroll: int = 2) -> None:
        for start in wt.range(warp.grid.thread * unroll, x.size, warp.grid.threads * unroll):
            for k in range(unroll):
                if start + k < x.size:
                    y[start + k] += a * x[start + k]

    @wt.kernel
    def matmul(warp: Warp, a: Buffer[f16], b: Buffer[f16], c: Buffer[f32], side: int) -> None:
        block = warp.block
        tx, ty, _ = block.thread_xyz
        rows, inner = a.shape
        staged = block.shared(f32, (side, side))
        acc = [[PerLane(0.0) for _ in range(side)] for _ in range(side)]
        for k in wt.range(0, inner, side):
            staged[ty, tx] = a.load((ty, k + tx), where=ty < rows, other=0).astype(f32)
            block.sync()
            for m in range(side):
                for n in range(side):
                    acc[m][n] = wt.fma(staged[m, n], b[k + m, tx].astype(f32), acc[m][n])
            block.sync()
        if ty < rows:
            c[ty, tx] = warp.sum(acc[0][0]) * f32(0.5) + 2 * normalised(warp, acc[0][1])

    @wt.kernel
    def argmax(warp: Warp, x: Buffer[f32], out: Buffer[i32], sign: float | None = None) -> None:
        best, at = x[0], Uniform.from_const(0)
        for i in wt.range(warp.lane, x.size, warp.width):
            v = x[i] if sign is None else x[i] * sign
            if v > best:
                best, at = v, i
        runner_up = best
        for d in (1, 2):
            runner_up = max(runner_up, warp.shuffle_xor(best, d), 0.0)
        out[0] = warp.reduce_min(wt.where(best == warp.max(best), at, x.size))

    @wt.kernel
    def optional_start(warp: Warp, x: Buffer[f32], n: int) -> None:
        total: PerLane[f32] | None = None
        for k in range(n):
            total = x[k] if total is None else total + x[k]
        assert total is not None
        if n > 64:
            raise ValueError(n)
        if total > 0:
            x[warp.lane] = warp.sum(total)

    def make(size: int) -> wt.Kernel[[Buffer[u32]]]:
        @wt.kernel
        def made(warp: Warp, x: Buffer[u32]) -> None:
            team = warp if size == 64 else warp.tile(size)
            low = x[0]
            low = lowest_bit(x[warp.lane])
            if team.any(low > 1):
                x[warp.lane] = team.bit_or(low) + u32(1)

        return made
"""

FILES["signatures"] = """
    @wt.device
    def total(tile: Tile, v: PerLane[i32]) -> PerLane[i32]:
        return tile.sum(v)

    @wt.kernel
    def a_result_is_as_uniform_as_the_body_makes_it(warp: Warp, x: Buffer[i32]) -> None:
        tile = warp.tile(4)
        if total(tile, x[warp.lane]) > 0:
            tile.sync()
            warp.sync()  # expect: warp-divergent

    @wt.device
    def a_per_lane_parameter_may_vary(warp: Warp, v: PerLane[i32], n: Uniform[i32]) -> None:
        if n > 0:
            warp.sync()
        if v > 0:
            warp.sync()  # expect: warp-divergent

    @wt.device
    def two_returns(v: PerLane[i32], n: Uniform[i32]) -> Uniform[i32]:  # expect: warp-uniform
        if n == 0:
            return n
        if v > 0:
            return n + 1
        return n + 2

    @wt.device
    def ragged(v: PerLane[i32]) -> tuple[PerLane[i32], Uniform[i32]]:  # expect: warp-uniform
        n = Uniform.from_const(0)
        while True:
            n += 1
            if v < n:
                return v, n

    @wt.device
    def every_return_gives_the_same(v: PerLane[i32], n: Uniform[i32]) -> Uniform[i32]:
        if v > 0:
            return n
        return n

    @wt.device
    def first(warp: Warp, v: PerLane[N]) -> SingleLane[N, Literal[0]]:
        return warp.reduce_sum(v)

    @wt.kernel
    def generic_single_lane(warp: Warp, x: Buffer[N]) -> None:
        x[0] = first(warp, x[warp.lane])
        x[warp.lane] = first(warp, x[warp.lane])  # expect: warp-single-lane

    @wt.kernel
    def no_launch_can_pass_it(warp: Warp, v: PerLane[i32]) -> None:  # expect: warp-unsupported
        print(v)

    class Lanes:
        @staticmethod
        @wt.device
        def static(warp: Warp, n: Uniform[i32]) -> None:
            if warp.lane < n:
                warp.sync()  # expect: warp-divergent

    def make() -> None:
        @wt.kernel
        def nested(warp: Warp) -> None:
            Lanes.static(warp, n=Uniform.from_const(3))  # expect: warp-divergent
            if warp.lane == LATE:
                warp.sync()  # expect: warp-divergent

    @wt.kernel
    def deferred(warp: Warp) -> None:
        if warp.lane == LATE:
            warp.sync()  # expect: warp-divergent

    @wt.kernel
    def silenced(warp: Warp) -> None:
        if warp.lane == 0:
            warp.sync()  # type: ignore[warp-divergent]

    Either = TypeVar("Either", f32, f64)

    @wt.kernel
    def checked_once_a_dtype(warp: Warp, x: Buffer[Either]) -> None:
        if x[warp.lane] > 0:
            warp.sync()  # expect: warp-divergent

    LATE = len("four")
"""

FILES["eager"] = """
    TOO_FAR: Final = 70
    warp = Warp(32)
    v = PerLane(np.arange(32, dtype=np.int32))
    LaneId(63), WarpId(65535), Role.lanes(0, 64, "all"), Role.even(64)
    LaneId(64)  # expect: warp-range
    LaneId(TOO_FAR)  # expect: warp-range
    WarpId(-1)  # expect: warp-range
    Role.lanes(4, end=4, name="none")  # expect: warp-range
    Role.low_half(12)  # expect: warp-range
    Warp(48)  # expect: warp-range
    if v > 3:  # expect: warp-uniform
        print(v.get())
    large = v > 3
    while large:  # expect: warp-uniform
        pass
    assert warp.any(large) and v.equals(v) and warp.sum(v) > 3 and not wt.isnan(1.0)
    assert Role.even(32).contains(LaneId(2))
    assert warp.any(large) and warp.shuffle_xor(large, 1)  # expect: warp-uniform
    print(1 if warp.reduce_sum(v) > 0 else 0)  # expect: warp-single-lane
    print(0 < v < 9)  # expect: warp-uniform
    print(bool(v == 1))  # expect: warp-uniform

    def forgot_the_decorator(warp: Warp, p: PerLane[wt.bool_]) -> PerLane[i32]:
        if not p:  # expect: warp-uniform
            return warp.lane
        return warp.count(p)

    Uniform.from_const(v)  # expect: call-overload
    nothing: Buffer[np.complex64]  # expect: type-var
"""

FILES["launches"] = """
    @wt.kernel
    def scale(warp: Warp, x: Buffer[f32], by: Uniform[f32], n: Uniform[u8], times: int = 1) -> None:
        x[n] *= by

    @wt.kernel
    def copy(warp: Warp, x: Buffer[N], out: Buffer[N], fill: Uniform[N]) -> None:
        out[0] = x[0] + fill

    class Tensor:
        def __dlpack__(self) -> Any: ...

    def use(anything: Any, tensor: Tensor, open_dtype: npt.NDArray[np.floating[Any]]) -> None:
        floats, ints = np.zeros(4, np.float32), np.zeros(4, dtype=np.int32)
        scale[1, 32](floats, 2, 3)
        scale.using(width=64).forall(4)(floats, by=f32(2), n=u8(3), times=4)
        scale[1, 32](anything, anything, anything)
        scale[1, 32](tensor, 2.0, len(floats))
        scale[1, 32](open_dtype, 2.0, 3)
        scale[1, 32](*anything), scale[1, 32](*anything, 3)
        scale[1, 32](np.zeros(4, dtype=np.int32), 2.0, 3)  # expect: launch
        scale[1, 32](np.zeros(4), 2.0, 3)  # expect: launch
        scale[1, 32]([1.0], 2.0, 3)  # expect: launch
        scale[1, 32](floats, floats, 3)  # expect: launch
        scale[1, 32](floats, f64(2), 3)  # expect: launch
        scale[1, 32](floats, 2.0, 256)  # expect: launch
        scale[1, 32](floats, 2.0, 1.5)  # expect: launch
        scale[1, 32](floats, 2.0)  # expect: call-arg
        scale[1, 32](floats, 2.0, 3, colour=1)  # expect: call-arg
        scale[1, 32](floats, 2.0, 3, "twice")  # expect: arg-type
        scale(floats, 2.0, 3)  # expect: operator
        copy[1, 32](ints, ints, 0)
        copy[1, 32](floats, floats, f32(0))
        copy[1, 32](floats, ints, 0)  # expect: launch
        copy[1, 32](np.zeros(4, np.bool_), anything, 0)  # expect: launch
        print(scale[1, 32].source(floats, 2.0, 3, target="hip").upper())
        scale[1, 32].source(ints, 2.0, 3)  # expect: launch
        scale[1, 32].compile(floats, 2.0, arch="sm_90")  # expect: call-arg
        print(wt.simulate(scale[1, 32], floats, 2.0, n=3).faults)
        wt.simulate(scale[1, 32], ints, 2.0, 3)  # expect: launch
        wt.trace(scale[1, 32], floats, 2.0, 3, warp=0)
        wt.trace(copy[1, 32], floats, ints, 0)  # expect: launch
"""

FILES["wording"] = """
    @wt.kernel
    def shown(warp: Warp, x: Buffer[f32], n: Buffer[u32]) -> None:
        best = x[0]
        reveal_type(best)
        best = x[warp.lane]
        reveal_type((best, warp.reduce_max(n[0]), best > 0))
        total = 0.0
        total += best  # expect: assignment
        count = 0
        for k in wt.range(x.size):
            count += n[k]  # expect: warp-unsupported
        if warp.lane < 3:
            return
        x[0] = warp.sum(best)  # expect: warp-divergent

    @wt.kernel
    def spellings(warp: Warp, x: Buffer[f32], t: np.ndarray) -> None:  # expect: warp-unsupported
        x[0] = np.sqrt(x[1])  # expect: warp-unsupported
        rows = len(x)  # expect: warp-unsupported
        staged = warp.block.shared(64, f32)  # expect: warp-type
        row, column = divmod(warp.lane, 8)
        scaled = 0.5 * column  # expect: warp-type
        if row == 0:
            warp.sync()  # expect: warp-divergent
"""

UNKNOWN = """
    @wt.kernel
    def k(warp: Warp, anything: object) -> None:
        print(anything)
"""

HALF_WRITTEN = """
    @wt.kernel
    def unannotated(warp, x, n):
        if x[warp.lane] > n:
            warp.sync()  # expect: warp-divergent

    @wt.kernel
    def nothing() -> None: ...

    @wt.kernel
    def wrong(warp: Missing, x: Buffer, *rest: int, **more: Tile) -> int:
        a, b = warp.shuffle(), warp.nope.sum(x[1:, ...], 2, 3)
        PerLane(), SingleLane(x), wt.range(), wt.where(warp.lane), wt.fma(warp.lane, 1), x.load()
        x.atomic_add(0), x.store_vector(0, 3), warp.block.shared("f", None), warp.tile("8").sum(x)
        warp.reduce((), print), warp.scan(x, 3), warp.lane(), warp.lane.astype(), warp.only()
        c = [1]
        c.append(c)
        for item in c:
            c = [c, item]
        def again(n): return again(n)
        again(*c, **more), undefined[0].thing, 1 / 0, 2 ** 10 ** 9, 1 << -1, -"text", [] * -1
        with open("f") as f, warp.partition(x) as (p, q):
            x.size = {k: k for k in f}
        for (u, *v), w in zip(warp, x.shape, range(0, 9, 0), range(1, 2, 3, 4)):
            del u
        match a:
            case [y]:
                yield y
        while 0:
            pass
        min(), max([]), sum(x), len(3), enumerate(), f"{a!r:{b}}", (lambda *r: r)(*x)[9]
        print(later)
        later = warp.tile(0).tile(2).sum(LaneId("1")) @ b
        if warp.lane == 0:
            warp.sync()  # expect: warp-divergent

    wt.kernel(3), wt.device(lambda: 0), wt.kernel(), wt.simulate(), wt.simulate(3, 4), wrong[1]()
"""


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    deep = "".join(f"{'    ' * n}for k{n} in wt.range(warp.lane):\n" for n in range(1, 19))
    files = {name: text_of(body) for name, body in FILES.items()} | {
        "half_written": text_of(HALF_WRITTEN),
        "switched_off": '# mypy: disable-error-code="warp-divergent"\n' + text_of(FILES["wording"]),
        "strict": '# mypy: enable-error-code="warp-unchecked"\n' + text_of(UNKNOWN),
        "explosive": f"{HEADER}open('ran', 'w')\n",
        "deep": f"{HEADER}@wt.kernel\ndef k(warp: Warp) -> None:\n{deep}{'    ' * 19}warp.sync()\n",
    }
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    messages = checkers.run(folder, *folder.glob("*.py"))
    assert not (folder / "ran").exists()
    return messages


@pytest.mark.parametrize("name", FILES)
def test_exactly_the_marked_errors(reported, name):
    assert checkers.errors_in(reported, f"{name}.py") == set(marks(text_of(FILES[name])).items())


def test_half_written_kernels_are_still_checked(reported):
    errors = checkers.errors_in(reported, "half_written.py")
    assert errors >= set(marks(text_of(HALF_WRITTEN)).items())
    assert not [m for m in reported if "fault of the plugin" in m.text]


def test_a_code_can_be_switched_off(reported):
    codes = {code for _, code in checkers.errors_in(reported, "switched_off.py")}
    assert "warp-type" in codes and "warp-divergent" not in codes


def test_unchecked_code_can_be_made_an_error(reported):
    assert [code for _, code in checkers.errors_in(reported, "strict.py")] == ["warp-unchecked"]


def test_deep_nesting_is_checked(reported):
    assert [code for _, code in checkers.errors_in(reported, "deep.py")] == ["warp-divergent"]


def test_an_ignored_error_leaves_no_notes(reported):
    lines = text_of(FILES["signatures"]).splitlines()
    ignored = next(n for n, line in enumerate(lines, 1) if "type: ignore" in line)
    near = [m for m in reported if m.file == "signatures.py" and m.line in (ignored - 1, ignored)]
    assert near == []


def said_on(reported, fragment):
    lines = text_of(FILES["wording"]).splitlines()
    return [m.text for m in reported if m.file == "wording.py" and fragment in lines[m.line - 1]]


def test_types_are_shown_as_users_write_them(reported):
    assert said_on(reported, "reveal_type(") == [
        'Revealed type is "Uniform[f32]"',
        'Revealed type is "tuple[PerLane[f32], SingleLane[u32, Literal[0]], PerLane[bool_]]"',
    ]


def test_numpys_classes_are_respelled_but_not_the_users_names():
    assert readable('"tuple[numpy.uint8, int16, float32]"') == '"tuple[u8, i16, f32]"'
    for kept in 'has no attribute "float64"', 'Name "int32"', "Literal['uint8']", "torch.float32":
        assert readable(kept) == kept


def test_a_number_as_a_start_is_told_what_to_write(reported):
    error, fix = said_on(reported, "total += best")
    assert 'expression has type "PerLane[f32]", variable has type "float"' in error
    assert fix.startswith("fix: start the variable as `PerLane(0.0)`")
    assert "`PerLane(u32(0))`" in said_on(reported, "count += n[k]")[-1]


def test_spellings_from_numpy_and_numba_get_our_spelling(reported):
    assert said_on(reported, "np.sqrt")[1:] == ["fix: use `wt.sqrt`"]
    assert "`x.size`" in said_on(reported, "len(x)")[-1]
    assert said_on(reported, "shared(64, f32)")[0] == "`shared` takes the dtype first"
    assert "`Buffer[T]` for an array" in said_on(reported, "np.ndarray")[-1]


def test_divergence_shows_the_exit_the_branch_and_a_fix(reported):
    error, leaving, split, origin, fix = said_on(reported, "warp.sum(best)")
    assert error == "`warp.sum` needs every lane of the warp, but only some may get here"
    assert leaving.endswith("some lanes leave by this `return`")
    assert split.endswith("the lanes split here")
    assert origin.endswith("this value differs between lanes")
    assert fix.startswith("fix: make the call before the `return`")
    assert said_on(reported, "if warp.lane < 3")[0].startswith("the lanes split here")
