"""Finds a store that is computed from the element that it overwrites, as in `x[i] += v`."""

from __future__ import annotations

from typing import NamedTuple

from ..._ir.nodes import If, Op, Operand, Statement, reads
from ..._ir.operations import OPS
from .dependences import Dependences

_ATOMICS = {
    "add": "atomic_add",
    "subtract": "atomic_add",
    "minimum": "atomic_min",
    "maximum": "atomic_max",
    "and": "atomic_and",
    "or": "atomic_or",
    "xor": "atomic_xor",
}
_IDEMPOTENT = ("minimum", "maximum", "and", "or")
_ORDERINGS = ("lt", "le", "gt", "ge")


class Update(NamedTuple):
    store: Op
    loads: list[Op]
    counts: bool  # whether doing it twice differs from doing it once
    advice: str


class Updates:
    def __init__(self, dependences: Dependences) -> None:
        self._dependences = dependences
        self._found: dict[Op, Update | None] = {}

    def of(self, store: Op) -> Update | None:
        if store not in self._found:
            is_store = store.name in ("store", "store_vector")
            self._found[store] = self._find(store) if is_store else None
        return self._found[store]

    def containing(self, access: Op) -> list[Update]:
        """Those of which this is the store or a load."""
        found = filter(None, map(self.of, self._dependences.stores.get(access.array, ())))
        return [update for update in found if access is update.store or access in update.loads]

    def _find(self, store: Op) -> Update | None:
        values = store.args[store.array.rank :]
        if loads := self._loads_behind(store, values):
            name = self._combiner(values[0], store)
            return Update(store, loads, name not in _IDEMPOTENT, _advice(store, name))
        for branch in reversed(self._dependences.ancestors(store)):
            if isinstance(branch, If) and (loads := self._loads_behind(store, reads(branch))):
                name = self._tested(branch.condition, store)
                return Update(store, loads, False, _advice(store, name))
        return None

    def sources(self, operands: tuple[Operand, ...]) -> list[Statement]:
        """The statements that the operands are computed by, back as far as loads."""
        found: dict[Statement, None] = {}
        waiting = list(operands)
        while waiting:
            for setter in self._dependences.setters.get(waiting.pop(), ()):
                if setter not in found:
                    found[setter] = None
                    if not (isinstance(setter, Op) and OPS[setter.name].reads):
                        waiting += reads(setter)
        return list(found)

    def _loads_behind(self, store: Op, operands: tuple[Operand, ...]) -> list[Op]:
        index = store.args[: store.array.rank]
        return [
            op
            for op in self.sources(operands)
            if isinstance(op, Op)
            and op.name in ("load", "load_vector")
            and op.array is store.array
            and all(map(self._dependences.alike, op.args, index))
        ]

    def _combiner(self, value: Operand, store: Op) -> str:
        """The operation that joins the old value to one that does not depend on it, if any."""
        op = self._dependences.definition(value)
        if op and len(op.args) == 2:
            for old, other in (op.args, op.args[::-1])[: 1 if op.name == "subtract" else 2]:
                if self._loads_behind(store, (old,)) and not self._loads_behind(store, (other,)):
                    inner = self._dependences.definition(old)
                    if (inner and OPS[inner.name].reads) or self._combiner(old, store) == op.name:
                        return op.name
        return ""

    def _tested(self, condition: Operand, store: Op) -> str:
        """What `if v > x[i]: x[i] = v` and its like amount to."""
        test = self._dependences.definition(condition)
        if test and test.name in _ORDERINGS:
            for place, operand in enumerate(test.args):
                if self._dependences.alike(operand, store.args[-1]):
                    return "maximum" if (test.name[0] == "g") == (place == 0) else "minimum"
        return "claim" if test and test.name in ("eq", "ne") else ""


def _advice(store: Op, combiner: str) -> str:
    name, atomic = store.array.name, _ATOMICS.get(combiner)
    if atomic:
        operand = "-v" if combiner == "subtract" else "v"
        text = f"make the update one atomic, `{name}.{atomic}(index, {operand})`"
    elif combiner == "claim":
        atomic, text = "atomic_cas", f"test and store in one `{name}.atomic_cas(index, old, new)`"
    else:
        atomic = "atomic_cas"
        text = (
            f"make the update one atomic, such as `{name}.atomic_add`, or else repeat it in a loop "
            f"until `{name}.atomic_cas(index, old, new)` finds `old` still there"
        )
    if store.array.dtype not in OPS[atomic].takes.dtypes:
        text += f", with `{name}` of a 32-bit type"
    return f"{text}; it gives the old value. If it is meant to happen once, let one thread do it"
