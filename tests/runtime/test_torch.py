"""CPU tensors, autograd and torch.compile. test_streams.py poses tensors as a GPU's."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import warptypes as wt
from warptypes import Buffer, Warp, f32

torch = pytest.importorskip("torch")


@wt.kernel
def copy(warp, x, y):
    i = warp.grid.thread
    if i < x.size:
        y[i] = x[i].astype(y.dtype)


def copied(x):
    y = torch.empty(x.shape)
    copy.forall(len(x))(x, y)
    return y


@pytest.mark.parametrize(
    "name",
    "bool uint8 int16 uint32 int64 float16 bfloat16 float64 float8_e4m3fn float8_e5m2".split(),
)
def test_every_dtype_is_read_and_written(name):
    values = torch.tensor([0, 1, 0, 1, 1, 0] if name == "bool" else [0.0, 1, 2, 3, 12, 96])
    out = torch.zeros(12).to(getattr(torch, name))[1::2]
    copy[1, 32](values, out)
    assert copied(out).tolist() == out.float().tolist() == values.tolist()


def test_odd_tensors_are_read_as_their_values():
    negated = torch.tensor([1 + 2j, 3 + 4j]).conj().imag
    assert negated.is_neg() and copied(negated).tolist() == [-2, -4]
    assert copied(torch.tensor(7.0).expand(3)).tolist() == [7] * 3
    assert copied(torch.ones(0)).tolist() == []
    assert copied(torch.ones(2, requires_grad=True) * 3).tolist() == [3, 3]
    with torch.inference_mode():
        assert copied(torch.ones(2)).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: torch.nn.Parameter(torch.ones(2)), "torch.no_grad()"),
        (lambda: wt.output(torch.ones(4, requires_grad=True)[:2]), "requires a gradient"),
        (lambda: torch.ones(2, dtype=torch.complex64).conj().imag, "as a copy"),
        (lambda: torch.ones(1).expand(2), "`y.contiguous()`"),
        (lambda: torch.ones(2, dtype=torch.complex64), "dtype torch.complex64"),
        (lambda: torch.ones(2).to_sparse(), "sparse"),
        (lambda: torch.ones(2, device="meta"), "no memory of its own"),
    ],
)
def test_refused_outputs(make, words):
    with pytest.raises(wt.LaunchError) as caught:
        copy[1, 32](torch.ones(2), make())
    assert words in str(caught.value)


def test_a_transform_is_told_to_use_a_custom_op():
    with pytest.raises(wt.LaunchError, match="custom_op"):
        torch.vmap(copied)(torch.ones(2, 3))


def test_only_writes_bump_versions():
    x, weight = torch.ones(4), torch.nn.Parameter(torch.zeros(4))
    assert "y[i]" in copy[1, 32].source(x, weight)  # nothing runs, so autograd has no say
    with torch.no_grad():
        copy[1, 32](x, weight)
    assert (x._version, weight._version, weight.tolist()) == (0, 1, [1] * 4)
    twin = x.data  # the same memory, with a counter of its own
    wt.simulate(copy[1, 32], x, twin)
    assert (x._version, twin._version) == (1, 1)


def test_a_union_chooses_by_a_tensors_dtype():
    @wt.kernel
    def k(warp: Warp, x: Buffer[wt.i32] | Buffer[f32]) -> None:
        x[0] = 1

    x = torch.zeros(1)
    k[1, 32](wt.output(x))
    assert x.item() == 1
    with pytest.raises(wt.LaunchError, match=r"to\(torch\.int32\)"):
        k[1, 32](x.double())


def test_a_grid_from_a_tensor_is_read_each_time():
    blocks, out = torch.tensor(1), torch.zeros(64)
    for filled in 32, 64:
        copy[blocks, 32](torch.ones(64), out)
        assert out.sum() == filled
        blocks += 1


def test_eager_values_from_tensors():
    lanes = wt.PerLane(torch.arange(32.0, requires_grad=True))
    np.testing.assert_array_equal((lanes + 1).get(), np.arange(1, 33))


COMPILED = """
import runpy, sys, torch, warptypes as wt
from torch._dynamo.utils import counters

@wt.kernel
def add(warp, x, y, n: wt.Uniform[wt.f32]):
    i = warp.grid.thread
    if i < x.size:
        y[i] = x[i] + n

@torch.compile(backend="aot_eager")
def f(x):
    y = torch.empty_like(x)
    add.using(width=64).forall(len(x))(x * 2, wt.output(y), 1.0)
    add[1, 32](y, y, n=len(x))
    return y * 2

for n in range(1, 14):
    assert f(torch.ones(n)).tolist() == [6 + 2 * n] * n
assert counters["frames"]["total"] < 30, counters
runpy.run_path(sys.argv[1], run_name="__main__")
"""


@pytest.mark.slow
def test_compile_and_the_example(tmp_path):
    """In a new process, so that torch's compiler is loaded after warptypes, as is usual."""
    script = tmp_path / "script.py"
    script.write_text(COMPILED)
    example = Path(__file__).parents[2] / "examples" / "torch_custom_op.py"
    done = subprocess.run([sys.executable, script, example], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "passes gradcheck" in done.stdout
    assert "warptypes" not in done.stderr
