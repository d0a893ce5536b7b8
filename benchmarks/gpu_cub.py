"""CUB's device-wide algorithms, called directly, for benchmarks/gpu.py.

Each method prepares one job on a CuPy array, and gives a function that runs it for its result.
"""

import ctypes
import subprocess
from pathlib import Path

import numpy as np

# As in CUB itself, a call with no workspace only says how large one must be.
SOURCE = """
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <cub/version.cuh>

struct Positive { __host__ __device__ bool operator()(float x) const { return x > 0; } };

#define JOB(name, In, Out, ...) extern "C" int name(void* work, size_t* bytes, const In* x, \\
    Out* out, int* count, int n, cudaStream_t stream) { return cub::__VA_ARGS__; }

JOB(job_sum, float, float, DeviceReduce::Sum(work, *bytes, x, out, n, stream))
JOB(job_max, float, float, DeviceReduce::Max(work, *bytes, x, out, n, stream))
JOB(job_scan, float, float, DeviceScan::InclusiveSum(work, *bytes, x, out, n, stream))
JOB(job_select, float, float, DeviceSelect::If(work, *bytes, x, out, count, n, Positive(), stream))
JOB(job_histogram, unsigned char, unsigned,
    DeviceHistogram::HistogramEven(work, *bytes, x, out, 257, 0, 256, n, stream))

extern "C" int version() { return CUB_VERSION; }
extern "C" const char* explain(int status) { return cudaGetErrorString(cudaError_t(status)); }
"""


def build(nvcc: list[str], arch: str, folder: Path) -> ctypes.CDLL:
    source, library = folder / "jobs.cu", folder / "jobs.so"
    source.write_text(SOURCE)
    flags = ["-O3", "-std=c++17", f"-arch={arch}", "-shared", "-Xcompiler=-fPIC"]
    done = subprocess.run([*nvcc, *flags, source, "-o", library], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{done.stderr}\nnvcc could not build CUB's side; try --no-nvcc.")
    loaded = ctypes.CDLL(str(library))
    loaded.explain.restype = ctypes.c_char_p
    return loaded


class Built:
    """The CUB that comes with nvcc. Its workspace and output are allocated before the timing."""

    def __init__(self, cupy, library: ctypes.CDLL) -> None:
        self._cupy, self._library = cupy, library
        version = library.version()
        self.name = f"CUB {version // 100000}.{version // 100 % 1000}.{version % 100}, by nvcc"

    def _prepare(self, name, x, out, count=None):
        function, size = getattr(self._library, f"job_{name}"), ctypes.c_size_t()
        stream = ctypes.c_void_p(self._cupy.cuda.get_current_stream().ptr)

        def call(work):
            arrays = (work, x, out, count)
            work_at, *rest = (ctypes.c_void_p(None if a is None else a.data.ptr) for a in arrays)
            if status := function(work_at, ctypes.byref(size), *rest, ctypes.c_int(x.size), stream):
                cause = self._library.explain(status).decode()
                raise SystemExit(f"CUB's {name} failed: {cause}; try --no-nvcc.")
            return out

        call(None)
        work = self._cupy.empty(max(size.value, 1), np.uint8)
        return lambda: call(work)

    def sum(self, x):
        return self._prepare("sum", x, self._cupy.empty((), x.dtype))

    def max(self, x):
        return self._prepare("max", x, self._cupy.empty((), x.dtype))

    def scan(self, x):
        return self._prepare("scan", x, self._cupy.empty(x.size, x.dtype))

    def select(self, x):
        count = self._cupy.empty(1, np.int32)
        run = self._prepare("select", x, self._cupy.empty(x.size, x.dtype), count)
        return lambda: run()[: count.item()]  # like the others, it waits to learn the length

    def histogram(self, x):
        return self._prepare("histogram", x, self._cupy.empty(256, np.uint32))


class Bundled:
    """The CUB that is compiled into CuPy, for a machine without nvcc."""

    name = "CuPy's own CUB, whose scan is in place, whose bins are i64, and which has no select"

    def __init__(self, cupy, cub) -> None:
        self._cupy, self._cub = cupy, cub

    def sum(self, x):
        return lambda: self._cub.device_reduce(x, self._cub.CUPY_CUB_SUM, (0,), ())

    def max(self, x):
        return lambda: self._cub.device_reduce(x, self._cub.CUPY_CUB_MAX, (0,), ())

    def scan(self, x):
        scratch = x.copy()  # only the first run's result is checked
        return lambda: self._cub.device_scan(scratch, self._cub.CUPY_CUB_CUMSUM)

    def select(self, x):
        return None

    def histogram(self, x):
        bins = self._cupy.zeros(256, np.int64)
        return lambda: self._cub.device_histogram(x, bins, 257)
