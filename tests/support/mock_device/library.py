"""Builds and loads the C++ half of the mock device, which lies in native/."""

import ctypes
import fcntl
import hashlib
import os
import subprocess
from ctypes import c_bool, c_char, c_int, c_int64, c_uint8, c_uint32, c_uint64, c_void_p
from functools import cache
from pathlib import Path

SOURCES = Path(__file__).with_name("native")
FLAGS = ["-std=c++17", "-O1", "-fPIC", "-shared", "-fvisibility=hidden", "-fno-strict-aliasing"]
FLAGS += ["-frounding-math", "-ffp-contract=off"]

_DEFAULT_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "warptypes-mock")
CACHE = Path(os.environ.get("WARPTYPES_MOCK_CACHE") or _DEFAULT_CACHE)


def _fields(*groups):
    return [(name, ctype) for ctype, names in groups for name in names.split()]


class Type(ctypes.Structure):
    _fields_ = _fields((c_uint8, "bits is_signed exponent_bits packed"))


class Instruction(ctypes.Structure):
    _fields_ = _fields(
        (c_void_p, "run"),
        (c_uint64, "modifiers"),
        (c_int64, "offset"),
        (c_uint32, "guard"),
        (c_uint8, "skip_if relation count executed"),
        (Type, "type source"),
        (c_uint32 * 14, "slots"),
    )


class Launch(ctypes.Structure):
    _fields_ = _fields(
        (c_void_p, "code initial_slots"),
        (ctypes.c_char_p, "parameters"),
        (c_uint32, "slot_count parameter_bytes frame_bytes static_shared dynamic_shared"),
        (c_uint32 * 3, "grid block"),
        (c_uint32, "arch backwards seconds failed_at"),
        (c_char * 400, "failure"),
    )


class Allocation(ctypes.Structure):
    _fields_ = _fields(
        (c_uint64, "start size serial"),
        (c_int, "device type"),
        (c_uint64 * 2, "low high"),
        (c_bool, "touched kept"),
    )


@cache
def library():
    """It is compiled once for each content of native/, and kept on disk."""
    content = b"".join(path.read_bytes() for path in sorted(SOURCES.iterdir()))
    path = CACHE / f"{hashlib.sha256(content + repr(FLAGS).encode()).hexdigest()[:24]}.so"
    CACHE.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        with open(CACHE / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # parallel test workers wait for one build
            if not path.exists():
                partial = path.with_suffix(".part")
                subprocess.run(["g++", *FLAGS, SOURCES / "launch.cpp", "-o", partial], check=True)
                partial.rename(path)
    loaded = ctypes.CDLL(str(path))
    loaded.modifier_names.restype = ctypes.c_char_p
    loaded.touched_allocations.restype = ctypes.POINTER(Allocation)
    loaded.find_allocation.restype = c_bool
    return loaded


@cache
def address_of(function):
    return ctypes.cast(library()[function], c_void_p).value


@cache
def modifier_bits():
    return {name: 1 << n for n, name in enumerate(library().modifier_names().decode().split())}


def current_device():
    number = c_int()
    library().mock_cudaGetDevice(ctypes.byref(number))
    return number.value


def allocate(size):
    address = c_void_p()
    assert library().mock_cudaMalloc(ctypes.byref(address), c_uint64(size)) == 0
    return address.value


def allocation_at(address):
    found = Allocation()
    return found if library().find_allocation(c_uint64(address), ctypes.byref(found)) else None


def touched_allocations():
    """Those that the last launch read or wrote."""
    count = c_uint32()
    return library().touched_allocations(ctypes.byref(count))[: count.value]
