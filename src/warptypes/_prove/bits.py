"""Division by a variable and bit operations, as functions that the solver knows only by theorems.

Bit-vectors would be exact, but they make index arithmetic many times slower to decide.
"""

from __future__ import annotations

from .terms import (
    BUILDERS,
    FALSE,
    ONE,
    ZERO,
    Term,
    as_number,
    choose,
    combination,
    constant,
    divide,
    equal,
    linear,
    make,
    maximum,
    minimum,
    predicate,
    table,
)

MAX_SHIFT = 64
_POWERS = tuple(2**n for n in range(MAX_SHIFT + 1))
_WRITTEN_OUT = 5  # an operand of this many bits is taken bit by bit


def power_of_two(exponent: Term, most: int = MAX_SHIFT) -> Term:
    """An exponent outside 0..most counts as the nearer end."""
    return table(exponent, _POWERS[: most + 1])


def _exponent_of(value: Term) -> Term | None:
    if value.op != "table" or value.detail != _POWERS[: len(value.detail)]:
        return None
    return minimum(maximum(value.args[0], ZERO), constant(len(value.detail) - 1))


def floor_divide(a: Term, b: Term) -> Term:
    """As Python's. By zero it is some number."""
    if b.is_constant and b.lo:
        return divide(a, b.lo)[0] if b.lo > 0 else divide(-a, -b.lo)[0]
    most = max(-a.lo, a.hi)
    return make("divided", (a, b), 0 if min(a.lo, b.lo) >= 0 else -most, most)


def ceil_divide(a: Term, b: Term) -> Term:
    """Without a minus sign where that can be, as the theorems about rows need."""
    return floor_divide(a + b - 1, b) if b.lo >= 0 else -floor_divide(-a, b)


def modulo(a: Term, b: Term) -> Term:
    if b.is_constant and b.lo:
        return remainder(a, b.lo) if b.lo > 0 else -remainder(-a, -b.lo)
    return make("modulo", (a, b), min(0, b.lo + 1), max(0, b.hi - 1))


def remainder(value: Term, n: int) -> Term:
    if n == 2 and value.op == "divided" and (place := _exponent_of(value.args[1])) is not None:
        if value.args[0].lo >= 0:
            return as_number(bit(value.args[0], place))
    return divide(value, n)[1]


def _masked(value: Term, mask: int) -> Term:
    """One remainder for each run of ones in a mask that is not negative."""
    runs = []
    while mask:
        low = mask & -mask
        length = ((mask + low) & -(mask + low)) // low
        mask &= ~(low * (length - 1))
        runs.append((low, remainder(divide(value, low)[0], length)))
    return combination(runs)


def has_bit(value: Term, place: int) -> Term:
    return equal(_masked(value, 1 << place), 1 << place)


def bit_and(a: Term, b: Term) -> Term:
    if a is b:
        return a
    for value, mask in ((a, b), (b, a)):
        if mask.is_constant and (mask.lo < 0 or _exponent_of(value + 1) is None):
            return _masked(value, mask.lo) if mask.lo >= 0 else value - _masked(value, ~mask.lo)
    for value, mask in ((a, b), (b, a)):
        if value.lo >= 0 and (place := _exponent_of(mask + 1)) is not None:
            return low_bits(value, place)
    a, b = sorted((a, b), key=lambda value: (value.lo < 0, value.hi, value.order))
    if a.lo >= 0 and remainder(b, _reach(a.hi)) is ZERO:  # as in `high << 8 | low`
        return ZERO
    if a.lo >= 0 and a.hi < 2**_WRITTEN_OUT:
        return bit_by_bit(a, b)
    if a.lo >= 0:
        return make("bit_and", (a, b), 0, a.hi)
    reach = _reach(a.lo, b.lo)
    return make("bit_and", (a, b), -reach, max(a.hi, b.hi, 0))


def _reach(*numbers: int) -> int:
    """The least power of two n that has them in -n..n-1. No bit operation leaves that range."""
    return 1 << max(max(number, ~number).bit_length() for number in numbers)


def bit_by_bit(small: Term, other: Term) -> Term:
    """`small & other`, for a `small` that is not negative."""
    return combination(
        (1 << n, choose(has_bit(small, n) & has_bit(other, n), ONE, ZERO))
        for n in range(small.hi.bit_length())
    )


def bit_or(a: Term, b: Term, exclusive: bool = False) -> Term:
    exact = a + b - bit_and(a, b) * (1 + exclusive)
    reach = _reach(a.lo, a.hi, b.lo, b.hi)
    lo = 0 if min(a.lo, b.lo) >= 0 else -reach
    if lo <= exact.lo and exact.hi < reach:
        return exact
    a, b = sorted((a, b), key=lambda value: value.order)
    return make("bit_xor" if exclusive else "bit_or", (a, b), lo, reach - 1)


def low_bits(mask: Term, n: Term) -> Term:
    """The bits below place n, of a mask that is not negative."""
    return make("low_bits", (mask, n), 0, max(0, min(mask.hi, 2 ** _place(n.hi) - 1)))


def _place(n: int) -> int:
    return min(max(n, 0), MAX_SHIFT)


def bit(mask: Term, place: Term) -> Term:
    """Whether a mask has the bit. A negative mask has none."""
    if place.hi < 0 or place.lo >= max(mask.hi, 0).bit_length():
        return FALSE
    if mask.is_constant:
        return equal(table(place + 1, [0, *(mask.lo >> n & 1 for n in range(MAX_SHIFT + 1))]), 1)
    return predicate("bit", (mask, place))


def bits_below(mask: Term, place: Term) -> Term:
    """How many bits a mask has below a place: a lane's rank in a ballot."""
    if mask.is_constant and mask.lo >= 0:
        return table(place, [(mask.lo % power).bit_count() for power in _POWERS])
    return make("bits_below", (mask, place), 0, min(_place(place.hi), max(mask.hi, 0).bit_length()))


def popcount(mask: Term) -> Term:
    if mask.op == "low_bits":
        return bits_below(*mask.args)
    if mask.is_constant and mask.lo >= 0:
        return constant(mask.lo.bit_count())
    return make("popcount", (mask,), 0, max(mask.hi, 0).bit_length())


def first_set(mask: Term) -> Term:
    if mask.is_constant and mask.lo >= 0:
        return constant((mask.lo & -mask.lo).bit_length() - 1)
    return make("first_set", (mask,), -1, max(mask.hi, 0).bit_length() - 1)


def last_set(mask: Term) -> Term:
    if mask.is_constant and mask.lo >= 0:
        return constant(mask.lo.bit_length() - 1)
    return make("last_set", (mask,), -1, max(mask.hi, 0).bit_length() - 1)


def is_one_less(a: Term, b: Term) -> bool:
    """Whether the operands of an `&` look like those of `n & (n - 1)`."""
    offset, parts = linear(a - b)
    return abs(offset) == 1 and not parts


BUILDERS.update(
    {
        "divided": lambda t, args: floor_divide(*args),
        "modulo": lambda t, args: modulo(*args),
        "bit_and": lambda t, args: bit_and(*args),
        "bit_or": lambda t, args: bit_or(args[0], args[1]),
        "bit_xor": lambda t, args: bit_or(args[0], args[1], exclusive=True),
        "low_bits": lambda t, args: low_bits(*args),
        "bit": lambda t, args: bit(*args),
        "bits_below": lambda t, args: bits_below(*args),
        "popcount": lambda t, args: popcount(*args),
        "first_set": lambda t, args: first_set(*args),
        "last_set": lambda t, args: last_set(*args),
    }
)
