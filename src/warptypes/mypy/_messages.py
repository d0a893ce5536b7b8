"""Reports findings, and tidies what mypy itself says about a kernel."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from mypy.checker import TypeChecker
from mypy.errorcodes import ErrorCode
from mypy.errors import ErrorInfo
from mypy.nodes import Context, FuncDef, TempNode
from mypy.types import AnyType, TypeOfAny

from .._check.samples import nodes_of
from .._check.search import Verdict
from .._core.errors import Code, Span
from .._core.scalars import BY_NAME
from ._internals import held_back, messages, unfiltered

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
        "warp-unchecked": "Make it an error when the plugin cannot check a function",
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
# Not a name or a string that the user wrote, as in `wt.float32`.
_AS_A_TYPE = r"""(?<![\w.'])(?<!attribute ")(?<!Name ")(?<!maybe ")"""
_SPELLINGS = [
    (re.compile(rf"(?:numpy\.)?\bunsignedinteger\[{_BITS}\]"), r"u\1"),
    (re.compile(rf"(?:numpy\.)?\bsignedinteger\[{_BITS}\]"), r"i\1"),
    (re.compile(rf"(?:numpy\.)?\bfloating\[{_BITS}\]"), r"f\1"),
    (re.compile(rf"{_AS_A_TYPE}(?:numpy\.)?(?=([fiu]))(?:float|u?int)(8|16|32|64)\b"), r"\1\2"),
    (re.compile(r"(?:numpy\.)?\bbool\[(?:builtins\.)?bool\]"), "bool_"),
    (re.compile(r"\bbuiltins\.(?=bool|int|float)"), ""),
    (re.compile(r"\bwarptypes\._\w+\.(?:\w+\.)?"), ""),
    (re.compile(r"\bAny(PerLane|Uniform)\["), r"\1["),
    (re.compile(r"i8 \| i16 \| i32 \| i64 \| u8 \| u16 \| u32 \| u64"), "Integer"),
    (re.compile(r"f16 \| bf16 \| f32 \| f64"), "Float"),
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
_ROW = re.compile(r"(?:list|tuple)\[(?:PerLane|Uniform)(\[[\w.]+\])(?:, (?:\.\.\.|\w+\1))*\]")
# For each Python number: how the dtypes that it can take begin, and one such number.
_NUMBERS: dict[str, tuple[tuple[str, ...], str]] = {
    "bool": (("",), "False"),
    "int": (("i", "u", "f", "bf"), "0"),
    "float": (("f", "bf"), "0.0"),
}


def _place(span: Span, function: ast.AST | None = None) -> Context:
    """With a function's tree, it covers every line of the expression, for `# type: ignore`."""
    place = TempNode(AnyType(TypeOfAny.special_form))
    place.line, place.column = span.lineno, span.start
    place.end_line, place.end_column = span.lineno, span.end
    for node in nodes_of(function) if function else ():
        is_simple = isinstance(node, ast.expr | ast.stmt) and not hasattr(node, "body")
        if is_simple and (node.lineno, node.col_offset) == (span.lineno, span.start):  # type: ignore[attr-defined]
            place.end_line = max(place.end_line, node.end_lineno)  # type: ignore[attr-defined]
    return place


def _say(
    checker: TypeChecker, code: str, place: Context, cause: str, notes: list[str], fix: str
) -> bool:
    """False if the message is ignored, and so are its notes."""
    error_code, before = CODES[code], len(messages(checker))
    cause = cause if code == Code.UNCHECKED else cause[0].upper() + cause[1:]
    with unfiltered(checker):
        if code == Code.UNCHECKED and not _is_strict(checker):
            # mypy leaves the code off a note.
            checker.msg.note(f"{cause}  [{code}]", place, code=error_code)
        else:
            checker.msg.fail(cause, place, code=error_code)
        if len(messages(checker)) == before:
            return False
        for note in [*notes, *[f"fix: {fix}"] * bool(fix)]:
            checker.msg.note(note, place, code=error_code)
    return True


def _is_strict(checker: TypeChecker) -> bool:
    return CODES[Code.UNCHECKED] in checker.options.enabled_error_codes


def fail(checker: TypeChecker, code: str, place: Context, cause: str, fix: str = "") -> None:
    _say(checker, code, place, cause, [], fix)


def report(checker: TypeChecker, tree: ast.FunctionDef, verdict: Verdict) -> None:
    unchecked: set[str] = set()
    for error, span, case in verdict.problems:
        if error.code == Code.UNCHECKED:
            if error._cause in unchecked:
                continue
            unchecked.add(error._cause)

        def where(other: Span, own: Span = span) -> str:
            is_here = other.filename == own.filename
            return f"line {other.lineno}" if is_here else f"{other.filename}:{other.lineno}"

        cause, code = error._cause, error.code
        if code == Code.UNCHECKED:
            cause = f"warptypes could not check this part of `{tree.name}`: {cause}"
        notes = [f"with {case}"] if case else []
        if error._span != span and error._span.filename:
            notes.append(f"{where(error._span)}: in `{error._span.snippet}`")
        notes += [f"{where(other)}: {text}" for text, other in error._notes]
        if _say(checker, code, _place(span, tree), cause, notes, error._fix):
            for text, other in error._notes if code == Code.DIVERGENT else ():
                if other in verdict.branches and not other.caller and other.lineno != span.lineno:
                    note = f"{text}, and some miss the call on line {span.lineno}"
                    with unfiltered(checker):
                        checker.msg.note(note, _place(other), code=CODES[code])


def _within(function: FuncDef, info: ErrorInfo) -> bool:
    return function.line <= info.line <= (function.end_line or function.line)


def _is_mismatch(info: ErrorInfo) -> bool:
    return info.code is not None and info.code.code in _MISMATCHES


def are_about(checker: TypeChecker, function: FuncDef) -> bool:
    return any(_within(function, info) for info in messages(checker))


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


def forget_mismatch_at(checker: TypeChecker, argument: Context) -> None:
    place = argument.line, argument.column
    for found in messages(checker), held_back(checker):
        found[:] = [i for i in found if not ((i.line, i.column) == place and _is_mismatch(i))]


def readable(message: str) -> str:
    """With types as users write them."""
    for pattern, spelling in _SPELLINGS:
        message = pattern.sub(spelling, message)
    return message


def _excused(given: str, wanted: str) -> bool:
    """In a kernel the analysis judges what is uniform, and a number takes the dtype asked for."""
    rows = [_ROW.fullmatch(side) for side in (given, wanted)]
    if rows[0] and rows[1]:  # a list may stand for a tuple, and a tuple for a list
        return rows[0][1] == rows[1][1]
    typed = _VALUE.fullmatch(wanted)

    def fits(member: str) -> bool:
        prefixes = _NUMBERS[member][0] if member in _NUMBERS else ()
        if typed and (member == typed[1] or typed[1].startswith(prefixes)):
            return True
        return member.replace("Uniform[", "PerLane[") == wanted.replace("Uniform[", "PerLane[")

    return all(map(fits, given.split(" | ") if typed else [given]))


def tidy(checker: TypeChecker, function: FuncDef, tree: ast.FunctionDef, verdict: Verdict) -> None:
    """Drop what a launch accepts or a finding says better, and reword the rest."""
    superseded = {
        line
        for error, span, _ in verdict.problems
        if error.code in _SUPERSEDING
        and checker.msg.errors.is_error_code_enabled(CODES[error.code])
        for line in range(span.lineno, (_place(span, tree).end_line or 0) + 1)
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
    _drop(checker, lambda info: _within(function, info) and _denies(info, verdict, superseded))
    for info, fix in advice:
        with unfiltered(checker):
            checker.msg.note(f"fix: {fix}", Context(info.line, info.column), code=info.code)


def _denies(info: ErrorInfo, verdict: Verdict, superseded: set[int]) -> bool:
    """`(not p).astype` exists, though `not p` is typed bool."""
    denied = _DENIED.search(info.message)
    if denied is None or info.line in superseded:
        return denied is not None
    if '"None"' in info.message or any(p.place.lineno == info.line for p in verdict.problems):
        return False
    return any(span.lineno == info.line for span in verdict.reached if denied[1] in span.snippet)


def _declaration(message: str, given: str, wanted: str) -> str:
    """What to write where a variable starts as a Python number and goes on as a kernel's value."""
    typed = _VALUE.fullmatch(given)
    if not typed or wanted not in _NUMBERS or "in assignment" not in message:
        return ""
    dtype, zero = typed[1], _NUMBERS[wanted][1]
    start = {"bool_": "False", "i32": "0", "f32": "0.0"}.get(dtype)
    start = start or f"{zero}, {dtype if dtype in BY_NAME else 'x.dtype'}"
    uniform = f"Uniform({start})" if "," in start else f"Uniform.from_const({start})"
    return f"start the variable as `PerLane({start})`, or as `{uniform}` if all lanes agree"
