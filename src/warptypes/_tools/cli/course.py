"""`warptypes course`: writes the course's notebooks into a folder."""

from __future__ import annotations

import argparse
import shlex
import sys
from pathlib import Path

HELP = "write the notebooks of the GPU course, and the puzzles, into a folder"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="it is made if need be")
    parser.add_argument(
        "--solutions", action="store_true", help="fill in the exercises, for a teacher"
    )
    parser.epilog = "A file that is there already is never changed. Delete one to get it afresh."


def run(options: argparse.Namespace) -> int:
    from ..course_files import lessons

    folder: Path = options.folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for lesson in lessons():
            path = folder / f"{lesson.name}.ipynb"
            is_new = _create(path, lesson.as_ipynb(options.solutions))
            print(f"wrote {path}" if is_new else f"kept  {path}, which is there already")
    except OSError as error:
        print(f"cannot write the course into {folder}: {error.strerror}", file=sys.stderr)
        return 1
    print(f"\nTo start: pip install jupyterlab && jupyter lab {shlex.quote(str(folder))}")
    return 0


def _create(path: Path, text: str) -> bool:
    try:
        file = path.open("x", encoding="utf-8", newline="\n")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(text)
    except OSError:
        path.unlink()  # the next run would keep half a notebook
        raise
    return True
