"""A notebook as one module for mypy, and mypy's messages put back in its cells."""

from __future__ import annotations

import ast
import json
import re
import symtable
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

_PRELUDE = "import typing as _typing; display: _typing.Any; get_ipython: _typing.Any"
_PYTHON_CELL_MAGICS = "time", "timeit", "capture", "prun"
_CELL_MAGIC = re.compile(r"\s*%%(\w+).*")
_LINE_MAGIC = re.compile(
    r"(?P<indent>\s*)(?:(?P<target>[\w, ]+=)\s*[%!]|[%!?]|(?:cd|conda|ls|pip) |.*\?\s*$)"
)
_MESSAGE = re.compile(r"(?P<path>.+?):(?P<line>\d+): (?P<severity>error|note): (?P<text>.*)")
_UNCHECKED = "[warp-unchecked]"


class NotebookError(Exception):
    """A file that cannot be read as a notebook."""


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def notebooks_in(given: str) -> list[Path]:
    path = Path(given)
    if not path.is_dir():
        return [path] if is_notebook(path) else []
    found = sorted(filter(is_notebook, path.rglob("*")))
    return [f for f in found if not any(p.startswith(".") for p in f.relative_to(path).parts)]


class Notebook:
    """Cells are numbered from 1, counting those that hold text."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines = [_PRELUDE]
        self.places = [(1, 1)]  # the cell and its line, for each of `lines`
        self.skipped: list[tuple[int, int, str]] = []  # the cell, the line, and a message
        self._bound: Counter[str] = Counter()
        for number, text in _code_cells(path):
            self._add(number, text)

    @property
    def text(self) -> str:
        return "\n".join(self.lines) + "\n"

    def rebinds_a_name_on(self, line: int) -> bool:
        """mypy gives a name one type, but a notebook may use it afresh in each cell."""
        return any(self._bound[name] > 1 for name in re.findall(r"\w+", self.lines[line - 1]))

    def _add(self, number: int, text: str) -> None:
        lines = re.split(r"\r\n|\r|\n", text)
        first = next((n for n, line in enumerate(lines) if line.strip()), 0)
        if magic := _CELL_MAGIC.fullmatch(lines[first]):
            if magic[1] not in _PYTHON_CELL_MAGICS:
                if re.search(r"^\s*@(\w+\.)?(kernel|device)\b", text, re.MULTILINE):
                    note = f"note: warptypes does not read `%%{magic[1]}` cells  {_UNCHECKED}"
                    self.skipped.append((number, first + 1, note))
                return
            lines[first] = ""
        try:
            with warnings.catch_warnings(action="ignore"):
                names = _without_magics(lines)
        except SyntaxError as error:
            self.skipped.append((number, error.lineno or 1, f"error: {error.msg}  [syntax]"))
            return
        self._bound.update(names)
        # Two functions of one name in a row would be taken for overloads.
        for n, line in enumerate([*lines, "pass"], 1):
            self.lines.append(line)
            self.places.append((number, n))


def _code_cells(path: Path) -> list[tuple[int, str]]:
    try:
        notebook = json.loads(path.read_bytes())
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        cells = enumerate(notebook["cells"] if language == "python" else [], 1)
        return [(n, "".join(cell["source"])) for n, cell in cells if cell["cell_type"] == "code"]
    except OSError as error:
        raise NotebookError(f"{path}: error: it cannot be read: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise NotebookError(f"{path}: error: this is not a Jupyter notebook of version 4") from None


def _without_magics(lines: list[str]) -> list[str]:
    """Make these lines Python, and give the names that they bind."""
    while True:
        try:
            tree = ast.parse("\n".join(lines))
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            magic = _LINE_MAGIC.match(lines[at])
            if magic is None:
                raise
            last = at
            while lines[last].endswith("\\") and last + 1 < len(lines):
                last += 1
            statement = f"{magic['target']} get_ipython()" if magic["target"] else "pass"
            lines[at : last + 1] = [magic["indent"] + statement, *[""] * (last - at)]
        else:
            return [name for statement in tree.body for name in _bound_by(statement)]


def _bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return []
    table = symtable.symtable(ast.unparse(statement).replace("await ", ""), "cell", "exec")
    return [symbol.get_name() for symbol in table.get_symbols() if symbol.is_assigned()]


def relocated(rows: list[str], modules: Mapping[str, Notebook]) -> Iterator[str]:
    """mypy's messages with cells for places. `modules` is by the file name that mypy saw."""
    for notebook in modules.values():
        for cell, line, message in notebook.skipped:
            yield f"{notebook.path}:cell {cell}:{line}: {message}"
    dropped = None  # the place of an error that was left out, and whose notes go with it
    for row in rows:
        found = _MESSAGE.fullmatch(row)
        if found is None or Path(found["path"]).name not in modules:
            yield row
            continue
        notebook, line = modules[Path(found["path"]).name], int(found["line"])
        if found["severity"] == "error" or found["text"].endswith(_UNCHECKED):
            dropped = (notebook, line) if _is_noise(notebook, line, found["text"]) else None
        if dropped != (notebook, line):
            yield _in_cell(notebook, line, found["severity"], found["text"])


def _is_noise(notebook: Notebook, line: int, text: str) -> bool:
    code = text.rpartition("  [")[2]
    if code.startswith(("top-level-await", "no-redef", "used-before-def")):
        return True
    return not code.startswith(("warp-", "syntax")) and notebook.rebinds_a_name_on(line)


def _in_cell(notebook: Notebook, line: int, severity: str, text: str) -> str:
    cell, own = notebook.places[line - 1]

    def place(found: re.Match[str]) -> str:
        other_cell, other = notebook.places[min(int(found[1]), len(notebook.places)) - 1]
        return f"line {other}" if other_cell == cell else f"cell {other_cell}, line {other}"

    if severity == "note":
        text = re.sub(r"\bline (\d+)", place, text)
    return f"{notebook.path}:cell {cell}:{own}: {severity}: {text}"
