"""Reading values back to Python, in eager mode."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np

from .._core.cupy import to_host
from .._core.errors import Code, user_facing
from .._core.lanes import LaneId
from .._core.scalars import is_float, name_of
from .._ir.nodes import Const, Var
from . import display
from .context import CURRENT_KERNEL, compile_error
from .data import Data
from .lanewise import check_lane
from .operands import Typed, describe, lane_number


class Readable(Typed):
    """The methods of a value that give Python its data. Inside a kernel, each is an error."""

    __slots__ = ("_owner",)
    _owner: int | None  # a SingleLane's lane
    _has_one_value: ClassVar[bool] = False  # in each warp

    def _is_symbolic(self) -> bool:
        return CURRENT_KERNEL.get() is not None or isinstance(self._payload, Var)

    def _known(self, what: str) -> Const | Data:
        if CURRENT_KERNEL.get() or isinstance(self._payload, Var):
            raise compile_error(
                Code.UNSUPPORTED,
                f"{what} reads a value back to Python, which cannot be done inside a kernel",
                "use the value as it is; to see it, `print` it or store it in a Buffer",
            )
        return self._payload

    @property
    @user_facing
    def array(self) -> Any:
        """The data, where it lives: NumPy's or CuPy's. Not inside kernels."""
        data = self._known("`.array`")
        return (
            np.asarray(data.value) if isinstance(data, Const) else data.shaped(self._has_one_value)
        )

    @user_facing
    def get(self, lane: LaneId | int | None = None) -> Any:
        """A NumPy copy: of every lane, of the one value that they share, or of one `lane`."""
        data, one = self._known("`.get()`"), self._has_one_value
        if lane is not None:
            lane = lane_number(lane)
            check_lane(lane, data, "lane")
            if self._owner not in (None, lane):
                raise compile_error(
                    Code.SINGLE_LANE,
                    f"this SingleLane exists in lane {self._owner} alone, not in lane {lane}",
                    "call `.get()`, or `.broadcast()` it first",
                )
        if isinstance(data, Const):
            return data.value
        if lane is not None:
            data, one = data.column(lane), True
        return _on_host(data, one)

    def _same_as(self, other: Readable) -> bool:
        x, y = (
            np.ma.asarray(data.value if isinstance(data, Const) else _on_host(data, False))
            for data in (self._known("`.equals`"), other._known("`.equals`"))
        )
        if x.dtype != y.dtype or (x.ndim and y.ndim and x.shape != y.shape):
            return False
        same = (x.data == y.data) | ((x.data != x.data) & (y.data != y.data))
        absent = np.ma.getmaskarray(x)
        return bool((same | absent).all() and (absent == np.ma.getmaskarray(y)).all())

    def _lanes(self) -> list[Any]:
        """Each lane's value as a Python number, or None. In a batch, a list of them."""
        if self._is_symbolic():
            raise compile_error(
                Code.TYPE,
                f"{describe(self)} is one number in each lane, not a sequence",
                "combine the lanes by a collective, such as `warp.sum(x)` or `warp.max(x)`, or "
                "read another lane by `warp.shuffle(x, lane)`",
            )
        if not isinstance(self._payload, Data):
            raise compile_error(
                Code.UNSUPPORTED,
                "this value is made of numbers alone, so it has no number of lanes",
                "read it by `.get()`, or give it lanes, as in `PerLane([0] * 32)`",
            )
        lanes: list[Any] = _on_host(self._payload, False).T.tolist()
        return lanes

    def _lane(self, lane: Any) -> Any:
        self._known("indexing")
        if isinstance(lane, slice):
            return self._lanes()[lane]
        lane = operator.index(lane) if isinstance(lane, int | np.integer) else lane_number(lane)
        width = getattr(self._payload, "width", 0)
        return self.get(lane + width if -width <= lane < 0 else lane).tolist()

    def _number(self) -> Any:
        if self._is_symbolic():
            raise compile_error(
                Code.UNSUPPORTED,
                "this needs a compile-time number, but the value exists only at run time",
                "use a Python number here; to convert a value, write `.astype(...)`",
            )
        value = self.get()
        if not self._has_one_value or np.ndim(value):
            each = "warp" if self._has_one_value else "lane"
            raise compile_error(
                Code.UNSUPPORTED,
                f"this {type(self).__name__} has a number for each {each}, not one number",
                "read them all by `.get()`" + ("" if each == "warp" else ", or one lane by `x[3]`"),
            )
        return value.item()

    def _title(self) -> str:
        owner = "" if self._owner is None else f", lane {self._owner}"
        return f"{type(self).__name__}[{name_of(self._payload.dtype)}{owner}]"

    def _is_mask(self) -> bool:
        return isinstance(self._payload, Data) and self._payload.is_mask

    def __repr__(self) -> str:
        title = self._title()
        if self._is_symbolic():
            context = CURRENT_KERNEL.get()
            if context and context.runs_python:  # which would take this text for the number's
                self._known("turning a value into text")
            return f"<{title} in a kernel>"
        text = display.as_text(self.get(), self._is_mask())
        return f"{title}({text})".replace("\n", "\n" + " " * (len(title) + 1))

    @user_facing
    def __format__(self, spec: str) -> str:
        if not spec:
            return repr(self)
        self._known("a format spec")
        return display.as_text(self.get(), False, spec)

    def _repr_html_(self) -> str | None:
        data = self._payload
        if not isinstance(data, Data) or (
            self._has_one_value and not (data.batched or data.is_mask)
        ):
            return None  # one number reads best as text
        return display.as_table(
            self._title(), self.get(), data.width, self._has_one_value, data.is_mask
        )

    if not TYPE_CHECKING:  # so that type checkers flag these where only a Python number will do

        @user_facing
        def __int__(self) -> int:
            return int(self._number())

        @user_facing
        def __float__(self) -> float:
            return float(self._number())

        @user_facing
        def __round__(self, digits: int | None = None) -> float:
            return round(self._number(), digits)

        @user_facing
        def __index__(self) -> int:
            number = self._number()
            if is_float(self._payload.dtype):
                raise compile_error(
                    Code.TYPE, f"{describe(self)} is no integer", "convert it by `int(x)`"
                )
            return int(number)

        @user_facing
        def __array__(self, *args: object, **kwargs: object) -> NoReturn:
            if self._is_symbolic():
                self._number()
            raise compile_error(
                Code.UNSUPPORTED, f"{describe(self)} is no NumPy array", "read it by `.get()`"
            )


def _on_host(data: Data, one: bool) -> Any:
    values = to_host(data.shaped(one))[()]
    if data.held is None or one:
        return values
    return np.ma.masked_array(values, ~to_host(data._replace(array=data.held).shaped(False)))
