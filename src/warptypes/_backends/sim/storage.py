"""An array as the simulator holds it: elements are numbered in C order, whatever the strides."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._ir.nodes import Array
from .chunk import Mask, Values
from .first_stores import FirstStores
from .races import Shadow


class Storage:
    """Works on the caller's array itself. Shared memory has a row for each block of a chunk."""

    def __init__(self, array: Array, data: Values) -> None:
        self.array = array
        self.shared = array.shared_shape is not None
        self.shape: tuple[int, ...] = array.shared_shape or data.shape
        self.size = math.prod(self.shape)
        self.data = data.reshape(-1) if data.flags.c_contiguous else data
        self._plain = self.data.flags.c_contiguous and self.data.flags.aligned
        self.shadow: Shadow | None = None
        self.published: Values | None = None  # for each element, the release that it carries
        self.unset: Values | None = None  # of shared memory; None once all of it is set
        self.first_stores: FirstStores | None = None  # once an atomic store sets shared memory

    def pick(self, elements: Values, mask: Mask) -> Values:
        """The element that each thread of the mask means, in its own block's row if shared."""
        return mask.pick(elements) + mask.rows(self.size) if self.shared else mask.pick(elements)

    def _index(self, elements: Values) -> Any:
        return elements if self.data.ndim == 1 else np.unravel_index(elements, self.shape)

    def read(self, elements: Values) -> Values:
        values = self.data.take(elements) if self._plain else self.data[self._index(elements)]
        if values.dtype.kind == "b":  # any nonzero byte is true
            values = values.view(np.uint8) != 0
        return values.astype(self.array.dtype, copy=False)

    def write(self, elements: Values, values: Values) -> None:
        self.data[self._index(elements)] = values

    def combine(self, ufunc: np.ufunc, elements: Values, values: Values) -> None:
        ufunc.at(self.data, self._index(elements), values)

    def name_of(self, element: int) -> str:
        index = np.unravel_index(element % self.size, self.shape)
        return f"{self.array.name}[{', '.join(map(str, index))}]"
