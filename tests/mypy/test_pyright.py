"""The types alone hold under basedpyright, which has no plugin."""

import re

import pytest
from corpus import marks
from support.language_server import editor

import warptypes as wt

pytest.importorskip("basedpyright")

TEXT = """\
from typing import Literal, TypeVar, assert_type

import numpy as np

import warptypes as wt
from warptypes import Buffer, LaneId, PerLane, SingleLane, Uniform, Warp, WarpId
from warptypes import bool_, f32, i32, i64, u64

N = TypeVar("N", bound=wt.Integer | wt.Float)

@wt.device
def strided_sum(x: Buffer[N], start: PerLane[i32], step: Uniform[i32]) -> PerLane[N]:
    total = PerLane(0).astype(x.dtype)
    for i in wt.range(start, x.size, step):
        total += x[i] * 2
    return total

@wt.device
def at(cell: Uniform[i32]) -> None: ...

@wt.kernel
def sound(warp: Warp, x: Buffer[f32], n: Buffer[i32], by: Uniform[f32]) -> None:
    i = warp.grid.thread
    v = x.load(i, where=i < x.size, other=0.0)
    assert_type(v * by + 1, PerLane[f32])
    assert_type(2 * by, Uniform[f32])
    assert_type(x[0], Uniform[f32])
    assert_type(wt.sqrt(v) > 0, PerLane[bool_])
    assert_type(wt.where(v > 0, v, 0.0), PerLane[f32])
    assert_type(warp.ballot(v > 0), Uniform[u64])
    assert_type(warp.tile(4).sum(v), PerLane[f32])
    assert_type(warp.reduce_sum(v) * by, SingleLane[f32, Literal[0]])
    assert_type(n.atomic_add(0, SingleLane(i, 3)).broadcast(), Uniform[i32])
    assert_type(strided_sum(x, i, warp.grid.threads), PerLane[f32])
    x[min(i, 7)] = max(v, 0.0) + min(by, v)
    x[0] = warp.reduce(v, lambda a, b: a + b)
    with warp.only(v > 0) as g:
        x[i] = g.max(v)

@wt.kernel
def unsound(warp: Warp, x: Buffer[f32], n: Buffer[i32]) -> None:
    i = warp.grid.thread
    print(x[i] + n[i])  # expect: dtypes
    print(n[i] + n[i].astype(i64))  # expect: dtypes
    print(n[i] / 2)  # expect: dtypes
    print(x[i] & x[i])  # expect: dtypes
    n[i] = x[i]  # expect: dtypes
    print(x[i] + warp.reduce_sum(x[i]))  # expect: single-lane
    x[i] = warp.reduce_sum(x[i])  # expect: single-lane
    print(warp.shuffle(warp.reduce_sum(x[i]), 0))  # expect: single-lane
    at(i)  # expect: uniform
    print(Uniform.from_const(i))  # expect: uniform
    print(warp.shuffle(i, WarpId(1)), LaneId(1))  # expect: ids

nothing: Buffer[np.complex64]  # expect: dtypes
"""


@pytest.fixture(scope="module")
def pyright(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pyright")
    (folder / "pyrightconfig.json").write_text('{"typeCheckingMode": "standard"}')
    with editor(folder) as client:
        yield client


def test_errors_on_the_marked_lines_alone(pyright):
    errors = pyright.errors(TEXT)
    assert set(errors) == set(marks(TEXT)), errors


def test_hovers_show_a_description_and_no_private_alias(pyright):
    owners = {"warp": wt.Warp, "block": wt.Block, "x": wt.Buffer, "v": wt.PerLane}
    names = [f"wt.{name}" for name in wt.__all__]
    names += [f"{o}.{name}" for o, kind in owners.items() for name in dir(kind) if name[0] != "_"]
    parameters = ", ".join(f"{owner}: wt.{kind.__name__}" for owner, kind in owners.items())
    lines = ["import warptypes as wt", f"def f({parameters}):", *(f"    {n}" for n in names)]
    places = [(n, len(line) - 1) for n, line in enumerate(lines)][2:]
    shown = dict(zip(names, pyright.hovers("\n".join(lines), places), strict=True))
    assert [name for name, text in shown.items() if not re.search(r"\n\n(?!def )\S", text)] == []
    # A TypeVar is shown with an @, and NumPy spells a size as _32Bit.
    called = {name: text for name, text in shown.items() if not text.startswith("class ")}
    assert [name for name, text in called.items() if re.search(r"\b_[A-Z]\w*\b(?!@)", text)] == []
