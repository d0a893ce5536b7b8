"""Work that is too large is refused before it is done, and the rest grows with the kernel."""

import pytest
from support.texts import arguments, kernel_from, marked_lines

import warptypes as wt
from warptypes._frontend import limits
from warptypes._ir.nodes import walk


@pytest.mark.parametrize(
    "expression",
    [
        "sum(itertools.repeat(i, 10**7))",
        "max(itertools.repeat(i))",
        "functools.reduce(operator.add, itertools.repeat(i))",
        "sum(i for _ in itertools.count())",
        "list(zip(range(10**9), range(10**9)))",
        "list(filter(None, itertools.repeat(0)))",
        "list(itertools.product(range(10**9)))",
        "list(itertools.permutations(range(20)))",
        "list(itertools.chain.from_iterable([range(10**9)]))",
        "-1 in itertools.count()",
        "[*itertools.cycle([i])]",
        "[i] * 10**10",
        "10**10 * (0,)",
        "'a' * 10**10",
        "2**10**10",
        "1 << 10**10",
        "f'{1:10000000000}'",
        "math.factorial(10**8)",
        "bytes(10**10)",
        "np.ones((10**5, 10**5))",
        "np.arange(10**10)",
        "functools.reduce(lambda a, _: a + a, range(60), [0])",
        "functools.reduce(lambda a, _: a * a, range(60), 3)",
    ],
)
def test_too_much_work(expression, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 2000)
    monkeypatch.setattr(limits, "MAX_ITEMS_IN_ALL", 50_000)
    kernel = kernel_from(f"import functools, itertools, operator\n---\nv = {expression}")
    with pytest.raises(wt.CompileError, match=r"too many|the limit|has over"):
        kernel[1, 32](*arguments())


def test_the_limit_blames_the_loop_that_does_not_end(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 2000)
    case = "d = 1\nwhile d > 0:  # !\n    for j in range(2):\n        d += 1"
    with pytest.raises(wt.CompileError, match="2,000 steps") as caught:
        kernel_from(case)[1, 32](*arguments())
    assert [caught.value.lineno] == marked_lines(case)


@pytest.mark.parametrize(
    ("case", "values"),
    [
        (
            "d, v = 16, x[i]\nwhile d >= 0:  # !\n    v += warp.shuffle_down(v, d)\n    d //= 2",
            "d = 0",
        ),
        ("d, a = 0, [i]\nwhile d < 4:  # !\n    d = (d + 1) % 3\n    a[0] += 1", "d = 2"),
    ],
)
def test_a_loop_that_repeats_itself_is_stopped_at_once(case, values):
    with pytest.raises(wt.CompileError, match=f"never ends.* {values}") as caught:
        kernel_from(case)[1, 32](*arguments())
    assert [caught.value.lineno] == marked_lines(case)


@pytest.mark.parametrize(
    "case",
    [
        "a = [i] * 400\nwhile a:\n    a.pop()",
        "box = {'n': [0]}\nwhile box['n'][0] < 400:\n    box['n'][0] += 1",
        "it = iter(range(400, -1, -1))\nwhile next(it):\n    pass",
        "t = (i, 0)\nwhile t[1] < 400:\n    t = (t[0], t[1] + 1)",
    ],
)
def test_any_change_counts_as_progress(case):
    x, out = arguments()
    kernel_from(case + "\nout[i] = 1")[2, 128](x, out)
    assert out.all()


def test_a_loop_carries_only_the_items_that_it_uses():
    def statements(n):
        kernel = kernel_from(f"""
            sums = [PerLane(0)] * {n}
            for j in range({n}):
                for k in wt.range(x[i] % 3):
                    sums[j] += k + j
            out[i] = sum(sums)
            """)
        return len(list(walk(kernel[1, 32]._analysed(arguments(), {})[0].body)))

    assert statements(64) < 2.1 * statements(32)
