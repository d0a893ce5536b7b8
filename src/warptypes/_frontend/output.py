"""`print`, f-strings and `assert`: text with run-time values in it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from .._core.errors import Code
from .._core.scalars import name_of
from .._core.scopes import WARP
from .._ir.builder import Builder
from .._ir.nodes import Operand
from .._lang.apply import operand
from .._lang.context import compile_error
from .._lang.values import AnyValue, owner_among

MAX_PRINTED_VALUES = 32  # CUDA's limit
_FORMATS = {
    "b": (r"s", "s"),
    "i": (r"\+?\d*[dxX]", "d"),
    "u": (r"\d*[dxX]", "d"),
    "f": (r"\+?\d*(\.\d+)?[eEfgG]", "g"),
}


@dataclass(eq=False)
class Text:
    """An f-string that holds run-time values, each with a format that printf shares."""

    parts: list[str | tuple[AnyValue[Any], str]]


def parts_of(
    value: Any, spec: str = "", quoted: bool = False
) -> list[str | tuple[AnyValue[Any], str]]:
    if isinstance(value, Text):
        return value.parts
    if isinstance(value, AnyValue):
        pattern, default = _FORMATS[value.dtype.kind]
        spec = spec.removeprefix(">")
        spec += "" if spec[-1:].isalpha() else default
        if not re.fullmatch(pattern, spec):
            raise compile_error(
                Code.UNSUPPORTED,
                f"a kernel cannot print {name_of(value.dtype)} as `{spec}`",
                "use a format like `4d`, `08x` or `.3f`",
            )
        return [(value, spec)]
    if isinstance(value, tuple | list):
        opening, closing = "()" if isinstance(value, tuple) else "[]"
        items = [part for item in value for part in (", ", *parts_of(item, quoted=True))]
        return [opening, *items[1:], closing]
    return [repr(value) if quoted else format(value, spec)]


def emit_print(
    b: Builder, *values: Any, sep: str = " ", end: str = "\n", flush: bool = False
) -> None:
    """Every lane that gets here prints; with a SingleLane, only its owner does."""
    texts, formats, printed = [""], [], []
    for part in [*[p for value in values for p in (sep, *parts_of(value))][1:], end]:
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
    b: Builder, holds: Operand, message: Any, named: Sequence[tuple[str, AnyValue[Any]]]
) -> None:
    """`named` are the variables of the test, whose values the fault will show."""
    parts = (
        parts_of("the assertion fails")
        if message is None
        else ["the assertion fails: ", *parts_of(message)]
    )
    for n, (name, value) in enumerate(named):
        parts += [f"{', ' if n else ', with '}{name} = ", (value, "")]
    cause = "".join(
        p.replace("{", "{{").replace("}", "}}") if isinstance(p, str) else "{}" for p in parts
    )
    values = [operand(p[0]._payload) for p in parts if not isinstance(p, str)]
    b.note(
        "check",
        holds,
        *values,
        code=Code.ASSERTION,
        cause=cause,
        fix="mend the code above it, or the assertion",
    )
