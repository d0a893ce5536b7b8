"""Has a module checked again when the text that its kernels were followed into changes.

mypy tracks the signatures in other modules, but not the bodies of their functions or the values of
their constants.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypedDict

from mypy import nodes
from mypy.checker import TypeChecker
from mypy.options import Options

from .._check.static.scopes import File
from ._project import MypyProject

_PLUGIN = Path(__file__).parent
_COMPILER = str(_PLUGIN.parent)


class _Record(TypedDict):
    """What one module's cached errors rest on. `generation` counts the times that it changed."""

    generation: int
    digests: dict[str, str]  # by path


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


@cache
def _code_digest(folder: Path) -> str:
    """Of our own code, so that mypy's cache does not outlive the rules."""
    return digest("".join(path.read_text("utf-8") for path in sorted(folder.rglob("*.py"))))


def _portable(path: str) -> str:
    """So that a project that is copied with its cache looks at its own files."""
    return (
        os.path.relpath(path)
        if Path(path).resolve().is_relative_to(Path.cwd())
        else os.path.abspath(path)
    )


def _marker(text: str) -> str:
    return f"__warptypes_{digest(text)}"


class Dependencies:
    def __init__(self, options: Options, project: MypyProject) -> None:
        self._project, self._is_daemon = project, options.fine_grained_incremental
        self._serves_daemon = self._is_daemon or options.cache_fine_grained
        self._is_cached = options.incremental and options.cache_dir != os.devnull
        self._records: dict[str, _Record] = {}
        version = ".".join(map(str, options.python_version))
        self._folder = Path(options.cache_dir, version, "@warptypes")

    def stamp(self, module: str) -> str:
        """For mypy's cache, which drops a module whose stamp has changed."""
        return f"{_code_digest(_PLUGIN)} {self._current(module)['generation']}"

    def path_for(self, name: str) -> Path | None:
        """Of a file in mypy's cache. The daemon has none, as it must see every dependency."""
        return self._folder / name if self._is_cached and not self._serves_daemon else None

    def parsed(self, tree: nodes.MypyFile) -> None:
        """The daemon tracks names, so each module gets one that changes with its text."""
        if self._serves_daemon and not tree.is_stub and tree.defs:
            name = nodes.NameExpr(_marker(self._project.text(tree.path)))
            # A statement, as the daemon may rebuild the module's names from its statements.
            statement = nodes.AssignmentStmt([name], nodes.IntExpr(0))
            for node in (statement, name, statement.rvalue):
                node.set_line(1)
            if getattr(getattr(tree.defs[0], "lvalues", [None])[0], "name", "") != name.name:
                tree.defs.insert(0, statement)

    def record(
        self, checker: TypeChecker, function: nodes.FuncDef, files: Mapping[str, File | None]
    ) -> None:
        """The check of `function` read these files."""
        module, read = checker.tree.fullname, [file for file in files.values() if file]
        if self._serves_daemon:
            markers = {f"{file.module}.{_marker(''.join(file.lines))}" for file in read}
            for target in (checker.tscope.current_target(), function.fullname):
                checker.tree.alias_deps[target] |= markers
        if not self._is_daemon:
            record, others = self._current(module), (f for f in read if f.module != module)
            digests = {_portable(file.path): digest("".join(file.lines)) for file in others}
            digests[_COMPILER] = self._digest_at(_COMPILER)
            if not digests.items() <= record["digests"].items():
                record["digests"] |= digests
                self._write(module, record)

    def _digest_at(self, path: str) -> str:
        return _code_digest(Path(path)) if path == _COMPILER else digest(self._project.text(path))

    def _current(self, module: str) -> _Record:
        if module in self._records and not self._is_daemon:
            return self._records[module]
        record: _Record = {"generation": 0, "digests": {}}
        if self._is_cached:
            with suppress(OSError, ValueError):
                record = json.loads((self._folder / f"{module}.json").read_text())
        if any(self._digest_at(path) != then for path, then in record["digests"].items()):
            record = {"generation": record["generation"] + 1, "digests": {}}
            self._write(module, record)
        self._records[module] = record
        return record

    def _write(self, module: str, record: _Record) -> None:
        if self._is_cached:
            with suppress(OSError):  # where this cannot be written, neither can mypy's cache
                self._folder.mkdir(parents=True, exist_ok=True)
                draft = self._folder / f"{module}.{os.getpid()}"
                draft.write_text(json.dumps(record))
                draft.replace(self._folder / f"{module}.json")
