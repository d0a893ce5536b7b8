"""`wt.output` and `wt.like`: arguments that say something about an array."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar, cast, overload

import numpy as np

from .._core.errors import LaunchError, user_facing
from .._core.exporters import exports_an_array
from .._core.geometry import count
from .._core.scalars import ALL_NAMES, DType, canonical
from .tensors import from_torch_dtype

_Array = TypeVar("_Array")
_Element = TypeVar("_Element", bound=np.generic)
_MAX_BYTES = 2**62


class TorchDType(Protocol):
    @property
    def is_floating_point(self) -> bool: ...


@dataclass(frozen=True, eq=False)
class Output:
    array: Any

    def __repr__(self) -> str:
        return f"wt.output({self.array!r})"


@dataclass(frozen=True, eq=False)
class Like(Generic[_Element]):
    """What `wt.like` gives: a dense, aligned array that has no memory."""

    dtype: np.dtype[_Element]
    shape: tuple[int, ...]

    def __repr__(self) -> str:
        return f"wt.like({self.dtype}, {self.shape})"


def is_array(value: object) -> bool:
    """Whether a launch takes it for a Buffer."""
    return isinstance(value, Output | Like) or exports_an_array(value)


@user_facing
def output(array: _Array) -> _Array:
    """Mark a launch's argument as holding nothing yet.

    In the simulator, reading an element before it is written is the fault `uninitialized`, and
    leaving one unwritten is `unwritten`. On a GPU it is the array. Pass the result straight to a
    launch: it has none of the array's methods.
    """
    if not is_array(array):
        raise LaunchError(
            f"wt.output takes an array, but is given a {type(array).__name__}",
            "pass the array that the kernel fills, such as `wt.output(np.empty(n, f32))`",
        )
    return array if isinstance(array, Output) else cast(_Array, Output(array))


@overload
def like(
    dtype: type[_Element] | np.dtype[_Element], shape: int | Sequence[int]
) -> Like[_Element]: ...
@overload
def like(dtype: TorchDType, shape: int | Sequence[int]) -> Like[Any]: ...
@user_facing
def like(dtype: Any, shape: int | Sequence[int]) -> Like[Any]:
    """Stand for an array where nothing runs: in `source`, `compile`, `resources` and `wt.prove`.

    `dtype` may be torch's, as in `wt.like(tensor.dtype, tensor.shape)`.
    Each call gives a different array. Pass one result twice for two arguments that are one array.
    """
    element: DType | None = canonical(dtype)
    if element is None:
        element = from_torch_dtype(dtype)
    if element is None:
        raise LaunchError(
            f"wt.like takes a dtype first, but is given {_shown(dtype)}",
            f"write it like `wt.like(f32, (rows, columns))`, with one of {ALL_NAMES}",
        )
    given = shape if isinstance(shape, Sequence) else (shape,)
    extents = tuple(count(n, "the shape of wt.like") for n in given)
    size = element.itemsize
    for n in extents:
        size *= max(n, 1)
    if size > _MAX_BYTES:
        raise LaunchError(f"no array can have the shape {extents}", "keep it under 2**62 bytes")
    return Like(element, extents)


def _shown(dtype: object) -> str:
    if isinstance(dtype, np.dtype | str):
        return repr(dtype)
    if type(dtype).__name__ == "dtype":  # another library's
        return str(dtype)
    return f"`{dtype.__name__}`" if isinstance(dtype, type) else f"a {type(dtype).__name__}"
