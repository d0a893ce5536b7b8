"""NVRTC and hipRTC, called directly.

CuPy's own compiler entry would flush subnormals to zero, and cannot run without a driver.
"""

from __future__ import annotations

import ctypes
import os
import re
from functools import cache, cached_property
from pathlib import Path

from ..._core.errors import LaunchError
from ..._ir.targets import sm_number
from .emit import EmittedKernel, Target

INSTALL = (
    "install the extra warptypes[cuda12], or [cuda13] for a CUDA 13 driver: "
    "in a checkout, `pip install '.[cuda12]'`"
)


def target_of(arch: str) -> Target:
    if isinstance(arch, str) and re.fullmatch(r"sm_\d+[af]?", arch):
        return Target("cuda", 32)
    if isinstance(arch, str) and re.fullmatch(r"gfx[0-9a-f]+(:[\w+-]+)*", arch):
        return Target("hip", 64 if arch.startswith(("gfx8", "gfx9")) else 32)
    raise LaunchError(f"arch={arch!r} names no GPU", 'write it like "sm_90" or "gfx90a"')


def check_needs(source: EmittedKernel, arch: str) -> None:
    """Refuse in one line what NVRTC would refuse in a page."""
    sm = sm_number(arch)
    if sm is None or source.language != "cuda" or not source.needs:
        return
    name, (least, span) = max(source.needs.items(), key=lambda need: need[1][0])
    if sm < least:
        raise LaunchError(
            f"`{name}`, at {os.path.basename(span.filename)}:{span.lineno}, needs sm_{least} or "
            f"later, but the target is {arch}",
            "use a newer GPU, or NumPy arrays, which run on the simulator",
        )


class Compiler:
    """The two libraries have the same functions, but for a prefix and the name of their output."""

    def __init__(self, path: str, prefix: str, output: str, arch_flag: str) -> None:
        self._library = ctypes.CDLL(path)
        self._prefix, self._output, self._arch_flag = prefix, output, arch_flag
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._call("Version", ctypes.byref(major), ctypes.byref(minor))
        self.version = major.value, minor.value
        self.identity = f"{os.path.realpath(path)} {self.version}"

    def _call(self, name: str, *args: object) -> int:
        status: int = getattr(self._library, self._prefix + name)(*args)
        return status

    def _fetch(self, program: ctypes.c_void_p, what: str) -> bytes:
        size = ctypes.c_size_t()
        self._call(f"Get{what}Size", program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        if size.value:
            self._call(f"Get{what}", program, buffer)
        return buffer.raw

    @cached_property
    def architectures(self) -> list[int]:
        """The sm numbers that NVRTC knows."""
        count = ctypes.c_int()
        self._call("GetNumSupportedArchs", ctypes.byref(count))
        numbers = (ctypes.c_int * count.value)()
        self._call("GetSupportedArchs", numbers)
        return sorted(numbers)

    def compile(self, source: EmittedKernel, arch: str) -> bytes:
        """Machine code, or PTX for a virtual architecture such as "compute_90"."""
        output = "PTX" if arch.startswith("compute_") else self._output
        return self.build(source, arch, output)[0]

    def build(
        self, source: EmittedKernel, arch: str, output: str, *extra_options: str
    ) -> tuple[bytes, str]:
        """The output and the compiler's log."""
        program = ctypes.c_void_p()
        options = [
            option.encode() for option in (*source.options, *extra_options, self._arch_flag + arch)
        ]
        self._call(
            "CreateProgram",
            ctypes.byref(program),
            source.text.encode(),
            b"kernel.cu",
            0,
            None,
            None,
        )
        try:
            failed = self._call(
                "CompileProgram", program, len(options), (ctypes.c_char_p * len(options))(*options)
            )
            log = self._fetch(program, "ProgramLog").rstrip(b"\0\n").decode(errors="replace")
            if failed:
                raise LaunchError(
                    f"{self._prefix} could not compile {source.entry} for {arch}:\n{log}",
                    "check that this version of the compiler knows the architecture",
                )
            return self._fetch(program, output), log
        finally:
            self._call("DestroyProgram", ctypes.byref(program))


@cache
def compiler_for(language: str) -> Compiler:
    return _nvrtc() if language == "cuda" else _hiprtc()


def loadable_arch(arch: str) -> str:
    """What to compile for, to run on a device of this architecture.

    For one that NVRTC does not know, that is the PTX of an older one, which the driver compiles.
    """
    number = sm_number(arch)
    if number is None:
        return arch
    compiler = compiler_for("cuda")
    if number in compiler.architectures:
        return arch
    older = [known for known in compiler.architectures if known < number]
    if not older:
        raise LaunchError(
            f"this GPU is {arch}, but NVRTC {compiler.version[0]} compiles for "
            f"sm_{compiler.architectures[0]} and later",
            "use a newer GPU, or the extra warptypes[cuda12], which goes back to sm_50",
        )
    return f"compute_{older[-1]}"


def _nvrtc() -> Compiler:
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        path = load_nvidia_dynamic_lib("nvrtc").abs_path
    except (ImportError, RuntimeError) as error:
        raise LaunchError(
            "NVRTC, which compiles kernels for the GPU, is missing", INSTALL
        ) from error
    return Compiler(str(path), "nvrtc", "CUBIN", "--gpu-architecture=")


def _hiprtc() -> Compiler:
    from ctypes.util import find_library  # slow to load

    bundled = Path(os.environ.get("ROCM_PATH", "/opt/rocm"), "lib", "libhiprtc.so")
    path = str(bundled) if bundled.exists() else find_library("hiprtc")
    if not path:
        raise LaunchError(
            "hipRTC, which compiles kernels for AMD GPUs, is missing",
            "install ROCm, and set ROCM_PATH if it is not in /opt/rocm",
        )
    return Compiler(path, "hiprtc", "Code", "--offload-arch=")
