"""The CUDA functions that CuPy calls, under CUDA's own names.

Each takes its C arguments as integers, and raises CudaError to fail. Those for allocation and for
the current device are in native/allocations.hpp.
"""

import ctypes
import math
import struct
from ctypes import c_float, c_int, c_uint64
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from . import library
from .library import current_device
from .modules import DEFAULT_SHARED_BYTES, ELF_MAGIC, CudaError, Module, elf_size
from .streams import DEFAULT, Access, Event, Streams, Work

# The most shared memory that a block may ask for, in KiB.
SHARED_KIB = {60: 48, 61: 48, 70: 96, 75: 64, 80: 163, 86: 99, 89: 99, 90: 227, 100: 227, 120: 99}
MULTIPROCESSORS = 2
DRIVER_VERSION = 12090
HOST_MEMORY, DEVICE_MEMORY = 1, 2


@dataclass(eq=False)
class Recording:
    """What the device was asked to do while `mock_device.recording()` was open."""

    work: list[Work] = field(default_factory=list)  # launches, copies and fills
    calls: list[tuple] = field(default_factory=list)  # (CUDA function, current device, *arguments)
    hazards: list[tuple[Work, Work]] = field(default_factory=list)  # conflicts that nothing orders

    @property
    def launches(self):
        return [work for work in self.work if work.kind == "launch"]


def _put(pointer, value, ctype=c_int):
    ctype.from_address(pointer).value = value


def _accesses(address, size, writes):
    allocation = library.allocation_at(address)
    if not allocation:
        return []
    if address + size > allocation.start + allocation.size:
        raise CudaError(1, f"{size} bytes at {address:#x} run past the end of their allocation")
    return [Access(allocation.serial, address, address + size, writes)]


