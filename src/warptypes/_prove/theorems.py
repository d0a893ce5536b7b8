"""Theorems about products, quotients and bits, instantiated for the terms of one query.

To the solver these operations are unknown functions, which keeps every query linear. Each theorem
holds for all integers, so none depends on where in the kernel a term came from.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from itertools import product as cartesian

from . import bits
from .terms import (
    ONE,
    Term,
    any_of,
    as_number,
    choose,
    combination,
    equal,
    implies,
    linear,
    operands,
    product,
    subterms,
    within,
)

_ALL_PAIRS = 12  # up to this many terms of a kind, every pair is compared
_MOST_PAIRS = 600
_MOST_MONOMIALS = 16
_MOST_BITS = 12  # of an `&` that is written out on a retry
_MASK_FUNCTIONS = ("bit", "bits_below", "popcount", "first_set", "last_set", "low_bits")


class Theorems:
    """If `thorough`, it also gives the theorems that are seldom needed or slow the solver down."""

    def __init__(self, thorough: bool) -> None:
        self._thorough = thorough
        self._terms: dict[str, list[Term]] = defaultdict(list)
        self._doubling: set[Term] = set()

    def about(self, value: Term) -> Iterator[Term]:
        """Theorems about one term, whose operands have been here before it."""
        if value.op == "table" or (value.op == "unknown" and value.detail.doubles):
            self._doubling.add(value)
        elif value.op != "unknown" and not value.boolean:
            if not self._doubling.isdisjoint(value.args):
                self._doubling.add(value)
        self._terms[value.op].append(value)
        if value.op == "product":
            yield from self._product(value)
        elif value.op in ("divided", "modulo"):
            yield from _division(*value.args)
        elif value.op == "bit_and":
            yield from self._bit_and(value)
        elif value.op in ("bit_or", "bit_xor"):
            a, b = value.args
            yield equal(value, a + b - bits.bit_and(a, b) * (1 if value.op == "bit_or" else 2))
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
        yield from self._ordered_products(products)
        for first, second in _pairs(terms.get("bit_xor", [])):
            yield from _two_xors(first, second)
        ranks = terms.get("bits_below", [])
        for first, second in _pairs(ranks):
            yield from _two_ranks(first, second)

    def _product(self, value: Term) -> Iterator[Term]:
        for a, b in _factorings(value):
            yield implies(equal(a, 0), equal(value, 0))
            yield implies(equal(a, 1), equal(value, b))
            yield implies(a >= 1, choose(b >= 0, value >= b, value <= b))
            yield implies(a <= -1, choose(b >= 0, value <= -b, value >= -b))
            if a.hi - a.lo <= 2**16:
                low, high = b * a.lo, b * a.hi
                yield choose(b >= 0, within(value, low, high), within(value, high, low))
        if self._thorough:
            yield from _multiplied_out(value)

    def _ordered_products(self, products: Sequence[Term]) -> Iterator[Term]:
        """Rows of one length do not overlap: if a < c and b >= 0, then a*b + b <= c*b."""
        for first, second in _pairs(products, limit=len(products) ** 2):
            for (a, b), (c, d) in cartesian(_factorings(first), _factorings(second)):
                if b is d or len(products) <= _ALL_PAIRS * (1 + self._thorough):
                    same = equal(b, d)
                    yield implies(same & equal(a, c), equal(first, second))
                    apart = choose(b >= 0, first + b <= second, first + b >= second)
                    yield implies(same & (a < c), apart)
                    if self._thorough:
                        yield implies(same & equal(a + 1, c), equal(first + b, second))
                    if self._thorough and b is not d:
                        ordered = within(a, 0, c) & within(b, 0, d)
                        yield implies(ordered, first + choose(a < c, b, b * 0) <= second)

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
        sides = _factorings(value) if value.op == "product" else permutations(value.args)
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


def _pairs(values: Sequence[Term], limit: int = _MOST_PAIRS) -> Iterator[tuple[Term, Term]]:
    for _, (first, second) in zip(range(limit // 2), combinations(values, 2), strict=False):
        yield from ((first, second), (second, first))


def _factorings(value: Term) -> Iterator[tuple[Term, Term]]:
    """The ways to write a product as two factors, each way round."""
    factors = value.args
    for n, factor in enumerate(factors):
        rest = product(*factors[:n], *factors[n + 1 :])
        yield factor, rest
        if len(factors) > 2:
            yield rest, factor


def _multiplied_out(value: Term) -> Iterator[Term]:
    for n, factor in enumerate(value.args):
        if factor.op == "wrap":
            inner, others = factor.args[0], (*value.args[:n], *value.args[n + 1 :])
            if inner.op == "product" or not inner.args:
                yield implies(equal(factor, inner), equal(value, product(inner, *others)))
    sums = [[(base, ONE), *parts] if base else parts for base, parts in map(linear, value.args)]
    if 1 < math.prod(map(len, sums)) <= _MOST_MONOMIALS:
        monomials = (
            (math.prod(n for n, _ in choice), product(*(atom for _, atom in choice)))
            for choice in cartesian(*sums)
        )
        yield equal(value, combination(monomials))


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
