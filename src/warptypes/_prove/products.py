"""Theorems about products, which is how the solver follows an index such as `row * n + column`."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import permutations
from itertools import product as cartesian
from typing import NamedTuple, TypeVarTuple

from .terms import ONE, Term, choose, combination, equal, implies, linear, product, within
from .unknowns import Depth

_ALL_PAIRS = 0, 8, 14  # at each depth, up to this many products are all compared
_MOST_MONOMIALS = 16
_MOST_ROWS = 4  # that a stencil goes up or down by
_MOST_SCALES = 3
_Args = TypeVarTuple("_Args")


class _Rows(NamedTuple):
    """`total` is `number * length`."""

    total: Term
    number: Term
    length: Term


class Memo:
    """Keeps the theorems that one proof has built, as its queries share most of their terms."""

    def __init__(self) -> None:
        self._built: dict[Hashable, tuple[Term, ...]] = {}

    def __call__(
        self, theorems: Callable[[*_Args], Iterator[Term]], *args: *_Args
    ) -> Sequence[Term]:
        if (theorems, args) not in self._built:
            self._built[theorems, args] = tuple(theorems(*args))
        return self._built[theorems, args]


class Products:
    def __init__(self, depth: Depth, memo: Memo) -> None:
        self._depth, self._memo = depth, memo
        self._products: list[Term] = []
        self._scales: dict[Term, dict[int, None]] = defaultdict(dict)  # each n of `n * product`
        self._offsets: dict[Term, int] = {}  # the greatest n of `index + n * term`

    def about(self, value: Term) -> Iterator[Term]:
        """Theorems about one term, which every term of the query is given to."""
        if value.op == "sum":
            for n, atom in linear(value)[1]:
                if atom.op == "product" and abs(n) > 1:
                    self._scales[atom][abs(n)] = None
        elif value.op == "wrap":
            for n, atom in linear(value.args[0])[1]:
                if atom.op == "product" and n < 0:  # as in `(rows - 1 - row) * n`
                    self._scales[atom][n] = None
                if abs(n) <= _MOST_ROWS:
                    length = atom.args[0] if atom.op == "wrap" else atom
                    self._offsets[length] = max(abs(n), self._offsets.get(length, 0))
        elif value.op == "product":
            self._products.append(value)
            yield from self._memo(_signs_and_bounds, value)
            if self._depth >= Depth.USUAL:
                yield from self._memo(_unwrapped, value)
            if self._depth is Depth.THOROUGH:
                yield from self._memo(_multiplied_out, value)

    def relating(self) -> Iterator[Term]:
        """Theorems that need all the terms of the query."""
        products = self._products.copy()
        by_length: dict[Term, list[_Rows]] = defaultdict(list)
        for value in products:
            for count, length in factorings(value):
                for n in (1, *[*self._scales[value]][:_MOST_SCALES]):
                    by_length[length].append(_Rows(value * n, count * n, length))
        for length, alike in by_length.items():
            steps = range(1, self._offsets.get(length, self._depth is Depth.THOROUGH) + 1)
            for rows, n in cartesian(alike, steps[1:]):
                yield implies((rows.number >= n) & (length >= 0), rows.total >= length * n)
            for first, second in permutations(alike, 2):
                yield from self._memo(_in_order, first, second, steps)
        few, thorough = len(products) <= _ALL_PAIRS[self._depth], self._depth is Depth.THOROUGH
        for p, q in permutations(products, 2):
            # Among many, only a product of sizes is likely to be a bound for the others.
            if few or (thorough and not any(factor.args for factor in q.args)):
                yield from self._memo(_of_other_lengths, p, q, thorough)


def factorings(value: Term) -> Iterator[tuple[Term, Term]]:
    """The ways to write a product as two factors, each way round."""
    factors = value.args
    for n, factor in enumerate(factors):
        rest = product(*factors[:n], *factors[n + 1 :])
        yield factor, rest
        if len(factors) > 2:
            yield rest, factor


def _in_order(first: _Rows, second: _Rows, steps: range) -> Iterator[Term]:
    """Rows of one length do not overlap: if a < c and b >= 0, then a*b + b <= c*b."""
    (p, a, b), (q, c, d) = first, second
    same = equal(b, d)
    yield implies(same & equal(a, c), equal(p, q))
    yield implies(same & (a < c), choose(b >= 0, p + b <= q, p + b >= q))
    for n in steps:
        yield implies(same & equal(a + n, c), equal(p + b * n, q))
        yield implies(same & (a + n < c) & (b >= 0), p + b * (n + 1) <= q)


def _of_other_lengths(p: Term, q: Term, thorough: bool) -> Iterator[Term]:
    """Two lengths that differ as terms may still be equal, or one may bound the other."""
    for (a, b), (c, d) in cartesian(factorings(p), factorings(q)):
        if b is not d:
            yield from _in_order(_Rows(p, a, b), _Rows(q, c, d), range(0))
            if thorough:
                ordered = within(a, 0, c) & within(b, 0, d)
                yield implies(ordered, p + choose(a < c, b, b * 0) <= q)


def _signs_and_bounds(value: Term) -> Iterator[Term]:
    for a, b in factorings(value):
        yield implies(equal(a, 0), equal(value, 0))
        yield implies(equal(a, 1), equal(value, b))
        yield implies(a >= 1, choose(b >= 0, value >= b, value <= b))
        yield implies(a <= -1, choose(b >= 0, value <= -b, value >= -b))
        if a.hi - a.lo <= 2**16:
            low, high = b * a.lo, b * a.hi
            yield choose(b >= 0, within(value, low, high), within(value, high, low))


def _unwrapped(value: Term) -> Iterator[Term]:
    """Where a factor such as `2 * n` or `rows * columns` does not wrap, its own factors count."""
    for n, factor in enumerate(value.args):
        if factor.op == "wrap":
            inner, others = factor.args[0], (*value.args[:n], *value.args[n + 1 :])
            offset, parts = linear(inner)
            if len(parts) == 1 and not offset:
                yield implies(equal(factor, inner), equal(value, product(inner, *others)))


def _multiplied_out(value: Term) -> Iterator[Term]:
    sums = [[(base, ONE), *parts] if base else parts for base, parts in map(linear, value.args)]
    if 1 < math.prod(map(len, sums)) <= _MOST_MONOMIALS:
        monomials = (
            (math.prod(n for n, _ in choice), product(*(atom for _, atom in choice)))
            for choice in cartesian(*sums)
        )
        yield equal(value, combination(monomials))
