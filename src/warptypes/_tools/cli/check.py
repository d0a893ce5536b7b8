"""`warptypes check`: mypy with the plugin, and no configuration."""

from __future__ import annotations

import argparse
import importlib.util
import os
import sys
import tempfile
from pathlib import Path

from ..notebook_files import Notebook, NotebookError, notebooks_in, relocated

HELP = "find lane bugs in kernels without running them"

# Strict where kernels need it, and quiet about the code around them.
_CONFIGURATION = """\
[mypy]
plugins = warptypes.mypy
check_untyped_defs = True
ignore_missing_imports = True
follow_imports = silent
"""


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
    report, problems, status = _run_mypy(paths, notebooks, options.strict)
    sys.stdout.write(report)
    sys.stderr.write(problems)
    return status


def _holds_modules(path: Path) -> bool:
    return any(path.rglob("*.py")) if path.is_dir() else path.suffix != ".ipynb"


def _run_mypy(paths: list[str], notebooks: list[Notebook], strict: bool) -> tuple[str, str, int]:
    from mypy import api

    # Caches of its own, so that neither they nor the project's mypy evict each other.
    cache = Path(os.environ.get("MYPY_CACHE_DIR", ".mypy_cache"), "warptypes" + "-strict" * strict)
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
        flags += ["--enable-error-code=warp-unchecked"] * strict
        files = [*paths, *(str(Path(folder, name)) for name in modules)]
        report, problems, status = api.run([*flags, "--", *files])
    if notebooks:
        report, has_errors = relocated(report, modules, strict)
        status = status if status == 2 else int(has_errors)
    return report, problems, status
