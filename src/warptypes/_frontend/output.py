"""`print`, f-strings and `assert`: text with run-time values in it."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NoReturn

from .._core.errors import Code, CompileError
from .._core.scalars import BOOL, DType, is_float, is_signed, name_of
from .._core.scopes import WARP
from .._ir.nodes import Operand
from .._lang.apply import operand
from .._lang.context import compile_error
from .._lang.values import AnyValue, owner_among
from .limits import MAX_PRINTED_VALUES, check_length
from .objects import Holder, at_run_time
from .state import State


def _formats(dtype: DType) -> tuple[str, str]:
    """The pattern of the formats that printf shares with Python, and the default."""
    if dtype == BOOL:
        return "s", "s"
    if is_float(dtype):
        return r"\+?\d*(\.\d+)?[eEfgG]", "g"
    return r"\+?\d*[dxX]" if is_signed(dtype) else r"\d*[dxX]", "d"


@dataclass(eq=False)
class Text(Holder):
    """An f-string that holds run-time values, each with a format that printf shares."""

    parts: list[str | tuple[AnyValue[Any], str]]
    is_data = True

    def held(self) -> Iterable[Any]:
        return self.parts

    @staticmethod
    def misused() -> CompileError:
        return compile_error(
            Code.UNSUPPORTED,
            "this text holds a value that exists only at run time, so it can only be printed",
            "give it to `print` or `assert`; test the value itself, and not its text",
        )

    def _refuse(self, *args: object) -> NoReturn:
        raise self.misused()

    __eq__ = __ne__ = __hash__ = __bool__ = __len__ = __iter__ = __getitem__ = _refuse
    __contains__ = __str__ = __format__ = _refuse


def formatted(
    state: State, value: Any, spec: Any = "", quoted: bool = False
) -> list[str | tuple[AnyValue[Any], str]]:
    if isinstance(spec, Text) or (spec and isinstance(value, Text)):
        raise Text.misused()
    if isinstance(value, Text):
        return value.parts
    if isinstance(value, AnyValue):
        pattern, default = _formats(value.dtype)
        spec = spec.removeprefix(">")
        spec += "" if spec[-1:].isalpha() else default
        if not re.fullmatch(pattern, spec):
            raise compile_error(
                Code.UNSUPPORTED,
                f"a kernel cannot print {name_of(value.dtype)} as `{spec}`",
                "use a format like `4d`, `08x` or `.3f`",
            )
        return [(value, spec)]
    if isinstance(value, tuple | list) and at_run_time(value):
        state.budget.step()
        opening, closing = "()" if isinstance(value, tuple) else "[]"
        items = [part for item in value for part in (", ", *formatted(state, item, quoted=True))]
        return [opening, *items[1:], closing]
    if at_run_time(value) and not type(value).__module__.startswith("warptypes."):
        raise compile_error(
            Code.UNSUPPORTED,
            f"a kernel cannot print the run-time values in a {type(value).__name__}",
            "print them one by one, or as a tuple",
        )
    for width in re.findall(r"\d+", spec):
        check_length(int(width))
    run = state.effects.run
    return [run(repr, [value]) if quoted else run(format, [value, spec])]


def interpolated(state: State, template: str, values: Any) -> Text:
    """`template % values`, where some are run-time values."""
    items = list(values) if isinstance(values, tuple) else [values]
    parts: list[str | tuple[AnyValue[Any], str]] = []
    for n, piece in enumerate(re.split(r"(%[^a-zA-Z%]*.?)", template)):
        if n % 2 == 0 or piece == "%%":
            parts.append(piece[n % 2 :])
        elif not items:
            raise TypeError("not enough arguments for format string")
        elif at_run_time(item := items.pop(0)):
            parts += formatted(state, item, "" if piece == "%s" else piece[1:])
        else:
            parts.append(state.effects.run(operator.mod, [piece, (item,)]))
    if items:
        raise TypeError("not all arguments converted during string formatting")
    return Text(parts)


def emit_print(
    state: State, *values: Any, sep: str = " ", end: str = "\n", flush: bool = False
) -> None:
    """Every lane that gets here prints; with a SingleLane, only its owner does."""
    b, texts, formats, printed = state.b, [""], [], []
    for part in [*[p for value in values for p in (sep, *formatted(state, value))][1:], end]:
        if isinstance(part, str):
            texts[-1] += part
        else:
            printed.append(part[0])
            formats.append(part[1])
            texts.append("")
    if len(printed) > MAX_PRINTED_VALUES:
        raise compile_error(
            Code.UNSUPPORTED,
            f"one `print` takes at most {MAX_PRINTED_VALUES} run-time values",
            "split it in two",
        )
    singles = [value for value in printed if value._owner is not None]
    owner = owner_among(singles, "`print`")
    with nullcontext() if owner is None else b.when(b("eq", b("lane", scope=WARP), owner)):
        b.note(
            "print", *(operand(value._payload) for value in printed), texts=texts, formats=formats
        )


def emit_assertion(
    state: State, holds: Operand, message: Any, named: Sequence[tuple[str, AnyValue[Any]]]
) -> None:
    """`named` are the variables of the test, whose values the fault will show."""
    parts = formatted(state, "the assertion fails")
    parts += [] if message is None else [": ", *formatted(state, message)]
    for n, (name, value) in enumerate(named):
        parts += [f"{', ' if n else ', with '}{name} = ", (value, "")]
    cause = "".join(
        p.replace("{", "{{").replace("}", "}}") if isinstance(p, str) else "{}" for p in parts
    )
    values = [operand(p[0]._payload) for p in parts if not isinstance(p, str)]
    state.b.note(
        "check",
        holds,
        *values,
        code=Code.ASSERTION,
        cause=cause,
        fix="fix the code above it, or the assertion",
    )
