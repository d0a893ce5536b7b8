"""Tuples and NamedTuples, taken apart into their leaves and put together again.

Joins, loops, collectives and launches all work on leaves, so aggregates never reach the IR.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeGuard


class Structure(NamedTuple):
    """The nesting of an aggregate. It is hashable, and equal only if the classes are too."""

    kind: type[tuple[Any, ...]] | None = None  # None for a leaf
    items: tuple[Structure, ...] = ()


LEAF = Structure()


def is_aggregate(value: object) -> TypeGuard[tuple[Any, ...]]:
    """True for a tuple or a NamedTuple. Other subclasses of tuple may hold more than items."""
    return type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_fields"))


def rebuild(like: tuple[Any, ...], items: Iterable[Any]) -> tuple[Any, ...]:
    """An aggregate of the class of `like`, with other items. No constructor of the user's runs."""
    return tuple.__new__(type(like), items)


def flatten(value: Any) -> tuple[list[Any], Structure]:
    """`(a, (b, c))` gives `[a, b, c]` and its structure. Any other value is one leaf."""
    leaves: list[Any] = []

    def visit(item: Any) -> Structure:
        if is_aggregate(item):
            return Structure(type(item), tuple(map(visit, item)))
        leaves.append(item)
        return LEAF

    return leaves, visit(value)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """The inverse of `flatten`."""
    remaining = iter(leaves)

    def build(part: Structure) -> Any:
        if part.kind is None:
            return next(remaining)
        return tuple.__new__(part.kind, [build(item) for item in part.items])

    return build(structure)


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """The same aggregate, with `function` applied to each leaf in order."""
    leaves, structure = flatten(value)
    return unflatten(structure, map(function, leaves))


def leaf_names(structure: Structure, name: str) -> Iterator[str]:
    """How Python would spell each leaf of a variable, such as `pair.key` or `pair[1]`."""
    if structure.kind is None:
        yield name
    fields = getattr(structure.kind, "_fields", None)
    for n, item in enumerate(structure.items):
        yield from leaf_names(item, f"{name}.{fields[n]}" if fields else f"{name}[{n}]")
