"""A block's collectives, in terms of its warps' and of `from_warp`."""

from __future__ import annotations

from functools import partial, reduce

from .._core.scalars import is_float
from .._ir.builder import Builder, constant
from .._ir.nodes import Const, Operand
from .._ir.operations import COMBINERS
from .collectives import Steps, TileSteps, identity


class BlockSteps(Steps):
    """First within each warp; then every warp repeats the step across the warps' results."""

    noun = "block"

    def __init__(self, builder: Builder, warp: TileSteps, threads: int) -> None:
        super().__init__(builder)
        self.warp, self.threads, self.warps = warp, threads, -(-threads // warp.width)
        self.across = warp.narrowed(min(warp.width, 1 << (self.warps - 1).bit_length()))
        # Only the narrow warps of the simulator can be more than one warp has lanes.
        self._batches = range(0, self.warps, self.across.size)
        # Whether the last warp is too short to take the step across, and must be told the result.
        self._last_is_short = threads % self.across.size != 0

    def from_warp(self, x: Operand, lane: Operand, warp: Operand) -> Operand:
        return self.b("from_warp", x, lane, warp)

    def _gather(self, x: Operand, lane: int, filler: Const, first: int) -> Operand:
        """In lane n of `across`, what `lane` of warp `first + n` has."""
        b, n = self.b, self.across.rank()
        n = b("add", n, first) if first else n
        if first + self.across.size <= self.warps:
            return self.from_warp(x, constant(lane), n)
        gathered = self.from_warp(x, constant(lane), b("minimum", n, self.warps - 1))
        return b("where", b("lt", n, self.warps), gathered, filler)

    def _reduce_across(self, name: str, part: Operand) -> Operand:
        if self.warps == 1:
            return part
        filler = identity(name, part.dtype)
        totals = [self.across.reduce(name, self._gather(part, 0, filler, n)) for n in self._batches]
        total = reduce(partial(self.b, COMBINERS[name]), totals)
        return self.from_warp(total, constant(0), constant(0)) if self._last_is_short else total

    def reduce(self, name: str, x: Operand) -> Operand:
        return self._reduce_across(name, self.warp.reduce(name, x))

    def count(self, p: Operand) -> Operand:
        return self._reduce_across("sum", self.warp.count(p))

    def broadcast(self, x: Operand, lane: Operand) -> Operand:
        b, width = self.b, self.warp.width
        thread = self.checked(lane, constant(self.threads), "thread")
        warp = b("right_shift", thread, width.bit_length() - 1)
        return self.from_warp(x, b("and", thread, width - 1), warp)

    def _earlier_warps(self, inclusive: Operand) -> Operand:
        """The sum of the warps before this one."""
        b, zero, size = self.b, identity("sum", inclusive.dtype), self.across.size
        if self.warps == 1:
            return zero
        sums = []
        for first in self._batches:
            totals = self._gather(inclusive, self.warp.width - 1, zero, first)
            totals = self.across.inclusive_sum(totals)
            previous = b("maximum", b("subtract", b("warp"), first + 1), 0)
            if len(self._batches) > 1:
                previous = b("minimum", previous, size - 1)
            before = self.across.primitive("shuffle", totals, previous)
            if self._last_is_short:
                last = constant(max(0, min(self.warps - 2 - first, size - 1)))
                told = self.from_warp(totals, last, constant(0))
                before = b("where", b("eq", b("warp"), self.warps - 1), told, before)
            sums.append(b("where", b("le" if first else "eq", b("warp"), first), zero, before))
        return reduce(partial(b, "add"), sums)

    def inclusive_sum(self, x: Operand) -> Operand:
        inclusive = self.warp.inclusive_sum(x)
        return self.b("add", self._earlier_warps(inclusive), inclusive)

    def exclusive_sum(self, x: Operand) -> Operand:
        b, inclusive = self.b, self.warp.inclusive_sum(x)
        if not is_float(x.dtype):
            return b("add", self._earlier_warps(inclusive), b("subtract", inclusive, x))
        before = self.warp.shuffle_up(inclusive, constant(1))
        within = b("where", b("eq", b("lane"), 0), 0, before)
        return b("add", self._earlier_warps(inclusive), within)

    def sync(self) -> None:
        self.b.note("sync", block=True)
