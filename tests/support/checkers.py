"""Runs mypy with the plugin in a folder, as a user would."""

import re
import subprocess
import sys
import tempfile
import textwrap
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

CONFIGURATION = "[mypy]\nplugins = warptypes.mypy\nstrict = True\n"
HEADER = """\
import math
import os
from collections.abc import Callable
from typing import Any, Final, Generic, Literal, NamedTuple, Protocol, TypeVar, reveal_type

import numpy as np
import numpy.typing as npt

import warptypes as wt
from warptypes import Buffer, LaneId, PerLane, Role, SingleLane, Tile, Uniform, Warp, WarpId
from warptypes import bf16, f16, f32, f64, i32, u8, u32

N = TypeVar("N", bound=wt.Number)
F = TypeVar("F", bound=wt.Float)
I = TypeVar("I", bound=wt.Integer)
"""


def text_of(body):
    return HEADER + textwrap.dedent(body)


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


def python(folder, *args):
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def run(folder, *args, tool="mypy"):
    configure(folder)
    done = python(folder, "-m", tool, *args)
    if "No status file found" in done.stdout:
        pytest.skip("mypy gives its workers three seconds to start, and this machine is too busy")
    assert done.returncode in (0, 1) and not done.stderr, done.stdout + done.stderr
    return parse(done.stdout)
