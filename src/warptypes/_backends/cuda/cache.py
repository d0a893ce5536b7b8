"""Compiled kernels on disk.

A binary is named by the hash of its bytes, because CuPy remembers modules by path. A small file
named by the hash of the source points to it. Both appear by an atomic rename, and a binary whose
bytes do not match its name is compiled again, so crashes and concurrent writers do no harm.
"""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from ..._core.errors import LaunchError
from .emit import EmittedKernel
from .toolchain import compiler_for


def _folder() -> Path:
    if chosen := os.environ.get("WARPTYPES_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "warptypes")


def _name_of(binary: bytes) -> str:
    is_ptx = binary.startswith(b"//")
    return hashlib.sha256(binary).hexdigest() + (".ptx" if is_ptx else ".cubin")


def _write(path: Path, content: bytes) -> None:
    import tempfile  # slow to load, and the simulator has no use for it

    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".part", delete=False) as file:
        file.write(content)
    os.replace(file.name, path)


def binary_file(source: EmittedKernel, arch: str) -> Path:
    """The file that holds the compiled source."""
    compiler, folder = compiler_for(source.language), _folder()
    key = repr((source.text, source.options, arch, compiler.identity))
    pointer = folder / (hashlib.sha256(key.encode()).hexdigest() + ".ref")
    with suppress(OSError, ValueError):
        path = folder / pointer.read_text("ascii")
        if _name_of(path.read_bytes()) == path.name:
            return path
    binary = compiler.compile(source, arch)
    path = folder / _name_of(binary)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _write(path, binary)
        _write(pointer, path.name.encode())
    except OSError as error:
        raise LaunchError(
            f"the compiled kernel cannot be saved in {folder}: {error.strerror}",
            "set WARPTYPES_CACHE_DIR to a folder that you can write to",
        ) from None
    return path
