"""Integer and boolean terms. Equal terms are one object, and each has an interval that it stays in.

The constructors simplify, and keep sums in one linear form. Integers are unbounded: `wrap` is the
only place where a dtype's range comes in.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias
from weakref import WeakValueDictionary


class Term:
    """`free` has a bit for each variable inside. `order` sorts terms the same way in every run."""

    __slots__ = ("__weakref__", "args", "boolean", "detail", "free", "hi", "lo", "op", "order")
    op: str
    args: tuple[Term, ...]
    detail: Any
    lo: int
    hi: int
    boolean: bool
    free: int
    order: int

    @property
    def is_constant(self) -> bool:
        return self.op == "const"

    def __add__(self, other: Term | int) -> Term:
        return combination([(1, self), (1, term(other))])

    def __sub__(self, other: Term | int) -> Term:
        return combination([(1, self), (-1, term(other))])

    def __neg__(self) -> Term:
        return combination([(-1, self)])

    def __mul__(self, other: Term | int) -> Term:
        return product(self, term(other))

    def __le__(self, other: Term | int) -> Term:
        return _at_most_zero(self - other)

    def __lt__(self, other: Term | int) -> Term:
        return ~(self >= other)

    def __ge__(self, other: Term | int) -> Term:
        return _at_most_zero(term(other) - self)

    def __gt__(self, other: Term | int) -> Term:
        return ~(self <= other)

    def __and__(self, other: Term) -> Term:
        return all_of((self, other))

    def __or__(self, other: Term) -> Term:
        return any_of((self, other))

    def __invert__(self) -> Term:
        if self.is_constant:
            return truth(not self.lo)
        return self.args[0] if self.op == "not" else predicate("not", (self,))

    def __bool__(self) -> bool:
        raise TypeError("a term has no truth value in Python")

    def __repr__(self) -> str:
        if self.op in ("const", "variable"):
            return str(self.detail)
        detail = "" if self.detail is None else f"[{self.detail}]"
        return f"{self.op}{detail}({', '.join(map(repr, self.args))})"


_MOST_CHOICES = 16
_INTERNED: WeakValueDictionary[tuple[Any, ...], Term] = WeakValueDictionary()
# How to build each kind of term again from new arguments.
BUILDERS: dict[str, Callable[[Term, Sequence[Term]], Term]] = {}


@cache
def _code(op: str) -> int:
    return zlib.crc32(op.encode())


def make(
    op: str, args: Sequence[Term], lo: int, hi: int, detail: Any = None, boolean: bool = False
) -> Term:
    """The interval must follow from the rest, and `detail` must hash alike in every run."""
    if lo == hi and op != "const":
        return truth(bool(lo)) if boolean else constant(lo)
    # The key must not keep the term alive, as it would through the facts of an unknown.
    key = op, id(detail) if hasattr(detail, "bit") else detail, boolean, *map(id, args)
    made = _INTERNED.get(key)
    if made is None:
        made = _INTERNED[key] = Term()
        made.op, made.args, made.detail = op, tuple(args), detail
        made.lo, made.hi, made.boolean = lo, hi, boolean
        made.free = getattr(detail, "bit", 0)
        for arg in args:
            made.free |= arg.free
        made.order = hash((_code(op), detail or 0, *[arg.order for arg in args]))
    return made


def predicate(op: str, args: Sequence[Term]) -> Term:
    return make(op, args, 0, 1, boolean=True)


def constant(n: int) -> Term:
    return make("const", (), n, n, n)


TRUE, FALSE = (make("const", (), n, n, n, boolean=True) for n in (1, 0))
ZERO, ONE = constant(0), constant(1)


def truth(holds: bool) -> Term:
    return TRUE if holds else FALSE


def term(value: Term | int) -> Term:
    return value if isinstance(value, Term) else constant(value)


def as_number(value: Term) -> Term:
    return choose(value, ONE, ZERO) if value.boolean else value


def as_truth(value: Term) -> Term:
    return value if value.boolean else ~equal(value, 0)


def _in_order(value: Term) -> int:
    return value.order


def linear(value: Term) -> tuple[int, list[tuple[int, Term]]]:
    """A constant, and the other terms of the sum with their coefficients."""
    if value.op == "sum":
        return value.detail[0], list(zip(value.detail[1:], value.args, strict=True))
    return (value.lo, []) if value.is_constant else (0, [(1, value)])


def combination(parts: Iterable[tuple[int, Term]], offset: int = 0) -> Term:
    totals: dict[Term, int] = {}
    for factor, part in parts:
        assert not part.boolean
        base, inner = linear(part)
        offset += factor * base
        for coefficient, atom in inner:
            totals[atom] = totals.get(atom, 0) + factor * coefficient
    atoms = sorted((atom for atom, n in totals.items() if n), key=_in_order)
    if len(atoms) == 1 and not offset and totals[atoms[0]] == 1:
        return atoms[0]
    lo = hi = offset
    for atom in atoms:
        n = totals[atom]
        lo += n * (atom.lo if n > 0 else atom.hi)
        hi += n * (atom.hi if n > 0 else atom.lo)
    return make("sum", atoms, lo, hi, (offset, *[totals[atom] for atom in atoms]))


def is_choice(value: Term) -> bool:
    """Whether it is one of a few constants, such as the stride that a short loop ended with."""
    for _ in range(_MOST_CHOICES):
        if value.op != "choose":
            break
        _, then, otherwise = value.args
        if not (then.is_constant or otherwise.is_constant):
            return False
        value = otherwise if then.is_constant else then
    return value.is_constant


def for_each_choice(value: Term, function: Callable[[Term], Term]) -> Term:
    if value.op != "choose":
        return function(value)
    test, *sides = value.args
    return choose(test, *(for_each_choice(side, function) for side in sides))


def product(*factors: Term) -> Term:
    """Sums are not multiplied out, so `row * n` keeps the factor that rows are apart by."""
    scale = 1
    kept: list[Term] = []
    for factor in factors:
        base, parts = linear(factor)
        common = math.gcd(base, *(n for n, _ in parts)) if parts else base
        common = -common if parts and parts[0][0] < 0 else common
        scale *= common
        if parts:
            rest = combination([(n // common, atom) for n, atom in parts], base // common)
            kept += rest.args if rest.op == "product" else [rest]
    for n, factor in enumerate(kept if len(kept) > 1 else ()):
        if is_choice(factor):
            others = product(constant(scale), *kept[:n], *kept[n + 1 :])
            return for_each_choice(factor, others.__mul__)
    if len(kept) < 2:
        return combination([(scale, kept[0] if kept else ONE)])
    lo = hi = 1
    for factor in kept:
        ends = [a * b for a in (lo, hi) for b in (factor.lo, factor.hi)]
        lo, hi = min(ends), max(ends)
    return combination([(scale, make("product", sorted(kept, key=_in_order), lo, hi))])


def _at_most_zero(value: Term) -> Term:
    if value.hi <= 0 or value.lo > 0:
        return truth(value.hi <= 0)
    base, parts = linear(value)
    if parts[0][0] < 0:
        return ~_at_most_zero(ONE - value)
    common = math.gcd(*(n for n, _ in parts))
    if common > 1:
        value = combination([(n // common, atom) for n, atom in parts], -(-base // common))
    return predicate("at_most_zero", (value,))


def equal(a: Term, b: Term | int) -> Term:
    if a.boolean:
        other = term(b)
        return TRUE if a is other else choose(a, other, ~other)
    value = a - b
    if value.lo > 0 or value.hi < 0 or value.is_constant:
        return truth(value is ZERO)
    base, parts = linear(value)
    common = math.gcd(*(n for n, _ in parts)) * (1 if parts[0][0] > 0 else -1)
    if base % common:
        return FALSE
    if len(parts) == 1 and parts[0][1].op == "choose":
        test, then, otherwise = parts[0][1].args
        if then.is_constant and otherwise.is_constant:
            wanted = -base // common
            return choose(test, truth(then.lo == wanted), truth(otherwise.lo == wanted))
    value = combination([(n // common, atom) for n, atom in parts], base // common)
    return predicate("is_zero", (value,))


def all_equal(these: Iterable[Term], those: Iterable[Term]) -> Term:
    return all_of(equal(a, b) for a, b in zip(these, those, strict=True))


def within(value: Term, lo: Term | int, hi: Term | int) -> Term:
    """Both ends count."""
    return (value >= lo) & (value <= hi)


def conjuncts(formula: Term) -> tuple[Term, ...]:
    return formula.args if formula.op == "and" else () if formula is TRUE else (formula,)


def all_of(formulas: Iterable[Term]) -> Term:
    parts = dict.fromkeys(part for formula in formulas for part in conjuncts(formula))
    if FALSE in parts or any(part.op == "not" and part.args[0] in parts for part in parts):
        return FALSE
    if len(parts) < 2:
        return next(iter(parts), TRUE)
    return predicate("and", sorted(parts, key=_in_order))


def any_of(formulas: Iterable[Term]) -> Term:
    return ~all_of(~formula for formula in formulas)


def implies(premise: Term, conclusion: Term) -> Term:
    return ~(premise & ~conclusion)


def choose(test: Term, then: Term, otherwise: Term) -> Term:
    if test is TRUE or then is otherwise:
        return then
    if test is FALSE:
        return otherwise
    if test.op == "not":
        test, then, otherwise = ~test, otherwise, then
    if then.boolean:
        then = TRUE if then is test else FALSE if then is ~test else then
        otherwise = FALSE if otherwise is test else TRUE if otherwise is ~test else otherwise
        if then.is_constant:
            return ~test & otherwise if then is FALSE else test | otherwise
        if otherwise.is_constant:
            return ~test | then if otherwise is TRUE else test & then
    else:
        # What both sides add stays outside, so that `n + 1 if p else n` is a step from n.
        others = linear(otherwise)[1]
        if shared := [part for part in linear(then)[1] if part in others]:
            both = combination(shared)
            return both + choose(test, then - both, otherwise - both)
    lo, hi = min(then.lo, otherwise.lo), max(then.hi, otherwise.hi)
    return make("choose", (test, then, otherwise), lo, hi, boolean=then.boolean)


def maximum(a: Term, b: Term) -> Term:
    gap = a - b
    if gap.lo >= 0 or a.lo >= b.hi:
        return a
    if gap.hi <= 0 or b.lo >= a.hi:
        return b
    return make("maximum", sorted((a, b), key=_in_order), max(a.lo, b.lo), max(a.hi, b.hi))


def minimum(a: Term, b: Term) -> Term:
    return -maximum(-a, -b)


def _split(value: Term, n: int) -> tuple[Term, Term]:
    """`whole` and `rest`, such that the value is `n * whole + rest`."""
    base, parts = linear(value)
    whole = combination([(c // n, atom) for c, atom in parts if c % n == 0])
    rest = combination([(c, atom) for c, atom in parts if c % n], base)
    carry = rest.lo // n if rest.lo // n == rest.hi // n else base // n
    return whole + carry, rest - n * carry


def divide(value: Term, n: int) -> tuple[Term, Term]:
    """The floored quotient and the remainder, for a positive constant."""
    if value.op == "choose" and is_choice(value):
        return (
            for_each_choice(value, lambda c: constant(c.lo // n)),
            for_each_choice(value, lambda c: constant(c.lo % n)),
        )
    whole, rest = _split(value, n)
    if 0 <= rest.lo and rest.hi < n:
        return whole, rest
    for common in sorted({math.gcd(c, n) for c, _ in linear(rest)[1]} - {1}, reverse=True):
        upper, lower = _split(rest, common)
        if 0 <= lower.lo and lower.hi < common:
            quotient, remainder = divide(upper, n // common)
            return whole + quotient, remainder * common + lower
    if rest.op == "quotient":
        quotient = divide(rest.args[0], rest.detail * n)[0]
    else:
        quotient = make("quotient", (rest,), rest.lo // n, rest.hi // n, n)
    same_remainder = unwrapped(rest, n)
    if same_remainder is not rest:
        return whole + quotient, divide(same_remainder, n)[1]
    return whole + quotient, make("remainder", (rest,), 0, n - 1, n)


def unwrapped(value: Term, modulus: int) -> Term:
    """A sum that is congruent to the value, with no `wrap` among its terms that can be left out."""
    base, parts = linear(value)
    needless = [atom.op == "wrap" and not (atom.hi - atom.lo + 1) % modulus for _, atom in parts]
    if not any(needless):
        return value
    return combination(
        [
            (n, unwrapped(atom.args[0], modulus) if drop else atom)
            for (n, atom), drop in zip(parts, needless, strict=True)
        ],
        base,
    )


def wraps_once(value: Term, lo: int, hi: int) -> bool:
    """Whether adding or subtracting the modulus once is sure to bring the value into range."""
    return 2 * lo - hi - 1 <= value.lo and value.hi <= 2 * hi - lo + 1


def wrap(value: Term, lo: int, hi: int) -> Term:
    """The number in lo..hi that is congruent to the value."""
    modulus = hi - lo + 1
    if (value.lo - lo) // modulus == (value.hi - lo) // modulus:
        return value - (value.lo - lo) // modulus * modulus
    simpler = unwrapped(value, modulus)
    if simpler is not value and (wraps_once(simpler, lo, hi) or not wraps_once(value, lo, hi)):
        return wrap(simpler, lo, hi)
    return make("wrap", (value,), lo, hi, (lo, hi))


def table(index: Term, values: Sequence[int]) -> Term:
    """`values[index]`. An index outside the table gives the nearer end."""
    first, last = (min(max(end, 0), len(values) - 1) for end in (index.lo, index.hi))
    reached = values[first : last + 1]
    return make("table", (index,), min(reached), max(reached), tuple(values[: last + 1]))


BUILDERS.update(
    {
        "sum": lambda t, args: combination(zip(t.detail[1:], args, strict=True), t.detail[0]),
        "product": lambda t, args: product(*args),
        "at_most_zero": lambda t, args: _at_most_zero(args[0]),
        "is_zero": lambda t, args: equal(args[0], 0),
        "not": lambda t, args: ~args[0],
        "and": lambda t, args: all_of(args),
        "choose": lambda t, args: choose(*args),
        "maximum": lambda t, args: maximum(*args),
        "quotient": lambda t, args: divide(args[0], t.detail)[0],
        "remainder": lambda t, args: divide(args[0], t.detail)[1],
        "wrap": lambda t, args: wrap(args[0], *t.detail),
        "table": lambda t, args: table(args[0], t.detail),
    }
)


def operands(value: Term) -> tuple[Term, ...]:
    """The arguments that the value depends on. An unknown also carries its context."""
    return value.args[: value.detail.arity] if value.op == "unknown" else value.args


def subterms(
    roots: Iterable[Term],
    seen: set[Term] | None = None,
    children: Callable[[Term], Sequence[Term]] = operands,
) -> Iterator[Term]:
    """Each term once, after its operands. Terms can be deeper than Python's stack."""
    seen = set() if seen is None else seen
    stack = [(root, False) for root in roots][::-1]
    while stack:
        value, expanded = stack.pop()
        if expanded:
            yield value
        elif value not in seen:
            seen.add(value)
            stack.append((value, True))
            stack += [(arg, False) for arg in children(value) if arg not in seen]


Transform: TypeAlias = Callable[[Term], Term]


class Rewriting:
    """Rebuilds the terms that have a bit of `mask`, and remembers the results."""

    def __init__(self, mask: int, done: Mapping[Term, Term] | None = None) -> None:
        self._mask, self._done = mask, dict(done or {})

    def finish(self, value: Term) -> Term:
        """Given a term whose arguments are rewritten, what it becomes."""
        return value

    def _pending(self, value: Term) -> list[Term]:
        return [arg for arg in value.args if arg.free & self._mask and arg not in self._done]

    def __call__(self, root: Term) -> Term:
        done = self._done
        if root.free & self._mask and root not in done:
            for value in subterms([root], children=self._pending):
                args = tuple([done.get(arg, arg) for arg in value.args])
                rebuilt = value if args == value.args else BUILDERS[value.op](value, args)
                done[value] = self.finish(rebuilt)
        return done.get(root, root)


def substitution(replacements: Mapping[Term, Term]) -> Rewriting:
    """Replaces variables, all at once. Constants among the keys are ignored."""
    changed = {old: new for old, new in replacements.items() if old is not new and old.free}
    return Rewriting(sum(variable.free for variable in changed), changed)
