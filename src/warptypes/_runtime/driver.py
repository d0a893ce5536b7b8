"""All that needs CuPy and a real GPU."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._backends.cuda.cache import binary_file
from .._backends.cuda.emit import EmittedKernel, Target
from .._backends.cuda.toolchain import INSTALL, compiler_for, target_of
from .._core.errors import LaunchError

if TYPE_CHECKING:
    import cupy


def require_gpu() -> None:
    try:
        import cupy
    except ImportError as error:
        raise LaunchError("CuPy, which launches kernels on the GPU, is missing", INSTALL) from error
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise LaunchError(
            f"CuPy finds no usable GPU: {error}",
            "install a driver at least as new as CuPy's CUDA, and check it with `nvidia-smi`; "
            "or pass NumPy arrays, which run on the simulator",
        ) from error


def gpu_available() -> bool:
    """Whether CuPy is installed and finds a GPU."""
    try:
        require_gpu()
    except LaunchError:
        return False
    return True


def array_type() -> type[cupy.ndarray]:
    import cupy

    return cupy.ndarray


def from_dlpack(value: Any, device: int) -> cupy.ndarray:
    """A view of another library's array. Its stream's work so far comes before ours."""
    require_gpu()
    import cupy

    with cupy.cuda.Device(device):
        return cupy.from_dlpack(value)


class Gpu(NamedTuple):
    number: int
    arch: str
    shared_bytes: int  # the most that a block may have

    @property
    def target(self) -> Target:
        return target_of(self.arch)


@cache
def gpu(number: int) -> Gpu:
    require_gpu()
    from cupy.cuda import runtime

    facts = runtime.getDeviceProperties(number)
    if runtime.is_hip:
        return Gpu(number, facts["gcnArchName"].decode(), facts["sharedMemPerBlock"])
    compiler, driver = compiler_for("cuda").version[0], runtime.driverGetVersion() // 1000
    if compiler > driver:
        raise LaunchError(
            f"NVRTC {compiler} makes code that this CUDA {driver} driver cannot load",
            "update the driver; or uninstall nvidia-cuda-nvrtc and, in a checkout, "
            f"run `pip install '.[cuda{driver}]'`",
        )
    return Gpu(number, f"sm_{facts['major']}{facts['minor']}", facts["sharedMemPerBlockOptin"])


class Loaded:
    """A compiled kernel on one device. It launches on CuPy's current stream, and does not wait."""

    def __init__(self, source: EmittedKernel, device: Gpu) -> None:
        import cupy

        self.source = source
        self._number, self._block = device.number, (source.threads,)
        self._current_device = cupy.cuda.runtime.getDevice
        path = binary_file(source, device.arch)
        with cupy.cuda.Device(device.number):
            self._function = cupy.RawModule(path=str(path)).get_function(source.entry)
            if source.shared_bytes and device.target.language == "cuda":
                self._function.max_dynamic_shared_size_bytes = source.shared_bytes

    def __call__(self, grid: tuple[int, int, int], packed: tuple[np.generic, ...]) -> None:
        if self._current_device() == self._number:
            self._function(grid, self._block, packed, shared_mem=self.source.shared_bytes)
        else:
            with on_device(self._number):
                self(grid, packed)


@contextmanager
def on_device(number: int) -> Iterator[None]:
    import cupy

    with cupy.cuda.Device(number):
        yield


def hand_back(foreign: Sequence[Any], device: int) -> None:
    """Make the libraries that own these arrays wait for the work that we have just queued."""
    import cupy

    with cupy.cuda.Device(device):
        ours = cupy.cuda.get_current_stream()
        torch = sys.modules.get("torch")
        if torch is None or not all(isinstance(array, torch.Tensor) for array in foreign):
            ours.synchronize()  # DLPack has no way to name the owner's stream
        elif (theirs := torch.cuda.current_stream(device)).cuda_stream != ours.ptr:
            stream = (
                torch.cuda.ExternalStream(ours.ptr, device)
                if ours.ptr
                else torch.cuda.default_stream(device)
            )
            theirs.wait_stream(stream)
