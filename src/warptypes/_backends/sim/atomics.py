"""Many atomics at once. Those on one element take effect in the order given."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._core.scalars import is_float
from .chunk import Values, bits_of
from .elementwise import by_name

_COMBINERS = {"min": "minimum", "max": "maximum"}
_UFUNCS = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_LONG = 32  # longer queues are served one queue at a time, shorter ones one place at a time


class Queues:
    """The accesses of one operation, lined up by element."""

    def __init__(self, elements: Values) -> None:
        narrow = elements.astype(np.min_scalar_type(elements.max()))  # small keys sort by radix
        self.order = narrow.argsort(kind="stable")
        lined_up = elements[self.order]
        self.starts = np.concatenate(([True], lined_up[1:] != lined_up[:-1])).nonzero()[0]
        self.lengths = np.concatenate((self.starts[1:], [len(elements)])) - self.starts
        self.elements = lined_up[self.starts]

    def unsort(self, lined_up: Values) -> Values:
        return unsort(lined_up, self.order)


def unsort(arranged: Values, order: Values) -> Values:
    """The reverse of `values[order]`."""
    values = np.empty_like(arranged)
    values[order] = arranged
    return values


def blind_update(name: str, values: Values) -> np.ufunc | None:
    """A ufunc whose `at` does the operation, for when nobody reads the old values."""
    return _UFUNCS.get(name) if name == "add" or not is_float(values.dtype) else None


def serve(
    name: str, queues: Queues, start: Values, operands: list[Values]
) -> tuple[Values, Values]:
    """From each element's first value: the old value that each access gets, and the last ones."""
    operands = [operand[queues.order] for operand in operands]
    old, current = np.empty_like(operands[0]), start.copy()
    long = queues.lengths > min(_LONG, len(queues.lengths))
    for queue in long.nonzero()[0]:
        part = slice(queues.starts[queue], queues.starts[queue] + queues.lengths[queue])
        history = _history(name, current[queue : queue + 1], *(x[part] for x in operands))
        old[part], current[queue] = history[:-1], history[-1]
    waiting, place, step = (~long).nonzero()[0], 0, _step(name)
    while len(waiting):
        turn = queues.starts[waiting] + place
        old[turn] = before = current[waiting]
        current[waiting] = step(before, *(x[turn] for x in operands))
        place += 1
        waiting = waiting[queues.lengths[waiting] > place]
    return queues.unsort(old), current


def _swap_if_equal(old: Values, expected: Values, new: Values) -> Values:
    return np.where(bits_of(old) == bits_of(expected), new, old)


def _step(name: str) -> Callable[..., Values]:
    if name == "cas":
        return _swap_if_equal
    if name in ("exchange", "store"):
        return lambda old, new: new
    return by_name(_COMBINERS.get(name, name))


def _history(name: str, first: Values, *operands: Values) -> Values:
    """One element's value before each access, and after the last."""
    history = np.concatenate((first, operands[-1]))
    if name == "cas":
        bits, expected, done = bits_of(history), bits_of(operands[0]).tolist(), 0
        while done < len(expected):  # from one swap that succeeds to the next
            current = bits.item(done)
            try:
                winner = expected.index(current, done)
            except ValueError:
                winner = len(expected)
            bits[done + 1 : winner + 1] = current
            done = winner + 1
    elif ufunc := blind_update(name, first):
        history = ufunc.accumulate(history, dtype=history.dtype)
    elif name in _COMBINERS:
        for step in range((len(history) - 1).bit_length()):
            history[1 << step :] = _step(name)(history[1 << step :], history[: -(1 << step)])
    return history
