"""Evaluates a kernel's `wt.require` lines on the host."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from .._core.errors import LaunchError, Note
from .._core.geometry import Dims
from .._ir.nodes import Program
from .._ir.requirements import SPELLINGS, Requirement, Term

MAX_EXPONENT = 4096  # of `<<` and `**`

_Evaluator = Callable[[Dims, Sequence[Any]], Any]


def _bounded(exponent: float) -> float:
    if not 0 <= exponent <= MAX_EXPONENT:
        raise OverflowError(f"an exponent or shift is outside 0..{MAX_EXPONENT}")
    return exponent


def _python(term: Term) -> str:
    if term.name == "constant":
        return f"({term.detail!r})"
    if term.name == "scalar":
        return f"{term.type.__name__}(values[{term.detail}])"
    if term.name == "blocks":
        return "prod(grid)" if term.detail is None else f"grid[{term.detail}]"
    if term.name == "extent":
        place, axis = term.detail
        shape = f"values[{place}].shape"
        return f"prod({shape})" if axis is None else f"{shape}[{axis}]"
    return SPELLINGS[term.name].format(*map(_python, term.args))


def _compiled(*terms: Term) -> _Evaluator:
    """The conjunction as one Python function, since a launch has microseconds to spare."""
    names = {"prod": math.prod, "bounded": _bounded, "inf": math.inf, "nan": math.nan}
    text = " and ".join(dict.fromkeys(map(_python, terms)))
    function: _Evaluator = eval(f"lambda grid, values: {text}", names)
    return function


def requirements_check(program: Program) -> Callable[[Dims, Sequence[Any]], None] | None:
    """What a launch calls with its grid and arguments, or None if the kernel requires nothing."""
    return _Requirements(program).check if program.requirements else None


class _Requirements:
    def __init__(self, program: Program) -> None:
        self._name, self._requirements = program.name, program.requirements
        self._hold = _compiled(*(requirement.condition for requirement in self._requirements))

    def check(self, grid: Dims, values: Sequence[Any]) -> None:
        """`values` has a scalar, or anything with a `shape`, for each parameter of the program."""
        try:
            if self._hold(grid, values):
                return
        except (ArithmeticError, ValueError):
            pass
        for requirement in self._requirements:
            self._check_one(requirement, grid, values)

    def _check_one(self, requirement: Requirement, grid: Dims, values: Sequence[Any]) -> None:
        def evaluated(term: Term) -> Any:
            try:
                return _compiled(term)(grid, values)
            except (ArithmeticError, ValueError) as error:
                return f"undefined ({error})"

        result = evaluated(requirement.condition)
        if result and not isinstance(result, str):
            return
        shown = ", ".join(f"{text} = {evaluated(term)}" for text, term in requirement.shown)
        error = LaunchError(
            f"{self._name} requires `{requirement.text}`, which is {result or 'false'}"
            + (shown and f" with {shown}"),
            "read `.size64` or `.shape64[k]` for an array this large"
            if requirement.implied
            else "launch it with arguments and blocks that meet the requirement",
        )
        error._notes = (Note("required here", requirement.span),)
        raise error
