"""A launch sees every change to what its kernel read, and compiles again for nothing else."""

import numpy as np
import pytest
from support.texts import module_from

import warptypes as wt

PRELUDE = """
import array, collections, dataclasses, enum, fractions, functools, itertools, logging, os, types
N = 1
def get():
    return N
class Settings:
    n = 1
    def read(self):
        return self.n * N
    @property
    def twice(self):
        return 2 * self.n
    def __getitem__(self, k):
        return self.n + k
    def __bool__(self):
        return self.n > 1
@dataclasses.dataclass(frozen=True)
class Frozen:
    n: float
    @functools.cached_property
    def cached(self):
        return self.n
class Pair(NamedTuple):
    a: int
    @property
    def scaled(self):
        return self.a * N
settings, other = Settings(), types.ModuleType("other")
other.N = 1
"""

# Definitions, an expression, and a statement that changes its value.
CHANGES = [
    ("", "N", "N = 2"),
    ("T = {'f': lambda: N}", "T['f']()", "N = 2"),
    ("T = {'f': get}", "T['f']()", "T['f'] = lambda: 5"),
    ("p = functools.partial(get)", "p()", "N = 2"),
    ("p = functools.partial(lambda n: n, n=1)", "p()", "p.keywords['n'] = 2"),
    ("", "settings.read()", "N = 2"),
    ("", "settings.read()", "settings.n = 2"),
    ("", "settings.read()", "Settings.n = 2"),
    ("", "settings.read()", "Settings.read = lambda self: 7"),
    ("", "Settings().read()", "Settings.n = 2"),
    ("", "Settings().n", "Settings.n = 2"),
    ("", "settings.twice", "settings.n = 2"),
    ("", "settings[1]", "settings.n = 2"),
    ("", "5 if settings else 6", "settings.n = 2"),
    ("", "getattr(settings, 'n')", "settings.n = 2"),
    ("", "getattr(settings, 'm', 1)", "settings.m = 2"),
    ("", "1 + hasattr(settings, 'm')", "settings.m = 2"),
    ("", "Pair(3).scaled", "N = 2"),
    ("def f():\n    return getattr(other, 'N')", "f()", "other.N = 2"),
    ("def f():\n    return other.N", "f()", "other.N = 2"),
    ("def f():\n    return globals()['N']", "f()", "N = 2"),
    ("def f(n=1):\n    return n", "f()", "f.__defaults__ = (2,)"),
    ("def f():\n    return get()", "f()", "get.__code__ = (lambda: 9).__code__"),
    ("f = functools.cache(get)", "f()", "N = 2; f.cache_clear()"),
    ("f = functools.cache(Settings)", "f().n", "f().n = 2"),
    ("f = functools.singledispatch(lambda _: N)", "f(0)", "N = 2"),
    ("f = np.vectorize(lambda _: N)", "int(f(0))", "N = 2"),
    ("", "int(os.environ.get('WT_TEST_N', '1'))", "os.environ['WT_TEST_N'] = '2'"),
    ("T = collections.UserDict(a=1)", "T['a']", "T['a'] = 2"),
    ("T = collections.deque([1, 2])", "T[0]", "T.rotate()"),
    ("T = collections.OrderedDict(a=1, b=2)", "next(iter(T.values()))", "T.move_to_end('a')"),
    ("T = array.array('i', [1])", "T[0]", "T[0] = 2"),
    ("T = types.SimpleNamespace(a=[1])", "sum(T.a)", "T.a.append(1)"),
    ("D = {'a': 1}\nT = types.MappingProxyType(D)", "T['a']", "D['a'] = 2"),
    ("T = ([1], [2])", "sum(map(len, (row for row in T)))", "T[0].append(0)"),
    ("T = [[1], [2]]", "max(range(2), key=lambda k: T[k])", "T[0][0] = 3"),
    ("T = [1, 2]", "[*T][0] - (lambda *a: a[1])(*T)", "T.reverse()"),
    ("T = {'a': 1}", "(lambda a: a)(**T)", "T['a'] = 2"),
    ("T = {1}", "1 + (2 in T)", "T.add(2)"),
    ("T = [1]", "len(f'{T}')", "T[0] = 10"),
    ("T = np.ones(3, int)", "int(T[1])", "T[1] = 2"),
    ("T = np.ones(10**6, int)", "int(T[1])", "T[1] = 2"),
    ("T = [1, 2]", "wt.table(T, i32)[0]", "T[0] = 3"),
    ("T = wt.table([1, 2], i32)", "T[0]", "T = wt.table([3, 4], i32)"),
    ("T = {'f': lambda v: v * N}", "T['f'](PerLane(3))", "N = 2"),
    ("T = Frozen(1)", "len(str(T.n))", "T = Frozen(1.0)"),
    ("T = fractions.Fraction(7, 2)", "int(T * 2)", "T = fractions.Fraction(9, 2)"),
    ("@wt.device\ndef f(n=[1]):\n    return n[0]", "f()", "f.__wrapped__.__defaults__[0][0] = 2"),
    ("", "abs(-1)", "abs = lambda n: 7"),
    (
        "D = i8\n@wt.device\ndef f(n: 'PerLane[D]'):\n    return n.dtype.itemsize",
        "f(1) if wt is not None else 0",
        "D = i16",
    ),
]


def module_with(definitions, expression):
    kernel = f"@wt.kernel\ndef k(warp, out):\n    out[0] = {expression}\n"
    return module_from(f"{PRELUDE}{definitions}\n{kernel}")


