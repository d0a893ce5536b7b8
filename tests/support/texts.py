"""Kernels from strings, for tables of small cases."""

import linecache
import math
import textwrap
from itertools import count
from typing import NamedTuple, TypeVar

import numpy as np

import warptypes as wt

_files = count()
HEAD = (
    "@wt.kernel\ndef k(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:\n    i = "
    "warp.grid.thread\n"
)


def module_from(text, **names):
    """Run source text the way a notebook does: it is in `linecache`, and in no file."""
    filename = f"<cell {next(_files)}>"
    linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
    exported = {name: getattr(wt, name) for name in wt.__all__ if name not in ("range", "abs")}
    known = {"wt": wt, "np": np, "math": math, "NamedTuple": NamedTuple, "TypeVar": TypeVar}
    namespace = {"__name__": "cell"} | exported | known | names
    exec(compile(text, filename, "exec"), namespace)
    return namespace


def text_of(case):
    """A case is a body that may use `i`, `x` and `out`, after any helpers and a line of `---`."""
    helpers, _, body = textwrap.dedent(case).strip("\n").rpartition("---\n")
    return helpers + HEAD + textwrap.indent(body, "    ") + "\n"


def kernel_from(case):
    return module_from(text_of(case))["k"]


def marked_lines(case):
    """The numbers of the lines that end in `# !`."""
    return [n for n, line in enumerate(text_of(case).splitlines(), 1) if line.endswith("# !")]


def arguments(n=256):
    return np.arange(n, dtype=np.int32) * 37 % 101, np.zeros(n, np.int32)


def kernel_of(body, parameters):
    """A kernel with no annotations, whose parameters after the Warp are given as text."""
    text = f"@wt.kernel\ndef k(warp, {parameters}):\n{textwrap.indent(body, '    ')}\n"
    return module_from(text)["k"]
