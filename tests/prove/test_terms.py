"""Simplified terms, and the theorems about them, against Python's own integers."""

import itertools
import operator
import random

from warptypes._prove import bits, terms
from warptypes._prove.launches import UNBOUNDED_ARITHMETIC
from warptypes._prove.products import Memo
from warptypes._prove.theorems import Theorems
from warptypes._prove.unknowns import Depth, Names, Sort

MEANINGS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "minimum": min,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "le": operator.le,
    "eq": operator.eq,
}
RANGES = (0, 1), (0, 31), (0, 300), (-128, 127), (-(2**31), 2**31 - 1)


def random_term(rng, values, depth):
    """A term, and its value when the variables have theirs."""
    if not depth:
        n = rng.choice((0, 1, 2, 3, 8, 31, 32, -1, -32))
        return rng.choice([*values.items(), (terms.constant(n), n)])
    (a, x), (b, y) = (random_term(rng, values, rng.randrange(depth)) for _ in range(2))
    name = rng.choice([*MEANINGS, "wrap", "rank"])
    if name == "wrap":
        return terms.wrap(a, -128, 127), (x + 128) % 256 - 128
    if name == "rank":
        below = bits.power_of_two(bits.remainder(b, 8)) - 1
        return bits.popcount(bits.bit_and(bits.remainder(a, 256), below)), (
            x % 2 ** (y % 8)
        ).bit_count()
    if name in ("floor_divide", "remainder") and not y:
        return a, x
    return terms.as_number(UNBOUNDED_ARITHMETIC[name](a, b)), int(MEANINGS[name](x, y))


def theorems_about(term):
    theorems = Theorems(Depth.THOROUGH, Memo())
    found = [theorem for part in terms.subterms([term]) for theorem in theorems.about(part)]
    return *found, *theorems.relating()


def test_terms_keep_their_values_and_theorems_hold():
    rng, names = random.Random(0), Names()
    variables = [names.variable("v", Sort(*ends)) for ends in RANGES]
    for _ in range(250):
        values = {v: rng.choice((v.lo, v.hi, 1, rng.randint(v.lo, v.hi))) for v in variables}
        evaluate = terms.substitution({v: terms.constant(n) for v, n in values.items()})
        term, value = random_term(rng, values, 3)
        assert term.lo <= value <= term.hi and evaluate(term) is terms.constant(value), term
        for theorem in theorems_about(term):
            assert evaluate(theorem) is not terms.FALSE, (term, theorem)


def test_the_theorems_about_rows_hold_for_all_small_numbers():
    names = Names()
    a, b, n = variables = [names.variable("v", Sort(-4, 4)) for _ in range(3)]
    index = terms.wrap(terms.wrap(a * 2, -8, 7) * n + a * n * 2 + n * 2, -8, 7)
    found = terms.all_of(theorems_about(index + b * n + a * b))
    for numbers in itertools.product((-4, -1, 0, 1, 2, 4), (-2, 0, 1, 3, 4), (-3, 0, 2)):
        values = dict(zip(variables, map(terms.constant, numbers), strict=True))
        assert terms.substitution(values)(found) is terms.TRUE, numbers
