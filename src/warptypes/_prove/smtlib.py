"""Prints a query in SMT-LIB."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from .terms import Term, operands, subterms, wraps_once
from .unknowns import UNBOUNDED

_SMALL_MODULUS = 2**16
_OPERATORS = {"not": "not", "and": "and", "choose": "ite"}


def number(n: int) -> str:
    return str(n) if n >= 0 else f"(- {-n})"


def _sort(value: Term) -> str:
    return "Bool" if value.boolean else "Int"


class Script:
    """It is linear: products, bit operations and far wrapping are unknown functions."""

    def __init__(self, roots: Iterable[Term]) -> None:
        self.lines: list[str] = []
        self.names: dict[Term, str] = {}
        self._functions: dict[object, str] = {}
        self._seen: set[Term] = set()
        values = list(subterms(roots, self._seen))
        self._uses = Counter(value.detail for value in values if value.op == "unknown")
        for value in values:
            self._define(value)

    def name(self, value: Term) -> str:
        """Defines a term that is made of what the roots hold, and of variables."""
        for part in subterms([value], self._seen):
            self._define(part)
        return self.names[value]

    def take(self) -> str:
        text, self.lines = "\n".join(self.lines), []
        return text

    def _define(self, value: Term) -> None:
        if value.is_constant:
            self.names[value] = str(bool(value.lo)).lower() if value.boolean else number(value.lo)
            return
        name = f"t{len(self.names)}"
        text, opaque = self._expression(value, [self.names[arg] for arg in operands(value)])
        self.names[value] = name
        if text:
            self.lines.append(f"(define-fun {name} () {_sort(value)} {text})")
        else:
            self.lines.append(f"(declare-const {name} {_sort(value)})")
        if opaque and not value.boolean:
            if value.lo > -UNBOUNDED:
                self.lines.append(f"(assert (>= {name} {number(value.lo)}))")
            if value.hi < UNBOUNDED:
                self.lines.append(f"(assert (<= {name} {number(value.hi)}))")

    def _expression(self, value: Term, args: list[str]) -> tuple[str, bool]:
        """The text, which is empty for a new constant, and whether it needs its interval."""
        op, detail = value.op, value.detail
        if op == "variable" or (op == "unknown" and self._uses[detail] == 1):
            return "", True  # a function that is applied once is as good as a constant
        if op == "sum":
            parts = [
                arg if n == 1 else f"(* {number(n)} {arg})"
                for n, arg in zip(detail[1:], args, strict=True)
            ]
            return f"(+ {number(detail[0])} {' '.join(parts)})", False
        if op in _OPERATORS:
            return f"({_OPERATORS[op]} {' '.join(args)})", False
        if op in ("at_most_zero", "is_zero"):
            return f"({'=' if op == 'is_zero' else '<='} {args[0]} 0)", False
        if op == "maximum":
            return "(ite (< {0} {1}) {1} {0})".format(*args), False
        if op in ("quotient", "remainder"):
            return f"({'div' if op == 'quotient' else 'mod'} {args[0]} {detail})", False
        if op == "table":
            return _table(value, args[0]), False
        if op == "wrap":
            return self._wrap(value, args[0])
        return self._call(value, (op, detail, len(args)), args), True

    def _call(self, value: Term, identity: object, args: list[str]) -> str:
        if identity not in self._functions:
            name = self._functions[identity] = f"f{len(self._functions)}"
            sorts = " ".join(map(_sort, operands(value)))
            self.lines.append(f"(declare-fun {name} ({sorts}) {_sort(value)})")
        name = self._functions[identity]
        return f"({name} {' '.join(args)})" if args else name

    def _wrap(self, value: Term, text: str) -> tuple[str, bool]:
        inner, lo, hi = value.args[0], value.lo, value.hi
        modulus, low, high = hi - lo + 1, number(lo), number(hi)
        result = text
        if inner.hi > hi:
            result = f"(ite (> {text} {high}) (- {text} {modulus}) {result})"
        if inner.lo < lo:
            result = f"(ite (< {text} {low}) (+ {text} {modulus}) {result})"
        if wraps_once(inner, lo, hi):
            return result, False
        if modulus <= _SMALL_MODULUS:
            return f"(+ {low} (mod (- {text} {low}) {modulus}))", False
        far = self._call(value, ("wrap", lo, hi), [text])
        return f"(ite (<= {number(lo - modulus)} {text} {hi + modulus}) {result} {far})", True


def _table(value: Term, index: str) -> str:
    values, first = value.detail, max(value.args[0].lo, 0)
    text = number(values[-1])
    for n in reversed(range(first, len(values) - 1)):
        if values[n] != values[n + 1]:
            text = f"(ite (<= {index} {n}) {number(values[n])} {text})"
    return text
