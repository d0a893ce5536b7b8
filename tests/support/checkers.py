"""Runs mypy with the plugin in a folder, as a user would."""

import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

CONFIGURATION = "[mypy]\nplugins = warptypes.mypy\nstrict = True\n"


class Message(NamedTuple):
    file: str
    line: int
    severity: str
    text: str
    code: str


def parse(output):
    found = re.findall(r"^(.+?):(\d+): (error|note): (.*?)(?:  \[([\w-]+)\])?$", output, re.M)
    return [Message(Path(file).name, int(line), *rest) for file, line, *rest in found]


def errors_in(messages, file):
    return {(m.line, m.code) for m in messages if m.file == file and m.severity == "error"}


@cache
def _shared_cache():
    return tempfile.TemporaryDirectory(prefix="warptypes-mypy-")


def cache_folder():
    """One for all tests, so that NumPy and warptypes are checked once."""
    return _shared_cache().name


def configure(folder):
    pytest.importorskip("mypy")
    (folder / "mypy.ini").write_text(f"{CONFIGURATION}cache_dir = {cache_folder()}\n")


def run(folder, *args, tool="mypy"):
    configure(folder)
    command = [sys.executable, "-m", tool, *map(str, args)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1) and not done.stderr, done.stdout + done.stderr
    return parse(done.stdout)
