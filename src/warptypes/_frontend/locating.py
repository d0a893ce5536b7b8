"""Finds the text that a function was compiled from."""

from __future__ import annotations
import __future__

import linecache
import sys
import types
import warnings
from collections.abc import Iterator
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from typing import Any, NamedTuple

_LAYOUT_ONLY = ("NOP", "EXTENDED_ARG", "PUSH_NULL", "NOT_TAKEN")


class Candidates(NamedTuple):
    """Files or cells, as they were when the function was decorated."""

    texts: list[list[str]]
    trusted: bool  # the bytecode cannot be compared, as an import hook may have changed it


def candidates_for(function: types.FunctionType) -> Candidates:
    filename, names = function.__code__.co_filename, function.__globals__
    linecache.checkcache(filename)
    if lines := linecache.getlines(filename, names):
        is_a_file = type(names.get("__loader__")) is SourceFileLoader
        is_ours = str(names.get("__name__")).startswith("warptypes.")
        return Candidates([lines], is_ours or not is_a_file or names.get("__file__") != filename)
    name = function.__code__.co_name
    cells = [cell for cell in _magic_cells() if f"def {name}" in cell]
    return Candidates([cell.splitlines(keepends=True) for cell in cells], False)


def _magic_cells() -> Iterator[str]:
    """IPython keeps no text for the code of a cell under `%%time` and the like. Newest first."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return
    frame: types.FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_name == "run_cell_magic" and "cell" in frame.f_locals:
            yield shell.transform_cell(frame.f_locals["cell"])
        frame = frame.f_back
    for cell in reversed(getattr(shell.history_manager, "input_hist_raw", ())):
        if cell.lstrip().startswith("%%"):
            yield shell.transform_cell(cell.lstrip().partition("\n")[2])


def locate(code: types.CodeType, candidates: Candidates) -> tuple[list[str], int] | None:
    """A text that holds the function, and its first line. None if all have since been edited."""
    if candidates.trusted:
        return candidates.texts[0], code.co_firstlineno
    flags = code.co_flags & __future__.annotations.compiler_flag
    for lines in candidates.texts:
        found = [
            other for other in _functions("".join(lines), flags) if other.co_name == code.co_name
        ]
        if code in found:
            return lines, code.co_firstlineno
        found.sort(key=lambda other: abs(other.co_firstlineno - code.co_firstlineno))
        for other in found:
            if _meaning(other) == _meaning(code):
                return lines, other.co_firstlineno
    return None


@lru_cache(maxsize=16)
def _functions(text: str, flags: int) -> list[types.CodeType]:
    try:
        with warnings.catch_warnings(action="ignore"):  # the import has given them
            codes = [compile(text, "", "exec", flags, dont_inherit=True)]
    except (SyntaxError, ValueError):
        return []
    for code in codes:
        codes += [const for const in code.co_consts if isinstance(const, types.CodeType)]
    return codes


def _meaning(code: types.CodeType) -> list[Any]:
    """The instructions, without what depends on the function's place in its file."""
    import dis

    kept: list[dis.Instruction] = []
    places = {}
    for instruction in dis.get_instructions(code):
        places[instruction.offset] = len(kept)
        if instruction.opname not in _LAYOUT_ONLY:
            kept.append(instruction)

    def operand(instruction: dis.Instruction) -> Any:
        value = instruction.argval
        if isinstance(value, types.CodeType):
            return _meaning(value)
        if instruction.opcode in dis.hasjrel:
            return places.get(value)
        return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)

    steps = [(each.opname.replace("LOAD_METHOD", "LOAD_ATTR"), operand(each)) for each in kept]
    return [code.co_varnames, code.co_argcount, *steps]
