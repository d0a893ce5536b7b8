"""However Python hands a lane's number on, the plugin and the compiler both see that it varies."""

import pytest
from support import checkers
from support.texts import module_from

import warptypes as wt

HEAD = """\
import functools, itertools, math, operator, typing
from typing import Any, NamedTuple, assert_type, cast

import warptypes as wt
from warptypes import PerLane, Uniform, Warp, f32, i32

class Pair(NamedTuple):
    first: PerLane[i32]
    second: PerLane[i32]

    @wt.device
    def total(self) -> PerLane[i32]:
        return self.first + self.second
"""

KERNEL = """
@wt.kernel
def k{number}(warp: Warp) -> None:
    v, zero = warp.lane, PerLane(0)
    if {form}:
        warp.sync()
"""

FORMS = [
    "divmod(v, 8)[0]",
    "divmod(v, 8)[1] == 0",
    "pow(v, 2)",
    "abs(v)",
    "+v",
    "bool(v)",
    "min(v, 3)",
    "max([v, zero])",
    "max(a for a in (v, zero))",
    "sum([v, zero])",
    "sum([zero], v)",
    "sum([zero], start=v)",
    "any(a > 3 for a in (zero, v))",
    "all([v > 3])",
    "math.prod([v, v])",
    "math.prod([2], start=v)",
    "operator.add(v, 1)",
    "operator.lt(v, 3)",
    "operator.itemgetter(0)((v, zero))",
    "operator.attrgetter('first')(Pair(v, zero))",
    "functools.reduce(operator.add, [zero, v])",
    "functools.reduce(lambda a, b: a + b, [zero], v)",
    "functools.partial(wt.minimum, v)(3)",
    "functools.partial(operator.add, 1)(v)",
    "list(itertools.accumulate([v, zero]))[1]",
    "list(itertools.chain([zero], [v]))[1]",
    "list(itertools.product([v], [zero]))[0][0]",
    "list(itertools.repeat(v, 2))[1]",
    "list(itertools.pairwise([v, zero]))[0][0]",
    "list(itertools.starmap(operator.add, [(v, 1)]))[0]",
    "list(map(abs, [v]))[0]",
    "list(map(lambda a: a + v, [1]))[0]",
    "list(zip([v], [1], strict=True))[0][0]",
    "list(enumerate([v]))[0][1]",
    "list(reversed([v, zero]))[1]",
    "list(iter([v]))[0]",
    "list(filter(lambda a: True, [v]))[0]",
    "[*(zero, v)][1]",
    "[zero, v][-1]",
    "[zero, v][::-1][0]",
    "([zero] + [v])[1]",
    "[zero, v].pop()",
    "[v].copy()[0]",
    "(lambda: v)()",
    "(lambda a=v: a)()",
    "(lambda *a: a[0])(v)",
    "(w := v)",
    "cast(Any, v)",
    "cast(Uniform[i32], v)",
    "assert_type(v, PerLane[i32])",
    "typing.cast(int, v)",
    "getattr(warp, 'lane')",
    "getattr(Pair(v, zero), 'first')",
    "Pair(second=zero, first=v)[0]",
    "Pair(zero, zero)._replace(first=v).first",
    "Pair._make([v, zero]).first",
    "Pair(v, zero).total()",
    "Pair.total(Pair(v, zero))",
    "v in (1, 2)",
    "3 not in (v, zero)",
    "0 < v < 3",
    "1 if v else 0",
    "v.__add__(1)",
    "PerLane[i32](v)",
    "PerLane.astype(v, f32)",
    "v.view(f32)",
    "wt.Role.odd(32).contains(v)",
    "v in wt.Role.odd(32)",
    "Warp.shuffle_xor(warp, v, 1)",
]

TEXT = HEAD + "".join(KERNEL.format(number=n, form=form) for n, form in enumerate(FORMS))
SYNCS = [n for n, line in enumerate(TEXT.splitlines(), 1) if "warp.sync()" in line]


@pytest.fixture(scope="module")
def kernels():
    return module_from(TEXT)


@pytest.fixture(scope="module")
def flagged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    (folder / "forms.py").write_text(TEXT)
    return checkers.errors_in(checkers.run(folder, "forms.py"), "forms.py")


@pytest.mark.parametrize("number", range(len(FORMS)), ids=FORMS)
def test_the_compiler_sees_it(number, kernels):
    with pytest.raises(wt.CompileError) as caught:
        kernels[f"k{number}"][1, 32]()
    assert (caught.value.lineno, caught.value.code) == (SYNCS[number], "warp-divergent")


def test_the_plugin_sees_it(flagged):
    pairs = zip(FORMS, SYNCS, strict=True)
    assert [form for form, line in pairs if (line, "warp-divergent") not in flagged] == []
