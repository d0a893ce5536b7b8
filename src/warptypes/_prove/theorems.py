"""Theorems about quotients and bits, instantiated for the terms of one query.

To the solver these operations are unknown functions, which keeps every query linear. Each theorem
holds for all integers, so none depends on where in the kernel a term came from.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from itertools import product as cartesian

from . import bits
from .products import Memo, Products, factorings
from .terms import (
    ONE,
    Term,
    any_of,
    as_number,
    equal,
    implies,
    operands,
    subterms,
    within,
)
from .unknowns import Depth

_MOST_PAIRS = 600
_MOST_BITS = 12  # of an `&` that is written out on a retry
_MASK_FUNCTIONS = ("bit", "bits_below", "popcount", "first_set", "last_set", "low_bits")


class Theorems:
    """At a greater depth it also gives theorems that are seldom needed or slow the solver down."""

    def __init__(self, depth: Depth, memo: Memo) -> None:
        self._thorough, self._memo = depth is Depth.THOROUGH, memo
        self._terms: dict[str, list[Term]] = defaultdict(list)
        self._doubling: set[Term] = set()
        self._products = Products(depth, memo)

    def about(self, value: Term) -> Iterator[Term]:
        """Theorems about one term, whose operands have been here before it."""
        if value.op == "table" or (value.op == "unknown" and value.detail.doubles):
            self._doubling.add(value)
        elif value.op != "unknown" and not value.boolean:
            if not self._doubling.isdisjoint(value.args):
                self._doubling.add(value)
        self._terms[value.op].append(value)
        yield from self._products.about(value)
        if value.op in ("divided", "modulo"):
            yield from self._memo(_division, value.args[0], value.args[1])
        elif value.op == "bit_and":
            yield from self._bit_and(value)
        elif value.op in ("bit_or", "bit_xor"):
            a, b = value.args
            yield equal(value, a + b - bits.bit_and(a, b) * (1 if value.op == "bit_or" else 2))
            one_sign = ~equal(a < 0, b < 0)
            yield equal(value < 0, one_sign if value.op == "bit_xor" else (a < 0) | (b < 0))
        elif value.op in _MASK_FUNCTIONS:
            yield from (implies(value.args[0] >= 0, theorem) for theorem in _of_mask(value))

    def relating(self) -> Iterator[Term]:
        """Theorems that need all the terms of the query."""
        terms = {op: list(found) for op, found in self._terms.items()}
        products, ands = terms.get("product", []), terms.get("bit_and", [])
        for a, b in (value.args for value in ands if bits.is_one_less(*value.args)):
            self._doubling.update(v for v in subterms([a, b]) if not v.args)
        for value in (*products, *ands, *terms.get("divided", []), *terms.get("bit_xor", [])):
            yield from self._by_powers_of_two(value)
        yield from self._products.relating()
        for first, second in _pairs(terms.get("bit_xor", [])):
            yield from self._memo(_two_xors, first, second)
        ranks = terms.get("bits_below", [])
        for first, second in _pairs(ranks):
            yield from self._memo(_two_ranks, first, second)

    def _bit_and(self, value: Term) -> Iterator[Term]:
        a, b = value.args
        for one, other in ((a, b), (b, a)):
            yield implies(one >= 0, within(value, 0, one))
            yield implies(equal(one, -1), equal(value, other))
        yield implies((a < 0) & (b < 0), (value <= a) & (value <= b) & (value > a + b))
        yield implies((a >= 0) & (b < 0), value > a + b)
        yield implies((b >= 0) & (a < 0), value > a + b)
        yield implies(equal(a, b), equal(value, a))
        if bits.is_one_less(a, b):
            n = a if (a - b).lo == 1 else b
            is_power = any_of(equal(n, 2**e) for e in range(max(n.hi, 0).bit_length()))
            yield implies(n > 0, equal(equal(value, 0), is_power))
        if self._thorough and a.lo >= 0 and a.hi < 2**_MOST_BITS:
            yield equal(value, bits.bit_by_bit(a, b))

    def _by_powers_of_two(self, value: Term) -> Iterator[Term]:
        """With a power of two for one operand, each of these operations is linear."""
        sides = factorings(value) if value.op == "product" else permutations(value.args)
        for a, b in sides:
            doubles = any(part in self._doubling for part in subterms([a], children=_through_sums))
            if value.op == "bit_xor" and (doubles or self._thorough):
                for n in (2**e for e in range(max(a.hi, b.hi).bit_length())):
                    yield implies(within(a, 0, n - 1) & within(b, 0, n - 1), value < n)
            if not doubles or (value.op == "divided" and a is not value.args[1]):
                continue
            for n in (2**e for e in range(min(max(a.hi, 0).bit_length(), bits.MAX_SHIFT))):
                if value.op == "product":
                    yield implies(equal(a, n), equal(value, b * n))
                elif value.op == "divided":
                    yield implies(equal(a, n), within(b - value * n, 0, n - 1))
                elif value.op == "bit_and":
                    for mask in (n, n - 1, -n):
                        exact = bits.bit_and(b, ONE * mask)
                        yield implies(equal(a, mask), equal(value, exact))


def _through_sums(value: Term) -> Sequence[Term]:
    return () if value.op == "unknown" else operands(value)


def _pairs(values: Sequence[Term]) -> Iterator[tuple[Term, Term]]:
    for _, (first, second) in zip(range(_MOST_PAIRS // 2), combinations(values, 2), strict=False):
        yield from ((first, second), (second, first))


def _division(a: Term, b: Term) -> Iterator[Term]:
    quotient, rest = bits.floor_divide(a, b), bits.modulo(a, b)
    yield implies(~equal(b, 0), equal(a, quotient * b + rest))
    yield implies(b > 0, within(rest, 0, b - 1))
    yield implies(b < 0, within(rest, b + 1, 0))


def _of_mask(value: Term) -> Iterator[Term]:
    mask, total = value.args[0], bits.popcount(value.args[0])
    if value.op == "popcount":
        yield equal(equal(value, 0), equal(mask, 0))
    elif value.op == "low_bits":
        yield value <= mask
        yield equal(equal(value, 0), equal(bits.bits_below(*value.args), 0))
    elif value.op == "bit":
        yield implies(value, bits.bits_below(*value.args) < total)
    elif value.op == "bits_below":
        place = value.args[1]
        counted = value + as_number(bits.bit(mask, place))
        yield counted <= total
        yield implies(place <= 0, equal(value, 0))
        yield implies(place >= 0, value <= place)
        top = max(mask.hi, 0).bit_length() - 1
        yield implies(within(place, 0, top), total <= counted + top - place)
    else:
        yield equal(value < 0, equal(mask, 0))
        before = 0 if value.op == "first_set" else total - 1
        yield implies(
            value >= 0, bits.bit(mask, value) & equal(bits.bits_below(mask, value), before)
        )


def _two_xors(first: Term, second: Term) -> Iterator[Term]:
    """Xor with one number is its own inverse."""
    for (a, b), (c, d) in cartesian(permutations(first.args), permutations(second.args)):
        same = equal(b, d)
        yield implies(same, equal(equal(first, second), equal(a, c)))
        yield implies(same, equal(equal(first, c), equal(second, a)))


def _two_ranks(first: Term, second: Term) -> Iterator[Term]:
    (mask, lower), (other, upper) = first.args, second.args
    counted = first + as_number(bits.bit(mask, lower))
    ordered = equal(mask, other) & (mask >= 0) & (lower < upper)
    yield implies(ordered, within(second, counted, counted + upper - lower - 1))
