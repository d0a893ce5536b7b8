"""Gives each pure operation the NumPy meaning of its declaration."""

from __future__ import annotations

import numpy as np

from ..._core.scalars import F32, DType, compute_type
from ..._ir.elementwise import ELEMENTWISE
from ..._ir.elementwise.conversions import convert
from ..._ir.elementwise.declaration import Meaning, PerOp, Values
from ..._ir.nodes import Op

_LEAST_NORMAL = np.finfo(F32).smallest_normal


def by_name(name: str) -> Meaning:
    """An operation that needs no widening and no attributes, such as a reduction's."""
    meaning = ELEMENTWISE[name].numpy
    assert meaning and not isinstance(meaning, PerOp)
    return meaning


def function_of(op: Op) -> Meaning:
    declared = ELEMENTWISE[op.name]
    meaning = declared.numpy.choose(op) if isinstance(declared.numpy, PerOp) else declared.numpy
    assert meaning, f"{op.name} is for the GPU alone"
    dtype = compute_type(declared.dtype_of(op))
    if op.attrs.get("fast") and declared.fast and declared.fast.flushes and dtype == F32:
        meaning = _flushing(meaning)
    return _widening(meaning, op.results[0].dtype) if declared.is_widened(op) else meaning


def _widening(meaning: Meaning, result: DType) -> Meaning:
    return lambda *operands: convert(meaning(*[x.astype(F32) for x in operands]), result)


def _flushing(meaning: Meaning) -> Meaning:
    return lambda x: _flushed(meaning(_flushed(x)))


def _flushed(x: Values) -> Values:
    return np.where(abs(x) < _LEAST_NORMAL, np.copysign(np.float32(0), x), x)
