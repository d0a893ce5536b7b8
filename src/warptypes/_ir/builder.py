"""Appends statements to a program."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Unpack

from .._core.errors import Span
from .._core.scalars import BOOL, I32, DType
from .nodes import Assign, Attrs, Const, Exit, If, Op, Operand, Region, Statement, Var
from .operations import OPS


def constant(number: float, dtype: DType = I32) -> Const:
    return Const(dtype.type(number))


TRUE, FALSE = constant(True, BOOL), constant(False, BOOL)


def _choice(test: Operand, chosen: Operand, other: Operand) -> tuple[str, tuple[Operand, ...]]:
    if other is test:
        return "and", (test, chosen)
    return ("or", (test, other)) if chosen is test else ("where", (test, chosen, other))


class Builder:
    """Trusts its caller: dtypes are checked by the public classes, and by the verifier."""

    def __init__(self, body: list[Statement], span: Span) -> None:
        self.body = body
        self.span = span
        self.enclosing: list[list[Statement]] = []  # the bodies that `inside` will go back to

    def emit(
        self, name: str, args: tuple[Operand, ...], dtypes: tuple[DType, ...], attrs: Attrs
    ) -> tuple[Var, ...]:
        results = tuple([Var(dtype) for dtype in dtypes])
        self.body.append(Op(name, args, results, self.span, attrs))
        return results

    def __call__(
        self, name: str, /, *args: Operand | int, to: DType | None = None, **attrs: Unpack[Attrs]
    ) -> Var:
        """One operation with one result. A Python int takes the dtype of the value operands."""
        values = args[1:] if name == "where" else args
        dtype = next((arg.dtype for arg in values if not isinstance(arg, int)), I32)
        operands = tuple(constant(arg, dtype) if isinstance(arg, int) else arg for arg in args)
        gives = OPS[name].gives if to is None else to
        return self.emit(name, operands, (dtype if gives is None else gives,), attrs)[0]

    def note(self, name: str, /, *args: Operand, **attrs: Unpack[Attrs]) -> None:
        """One operation with no result."""
        self.emit(name, args, (), attrs)

    def cast(self, value: Operand, dtype: DType) -> Operand:
        return value if value.dtype == dtype else self("astype", value, to=dtype)

    def assign(self, target: Var, source: Operand) -> None:
        self.body.append(Assign(target, source, self.span))

    def variable(self, initial: Operand, name: str = "") -> Var:
        variable = Var(initial.dtype, name, mutable=True)
        self.assign(variable, initial)
        return variable

    @contextmanager
    def inside(self, body: list[Statement]) -> Iterator[None]:
        self.enclosing.append(self.body)
        self.body = body
        try:
            yield
        finally:
            self.body = self.enclosing.pop()

    @contextmanager
    def when(self, condition: Operand, uniform: bool = False) -> Iterator[None]:
        branch = If(condition, [], [], self.span, uniform)
        self.body.append(branch)
        with self.inside(branch.then):
            yield

    def guarded(
        self,
        condition: Operand,
        compute: Callable[[], Sequence[Operand]],
        others: Sequence[Operand],
    ) -> list[Var]:
        """What `compute` gives in the lanes where the condition holds, and `others` elsewhere."""
        results = [self.variable(other) for other in others]
        with self.when(condition):
            for result, value in zip(results, compute(), strict=True):
                self.assign(result, value)
        return results

    def flatten(self, branch: If) -> None:
        """Turn the branch just appended into `where`s, if its arms only compute and assign."""
        arms = branch.then + branch.otherwise
        if not all(
            isinstance(s, Assign) or (isinstance(s, Op) and OPS[s.name].speculative) for s in arms
        ):
            return
        self.body[-1:] = [s for s in arms if isinstance(s, Op)]
        others = {s.target: s.source for s in branch.otherwise if isinstance(s, Assign)}
        for assign in branch.then:
            if isinstance(assign, Assign):
                assign.target.mutable = False
                name, args = _choice(branch.condition, assign.source, others[assign.target])
                self.body.append(Op(name, args, (assign.target,), branch.span, {}))

    def leave_unless(self, condition: Operand, region: Region) -> None:
        """Leave `region` with the whole warp, which must agree on the condition."""
        self.body.append(If(condition, [], [Exit(region, "", self.span, True)], self.span, True))
