"""Runs emitted CUDA or HIP on the host under g++, with the argument packing of a real launch."""

import ctypes
import math
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from warptypes._backends.cuda.arguments import pack
from warptypes._backends.cuda.library import prelude
from warptypes._core.scalars import is_float
from warptypes._ir.verify import verify
from warptypes._runtime.executable import views_of

# Undefined behaviour and misaligned vectors stop the process, so neither can pass unseen.
FLAGS = ["-std=c++17", "-O0", "-fPIC", "-ffp-contract=off", "-w"]
FLAGS += ["-fsanitize=undefined", "-fno-sanitize-recover=all"]

LINKAGE = 'extern "C"'

_entries = {}


class HostFailure(AssertionError):
    """The emitted code broke one of CUDA's rules for collectives."""


@cache
def _workshop():
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    folder = tempfile.TemporaryDirectory(prefix="warptypes-host-")
    header = shutil.copy(Path(__file__).with_name("host.hpp"), folder.name)
    subprocess.run(["g++", *FLAGS, header], check=True)  # precompiled
    return folder


def build(sources):
    """Compile several sources in one run of g++, which is far quicker than one by one."""
    fresh = {source.text: source for source in sources if source.text not in _entries}
    if not fresh:
        return
    parts = ['#include "host.hpp"']
    for language, width in {(source.language, source.width) for source in fresh.values()}:
        alike = {
            n: s for n, s in enumerate(fresh.values()) if (s.language, s.width) == (language, width)
        }
        helpers = prelude("".join(source.kernel for source in alike.values()), language, width)
        parts.append(f"namespace {language}{width} {{\n{helpers}")
        for n, source in alike.items():
            kernel = f"k{n}::{source.entry}"
            parts.append(f"namespace k{n} {{\n{source.kernel.removeprefix(LINKAGE)}\n}}")
            launch = f"host::launch<{kernel}>({kernel}, s, v)"
            parts.append(f"{LINKAGE} auto run{n}(int* s, void** v) {{ return {launch}; }}")
        parts.append("}")
    path = Path(_workshop().name, f"{len(_entries)}.cpp")
    path.write_text("\n".join(parts))
    library = path.with_suffix(".so")
    done = subprocess.run(
        ["g++", *FLAGS, "-shared", path, "-o", library], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[:4000]
    loaded = ctypes.CDLL(str(library))
    for n, text in enumerate(fresh):
        _entries[text] = getattr(loaded, f"run{n}")
        _entries[text].restype = ctypes.c_char_p


def execute(source, grid, packed, lanes=32, backwards=False, padding=0):
    build([source])
    cells = [np.array(value) for value in packed]
    shape = [
        *grid,
        source.threads,
        lanes,
        backwards,
        padding,
        len(cells),
        *(cell.itemsize for cell in cells),
    ]
    pointers = (ctypes.c_void_p * len(cells))(*(cell.ctypes.data for cell in cells))
    if failure := _entries[source.text]((ctypes.c_int * len(shape))(*shape), pointers):
        raise HostFailure(failure.decode())


def source_of(launch, *args, language="cuda"):
    """What `run_on_host` will compile, for `build`. Each stage of the program is verified."""
    target, binding = launch._target(language), launch._bind(args, {})
    source = launch._source(target, binding)
    executable = launch._variant(binding, target.lanes).executable
    verify(executable.program)
    verify(executable._lowered[target])
    return source


def run_on_host(launch, *args, language="cuda", backwards=False):
    """Like `launch(*args)` on NumPy arrays. CUDA at width 64 runs two lanes a thread."""
    run_source(source_of(launch, *args, language=language), launch, *args, backwards=backwards)


def run_source(source, launch, *args, backwards=False):
    if math.prod(launch._grid):
        packed = pack(source.slots, views_of(launch._bind(args, {}).args))
        # Elsewhere the padding lanes stay with their warp, under a mask.
        exits = source.language == "cuda" and (launch._kernel._options.width or 32) == 32
        padding = source.threads - math.prod(launch._block) if exits else 0
        execute(source, launch._grid, packed, source.width, backwards, padding)


def assert_same_bits(got, want, what=""):
    """NaNs count as equal whatever their payloads, which the back ends do not share."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), what
    if is_float(got.dtype):
        got, want = (
            np.where(np.isnan(a), a.dtype.type("nan"), a).view(f"u{a.itemsize}")
            for a in (got, want)
        )
    np.testing.assert_array_equal(got, want, what)


def run_on_both(launch, *args, language="cuda"):
    """Simulate, run the emitted code on copies, and compare every array bit for bit."""
    copies = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
    launch(*args)
    run_on_host(launch, *copies, language=language)
    for n, (copy, arg) in enumerate(zip(copies, args, strict=True)):
        if isinstance(arg, np.ndarray):
            assert_same_bits(copy, arg, f"argument {n}")
