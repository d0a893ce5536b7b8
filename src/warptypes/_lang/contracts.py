"""`wt.require` and `wt.assume`. The front end reads their arguments from the text of the call."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core.errors import Code, CompileError, user_facing
from .context import compile_error, in_kernel

if TYPE_CHECKING:
    from .._core.scalars import bool_
    from .signatures import Condition
    from .values import Uniform


def _called_indirectly(name: str) -> CompileError:
    in_kernel(f"`wt.{name}`")
    return compile_error(
        Code.UNSUPPORTED,
        f"`wt.{name}` must be called by the kernel's own text",
        f"write `wt.{name}(condition)` as a statement, in the kernel or in a `@wt.device` helper",
    )


@user_facing
def require(condition: Uniform[bool_] | bool_ | bool, /) -> None:
    """State what a launch must satisfy, as in `wt.require(rows * columns <= x.size)`.

    It stands at the top of a kernel, and speaks of sizes, launch scalars, the grid and constants.
    Every launch evaluates it on the host, in integers that do not wrap, and raises LaunchError if
    it is false. It emits no code. `wt.prove` takes it as given.
    """
    raise _called_indirectly("require")


@user_facing
def assume(condition: Condition, /) -> None:
    """State a fact about data, as in `wt.assume(0 <= j < x.size)`.

    The simulator and `checked=True` test it like an `assert`. `wt.prove` takes it as given, and
    lists it in the proof.
    """
    raise _called_indirectly("assume")
