"""Functions that users make from PTX."""

# mypy: disable-error-code="overload-overlap"
# pyright: reportOverlappingOverload=false

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

import numpy as np

from .._core.errors import Code, user_facing
from .._core.scalars import BOOL, DType, Scalar, name_of
from .apply import apply
from .context import compile_error
from .operands import describe, dtype_from, payloads
from .ptx import check_template
from .values import (
    AnyPerLane,
    AnyUniform,
    L,
    PerLane,
    SingleLane,
    Uniform,
    category_of,
    owner_among,
)

R = TypeVar("R", bound=Scalar)

MAX_OPERANDS = 29  # with the result, the 30 that an `asm` statement takes


@dataclass(frozen=True, eq=False, repr=False)
class Intrinsic(Generic[R]):
    """A pure function of one lane's values, made by `wt.intrinsic`."""

    __module__ = "warptypes"

    _ptx: str
    _operands: tuple[DType, ...]
    _result: DType
    _simulate: Callable[..., Any]

    @overload
    def __call__(self, *operands: AnyUniform[Scalar] | Scalar | float) -> Uniform[R]: ...
    @overload
    def __call__(self, *operands: AnyPerLane[Scalar] | Scalar | float) -> PerLane[R]: ...
    @overload
    def __call__(
        self, *operands: SingleLane[Any, L] | AnyUniform[Scalar] | Scalar | float
    ) -> SingleLane[R, L]: ...
    @user_facing
    def __call__(self, *operands: Any, **keywords: Any) -> Any:
        if keywords or len(operands) != len(self._operands):
            given = "keywords" if keywords else f"{len(operands)} operands"
            raise compile_error(
                Code.TYPE,
                f"this intrinsic takes ({self._operand_names()}), but is given {given}",
                "pass one value for each type, by position",
            )
        owner = owner_among(operands, "this intrinsic")
        args = [
            payloads([operand], f"operand %{n} of this intrinsic", dtype)[0]
            for n, (operand, dtype) in enumerate(zip(operands, self._operands, strict=True), 1)
        ]
        category = category_of(operands, owner)
        (result,) = apply(
            "intrinsic",
            args,
            (self._result,),
            everywhere=category is not PerLane,
            ptx=self._ptx,
            simulate=self._meaning,
        )
        return category._of(result, owner)

    def _meaning(self, *operands: Any) -> Any:
        """Eager mode caches by attributes, and a method can be hashed whatever the user gave."""
        return self._simulate(*operands)

    def _operand_names(self) -> str:
        return ", ".join(map(name_of, self._operands))

    def __repr__(self) -> str:
        return f"<intrinsic {self._ptx!r}: ({self._operand_names()}) -> {name_of(self._result)}>"


@user_facing
def intrinsic(
    ptx: str,
    operands: Sequence[type[Scalar] | np.dtype[Any]],
    result: type[R] | np.dtype[R],
    *,
    simulate: Callable[..., Any],
) -> Intrinsic[R]:
    """Make a pure per-lane function from a PTX template and its NumPy meaning.

    In the template, `%0` is the result and `%1`, `%2`, ... are the operands. `simulate` gets one
    array for each operand, and must take any values: lanes that are not active have some too.

        tanh = wt.intrinsic("tanh.approx.f32 %0, %1;", (f32,), f32, simulate=np.tanh)
    """
    if not isinstance(operands, tuple | list) or not 1 <= len(operands) <= MAX_OPERANDS:
        raise compile_error(
            Code.TYPE,
            f"the operands of `wt.intrinsic` must be a tuple of 1 to {MAX_OPERANDS} element types",
            "write `(f32,)` for one, with the comma",
        )
    *takes, gives = map(dtype_from, (*operands, result))
    if BOOL in (*takes, gives):
        raise compile_error(
            Code.TYPE,
            "an intrinsic cannot take or give bool_, as PTX's predicates are no `asm` operands",
            "use u32, with `setp` or `selp` in the template",
        )
    if not callable(simulate):
        raise compile_error(
            Code.TYPE,
            f"`simulate` of `wt.intrinsic` is {describe(simulate)}, not a function",
            "pass the template's meaning on NumPy arrays, as in `simulate=np.tanh`",
        )
    check_template(ptx, len(takes))
    return Intrinsic(ptx, tuple(takes), gives, simulate)
