"""What a value holds in eager mode."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._core.cupy import module_of, to_host
from .._core.errors import Code, LaunchError
from .._core.lanes import SIMULATED_WIDTHS
from .._core.scalars import DType
from .context import EagerRuntime, compile_error


class Data(NamedTuple):
    array: Any  # NumPy or CuPy, of shape (warps, width), or (warps, 1) if the lanes agree
    dtype: DType
    width: int
    batched: bool = False
    held: Any = None  # bools: the lanes that have a value, if not all do
    portable: bool = False  # made of ids and constants alone, so it follows others to a GPU
    is_mask: bool = False  # a set of lanes, such as a ballot, and shown as one

    @classmethod
    def of(cls, array: Any) -> Data:
        try:
            array, dtype = EagerRuntime.installed.adopt(array)
        except LaunchError as error:
            raise compile_error(Code.TYPE, error._cause.replace("`", ""), error._fix) from None
        shape = array.shape
        if len(shape) not in (1, 2) or shape[-1] not in SIMULATED_WIDTHS:
            raise compile_error(
                Code.RANGE,
                f"an array of shape {shape} is not one element a lane",
                "give it shape (width,) or (warps, width), where the width is "
                f"{', '.join(map(str, SIMULATED_WIDTHS[:-1]))} or {SIMULATED_WIDTHS[-1]}",
            )
        return cls(array.reshape(-1, shape[-1]), dtype, shape[-1], len(shape) == 2)

    def column(self, lane: int) -> Data:
        """One lane's value, as a value that the lanes agree on."""
        if self.held is not None and not to_host(self.held)[:, lane].all():
            raise compile_error(
                Code.BAD_LANE,
                f"lane {lane} does not hold this value: it was left out by `warp.only`",
                "read a lane of the group",
            )
        array = self.array if self.array.shape[1] == 1 else self.array[:, lane : lane + 1]
        return self._replace(array=array, held=None)

    def shaped(self, one: bool) -> Any:
        """The array as the user sees it. `one`: the value has one element a warp."""
        array = self.array[:, 0] if one else self.lanes()
        return array if self.batched else array[0, ...]

    def lanes(self) -> Any:
        """The array, with one element a lane."""
        shape = len(self.array), self.width
        return (
            self.array
            if self.array.shape == shape
            else module_of(self.array).broadcast_to(self.array, shape)
        )