def launch(kernel, *args):
    """The result, and the program that gave it."""
    out = np.zeros(1, np.int32)
    kernel[1, 32](out, *args)
    return out[0], [variant.analysed for variant in kernel._variants._compiled.values()]


@pytest.mark.parametrize(("definitions", "expression", "change"), CHANGES)
def test_a_change_is_seen(definitions, expression, change, monkeypatch):
    monkeypatch.setenv("WT_TEST_N", "1")
    names = module_with(definitions, expression)
    before = launch(names["k"])
    assert launch(names["k"]) == before
    exec(change, names)
    fresh = wt.kernel(names["k"].__wrapped__)
    assert before[0] != launch(names["k"])[0] == launch(fresh)[0]


@pytest.mark.parametrize(
    ("definitions", "expression", "change"),
    [
        ("", "settings.read()", "settings.steps = 5"),
        ("T = Frozen(3)", "T.cached + T.cached", "T = T"),
        ("T = [1.5, (2, 3)]", "T[1][0]", "T = [1.5, (2, 3)]"),
        ("class E(enum.IntFlag):\n    A = 1\n    B = 2", "int(E.A | E.B) + E['A'].value", "N = 2"),
        ("M = {}\ndef f(n):\n    return M.setdefault(n, 3 * n)", "f(1) + f(2)", "f(3)"),
        ("def f():\n    logging.getLogger('a').debug('b')\n    return 3", "f()", "N = 2"),
        ("", "Pair(PerLane(1))._replace(a=PerLane(2)).a", "unrelated = 2"),
        ("T = np.ones((10**3, 10**3))", "T.shape[0]", "T[0, 0] = 2"),
    ],
)
def test_nothing_else_compiles_again(definitions, expression, change):
    names = module_with(definitions, expression)
    before = launch(names["k"])
    exec(change, names)
    assert launch(names["k"]) == before


def test_a_function_whose_inputs_are_watched_does_not_run_at_each_launch(capsys):
    names = module_with("def f():\n    print('ran')\n    return get()", "f()")
    assert launch(names["k"]) == launch(names["k"])
    assert capsys.readouterr().out == "ran\n"


LOG = "L = []\ndef f():\n    L.append(1)\n    return 3\n"
COUNT = "def f():\n    global N\n    N += 1\n    return 3\n"
CLOSURE = """
def counter():
    n = 0
    def f():
        nonlocal n
        n += 1
        return 3
    return f, lambda: n
f, calls = counter()
"""


@pytest.mark.parametrize(
    ("definitions", "calls"), [(LOG, "len(L)"), (COUNT, "N - 1"), (CLOSURE, "calls()")]
)
def test_a_function_may_count_its_calls(definitions, calls):
    names = module_with(definitions, "f()")
    assert launch(names["k"])[0] == launch(names["k"])[0] == 3
    assert eval(calls, names) == 1


def test_constants_that_are_equal_in_python_but_compile_differently():
    names = module_from(PRELUDE + "@wt.kernel\ndef k(warp, out, c):\n    out[0] = len(str(c))\n")
    for make in names["Frozen"], lambda n: names["collections"].deque([n]), lambda n: {"a": n}:
        for n in 1, 1.0, True, 1:
            assert launch(names["k"], make(n))[0] == len(str(make(n)))
    assert len(launch(names["k"], names["Frozen"](1))[1]) == 9


@pytest.mark.parametrize(
    ("definitions", "expression", "words"),
    [
        ("def f():\n    global N\n    N += 1\n    return N", "f()", "from outside the kernel"),
        ("def f():\n    settings.n += 1\n    return 1", "f()", "from outside the kernel"),
        ("M = {}\ndef f():\n    M[len(M)] = 0\n    return len(M)", "f()", "from outside"),
        ("M = {}\nf = lambda v: M.setdefault(0, v)", "f(warp.lane)", "from outside"),
        (LOG, "f() + len(L)", "from outside the kernel"),
        (LOG, "len(L) + f()", "from outside the kernel"),
        (LOG + "T = [L]", "f() + len(T[0])", "from outside the kernel"),
        (LOG.replace("3", "len(L)"), "f()", "from outside the kernel"),
        (COUNT, "f() + N", "from outside the kernel"),
        (COUNT, "f() + get()", "from outside the kernel"),
        (CLOSURE, "f() + calls()", "from outside the kernel"),
        (
            CLOSURE,
            "[(f() if warp.lane else 0) + calls() for f, calls in [counter()]][0]",
            "only some lanes",
        ),
        ("T = collections.deque([1])", "T.popleft()", "only its own lists"),
        ("T = iter([1])", "sum(T)", "use it up"),
        ("T = itertools.count()\ndef f():\n    return next(T)", "f()", "another result each time"),
        ("import random\ndef f():\n    return random.random()", "int(f())", "each time"),
        ("", "eval('N')", "`eval` cannot be used"),
    ],
)
def test_python_that_has_no_one_result_is_refused(definitions, expression, words):
    with pytest.raises(wt.CompileError, match=words):
        launch(module_with(definitions, expression)["k"])


def test_objects_that_joined_as_equals_are_compared_again():
    module = module_from(
        "A, B = {'n': 1}, {'n': 1}\n@wt.kernel\ndef k(warp, out):\n"
        "    out[warp.lane] = (A if warp.lane else B)['n']\n"
    )
    out = np.zeros(32, np.int32)
    module["k"][1, 32](out)
    module["B"]["n"] = 2
    with pytest.raises(wt.CompileError, match="compile-time value"):
        module["k"][1, 32](out)
