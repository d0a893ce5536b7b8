"""A small kernel for tests of launching."""

import ctypes
from typing import TypeVar

import warptypes as wt
from warptypes import Buffer, Uniform, Warp

N = TypeVar("N", bound=wt.Integer | wt.Float)


@wt.kernel
def axpy(warp: Warp, a: Uniform[N], x: Buffer[N], y: Buffer[N], times: int = 1) -> None:
    i = warp.grid.thread
    if i < x.size:
        for _ in range(times):
            y[i] += a * x[i]


class Exporter:
    """Another library's array: it has only DLPack, and exports in the way `how` says."""

    def __init__(self, array, how="as it is"):
        self._array, self._how = array, how
        self.__dlpack_device__ = array.__dlpack_device__
        self.streams = []
        if how == "old and immutable":  # as JAX is
            self.__array_interface__ = {"data": (0, True)}

    def __dlpack__(self, stream=None, **options):
        if self._how.startswith("old") and options:
            raise TypeError("unexpected keyword argument")
        if self._how == "copy" and options.get("copy") is False:
            raise BufferError("it needs a copy")
        self.streams.append(stream)
        array = self._array.copy() if "copy" in self._how else self._array
        capsule = array.__dlpack__(stream=stream, **options)
        if flag := {"read-only": 1, "flagged copy": 2}.get(self._how):
            pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
                ("PyCapsule_GetPointer", ctypes.pythonapi)
            )
            ctypes.c_uint64.from_address(pointer(capsule, b"dltensor_versioned") + 24).value |= flag
        return capsule
