"""Reports findings, and tidies what mypy itself says about a kernel."""

from __future__ import annotations

import re
from collections.abc import Callable

from mypy.checker import TypeChecker
from mypy.errorcodes import ErrorCode
from mypy.errors import ErrorInfo
from mypy.nodes import Context, FuncDef

from .._analysis.skeleton import Finding
from ._internals import messages, unfiltered
from ._reading import Reading

CODES = {
    code: ErrorCode(code, description, "warptypes")
    for code, description in {
        "warp-divergent": "Check that every member of a scope gets to its collectives",
        "warp-uniform": "Check that a value is uniform where it has to be",
        "warp-single-lane": "Check that a SingleLane is used only in its lane",
        "warp-replicated": "Check that a total is not added once a lane",
        "warp-dropped": "Check that a kernel discards no value that it computes",
        "warp-range": "Check constant lanes, distances, tiles and roles",
        "warp-type": "Check the dtypes of a kernel's values",
        "warp-unbound": "Check that every path assigns a variable",
        "warp-unsupported": "Check that a kernel has only the Python that compiles",
        "launch": "Check a launch's arguments against the kernel's parameters",
        "warp-unchecked": "Report a function that the plugin could not check",
    }.items()
}

# What mypy says when types do not meet. Checking a body again says all of these again.
_MISMATCHES = frozenset(
    "arg-type assignment call-overload index list-item operator return-value type-var "
    "union-attr var-annotated".split()
)
# Findings that say what such a mismatch does, and give a fix.
_SUPERSEDING = ("warp-type", "warp-single-lane", "warp-uniform", "warp-unsupported")

_BITS = r"(?:numpy\._typing\.(?:_nbit_base\.)?)?_(\d+)Bit"
_SPELLINGS = [
    (re.compile(rf"(?:numpy\.)?\bunsignedinteger\[{_BITS}\]"), r"u\1"),
    (re.compile(rf"(?:numpy\.)?\bsignedinteger\[{_BITS}\]"), r"i\1"),
    (re.compile(rf"(?:numpy\.)?\bfloating\[{_BITS}\]"), r"f\1"),
    (re.compile(r"(?:numpy\.)?\bfloat64\b"), "f64"),
    (re.compile(r"(?:numpy\.)?\bbool\[(?:builtins\.)?bool\]"), "bool_"),
    (re.compile(r"\bbuiltins\.(?=bool|int|float)"), ""),
    (re.compile(r"\bwarptypes\._\w+\.(?:\w+\.)?"), ""),
    (re.compile(r"\bAny(PerLane|Uniform)\["), r"\1["),
    (re.compile(r"i8 \| i16 \| i32 \| i64 \| u8 \| u16 \| u32 \| u64"), "Integer"),
    (re.compile(r"f16 \| f32 \| f64"), "Float"),
]
_PAIRS = re.compile(
    r'(?:incompatible type|got|expression has type) "(?P<given>[^"]*)"[;,] '
    r'(?:expected|variable has type|target has type) "(?P<wanted>[^"]*)"'
)
# The analysis judges whether what a SingleLane meets is uniform, whatever its class.
_MEETING = re.compile(
    r'(?:Unsupported operand types|No overload variant of "(?:__|atomic_)|.*"SingleLane\w+")'
    r"(?=.*SingleLane\[)(?=.*PerLane\[)"
)
_DENIED = re.compile(r'has no attribute "(\w+)"')
_VALUE = re.compile(r"(?:PerLane|Uniform)\[([\w.]+)\]")
# For each plain number: how the dtypes that it can take begin, and one such number.
_NUMBERS = {"bool": ("biuf", "False"), "int": ("iuf", "0"), "float": ("f", "0.0")}


def report(checker: TypeChecker, finding: Finding) -> None:
    code, place, before = CODES[finding.code], finding.place, len(messages(checker))
    with unfiltered(checker):
        checker.msg.fail(finding.cause[0].upper() + finding.cause[1:], place, code=code)
        if len(messages(checker)) == before:  # it is ignored, and so are its notes
            return
        for text, other in finding.notes:
            checker.msg.note(f"line {other.line}: {text}", place, code=code)
        if finding.fix:
            checker.msg.note(f"fix: {finding.fix}", place, code=code)
        for text, other in finding.notes:
            if other.line != place.line and (" split " in text or " rounds" in text):
                note = f"{text}, and some miss the call on line {place.line}"
                checker.msg.note(note, other, code=code)


