"""A mock GPU under the real CuPy and NVRTC. It executes PTX, and refuses any that it does not know.

docs/mock-device.md says what it shows and what it cannot. To read the code, start at hooks.py for
the CUDA functions, and at forms.py for the instructions.
"""

import ctypes
import os
import shutil
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from unittest.mock import patch

from . import hooks
from .api import Api, Recording
from .library import CACHE, library

__all__ = [
    "adopted",
    "available",
    "backwards",
    "device",
    "install",
    "installed",
    "plugged_in",
    "recording",
]

# Devices 0 and 1 have the chosen architecture, and these follow. NVRTC has never heard of the last.
OTHER_ARCHITECTURES = [61, 70, 75, 80, 86, 89, 90, 100, 120, 990]

_api = None
_plugged_in = False


def _number(arch):
    return int(arch.removeprefix("sm_"))


@cache
def _has_real_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def _has_suitable_cupy():
    """From 14.3 on, CuPy calls CUDA through `cuda.bindings`."""
    for name in "cupy-cuda12x", "cupy-cuda13x", "cupy":
        with suppress(metadata.PackageNotFoundError):
            return [int(n) for n in metadata.version(name).split(".")[:2]] >= [14, 3]
    return False


def available():
    """Whether this machine has all that the mock device needs, and no real GPU."""
    return _has_suitable_cupy() and bool(shutil.which("g++")) and not _has_real_gpu()


def installed():
    return _api is not None


def install(arch="sm_90"):
    """Call it before CuPy is imported. CuPy then finds devices only inside `plugged_in`."""
    global _api
    if _api is None:
        _api = Api([_number(arch)] * 2 + OTHER_ARCHITECTURES)
        hooks.install(_api)


@contextmanager
def plugged_in(present=True):
    global _plugged_in

    def switch(on):
        library().set_device_count(len(_api.architectures) if on else 0)
        return on

    before, _plugged_in = _plugged_in, switch(present)
    try:
        if present:
            hooks.prepare_cupy()
        with patch.dict(os.environ, WARPTYPES_CACHE_DIR=str(CACHE / "warptypes")):
            yield
    finally:
        _plugged_in = switch(before)


def device(arch):
    """The CuPy device with this architecture, such as "sm_80". Use it in a `with`."""
    import cupy

    return cupy.cuda.Device(_api.architectures.index(_number(arch)))


@contextmanager
def recording():
    _api.streams.observers.append(found := Recording())
    try:
        yield found
    finally:
        _api.streams.observers.remove(found)


@contextmanager
def backwards():
    """Each block runs its threads in the order opposite to its usual one."""
    _api.backwards = not _api.backwards
    try:
        yield
    finally:
        _api.backwards = not _api.backwards


@contextmanager
def adopted(address, size):
    """Lets host memory, such as a CPU tensor's, count as an allocation on the current device."""
    library().adopt(ctypes.c_uint64(address), ctypes.c_uint64(size))
    try:
        yield
    finally:
        library().disown(ctypes.c_uint64(address))
