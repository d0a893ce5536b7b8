"""A stand-in for CuPy whose arrays are host memory, and whose kernels run under g++.

It exercises our Python around a launch. It proves nothing about a GPU.
"""

import ctypes
import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from warptypes._runtime import driver

from . import host


class ndarray:
    """Like CuPy's, it is no NumPy array, and does not mix with one."""

    __array_ufunc__ = None

    def __init__(self, array):
        self._array = np.asarray(array)
        pointer = self._array.ctypes.data
        self.data = SimpleNamespace(
            ptr=pointer,
            device_id=0,
            copy_from_device_async=lambda source, size: ctypes.memmove(pointer, source.ptr, size),
        )

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return _wrapped(getattr(self._array, name))

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, **options):
        raise NotImplementedError

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def get(self):
        return self._array.copy()


def _unwrapped(value):
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type numpy.ndarray")
    return value._array if isinstance(value, ndarray) else value


def _wrapped(value):
    if callable(value) and not isinstance(value, type):
        return lambda *args, **kwargs: _wrapped(value(*map(_unwrapped, args), **kwargs))
    return ndarray(value) if isinstance(value, np.ndarray | np.generic) else value


for _name in "getitem setitem len bool int and or invert eq ne lt le gt ge add sub truediv".split():
    setattr(
        ndarray,
        f"__{_name}__",
        lambda self, *args, name=f"__{_name}__": _wrapped(getattr(self._array, name))(*args),
    )


@contextmanager
def stand_in_gpu():
    """Gives the module, with `launches`: the entry and grid of each launch so far."""
    sources, launches = [], []

    class RawModule:
        def __init__(self, *, path):
            self._source = sources[int(path)]

        def get_function(self, name):
            assert name == self._source.entry

            def launch(grid, block, args, shared_mem, stream=None):
                assert block == (self._source.threads,) and min(grid) > 0
                launches.append((name, grid))
                host.execute(self._source, grid, args)

            launch.kernel = launch
            return launch

    facts = {
        "major": 9,
        "minor": 0,
        "sharedMemPerBlockOptin": 200_001,
        "multiProcessorCount": 2,
        "name": b"stand-in",
    }
    runtime = SimpleNamespace(
        is_hip=False,
        getDevice=lambda: 0,
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda number: facts,
        driverGetVersion=lambda: 99000,
    )
    stream = SimpleNamespace(ptr=0, synchronize=lambda: launches.append(("synchronize", ())))
    cuda = SimpleNamespace(
        runtime=runtime,
        Device=lambda number: nullcontext(),
        get_current_stream=lambda device=0: stream,
        Stream=SimpleNamespace(from_external=lambda stream: stream),
    )
    cupy = SimpleNamespace(
        ndarray=ndarray,
        cuda=cuda,
        RawModule=RawModule,
        launches=launches,
        asarray=lambda a, dtype=None: a if isinstance(a, ndarray) else ndarray(np.array(a, dtype)),
        from_dlpack=lambda a: ndarray(a._array),
        **{
            name: _wrapped(getattr(np, name))
            for name in ("zeros", "empty", "broadcast_to", "ascontiguousarray", "bincount", "exp")
        },
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", cupy)
        patch.setitem(sys.modules, "cupy.cuda", cuda)
        patch.setattr(
            driver, "binary_file", lambda source, arch: sources.append(source) or len(sources) - 1
        )
        patch.setattr(driver, "compiler_for", lambda language: SimpleNamespace(version=(12, 0)))
        # Its odd size also keeps what is loaded for it apart from what is loaded for a real GPU.
        patch.setattr(driver, "gpu", driver.gpu.__wrapped__)
        yield cupy
