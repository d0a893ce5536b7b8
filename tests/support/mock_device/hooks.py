"""Puts the mock device under the real CuPy and NVRTC.

When CuPy is imported, its Cython modules take their CUDA function pointers from the capsules of
`cuda.bindings`. We swap those capsules first. NVRTC stays real, and is watched for its PTX.
"""

import ctypes
import os
import sys
import threading
import traceback
from ctypes import CFUNCTYPE, c_char_p, c_int, c_uint32, c_uint64, c_void_p, py_object
from functools import cache

from .forms import UnknownPtx
from .library import CACHE, current_device, library
from .modules import CudaError, remember_ptx

# These need no device, so they stay NVIDIA's.
UNCHANGED = ("cudaGetErrorName", "cudaRuntimeGetVersion", "getLocalRuntimeVersion")
# These do nothing. Destructors call some of them, when Python may be raising or gone.
IGNORED = ("Destroy", "Unload", "cuInit", "cudaGetLastError", "cudaGraphUpload")

_lock = threading.RLock()
_last_error = ctypes.create_string_buffer(2000)
_ERROR_NAME = ctypes.create_string_buffer(b"mock device")


def _fail(code, text):
    _last_error.value = text.encode()[: len(_last_error) - 1]
    return code


def _callback(api, name, signature):
    parameters = signature.partition("(")[2].rpartition(")")[0].split(",")
    narrow = ("int", "unsigned int", "enum ")
    types = [
        c_uint32 if text.strip().startswith(narrow) and "*" not in text else c_uint64
        for text in parameters
        if text != "void"
    ]

    def call(*arguments):
        try:
            if not hasattr(api, name):
                return _fail(801, f"the mock device has no {name}")
            with _lock:
                for observer in api.streams.observers:
                    observer.calls.append((name, current_device(), *arguments))
                getattr(api, name)(*arguments)
            return 0
        except CudaError as error:
            return _fail(error.code, str(error))
        except UnknownPtx as error:
            return _fail(218, f"the mock device does not know {error}")
        except BaseException:  # ctypes would swallow it, and report success
            return _fail(999, traceback.format_exc(limit=-3))

    return CFUNCTYPE(c_int, *types)(call)


def _driver_text(text):
    def give(code, pointer):
        c_void_p.from_address(pointer).value = ctypes.addressof(text)
        return 0

    return CFUNCTYPE(c_int, c_int, c_uint64)(give)


def _runtime_error_text(code):
    fixed = {2: "out of memory", 100: "no CUDA-capable device is detected"}
    _fail(code, fixed.get(code) or _last_error.value.decode())
    return ctypes.addressof(_last_error)


def _replacement(api, name, signature):
    if name.endswith(IGNORED):
        return library().succeed
    if name == "cudaGetErrorString":
        return CFUNCTYPE(c_void_p, c_int)(_runtime_error_text)
    if name in ("cuGetErrorName", "cuGetErrorString"):
        return _driver_text(_ERROR_NAME if name == "cuGetErrorName" else _last_error)
    return getattr(library(), f"mock_{name}", None) or _callback(api, name, signature)


def _swap_capsules(api):
    from cuda.bindings import cydriver, cyruntime, runtime  # noqa: F401 (it keeps the real ones)

    python = ctypes.PyDLL(None)
    python.PyCapsule_GetName.restype, python.PyCapsule_GetName.argtypes = c_void_p, [py_object]
    python.PyCapsule_New.restype, python.PyCapsule_New.argtypes = py_object, [c_void_p] * 3
    for table in cyruntime.__pyx_capi__, cydriver.__pyx_capi__:
        for name, old in table.items():
            if name not in UNCHANGED:
                signature = python.PyCapsule_GetName(old)
                new = _replacement(api, name, c_char_p(signature).value.decode())
                python.Py_IncRef(py_object((old, new)))  # CuPy calls them until the process ends
                table[name] = python.PyCapsule_New(ctypes.cast(new, c_void_p), signature, None)


def _watch_cupys_compiler():
    from cupy_backends.cuda.libs import nvrtc

    get_cubin = nvrtc.getCUBIN

    def get_cubin_and_ptx(program):
        remember_ptx(cubin := get_cubin(program), nvrtc.getPTX(program))
        return cubin

    nvrtc.getCUBIN = get_cubin_and_ptx


def watch_our_compiler():
    from warptypes._backends.cuda.toolchain import Compiler

    fetch = Compiler._fetch

    def fetch_and_keep_ptx(compiler, program, what):
        content = fetch(compiler, program, what)
        if what == "CUBIN" and content:
            remember_ptx(content, fetch(compiler, program, "PTX"))
        return content

    Compiler._fetch = fetch_and_keep_ptx


class OnImportOfCupy:
    """An import hook, so that a test run that never imports CuPy pays nothing for the mock."""

    def __init__(self, api):
        self._api = api

    def find_spec(self, name, path, target=None):
        # Looking for the package does not import it, but its first submodule does.
        if name.startswith(("cupy.", "cupy_backends")) and self._api:
            api, self._api = self._api, None
            _swap_capsules(api)


def install(api):
    assert "cupy" not in sys.modules, "the mock device must be installed before CuPy is imported"
    # A cubin in the usual cache would have no PTX here. CUB and Thrust call the driver directly.
    os.environ["CUPY_CACHE_DIR"] = str(CACHE / "cupy-kernels")
    os.environ["CUPY_ACCELERATORS"] = ""
    sys.meta_path.insert(0, OnImportOfCupy(api))
    watch_our_compiler()


@cache
def prepare_cupy():
    """Call it while the devices are there, before the first array is made."""
    import cupy

    _watch_cupys_compiler()
    # Without the pool each array is its own allocation, so an overrun of one byte shows.
    cupy.cuda.set_allocator(None)