class Api:
    def __init__(self, architectures):
        self.architectures = architectures  # of each device
        self.streams = Streams()
        self.backwards = False  # whether the first block runs its threads from last to first
        self._objects, self._handles = {}, count(0x1000, 16)

    def _give(self, pointer, item):
        self._objects[handle := next(self._handles)] = item
        _put(pointer, handle, c_uint64)
        return handle

    def _stream(self, handle):
        return self.streams.find(handle, current_device())

    def _shared_limit(self, device):
        return SHARED_KIB.get(self.architectures[device], 227) * 1024

    # Devices.

    def cudaDriverGetVersion(self, version):
        _put(version, DRIVER_VERSION)

    cuDriverGetVersion = cudaDriverGetVersion

    def cudaGetDeviceProperties(self, pointer, device):
        from cuda.bindings.runtime import cudaDeviceProp

        ctypes.memset(pointer, 0, 700)  # as far as the fields that CuPy reads
        ctypes.memmove(pointer, b"mock device", 11)
        facts = cudaDeviceProp(pointer)
        facts.major, facts.minor = divmod(self.architectures[device], 10)
        facts.warpSize, facts.multiProcessorCount = 32, MULTIPROCESSORS
        facts.maxThreadsPerBlock, facts.maxThreadsPerMultiProcessor = 1024, 2048
        facts.sharedMemPerBlock = DEFAULT_SHARED_BYTES
        facts.sharedMemPerBlockOptin = self._shared_limit(device)

    def cudaDeviceGetAttribute(self, value, attribute, device):
        major, minor = divmod(self.architectures[device], 10)
        known = {1: 1024, 8: DEFAULT_SHARED_BYTES, 10: 32, 16: MULTIPROCESSORS, 39: 2048}
        known |= {75: major, 76: minor, 97: self._shared_limit(device)}
        _put(value, known.get(attribute, 0))  # the rest are features that it does not have

    def cudaDeviceCanAccessPeer(self, answer, device, peer):
        _put(answer, 0)

    def cudaDeviceSynchronize(self):
        self.streams.synchronize_device(current_device())

    # Memory.

    def cudaPointerGetAttributes(self, attributes, address):
        found = library.allocation_at(address)
        kind, device = (found.type, found.device) if found else (0, -2)
        on_host = 0 if kind == DEVICE_MEMORY else address
        ctypes.memmove(attributes, struct.pack("<iiQQ", kind, device, address, on_host), 24)

    def cudaMemGetInfo(self, free, total):
        _put(free, 2**32, c_uint64)
        _put(total, 2**32, c_uint64)

    def cudaMemcpyAsync(self, to, source, size, kind, stream):
        def run():
            accesses = _accesses(source, size, False) + _accesses(to, size, True)
            ctypes.memmove(to, source, size)
            return accesses

        self.streams.submit(self._stream(stream), Work("copy", f"{size} bytes", run))

    def cudaMemcpy(self, to, source, size, kind):
        self.cudaMemcpyAsync(to, source, size, kind, DEFAULT)
        self.cudaStreamSynchronize(DEFAULT)

    def cudaMemcpyPeerAsync(self, to, to_device, source, source_device, size, stream):
        self.cudaMemcpyAsync(to, source, size, None, stream)

    def cudaMemcpyPeer(self, to, to_device, source, source_device, size):
        self.cudaMemcpyAsync(to, source, size, None, DEFAULT)

    def cudaMemsetAsync(self, to, byte, size, stream):
        def run():
            accesses = _accesses(to, size, True)
            ctypes.memset(to, byte & 255, size)
            return accesses

        self.streams.submit(self._stream(stream), Work("fill", f"{size} bytes", run))

    def cudaMemset(self, to, byte, size):
        self.cudaMemsetAsync(to, byte, size, DEFAULT)

    # Streams, events and graphs.

    def cudaStreamCreateWithFlags(self, stream, flags=0, priority=0):
        self.streams.create(self._give(stream, None), current_device(), blocking=not flags & 1)

    cudaStreamCreate = cudaStreamCreateWithPriority = cudaStreamCreateWithFlags

    def cudaStreamGetFlags(self, stream, flags):
        _put(flags, not self._stream(stream).blocking)

    def cudaStreamSynchronize(self, stream):
        self.streams.synchronize(self._stream(stream))

    cudaStreamQuery = cudaStreamSynchronize  # it always finds the work done

    def cudaStreamWaitEvent(self, stream, event, flags):
        self.streams.wait(self._stream(stream), self._objects[event])

    def cudaEventCreateWithFlags(self, event, flags=0):
        self._give(event, Event())

    cudaEventCreate = cudaEventCreateWithFlags

    def cudaEventRecord(self, event, stream):
        self.streams.record(self._objects[event], self._stream(stream))

    def cudaEventSynchronize(self, event):
        self.streams.synchronize_event(self._objects[event])

    def cudaEventQuery(self, event):
        """CuPy polls events to reuse its pinned buffers, and no test should gain order by that."""

    def cudaEventElapsedTime(self, milliseconds, start, end):
        _put(milliseconds, 1.0, c_float)  # the mock device has no clock

    def cudaStreamIsCapturing(self, stream, status):
        capture = self._stream(stream).capture
        _put(status, 1 + capture.invalid if capture else 0)

    def cudaStreamBeginCapture(self, stream, mode):
        self.streams.begin_capture(self._stream(stream))
        library.library().set_captures(self.streams.captures())

    def cudaStreamEndCapture(self, stream, graph):
        try:
            self._give(graph, self.streams.end_capture(self._stream(stream)))
        finally:
            library.library().set_captures(self.streams.captures())

    def cudaGraphInstantiate(self, executable, graph, *options):
        self._give(executable, self._objects[graph])

    cudaGraphInstantiateWithFlags = cudaGraphInstantiate

    def cudaGraphLaunch(self, executable, stream):
        for work in self._objects[executable].work:
            self.streams.submit(self._stream(stream), replace(work))

    # Modules and launches.

    def _load(self, module, image):
        self._give(module, Module(image, self.architectures[current_device()]))

    def cuModuleLoad(self, module, path):
        try:
            image = Path(ctypes.string_at(path).decode()).read_bytes()
        except OSError as error:
            raise CudaError(301, str(error)) from None
        self._load(module, image)

    def cuModuleLoadData(self, module, image):
        is_cubin = ctypes.string_at(image, 4) == ELF_MAGIC
        size = elf_size(ctypes.string_at(image, 64)) if is_cubin else -1
        self._load(module, ctypes.string_at(image, size))

    def cuModuleGetFunction(self, function, module, name):
        self._give(function, self._objects[module].function(ctypes.string_at(name).decode()))

    def cuModuleGetGlobal(self, address, size, module, name):
        module, name = self._objects[module], ctypes.string_at(name).decode()
        if name not in module.addresses:
            raise CudaError(500, f"the module has no variable {name}")
        _put(address, module.addresses[name], c_uint64)
        _put(size, module.sizes[name], c_uint64)

    def cuFuncGetAttribute(self, value, attribute, function):
        function = self._objects[function]
        known = {0: function.kernel.most_threads, 1: function.static_shared}
        known[8] = function.most_dynamic_shared
        if attribute not in known:
            raise CudaError(801, f"function attribute {attribute} is not in the PTX")
        _put(value, known[attribute])

    def cuFuncSetAttribute(self, function, attribute, value):
        function = self._objects[function]
        if attribute != 8:
            raise CudaError(801, f"function attribute {attribute} is not modelled")
        if function.static_shared + value > self._shared_limit(function.module.device):
            raise CudaError(1, f"a block cannot have {value} bytes of dynamic shared memory")
        function.most_dynamic_shared = value

    def cuLaunchKernel(self, function, gx, gy, gz, bx, by, bz, shared, stream, pointers, extra):
        function, stream = self._objects[function], self._stream(stream)
        grid, block, name = (gx, gy, gz), (bx, by, bz), function.kernel.name
        if not function.module.device == stream.device == current_device():
            raise CudaError(400, f"{name}: its function or its stream is of another device")
        if not 0 < math.prod(block) <= function.kernel.most_threads or bz > 64:
            raise CudaError(1, f"{name} cannot have blocks of {block}")
        if min(grid) < 1 or gx >= 2**31 or max(gy, gz) > 65535:
            raise CudaError(1, f"{name} cannot have a grid of {grid}")
        if shared > function.most_dynamic_shared:
            limit = function.most_dynamic_shared
            raise CudaError(1, f"{name} asks for {shared} bytes of shared memory, over its {limit}")
        arguments = function.read_arguments(pointers)

        def run():
            function.run(grid, block, shared, arguments, self.backwards)
            return [
                Access(allocation.serial, allocation.low[writes], allocation.high[writes], writes)
                for allocation in library.touched_allocations()
                for writes in (False, True)
                if allocation.high[writes]
            ]

        work = Work("launch", name, run, grid, block, shared, arguments, function)
        self.streams.submit(stream, work)