def fail(checker: TypeChecker, code: str, place: Context, cause: str, fix: str = "") -> None:
    report(checker, Finding(code, place, cause, fix, []))


def _within(function: FuncDef, info: ErrorInfo) -> bool:
    return function.line <= info.line <= (function.end_line or function.line)


def _is_mismatch(info: ErrorInfo) -> bool:
    return info.code is not None and info.code.code in _MISMATCHES


def mismatches(checker: TypeChecker, function: FuncDef) -> list[ErrorInfo]:
    return [info for info in messages(checker) if _within(function, info) and _is_mismatch(info)]


def _drop(checker: TypeChecker, unwanted: Callable[[ErrorInfo], bool]) -> None:
    found = messages(checker)
    found[:] = [info for info in found if not unwanted(info)]


def forget_mismatches(checker: TypeChecker, function: FuncDef) -> None:
    def stale(info: ErrorInfo) -> bool:
        said_again = _is_mismatch(info) or info.message.startswith("Revealed type")
        return said_again and _within(function, info)

    _drop(checker, stale)


def readable(message: str) -> str:
    """With types as users write them."""
    for pattern, spelling in _SPELLINGS:
        message = pattern.sub(spelling, message)
    return message


def _excused(given: str, wanted: str) -> bool:
    """In a kernel the analysis judges what is uniform, and a number takes the dtype asked for."""
    typed = _VALUE.fullmatch(wanted)
    for member in given.split(" | ") if typed else [given]:
        plain = typed and (member == typed[1] or typed[1][0] in _NUMBERS.get(member, [""])[0])
        if not plain and member.replace("Uniform[", "PerLane[") != wanted.replace(
            "Uniform[", "PerLane["
        ):
            return False
    return True


def tidy(checker: TypeChecker, function: FuncDef, reading: Reading) -> None:
    """Drop what a launch accepts or a finding says better, and reword the rest."""
    superseded = {
        line
        for finding in reading.findings
        if finding.code in _SUPERSEDING
        and checker.msg.errors.is_error_code_enabled(CODES[finding.code])
        for line in range(finding.place.line, (finding.place.end_line or 0) + 1)
    }
    dropped: set[tuple[int, int]] = set()  # an error's notes have its place
    advice: list[tuple[ErrorInfo, str]] = []
    for info in messages(checker):
        if not _within(function, info):
            continue
        info.message = readable(info.message)
        pair = _PAIRS.search(info.message) if info.severity == "error" else None
        excused = _MEETING.match(info.message) or (pair and _excused(*pair.groups()))
        if excused or info.line in superseded:
            dropped.add((info.line, info.column))
        elif pair and (fix := _declaration(info.message, pair["given"], pair["wanted"])):
            advice.append((info, fix))
    _drop(checker, lambda info: (info.line, info.column) in dropped and _is_mismatch(info))
    _drop(checker, lambda info: _denies(info, reading.attributes))
    for info, fix in advice:
        with unfiltered(checker):
            checker.msg.note(f"fix: {fix}", Context(info.line, info.column), code=info.code)


def _denies(info: ErrorInfo, attributes: set[tuple[int, str]]) -> bool:
    """`(not p).astype` exists, though `not p` is typed bool."""
    denied = _DENIED.search(info.message)
    return denied is not None and (info.line, denied[1]) in attributes


def _declaration(message: str, given: str, wanted: str) -> str:
    """What to write where a variable starts as a plain number and goes on as a kernel's value."""
    typed = _VALUE.fullmatch(given)
    if not typed or wanted not in _NUMBERS or "in assignment" not in message:
        return ""
    dtype, zero = typed[1], _NUMBERS[wanted][1]
    if dtype in ("bool_", "i32", "f32"):
        zero = {"bool_": "False", "i32": "0", "f32": "0.0"}[dtype]
    elif dtype[1:].isdigit():
        zero = f"{dtype}({zero})"
    else:
        return "start the variable as `PerLane(0).astype(x.dtype)`"
    return (
        f"start the variable as `PerLane({zero})`, or as `Uniform.from_const({zero})` if the "
        "whole warp agrees on it"
    )
