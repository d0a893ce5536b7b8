"""The course's notebooks: kept as Python files in the percent format, and written as `.ipynb`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .. import course
from ..course._checker import solution_text

_FOLDER = Path(course.__file__).with_name("notebooks")
_MARKER = re.compile(r"^# %%( \[markdown\])?\n", re.MULTILINE)
_FOR_LINTERS = re.compile(r"  # (?:type: ignore|noqa).*")
_CHECK = re.compile(r"^course\.check\((\w+)\)$", re.MULTILINE)
_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


class Cell(NamedTuple):
    kind: str  # "markdown" or "code"
    text: str

    @property
    def exercise(self) -> str | None:
        """The name of the kernel that the cell has checked."""
        found = _CHECK.search(self.text) if self.kind == "code" else None
        return found[1] if found else None


@dataclass(frozen=True)
class Lesson:
    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def exercises(self) -> list[str]:
        return [cell.exercise for cell in self.cells() if cell.exercise]

    def cells(self, solved: bool = False) -> Iterator[Cell]:
        _, *parts = _MARKER.split(self.path.read_text("utf-8"))
        for is_markdown, text in zip(parts[::2], parts[1::2], strict=True):
            if is_markdown:
                yield Cell("markdown", re.sub(r"(?m)^# ?", "", text).strip())
                continue
            cell = Cell("code", _FOR_LINTERS.sub("", text).strip())
            if solved and (name := cell.exercise):
                cell = Cell("code", f"{solution_text(name)}\n\ncourse.check({name})")
            yield cell

    def as_ipynb(self, solved: bool = False) -> str:
        cells = [_as_json(cell, number) for number, cell in enumerate(self.cells(solved), 1)]
        notebook = {"cells": cells, "metadata": _METADATA, "nbformat": 4, "nbformat_minor": 5}
        return json.dumps(notebook, indent=1) + "\n"


def lessons() -> list[Lesson]:
    """In the order of the course, with the puzzles last."""
    return [Lesson(path) for path in sorted(_FOLDER.glob("*.py"))]


def _as_json(cell: Cell, number: int) -> dict[str, Any]:
    source = cell.text.splitlines(keepends=True)
    common = {"cell_type": cell.kind, "id": f"cell-{number}", "metadata": {}, "source": source}
    return common | ({"execution_count": None, "outputs": []} if cell.kind == "code" else {})
