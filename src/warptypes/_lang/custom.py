"""The running values of a custom `reduce` or `scan`, and the user's operator on them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._core.aggregates import flatten, unflatten
from .._core.errors import Code
from .._core.scalars import I32
from .._core.scopes import ScopeId
from .._ir.nodes import Var, ops_in
from .._ir.operations import OPS, Kind
from . import lanewise
from .apply import Payload, apply, constant_of, guarded
from .context import CURRENT_KERNEL, compile_error
from .functions import maximum, minimum
from .operands import payloads
from .values import PerLane, SingleLane, single_lane_misused


class Operands:
    def __init__(self, x: Any, op: Callable[[Any, Any], Any], what: str) -> None:
        self._what = what
        self._op = minimum if op is min else maximum if op is max else op
        items, self._structure = flatten(x)
        if any(isinstance(item, SingleLane) for item in items):
            raise single_lane_misused(f"given to {what}, which reads every lane")
        if not callable(op):
            raise compile_error(
                Code.TYPE,
                f"the operator of {what} must be a function",
                "pass a lambda or a `@wt.device` helper",
            )
        self.values: list[PerLane[Any]] = [PerLane._of(payloads([item], what)[0]) for item in items]
        self._added: set[int] = set()  # the places of the items that the operator just adds

    def packed(self, values: Sequence[Any]) -> Any:
        """In the shape that the user gave: one value, a tuple or a named tuple."""
        return unflatten(self._structure, values)

    def totals(self, shared: Sequence[PerLane[Any]], scope: ScopeId) -> Any:
        """Pack the results that a scope shares, and mark its sums for `warp-replicated`."""
        marked = list(shared)
        for n in self._added:
            payload = shared[n]._payload
            (total,) = apply("copy", [payload], (payload.dtype,), scope=scope, is_total=True)
            marked[n] = type(shared[n])._of(total)
        return self.packed(marked)

    def fold(
        self, scope: ScopeId, width: int, count: int, position: PerLane[Any], end: int | None
    ) -> None:
        """Combine the first `count` lanes of each scope, in order, into its first lane.

        `position` counts up over the scope. If there is an `end`, positions stop there.
        """
        for step in range((count - 1).bit_length()):
            distance = constant_of(1 << step, I32)
            upper = [
                PerLane[Any]._of(
                    lanewise.collective(
                        "shuffle_down", scope, width, [v._payload, distance], self._what
                    )[0]
                )
                for v in self.values
            ]
            takes = position % (2 << step) == 0
            if end is not None:
                takes &= position < end - (1 << step)
            self.combine(takes, self.values, upper)

    def combine(self, where: PerLane[Any], lower: Sequence[Any], upper: Sequence[Any]) -> None:
        """Lanes whose result is not needed skip the operator, so that it cannot fault in them."""
        old = [value._payload for value in self.values]
        combined = guarded(where._payload, lambda: self._call(lower, upper), old)
        self.values = [PerLane._of(payload) for payload in combined]

    def _call(self, lower: Sequence[Any], upper: Sequence[Any]) -> list[Payload]:
        what, context = f"the operator of {self._what}", CURRENT_KERNEL.get()
        result = self._op(self.packed(lower), self.packed(upper))
        ops = list(ops_in(context.builder.body)) if context else []
        for op in ops:
            row = OPS[op.name]
            if row.writes or row.atomic or row.kind is Kind.COLLECTIVE:
                raise compile_error(
                    Code.UNSUPPORTED,
                    f"{what} must be pure, but line {op.span.lineno} has `{op.name}`",
                    "move that out of the operator",
                )
        items, _ = flatten(result)
        if len(items) != len(self.values) or any(isinstance(item, SingleLane) for item in items):
            raise compile_error(
                Code.TYPE,
                f"{what} must return {len(self.values)} PerLane value(s), like its operands",
            )
        results = [
            payloads([new], what, old.dtype)[0] for new, old in zip(items, self.values, strict=True)
        ]
        additions = {op.results[0]: op.args for op in ops if op.name == "add"}
        for n, (new, a, b) in enumerate(zip(results, lower, upper, strict=True)):
            if isinstance(new, Var) and {*additions.get(new, ())} == {a._payload, b._payload}:
                self._added.add(n)
        return results
