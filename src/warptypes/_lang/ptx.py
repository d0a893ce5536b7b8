"""Checks that a PTX template is a pure function of its operands, each lane by itself.

The compiler may move, repeat or drop an intrinsic, and takes its result to be as uniform as its
operands. So only the instructions that are known to allow this are taken.
"""

from __future__ import annotations

import re
from typing import NoReturn

from .._core.errors import Code
from .context import compile_error

MAX_LENGTH = 10_000

_PURE = frozenset(
    """abs add addc and bfe bfi bfind bmsk brev clz cnot copysign cos cvt div dp2a dp4a ex2 fma fns
    lg2 lop3 mad mad24 madc max min mov mul mul24 neg not or popc prmt rcp rem rsqrt sad selp set
    setp shf shl shr sin slct sqrt sub subc szext tanh testp xor vmad vshl vshr""".split()
    + [f"v{op}{n}" for op in "add sub absdiff avrg min max set".split() for n in ("", 2, 4)]
)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.S)
_INSTRUCTION = re.compile(r"[\s{}]*(?:@!?\w+\s+)?(\.?\w*)")


def _refuse(cause: str, fix: str) -> NoReturn:
    raise compile_error(Code.TYPE, f"the template of `wt.intrinsic` {cause}", fix)


def check_template(ptx: object, operands: int) -> None:
    example = 'write it like "tanh.approx.f32 %0, %1;"'
    if not isinstance(ptx, str):
        _refuse(f"is a {type(ptx).__name__}, not a str", example)
    if len(ptx) > MAX_LENGTH:
        _refuse(f"has over {MAX_LENGTH:,} characters", "split it into several intrinsics")
    if odd := re.search(r"[^ -~\t\r\n]", ptx):
        _refuse(f"holds the character {odd[0]!a}", "use printable ASCII alone")
    _check_operands(ptx, operands)
    code = _COMMENT.sub(" ", ptx)
    if not re.search(r"%0\b", code):
        _refuse("never sets its result, `%0`", example)
    *statements, rest = code.split(";")
    if rest.strip("{} \t\r\n"):
        _refuse("does not end with a semicolon", example)
    depth = 0
    for brace in re.findall("[{}]", code):
        depth += 1 if brace == "{" else -1
        if depth < 0:
            break
    if depth or "/*" in code:
        _refuse("has a brace or a comment that is not matched", "close each one that it opens")
    for statement in statements:
        match = _INSTRUCTION.match(statement)
        assert match
        if match[1] not in _PURE and match[1] != ".reg":
            _refuse(
                f"has `{match[1] or statement.strip()}`, which is not known to be a pure "
                "instruction on one lane's registers",
                "keep to arithmetic, logic and conversions; use a Buffer for memory, and the "
                "Warp's collectives for other lanes",
            )


def _check_operands(ptx: str, operands: int) -> None:
    for match in re.finditer(r"%+(\w*)", ptx):
        if not re.fullmatch(r"%(0|[1-9]\d{0,3})", match[0]):
            _refuse(
                f"names `{match[0]}`, which is no operand",
                "pass ids such as `warp.lane` as operands, and name its own registers without `%`",
            )
        if int(match[1]) > operands:
            _refuse(
                f"names `{match[0]}`, but it has {operands} operand{'s' * (operands != 1)}",
                "`%0` is the result, and the operands are `%1`, `%2` and so on",
            )
