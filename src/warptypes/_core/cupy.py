"""Tells CuPy's arrays from NumPy's without importing CuPy, which is slow and may be missing."""

from __future__ import annotations

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np


def is_cupy_array(value: object) -> bool:
    module = sys.modules.get("cupy")  # nobody has a CuPy array without having imported CuPy
    return module is not None and isinstance(value, module.ndarray)


def module_of(array: Any) -> Any:
    return sys.modules["cupy"] if is_cupy_array(array) else np


def to_host(array: Any) -> Any:
    """A NumPy copy."""
    return array.get() if is_cupy_array(array) else array.astype(array.dtype.newbyteorder("="))


def device_made_current(*arrays: Any) -> AbstractContextManager[object]:
    """That of the first CuPy array, if any: CuPy computes on the current device."""
    return next((array.device for array in arrays if is_cupy_array(array)), nullcontext())
