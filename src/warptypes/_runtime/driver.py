"""All that needs CuPy and a real GPU."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from .._backends.cuda.arguments import pack
from .._backends.cuda.cache import binary_file
from .._backends.cuda.emit import EmittedKernel, Target
from .._backends.cuda.toolchain import INSTALL, compiler_for, loadable_arch, target_of
from .._core.errors import LaunchError
from .._core.geometry import Dims
from .._core.scalars import DType
from .streams import LEGACY_STREAM

if TYPE_CHECKING:
    import cupy

_LOADING = threading.Lock()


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


def current_stream(device: int) -> int:
    """The handle of CuPy's current stream."""
    import cupy

    return cupy.cuda.get_current_stream(device).ptr


def wait_for(stream: int, other: int) -> None:
    """Make what is queued on `stream` from now on wait for what `other` holds so far."""
    from cupy.cuda import runtime

    event = runtime.eventCreateWithFlags(runtime.eventDisableTiming)
    try:
        runtime.eventRecord(event, other)
        runtime.streamWaitEvent(stream, event)
    finally:
        runtime.eventDestroy(event)


def synchronize(stream: int) -> None:
    from cupy.cuda import runtime

    runtime.streamSynchronize(stream)


def is_capturing(stream: int) -> bool:
    from cupy.cuda import runtime

    return stream > LEGACY_STREAM and runtime.streamIsCapturing(stream)


def device_holding(pointer: int | None) -> int | None:
    """The current device stands in for an empty array's. None means that CUDA does not know it."""
    from cupy.cuda import runtime

    if pointer is None:
        return runtime.getDevice()
    attributes = runtime.pointerGetAttributes(pointer)
    return attributes.device if attributes.device >= 0 else None


@lru_cache(maxsize=256)
def _cupy_stream(handle: int) -> cupy.cuda.Stream:
    import cupy

    return cupy.cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, handle)))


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
    """A compiled kernel on one device. A launch does not wait."""

    def __init__(self, source: EmittedKernel, device: Gpu) -> None:
        import cupy

        self.source, self.device = source, device.number
        self._block, self._shared_bytes = (source.threads,), source.shared_bytes
        self._current_device = cupy.cuda.runtime.getDevice
        path = binary_file(source, loadable_arch(device.arch))
        with _LOADING, cupy.cuda.Device(device.number):
            kernel = cupy.RawModule(path=str(path)).get_function(source.entry)
            # Variants that differ only in this size have one binary, and so one limit.
            if device.target.language == "cuda" and source.shared_bytes:
                limit = max(source.shared_bytes, kernel.max_dynamic_shared_size_bytes)
                kernel.max_dynamic_shared_size_bytes = limit
            self._function = kernel.kernel

    def pack(self, views: Sequence[Any]) -> list[Any]:
        """The C arguments, from a View or a scalar for each of the program's parameters."""
        return pack(self.source.slots, views)

    def __call__(self, grid: Dims, packed: Sequence[Any], stream: int | None) -> None:
        """`stream` is a handle, or None for CuPy's current stream."""
        if self._current_device() == self.device:
            chosen = None if stream is None else _cupy_stream(stream)
            self._function(grid, self._block, packed, self._shared_bytes, chosen)
        else:
            with on_device(self.device):
                self(grid, packed, stream)


def zeros(size: int, dtype: DType) -> Any:
    import cupy

    return cupy.zeros(size, dtype)


def on_stream(stream: int) -> AbstractContextManager[object]:
    """Make it CuPy's current stream."""
    return _cupy_stream(stream)


def on_device(number: int) -> AbstractContextManager[object]:
    import cupy

    return cupy.cuda.Device(number)
