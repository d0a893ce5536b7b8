"""`warptypes check`: mypy with the plugin, and no configuration."""

from __future__ import annotations

import argparse
import importlib.util
import os
import re
import sys
import tempfile
from pathlib import Path

from ..notebook_files import Notebook, NotebookError, is_notebook, notebooks_in, relocated

HELP = "find lane bugs in kernels without running them"

# Strict where kernels need it, and quiet about the code around them.
_CONFIGURATION = """\
[mypy]
plugins = warptypes.mypy
check_untyped_defs = True
ignore_missing_imports = True
follow_imports = silent
"""
_UNCHECKED = re.compile(r"^(.+?): note: (.*\[warp-unchecked\])$")
_SUMMARY = re.compile(r"(?:Success|Found \d+ error).* (\d+ source files?)\)?")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a notebook or a folder")
    parser.add_argument(
        "--strict", action="store_true", help="make it an error when code cannot be checked"
    )
    parser.epilog = (
        "The exit status is 0 if all is well, 1 for errors, and 2 if it could not check."
    )


def run(options: argparse.Namespace) -> int:
    if importlib.util.find_spec("mypy") is None:
        print(
            "warptypes check needs the extra warptypes[mypy]: pip install 'mypy>=1.18'",
            file=sys.stderr,
        )
        return 2
    try:
        notebooks = [Notebook(path) for given in options.paths for path in notebooks_in(given)]
    except NotebookError as error:
        print(error, file=sys.stderr)
        return 2
    paths = [path for path in options.paths if not notebooks or _holds_modules(Path(path))]
    rows, problems, status = _run_mypy(paths, notebooks)
    if options.strict:
        rows = [_UNCHECKED.sub(r"\1: error: \2", row) for row in rows]
    errors = [row.split(":")[0] for row in rows if ": error: " in row]
    sys.stdout.writelines(f"{_recounted(row, errors)}\n" for row in rows)
    sys.stderr.write(problems)
    return status if status == 2 else int(bool(errors))


def _recounted(row: str, errors: list[str]) -> str:
    """mypy's last line, for the errors that are shown. Each is given by its file."""
    summary = _SUMMARY.fullmatch(row)
    if summary is None:
        return row
    if not errors:
        return f"Success: no issues found in {summary[1]}"
    counts = {"error": len(errors), "file": len(set(errors))}
    found = " in ".join(f"{n} {noun}{'s' * (n != 1)}" for noun, n in counts.items())
    return f"Found {found} (checked {summary[1]})"


def _holds_modules(path: Path) -> bool:
    return any(path.rglob("*.py")) if path.is_dir() else not is_notebook(path)


def _run_mypy(paths: list[str], notebooks: list[Notebook]) -> tuple[list[str], str, int]:
    from mypy import api

    # A cache of its own, so that it and the project's mypy do not evict each other.
    cache = Path(os.environ.get("MYPY_CACHE_DIR", ".mypy_cache"), "warptypes")
    with tempfile.TemporaryDirectory() as folder:
        modules = {f"_notebook_{n}.py": notebook for n, notebook in enumerate(notebooks)}
        for name, notebook in modules.items():
            Path(folder, name).write_text(notebook.text, "utf-8")
        # A notebook imports the modules that lie beside it.
        beside = dict.fromkeys(str(notebook.path.resolve().parent) for notebook in notebooks)
        configuration = Path(folder, "mypy.ini")
        configuration.write_text(
            _CONFIGURATION + f"mypy_path = {','.join(beside)}\n" * bool(beside), "utf-8"
        )
        flags = [f"--config-file={configuration}", f"--cache-dir={cache}"]
        files = [*paths, *(str(Path(folder, name)) for name in modules)]
        report, problems, status = api.run([*flags, "--", *files])
    return list(relocated(report.splitlines(), modules)), problems, status
