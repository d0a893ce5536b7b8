"""What a value holds at the prompt."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._errors import LaunchError
from .._gpu.driver import is_cupy_array
from .._lanes import WIDTHS
from .._runtime.arrays import adopt
from .._scalars import DType
from .context import refuse


class Data(NamedTuple):
    array: Any  # NumPy or CuPy, of shape (warps, width), or (warps, 1) if the lanes agree
    dtype: DType
    width: int
    batched: bool = False
    held: Any = None  # bools: the lanes that have a value, if not all do
    portable: bool = False  # made of ids and constants alone, so it follows others to a GPU

    @classmethod
    def of(cls, array: Any) -> Data:
        try:
            adopted = adopt(array, "the array")
        except LaunchError as error:
            raise refuse("warp-type", error._cause.replace("`", ""), error._fix) from None
        shape = adopted.view.shape
        if len(shape) not in (1, 2) or shape[-1] not in WIDTHS:
            raise refuse(
                "warp-range",
                f"an array of shape {shape} is not one element a lane",
                "give it shape (width,) or (warps, width), where the width is 32 or 64",
            )
        return cls(adopted.data.reshape(-1, shape[-1]), adopted.dtype, shape[-1], len(shape) == 2)

    def column(self, lane: int) -> Data:
        """One lane's value, as a value that the lanes agree on."""
        if self.held is not None and not self.held[:, lane].all():
            raise refuse(
                "bad-lane",
                f"lane {lane} does not hold this value: it was left out by `warp.only`",
                "read a lane of the group",
            )
        array = self.array if self.array.shape[1] == 1 else self.array[:, lane : lane + 1]
        return self._replace(array=array, held=None)

    def lanes(self) -> Any:
        """The array, with one element a lane."""
        shape = len(self.array), self.width
        return (
            self.array
            if self.array.shape == shape
            else module_of(self.array).broadcast_to(self.array, shape)
        )


def module_of(array: Any) -> Any:
    if is_cupy_array(array):
        import cupy

        return cupy
    return np


def to_host(array: Any) -> Any:
    """A NumPy copy."""
    return array.get() if is_cupy_array(array) else array.astype(array.dtype.newbyteorder("="))
