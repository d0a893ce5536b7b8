"""Remembers the functions that passed, so that an edit to one kernel spares the others."""

from __future__ import annotations

import ast
from bisect import bisect
from contextlib import suppress
from pathlib import Path

from .._check.static.scopes import File
from ._dependencies import digest


class Passed:
    """For one module. `stamp` changes with all that its functions read outside it."""

    def __init__(self, path: Path | None, stamp: str, file: File, kernels: set[int]) -> None:
        """`kernels` has the lines of the kernels at the top level, which nothing can call."""
        self._path, self._file, self._earlier = path, file, set[str]()
        shared = [node for node in file.tree.body if node.lineno not in kernels]
        self._starts = [node.lineno for node in shared]
        self._context = digest(stamp + "".join(map(self._text, shared)))
        if path:
            with suppress(OSError):
                self._earlier = set(path.read_text().split())
                path.unlink()

    def __contains__(self, function: ast.FunctionDef) -> bool:
        return self._key(function) in self._earlier

    def add(self, function: ast.FunctionDef) -> None:
        if self._path:
            with suppress(OSError), self._path.open("a") as file:
                print(self._key(function), file=file)

    def _key(self, function: ast.FunctionDef) -> str:
        """Where a name is bound twice, a function's place among the bindings counts."""
        above = bisect(self._starts, function.lineno)
        place = function.lineno if function.col_offset else above
        return digest(f"{self._context} {place} {self._text(function)}")

    def _text(self, node: ast.stmt) -> str:
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        return "".join(self._file.lines[first - 1 : node.end_lineno])
