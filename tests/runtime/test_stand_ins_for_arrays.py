"""What may be passed where a kernel takes a Buffer, though it is no array."""

import pickle
from typing import NamedTuple, TypeVar

import numpy as np
import pytest

import warptypes as wt
from warptypes import Buffer, Warp, f32, i32

T = TypeVar("T", bound=wt.Number)


class Levels(NamedTuple):
    values: Buffer[f32]
    extra: Buffer[f32] | None


@wt.kernel
def look_up(warp: Warp, levels: Buffer[T], out: Buffer[T]) -> None:
    out[warp.lane] = levels[warp.lane % levels.size]


@wt.kernel
def look_up_both(warp: Warp, levels: Levels, out: Buffer[f32]) -> None:
    assert levels.extra is not None
    out[warp.lane] = levels.values[warp.lane] + levels.extra[0]


def test_a_table_is_a_buffer_argument():
    out = np.zeros(4, i32)
    for values in ([1, 2], [3, 4], [5, 6, 7]):
        look_up[1, 4](wt.table(values, i32), out)
        assert out.tolist() == (values * 2)[:4]
    look_up[1, 4](np.array([9], i32), out)
    assert out.tolist() == [9] * 4


def test_a_table_in_a_tuple():
    table, out = wt.table([1, 2], f32), np.zeros(2, f32)
    levels = pickle.loads(pickle.dumps(Levels(table, table)))
    wt.check(look_up_both[1, 2], levels, wt.output(out), expect=lambda _, got: got == [2, 3])
    assert "__global__" in look_up_both[1, 2].source(levels, out)


def test_a_table_argument_keeps_its_rules():
    table = wt.table([1, 2], f32)
    with pytest.raises(wt.LaunchError, match="must hold"):
        look_up[1, 2](table, np.zeros(2, i32))
    with pytest.raises(wt.CompileError, match="table"):
        look_up[1, 2](np.zeros(2, f32), table)


def test_like_takes_the_dtype_and_shape_of_a_tensor():
    torch = pytest.importorskip("torch")
    tensor = torch.zeros(2, 3, dtype=torch.bfloat16)
    made = wt.like(tensor.dtype, tensor.shape)
    assert (made.dtype, made.shape) == (wt.bf16, (2, 3))
    with pytest.raises(wt.LaunchError, match=r"torch\.complex64"):
        wt.like(torch.complex64, 3)
