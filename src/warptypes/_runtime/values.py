"""A launch's arguments that are not arrays: numbers for Uniforms, and compile-time constants."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.errors import LaunchError
from .._core.scalars import ALL_NAMES, DType, canonical, default_dtype, fit, name_of
from .._frontend.annotations import PLAIN
from .._lang.operands import describe
from .._lang.values import Uniform
from .markers import is_array


def constant_of(value: Any, annotated: Any, name: str) -> Any:
    if is_array(value):
        raise LaunchError(
            f"`{name}` is a constant, but is given an array",
            f"annotate it `{name}: Buffer[...]`, or check the order of the arguments",
        )
    if annotated not in PLAIN:
        return value
    if not isinstance(value, PLAIN[annotated]):
        raise LaunchError(
            f"`{name}` is annotated `{annotated.__name__}`, but is given {describe(value)}",
            "check the order of the arguments",
        )
    try:
        return annotated(value) if annotated is float or isinstance(value, np.generic) else value
    except OverflowError:
        raise LaunchError(f"`{name}` is annotated `float`, but is too large for one") from None


def scalar_of(value: Any, dtype: DType | None, name: str) -> np.generic:
    """A NumPy scalar keeps its dtype; a Python number takes `dtype` if it fits."""
    if isinstance(value, Uniform):
        value = value.get()
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if isinstance(value, np.generic) and canonical(value.dtype) is not None:
        return value
    if not isinstance(value, int | float):
        fix = (
            "pass `a.item()` for one element, or annotate it `Buffer[...]`"
            if is_array(value)
            else f"pass a Python number, or a NumPy one of {ALL_NAMES}"
        )
        raise LaunchError(
            f"`{name}` is a Uniform, which takes one number, not a {type(value).__name__}", fix
        )
    dtype = default_dtype(value) if dtype is None else dtype
    scalar = fit(value, dtype)
    if scalar is None:
        is_huge = isinstance(value, int) and value.bit_length() > 1024  # too long to print
        shown = "so large a number" if is_huge else repr(value)
        raise LaunchError(
            f"`{name}` is a Uniform[{name_of(dtype)}], which cannot hold {shown}",
            "pass a value that fits, or annotate a wider type",
        )
    return scalar
