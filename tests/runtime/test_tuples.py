"""Parameters that are tuples and NamedTuples of Buffers, Uniforms and constants."""

from __future__ import annotations

from collections import namedtuple
from typing import NamedTuple, TypeVar

import numpy as np
import pytest

import warptypes as wt
from warptypes import Buffer, Uniform, Warp, f32, i32
from warptypes._tools.cli import main

T = TypeVar("T", bound=wt.Float)


class Affine(NamedTuple):
    scale: Uniform[f32]
    shift: Buffer[f32] | None


class Layer(NamedTuple):
    affine: Affine
    repeats: int


@wt.kernel
def apply(warp: Warp, x: Buffer[f32], layer: Layer) -> None:
    i, (scale, shift) = warp.lane, layer.affine
    for _ in range(layer.repeats):
        x[i] = x[i] * scale + (0 if shift is None else shift[i])


@wt.kernel
def weighted(warp: Warp, terms: tuple[tuple[Uniform[T], Buffer[T]], ...], out: Buffer[T]) -> None:
    out[warp.lane] = sum(weight * x[warp.lane] for weight, x in terms)


def floats(dtype=f32):
    return np.arange(32, dtype=dtype)


def test_nested_named_tuples():
    x = floats()
    apply[1, 32](x, Layer(Affine(2, floats()), 2))
    np.testing.assert_array_equal(x, 7 * floats())
    before = len(apply._variants._compiled)
    apply[1, 32](x, Layer(Affine(0.5, floats()), 2))
    assert len(apply._variants._compiled) == before
    apply[1, 32](x, layer=Layer(Affine(4, None), 1))
    np.testing.assert_array_equal(x, 13 * floats())


def test_any_length_type_variables_and_aliases():
    x = floats(np.float64)
    weighted[1, 32](((0.1, x), (2, floats(np.float64)), (1, x)), wt.output(out := np.empty(32)))
    np.testing.assert_array_equal(out, 0.1 * x + 2 * x + x)
    weighted[1, 32](((3, x),), x)
    np.testing.assert_array_equal(x, 3 * floats())


def test_without_annotations_arrays_are_buffers_and_the_rest_constants():
    @wt.kernel
    def k(warp, job):
        for n in job.offsets:
            job.arrays[1][warp.lane] += job.arrays[0][warp.lane] + n

    out = np.zeros(32, f32)
    k[1, 32](namedtuple("Job", "arrays offsets")((floats(), out), (1, 2)))
    np.testing.assert_array_equal(out, 2 * floats() + 3)


def test_items_have_their_python_names():
    layer = Layer(Affine(2, floats()[:5]), 1)
    with pytest.raises(wt.KernelFault, match=r"reads layer\.affine\.shift\[5\]"):
        apply[1, 32](floats(), layer)
    source = apply[1, 32].source(floats(), Layer(Affine(2, wt.like(f32, 32)), 1))
    assert "f32 layer_affine_scale" in source


def test_the_command_makes_up_the_items(capsys):
    main(["cuda", f"{__file__}:apply", "layer.affine.shift=f32", "layer.repeats=1", "--checked"])
    source = capsys.readouterr().out
    assert "layer_affine_shift[" in source and "u64* faults" in source


def nested(depth):
    value = floats()
    for _ in range(depth):
        value = (value,)
    return value


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: apply[1, 32](floats(), (Affine(2, None), 1)), "pass `Layer(*layer)`"),
        (lambda: apply[1, 32](floats(), Layer(Affine(2, floats(i32)), 1)), "`layer.affine.shift`"),
        (lambda: apply[1, 32](floats(), Layer(Affine(2, None), 1.5)), "`layer.repeats` is annot"),
        (lambda: weighted[1, 32]([(1, floats())], floats()), "pass `tuple(terms)`"),
        (lambda: weighted[1, 32](((1,),), floats()), "`terms[0]` must have 2 items"),
        (lambda: weighted[1, 32](((1, (x := floats())[::-1]),), x), "overlaps `terms[0][1]`"),
        (lambda: wt.kernel(untyped)[1, 32](nested(5000)), "more than 32 deep"),
    ],
)
def test_refused(call, words):
    with pytest.raises(wt.LaunchError) as caught:
        call()
    assert words in str(caught.value)


def untyped(warp, anything):
    pass
