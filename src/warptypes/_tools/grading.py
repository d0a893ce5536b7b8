"""Runs a student's notebook in a process of its own, and judges the kernels that it defines."""

from __future__ import annotations

import json
import linecache
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import warptypes as wt

from .. import course
from ..course._exercises import exercise_named
from .course_files import Lesson
from .notebook_files import Notebook, NotebookError, notebooks_in

MISSING = "missing"


def grade(folder: Path, lesson: Lesson, timeout: float) -> dict[str, str]:
    """The status of each of the lesson's exercises, in a student's folder."""
    # Systems for handing in work often add to a file's name.
    found = [path for path in notebooks_in(str(folder)) if lesson.name in path.stem]
    found = [path for path in found if path.stem == lesson.name] or found
    if len(found) != 1:
        return dict.fromkeys(lesson.exercises, "several notebooks" if found else MISSING)
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch, "results.json")
        results.write_text("{}")
        command = [sys.executable, "-m", __name__, str(found[0].resolve()), str(results)]
        quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        try:
            subprocess.run(command + lesson.exercises, cwd=scratch, timeout=timeout, **quiet)
            otherwise = "crashed"
        except subprocess.TimeoutExpired:
            otherwise = "timed out"
        statuses = json.loads(results.read_text())
    return {name: statuses.get(name, otherwise) for name in lesson.exercises}


def statuses_in(path: Path, exercises: list[str], results: Path) -> None:
    """Each is saved as soon as it is known, since a later cell may never end."""
    statuses = dict[str, str]()

    def save() -> None:
        draft = results.with_suffix(".draft")
        draft.write_text(json.dumps(statuses))
        draft.replace(results)

    try:
        cells = _cells_of(Notebook(path))
    except NotebookError:
        statuses.update(dict.fromkeys(exercises, "unreadable"))
        return save()
    sys.path.append(str(path.parent))
    names: dict[str, Any] = {"__name__": "__main__", "display": print}
    for number, text in cells.items():
        filename = f"<cell {number}>"
        linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
        before = dict(names)
        with suppress(Exception, SystemExit):  # as in a notebook, the next cell can still run
            exec(compile(text, filename, "exec", dont_inherit=True), names)
        for name in exercises:
            if names.get(name) is not before.get(name):
                statuses[name] = _status(name, names)
                save()
    # A later cell may have defined a helper or a constant that an answer uses.
    statuses.update({name: _status(name, names) for name in exercises})
    return save()


def _status(name: str, names: dict[str, Any]) -> str:
    kernel = names.get(name)
    if not isinstance(kernel, wt.Kernel):
        return MISSING
    return course.check(kernel, exercise_named(name)).status


def _cells_of(notebook: Notebook) -> dict[int, str]:
    """The Python of each cell, without magics."""
    cells: dict[int, str] = defaultdict(str)
    for line, (number, _) in list(zip(notebook.lines, notebook.places, strict=True))[1:]:
        cells[number] += f"{line}\n"
    return cells


if __name__ == "__main__":
    statuses_in(Path(sys.argv[1]), sys.argv[3:], Path(sys.argv[2]))
