"""An array as the simulator holds it: elements are numbered in C order, whatever the strides."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from ..._core.scalars import BOOL
from ..._ir.nodes import Array, Space
from .backup import Backup
from .chunk import Mask, Values, bits_of
from .first_stores import FirstStores
from .races import Shadow
from .tables import Table, table

_HASHED_CHANGES = 128  # a larger write is no part of a wait, so it need not be seen to be undone


class Storage:
    """Works on the caller's array itself.

    Shared memory has a row for each block of a chunk, and a local array one for each thread.
    """

    def __init__(
        self, array: Array, data: Values, large: bool = False, backup: Backup | None = None
    ) -> None:
        self.array = array
        self.shared, self.local = array.space is Space.SHARED, array.space is Space.LOCAL
        self.given = data
        self.shape: tuple[int, ...] = data.shape if array.space is Space.GLOBAL else array.shape
        self.size = math.prod(self.shape)
        flags = data.flags
        self.data = data.ravel() if flags.c_contiguous else data
        self._dense = flags.c_contiguous and flags.aligned
        self._backup = backup
        # Makes a value for each element. A method would tie a Shadow and this in a cycle.
        self.table = partial(table, data.size, paged=large)
        self.shadow: Shadow | None = None
        self.published: Table | None = None  # for each element, the release that it carries
        self.unset: Table | None = None  # where nothing was written yet; None if all is set
        self.first_stores: FirstStores | None = None  # once an atomic store sets such an element
        self._fingerprint, self._watched = 0, False
        self._tested: Table | None = None  # the elements that the fingerprint covers, if not all

    def pick(self, elements: Values, mask: Mask) -> Values:
        """The element that each thread of the mask means, in its own row if there are rows."""
        picked = mask.pick(elements)
        if self.local:
            picked = picked + mask.threads * self.size
        return picked + mask.rows(self.size) if self.shared and mask.chunk.blocks > 1 else picked

    def _index(self, elements: Values) -> Any:
        return elements if self.data.ndim == 1 else np.unravel_index(elements, self.shape)

    def read(self, elements: Values) -> Values:
        values = self.data.take(elements) if self._dense else self.data[self._index(elements)]
        if values.dtype == BOOL:  # any nonzero byte is true
            values = values.view(np.uint8) != 0
        return values.astype(self.array.dtype, copy=False)

    def write(self, elements: Values, values: Values, combine: np.ufunc | None = None) -> None:
        """Of several values for one element the last stays, unless they are to be combined."""
        if self._backup:
            self._backup.save(elements)
        before = self.read(elements) if self._watched else None
        if combine:
            combine.at(self.data, self._index(elements), values)
        else:
            self.data[self._index(elements)] = values
        if before is None:
            self._fingerprint += 1
            return
        if self._tested is not None:
            tested = self._tested.take(elements)
            elements, before = elements[tested], before[tested]
        self._note_changes(elements, bits_of(before), bits_of(self.read(elements)), bool(combine))

    def mark_set(self, elements: Values) -> None:
        if self.unset is not None:
            self.unset[elements] = False
            # Looking through an argument at each store would take longer than it saves.
            if (self.shared or self.local) and not self.unset.any():  # type: ignore[union-attr]
                self.unset = None

    def fingerprint(self) -> int:
        """A hash of the contents, for comparing with the next call's. It slows later writes."""
        self._watched = True
        return self._fingerprint

    def note_tested(self, elements: Values) -> None:
        """A loop tests these. If all such reads are noted, the fingerprint can ignore the rest."""
        if self._tested is None:
            self._tested = self.table(bool)
        if not self._tested.take(elements).all():
            self._tested[elements] = True
            self._fingerprint += 1  # they may have changed unseen

    def stop_watching(self) -> None:
        """From here on, any write changes the fingerprint."""
        self._watched = False

    def _note_changes(self, elements: Values, before: Values, after: Values, repeats: bool) -> None:
        at = (before != after).nonzero()[0]
        if len(at) > _HASHED_CHANGES and not repeats:
            self._fingerprint += 1
            return
        for values in (before, after):
            for element, bits in set(zip(elements[at].tolist(), values[at].tolist(), strict=True)):
                self._fingerprint ^= hash((element, bits, bits >> 32))  # an int's hash has 61 bits

    def name_of(self, element: int) -> str:
        index = np.unravel_index(element % self.size, self.shape)
        return f"{self.array.name}[{', '.join(map(str, index)) or '()'}]"
